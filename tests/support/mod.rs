//! What the tests and the benchmark share: a real cluster, pods with real sidecars, programs, and waiting.

// Each program that includes this uses a part of it.
#![allow(dead_code, unused_imports)]

mod agent;
mod cluster;
mod config_map;
mod folder;
mod generic;
mod memory;
mod pod;
mod program;
mod prometheus;
mod redis;
mod relay;
mod scripted_agent;
mod servers;
mod wait;
mod web;

pub use cluster::{Cluster, Namespace};
pub use config_map::config_map;
pub use folder::Folder;
pub use generic::{Generic, generic, rollout};
pub use memory::Memory;
pub use pod::{APP, TestPod, app_without_warning};
pub use program::{
    Build, Finished, Program, configurator, finish, is_alive, released_configurator, status_kib,
    wrapped,
};
pub use prometheus::Prometheus;
pub use redis::start_redis;
pub use relay::{Fault, Relay};
pub use scripted_agent::ScriptedAgent;
pub use servers::{NOBODY, postgres_program, unprivileged};
pub use wait::{eventually, eventually_eq, eventually_within};
pub use web::{free_port, get};

/// A path in the repository.
pub fn repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
