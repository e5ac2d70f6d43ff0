//! What the journal keeps of an edited key. The serialized names never change.

use serde::{Deserialize, Serialize};

use super::{
    Format,
    dialect::{Dialect, IniDialect, KvDialect, Rules},
    document::Found,
    reader::Reader,
};

/// What a key was before it was first set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OriginalKey {
    pub(super) state: State,
    /// How release 0.1.0 reads a `kv` file for this key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dialect: Option<KvDialect>,
    /// Missing if release 0.1.0 set the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    read_as: Option<ReadAs>,
}

/// How the file was read, so that later changes to it or to the config cannot move the key or the end of its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct ReadAs {
    format: Format,
    dialect: Dialect,
    /// For a key that counted as absent: how many lines gave it before a Spring profile overrode them.
    overridden: usize,
}

impl OriginalKey {
    pub(super) fn new(text: &[u8], found: &Found, format: Format, dialect: Dialect) -> Self {
        let (state, overridden) = match found.effective() {
            Some(last) => {
                let state = State::Present {
                    value: last.value.clone(),
                    text: text[last.after_key.clone()].into(),
                    overrides: found.occurrences.len() - 1,
                };
                (state, 0)
            }
            None => {
                let kept_parents = found.kept_parents;
                (State::Absent { kept_parents }, found.occurrences.len())
            }
        };
        let legacy_dialect = match dialect {
            Dialect::Kv(known @ (KvDialect::Postgres | KvDialect::Redis)) => Some(known),
            Dialect::Kv(KvDialect::Properties | KvDialect::SpringProperties) => {
                Some(KvDialect::Properties)
            }
            _ => None,
        };
        Self {
            state,
            dialect: legacy_dialect,
            read_as: Some(ReadAs {
                format,
                dialect,
                overridden,
            }),
        }
    }

    /// The config's format when the key was set, or `None` if release 0.1.0 set it.
    pub(super) fn format(&self) -> Option<Format> {
        Some(self.read_as.as_ref()?.format)
    }

    /// The file's dialect, if the key was set under `format`.
    pub(super) fn dialect_for(&self, format: Format) -> Option<Dialect> {
        let read_as = self.read_as.as_ref()?;
        (read_as.format == format).then_some(read_as.dialect)
    }

    pub(super) fn overridden(&self) -> usize {
        self.read_as
            .as_ref()
            .map_or(0, |read_as| read_as.overridden)
    }

    /// The reader that finds the key where it was set. The config now names `format`.
    pub(super) fn reader(&self, format: Format, legacy_ini: impl Fn() -> IniDialect) -> Reader {
        if let Some(read_as) = &self.read_as {
            return Reader::current(read_as.dialect);
        }
        let dialect = match (self.dialect, format) {
            (Some(dialect), _) => Dialect::Kv(dialect),
            (None, Format::Json | Format::Jsonc) => Dialect::Jsonc,
            (None, Format::Yaml) => Dialect::Yaml,
            (None, _) => Dialect::Ini(legacy_ini()),
        };
        let rules = Rules::Legacy;
        Reader { dialect, rules }
    }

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
