//! The commands that an operator runs, such as `set`, `status`, `inject` and `doctor`. Each has a module in `commands`,
//! and the other modules are what they share.
//!
//! They read the pods' reports and not a Generic's status, so they work without the controller.

mod catalogs;
mod clock;
mod cluster;
mod commands;
mod consent;
mod container;
mod edit;
mod flags;
mod limits;
mod live_cluster;
mod live_index;
mod namespace;
mod not_found;
mod notice;
mod output;
mod readings;
mod rights;
mod signed;
mod subject;
mod targets;
mod view;
mod warnings;
mod workload;

pub use cluster::ClusterOptions;
pub use commands::{
    Command,
    complete::{Question, Wanted, complete},
    inject::Args as InjectArgs,
};
