//! Writes scalars that readers of YAML 1.1 and 1.2 agree on.

use configurator_api::Scalar;
use serde_saphyr::granit_parser::ScalarStyle;

use crate::formats::{document::ValueType, tree::Layout};

/// Words that some reader takes for something other than a string, in some case.
const KEYWORDS: [&str; 17] = [
    "", "~", "null", "true", "false", "yes", "no", "on", "off", "y", "n", ".inf", "+.inf", "-.inf",
    ".nan", "<<", "=",
];

pub fn value_type(value: &str, style: ScalarStyle) -> ValueType {
    if style == ScalarStyle::Plain && !reads_as_string(value) {
        ValueType::Other
    } else {
        ValueType::String
    }
}

/// Whether every reader takes `text` for a string when it has no quotes.
fn reads_as_string(text: &str) -> bool {
    if KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text)) {
        return false;
    }
    let unsigned = text.trim_start_matches(['+', '-']).as_bytes();
    let is_number = match unsigned {
        [b'0', b'x' | b'X' | b'o' | b'O' | b'b' | b'B', ..] => true,
        [b'0'..=b'9', _, _, _, b'-', b'0'..=b'9', ..] => true,
        [b'0'..=b'9' | b'.' | b'_', ..] => {
            let is_numeric = |byte: &u8| byte.is_ascii_digit() || b"_.:+-eE".contains(byte);
            unsigned.iter().all(is_numeric) && text.matches('.').count() < 2
        }
        _ => false,
    };
    !is_number
}

/// `value` as it is written in place of the text `old`, whose quotes it keeps.
pub fn quote(value: &Scalar, layout: Layout, old: &[u8]) -> String {
    let Scalar::Text(text) = value else {
        return value.to_string();
    };
    match old.first() {
        Some(b'\'') if !text.contains(needs_escape) => format!("'{}'", text.replace('\'', "''")),
        Some(b'"') => double_quoted(text),
        _ if is_plain(text, layout) => text.clone(),
        _ => double_quoted(text),
    }
}

/// `text` as a string on one line of a block, in quotes if it needs them.
pub fn string(text: &str) -> String {
    if is_plain(text, Layout::Block) {
        text.to_owned()
    } else {
        double_quoted(text)
    }
}

fn is_plain(text: &str, layout: Layout) -> bool {
    let punctuation = match layout {
        Layout::Block => " _-./+=@:,()*%$",
        Layout::Flow { .. } => " _-./+=@",
    };
    let is_allowed =
        |character: char| character.is_alphanumeric() || punctuation.contains(character);
    text.starts_with(|first: char| first.is_alphanumeric() || first == '/' || first == '_')
        && text.chars().all(is_allowed)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && reads_as_string(text)
}

fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str(r"\n"),
            '\t' => quoted.push_str(r"\t"),
            _ if needs_escape(character) => {
                quoted.push_str(&format!("\\u{:04x}", u32::from(character)));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// Whether YAML 1.1 takes `character` for a line break, or does not allow it in a file.
pub fn needs_escape(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}
