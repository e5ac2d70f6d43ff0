//! The ConfigRollouts of a cluster, their Generics, and every Pod and ConfigReport.

use std::collections::BTreeSet;

use configurator_api::{
    ConfigReport, ConfigRollout, GenericObject, Key,
    rollout::ROLLOUT_LABEL,
    snapshot::{Snapshot, SnapshotUpdate},
};
use configurator_cluster::{
    index::OwnedReport,
    k8s::{ApiKind, Query, list_and_watch},
};
use futures::{
    Stream, StreamExt,
    stream::{BoxStream, select_all},
};
use k8s_openapi::api::core::v1;
use kube::Client;

use super::model::{LivePod, OwnedGeneric, Pod, StoredRollout, slim_report};

#[derive(Default)]
pub struct Cache {
    rollouts: Snapshot<Box<StoredRollout>>,
    generics: Snapshot<Box<OwnedGeneric>>,
    pods: Snapshot<LivePod>,
    reports: Snapshot<OwnedReport>,
}

pub enum Update {
    Rollouts(SnapshotUpdate<Box<StoredRollout>>),
    Generics(SnapshotUpdate<Box<OwnedGeneric>>),
    Pods(SnapshotUpdate<LivePod>),
    Reports(SnapshotUpdate<OwnedReport>),
}

pub fn watch(client: &Client, namespace: Option<&str>) -> impl Stream<Item = Update> + use<> {
    let query = |kind: ApiKind| Query::new(kind, namespace);
    let rollouts = list_and_watch(
        client.clone(),
        query(ApiKind::of::<ConfigRollout>()),
        |key, json| StoredRollout::from_json(key, json).map(Box::new),
    );
    let has_label = ROLLOUT_LABEL.parse().unwrap_or_default();
    let owned = query(ApiKind::of::<GenericObject>()).selecting(&has_label);
    let generics = list_and_watch(client.clone(), owned, |_key, json| {
        OwnedGeneric::from_json(json).map(Box::new)
    });
    let pods = list_and_watch(
        client.clone(),
        query(ApiKind::of::<v1::Pod>()),
        |_key, json| LivePod::from_json(json),
    );
    let reports = list_and_watch(
        client.clone(),
        query(ApiKind::of::<ConfigReport>()),
        |_key, json| slim_report(json),
    );
    let watches: [BoxStream<Update>; 4] = [
        rollouts.map(Update::Rollouts).boxed(),
        generics.map(Update::Generics).boxed(),
        pods.map(Update::Pods).boxed(),
        reports.map(Update::Reports).boxed(),
    ];
    select_all(watches)
}

impl Update {
    /// The one namespace that it concerns, if it is only one.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Rollouts(SnapshotUpdate::Changed(key, _))
            | Self::Generics(SnapshotUpdate::Changed(key, _))
            | Self::Pods(SnapshotUpdate::Changed(key, _))
            | Self::Reports(SnapshotUpdate::Changed(key, _)) => Some(&key.namespace),
            _ => None,
        }
    }
}

impl Cache {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Rollouts(update) => self.rollouts.update(update),
            Update::Generics(update) => self.generics.update(update),
            Update::Pods(update) => self.pods.update(update),
            Update::Reports(update) => self.reports.update(update),
        }
    }

    /// Why it may be out of date, or `None` if all of it is current.
    pub fn stale_reason(&self) -> Option<&str> {
        self.rollouts
            .stale_reason()
            .or(self.generics.stale_reason())
            .or(self.pods.stale_reason())
            .or(self.reports.stale_reason())
    }

    /// Every rollout that exists, or that has left Generics behind.
    pub fn keys(&self) -> BTreeSet<Key> {
        let rollouts = self.rollouts.in_namespace(None).map(|(key, _)| key.clone());
        let owners = self.generics.in_namespace(None).map(|(key, generic)| Key {
            namespace: key.namespace.clone(),
            name: generic.rollout.clone(),
        });
        rollouts.chain(owners).collect()
    }

    pub fn rollout(&self, key: &Key) -> Option<&StoredRollout> {
        self.rollouts.get(key).map(Box::as_ref)
    }

    pub fn rollouts(&self, namespace: &str) -> Vec<&StoredRollout> {
        let rollouts = self.rollouts.in_namespace(Some(namespace));
        rollouts.map(|(_key, rollout)| rollout.as_ref()).collect()
    }

    pub fn generics(&self, namespace: &str) -> Vec<&OwnedGeneric> {
        let generics = self.generics.in_namespace(Some(namespace));
        generics.map(|(_key, generic)| generic.as_ref()).collect()
    }

    /// The Generics of an earlier rollout of this name.
    pub fn orphans(&self, key: &Key) -> Vec<OwnedGeneric> {
        let uid = self.rollout(key).map(|rollout| &rollout.uid);
        let mut generics = self.generics(&key.namespace);
        generics.retain(|generic| generic.rollout == key.name && Some(&generic.rollout_uid) != uid);
        generics.into_iter().cloned().collect()
    }

    pub fn pods(&self, namespace: &str) -> Vec<Pod<'_>> {
        let mut pods = Vec::new();
        for (key, live) in self.pods.in_namespace(Some(namespace)) {
            // A StatefulSet's new pod has the name of the old one, and must not inherit its report.
            let owned = self
                .reports
                .get(key)
                .filter(|owned| owned.pod_uid == live.uid);
            pods.push(Pod {
                name: &key.name,
                live,
                report: owned.and_then(|owned| owned.report.as_ref()),
            });
        }
        pods
    }
}
