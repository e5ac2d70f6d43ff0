//! Keeps track of what the program has now. Readings run beside the loop, and no plan depends on them.
//!
//! The loop hands a [`Snapshot`] to the [`ReadingTracker`] whenever it is idle. The tracker says which [`Survey`] is due,
//! takes its [`Answer`]s, and gives the [`ReadingStatus`] for the report.

mod file_edits;
mod listing;
mod secrecy;
mod snapshot;
mod starting;
mod status;
mod survey;
mod tracker;

pub use listing::ListAnswer;
pub use secrecy::Redact;
pub use snapshot::Snapshot;
pub use starting::{action_failure, explain_exit_code};
pub use status::ReadingStatus;
pub use survey::{Answer, Findings, KeyQuestion, Survey};
pub use tracker::ReadingTracker;
