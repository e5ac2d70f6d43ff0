//! The Generics, Pods and ConfigReports of a cluster, joined. The operator's commands read the cluster through it too.

mod ended_agents;
mod health;
mod objects;
mod pace;
mod pod;

use std::sync::LazyLock;

use configurator_api::{
    Generic, GenericObject, Key, Labels,
    generic::PodSelector,
    report::{GenericState, Report},
    snapshot::{Snapshot, SnapshotUpdate},
    status::{Candidate, EndedAgent, PodResult, ReportingPod, UnreportedPod, unreported_pods},
};
use futures::{StreamExt, stream::BoxStream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;

pub use self::{
    health::{DepartedPods, Fate, PodHealth},
    objects::{Detail, OwnedReport, StoredGeneric},
    pace::rest_after,
    pod::{IndexedPod, RolloutPod},
};
use crate::{
    index::{ended_agents::StoredReports, pod::Phase},
    k8s::{ApiKind, Query, list_and_watch},
};

#[derive(Default)]
pub struct Index {
    generics: Snapshot<Box<StoredGeneric>>,
    pods: Snapshot<IndexedPod>,
    /// Where an agent has ended, its own report is not here but in `set_aside`.
    reports: Snapshot<OwnedReport>,
    set_aside: StoredReports,
}

pub enum IndexUpdate {
    Generics(SnapshotUpdate<Box<StoredGeneric>>),
    Pods(SnapshotUpdate<IndexedPod>),
    Reports(SnapshotUpdate<OwnedReport>),
}

impl IndexUpdate {
    /// The one namespace that it concerns, if it is only one.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Generics(update) => update.namespace(),
            Self::Pods(update) => update.namespace(),
            Self::Reports(update) => update.namespace(),
        }
    }
}

/// The watches that feed an [`Index`]. The first update of each is its list, or the reason why it has none.
pub fn watches(
    client: &Client,
    namespace: Option<&str>,
    detail: Detail,
) -> [BoxStream<'static, IndexUpdate>; 3] {
    let generics = list_and_watch(
        client.clone(),
        Query::new(ApiKind::of::<GenericObject>(), namespace),
        move |_key, json| StoredGeneric::from_json(json, detail).map(Box::new),
    );
    let pods = list_and_watch(
        client.clone(),
        Query::new(ApiKind::of::<Pod>(), namespace),
        move |_key, json| IndexedPod::from_json(json, detail),
    );
    let reports = list_and_watch(
        client.clone(),
        Query::reports(namespace),
        move |_key, json| Some(OwnedReport::from_json(json)?.with_detail(detail)),
    );
    [
        generics.map(IndexUpdate::Generics).boxed(),
        pods.map(IndexUpdate::Pods).boxed(),
        reports.map(IndexUpdate::Reports).boxed(),
    ]
}

impl Index {
    pub fn apply(&mut self, update: IndexUpdate) {
        match update {
            IndexUpdate::Generics(update) => self.generics.update(update),
            IndexUpdate::Pods(update) => {
                self.change_pods(update.key().cloned(), |index| index.pods.update(update));
            }
            IndexUpdate::Reports(update) => {
                self.change_pods(update.key().cloned(), |index| index.reports.update(update));
            }
        }
    }

    /// Makes a change to one pod or its report, or to any.
    fn change_pods(&mut self, only: Option<Key>, change: impl FnOnce(&mut Self)) {
        self.set_aside.put_back(only.as_ref(), &mut self.reports);
        change(self);
        self.set_aside
            .set_aside(only.as_ref(), &self.pods, &mut self.reports);
    }

    /// Whether `update` may concern a pod whose agent has ended. Ask before it is applied.
    pub fn affects_ended_agents(&self, update: &IndexUpdate) -> bool {
        match update {
            IndexUpdate::Generics(_) => false,
            IndexUpdate::Pods(SnapshotUpdate::Changed(_, Some(pod)))
                if pod.ended_agent.is_some() =>
            {
                true
            }
            IndexUpdate::Pods(SnapshotUpdate::Changed(key, _))
            | IndexUpdate::Reports(SnapshotUpdate::Changed(key, _)) => self
                .pods
                .get(key)
                .is_some_and(|pod| pod.ended_agent.is_some()),
            _ => true,
        }
    }

    /// The Generics whose status `update` may change. Ask before it is applied.
    pub fn affected_by(&self, update: &IndexUpdate) -> Vec<Key> {
        match update {
            IndexUpdate::Generics(SnapshotUpdate::Changed(key, _)) => vec![key.clone()],
            IndexUpdate::Generics(SnapshotUpdate::Listed(all)) => all.keys().cloned().collect(),
            IndexUpdate::Pods(SnapshotUpdate::Changed(key, pod)) => {
                self.affected_by_pod(key, pod.as_ref())
            }
            _ => self.generic_keys(update.namespace()),
        }
    }

