//! Tells what a service's files hold, reading only those that have been touched since the last survey.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use configurator_config::{FileOwner, Service};
use configurator_core::{Content, Edit, SharedMap, State};
use configurator_util::digest::Digest;
use walkdir::WalkDir;

use super::{
    files::{read_digest, versioned::VersionedFolder},
    folder_watch::FolderWatch,
};
use crate::roots::reach;

type DigestCache = HashMap<PathBuf, CachedDigest>;

#[derive(Default)]
pub struct Disk {
    cache: DigestCache,
    /// By the path of each entry under `files` that names no mode: the mode that its files count as having.
    assumed_modes: HashMap<PathBuf, u32>,
    /// Whether the config names any owner.
    reads_owners: bool,
    watch: FolderWatch,
    last: Survey,
}

/// The service's paths that exist.
#[derive(Clone, Default)]
pub struct Survey {
    pub digests: SharedMap<PathBuf, Digest>,
    /// Empty unless the config names an owner.
    pub owners: SharedMap<PathBuf, FileOwner>,
}

struct CachedDigest {
    /// `None` for a file that the service's own reload removed.
    stamp: Option<FileStamp>,
    assumed_mode: Option<u32>,
    digest: Digest,
}

/// While this stays the same, a file is taken to be untouched.
#[derive(PartialEq)]
struct FileStamp {
    inode: u64,
    size: u64,
    mode: u32,
    modified: (i64, i64),
}

impl FileStamp {
    fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.size(),
            mode: file.mode(),
            modified: (file.mtime(), file.mtime_nsec()),
        }
    }
}

impl Disk {
    /// Covers the paths of the config that is applied, and of the `next`. What is known of other paths is forgotten.
    pub fn survey(&mut self, next: &Service, state: &State) -> Survey {
        if let Some(changes) = self.watch.changes(next, state) {
            for path in &changes.dropped {
                self.forget(path);
            }
            let touched = changes.touched.iter().map(PathBuf::as_path);
            for path in touched.chain(state.applied.whole_paths(next)) {
                self.look_at(path, &mut DigestCache::new());
            }
        } else {
            self.assumed_modes = assumed_modes(next);
            self.reads_owners = next.files.iter().any(|file| file.owner.is_some());
            self.last = Survey::default();
            let mut previous = std::mem::take(&mut self.cache);
            for path in state.applied.paths(next) {
                self.look_at(path, &mut previous);
            }
        }
        self.last.clone()
    }

    fn look_at(&mut self, path: &Path, previous: &mut DigestCache) {
        let Ok(reached) = reach(path) else {
            return self.forget(path);
        };
        let mode = self.assumed_mode(path);
        let digest = match fs::metadata(&reached) {
            Ok(metadata) if metadata.is_dir() => self.folder_digest(&reached, mode, previous),
            Ok(metadata) if crate::blank_file::is_blank(&metadata) => None,
            metadata => self.file_digest(&reached, metadata.ok(), mode, previous),
        };
        let path = path.to_owned();
        self.last.digests.set(&path, digest);
        if self.reads_owners {
            self.last.owners.set(&path, owner_of(reached));
        }
    }

    fn forget(&mut self, path: &Path) {
        self.last.digests.remove(path);
        self.last.owners.remove(path);
        if let Ok(reached) = reach(path) {
            self.cache.remove(&reached);
        }
    }

    /// Takes a file as it now is for what was written. If the service's own reload rewrites or consumes it, or the file
    /// system keeps no modes, writing it again would never end.
    pub fn trust(&mut self, edit: &Edit) {
        let Some(artifact) = &edit.artifact else {
            return;
        };
        if let Content::File(_) = artifact.content
            && let Ok(reached) = reach(&edit.path)
        {
            let cached = CachedDigest {
                stamp: fs::metadata(&reached).ok().as_ref().map(FileStamp::of),
                assumed_mode: self.assumed_mode(&edit.path),
                digest: artifact.digest(),
            };
            self.cache.insert(reached, cached);
        }
    }

    fn assumed_mode(&self, path: &Path) -> Option<u32> {
        let mut entries = path.ancestors();
        entries.find_map(|entry| self.assumed_modes.get(entry).copied())
    }

    fn file_digest(
        &mut self,
        path: &Path,
        metadata: Option<Metadata>,
        assumed_mode: Option<u32>,
        previous: &mut DigestCache,
    ) -> Option<Digest> {
        let stamp = metadata.as_ref().map(FileStamp::of);
        let digest = match previous.remove(path).or_else(|| self.cache.remove(path)) {
            Some(cached) if cached.stamp == stamp && cached.assumed_mode == assumed_mode => {
                cached.digest
            }
            _ => read_digest(path, &metadata?, assumed_mode)?,
        };
        let cached = CachedDigest {
            stamp,
            assumed_mode,
            digest,
        };
        self.cache.insert(path.to_owned(), cached);
        Some(digest)
    }

    /// That of a folder which switches as a unit. A file whose link is missing does not count.
    fn folder_digest(
        &mut self,
        path: &Path,
        assumed_mode: Option<u32>,
        previous: &mut DigestCache,
    ) -> Option<Digest> {
        let folder = VersionedFolder::new(path);
        let current_version = folder.data_link();
        if !current_version.is_dir() {
            return None;
        }
        let mut files = BTreeMap::new();
        for entry in WalkDir::new(current_version)
            .min_depth(1)
            .into_iter()
            .flatten()
        {
            let name = entry.relative_path();
            let top_name = Path::new(name.iter().next()?);
            if entry.file_type().is_dir() || !folder.is_linked(top_name) {
                continue;
            }
            let metadata = fs::metadata(entry.path()).ok();
            let digest = self.file_digest(entry.path(), metadata, assumed_mode, previous);
            files.insert(
                name.to_string_lossy().into_owned(),
                digest.unwrap_or_default(),
            );
        }
        Some(Digest::of_named(files))
    }
}

