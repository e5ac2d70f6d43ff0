//! All that `status` shows. The field names are those of `-o json`.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    Author, Scalar,
    generic::PodSelector,
    report::ServiceState,
    status::{OverallState, PodResult, ReportingPod, Summary, UnreportedPod},
};
use configurator_cluster::index::{Index, Roster, StoredGeneric};
use jiff::Timestamp;
use serde::Serialize;

use super::{
    deleted::{NotUndone, deleted_generics},
    owner_changes::OwnerChanges,
};
use crate::{
    clock,
    commands::rollout::{LiveRollouts, show::RolloutOverview},
    readings::reading_of,
    subject::Subject,
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rollouts: Vec<RolloutOverview<'a>>,
    pub generics: Vec<GenericOverview<'a>>,
    pub in_effect: Vec<ValueInEffect<'a>>,
    #[serde(rename = "troubles")]
    pub unready_services: Vec<ServiceNote<'a>>,
    /// The services that are Ready, and have something to say all the same.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<ServiceNote<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GenericOverview<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    #[serde(flatten)]
    pub summary: Summary,
    /// `None` for a Generic that is deleted and not yet undone.
    pub spec: Option<SpecOverview<'a>>,
    /// Only for one that is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_undone: Option<NotUndone<'a>>,
    pub pods: Vec<PodResult<'a>>,
    pub unreported: Vec<UnreportedPod<'a>>,
    /// Sorted by pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_changes: Vec<OwnerChanges<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpecOverview<'a> {
    pub service: &'a str,
    pub parameters: BTreeMap<&'a str, &'a Scalar>,
    #[serde(skip)]
    pub pod_selector: Option<&'a PodSelector>,
    pub selector: Option<String>,
    pub pod_names: Option<&'a [String]>,
    pub priority: i64,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    #[serde(skip)]
    pub author: &'a Author,
    pub set_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_with: Option<&'a str>,
    pub reason: Option<&'a str>,
}

/// A value, and the pods on which it is in effect.
#[derive(Serialize)]
pub struct ValueInEffect<'a> {
    #[serde(flatten)]
    pub setting: Setting<'a>,
    pub pods: Vec<&'a str>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Setting<'a> {
    pub namespace: &'a str,
    pub service: &'a str,
    pub parameter: &'a str,
    pub value: &'a str,
    pub generic: &'a str,
}

/// A service that is not Ready on a pod, or has a message.
#[derive(Serialize)]
pub struct ServiceNote<'a> {
    pub namespace: &'a str,
    pub service: &'a str,
    pub pod: &'a str,
    pub state: ServiceState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    pub message: &'a str,
}

impl<'a> Overview<'a> {
    /// Of every pod, or of the selected ones.
    pub fn of(
        index: &'a Index,
        rollouts: &'a LiveRollouts,
        only_pods: Option<&PodSelector>,
    ) -> Self {
        let pods: Vec<_> = index
            .pods(None)
            .filter(|(_namespace, pod)| {
                only_pods.is_none_or(|only| only.matches(pod.name, pod.labels))
            })
            .collect();
        let mut generics = existing_generics(index, only_pods);
        generics.extend(deleted_generics(index, &pods));
        generics.sort_by_key(|generic| (generic.namespace, generic.name));
        let mut rollouts: Vec<_> = rollouts.all().collect();
        if only_pods.is_some() {
            rollouts.retain(|rollout| {
                pods.iter()
                    .any(|&(namespace, pod)| rollout.is_for(namespace, pod))
            });
        }
        let (warnings, unready_services) = service_notes(&pods)
            .into_iter()
            .partition(|service| service.state == ServiceState::Ready);
        Self {
            rollouts: rollouts.into_iter().map(RolloutOverview::from).collect(),
            generics,
            in_effect: values_in_effect(&pods),
            unready_services,
            warnings,
        }
    }

