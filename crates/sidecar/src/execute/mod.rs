//! The core's [`Effects`](configurator_core::Effects) in a real pod: files on disk, actions and the journal.

mod disk;
mod executor;
mod existing_file;
mod file_locks;
mod files;

pub use disk::Disk;
pub use executor::Executor;
pub use existing_file::read_existing_files;
pub use file_locks::{FileLock, FileLocks};
pub use files::remove_leftovers;