/// For a folder that switches as a unit, that of one of its files.
fn owner_of(mut path: PathBuf) -> Option<FileOwner> {
    if path.is_dir() {
        path = VersionedFolder::new(&path).data_link();
    }
    let mut entries = WalkDir::new(path).into_iter().flatten();
    let file = entries.find(|entry| entry.path().is_file())?;
    Some(FileOwner::of(&fs::metadata(file.path()).ok()?))
}

fn assumed_modes(service: &Service) -> HashMap<PathBuf, u32> {
    let mut modes = HashMap::new();
    for file in &service.files {
        if file.keeps_mode {
            modes.insert(file.path.clone(), file.mode);
        }
    }
    // In a shared folder, the files of an entry that names a mode must be seen to have it.
    for file in &service.files {
        if !file.keeps_mode {
            modes.remove(&file.path);
        }
    }
    modes
}

#[cfg(test)]
mod tests {
    use std::{
        fs::Permissions,
        os::unix::fs::{PermissionsExt, symlink},
    };

    use configurator_config::Role;
    use configurator_core::journal::Document;
    use configurator_util::time::Now;
    use serde_json::json;

    use super::*;

    /// The state of a service that has written these files into the folder `root`.
    fn state_with(root: &Path, files: &[PathBuf]) -> State {
        let config = format!(
            "service: app\nsources: {{all: {{kind: ConfigMap, selector: a}}}}\n\
             files: [{{path: {root:?}, from: all, mode: '0644', owner: '0'}}]"
        );
        let mut config = configurator_config::parse(&config, Role::Sidecar).unwrap();
        let state = State::new(config.services.remove(0), Default::default(), Digest::NONE);
        let mut journal = json!(Document::new(&state, "", Now::read()));
        let files: BTreeMap<_, _> = files.iter().map(|path| (path, "object")).collect();
        journal["state"]["outputs"] =
            json!({root.to_str().unwrap(): {"digest": Digest::NONE, "files": files}});
        let journal: Document = serde_json::from_value(journal).unwrap();
        journal.into_state(Now::read())
    }

    #[test]
    fn a_large_folder_is_seen_as_by_a_new_survey_whatever_is_done_to_it() {
        // A tmpfs, which is watched.
        let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
        let root = scratch.path().join("out");
        let elsewhere = |name: &str| scratch.path().join(name);
        let files: Vec<_> = (0..60)
            .map(|n| root.join(format!("{}{n}", ["", "a/", "a/b/"][n % 3])))
            .collect();
        let fill = || {
            fs::create_dir_all(root.join("a/b")).unwrap();
            files.iter().try_for_each(|file| fs::write(file, "first"))
        };
        fill().unwrap();

        let mut disk = Disk::default();
        let mut expect_same = |ours: &[PathBuf], after: &str| {
            let state = state_with(&root, ours);
            let kept = disk.survey(state.service(), &state);
            let new = Disk::default().survey(state.service(), &state);
            assert!(kept.digests.iter().eq(&new.digests), "after {after}");
            assert!(kept.owners.iter().eq(&new.owners), "after {after}");
            let changes = disk.watch.changes(state.service(), &state);
            changes.unwrap().touched.len()
        };
        assert_eq!(expect_same(&files, "the start"), 0);

        let link_elsewhere =
            |file: &Path, name: &str, link: fn(PathBuf, PathBuf) -> std::io::Result<()>| {
                fs::rename(file, elsewhere(name))?;
                link(elsewhere(name), file.to_owned())
            };
        let deeds: [(&str, &dyn Fn() -> std::io::Result<()>); 14] = [
            ("a write", &|| fs::write(&files[0], "written")),
            ("a write in a subfolder", &|| {
                fs::write(&files[2], "written")
            }),
            ("a removal", &|| fs::remove_file(&files[1])),
            ("a rename", &|| fs::rename(&files[2], &files[3])),
            ("chmod", &|| {
                fs::set_permissions(&files[4], Permissions::from_mode(0o600))
            }),
            ("a symlink", &|| {
                link_elsewhere(&files[5], "target", symlink)
            }),
            ("a write to its target", &|| {
                fs::write(elsewhere("target"), "written")
            }),
            ("a hard link", &|| {
                link_elsewhere(&files[6], "twin", fs::hard_link)
            }),
            ("a write to its twin", &|| {
                fs::write(elsewhere("twin"), "written")
            }),
            ("a linked subfolder", &|| {
                link_elsewhere(&root.join("a"), "a", symlink)
            }),
            ("a move behind that link", &|| {
                fs::rename(elsewhere("a"), elsewhere("gone"))
            }),
            ("a move of the folder", &|| {
                fs::rename(&root, elsewhere("old"))
            }),
            ("a new folder", &fill),
            ("a write in it", &|| fs::write(&files[8], "written")),
        ];
        for (deed, act) in deeds {
            act().unwrap();
            expect_same(&files, deed);
        }
        expect_same(&files[5..], "files have left");
        fs::write(&files[0], "not ours").unwrap();
        expect_same(&files[5..], "a write to one of those");
        assert_eq!(expect_same(&files, "their return"), 0);
    }
}
