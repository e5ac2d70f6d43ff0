//! Why the journal cannot be used.

use std::{io, path::PathBuf};

use configurator_core::journal::VERSION;

use crate::file_error::explain;

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot use the state folder: {}", explain(.0, .1))]
    Folder(PathBuf, io::Error),
    #[error("another configurator is using {}; give each its own --state-dir", .0.display())]
    Locked(PathBuf),
    #[error("cannot read the journal: {}", explain(.0, .1))]
    Read(PathBuf, io::Error),
    #[error("cannot write the journal: {}", explain(.0, .1))]
    Write(PathBuf, io::Error),
    #[error("cannot encode the journal: {0}")]
    Encode(#[from] serde_json::Error),
    #[error(
        "{} is a journal of version {}, and this configurator reads only up to version {VERSION}; \
         run a newer configurator. The file is left unchanged",
        .0.display(), .1
    )]
    NewerVersion(PathBuf, u64),
}
