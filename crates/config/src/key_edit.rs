//! A parameter's `edit`: one key of a file that is not ours.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::formats::{Editor, Format};

/// In the `key` of a family's `edit`, this stands for the member's key.
pub const FAMILY_KEY: &str = "{{ key }}";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyEdit {
    pub path: PathBuf,
    /// The file that `path` is a copy of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<PathBuf>,
    #[serde(flatten, with = "crate::formats::stored")]
    pub format: Format,
    /// The parts of the key's path.
    pub key: Vec<String>,
    pub in_place: bool,
}

impl KeyEdit {
    /// The edit for one member of a family. Its key stays within one part, also if it holds dots.
    pub(crate) fn for_member(&self, member: &str) -> Self {
        let key = self.key.iter().map(|part| part.replace(FAMILY_KEY, member));
        Self {
            key: key.collect(),
            ..self.clone()
        }
    }

    /// What edits this key and the others of its file.
    pub fn editor(&self) -> Editor {
        Editor::new(self.format, &self.path)
    }

    pub fn is_same_key(&self, other: &Self) -> bool {
        self.path == other.path && self.key == other.key
    }
}

impl fmt::Display for KeyEdit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.key.join("."), self.path.display())
    }
}
