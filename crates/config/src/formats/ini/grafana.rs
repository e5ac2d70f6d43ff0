//! Values in grafana.ini, which the library go-ini reads. `#` and `;` start a comment anywhere, also inside plain quotes.

use crate::formats::{error::FormatError, lines, plain};

const TRIPLE_QUOTE: &str = "\"\"\"";

/// Where the value at `start` ends, or `None` if its quotes never close.
pub fn value_end(text: &[u8], start: usize) -> Option<usize> {
    let mut line = start..lines::end(text, start);
    if let Some(quote) = opening_quote(&text[line.clone()]) {
        return closing_quote_end(text, start + quote.len(), quote.as_bytes());
    }
    let mut end = lines::trimmed_end(text, line.clone());
    if !text[start..end].ends_with(b"\\") {
        let comment = text[start..end]
            .iter()
            .position(|byte| b"#;".contains(byte));
        return Some(comment.map_or(end, |length| {
            lines::trimmed_end(text, start..start + length)
        }));
    }
    // A backslash continues the value, up to an empty line.
    while text[..end].ends_with(b"\\") {
        let next = lines::next_start(text, line.end);
        line = next..lines::end(text, next);
        if text[line.clone()].trim_ascii().is_empty() {
            break;
        }
        end = lines::trimmed_end(text, line.clone());
    }
    Some(end)
}

/// The quote that `raw` starts with, if it is one that keeps all text as it is.
fn opening_quote(raw: &[u8]) -> Option<&'static str> {
    [TRIPLE_QUOTE, "`"]
        .into_iter()
        .find(|quote| raw.starts_with(quote.as_bytes()))
}

/// The closing quote is the last one on the first line that has any.
fn closing_quote_end(text: &[u8], mut offset: usize, quote: &[u8]) -> Option<usize> {
    while offset < text.len() {
        let line = &text[offset..lines::end(text, offset)];
        if let Some(index) = line
            .windows(quote.len())
            .rposition(|window| window == quote)
        {
            return Some(offset + index + quote.len());
        }
        offset = lines::next_start(text, offset);
    }
    None
}

pub fn unquote(raw: &[u8]) -> String {
    let text = lines::decode(raw);
    if let Some(quote) = opening_quote(raw) {
        let inside = &text[quote.len()..];
        return inside.strip_suffix(quote).unwrap_or(inside).to_owned();
    }
    match plain::quote_around(raw) {
        Some(quote) if text.matches(quote).count() == 2 => plain::unquote(raw),
        _ => text
            .lines()
            .map(|line| line.trim().trim_end_matches('\\'))
            .collect(),
    }
}

/// `value` as it is written in place of the text `old`.
pub fn quote(value: &str, old: &[u8]) -> Result<String, FormatError> {
    if has_variable(value) {
        return Err(FormatError::BadValue(
            "Grafana replaces ${name} and $__file{name} even in quotes, and has no escape for them",
        ));
    }
    let is_bare = value == value.trim()
        && !value.contains(['#', ';'])
        && !value.starts_with(['"', '\'', '`'])
        && !value.ends_with('\\');
    if is_bare && opening_quote(old).is_none() {
        return Ok(value.to_owned());
    }
    Ok(format!("{TRIPLE_QUOTE}{value}{TRIPLE_QUOTE}"))
}

/// Whether `value` has `${name}` or `$__provider{name}`.
fn has_variable(value: &str) -> bool {
    let before_last_brace = value.rsplit_once('}').unwrap_or_default().0;
    let mut after_signs = before_last_brace.split('$').skip(1);
    after_signs.any(|rest| match rest.split_once('{') {
        Some((provider, _)) => provider.is_empty() || provider.starts_with("__"),
        None => false,
    })
}
