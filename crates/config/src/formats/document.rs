//! What each format must say about a file for one key to be edited in it.
//!
//! # Parents that several added keys share
//!
//! A section or mapping that was added for one key goes when the last key in it goes, whichever that is. The second
//! key's original sees only the file, where an added parent would look the same as one that was there and empty. So
//! what is added to a parent that was there and empty is *marked* with one extra space, and a parent whose members
//! are all marked is kept. The mark is part of the added text and goes with it.

use std::ops::Range;

use configurator_api::Scalar;

use super::{dialect::Dialect, error::FormatError};

/// A file, parsed with one key in mind.
pub trait Document {
    /// Where the file gives the key, in order. The last one counts.
    fn occurrences(&self) -> &[Occurrence];

    /// The text that should follow the key for it to hold `value`: a separator and the quoted value.
    fn write_value(&self, value: &Scalar) -> Result<Vec<u8>, FormatError>;

    /// The file with the absent key and its missing parents added, and `after_key` after the key.
    fn add(&self, after_key: &[u8]) -> Result<Vec<u8>, FormatError>;

    /// The file without the occurrences from the index `first` on, and without the parents that this leaves empty,
    /// but for the outermost `kept_parents`.
    fn remove(&self, first: usize, kept_parents: usize) -> Vec<u8>;

    /// How many of the key's parents, from the outermost, cannot have been added for another key.
    fn kept_parents(&self) -> usize {
        0
    }

    fn dialect(&self) -> Option<Dialect> {
        None
    }
}

/// One place where a file gives the key.
pub struct Occurrence {
    /// From the end of the key to the end of its value.
    pub after_key: Range<usize>,
    /// Without quotes or escapes.
    pub value: String,
    pub value_type: ValueType,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    /// The format has no types.
    Untyped,
    String,
    /// A number, a boolean, a date or null.
    Other,
}

impl Occurrence {
    pub fn holds(&self, value: &Scalar) -> bool {
        let is_text = matches!(value, Scalar::Text(_));
        let has_type = match self.value_type {
            ValueType::Untyped => true,
            ValueType::String => is_text,
            ValueType::Other => !is_text,
        };
        has_type && self.value == value.to_string()
    }
}
