//! The core's [`Effects`](configurator_core::Effects) in a real pod: files on disk, actions and the journal.

mod disk;
mod executor;
mod existing_file;
mod file_locks;
mod file_version;
mod files;
mod folder_watch;

pub use disk::Disk;
pub use executor::Executor;
pub use existing_file::ExistingFiles;
pub use file_locks::{FileLock, FileLocks};
pub use file_version::FileVersion;
pub use files::{
    mend_from_volume, note_what_is_there, remove_leftovers, versioned::VersionedFolder,
    write_beside, write_copy,
};
