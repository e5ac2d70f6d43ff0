//! Reads, sets and restores keys in the text of a config file, and leaves every other byte as it is.
//!
//! An [`Editor`] works out the file's dialect, and has a reader parse it into a document. The document answers each
//! key from an index, and all changes are spliced into the text at once.
//!
//! The `ini` and `kv` editors are our own, since no crate keeps every byte or knows each program's quotes.
//!
//! Nothing here does I/O. See docs/guides/edit.md for what each format takes.

mod detect;
mod dialect;
mod document;
mod dotted_key;
mod editor;
mod error;
mod ini;
mod json;
mod kv;
mod lines;
mod neighbours;
mod original;
mod paths;
mod plain;
mod reader;
mod sections;
mod splice;
mod spring;
pub(crate) mod stored;
#[cfg(test)]
mod tests;
mod toml;
mod tree;
mod yaml;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use self::error::{MAX_KEY_BYTES, MAX_KEY_PARTS};
pub use self::{
    editor::{Edited, Editor, Key},
    error::{FormatError, MAX_FILE_BYTES},
    original::OriginalKey,
    yaml::scalar::{needs_escape as needs_yaml_escape, string as yaml_string},
};

/// What a config says of a file.
#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Ini,
    Kv,
    Json,
    Jsonc,
    Yaml,
    Toml,
    Properties,
    Env,
    Postgresql,
    Redis,
    Mysql,
    Pgbouncer,
    Php,
    Grafana,
}

impl Format {
    /// Whether a file of this format can hold `key`.
    pub(crate) fn check_key(self, key: &[String]) -> Result<(), FormatError> {
        if key.is_empty() || key.iter().any(String::is_empty) {
            return Err(FormatError::BadKey("it is empty, or has an empty part"));
        }
        let length: usize = key.iter().map(String::len).sum();
        if key.len() > MAX_KEY_PARTS || length > MAX_KEY_BYTES {
            return Err(FormatError::KeyTooLong);
        }
        if key.iter().any(|part| part.contains(char::is_control)) {
            return Err(FormatError::BadKey("it has a control character"));
        }
        match self {
            Self::Ini | Self::Mysql | Self::Pgbouncer | Self::Php | Self::Grafana => {
                ini::check_key(key)
            }
            Self::Kv | Self::Properties | Self::Redis => kv::check_key(key),
            Self::Env => kv::env::check_name(&key.join(".")),
            Self::Postgresql => kv::postgres::check_name(&key.join(".")),
            Self::Json | Self::Jsonc | Self::Yaml | Self::Toml => Ok(()),
        }
    }

    /// The nearest of the four formats that release 0.1.0 has.
    pub(crate) fn family(self) -> Self {
        match self {
            Self::Ini | Self::Mysql | Self::Pgbouncer | Self::Php | Self::Grafana | Self::Toml => {
                Self::Ini
            }
            Self::Kv | Self::Properties | Self::Env | Self::Postgresql | Self::Redis => Self::Kv,
            Self::Json | Self::Jsonc => Self::Json,
            Self::Yaml => Self::Yaml,
        }
    }
}
