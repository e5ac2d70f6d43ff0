//! Lays the keys of one source, or of several, out as the files of a folder, and compares those with the disk.
//!
//! Both are asked in each round of a service's loop. For a large folder, `cache` starts from the last answer and
//! looks only at what has changed since.

mod cache;
mod comparison;
mod layout;
mod name;

pub use cache::FolderCache;
pub(crate) use comparison::Comparison;
pub(crate) use layout::{Folder, LeftOutKey};
