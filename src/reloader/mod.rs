//! Rolls the workloads whose ConfigMaps or Secrets changed. See docs/reloader.md.
//!
//! ```text
//! news ─▶ world ─▶ decide ─▶ act ─▶ announce
//!          ▲ catalog fetches the sources that a decision needs
//! ```
//!
//! State is compared, and events are never replayed: each workload carries a record of what it last saw, and
//! `decide` is a function of that, the sources and the time.

mod act;
mod announce;
mod api;
mod catalog;
mod compare;
mod decide;
mod job;
mod kind;
mod metadata;
mod metrics;
mod news;
mod notify;
mod options;
mod progress;
mod record;
mod rule;
mod run;
mod source;
mod stamp;
mod template;
mod tracked;
mod workload;
mod world;

pub use announce::Announcer;
pub use kind::Kind;
pub use metrics::Metrics;
pub use notify::{Sink, parse_url};
pub use options::{Annotations, Options, Scope, Strategy, parse_bool};
pub use run::run;
pub use source::Type;
