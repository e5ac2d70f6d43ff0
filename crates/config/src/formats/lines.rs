//! Finds lines in bytes that need not be UTF-8.

use std::{iter, ops::Range};

use super::error::FormatError;

/// Refuses text whose lines its readers would not agree on.
pub fn check(text: &[u8]) -> Result<(), FormatError> {
    for line in ranges(text) {
        if text[line.clone()].contains(&0) {
            let cause = "it has a NUL byte, as UTF-16 and binary files do";
            return Err(syntax_error(text, line.start, cause));
        }
        if text[line.clone()].contains(&b'\r') {
            let cause = "it has a carriage return without a line feed";
            return Err(syntax_error(text, line.start, cause));
        }
    }
    Ok(())
}

pub fn syntax_error(text: &[u8], offset: usize, cause: &str) -> FormatError {
    FormatError::Syntax {
        line: number(text, offset),
        cause: cause.to_owned(),
    }
}

pub fn unsupported(text: &[u8], offset: usize, cause: &'static str) -> FormatError {
    let line = number(text, offset);
    FormatError::Unsupported { line, cause }
}

pub fn other_case_error(text: &[u8], offset: usize) -> FormatError {
    let cause = "the key is here in another letter case; write it as the file does";
    unsupported(text, offset, cause)
}

pub fn adds_up_error(text: &[u8], offset: usize) -> FormatError {
    let cause = "lines with this name add up, and the value would replace one that is for something else; put the new line in an included file from a template";
    unsupported(text, offset, cause)
}

pub fn duplicate_error(text: &[u8], first: usize, second: usize) -> FormatError {
    FormatError::Duplicate {
        first: number(text, first),
        second: number(text, second),
    }
}

pub fn utf8(text: &[u8]) -> Result<&str, FormatError> {
    str::from_utf8(text).map_err(|error| syntax_error(text, error.valid_up_to(), "it is not UTF-8"))
}

/// `bytes` as UTF-8, or else as Latin-1.
pub fn decode(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) => text.to_owned(),
        Err(_) => bytes.iter().copied().map(char::from).collect(),
    }
}

/// Each line, without its line end.
pub fn ranges(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    iter::from_fn(move || {
        if start == text.len() {
            return None;
        }
        let line = start..end(text, start);
        start = next_start(text, line.end);
        Some(line)
    })
}

/// The number of the line at `offset`, counted from one.
pub fn number(text: &[u8], offset: usize) -> usize {
    1 + text[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

/// Where the line at `offset` starts.
pub fn start(text: &[u8], offset: usize) -> usize {
    let newline = text[..offset].iter().rposition(|&byte| byte == b'\n');
    newline.map_or(0, |newline| newline + 1)
}

/// Where the line at `offset` ends, before its line end.
pub fn end(text: &[u8], offset: usize) -> usize {
    let next = next_start(text, offset);
    offset + without_line_end(&text[offset..next]).len()
}

/// Where the line after the one at `offset` starts, or else the end of the text.
pub fn next_start(text: &[u8], offset: usize) -> usize {
    let length = text[offset..].iter().position(|&byte| byte == b'\n');
    length.map_or(text.len(), |length| offset + length + 1)
}

/// The line before the one at `offset`.
pub fn previous(text: &[u8], offset: usize) -> Option<Range<usize>> {
    let newline = start(text, offset).checked_sub(1)?;
    let start = start(text, newline);
    Some(start..end(text, start))
}

fn without_line_end(text: &[u8]) -> &[u8] {
    match text {
        [rest @ .., b'\r', b'\n'] | [rest @ .., b'\n'] => rest,
        _ => text,
    }
}

/// The line end that the file uses.
pub fn line_end(text: &[u8]) -> &'static [u8] {
    if text[..next_start(text, 0)].ends_with(b"\r\n") {
        b"\r\n"
    } else {
        b"\n"
    }
}

/// The blanks that the line at `offset` starts with.
pub fn indentation(text: &[u8], offset: usize) -> &[u8] {
    let start = start(text, offset);
    &text[start..skip_blanks(text, start)]
}

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\x0c')
}

/// `separator` without the padding that aligns a column: each run of blanks becomes one.
pub fn without_padding(mut separator: Vec<u8>) -> Vec<u8> {
    separator.dedup_by(|left, right| is_blank(*left) && is_blank(*right));
    separator
}

/// The first offset from `offset` on that is not a blank.
pub fn skip_blanks(text: &[u8], offset: usize) -> usize {
    let blanks = text[offset..].iter().take_while(|&&byte| is_blank(byte));
    offset + blanks.count()
}

/// Where `range` ends without its trailing white space.
pub fn trimmed_end(text: &[u8], range: Range<usize>) -> usize {
    range.start + text[range].trim_ascii_end().len()
}

/// Where `range` ends without its trailing white space, but for the blanks at the end of its last line of text.
pub fn trimmed_comment_end(text: &[u8], range: Range<usize>) -> usize {
    let end = trimmed_end(text, range.clone());
    let line_end = skip_blanks(text, end);
    let ends_line = end > range.start && matches!(text[line_end..], [b'\r' | b'\n', ..]);
    if ends_line { line_end } else { end }
}

/// The offset after the quote that closes the one at `open`. A backslash escapes the next byte.
pub fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut offset = open + 1;
    loop {
        match *text.get(offset)? {
            b'\\' => offset += 2,
            byte if byte == text[open] => return Some(offset + 1),
            _ => offset += 1,
        }
    }
}
