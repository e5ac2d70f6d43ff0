//! A [`Tally`] for each Generic of the index. A change to one pod is counted without a look at the others.

use std::{borrow::Cow, collections::BTreeMap};

use configurator_api::{
    Generic, Key,
    status::{Candidate, Tally, WorkloadServices},
};
use jiff::Timestamp;

use super::{Index, IndexChange, PodChange, Roster};

/// By namespace. Only those that have Generics are here.
#[derive(Default)]
pub struct Tallies(BTreeMap<String, Namespace>);

struct Namespace {
    workloads: WorkloadServices,
    /// By name.
    generics: BTreeMap<String, Counted>,
}

struct Counted {
    tally: Tally,
    /// The pods are counted as of this time. An expiry since then changes the results of all.
    as_of: Timestamp,
}

impl Tallies {
    /// Must follow each change to the index. Gives the Generics whose status may be out of date by it.
    pub fn update(&mut self, change: &IndexChange, index: &Index, now: Timestamp) -> Vec<Key> {
        match change {
            IndexChange::Nothing => Vec::new(),
            IndexChange::Pod(change) => match self.0.get_mut(&change.key.namespace) {
                Some(namespace) => namespace.update_pod(change, index, now),
                None => Vec::new(),
            },
            IndexChange::Generic { key, .. } => {
                if !change.is_only_of_status(index) {
                    self.update_generic(key, index, now);
                }
                vec![key.clone()]
            }
            IndexChange::Everything => {
                let keys = index.generic_keys(None);
                self.0.clear();
                for key in &keys {
                    self.count_namespace_once(&key.namespace, index, now);
                }
                keys
            }
        }
    }

    /// `None` if there is no such Generic.
    pub fn get(&mut self, key: &Key, index: &Index, now: Timestamp) -> Option<Cow<'_, Tally>> {
        let generic = &index.generic(key)?.generic;
        let namespace = self.0.get_mut(&key.namespace)?;
        let counted = namespace.generics.get_mut(&key.name)?;
        if generic.has_expired(counted.as_of) != generic.has_expired(now) {
            let pods = index.candidates(Some(&key.namespace));
            *counted = Counted::of(generic, &pods, &namespace.workloads, now);
        }
        let mut tally = Cow::Borrowed(&counted.tally);
        if counted.goes_by_agents_that_left(generic) {
            for result in index.expired_where_agents_left(&key.namespace, generic) {
                tally.to_mut().insert(result);
                tally.to_mut().set_unreported(result.pod, false);
            }
        }
        Some(tally)
    }

    fn update_generic(&mut self, key: &Key, index: &Index, now: Timestamp) {
        let Some(namespace) = self.0.get_mut(&key.namespace) else {
            return self.count_namespace_once(&key.namespace, index, now);
        };
        match index.generic(key) {
            Some(stored) => {
                let pods = index.candidates(Some(&key.namespace));
                let counted = Counted::of(&stored.generic, &pods, &namespace.workloads, now);
                namespace.generics.insert(key.name.clone(), counted);
            }
            None => {
                namespace.generics.remove(&key.name);
                if namespace.generics.is_empty() {
                    self.0.remove(&key.namespace);
                }
            }
        }
    }

    fn count_namespace_once(&mut self, name: &str, index: &Index, now: Timestamp) {
        if self.0.contains_key(name) {
            return;
        }
        let roster = Roster::new(index.candidates(Some(name)));
        let mut generics = BTreeMap::new();
        for (key, stored) in index.generics(Some(name)) {
            let pods = roster.pods_near(&stored.generic);
            let counted = Counted::of(&stored.generic, &pods, &roster.workloads, now);
            generics.insert(key.name.clone(), counted);
        }
        let workloads = roster.workloads;
        self.0.insert(
            name.to_owned(),
            Namespace {
                workloads,
                generics,
            },
        );
    }
}

impl Namespace {
    fn update_pod(&mut self, change: &PodChange, index: &Index, now: Timestamp) -> Vec<Key> {
        let namespace = Some(change.key.namespace.as_str());
        let before = change.before().and_then(|pod| pod.candidate());
        let after = index.pod(&change.key).and_then(|pod| pod.candidate());
        // The first pod of a workload to report a service makes its siblings unreported, and the last takes that back.
        let services_to_recount = self.workloads.replace(before, after);
        let mut roster = None;

        let mut affected = Vec::new();
        for (key, stored) in index.generics(namespace) {
            let generic = &stored.generic;
            let Some(counted) = self.generics.get_mut(&key.name) else {
                continue;
            };
            let service = generic.service.as_ref();
            let has_changed = if service.is_ok_and(|name| services_to_recount.contains(name)) {
                let roster = roster.get_or_insert_with(|| Roster::new(index.candidates(namespace)));
                *counted = Counted::of(generic, &roster.pods_near(generic), &self.workloads, now);
                true
            } else {
                counted.count(generic, &change.key.name, after, &self.workloads)
            };
            if has_changed || counted.goes_by_agents_that_left(generic) {
                affected.push(key.clone());
            }
        }
        affected
    }
}

impl Counted {
    fn of(
        generic: &Generic,
        pods: &[Candidate],
        workloads: &WorkloadServices,
        now: Timestamp,
    ) -> Self {
        let mut counted = Self {
            tally: Tally::default(),
            as_of: now,
        };
        for &pod in pods {
            counted.count(generic, pod.name, Some(pod), workloads);
        }
        counted
    }

    /// Counts one pod anew, which is `None` if it is not live. Tells whether that changed anything.
    fn count(
        &mut self,
        generic: &Generic,
        name: &str,
        pod: Option<Candidate>,
        workloads: &WorkloadServices,
    ) -> bool {
        let result = pod.and_then(|pod| pod.result_as_of(generic, self.as_of));
        let has_new_result = match result {
            Some(result) => self.tally.insert(result),
            None => self.tally.remove(name),
        };
        let unreported = pod.and_then(|pod| pod.unreported_for(generic, workloads));
        let is_unreported = result.is_none() && unreported.is_some();
        let has_new_silence = self.tally.set_unreported(name, is_unreported);
        has_new_result || has_new_silence
    }

    /// A pod that its agent has left has no report, and counts as Expired if no other pod has a result.
    fn goes_by_agents_that_left(&self, generic: &Generic) -> bool {
        self.tally.total() == 0 && generic.has_expired(self.as_of)
    }
}
