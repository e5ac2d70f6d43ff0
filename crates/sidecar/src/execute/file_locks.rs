//! Makes services that edit keys of one file take turns. Each replaces the whole file, and puts all of it back in a
//! rollback, so it would otherwise lose the other's key.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use tokio::sync::watch;

/// The files that are locked.
#[derive(Clone, Default)]
pub struct FileLocks(watch::Sender<BTreeSet<PathBuf>>);

/// Dropping it unlocks its files.
pub struct FileLock {
    locks: FileLocks,
    paths: BTreeSet<PathBuf>,
    pub has_waited: bool,
}

impl FileLocks {
    /// Takes all the files at once, so that two services never wait for each other.
    pub async fn lock(&self, paths: BTreeSet<&Path>) -> FileLock {
        let behind_links = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let paths = paths.into_iter().map(behind_links).collect();
        let mut locked = self.0.subscribe();
        let mut has_waited = false;
        while !self.try_lock(&paths) {
            has_waited = true;
            // This cannot fail, since `self` holds the sender.
            let _ = locked.changed().await;
        }
        FileLock {
            locks: self.clone(),
            paths,
            has_waited,
        }
    }

    fn try_lock(&self, paths: &BTreeSet<PathBuf>) -> bool {
        self.0.send_if_modified(|locked| {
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
        let FileLocks(locked) = &self.locks;
        locked.send_modify(|locked| locked.retain(|path| !self.paths.contains(path)));
    }
}
