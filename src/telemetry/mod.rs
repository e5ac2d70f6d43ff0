//! What the programs tell the world besides their work: logs, Events, metrics and health.

pub mod events;
pub mod http;
pub mod logs;
pub mod metrics;
