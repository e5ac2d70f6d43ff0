//! Tells what a service's files hold, reading only those that have been touched since the last survey.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use configurator_config::{FileOwner, Service};
use configurator_core::{Content, Edit};
use configurator_util::digest::Digest;
use walkdir::WalkDir;

use super::files::{read_digest, versioned::VersionedFolder};
use crate::roots::reach;

type DigestCache = HashMap<PathBuf, CachedDigest>;

#[derive(Default)]
pub struct Disk {
    cache: DigestCache,
    /// By the path of each entry under `files` that names no mode: the mode that its files count as having.
    assumed_modes: HashMap<PathBuf, u32>,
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
    /// The digest of each path that exists. What is known of other paths is forgotten.
    pub fn survey<'a>(
        &mut self,
        service: &Service,
        paths: impl IntoIterator<Item = &'a Path>,
    ) -> HashMap<PathBuf, Digest> {
        let empty = HashMap::with_capacity(self.cache.len());
        let mut previous = std::mem::replace(&mut self.cache, empty);
        let mut digests = HashMap::new();
        self.assumed_modes = assumed_modes(service);
        for path in paths {
            let Ok(reached) = reach(path) else {
                continue;
            };
            let mode = self.assumed_mode(path);
            let digest = match fs::metadata(&reached) {
                Ok(metadata) if metadata.is_dir() => {
                    self.folder_digest(&reached, mode, &mut previous)
                }
                Ok(metadata) if crate::blank_file::is_blank(&metadata) => None,
                metadata => self.file_digest(&reached, metadata.ok(), mode, &mut previous),
            };
            if let Some(digest) = digest {
                digests.insert(path.to_owned(), digest);
            }
        }
        digests
    }

    /// The owner of each path that exists. For a folder that switches as a unit, that of one of its files.
    pub fn owners<'a>(paths: impl IntoIterator<Item = &'a Path>) -> HashMap<PathBuf, FileOwner> {
        let mut owners = HashMap::new();
        for path in paths {
            let root = match reach(path) {
                Ok(folder) if folder.is_dir() => VersionedFolder::new(&folder).data_link(),
                Ok(file) => file,
                Err(_) => continue,
            };
            let mut entries = WalkDir::new(root).into_iter().flatten();
            if let Some(file) = entries.find(|entry| entry.path().is_file())
                && let Ok(metadata) = fs::metadata(file.path())
            {
                owners.insert(path.to_owned(), FileOwner::of(&metadata));
            }
        }
        owners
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
        let digest = match previous.remove(path) {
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
