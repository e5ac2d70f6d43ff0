//! Looks at some paths to learn where their changes would show, and whether they have changed.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::walk::{Depth, WalkEntry, content_root, walk};
use crate::{attached, roots};

/// How much content goes into a fingerprint. A file's times do not tell of a write through `mmap`, or under `/sys`.
const MAX_HASHED_BYTES: u64 = 256 * 1024;

/// What matters of a watched file or folder.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// A file's content, or all the entries of a folder.
    Everything,
    /// One entry of a folder.
    Name(OsString),
}

#[derive(Default)]
pub struct Scan {
    pub interests: BTreeSet<(PathBuf, Interest)>,
    pub entries: u32,
    hasher: DefaultHasher,
    hashed_bytes: u64,
}

impl Scan {
    /// The paths need not exist. What is wrong with one is for its reader to say.
    pub fn of(paths: &[PathBuf], depth: Depth) -> Self {
        let mut scan = Self::default();
        for path in paths {
            let path = match depth {
                Depth::TopLevel => std::path::absolute(path),
                // Only sources and bases are followed in depth, and their paths are a config's.
                Depth::Recursive => attached::in_app(path).and_then(std::path::absolute),
            };
            let Ok(path) = path else {
                continue;
            };
            scan.watch_name(&path);
            scan.watch_target(&path);
            let root = match depth {
                Depth::TopLevel => path,
                Depth::Recursive => content_root(&path),
            };
            for entry in walk(&root, depth) {
                match entry {
                    Ok(entry) => scan.add(&entry, depth),
                    Err(error) => error.to_string().hash(&mut scan.hasher),
                }
            }
        }
        scan
    }

    /// Differs between two scans if the files did.
    pub fn fingerprint(&self) -> u64 {
        self.hasher.finish()
    }

    fn add(&mut self, entry: &WalkEntry, depth: Depth) {
        self.entries += 1;
        let is_root = entry.name.as_os_str().is_empty();
        if entry.metadata.is_dir() && depth == Depth::TopLevel && !is_root {
            return;
        }
        if entry.is_link {
            self.watch_target(&entry.path);
        } else if entry.metadata.is_dir() {
            self.watch(&entry.path, Interest::Everything);
        }
        entry.path.hash(&mut self.hasher);
        if entry.metadata.is_file() {
            self.hash_file(entry);
        }
    }

    fn hash_file(&mut self, file: &WalkEntry) {
        let metadata = &file.metadata;
        (metadata.dev(), metadata.ino(), metadata.size()).hash(&mut self.hasher);
        (metadata.ctime(), metadata.ctime_nsec()).hash(&mut self.hasher);

        let budget = MAX_HASHED_BYTES - self.hashed_bytes;
        if metadata.size() < budget
            && let Ok(opened) = File::open(&file.path)
        {
            let mut content = Vec::new();
            let is_readable = opened.take(budget).read_to_end(&mut content).is_ok();
            (is_readable, &content).hash(&mut self.hasher);
            self.hashed_bytes += content.len() as u64;
        }
    }

    /// Watches what `path` leads to. A file that is mounted alone tells only a watch on itself of a write.
    fn watch_target(&mut self, path: &Path) {
        if let Ok(target) = roots::canonicalize(path) {
            self.watch_name(&target);
            self.watch(&target, Interest::Everything);
        }
    }

    /// Watches for `path` to come, go or be replaced, in the nearest folder above it that exists.
    fn watch_name(&mut self, path: &Path) {
        for ancestor in path.ancestors() {
            if let (Some(folder), Some(name)) = (ancestor.parent(), ancestor.file_name())
                && folder.is_dir()
            {
                self.watch(folder, Interest::Name(name.to_owned()));
                return;
            }
        }
    }

    fn watch(&mut self, path: &Path, interest: Interest) {
        self.interests.insert((path.to_owned(), interest));
    }
}
