//! Reads the files in which a key is edited.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use configurator_api::Blob;
use configurator_config::{FileOwner, formats};
use configurator_core::{ExistingFile, UnreadableFile};

use super::file_version::FileVersion;

const MAX_FILE_BYTES: u64 = formats::MAX_FILE_BYTES as u64;

/// Keeps each file that it has read for as long as that stays the same.
#[derive(Default)]
pub struct ExistingFiles(BTreeMap<PathBuf, (FileVersion, ExistingFile)>);

impl ExistingFiles {
    /// What is known of other paths is forgotten.
    pub fn read<'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'a Path>,
    ) -> BTreeMap<PathBuf, Result<ExistingFile, UnreadableFile>> {
        let mut known = std::mem::take(&mut self.0);
        let mut files = BTreeMap::new();
        for path in paths {
            // Taken before the read, so that a write during the read makes it out of date.
            let version = FileVersion::at(path);
            let file = match known.remove(path) {
                Some((known_version, file)) if version.as_ref() == Some(&known_version) => Ok(file),
                _ => read_existing_file(path),
            };
            if let (Some(version), Ok(file)) = (version, &file) {
                self.0.insert(path.to_owned(), (version, file.clone()));
            }
            files.insert(path.to_owned(), file);
        }
        files
    }

    /// For a file that a change touches. A write within one tick of the file system's clock may leave its version as it was.
    pub fn forget(&mut self, path: &Path) {
        self.0.remove(path);
    }
}

pub fn read_existing_file(path: &Path) -> Result<ExistingFile, UnreadableFile> {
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
