//! Values in postgresql.conf: single quotes, and `#` starts a comment anywhere outside them.

use std::ops::Range;

use crate::formats::{error::FormatError, lines};

/// Whether PostgreSQL takes `name`: one identifier, or two with a dot between them.
pub fn is_name(name: &[u8]) -> bool {
    let is_identifier = |part: &[u8]| {
        let is_word = |&byte: &u8| byte.is_ascii_alphanumeric() || byte == b'_';
        part.first().is_some_and(|first| !first.is_ascii_digit()) && part.iter().all(is_word)
    };
    name.splitn(2, |&byte| byte == b'.').all(is_identifier)
}

pub fn check_name(name: &str) -> Result<(), FormatError> {
    if is_name(name.as_bytes()) {
        return Ok(());
    }
    Err(FormatError::BadKey(
        "a name in postgresql.conf holds only ASCII letters, digits and _, and at most one dot",
    ))
}

/// Whether every line with this name counts, not only the last.
pub fn adds_up(name: &str) -> bool {
    ["include", "include_dir", "include_if_exists"].contains(&&*name.to_ascii_lowercase())
}

/// Where the value ends that starts the `rest` of a line, or `None` if its quotes never close.
pub fn value_end(text: &[u8], rest: Range<usize>) -> Option<usize> {
    let line = &text[..rest.end];
    let mut offset = rest.start;
    // PostgreSQL has no double quotes, but other programs with such files do.
    if line.get(offset) == Some(&b'"') {
        offset = lines::closing_quote(line, offset).unwrap_or(offset);
    }
    // A doubled quote reads as two strings in a row.
    while line.get(offset) == Some(&b'\'') {
        offset = lines::closing_quote(line, offset)?;
    }
    while offset < rest.end && line[offset] != b'#' {
        offset += 1;
    }
    Some(lines::trimmed_end(text, rest.start..offset))
}

pub fn unquote(raw: &[u8]) -> String {
    let [b'\'', inside @ .., b'\''] = raw else {
        return lines::decode(raw);
    };
    let mut value = Vec::new();
    let mut bytes = inside.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if byte != b'\\' && byte != b'\'' {
            value.push(byte);
            continue;
        }
        value.push(match bytes.next().unwrap_or(byte) {
            b'b' => b'\x08',
            b'f' => b'\x0c',
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            digit @ b'0'..=b'7' => {
                let mut code = digit - b'0';
                for _ in 0..2 {
                    if let Some(digit) = bytes.next_if(|byte| matches!(byte, b'0'..=b'7')) {
                        code = (code << 3) | (digit - b'0');
                    }
                }
                code
            }
            other => other,
        });
    }
    lines::decode(&value)
}

/// `value` as it is written in place of the text `old`.
pub fn quote(value: &str, old: &[u8]) -> String {
    if is_plain(value) && !old.starts_with(b"'") {
        return value.to_owned();
    }
    let escaped = value
        .replace('\\', r"\\")
        .replace('\'', "''")
        .replace('\n', r"\n")
        .replace('\r', r"\r");
    format!("'{escaped}'")
}

/// Whether `value` is one token: a word, an integer with a unit, or a fraction without one.
pub fn is_plain(value: &str) -> bool {
    if value.starts_with(|first: char| first.is_ascii_alphabetic()) {
        let is_word =
            |character: char| character.is_ascii_alphanumeric() || "_-.:/".contains(character);
        // PostgreSQL reads `a.b` as a name, which cannot be a value.
        let is_qualified_name = value.contains('.') && is_name(value.as_bytes());
        return value.chars().all(is_word) && !is_qualified_name;
    }
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = value.strip_prefix('-').unwrap_or(value);
    match unsigned.split_once('.') {
        Some((whole, fraction)) => is_digits(whole) && is_digits(fraction),
        None => is_digits(unsigned.trim_end_matches(|unit: char| unit.is_ascii_alphabetic())),
    }
}
