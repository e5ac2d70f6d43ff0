//! What the reloader's watches report.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use configurator_api::{Key, WorkloadKind, snapshot::SnapshotUpdate};
use configurator_cluster::k8s::NamespaceScope;
use jiff::Timestamp;
use tokio::sync::watch;

use crate::{
    kind::SourceType,
    model::{CsiMount, SourceMetadata, Workload},
};

pub enum CacheEvent {
    /// Of the Namespaces that `--namespace-selector` selects.
    Namespaces(SnapshotUpdate<()>),
    Sources(SourceType, NamespaceScope, SnapshotUpdate<SourceMetadata>),
    Mounts(NamespaceScope, SnapshotUpdate<CsiMount>),
    Workloads(WorkloadKind, NamespaceScope, SnapshotUpdate<Arc<Workload>>),
    PolledWorkloads(PolledList),
}

impl CacheEvent {
    pub fn is_watch_error(&self) -> bool {
        matches!(
            self,
            Self::Namespaces(SnapshotUpdate::Down(_))
                | Self::Sources(.., SnapshotUpdate::Down(_))
                | Self::Mounts(_, SnapshotUpdate::Down(_))
                | Self::Workloads(.., SnapshotUpdate::Down(_))
        )
    }
}

/// A list of workloads that no watch follows.
pub struct PolledList {
    pub kind: WorkloadKind,
    /// All that the poller is responsible for.
    pub poller_scope: NamespaceScope,
    pub requests: ListRequests,
    /// What this list is of, which may be less.
    pub listed_scope: NamespaceScope,
    pub started: Timestamp,
    pub workloads: BTreeMap<Key, Arc<Workload>>,
}

/// The namespaces that a poller is asked to list before its next full list.
#[derive(Clone, Default)]
pub struct ListRequests(watch::Sender<BTreeSet<String>>);

impl ListRequests {
    pub fn add(&self, namespace: &str) {
        self.0
            .send_if_modified(|namespaces| namespaces.insert(namespace.to_owned()));
    }

    pub async fn wait_for_any(&self) {
        // This cannot fail, since `self` holds the sender.
        let _ = self
            .0
            .subscribe()
            .wait_for(|namespaces| !namespaces.is_empty())
            .await;
    }

    pub fn take(&self) -> BTreeSet<String> {
        self.0.send_replace(BTreeSet::new())
    }
}
