//! Keeps each service's state on disk, in the core's format, so that it outlives the sidecar.

mod file;
mod state_dir;

pub use file::Journal;
pub use state_dir::{StateDir, create_private_folder};
