//! Follows what a service is configured from: its Generics, its pod and its sources.

pub mod audience;
pub mod cache;
pub mod deleters;
pub mod namespaces;
pub mod optional_watch;
pub mod outage;
pub mod pod_info;
pub mod sources;
pub mod spool;
pub mod watches;
