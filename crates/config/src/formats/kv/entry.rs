//! The start of a line, on which all dialects agree: a name and a separator.

use std::ops::Range;

use crate::formats::lines;

#[derive(Clone)]
pub struct Entry {
    pub name: Range<usize>,
    /// From after the separator to the end of the line: the value and any comment.
    pub rest: Range<usize>,
}

/// Which of `=` and `:` belong to the separator.
#[derive(Clone, Copy, PartialEq)]
pub enum Signs {
    All,
    /// All but a colon that starts a word, as in `listen :80`.
    Usual,
    None,
}

impl Entry {
    /// Reads from `offset` to the end of the line, unless that is empty or a comment.
    pub fn read(text: &[u8], offset: usize, signs: Signs) -> Option<Self> {
        let line = &text[..lines::end(text, offset)];
        let start = lines::skip_blanks(line, offset);
        if b"#!;".contains(line.get(start)?) {
            return None;
        }
        let mut end = start;
        while let Some(&byte) = line.get(end) {
            match byte {
                b'=' | b':' => break,
                _ if lines::is_blank(byte) => break,
                b'\\' if end + 1 == line.len() => break,
                b'\\' => end += 2,
                _ => end += 1,
            }
        }
        let mut rest = lines::skip_blanks(line, end);
        let has_sign = match line[rest..] {
            _ if signs == Signs::None && rest > end => false,
            // This starts a value, in Redis's `bind ::1`.
            [b':', b':', ..] if rest > end => false,
            [b':', next, ..] if signs == Signs::Usual && rest > end => lines::is_blank(next),
            [b'=' | b':', ..] => true,
            _ => false,
        };
        if has_sign {
            rest = lines::skip_blanks(line, rest + 1);
        }
        Some(Self {
            name: start..end,
            rest: rest..line.len(),
        })
    }

    pub fn name<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.name.clone()]
    }

    pub fn separator<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.name.end..self.rest.start]
    }

    pub fn has_separator(&self) -> bool {
        self.name.end < self.rest.start
    }

    /// Whether the separator has a `=` or a `:`.
    pub fn has_sign(&self, text: &[u8]) -> bool {
        !self.separator(text).trim_ascii().is_empty()
    }
}
