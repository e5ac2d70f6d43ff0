//! Tells whether a file has changed, without reading it.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::Path,
};

use crate::roots;

/// It holds the change time, which moves with each write, `chmod` and `chown`, and which no program can set back.
#[derive(Clone, PartialEq)]
pub struct FileVersion {
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl FileVersion {
    pub fn of(file: &Metadata) -> Self {
        Self {
            device: file.dev(),
            inode: file.ino(),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }

    /// `None` if nothing is there.
    pub fn at(path: &Path) -> Option<Self> {
        fs::metadata(roots::follow(path).ok()?)
            .ok()
            .as_ref()
            .map(Self::of)
    }
}
