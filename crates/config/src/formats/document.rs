//! What each format must say about a file for keys to be edited in it.
//!
//! # Parents that several added keys share
//!
//! A section or mapping that was added for one key goes when the last key in it goes, whichever that is. The second
//! key's original sees only the file, where an added parent would look the same as one that was there and empty. So
//! what is added to a parent that was there and empty is *marked* with one extra space, and a parent whose members
//! are all marked is kept. The mark is part of the added text and goes with it.

use std::ops::Range;

use configurator_api::Scalar;

use super::{error::FormatError, splice::Splice};

/// A file, parsed with some keys in mind. No method reads the whole file again for each key.
pub trait Document {
    fn find(&self, key: &[String]) -> Result<Found, FormatError>;

    /// The text that should follow `key` for it to hold `value`: a separator and the quoted value.
    fn write_value(&self, key: &[String], value: &Scalar) -> Result<Vec<u8>, FormatError>;

    /// Refuses to put `value` in place of a line that the file came with, if the lines for `key` may add up.
    fn check_replacement(&self, _key: &[String], _value: &Scalar) -> Result<(), FormatError> {
        Ok(())
    }

    /// Adds keys that are absent or overridden, and their missing parents.
    fn add(&self, additions: &[Addition]) -> Result<Vec<Splice>, FormatError>;

    /// Removes occurrences of keys, and the parents that this leaves empty.
    fn remove(&self, removals: &[Removal]) -> Result<Vec<Splice>, FormatError>;

    /// Refuses a file with a structure that the dialect does not know. An undo does not ask.
    fn check_structure(&self) -> Result<(), FormatError> {
        Ok(())
    }
}

/// What a file has for one key.
#[derive(Default)]
pub struct Found {
    /// Where the file gives the key, in order.
    pub occurrences: Vec<Occurrence>,
    /// Whether a Spring profile gives the key after all of them.
    pub is_overridden: bool,
    /// How many of the key's parents, from the outermost, cannot have been added for another key.
    pub kept_parents: usize,
}

impl Found {
    /// The occurrence that the program is sure to read.
    pub fn effective(&self) -> Option<&Occurrence> {
        if self.is_overridden {
            return None;
        }
        self.occurrences.last()
    }
}

/// One place where a file gives a key.
#[derive(Clone)]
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
    /// The program works it out, so the text is not the value.
    Expression,
}

impl Occurrence {
    pub fn holds(&self, value: &Scalar) -> bool {
        let is_text = matches!(value, Scalar::Text(_));
        let has_type = match self.value_type {
            ValueType::Untyped => true,
            ValueType::String => is_text,
            ValueType::Other => !is_text,
            ValueType::Expression => false,
        };
        has_type && self.value == value.to_string()
    }
}

pub struct Addition<'a> {
    pub key: &'a [String],
    pub after_key: Vec<u8>,
}

pub struct Removal<'a> {
    pub key: &'a [String],
    /// The index of the first occurrence that goes. All later ones go too.
    pub first: usize,
    /// How many parents, from the outermost, stay even if they are left empty.
    pub kept_parents: usize,
}
