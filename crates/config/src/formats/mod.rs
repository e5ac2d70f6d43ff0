//! Reads, sets and restores one key in the text of a config file, and leaves every other byte as it is.
//!
//! Nothing here does I/O. See docs/guides/edit.md for what each format takes.

mod dialect;
mod document;
mod editor;
mod error;
mod ini;
mod json;
mod kv;
mod lines;
mod original;
#[cfg(test)]
mod tests;
mod tree;
mod yaml;

use configurator_api::Scalar;
use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use self::{
    dialect::Dialect,
    document::Document,
    error::{MAX_KEY_BYTES, MAX_KEY_PARTS},
    original::State,
};
pub use self::{
    editor::{Edited, Editor, Key},
    error::{FormatError, MAX_FILE_BYTES},
    original::OriginalKey,
    yaml::scalar::{needs_escape as needs_yaml_escape, string as yaml_string},
};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Ini,
    Kv,
    Json,
    Yaml,
}

impl Format {
    /// Whether a file of this format can hold `key`.
    pub fn check_key(self, key: &[String]) -> Result<(), FormatError> {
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
            Self::Ini => ini::check_key(key),
            Self::Kv => kv::check_key(key),
            Self::Json | Self::Yaml => Ok(()),
        }
    }

    /// What [`Self::restore`] needs to undo any later [`Self::set`] of `key`.
    pub fn original(self, file: &[u8], key: &[String]) -> Result<OriginalKey, FormatError> {
        let (_, text) = split_byte_order_mark(file);
        let document = self.parse(text, key, None)?;
        let state = match document.occurrences().split_last() {
            Some((last, earlier)) => State::Present {
                value: last.value.clone(),
                text: text[last.after_key.clone()].into(),
                overrides: earlier.len(),
            },
            None => State::Absent {
                kept_parents: document.kept_parents(),
            },
        };
        Ok(OriginalKey {
            state,
            dialect: document.dialect(),
        })
    }

    /// The value of `key`, without quotes or escapes.
    pub fn get(self, file: &[u8], key: &[String]) -> Result<Option<String>, FormatError> {
        let (_, text) = split_byte_order_mark(file);
        let document = self.parse(text, key, None)?;
        let last = document.occurrences().last();
        Ok(last.map(|occurrence| occurrence.value.clone()))
    }

    /// `file` with `key` set to `value`.
    pub fn set(self, file: &[u8], key: &[String], value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let (mark, text) = split_byte_order_mark(file);
        let document = self.parse(text, key, None)?;
        let written = document.write_value(value);
        let edited = match document.occurrences().last() {
            Some(last) if last.holds(value) => return Ok(file.to_vec()),
            Some(last) => lines::splice(text, last.after_key.clone(), &written?),
            None => document.add(&written?)?,
        };
        let edited = [mark, &edited].concat();

        // Text around the key can change how the new text reads, as a backslash that ends the file does.
        match self.get(&edited, key) {
            Ok(Some(read)) if read == value.to_string() => Ok(edited),
            Err(limit @ (FormatError::FileTooLarge | FormatError::TooManyMembers)) => Err(limit),
            _ => Err(FormatError::DoesNotReadBack),
        }
    }

    /// `file` with `key` as it was when `original` was taken.
    pub fn restore(
        self,
        file: &[u8],
        key: &[String],
        original: &OriginalKey,
    ) -> Result<Vec<u8>, FormatError> {
        let (mark, text) = split_byte_order_mark(file);
        let document = match (self.parse(text, key, original.dialect), &original.state) {
            // Someone replaced a parent, and the key went with it.
            (Err(FormatError::NotAMapping { .. }), State::Absent { .. }) => {
                return Ok(file.to_vec());
            }
            (document, _) => document?,
        };
        let occurrences = document.occurrences();
        let restored = match &original.state {
            State::Absent { .. } if occurrences.is_empty() => return Ok(file.to_vec()),
            State::Absent { kept_parents } => document.remove(0, *kept_parents),
            State::Present { text, .. } if occurrences.is_empty() => document.add(text.bytes())?,
            State::Present {
                text, overrides, ..
            } => {
                // A line that was appended since overrides the original, and may hold a value that was set here.
                let index = (*overrides).min(occurrences.len() - 1);
                let without_later = document.remove(index + 1, key.len());
                let after_key = occurrences[index].after_key.clone();
                lines::splice(&without_later, after_key, text.bytes())
            }
        };
        if self.parse(&restored, key, original.dialect).is_err() {
            return Err(FormatError::DoesNotReadBack);
        }
        Ok([mark, &restored].concat())
    }

    fn parse<'a>(
        self,
        text: &'a [u8],
        key: &'a [String],
        dialect: Option<Dialect>,
    ) -> Result<Box<dyn Document + 'a>, FormatError> {
        self.check_key(key)?;
        if text.len() > MAX_FILE_BYTES {
            return Err(FormatError::FileTooLarge);
        }
        lines::check(text)?;
        Ok(match self {
            Self::Ini => Box::new(ini::parse(text, key)?),
            Self::Kv => Box::new(kv::parse(text, key, dialect)?),
            Self::Json => Box::new(json::parse(text, key)?),
            Self::Yaml => Box::new(yaml::parse(text, key)?),
        })
    }
}

fn split_byte_order_mark(file: &[u8]) -> (&[u8], &[u8]) {
    match file.strip_prefix(BYTE_ORDER_MARK) {
        Some(text) => (BYTE_ORDER_MARK, text),
        None => (&[], file),
    }
}
