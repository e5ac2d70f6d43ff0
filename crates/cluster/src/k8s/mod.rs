//! Talks to the API server: the client, calls on objects, list-and-watch, Leases and Events.

mod access;
mod backoff;
mod client;
mod collection;
mod connection;
mod contact;
mod error;
pub mod events;
mod fault;
mod heartbeat;
mod kind;
mod kubeconfig;
pub mod lease;
mod objects;
mod pool;
mod proxy;
mod query;
pub mod server;
mod throttle;
mod timeout;
mod tls;
mod token_file;
mod watch;

pub use access::{is_watch_forbidden, why_unavailable};
pub use backoff::ApiBackoff;
pub use client::{ConnectError, connect, connect_agent, connect_daemon, connect_daemon_unverified};
pub use contact::{first_answer, is_server_reachable};
pub use error::CallError;
pub use fault::{FaultSlot, current_fault, lasting_fault};
pub use heartbeat::heartbeat_renewals;
pub use kind::ApiKind;
pub use kubeconfig::GivenToken;
pub use objects::{Objects, until_no_conflict};
pub use query::{NamespaceScope, Query};
pub use watch::{MIN_HEALTHY_DURATION, list_and_watch};
