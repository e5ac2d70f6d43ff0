//! Makes pods that share an edited file take turns, so that none builds on a value that another is about to roll back.
//!
//! The lock is `flock` on the file's folder, which the app cannot notice in a listing and which ends with its holder.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, OpenOptions, TryLockError},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::mounts::{is_mount_point, mount_of};

const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A holder that is frozen must not hold up an undo for ever.
const MAX_WAIT: Duration = Duration::from_secs(40);
const LOCK_FILE: &str = "..configurator-lock";

/// The services of one sidecar share their locks, so that one does not wait for another's file in the same folder.
#[derive(Clone, Default)]
pub struct FolderLocks(Arc<Mutex<Locks>>);

#[derive(Default)]
struct Locks {
    held: BTreeMap<Target, Weak<Held>>,
    /// Those that were waited for in vain, and are not waited for again until they have been free.
    stuck: BTreeSet<Target>,
}

/// Dropping it unlocks.
pub struct FolderLock {
    _held: Vec<Arc<Held>>,
    pub has_waited: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    /// A folder, or a file that is mounted without its folder.
    Existing(PathBuf),
    /// On a network file system only a file can be locked. It exists only while it is.
    LockFile(PathBuf),
}

struct Held {
    file: File,
    target: Target,
}

enum Try {
    Locked(Arc<Held>),
    Taken,
    /// There is no such folder, or no lock on it. A write still checks that the file is as it was read.
    Impossible,
}

impl FolderLocks {
    /// Takes all at once, so that two pods never wait for each other. `files` are paths without links.
    pub async fn lock(&self, files: &BTreeSet<PathBuf>) -> FolderLock {
        let targets: BTreeSet<Target> = files.iter().filter_map(|file| Target::of(file)).collect();
        let deadline = Instant::now() + MAX_WAIT;
        let mut has_waited = false;
        loop {
            if let Some(held) = self.try_all(&targets, Instant::now() >= deadline) {
                return FolderLock {
                    _held: held,
                    has_waited,
                };
            }
            has_waited = true;
            sleep(POLL_INTERVAL).await;
        }
    }

    fn try_all(&self, targets: &BTreeSet<Target>, is_overdue: bool) -> Option<Vec<Arc<Held>>> {
        let mut all = Vec::new();
        for target in targets {
            // The mutex is not held meanwhile, since the volume may hang.
            let shared = self.0.lock().held.get(target).and_then(Weak::upgrade);
            let result = shared.map_or_else(|| target.try_lock(), Try::Locked);
            let mut locks = self.0.lock();
            match result {
                Try::Locked(held) => {
                    locks.stuck.remove(target);
                    locks.held.insert(target.clone(), Arc::downgrade(&held));
                    all.push(held);
                }
                Try::Taken if locks.stuck.contains(target) => {}
                Try::Taken if is_overdue => {
                    let path = target.path().display();
                    warn!(
                        "another process has held the lock on {path} for {MAX_WAIT:?}, so the sidecar goes on without it"
                    );
                    locks.stuck.insert(target.clone());
                }
                Try::Taken => return None,
                Try::Impossible => {}
            }
        }
        Some(all)
    }
}

impl Target {
    /// `None` for a file that no other pod can have.
    fn of(file: &Path) -> Option<Self> {
        let folder = file.parent()?;
        match mount_of(file) {
            Some(mount) if mount.ends_with_pod() => None,
            Some(_) if is_mount_point(file) => Some(Self::Existing(file.to_owned())),
            Some(mount) if mount.is_on_network() => Some(Self::LockFile(folder.join(LOCK_FILE))),
            _ => Some(Self::Existing(folder.to_owned())),
        }
    }

    fn path(&self) -> &Path {
        let (Self::Existing(path) | Self::LockFile(path)) = self;
        path
    }

    fn try_lock(&self) -> Try {
        let opened = match self {
            Self::Existing(path) => File::open(path),
            Self::LockFile(path) => OpenOptions::new().create(true).append(true).open(path),
        };
        let Ok(file) = opened else {
            return Try::Impossible;
        };
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Try::Taken,
            Err(TryLockError::Error(_)) => return Try::Impossible,
        }
        if let Self::LockFile(path) = self {
            // Its last holder may have removed it since it was opened.
            let inode = |found: fs::Metadata| found.ino();
            if fs::metadata(path).map(inode).ok() != file.metadata().map(inode).ok() {
                return Try::Taken;
            }
            // Another pod may run as another user. This fails only if that one has made the file.
            let _ = file.set_permissions(fs::Permissions::from_mode(0o666));
        }
        Try::Locked(Arc::new(Held {
            file,
            target: self.clone(),
        }))
    }
}

impl Drop for Held {
    /// Neither failure matters: the next holder removes the file, and closing it unlocks it.
    fn drop(&mut self) {
        if let Target::LockFile(path) = &self.target {
            let _ = fs::remove_file(path);
        }
        // A command that another thread is just starting has a copy of the descriptor.
        let _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_keeps_other_sidecars_out_and_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        for target in [
            Target::Existing(folder.path().to_owned()),
            Target::LockFile(folder.path().join(LOCK_FILE)),
        ] {
            let targets = BTreeSet::from([target]);
            let (sidecar, other) = (FolderLocks::default(), FolderLocks::default());

            let held = sidecar.try_all(&targets, false).unwrap();
            assert_eq!(sidecar.try_all(&targets, false).unwrap().len(), 1);
            assert!(other.try_all(&targets, false).is_none());
            assert!(other.try_all(&targets, true).unwrap().is_empty());
            drop(held);

            assert_eq!(other.try_all(&targets, false).unwrap().len(), 1);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }
}
