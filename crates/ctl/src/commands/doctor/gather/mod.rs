//! Reads the facts from the cluster. What the operator may not read becomes an unknown fact, and no error.

mod installation;
mod reader;
mod rights;
mod subject;

pub use installation::installation;
pub use reader::Reader;
pub use subject::{Target, subject};

use crate::workload::WorkloadError;

/// Why there is nothing to check.
#[derive(Debug, thiserror::Error)]
pub enum GatherError {
    #[error("{0}")]
    Unreadable(String),
    #[error(
        "there is no pod {name} in the namespace {namespace}; write a workload as KIND/NAME, such as deployment/{name}"
    )]
    NoPod { name: String, namespace: String },
    #[error(transparent)]
    Workload(#[from] WorkloadError),
}
