//! The ConfigRollouts of a cluster, and their Generics.

use std::collections::BTreeSet;

use configurator_api::{
    ConfigRollout, GenericObject, Key,
    rollout::ROLLOUT_LABEL,
    snapshot::{Snapshot, SnapshotUpdate},
};
use configurator_cluster::k8s::{ApiKind, Query, list_and_watch};
use futures::{Stream, StreamExt, stream::select};
use kube::Client;

use super::model::{CheckedRollout, OwnedGeneric};

#[derive(Default)]
pub struct Cache {
    rollouts: Snapshot<Box<CheckedRollout>>,
    generics: Snapshot<Box<OwnedGeneric>>,
}

pub enum Update {
    Rollouts(SnapshotUpdate<Box<CheckedRollout>>),
    Generics(SnapshotUpdate<Box<OwnedGeneric>>),
}

pub fn watch(client: &Client, namespace: Option<&str>) -> impl Stream<Item = Update> + use<> {
    let query = |kind: ApiKind| Query::new(kind, namespace);
    let rollouts = list_and_watch(
        client.clone(),
        query(ApiKind::of::<ConfigRollout>()),
        |key, json| CheckedRollout::from_json(key, json).map(Box::new),
    );
    let has_label = ROLLOUT_LABEL.parse().unwrap_or_default();
    let owned = query(ApiKind::of::<GenericObject>()).selecting(&has_label);
    let generics = list_and_watch(client.clone(), owned, |_key, json| {
        OwnedGeneric::from_json(json).map(Box::new)
    });
    select(
        rollouts.map(Update::Rollouts),
        generics.map(Update::Generics),
    )
}

impl Update {
    /// The one namespace that it concerns, if it is only one.
    pub fn namespace(&self) -> Option<&str> {
        match self {
            Self::Rollouts(update) => update.namespace(),
            Self::Generics(update) => update.namespace(),
        }
    }
}

impl Cache {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Rollouts(update) => self.rollouts.update(update),
            Update::Generics(update) => self.generics.update(update),
        }
    }

    /// Why it may be out of date, or `None` if all of it is current.
    pub fn stale_reason(&self) -> Option<&str> {
        self.rollouts
            .stale_reason()
            .or(self.generics.stale_reason())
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

    pub fn rollout(&self, key: &Key) -> Option<&CheckedRollout> {
        self.rollouts.get(key).map(Box::as_ref)
    }

    pub fn rollouts(&self, namespace: &str) -> Vec<&CheckedRollout> {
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
}
