//! Foresees how long a text will be, and takes steps for work that the engine counts as one.

use std::fmt::{self, Write};

use minijinja::{Error, State, Value};

use super::{
    limit::{Limit, MAX_TEXT_BYTES},
    meter::measure,
};

/// How many bytes are handled in about the time of one step.
pub const SCANNED_BYTES_PER_STEP: usize = 256;
pub const REWRITTEN_BYTES_PER_STEP: usize = 16;
pub const PRINTED_BYTES_PER_STEP: usize = 4;
const STEPS_PER_COMPARED_ITEM: usize = 4;

pub fn take_steps(state: &State<'_, '_>, steps: usize) -> Result<(), Error> {
    state.consume_fuel(steps as u64)
}

/// Zero for what is not text.
pub fn text_length(value: &Value) -> usize {
    value.as_bytes().map_or(0, <[u8]>::len)
}

/// At most how many items a loop over it gives. For a text, those are its characters.
pub fn item_count(value: &Value) -> usize {
    match value.as_object() {
        Some(object) => object.enumerator_len().unwrap_or(0),
        None => text_length(value),
    }
}

/// The most steps that comparing the value with another can take.
pub fn comparison_steps(state: &mut State<'_, '_>, value: &Value) -> Result<usize, Error> {
    if value.as_object().is_none() {
        return Ok(text_length(value) / SCANNED_BYTES_PER_STEP);
    }
    let size = measure(state, value, 0)?;
    Ok(size.items * STEPS_PER_COMPARED_ITEM + size.text_bytes / SCANNED_BYTES_PER_STEP)
}

/// The length of the value as text, found without making that text.
pub fn printed_length(state: &State<'_, '_>, value: &Value) -> Result<usize, Error> {
    match value.as_str() {
        Some(text) => Ok(text.len()),
        None => count(state, format_args!("{value}"), b""),
    }
}

/// About the length of the value as a literal, where each of the `escaped` characters becomes an escape sequence.
pub fn escaped_length(
    state: &State<'_, '_>,
    value: &Value,
    escaped: &[u8],
) -> Result<usize, Error> {
    count(state, format_args!("{value:?}"), escaped)
}

/// What putting each item on a line of its own adds, with this many spaces for each level.
pub fn indentation_length(
    state: &mut State<'_, '_>,
    value: &Value,
    width: usize,
) -> Result<usize, Error> {
    let size = measure(state, value, 0)?;
    Ok(width.saturating_mul(size.items).saturating_mul(size.depth))
}

fn count(state: &State<'_, '_>, text: fmt::Arguments<'_>, escaped: &[u8]) -> Result<usize, Error> {
    let mut counter = Counter { bytes: 0, escaped };
    counter.write_fmt(text).map_err(|_| Limit::Text)?;
    take_steps(state, counter.bytes / PRINTED_BYTES_PER_STEP)?;
    Ok(counter.bytes)
}

/// Counts what is written to it, and fails past the limit on a text.
struct Counter<'a> {
    bytes: usize,
    escaped: &'a [u8],
}

impl Write for Counter<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        /// As in `\u003c` and `&#x27;`.
        const ESCAPE_BYTES: usize = 6;
        self.bytes += text.len();
        if !self.escaped.is_empty() {
            let escapes = text
                .bytes()
                .filter(|byte| self.escaped.contains(byte))
                .count();
            self.bytes += escapes * (ESCAPE_BYTES - 1);
        }
        if self.bytes > MAX_TEXT_BYTES {
            return Err(fmt::Error);
        }
        Ok(())
    }
}