    /// The unready services and the warnings, without those that only repeat why a Generic fails on the same pod.
    pub fn other_troubles(&self) -> Vec<&ServiceNote<'a>> {
        let mut failures = BTreeMap::<_, Vec<&str>>::new();
        for generic in &self.generics {
            for result in generic.pods.iter().filter(|result| result.is_failure()) {
                let pod = (generic.namespace, result.pod);
                failures.entry(pod).or_default().push(result.message);
            }
        }
        let is_repeat = |service: &ServiceNote<'a>| {
            let mut on_pod = failures
                .get(&(service.namespace, service.pod))
                .into_iter()
                .flatten();
            !service.message.is_empty() && on_pod.any(|failure| failure.ends_with(service.message))
        };
        let services = self.unready_services.iter().chain(&self.warnings);
        services.filter(|service| !is_repeat(service)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.generics.is_empty() && self.rollouts.is_empty()
    }

    /// Keeps only what concerns the service and the parameters of `subject`.
    pub fn narrow_to_parameters(&mut self, subject: &Subject) {
        self.rollouts
            .retain(|shown| subject.matches(&shown.rollout.as_generic));
        self.generics.retain(|generic| {
            let parameters = generic.parameter_names();
            subject.covers(generic.service(), parameters.into_iter())
        });
        self.in_effect.retain(|ValueInEffect { setting, .. }| {
            subject.covers(Some(setting.service), [setting.parameter].into_iter())
        });
        if let Some(service) = &subject.service {
            self.unready_services.retain(|note| note.service == service);
            self.warnings.retain(|note| note.service == service);
        }
    }

    /// Keeps only what concerns the Generics and the rollouts with these names.
    pub fn narrow_to_changes(&mut self, names: &[String]) {
        let is_named = |change: &str| names.iter().any(|name| name == change);
        self.rollouts.retain(|shown| is_named(shown.rollout.name()));
        let is_wanted = |generic: &str| {
            is_named(generic)
                || self
                    .rollouts
                    .iter()
                    .any(|shown| shown.rollout.owns_name(generic))
        };
        self.generics.retain(|generic| is_wanted(generic.name));
        self.in_effect
            .retain(|value| is_wanted(value.setting.generic));
        let concerns_them = |service: &ServiceNote| {
            let mut generics = self.generics.iter();
            generics.any(|generic| generic.depends_on(service))
        };
        self.unready_services.retain(concerns_them);
        self.warnings.retain(concerns_them);
    }
}

impl GenericOverview<'_> {
    pub fn service(&self) -> Option<&str> {
        match &self.spec {
            Some(spec) => Some(spec.service),
            None => self.not_undone.as_ref()?.service,
        }
    }

    fn parameter_names(&self) -> Vec<&str> {
        let of_spec = self
            .spec
            .iter()
            .flat_map(|spec| spec.parameters.keys().copied());
        let left = self.not_undone.iter().flat_map(|left| &left.values);
        let of_left = left.filter_map(|assignment| assignment.split('=').next());
        of_spec.chain(of_left).collect()
    }

    /// What it sets, or what is left of it if it is deleted, each as `name=value`.
    pub fn assignments(&self) -> Vec<String> {
        match (&self.spec, &self.not_undone) {
            (Some(spec), _) => {
                let parameters = spec.parameters.iter();
                parameters
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect()
            }
            (None, Some(not_undone)) => not_undone.values.iter().cloned().collect(),
            (None, None) => Vec::new(),
        }
    }

    /// The pod's own message, and what has changed under the Generic's values there.
    pub fn why(&self, result: &PodResult) -> String {
        let found = self
            .owner_changes
            .binary_search_by_key(&result.pod, |changes| changes.pod);
        let changes = found.ok().map(|index| &self.owner_changes[index].message);
        match (result.message, changes) {
            (message, None) => message.to_owned(),
            ("", Some(changes)) => changes.clone(),
            (message, Some(changes)) => format!("{message}; {changes}"),
        }
    }

    fn depends_on(&self, service: &ServiceNote) -> bool {
        let is_for_service = self.service().is_none_or(|name| name == service.service);
        let is_on_pod = self.pods.iter().any(|result| result.pod == service.pod);
        self.namespace == service.namespace && is_for_service && is_on_pod
    }
}

