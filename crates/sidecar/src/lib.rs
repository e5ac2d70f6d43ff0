//! All that runs beside the app: `run`, `exec` and `k8s-sidecar`, and the dry runs of `check` and `plan`.
//!
//! A `manager` watches the `inputs` that all services share, and runs a `reconciler` for each service. That loop asks
//! the core for a change, carries it out through `execute` and `actions`, and hands the result to `reporting`.

mod actions;
pub mod agent;
pub mod attached;
pub mod blank_file;
pub mod busybox;
mod copies;
mod drift_checks;
mod dry_run;
mod execute;
pub mod file_error;
mod inputs;
mod journal;
pub mod jvm;
pub mod k8s_sidecar;
pub mod local;
mod manager;
mod no_config;
mod options;
mod preview;
pub mod process;
mod reader;
mod reconciler;
mod reporting;
mod roots;
mod run;
mod secrets;
mod shared;
mod standalone;
mod start_up;
mod threads;
mod volumes;

pub use actions::{NOT_REACHED_EXIT_CODE, Request, RequestError};
pub use copies::{CopyPaths, make_copy};
pub use dry_run::DryRun;
pub use inputs::namespaces;
use inputs::spool::Spool;
pub use options::{Backend, Options, failing_client};
pub use preview::Preview;
pub use run::run;
use standalone::{SourceInput, Standalone};
pub use start_up::SyncTimeouts;
