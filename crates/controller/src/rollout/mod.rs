//! Carries out ConfigRollouts with plain Generics. See docs/guides/rollouts.md.
//!
//! `model/` is what is kept of each object, and `decide/` a pure function from that to a status and some writes. The
//! other files watch, write and ask Prometheus.

mod api;
mod cache;
mod controller;
mod decide;
mod events;
mod metrics;
mod model;
mod prometheus;
mod request_events;
mod worker;

pub use controller::RolloutController;
pub use prometheus::{Prometheus, PrometheusOptions};
