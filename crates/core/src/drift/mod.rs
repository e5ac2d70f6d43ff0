//! Notices when something else has changed what was set.
//!
//! A check is not a change: it runs beside the service's loop, and is cancelled when a change starts.

mod check;
mod finding;
mod tracker;

pub use check::{DriftCheck, DriftReadings};
pub(super) use check::{find_in_files, find_in_process};
pub use finding::Drift;
pub(crate) use finding::{DriftedThing, shown};
pub(super) use tracker::DriftTracker;
