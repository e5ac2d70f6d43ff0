//! The copies in which one service edits keys.

use std::{
    collections::BTreeMap,
    future::pending,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_config::Service;
use configurator_core::{CopyBase, State};
use futures::future::select_all;
use tokio::sync::{OwnedMutexGuard, watch};

use super::{
    Copies,
    copy::{Copy, Definition, Kind},
    follow::FollowedCopy,
};

pub struct ServiceCopies {
    all: Arc<Copies>,
    /// Holding them keeps them followed.
    followed: Vec<Arc<FollowedCopy>>,
    changes: Vec<watch::Receiver<()>>,
    /// Tells of every copy, since commands may edit any of them.
    updates: watch::Receiver<()>,
    has_update: bool,
}

/// While it is held, the copies and the other services' keys in them stay as they are.
#[derive(Default)]
pub struct CopyLock {
    guards: Vec<OwnedMutexGuard<Copy>>,
    /// By the edited file's path.
    pub bases: BTreeMap<PathBuf, CopyBase>,
    pub has_waited: bool,
}

impl ServiceCopies {
    pub fn new(all: Arc<Copies>) -> Self {
        // The sidecar's start has updated them.
        let has_update = !all.mounts.lock().is_empty();
        Self {
            updates: all.updates.subscribe(),
            has_update,
            all,
            followed: Vec::new(),
            changes: Vec::new(),
        }
    }

    /// Locks the copies of the applied config and of the `next`, and brings them up to date.
    pub async fn lock(&mut self, next: &Service, state: &State) -> CopyLock {
        let copies = self.find(next, state);
        self.followed = copies.values().map(|(copy, _)| Arc::clone(copy)).collect();
        self.changes.clear();

        let mut lock = CopyLock::default();
        for followed in &self.followed {
            lock.has_waited |= followed.copy.try_lock().is_err();
            lock.guards
                .push(Arc::clone(&followed.copy).lock_owned().await);
        }
        self.publish_keys(state);

        for (copy, (_, paths)) in lock.guards.iter_mut().zip(copies.values()) {
            for &path in paths {
                let mut other_keys = self.all.keys.of_others(&next.name);
                other_keys.retain(|key| key.edit.path == path);
                let base = CopyBase {
                    content: copy.base_of(path, &self.all.keys),
                    in_place: copy.definition.kind == Kind::FileInPlace,
                    other_keys,
                };
                lock.bases.insert(path.to_owned(), base);
            }
            self.changes.push(copy.changes.subscribe());
        }
        lock
    }

    /// Each copy, with the paths that are edited in it.
    fn find<'a>(
        &self,
        next: &'a Service,
        state: &'a State,
    ) -> BTreeMap<Definition, (Arc<FollowedCopy>, Vec<&'a Path>)> {
        let mut copies = BTreeMap::new();
        for (path, edit) in state.applied.edits_by_path(next) {
            if let Some(copy) = self.all.of_edit(edit) {
                let (_, paths) = copies
                    .entry(copy.definition.clone())
                    .or_insert((copy, Vec::new()));
                paths.push(path);
            }
        }
        copies
    }

    /// Must follow each change before its lock is dropped, so that the next update of a copy has the change's keys.
    pub fn publish_keys(&self, state: &State) {
        self.all
            .keys
            .set(&state.service().name, state.applied.set_keys());
    }

    /// Whether any copy has been updated since this was last asked.
    pub fn take_update(&mut self) -> bool {
        std::mem::take(&mut self.has_update)
    }

    /// Waits until a base has changed since the last lock, or for a service with `editable`, until any copy is updated.
    pub async fn changed(&mut self, service: &Service) {
        tokio::select! {
            () = any_changed(&mut self.changes) => {}
            Ok(()) = self.updates.changed(), if service.editable.is_some() => self.has_update = true,
        }
    }
}

async fn any_changed(changes: &mut [watch::Receiver<()>]) {
    if changes.is_empty() {
        return pending().await;
    }
    let changes = changes.iter_mut();
    // A sender lives as long as its copy, which `followed` holds.
    let _ = select_all(changes.map(|changes| Box::pin(changes.changed()))).await;
}
