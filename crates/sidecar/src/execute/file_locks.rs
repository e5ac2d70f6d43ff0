//! Makes services that edit keys of one file take turns, in this pod and in others. Each replaces the whole file, and so
//! would lose a key that another sets at the same moment.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use tokio::sync::watch;

use crate::volumes::{FolderLock, FolderLocks, resolve};

#[derive(Clone, Default)]
pub struct FileLocks {
    /// The files that this sidecar's services have locked.
    locked: watch::Sender<BTreeSet<PathBuf>>,
    among_pods: FolderLocks,
}

/// Dropping it unlocks its files.
pub struct FileLock {
    locks: FileLocks,
    paths: BTreeSet<PathBuf>,
    _among_pods: FolderLock,
    pub has_waited: bool,
}

impl FileLocks {
    /// Takes all the files at once, so that two services never wait for each other.
    pub async fn lock(&self, paths: BTreeSet<&Path>) -> FileLock {
        let paths = paths.into_iter().map(resolve).collect();
        let mut locked = self.locked.subscribe();
        let mut has_waited = false;
        while !self.try_lock(&paths) {
            has_waited = true;
            // This cannot fail, since `self` holds the sender.
            let _ = locked.changed().await;
        }
        let among_pods = self.among_pods.lock(&paths).await;
        FileLock {
            locks: self.clone(),
            paths,
            has_waited: has_waited || among_pods.has_waited,
            _among_pods: among_pods,
        }
    }

    fn try_lock(&self, paths: &BTreeSet<PathBuf>) -> bool {
        self.locked.send_if_modified(|locked| {
            let are_free = locked.is_disjoint(paths);
            if are_free {
                locked.extend(paths.iter().cloned());
            }
            are_free
        })
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let locked = &self.locks.locked;
        locked.send_modify(|locked| locked.retain(|path| !self.paths.contains(path)));
    }
}
