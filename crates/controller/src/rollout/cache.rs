//! The ConfigRollouts of a cluster, joined with the index of its Generics, Pods and ConfigReports.

use std::{cell::Ref, collections::BTreeSet};

use configurator_api::{Key, rollout::OwnedGeneric, snapshot::Snapshot};
use configurator_cluster::index::Index;

use super::model::{CheckedRollout, Pod};

/// It borrows both, and so must not be held across an `await`.
pub struct Cache<'a> {
    pub rollouts: Ref<'a, Snapshot<Box<CheckedRollout>>>,
    pub index: Ref<'a, Index>,
}

impl Cache<'_> {
    /// Why it may be out of date, or `None` if all of it is current.
    pub fn stale_reason(&self) -> Option<&str> {
        self.rollouts.stale_reason().or(self.index.stale_reason())
    }

    /// Every rollout that exists, or that has left Generics behind.
    pub fn keys(&self) -> BTreeSet<Key> {
        let rollouts = self.rollouts.in_namespace(None).map(|(key, _)| key.clone());
        let owners = self.index.generics(None).filter_map(|(key, stored)| {
            Some(Key {
                namespace: key.namespace.clone(),
                name: stored.owned.as_ref()?.rollout.clone(),
            })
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
        let generics = self.index.generics(Some(namespace));
        generics
            .filter_map(|(_key, stored)| stored.owned.as_deref())
            .collect()
    }

    /// The pods that it selects or has picked.
    pub fn pods(&self, rollout: &CheckedRollout) -> Vec<Pod<'_>> {
        let picked = rollout.status.pods.iter();
        let picked: BTreeSet<&str> = picked.map(|pod| pod.name.as_str()).collect();
        self.index
            .live_and_failed_pods(&rollout.key.namespace, |name, labels| {
                rollout.selects(labels) || picked.contains(name)
            })
    }

    /// The Generics of an earlier rollout of this name.
    pub fn orphans(&self, key: &Key) -> Vec<OwnedGeneric> {
        let uid = self.rollout(key).map(|rollout| &rollout.uid);
        let mut generics = self.generics(&key.namespace);
        generics.retain(|generic| generic.rollout == key.name && Some(&generic.rollout_uid) != uid);
        generics.into_iter().cloned().collect()
    }
}
