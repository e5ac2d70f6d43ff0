//! An empty file that exists only so that containers can mount it by `subPath`.
//!
//! It counts as missing until it is written, since a sidecar that cannot reach the API server writes only missing files.

use std::{
    fs::{File, Metadata},
    io,
    path::Path,
    time::UNIX_EPOCH,
};

/// A file that exists is kept.
pub fn create(path: &Path) -> io::Result<()> {
    match File::create_new(path) {
        Ok(file) => file.set_modified(UNIX_EPOCH),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}

pub(crate) fn is_blank(metadata: &Metadata) -> bool {
    let is_unwritten = metadata.modified().is_ok_and(|time| time == UNIX_EPOCH);
    metadata.is_file() && metadata.len() == 0 && is_unwritten
}
