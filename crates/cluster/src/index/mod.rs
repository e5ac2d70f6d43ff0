//! The Generics, Pods and ConfigReports of a cluster, joined. The operator's commands read the cluster through it too.

mod change;
mod ended_agents;
mod health;
mod objects;
mod pod;
mod roster;
mod tallies;
#[cfg(test)]
mod tests;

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
    change::{IndexChange, JoinedPod, PodChange},
    health::{DepartedPods, Fate, PodHealth},
    objects::{Detail, OwnedReport, StoredGeneric},
    pod::{IndexedPod, RolloutPod},
    roster::Roster,
    tallies::Tallies,
};
use crate::{
    index::ended_agents::StoredReports,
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
    pub fn apply(&mut self, update: IndexUpdate) -> IndexChange {
        match update {
            IndexUpdate::Generics(update) => self.change_generics(update),
            IndexUpdate::Pods(update) => {
                self.change_pods(update.key().cloned(), |index| index.pods.update(update))
            }
            IndexUpdate::Reports(update) => {
                self.change_pods(update.key().cloned(), |index| index.reports.update(update))
            }
        }
    }

    fn change_generics(&mut self, update: SnapshotUpdate<Box<StoredGeneric>>) -> IndexChange {
        let change = match (update.key(), &mut self.generics.objects) {
            (Some(key), Some(generics)) => IndexChange::Generic {
                key: key.clone(),
                before: generics.remove(key),
            },
            _ => IndexChange::Everything,
        };
        self.generics.update(update);
        change
    }

    /// Makes a change to one pod or its report, or to any.
    fn change_pods(&mut self, only: Option<Key>, change: impl FnOnce(&mut Self)) -> IndexChange {
        let pod_change = only.as_ref().map(|key| PodChange::starting(key, self));
        self.set_aside.put_back(only.as_ref(), &mut self.reports);
        change(self);
        self.set_aside
            .set_aside(only.as_ref(), &self.pods, &mut self.reports);
        match pod_change {
            Some(pod) if pod.matters(self) => IndexChange::Pod(Box::new(pod)),
            Some(_) => IndexChange::Nothing,
            None => IndexChange::Everything,
        }
    }

    pub fn generic_keys(&self, namespace: Option<&str>) -> Vec<Key> {
        let generics = self.generics.in_namespace(namespace);
        generics.map(|(key, _stored)| key.clone()).collect()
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
            .filter_map(|(key, _owned)| Some((key.namespace.as_str(), self.reporting_pod(key)?)))
    }

    /// One of [`Self::pods`].
    pub fn reporting_pod(&self, key: &Key) -> Option<ReportingPod<'_>> {
        self.pod(key)?.candidate()?.reporting
    }

    /// All that is known of one pod.
    pub fn pod(&self, key: &Key) -> Option<JoinedPod<'_>> {
        let (key, pod) = self.pods.objects.as_ref()?.get_key_value(key)?;
        Some(self.join(key, pod))
    }

    fn join<'a>(&'a self, key: &'a Key, pod: &'a IndexedPod) -> JoinedPod<'a> {
        JoinedPod {
            name: &key.name,
            pod,
            report: self.reports.get(key),
        }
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

    /// [`Self::results`] on these `pods`, which are all that it may concern. One that has not confirmed an expiry is Waiting.
    pub fn results_as_of<'a>(
        &'a self,
        namespace: &str,
        generic: &Generic,
        pods: &[Candidate<'a>],
        now: Timestamp,
    ) -> Vec<PodResult<'a>> {
        let results = pods.iter().filter_map(|pod| pod.result_as_of(generic, now));
        let results: Vec<_> = results.collect();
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
        let keys = self.set_aside.pods(namespace);
        keys.filter_map(|key| self.pod_that_agent_left(key))
    }

    /// One of [`Self::pods_that_agents_left`].
    pub fn pod_that_agent_left(&self, key: &Key) -> Option<ReportingPod<'_>> {
        static NOTHING_IN_EFFECT: LazyLock<Report> = LazyLock::new(Report::default);
        let (pod, agent) = self.ended_agent(key)?;
        let name = self.pod(key)?.name;
        (!agent.owes_undo()).then(|| ReportingPod {
            name,
            labels: &pod.labels,
            report: Some(&NOTHING_IN_EFFECT),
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
        self.pod(key)?.reporting()?;
        self.reports.get(key)?.agent_labels.as_ref()
    }

    /// Every live pod, with or without a sidecar, in order.
    pub fn candidates(&self, namespace: Option<&str>) -> Vec<Candidate<'_>> {
        let pods = self.pods.in_namespace(namespace);
        pods.filter_map(|(key, pod)| self.join(key, pod).candidate())
            .collect()
    }

    /// The pods that a rollout judges, in order, if they are wanted by their name and labels. One that has failed stays,
    /// since how it ended is evidence.
    pub fn live_and_failed_pods(
        &self,
        namespace: &str,
        is_wanted: impl Fn(&str, &Labels) -> bool,
    ) -> Vec<RolloutPod<'_>> {
        let pods = self.pods.in_namespace(Some(namespace));
        pods.filter(|(key, pod)| is_wanted(&key.name, &pod.labels))
            .map(|(key, pod)| self.join(key, pod).for_rollouts())
            .collect()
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
