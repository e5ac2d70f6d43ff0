//! Values in an `ini` or `kv` file whose program is unknown. They are written only where all readers take them alike.

use std::collections::BTreeSet;

use super::lines;

/// The characters that a file's values have without quotes. Its program evidently takes them so.
#[derive(Default)]
pub struct BareCharacters(BTreeSet<char>);

impl BareCharacters {
    pub fn note(&mut self, raw: &[u8]) {
        if quote_around(raw).is_none() {
            let raw = lines::decode(raw);
            let special = raw.chars().filter(|next| !next.is_ascii_alphanumeric());
            self.0.extend(special);
        }
    }

    pub fn has(&self, character: char) -> bool {
        self.0.contains(&character)
    }
}

/// The quote that `raw` starts and ends with.
pub fn quote_around(raw: &[u8]) -> Option<char> {
    match raw {
        [b'"', .., b'"'] => Some('"'),
        [b'\'', .., b'\''] => Some('\''),
        _ => None,
    }
}

pub fn unquote(raw: &[u8]) -> String {
    match quote_around(raw) {
        Some(_) => lines::decode(&raw[1..raw.len() - 1]),
        None => lines::decode(raw),
    }
}

/// `value` as it is written in place of the text `old`, whose quotes it keeps. It is `None` if some reader would take
/// it for another value, as one would for each character that `needs_quotes`.
pub fn write(value: &str, old: &[u8], needs_quotes: impl Fn(char) -> bool) -> Option<String> {
    if value.contains(|character: char| character.is_control() || character == '#') {
        return None;
    }
    if let Some(quote) = quote_around(old) {
        let needs_escape = value.contains(['"', '\'', '\\', '$', '`', ';']);
        return (!needs_escape).then(|| format!("{quote}{value}{quote}"));
    }
    let is_bare = value == value.trim()
        && !value.starts_with(['"', '\'', '`'])
        && !value.ends_with('\\')
        && !value.contains(needs_quotes);
    is_bare.then(|| value.to_owned())
}
