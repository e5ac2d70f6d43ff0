//! Rolls the workloads whose ConfigMaps or Secrets changed. See docs/guides/reloader.md.
//!
//! ```text
//! watches ─▶ cache ─▶ decide ─▶ act ─▶ notify
//! ```
//!
//! The reloader compares state and never replays events. Each workload carries a record of what it last saw of its
//! sources, and `decide` is a pure function of that record, the sources and the time. `model` holds what is parsed
//! from the cluster's objects, and `run` is the loop that joins the steps.

mod act;
mod cache;
mod decide;
mod kind;
mod metrics;
mod model;
mod notify;
mod options;
mod run;
mod webhook;

pub use kind::SourceType;
pub use metrics::ReloaderMetrics;
pub use notify::{AlertSink, Notifier};
pub use options::{AnnotationNames, ReloadStrategy, ReloaderOptions, WatchScope};
pub use run::run;
pub use webhook::Webhook;