    pub fn generic_keys(&self, namespace: Option<&str>) -> Vec<Key> {
        let generics = self.generics.in_namespace(namespace);
        generics.map(|(key, _stored)| key.clone()).collect()
    }

    /// Most changes to a pod are to fields that are not kept, and most of a cluster's pods have no sidecar.
    fn affected_by_pod(&self, key: &Key, after: Option<&IndexedPod>) -> Vec<Key> {
        let before = self.pods.get(key);
        let is_unchanged = match (before, after) {
            (Some(before), Some(after)) => before.is_same_for_status(after),
            (before, after) => before.is_none() && after.is_none(),
        };
        if is_unchanged {
            return Vec::new();
        }
        if self.reports.get(key).is_some() || self.set_aside.has(key) {
            return self.generic_keys(Some(&key.namespace));
        }
        let mut selecting = Vec::new();
        for (generic_key, stored) in self.generics(Some(&key.namespace)) {
            let mut versions = before.into_iter().chain(after);
            if let Ok(selection) = &stored.generic.selector
                && versions.any(|pod| selection.matches(&key.name, &pod.labels))
            {
                selecting.push(generic_key.clone());
            }
        }
        selecting
    }

    /// For each kind, why its objects may be out of date, or `None` if they are current.
    pub fn stale_reasons(&self) -> [(&'static str, Option<&str>); 3] {
        [
            ("Generic", self.generics.stale_reason()),
            ("Pod", self.pods.stale_reason()),
            ("ConfigReport", self.reports.stale_reason()),
        ]
    }

    /// Why the index may be out of date, or `None` if all of it is current.
    pub fn stale_reason(&self) -> Option<&str> {
        let reasons = self.stale_reasons();
        reasons.into_iter().find_map(|(_kind, reason)| reason)
    }

    pub fn generic(&self, key: &Key) -> Option<&StoredGeneric> {
        self.generics.get(key).map(Box::as_ref)
    }

    /// The Generics of one namespace, or of all.
    pub fn generics<'a>(
        &'a self,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = (&'a Key, &'a StoredGeneric)> {
        self.generics
            .in_namespace(namespace)
            .map(|(key, stored)| (key, stored.as_ref()))
    }

    /// [`Self::generics`] of every namespace that is watched.
    pub fn all_generics(&self) -> Vec<&Generic> {
        let generics = self.generics(None);
        generics.map(|(_key, stored)| &stored.generic).collect()
    }

