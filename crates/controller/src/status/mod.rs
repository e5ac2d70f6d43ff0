//! Keeps each Generic's `status` up to date from the pods' ConfigReports.

mod cleanup;
mod health;
mod queue;
mod reconciler;

pub use reconciler::StatusController;
