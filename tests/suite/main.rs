//! Runs the built binary as its users do, against a real API server and real programs. Start it with `make test`.

#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod admission;
mod agent;
mod agent_files;
mod completions;
mod connections;
mod convergence;
mod copies;
mod crash_loops;
mod crashes;
mod crd;
mod credentials;
mod doctor;
mod drift;
mod edits;
mod exec;
mod files;
mod fleet;
mod formats;
mod functions;
mod http_requests;
mod inject;
mod k8s_sidecar;
mod kubeconfigs;
mod legacy;
mod local;
mod lookups;
mod manual;
mod monitoring;
mod outages;
mod path_sources;
mod pod_info;
mod policies;
mod processes;
mod programs;
mod reloader;
mod reporting;
mod rollouts;
mod secrets;
mod shipped_configs;
mod slow_volumes;
mod sources;
mod start_up;
mod templates;
mod throttling;
mod upgrade;
mod volumes;
mod waiting_for_config;
mod walkthrough;