impl<'a> SpecOverview<'a> {
    /// A part of the Generic that cannot be read is left empty. The summary says what is wrong with it.
    fn of(stored: &'a StoredGeneric) -> Self {
        let generic = &stored.generic;
        let pod_selector = generic.selector.as_ref().ok();
        let parameters = generic.parameters.as_deref().unwrap_or_default();
        Self {
            service: generic.service.as_deref().unwrap_or_default(),
            parameters: parameters
                .iter()
                .map(|(name, value)| (name.as_str(), value))
                .collect(),
            pod_selector,
            selector: pod_selector.map(|pods| pods.selector.to_string()),
            pod_names: pod_selector.and_then(|pods| pods.pod_names.as_deref()),
            priority: generic.priority.clone().unwrap_or_default(),
            created_at: generic.created,
            expires_at: generic.expiry.clone().unwrap_or_default(),
            author: &generic.author,
            set_by: generic.author.user.as_deref(),
            extended_by: generic.author.extended_by.as_deref(),
            written_with: generic.author.tool.as_deref(),
            reason: generic.author.reason.as_deref(),
        }
    }
}

fn existing_generics<'a>(
    index: &'a Index,
    only_pods: Option<&PodSelector>,
) -> Vec<GenericOverview<'a>> {
    let mut selected_by_namespace = BTreeMap::<&str, BTreeSet<&str>>::new();
    let mut generics = Vec::new();
    let mut rosters = BTreeMap::new();
    for (key, stored) in index.generics(None) {
        let roster = rosters
            .entry(&key.namespace)
            .or_insert_with(|| Roster::new(index.candidates(Some(&key.namespace))));
        let near = roster.pods_near(&stored.generic);
        let mut pods = index.results_as_of(&key.namespace, &stored.generic, &near, clock::now());
        let mut unreported: Vec<_> = near
            .iter()
            .filter_map(|pod| pod.unreported_for(&stored.generic, &roster.workloads))
            .collect();
        // An expired Generic asks nothing of any pod, so no pod is missing.
        if Summary::of(&stored.generic, &pods).state == OverallState::Expired {
            unreported.clear();
        }
        if let Some(only) = only_pods {
            let selected = selected_by_namespace
                .entry(&key.namespace)
                .or_insert_with(|| {
                    let pods = index.candidates(Some(&key.namespace)).into_iter();
                    let selected = pods.filter(|pod| only.matches(pod.name, pod.labels));
                    selected.map(|pod| pod.name).collect()
                });
            pods.retain(|result| selected.contains(result.pod));
            unreported.retain(|silent| selected.contains(silent.pod));
            if pods.is_empty() && unreported.is_empty() {
                continue;
            }
        }
        let owner_changes = near
            .iter()
            .filter_map(|pod| pod.reporting)
            .filter(|pod| only_pods.is_none_or(|only| only.matches(pod.name, pod.labels)))
            .filter_map(|pod| OwnerChanges::of(&stored.generic, pod))
            .collect();
        generics.push(GenericOverview {
            owner_changes,
            namespace: &key.namespace,
            name: &stored.generic.name,
            summary: Summary::of(&stored.generic, &pods),
            spec: Some(SpecOverview::of(stored)),
            not_undone: None,
            pods,
            unreported,
        });
    }
    generics
}

/// Without the pods whose program was last seen to have another value.
fn values_in_effect<'a>(pods: &[(&'a str, ReportingPod<'a>)]) -> Vec<ValueInEffect<'a>> {
    let mut pods_by_setting = BTreeMap::<Setting, Vec<&str>>::new();
    for &(namespace, pod) in pods {
        for service in pod.services() {
            for in_effect in &service.in_effect {
                if reading_of(service, &in_effect.name).differs {
                    continue;
                }
                let setting = Setting {
                    namespace,
                    service: &service.name,
                    parameter: &in_effect.name,
                    value: &in_effect.value,
                    generic: &in_effect.generic,
                };
                pods_by_setting.entry(setting).or_default().push(pod.name);
            }
        }
    }
    pods_by_setting
        .into_iter()
        .map(|(setting, pods)| ValueInEffect { setting, pods })
        .collect()
}

fn service_notes<'a>(pods: &[(&'a str, ReportingPod<'a>)]) -> Vec<ServiceNote<'a>> {
    let mut notes = Vec::new();
    for &(namespace, pod) in pods {
        for service in pod.services() {
            if service.state != ServiceState::Ready || !service.message.is_empty() {
                notes.push(ServiceNote {
                    namespace,
                    service: &service.name,
                    pod: pod.name,
                    state: service.state,
                    reason: service.reason.as_deref(),
                    message: &service.message,
                });
            }
        }
    }
    notes
}
