//! Tells what the services did: in the ConfigReport, Events, the log, metrics and the admin server's routes.

pub mod admin;
pub mod change_log;
pub mod generic_log;
pub mod metrics;
pub mod recorder;
pub mod report;
pub mod status_store;
pub mod turns;
pub mod value_changes;
