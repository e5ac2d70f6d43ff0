//! Tells which files of a service's large folders may have been touched, so that a round need not look at the others.
//!
//! It asks inotify, which is trusted only on a local file system and for a file that has no other name. Any other file
//! counts as touched in each round. When in doubt, as after a change to a subfolder, everything does.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::ErrorKind,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use configurator_api::Key;
use configurator_config::Service;
use configurator_core::{SharedMap, State};
use configurator_util::digest::Digest;
use inotify::{EventMask, Inotify, WatchDescriptor, WatchMask};
use rustix::fs::{FsWord, statfs};

use super::files::reach_in_entry;
use crate::roots::reach;

/// Fewer files are not worth one of the node's inotify instances.
const MIN_FILES: usize = 32;
/// inotify cannot see a write through a hard link that was made since, or a mount over a file.
const MAX_TRUST: Duration = Duration::from_secs(300);
/// ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs, to which no other machine writes.
const LOCAL_FILE_SYSTEMS: [FsWord; 6] = [
    0xEF53,
    0x5846_5342,
    0x9123_683E,
    0x2FC1_2FC1,
    0x0102_1994,
    0x794C_7630,
];
const EVENTS: WatchMask = WatchMask::ALL_EVENTS
    .difference(WatchMask::ACCESS)
    .difference(WatchMask::OPEN)
    .difference(WatchMask::CLOSE_NOWRITE);
const BUFFER_BYTES: usize = 4096;

type Files = SharedMap<PathBuf, Key>;

#[derive(Default)]
pub struct FolderWatch(Option<Watching>);

/// What has happened to the files of the folders since the last round.
#[derive(Default)]
pub struct Changes {
    pub touched: BTreeSet<PathBuf>,
    /// The files that are no longer the service's.
    pub dropped: Vec<PathBuf>,
}

/// All paths in it are as the config has them.
struct Watching {
    inotify: Inotify,
    configs: [Digest; 2],
    trusted_until: Instant,
    roots: BTreeMap<PathBuf, Root>,
    folders_by_watch: BTreeMap<WatchDescriptor, PathBuf>,
    /// Each folder that holds a file, and whether it and those above it are watched.
    is_watched: BTreeMap<PathBuf, bool>,
    unwatched_files: BTreeSet<PathBuf>,
}

/// A folder that is an entry under `files`.
struct Root {
    identity: Option<(u64, u64)>,
    files: Files,
}

impl FolderWatch {
    /// `None` if any file may have been touched. The caller must then look at them all.
    pub fn changes(&mut self, next: &Service, state: &State) -> Option<Changes> {
        let configs = [next.revision(), state.service().revision()];
        let folders: Vec<_> = state.applied.folders().collect();
        if let Some(watching) = &mut self.0
            && watching.is_valid_for(configs, &folders)
            && let Some(changes) = watching.changes(&folders)
        {
            return Some(changes);
        }

        let earlier = self.0.take();
        let file_count: usize = folders.iter().map(|(_, files)| files.len()).sum();
        if file_count >= MIN_FILES {
            let drift_interval = next.drift.map_or(MAX_TRUST, |drift| drift.every);
            let trusted_until = Instant::now() + drift_interval.min(MAX_TRUST);
            self.0 = Watching::start(earlier, configs, trusted_until, &folders);
        }
        None
    }
}

impl Watching {
    /// It takes over the instance of the `earlier` one, since closing one takes milliseconds.
    fn start(
        earlier: Option<Self>,
        configs: [Digest; 2],
        trusted_until: Instant,
        folders: &[(&Path, &Files)],
    ) -> Option<Self> {
        let (mut inotify, earlier_watches) = match earlier {
            Some(earlier) => (earlier.inotify, earlier.folders_by_watch),
            None => (Inotify::init().ok()?, BTreeMap::new()),
        };
        while inotify.read_events(&mut [0; BUFFER_BYTES]).is_ok() {}

        let mut watching = Self {
            inotify,
            configs,
            trusted_until,
            roots: BTreeMap::new(),
            folders_by_watch: BTreeMap::new(),
            is_watched: BTreeMap::new(),
            unwatched_files: BTreeSet::new(),
        };
        for &(path, files) in folders {
            let root = Root {
                identity: identity(path),
                files: files.clone(),
            };
            watching.roots.insert(path.to_owned(), root);
            for file in files.keys() {
                watching.cover(path, file);
            }
        }
        for watch in earlier_watches.into_keys() {
            if !watching.folders_by_watch.contains_key(&watch) {
                // This fails for a folder that went, whose watch has gone with it.
                let _ = watching.inotify.watches().remove(watch);
            }
        }
        Some(watching)
    }

