//! A sidecar's answer to `export`: what some values would change in a file of the owner's.

use serde::{Deserialize, Serialize};

/// If the values edit no file, the answer is one without `keys`. So no answer means an old sidecar or an old CRD.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileEdit {
    /// The id of the [request](super::ReadingRequest) that it answers.
    pub request: String,
    /// The owner's file, as the service config names it.
    pub path: String,
    pub format: String,
    pub keys: Vec<ParameterKey>,
    /// Empty if the file has the values already, or if there is a `message`.
    pub hunks: Vec<Hunk>,
    /// Why the lines are not given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ParameterKey {
    pub parameter: String,
    /// The parts of the key's path.
    pub key: Vec<String>,
}

/// Whole lines, with their line breaks. It has no context, since the next line may hold a password.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hunk {
    /// How many lines of the owner's file come before it.
    pub after: u32,
    pub removed: String,
    pub added: String,
}
