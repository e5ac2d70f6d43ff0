//! What the journal keeps of an edited key. The serialized names never change.

use serde::{Deserialize, Serialize};

use super::dialect::Dialect;

/// What a key was before it was first set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OriginalKey {
    pub(super) state: State,
    /// How a `kv` file was read, so that later changes to it cannot move the end of the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) dialect: Option<Dialect>,
}

impl OriginalKey {
    /// The value without quotes or escapes, or `None` if the key was absent.
    pub fn value(&self) -> Option<&str> {
        match &self.state {
            State::Present { value, .. } => Some(value),
            State::Absent { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    Present {
        value: String,
        /// From the end of the key to the end of its value.
        text: FileText,
        /// How many earlier lines gave the same key.
        overrides: usize,
    },
    Absent {
        /// How many of the key's parents, from the outermost, stay even if removing the key leaves them empty.
        kept_parents: usize,
    },
}

/// Bytes of a file, stored as a string if they are one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum FileText {
    Utf8(String),
    Bytes(Vec<u8>),
}

impl FileText {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Utf8(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

impl From<&[u8]> for FileText {
    fn from(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self::Utf8(text.to_owned()),
            Err(_) => Self::Bytes(bytes.to_vec()),
        }
    }
}