    fn is_valid_for(&self, configs: [Digest; 2], folders: &[(&Path, &Files)]) -> bool {
        let paths = folders.iter().map(|(path, _)| *path);
        self.configs == configs
            && Instant::now() < self.trusted_until
            && self.roots.keys().eq(paths)
            && self
                .roots
                .iter()
                .all(|(path, root)| root.identity == identity(path))
    }

    fn changes(&mut self, folders: &[(&Path, &Files)]) -> Option<Changes> {
        let reported = self.read_events()?;
        let mut changes = Changes::default();
        for &(root, files) in folders {
            let earlier = std::mem::replace(&mut self.roots.get_mut(root)?.files, files.clone());
            let mut suspects = BTreeSet::from_iter(files.differing_keys(&earlier, Key::eq));
            suspects.extend(reported.iter().filter(|path| files.contains_key(*path)));
            for path in suspects {
                if files.contains_key(path) {
                    self.cover(root, path);
                    changes.touched.insert(path.clone());
                } else {
                    self.unwatched_files.remove(path);
                    changes.dropped.push(path.clone());
                }
            }
        }
        changes.touched.extend(self.unwatched_files.iter().cloned());
        Some(changes)
    }

    /// The files that inotify has told of. `None` if events were lost, or a folder has changed.
    fn read_events(&mut self) -> Option<BTreeSet<PathBuf>> {
        let mut paths = BTreeSet::new();
        let mut buffer = [0; BUFFER_BYTES];
        loop {
            let events = match self.inotify.read_events(&mut buffer) {
                Ok(events) => events,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Some(paths),
                Err(_) => return None,
            };
            for event in events {
                if event
                    .mask
                    .intersects(EventMask::Q_OVERFLOW | EventMask::ISDIR)
                {
                    return None;
                }
                if let Some(folder) = self.folders_by_watch.get(&event.wd) {
                    paths.insert(folder.join(event.name?));
                }
            }
        }
    }

    /// Sees to it that each later change of the file is noticed, in one way or the other.
    fn cover(&mut self, root: &Path, file: &Path) {
        let is_in_watched_folder = file.parent().is_some_and(|folder| self.watch(root, folder));
        if is_in_watched_folder && !has_other_name(root, file) {
            self.unwatched_files.remove(file);
        } else {
            self.unwatched_files.insert(file.to_owned());
        }
    }

    /// Watches the folder, and those above it up to `root`. Tells whether that worked.
    fn watch(&mut self, root: &Path, folder: &Path) -> bool {
        if let Some(&is_watched) = self.is_watched.get(folder) {
            return is_watched;
        }
        let is_way_watched =
            folder == root || folder.parent().is_some_and(|above| self.watch(root, above));
        let is_watched = is_way_watched && self.add_watch(root, folder).is_some();
        self.is_watched.insert(folder.to_owned(), is_watched);
        is_watched
    }

    fn add_watch(&mut self, root: &Path, folder: &Path) -> Option<()> {
        let mut mask = EVENTS | WatchMask::ONLYDIR;
        let reached = if folder == root {
            reach(root).ok()?
        } else {
            // What a link leads to can be replaced without an event here.
            mask |= WatchMask::DONT_FOLLOW;
            reach_below(root, folder)?
        };
        if !LOCAL_FILE_SYSTEMS.contains(&statfs(&reached).ok()?.f_type) {
            return None;
        }
        let watch = self.inotify.watches().add(reached, mask).ok()?;
        // A folder that has two paths has only one watch.
        let watched_as = self
            .folders_by_watch
            .entry(watch)
            .or_insert(folder.to_owned());
        (watched_as == folder).then_some(())
    }
}

fn identity(folder: &Path) -> Option<(u64, u64)> {
    let metadata = fs::metadata(reach(folder).ok()?).ok()?;
    Some((metadata.dev(), metadata.ino()))
}

/// Whether the file is a link of either kind, and so can be written without an event in its folder.
fn has_other_name(root: &Path, file: &Path) -> bool {
    let metadata = reach_below(root, file).and_then(|path| path.symlink_metadata().ok());
    metadata.is_some_and(|metadata| !metadata.is_file() || metadata.nlink() > 1)
}

fn reach_below(root: &Path, path: &Path) -> Option<PathBuf> {
    let (_root, reached) = reach_in_entry(root, path).ok()?;
    Some(reached)
}
