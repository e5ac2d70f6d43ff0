//! All that speaks to another machine: the API server (`k8s`, `index`), other HTTP servers (`web`) and DNS (`net`).
//! `runtime` starts a long-running program with its logs, its client and its admin server.

pub mod agent;
pub mod index;
pub mod k8s;
pub mod net;
#[cfg(target_os = "linux")]
pub mod runtime;
pub mod web;