    /// The live pods that have a report of their own, in order, each with its namespace.
    pub fn pods<'a>(
        &'a self,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = (&'a str, ReportingPod<'a>)> {
        self.reports
            .in_namespace(namespace)
            .filter_map(|(key, owned)| {
                let live = self.pods.get(key).filter(|pod| pod.is_live())?;
                let pod = join(key, live, owned)?;
                Some((key.namespace.as_str(), pod))
            })
    }

    /// [`Self::pods`] of every namespace that is watched.
    pub fn all_pods(&self) -> Vec<ReportingPod<'_>> {
        self.pods(None).map(|(_namespace, pod)| pod).collect()
    }

    /// The state of a Generic on each pod that it concerns.
    pub fn results(&self, namespace: &str, generic: &Generic) -> Vec<PodResult<'_>> {
        self.pods(Some(namespace))
            .filter_map(|(_namespace, pod)| pod.result(generic))
            .collect()
    }

    /// [`Self::results`], in which a pod that has not confirmed an expiry is Waiting.
    pub fn results_as_of(
        &self,
        namespace: &str,
        generic: &Generic,
        now: Timestamp,
    ) -> Vec<PodResult<'_>> {
        let results = self.results(namespace, generic).into_iter();
        let results: Vec<_> = results.map(|result| result.as_of(generic, now)).collect();
        if results.is_empty() && generic.has_expired(now) {
            return self.expired_where_agents_left(namespace, generic);
        }
        results
    }

    /// Agents leave some time after the undo. The Generic has then still expired, and is not in want of pods.
    fn expired_where_agents_left(&self, namespace: &str, generic: &Generic) -> Vec<PodResult<'_>> {
        let Ok(selection) = &generic.selector else {
            return Vec::new();
        };
        let pods = self.pods_that_agents_left(Some(namespace));
        pods.filter(|pod| selection.matches(pod.name, pod.labels))
            .map(|pod| PodResult {
                pod: pod.name,
                state: GenericState::Expired,
                reason: None,
                message: "",
            })
            .collect()
    }

    /// The live pods whose agent has ended owing nothing, each with an empty report. They are not among [`Self::pods`].
    pub fn pods_that_agents_left(
        &self,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = ReportingPod<'_>> {
        static NOTHING_IN_EFFECT: LazyLock<Report> = LazyLock::new(Report::default);
        self.set_aside.pods(namespace).filter_map(|key| {
            let (pod, agent) = self.ended_agent(key)?;
            (!agent.owes_undo()).then(|| ReportingPod {
                name: &key.name,
                labels: &pod.labels,
                report: Some(&NOTHING_IN_EFFECT),
            })
        })
    }

    /// The live pods whose agent has died before an undo, until another has taken over.
    pub fn pods_with_dead_agent(&self) -> impl Iterator<Item = &Key> {
        let keys = self.set_aside.pods(None);
        keys.filter(|key| self.dead_agent(key).is_some())
    }

    /// The uid and the agent of one of [`Self::pods_with_dead_agent`].
    pub fn dead_agent(&self, key: &Key) -> Option<(&str, &EndedAgent)> {
        let (pod, agent) = self.ended_agent(key)?;
        agent.owes_undo().then_some((&*pod.uid, agent))
    }

    fn ended_agent(&self, key: &Key) -> Option<(&IndexedPod, &EndedAgent)> {
        let pod = self.pods.get(key)?;
        if !pod.is_live() || !self.set_aside.has(key) {
            return None;
        }
        Some((pod, pod.ended_agent.as_deref()?))
    }

    /// The labels that the pod had when its live agent was attached, and that this agent goes by.
    pub fn agent_labels(&self, key: &Key) -> Option<&Labels> {
        self.reporting(key, self.pods.get(key)?)?;
        self.reports.get(key)?.agent_labels.as_ref()
    }

    /// Every live pod, with or without a sidecar, in order.
    pub fn candidates(&self, namespace: Option<&str>) -> Vec<Candidate<'_>> {
        let pods = self.pods.in_namespace(namespace);
        let live_pods = pods.filter(|(_key, pod)| pod.is_live());
        live_pods
            .map(|(key, live)| Candidate {
                name: &key.name,
                labels: &live.labels,
                workload: live.workload.as_deref(),
                is_pending: live.phase == Phase::Pending,
                reporting: self.reporting(key, live),
            })
            .collect()
    }

    /// The pods that a rollout judges, in order. One that has failed stays, since how it ended is evidence.
    pub fn live_and_failed_pods(&self, namespace: &str) -> Vec<RolloutPod<'_>> {
        let pods = self.pods.in_namespace(Some(namespace));
        pods.map(|(key, pod)| RolloutPod {
            name: &key.name,
            uid: &pod.uid,
            labels: &pod.labels,
            health: pod.health(),
            report: self.reporting(key, pod).and_then(|pod| pod.report),
        })
        .collect()
    }

    /// The pod with a sidecar that `update` removes or replaces. Ask before it is applied.
    pub fn departing_pod<'a>(&'a self, update: &IndexUpdate) -> Option<(&'a str, &'a PodHealth)> {
        let IndexUpdate::Pods(SnapshotUpdate::Changed(key, after)) = update else {
            return None;
        };
        let before = self.pods.get(key)?;
        let stays = after.as_ref().is_some_and(|after| after.uid == before.uid);
        if stays || self.reports.get(key).is_none() {
            return None;
        }
        Some((&before.uid, before.health()))
    }

    fn reporting<'a>(&'a self, key: &'a Key, pod: &'a IndexedPod) -> Option<ReportingPod<'a>> {
        join(key, pod, self.reports.get(key)?)
    }

    /// The pods that a Generic is meant for, and that do not report its service.
    pub fn unreported(&self, namespace: &str, generic: &Generic) -> Vec<UnreportedPod<'_>> {
        match (&generic.service, &generic.selector) {
            (Ok(service), Ok(selection)) => self.unreported_among(namespace, service, selection),
            _ => Vec::new(),
        }
    }

    /// As [`Self::unreported`], for a Generic that is not written yet.
    pub fn unreported_among(
        &self,
        namespace: &str,
        service: &str,
        selection: &PodSelector,
    ) -> Vec<UnreportedPod<'_>> {
        unreported_pods(&self.candidates(Some(namespace)), service, selection)
    }
}

/// A StatefulSet's new pod has the name of the old one, and must not inherit its report.
fn join<'a>(
    key: &'a Key,
    live: &'a IndexedPod,
    owned: &'a OwnedReport,
) -> Option<ReportingPod<'a>> {
    if *live.uid != owned.pod_uid {
        return None;
    }
    Some(ReportingPod {
        name: &key.name,
        labels: &live.labels,
        report: owned.report.as_ref(),
    })
}
