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

const MAX_FILE_BYTES: u64 = formats::MAX_FILE_BYTES as u64;

pub fn read_existing_files<'a>(
    paths: impl IntoIterator<Item = &'a Path>,
) -> BTreeMap<PathBuf, Result<ExistingFile, UnreadableFile>> {
    paths
        .into_iter()
        .map(|path| (path.to_owned(), read(path)))
        .collect()
}

fn read(path: &Path) -> Result<ExistingFile, UnreadableFile> {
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
