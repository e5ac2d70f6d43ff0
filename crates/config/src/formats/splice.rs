//! Changes to a text, which are worked out one by one and made together.
//!
//! A file without a final newline never gains one, so removing inserted lines in any order gives the file back.

use std::ops::Range;

use super::{error::FormatError, lines};

pub struct Splice {
    range: Range<usize>,
    text: Vec<u8>,
}

impl Splice {
    pub fn replace(range: Range<usize>, text: impl Into<Vec<u8>>) -> Self {
        let text = text.into();
        Self { range, text }
    }

    pub fn insert(offset: usize, text: impl Into<Vec<u8>>) -> Self {
        Self::replace(offset..offset, text)
    }

    pub fn delete(range: Range<usize>) -> Self {
        Self::replace(range, [])
    }

    /// Inserts `added` at `offset`, which is the start of a line or the end of the text.
    pub fn insert_lines(text: &[u8], offset: usize, added: &[Vec<u8>]) -> Self {
        let line_end = lines::line_end(text);
        let joined = added.join(line_end);
        if lines::start(text, offset) == offset {
            Self::insert(offset, [&joined, line_end].concat())
        } else {
            Self::insert(offset, [line_end, &joined].concat())
        }
    }
}

/// Deletes the lines that `ranges` touch.
pub fn delete_lines(text: &[u8], mut ranges: Vec<Range<usize>>) -> Vec<Splice> {
    ranges.sort_by_key(|range| range.start);
    let mut runs: Vec<Range<usize>> = Vec::new();
    for range in ranges {
        let whole = lines::start(text, range.start)..lines::next_start(text, range.end);
        match runs.last_mut() {
            Some(run) if whole.start <= run.end => run.end = run.end.max(whole.end),
            _ => runs.push(whole),
        }
    }
    if let Some(last) = runs.last_mut()
        && last.end == text.len()
        && !text.ends_with(b"\n")
    {
        last.start = lines::previous(text, last.start).map_or(0, |line| line.end);
    }
    runs.into_iter().map(Splice::delete).collect()
}

/// `text` with all `splices` made. Those at one offset keep their order.
pub fn apply(text: &[u8], mut splices: Vec<Splice>) -> Result<Vec<u8>, FormatError> {
    splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let mut result = Vec::with_capacity(text.len());
    let mut offset = 0;
    for splice in splices {
        if splice.range.start < offset {
            let line = lines::number(text, splice.range.start);
            return Err(FormatError::SharedLine { line });
        }
        result.extend_from_slice(&text[offset..splice.range.start]);
        result.extend(splice.text);
        offset = splice.range.end;
    }
    result.extend_from_slice(&text[offset..]);
    Ok(result)
}
