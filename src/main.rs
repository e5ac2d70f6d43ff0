//! Configurator changes how a running process behaves when a Kubernetes object says so. See docs/architecture.md.

mod api;
mod apply;
mod cli;
mod config;
mod controller;
mod digest;
mod lease;
mod plan;
mod process;
mod reloader;
mod sidecar;
mod telemetry;
#[cfg(test)]
mod testing;
mod text;
mod time;
mod watch;
mod web;
mod yaml;

fn main() -> std::process::ExitCode {
    cli::main()
}
