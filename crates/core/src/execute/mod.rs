//! Carries out a [`Change`](crate::Change) through [`Effects`], and rolls it back if it fails.

mod confirm;
mod effects;
mod recovery;
mod transaction;

pub use effects::{Delivery, Effects, NewFiles, TaskError};
pub use recovery::restore_backups;
pub use transaction::execute;
