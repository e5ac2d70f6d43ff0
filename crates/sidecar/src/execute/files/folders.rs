//! Makes the subfolders that files need, and marks them as ours.
//!
//! The mark is an extended attribute, which no app sees in a listing, and which is still there for the next sidecar.

use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
};

use rustix::fs::{XattrFlags, lgetxattr, lsetxattr};
use tracing::debug;
use walkdir::WalkDir;

const MARK: &str = "user.configurator.created";

pub fn create(folder: &Path) -> io::Result<()> {
    match fs::create_dir(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(()),
        result => result?,
    }
    if let Err(error) = lsetxattr(folder, MARK, b"", XattrFlags::empty()) {
        debug!("cannot mark {} as ours: {error}", folder.display());
    }
    Ok(())
}

/// Frees the name of a folder for a file. It fails unless we made the folder, and all that is in it are such folders.
pub fn remove_emptied(folder: &Path) -> io::Result<()> {
    let mut folders = Vec::new();
    for entry in WalkDir::new(folder) {
        let entry = entry?;
        if !entry.file_type().is_dir() || !is_ours(entry.path()) {
            return Err(io::Error::other(
                "a folder has the file's name, and it is not an empty one that the sidecar made",
            ));
        }
        folders.push(entry.into_path());
    }
    folders.iter().rev().try_for_each(fs::remove_dir)
}

fn is_ours(folder: &Path) -> bool {
    lgetxattr(folder, MARK, &mut [0; 1]).is_ok()
}
