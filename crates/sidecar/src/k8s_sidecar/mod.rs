//! A drop-in for kiwigrid/k8s-sidecar. See docs/guides/k8s-sidecar.md.
//!
//! Its settings become a service with one shared folder, and the sidecar's core writes the files. Before the core, a
//! `Feed` names each object's files and downloads its `.url` keys. After it come the script and the request, which are
//! not a `reload` action because their failure must not roll the files back.

mod credentials;
mod feed;
mod health;
mod hooks;
mod http;
mod layout;
mod links;
mod run;
mod service;
pub mod settings;

pub use run::run;
