//! Follows local files: a folder of Generics, and path sources.

mod generics;
mod notifier;
mod opens;
mod path_source;
mod scan;
mod walk;
mod watcher;

pub(crate) use generics::follow_folder;
pub use generics::read_generics;
pub(crate) use notifier::Notifier;
pub(crate) use opens::OpenWatcher;
pub(crate) use path_source::{follow_path, read_path};
pub(crate) use walk::{DATA_LINK, is_internal};
