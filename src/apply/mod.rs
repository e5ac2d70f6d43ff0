//! Carries out a [`Change`](crate::plan::Change), takes it back if it fails, and stores the state.

mod call;
mod disk;
mod files;
mod journal;
#[cfg(test)]
mod model;
mod runner;
mod transaction;
mod workbench;

pub use disk::Disk;
pub use files::explain;
pub use journal::{Error as JournalError, Journal, StateDir};
pub use runner::Runner;
pub use transaction::apply;
pub use workbench::Workbench;
