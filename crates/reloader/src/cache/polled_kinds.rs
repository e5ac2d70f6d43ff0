//! Makes up for the delay with which polled workloads are seen.
//!
//! A workload may be created, or opt in, between two lists. If one of its sources is edited before the next list, the
//! workload has no record that would show the edit. So edits are remembered until a list has caught up with them.

use std::collections::BTreeMap;

use configurator_api::WorkloadKind;
use configurator_cluster::k8s::NamespaceScope;
use jiff::Timestamp;
use tracing::info;

use super::event::{ListRequests, PolledList};
use crate::{kind::SourceId, model::Workload};

/// The kinds of workload that are polled, and where.
#[derive(Default)]
pub struct PolledKinds(BTreeMap<(WorkloadKind, NamespaceScope), PolledKind>);

struct PolledKind {
    requests: ListRequests,
    /// When each source was last edited, unless a list has started since.
    edits: BTreeMap<SourceId, Timestamp>,
}

/// Edits of sources that a list is the first to come after.
pub struct RecentEdits(Vec<(SourceId, Timestamp)>);

impl PolledKinds {
    /// Asks for a list of each polled kind in the namespace of a source that has changed.
    pub fn source_changed(&mut self, source: &SourceId, is_edit: bool) {
        let namespace = &source.key.namespace;
        for ((_, scope), polled) in &mut self.0 {
            if !scope.contains(namespace) {
                continue;
            }
            polled.requests.add(namespace);
            if is_edit {
                polled.edits.insert(source.clone(), Timestamp::now());
            }
        }
    }

    /// Asks for a list of this workload's kind and namespace, if that kind is polled.
    pub fn refresh(&self, workload: &Workload) {
        let namespace = &workload.id.key.namespace;
        for ((kind, scope), polled) in &self.0 {
            if *kind == workload.id.kind && scope.contains(namespace) {
                polled.requests.add(namespace);
            }
        }
    }

    pub fn list_arrived(&mut self, list: &PolledList) -> RecentEdits {
        let key = (list.kind, list.poller_scope.clone());
        let polled = self.0.entry(key).or_insert_with(|| PolledKind {
            requests: list.requests.clone(),
            edits: BTreeMap::new(),
        });
        let mut recent = Vec::new();
        polled.edits.retain(|source, &mut time| {
            if !list.listed_scope.contains(&source.key.namespace) {
                return true;
            }
            recent.push((source.clone(), time));
            // A list that was already under way may lack a workload that this edit concerns.
            time > list.started
        });
        RecentEdits(recent)
    }

    /// Returns the edits that the last poll had not caught up with.
    pub fn watch_started(&mut self, kind: WorkloadKind, scope: &NamespaceScope) -> RecentEdits {
        let Some(polled) = self.0.remove(&(kind, scope.clone())) else {
            return RecentEdits(Vec::new());
        };
        info!("{}s are now watched, and no longer polled", kind.name());
        RecentEdits(polled.edits.into_iter().collect())
    }
}

impl RecentEdits {
    /// The sources that were edited while `workload` existed, and that its `cached` version did not follow.
    pub fn missed_by(&self, workload: &Workload, cached: Option<&Workload>) -> Vec<&SourceId> {
        let mut missed = Vec::new();
        for (source, edited) in &self.0 {
            let was_followed = cached.is_some_and(|cached| cached.follows(source));
            if workload.follows(source) && !was_followed && workload.created <= *edited {
                missed.push(source);
            }
        }
        missed
    }
}
