//! Tells from a file's text which kind of program reads it.
//!
//! An edit should not change the answer. So the first telling line decides, as lines are added last, and each dialect
//! writes its values so that they tell nothing new.

use super::{Dialect, entry::Entry, postgres};
use crate::formats::lines;

/// The dialect of `text`, in which the key `name` is to be edited.
pub fn dialect(text: &[u8], name: &str) -> Dialect {
    let active = || lines::ranges(text).filter_map(|line| Entry::read(text, line.start));
    let commented_out =
        || lines::ranges(text).filter_map(|line| commented_out_entry(text, line.start, name));
    if let Some(dialect) = by_entries(text, name.as_bytes(), active) {
        return dialect;
    }
    by_entries(text, name.as_bytes(), commented_out).unwrap_or_else(|| by_name(name.as_bytes()))
}

fn by_entries<I: Iterator<Item = Entry>>(
    text: &[u8],
    name: &[u8],
    entries: impl Fn() -> I,
) -> Option<Dialect> {
    let first = entries().find(Entry::has_separator)?;
    if !entries().any(|entry| entry.has_sign(text)) {
        return Some(suggested_by(first.name(text)).unwrap_or(Dialect::Redis));
    }
    if let Some(dialect) = entries().find_map(|entry| told_by(text, &entry)) {
        return Some(dialect);
    }
    // The key counts as the last line, which it may be about to become.
    if !postgres::is_name(name) {
        return Some(Dialect::Properties);
    }
    let mut names = entries().map(|entry| entry.name(text)).chain([name]);
    let by_separator = match first.separator(text) {
        b"=" => Dialect::Properties,
        _ => Dialect::Postgres,
    };
    Some(names.find_map(suggested_by).unwrap_or(by_separator))
}

/// The dialect in which names like `name` are usual, if any.
fn suggested_by(name: &[u8]) -> Option<Dialect> {
    if is_snake_case(name) {
        Some(Dialect::Postgres)
    } else if name.contains(&b'.') {
        Some(Dialect::Properties)
    } else {
        None
    }
}

/// The dialect that `entry` gives away, if any.
fn told_by(text: &[u8], entry: &Entry) -> Option<Dialect> {
    let name = entry.name(text);
    let separator = entry.separator(text);
    let rest = &text[entry.rest.clone()];
    if !postgres::is_name(name) || separator.contains(&b':') {
        return Some(Dialect::Properties);
    }
    let is_usual_in_java = separator == b"=" && name.contains(&b'.') && !is_snake_case(name);
    let has_comment = rest
        .windows(2)
        .any(|pair| lines::is_blank(pair[0]) && pair[1] == b'#');
    if !is_usual_in_java && (rest.starts_with(b"'") || has_comment) {
        return Some(Dialect::Postgres);
    }
    if rest.ends_with(b"\\") {
        return Some(Dialect::Properties);
    }
    None
}

/// A comment of the form `#name = value`, or `# key value` for the very key, which is unlikely to be prose.
fn commented_out_entry(text: &[u8], offset: usize, key: &str) -> Option<Entry> {
    if text[offset] != b'#' {
        return None;
    }
    let entry = Entry::read(text, offset + 1)?;
    let is_assignment = !entry.name.is_empty() && entry.separator(text).contains(&b'=');
    let is_one_word = !text[entry.rest.clone()].contains(&b' ');
    let is_key = entry.name(text) == key.as_bytes() && is_one_word;
    if is_assignment || is_key {
        Some(entry)
    } else {
        None
    }
}

fn by_name(name: &[u8]) -> Dialect {
    match suggested_by(name) {
        Some(dialect) => dialect,
        None if postgres::is_name(name) => Dialect::Postgres,
        None => Dialect::Redis,
    }
}

/// Whether `name` is like `work_mem` or `auto_explain.log_analyze`.
fn is_snake_case(name: &[u8]) -> bool {
    let mut first_part = name.iter().take_while(|&&byte| byte != b'.');
    postgres::is_name(name) && first_part.any(|&byte| byte == b'_')
}
