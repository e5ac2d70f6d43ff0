//! Reads the files in which a key is edited.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_api::Blob;
use configurator_config::{FileOwner, formats};
use configurator_core::{ExistingFile, UnreadableFile};
use parking_lot::Mutex;

use super::file_version::FileVersion;
use crate::roots;

const MAX_FILE_BYTES: u64 = formats::MAX_FILE_BYTES as u64;

/// Keeps each file that it has read for as long as that stays the same. Its clones share those files.
#[derive(Clone, Default)]
pub struct ExistingFiles(Arc<Mutex<BTreeMap<PathBuf, (FileVersion, ExistingFile)>>>);

impl ExistingFiles {
    /// What is known of other paths is forgotten.
    pub fn read_all(
        &self,
        paths: BTreeSet<&Path>,
    ) -> BTreeMap<PathBuf, Result<ExistingFile, UnreadableFile>> {
        self.0
            .lock()
            .retain(|path, _| paths.contains(path.as_path()));
        let files = paths
            .into_iter()
            .map(|path| (path.to_owned(), self.read(path)));
        files.collect()
    }

    pub fn read(&self, path: &Path) -> Result<ExistingFile, UnreadableFile> {
        let reached = roots::reach(path).map_err(unreadable)?;
        // Taken before the read, so that a write during the read makes it out of date.
        let version = FileVersion::at(&reached);
        let mut known = self.0.lock();
        let file = match known.remove(path) {
            Some((known_version, file)) if version.as_ref() == Some(&known_version) => file,
            _ => read_from_disk(&reached)?,
        };
        if let Some(version) = version {
            known.insert(path.to_owned(), (version, file.clone()));
        }
        Ok(file)
    }

    /// For a file that a change touches. A write within one tick of the file system's clock may leave its version as it was.
    pub fn forget(&self, path: &Path) {
        self.0.lock().remove(path);
    }
}

fn read_from_disk(path: &Path) -> Result<ExistingFile, UnreadableFile> {
    let metadata = fs::metadata(path).map_err(unreadable)?;
    // Opening a pipe would wait for its writer.
    if !metadata.is_file() {
        return Err(UnreadableFile::Other("it is not a regular file".to_owned()));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(UnreadableFile::TooLarge);
    }
    let mut content = Vec::new();
    let file = File::open(path).map_err(unreadable)?;
    file.take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut content)
        .map_err(unreadable)?;
    if content.len() as u64 > MAX_FILE_BYTES {
        return Err(UnreadableFile::TooLarge);
    }
    Ok(ExistingFile {
        content: Blob::new(content),
        mode: metadata.mode() & 0o7777,
        owner: FileOwner::of(&metadata),
    })
}

fn unreadable(error: io::Error) -> UnreadableFile {
    match error.kind() {
        io::ErrorKind::NotFound => UnreadableFile::Missing,
        _ => UnreadableFile::Other(error.to_string()),
    }
}
