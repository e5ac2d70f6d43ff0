//! Carries out a [`Change`](crate::plan::Change), takes it back if it fails, and stores the state.

mod call;
mod disk;
mod files;
mod journal;
mod runner;
mod transaction;

pub use disk::Disk;
pub use files::{exchange, explain};
pub use journal::{Error as JournalError, Journal, StateDir};
pub use runner::Runner;
pub use transaction::Workbench;
