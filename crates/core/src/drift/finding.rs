//! One thing that is not as it was set.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq)]
pub struct Drift {
    pub thing: DriftedThing,
    /// The uid of the Generic that set it, if one did.
    pub generic: Option<String>,
    /// With both values, unless they may hold a Secret.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DriftedThing {
    /// A file of ours, or a key that we set in another.
    File(PathBuf),
    /// A parameter's value in the process.
    Parameter(String),
    /// The service's own `verify` fails.
    Service,
}
