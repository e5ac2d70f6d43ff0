//! What each part of a service inherits from the parts around it.

use std::{cell::RefCell, time::Duration};

use configurator_util::yaml::ConfigError;

use crate::spec;

pub const NO_PROCESS: &str =
    "the service has no process; add `process`, or run it under `configurator exec`";

#[derive(Clone)]
pub struct Context<'a> {
    pub spec: &'a spec::Service,
    pub interpreter: Vec<String>,
    pub timeout: Duration,
    pub process: ProcessKind,
    /// The variables that templates have only in this part, such as `value`.
    pub local_variables: &'static [&'static str],
    pub warnings: &'a RefCell<Vec<ConfigError>>,
}

/// What a service has for a process.
#[derive(Clone, Copy, PartialEq)]
pub enum ProcessKind {
    None,
    /// The one that `process` describes.
    Matched,
    /// The child of `exec`.
    Child,
}
