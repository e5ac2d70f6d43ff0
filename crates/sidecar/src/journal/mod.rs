//! Keeps each service's state on disk, in the core's format, so that it outlives the sidecar.

mod file;
mod lasting;
mod lost;
mod state_dir;
mod write;

pub use file::Journal;
pub use lasting::existing_copy;
pub use lost::{LostJournal, ReportedValues};
pub use state_dir::{StateDir, create_private_folder, is_ours_alone};
