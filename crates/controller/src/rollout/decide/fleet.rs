//! A rollout's own pods and Generics, arranged so that no question about one pod takes a pass over all.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    report::{GenericReport, ServiceState},
    rollout::{OwnedGeneric, PickedPod, RolloutStatus, generic_name, revision_in_name},
};
use configurator_cluster::index::{Fate, PodHealth};

use super::Inputs;
use crate::rollout::model::Pod;

/// The most Generics that one attempt has. An attempt that an earlier release began has only 256 names in each.
const MAX_SHARDS: usize = 20;

pub struct Fleet<'a> {
    pub inputs: Inputs<'a>,
    /// The live pods that it selects and that report the service, in the order of their names.
    pub members: Vec<Pod<'a>>,
    pub stable: Option<&'a OwnedGeneric>,
    /// The Generics that this attempt has or may make.
    pub shards: Vec<Shard<'a>>,
    /// A pod whose report is deleted is no member for a while, but it still has the change.
    selected: BTreeMap<&'a str, Pod<'a>>,
    /// The pods that the shards name. `None` if one of them reaches all.
    named: Option<BTreeSet<&'a str>>,
}

pub struct Shard<'a> {
    pub name: String,
    pub existing: Option<&'a OwnedGeneric>,
}

impl<'a> Inputs<'a> {
    pub(super) fn own_generics(self) -> impl Iterator<Item = &'a OwnedGeneric> {
        let generics = self.generics.iter().copied();
        generics.filter(move |generic| generic.rollout_uid == self.rollout.uid)
    }

    pub(super) fn own_generic(self, name: &str) -> Option<&'a OwnedGeneric> {
        self.own_generics().find(|generic| generic.name() == name)
    }
}

impl<'a> Fleet<'a> {
    pub fn new(inputs: Inputs<'a>, status: &RolloutStatus) -> Self {
        let rollout = inputs.rollout;
        let mut members = Vec::new();
        let mut selected = BTreeMap::new();
        if let Ok(revision) = &rollout.revision {
            for &pod in inputs.pods {
                if revision.selector.matches(pod.labels) && !pod.health.fate.has_ended() {
                    selected.insert(pod.name, pod);
                    if pod.service(&revision.service).is_some() {
                        members.push(pod);
                    }
                }
            }
        }

        let mut shards = Vec::new();
        for index in 0..MAX_SHARDS {
            let (revision, attempt) = (&status.revision, status.attempt);
            let name = generic_name(&rollout.key.name, &rollout.uid, revision, attempt, index);
            let existing = inputs.own_generic(&name);
            shards.push(Shard { name, existing });
        }
        let stable_name = status.stable_generic.as_deref();
        Self {
            inputs,
            members,
            stable: stable_name.and_then(|name| inputs.own_generic(name)),
            named: named_pods(&shards),
            shards,
            selected,
        }
    }

    /// `None` if it is gone or disrupted, is selected no longer, or has made way for a namesake.
    pub fn find(&self, picked: &PickedPod) -> Option<Pod<'a>> {
        let pod = *self.selected.get(picked.name.as_str())?;
        if pod.uid == picked.uid && pod.health.fate != Fate::Disrupted {
            Some(pod)
        } else {
            None
        }
    }

    /// How a pod is, or was when it went. `None` if it went while the controller was not watching.
    pub fn last_health(&self, picked: &PickedPod) -> Option<&'a PodHealth> {
        let pods = self.inputs.pods;
        match pods.binary_search_by_key(&picked.name.as_str(), |pod| pod.name) {
            Ok(index) if pods[index].uid == picked.uid => Some(pods[index].health),
            _ => self.inputs.departed_pods.last_health(&picked.uid),
        }
    }

    /// Whether a Generic of this attempt is for this pod already.
    pub fn reaches(&self, pod: &str) -> bool {
        self.named.as_ref().is_none_or(|names| names.contains(pod))
    }

    pub fn reaches_all(&self) -> bool {
        self.named.is_none()
    }

    /// What the pod says of this attempt. Every generation of every shard has the same values, so any will do.
    pub fn entry(&self, pod: Pod<'a>) -> Option<&'a GenericReport> {
        let entries = pod.generics().iter().filter(|entry| self.is_shard(entry));
        entries.max_by_key(|entry| entry.state)
    }

    /// What the pod says of any Generic of this rollout but the stable one.
    pub fn unstable_entries(&self, pod: Pod<'a>) -> impl Iterator<Item = &'a GenericReport> {
        pod.generics().iter().filter(|entry| {
            let is_ours = revision_in_name(&entry.name, &self.inputs.rollout.key.name).is_some();
            is_ours && !self.is_stable(entry)
        })
    }

    /// Whether the pod has yet to undo a Generic of an attempt that is over.
    pub fn has_leftovers(&self, pod: Pod<'a>) -> bool {
        self.unstable_entries(pod)
            .any(|entry| !self.is_shard(entry))
    }

    pub fn service_state(&self, pod: Pod) -> Option<ServiceState> {
        let revision = self.inputs.rollout.revision.as_ref().ok()?;
        Some(pod.service(&revision.service)?.state)
    }

    /// Whether the change could be tried on the pod, healthy or not.
    pub fn is_available(&self, pod: Pod<'a>) -> bool {
        let is_paused = self.service_state(pod) == Some(ServiceState::Paused);
        pod.health.fate == Fate::Running && !is_paused && !self.has_leftovers(pod)
    }

    pub fn is_serving(&self, pod: Pod) -> bool {
        self.service_state(pod) == Some(ServiceState::Ready) && pod.health.unready.is_none()
    }

    /// Whether it would be fair to blame the change for whatever happens to the pod next.
    pub fn is_healthy(&self, pod: Pod<'a>) -> bool {
        self.is_serving(pod) && self.is_available(pod)
    }

    fn is_stable(&self, entry: &GenericReport) -> bool {
        self.stable
            .is_some_and(|stable| stable.generic.uid == entry.uid)
    }

    fn is_shard(&self, entry: &GenericReport) -> bool {
        let mut existing = self.shards.iter().filter_map(|shard| shard.existing);
        existing.any(|shard| shard.generic.uid == entry.uid)
    }
}

fn named_pods<'a>(shards: &[Shard<'a>]) -> Option<BTreeSet<&'a str>> {
    let mut names = BTreeSet::new();
    for existing in shards.iter().filter_map(|shard| shard.existing) {
        names.extend(existing.pod_names()?.iter().map(String::as_str));
    }
    Some(names)
}
