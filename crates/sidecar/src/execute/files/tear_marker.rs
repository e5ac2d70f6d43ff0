//! Tells from a few digests whether a write in place was cut short, for where the file's content cannot be kept.

use configurator_util::digest::Digest;
use serde::{Deserialize, Serialize};

use super::overwrite::{common_length, padded};

/// It is stored as it serializes.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct TearMarker {
    old_length: usize,
    /// The new content, up to the first byte that differs from the old.
    begun: Prefix,
    /// What the file holds when all is written, and it has yet to be cut to its length.
    uncut: Prefix,
    new: Prefix,
    /// What the file held when it was first found torn. If that changes, someone has repaired it.
    torn: Option<Prefix>,
}

#[derive(Debug, PartialEq)]
pub enum Condition {
    Whole,
    /// With what the file should hold.
    Mendable(Vec<u8>),
    /// With the marker to keep from now on.
    NewlyTorn(TearMarker),
    StillTorn,
}

/// The start of a file, to which the app may have appended.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Prefix {
    length: usize,
    digest: Digest,
}

impl TearMarker {
    pub fn new(old: &[u8], new: &[u8]) -> Self {
        let written = padded(old, new);
        let begun_length = written.len().min(common_length(old, &written) + 1);
        let old_tail = old.get(written.len()..).unwrap_or_default();
        Self {
            old_length: old.len(),
            begun: Prefix::of(&written[..begun_length]),
            uncut: Prefix::of(&[&written, old_tail].concat()),
            new: Prefix::of(new),
            torn: None,
        }
    }

    pub fn examine(mut self, found: &[u8]) -> Condition {
        // A file is cut only once all is written.
        if found.len() < self.old_length || !self.begun.starts(found) {
            return Condition::Whole;
        }
        if self.uncut.starts(found) {
            if self.new.length >= self.uncut.length {
                return Condition::Whole;
            }
            let appended = &found[self.uncut.length..];
            return Condition::Mendable([&found[..self.new.length], appended].concat());
        }
        match &self.torn {
            Some(torn) if torn.starts(found) => Condition::StillTorn,
            Some(_) => Condition::Whole,
            None => {
                self.torn = Some(Prefix::of(found));
                Condition::NewlyTorn(self)
            }
        }
    }
}

impl Prefix {
    fn of(bytes: &[u8]) -> Self {
        Self {
            length: bytes.len(),
            digest: Digest::of(bytes),
        }
    }

    fn starts(&self, file: &[u8]) -> bool {
        let start = file.get(..self.length);
        start.is_some_and(|start| Digest::of(start) == self.digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKER: &[u8] = include_bytes!("../../../../../tests/fixtures/journal/v1.tear-marker");
    const LONG: &[u8] = b"size = 2000\nmode = a\n";
    const SHORT: &[u8] = b"size = 5\nmode = a\n";

    #[test]
    fn a_stored_marker_is_read() {
        let stored: TearMarker = serde_json::from_slice(MARKER).unwrap();
        assert_eq!(stored, TearMarker::new(LONG, SHORT));
    }

    #[test]
    fn a_write_that_was_cut_short_at_any_byte_is_mended_or_noticed() {
        let unended = &SHORT[..SHORT.len() - 1];
        let extended = &[SHORT, b"added = 1\n"].concat()[..];
        for (old, new) in [
            (LONG, SHORT),
            (SHORT, LONG),
            (LONG, unended),
            (SHORT, extended),
            (extended, SHORT),
        ] {
            let wanted = padded(old, new);
            for written in 0..=wanted.len() {
                let found = [&wanted[..written], old.get(written..).unwrap_or_default()].concat();
                let is_whole = found == old || found == new;
                match TearMarker::new(old, new).examine(&found) {
                    Condition::Whole => assert!(is_whole, "{written}: {found:?}"),
                    Condition::Mendable(whole) => assert_eq!(whole, new),
                    _ => assert!(!is_whole, "{written}: {found:?}"),
                }
            }
        }
    }
}
