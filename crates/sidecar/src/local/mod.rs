//! Follows local files: a folder of Generics, and path sources.

mod generics;
mod notifier;
mod path_source;
mod scan;
mod walk;
mod watcher;

pub use generics::{follow_folder, read_generics};
pub use notifier::Notifier;
pub use path_source::{follow_path, read_path};
