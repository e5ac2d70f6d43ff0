//! Keeps text from acting on the operator's terminal. Any pod can write anything into its report.

use std::io;

use serde::Serialize;

/// Spells out the characters that a terminal would act on. Line breaks stay.
pub fn escape_for_terminal(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\t', " ");
    replace_unsafe(&text, |c| c.escape_default().to_string())
}

pub fn json_text(value: &impl Serialize) -> io::Result<String> {
    let json = serde_json::to_string_pretty(value)?;
    // serde_json escapes only the control characters below the space.
    let json = replace_unsafe(&json, |c| format!("\\u{:04x}", u32::from(c)));
    Ok(json + "\n")
}

fn replace_unsafe(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            escaped.push_str(&escape(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

pub(super) fn is_unsafe(c: char) -> bool {
    let is_bidi_control = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidi_control || (c.is_control() && c != '\n')
}
