//! The reloader's view of the cluster. Each watch event updates it, and wakes the workloads that the event concerns.

mod entry;
mod event;
mod poll;
mod polled_kinds;
mod sources;
mod watches;

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{
    Key, WorkloadKind,
    snapshot::{Snapshot, SnapshotUpdate},
};
use configurator_cluster::k8s::NamespaceScope;

use self::{
    entry::WorkloadEntry,
    event::CacheEvent,
    polled_kinds::{PolledKinds, RecentEdits},
    sources::SourceStore,
};
pub use self::{
    sources::Unresolved,
    watches::{CacheEvents, start_watches},
};
use crate::{
    kind::{SourceId, SourceType, WorkloadId},
    metrics::{ErrorType, ReloaderMetrics},
    model::{CsiMount, SourceMetadata, Workload},
};

#[derive(Default)]
pub struct ReloaderCache {
    pub sources: SourceStore,
    pub workloads: BTreeMap<WorkloadId, WorkloadEntry>,
    pub polled: PolledKinds,
    /// Those that `--namespace-selector` selects. Without that flag they are not watched.
    namespaces: Snapshot<()>,
}

impl ReloaderCache {
    pub fn apply(&mut self, event: CacheEvent, metrics: &ReloaderMetrics) {
        if event.is_watch_error() {
            metrics.count_error(ErrorType::Watch);
        }
        match event {
            CacheEvent::Namespaces(update) => {
                self.namespaces.update(update);
                self.wake_where(|_| true);
            }
            CacheEvent::Sources(source_type, scope, update) => {
                self.update_sources(source_type, scope, update, metrics);
            }
            CacheEvent::Mounts(scope, update) => self.update_mounts(scope, update, metrics),
            CacheEvent::Workloads(kind, scope, update) => {
                self.update_workloads(kind, &scope, update);
            }
            CacheEvent::PolledWorkloads(list) => {
                let edits = self.polled.list_arrived(&list);
                self.replace_workloads(list.kind, &list.listed_scope, list.workloads, &edits);
            }
        }
    }

    fn update_sources(
        &mut self,
        source_type: SourceType,
        scope: NamespaceScope,
        update: SnapshotUpdate<SourceMetadata>,
        metrics: &ReloaderMetrics,
    ) {
        if let SnapshotUpdate::Changed(key, metadata) = &update {
            let source = SourceId {
                source_type,
                key: key.clone(),
            };
            let existed = self.sources.contains(&source);
            metrics.count_source_event(source_type.plural(), existed, metadata.is_some());
            // A source in an ignored namespace is reported as absent at each change.
            let is_relevant = metadata
                .as_ref()
                .map_or(existed, |metadata| !metadata.ignored);
            if is_relevant {
                self.polled
                    .source_changed(&source, existed && metadata.is_some());
            }
            self.wake_followers(&source);
        } else {
            self.wake_where(|workload| scope.contains(&workload.id.key.namespace));
        }
        self.sources.update_metadata(source_type, scope, update);
    }

    fn update_mounts(
        &mut self,
        scope: NamespaceScope,
        update: SnapshotUpdate<CsiMount>,
        metrics: &ReloaderMetrics,
    ) {
        if let SnapshotUpdate::Changed(key, mount) = &update {
            let existed = self.sources.contains_mount(key);
            metrics.count_source_event(CsiMount::PLURAL, existed, mount.is_some());
        }
        self.wake_where(|workload| {
            workload
                .rules
                .contains_key(&SourceType::SecretProviderClass)
        });
        self.sources.update_mounts(scope, update);
    }

    fn update_workloads(
        &mut self,
        kind: WorkloadKind,
        scope: &NamespaceScope,
        update: SnapshotUpdate<Arc<Workload>>,
    ) {
        match update {
            SnapshotUpdate::Listed(listed) => {
                let edits = self.polled.watch_started(kind, scope);
                self.replace_workloads(kind, scope, listed, &edits);
            }
            SnapshotUpdate::Changed(_, Some(workload)) => self.insert_workload(workload),
            SnapshotUpdate::Changed(key, None) => {
                self.workloads.remove(&WorkloadId { key, kind });
            }
            SnapshotUpdate::Down(_) => {}
        }
    }

    fn replace_workloads(
        &mut self,
        kind: WorkloadKind,
        scope: &NamespaceScope,
        listed: BTreeMap<Key, Arc<Workload>>,
        edits: &RecentEdits,
    ) {
        self.workloads.retain(|id, _| {
            let is_in_scope = id.kind == kind && scope.contains(&id.key.namespace);
            !is_in_scope || listed.contains_key(&id.key)
        });
        for workload in listed.into_values() {
            let cached = self.entry_of(&workload).map(|entry| &*entry.workload);
            let missed = edits.missed_by(&workload, cached);
            self.insert_workload(Arc::clone(&workload));
            if let Some(entry) = self.entry_of(&workload) {
                for source in missed {
                    entry.history.assume_changed(&workload, source);
                }
            }
        }
    }

    fn insert_workload(&mut self, workload: Arc<Workload>) {
        if let Some(entry) = self.entry_of(&workload) {
            entry.update(workload);
        } else {
            self.workloads
                .insert(workload.id.clone(), WorkloadEntry::new(workload));
        }
    }

    /// Returns `None` if the workload is gone, also if another one has taken its name.
    pub fn entry_of(&mut self, workload: &Workload) -> Option<&mut WorkloadEntry> {
        let entry = self.workloads.get_mut(&workload.id);
        entry.filter(|entry| entry.workload.uid == workload.uid)
    }

    pub fn wake_followers(&mut self, source: &SourceId) {
        let namespace = &source.key.namespace;
        let entries = self.workloads.range_mut(WorkloadId::first_in(namespace)..);
        for (_, entry) in entries.take_while(|(id, _)| id.key.namespace == *namespace) {
            if entry.workload.follows(source) {
                entry.wake();
            }
        }
    }

    fn wake_where(&mut self, is_concerned: impl Fn(&Workload) -> bool) {
        for entry in self.workloads.values_mut() {
            if is_concerned(&entry.workload) {
                entry.wake();
            }
        }
    }

    /// Drops the digests of the sources that no workload follows any longer.
    pub fn drop_unused_digests(&mut self) {
        self.sources.retain_digests(|source| {
            let namespace = &source.key.namespace;
            self.workloads
                .range(WorkloadId::first_in(namespace)..)
                .take_while(|(id, _)| id.key.namespace == *namespace)
                .any(|(_, entry)| entry.workload.follows(source))
        });
    }

    pub fn is_selected(&self, namespace: &str) -> bool {
        let key = Key {
            namespace: String::new(),
            name: namespace.to_owned(),
        };
        self.namespaces.get(&key).is_some()
    }
}
