//! Values in php.ini and php-fpm's files. Without quotes, PHP works out keywords, constants and operators.

use configurator_api::Scalar;

use crate::formats::{dialect::IniDialect, plain};

/// PHP reads these as `1` or as an empty string.
const SWITCHES: [&str; 6] = ["on", "off", "yes", "no", "true", "false"];
const NULLS: [&str; 2] = ["none", "null"];

/// `value` as it is written for `name` in place of the text `old`.
pub fn quote(dialect: IniDialect, name: &str, value: &Scalar, old: &str) -> String {
    let text = value.to_string();
    // php-fpm refuses a switch of its own in quotes.
    let holds_text = name.starts_with("env[") || name.contains("_value[");
    let is_for_switch = matches!(value, Scalar::Boolean(_))
        || is_any(old, &SWITCHES)
        || (dialect == IniDialect::PhpFpm && !holds_text);
    let is_bare = (is_for_switch && is_any(&text, &SWITCHES))
        || is_error_mask(&text)
        || (is_plain(&text) && !old.starts_with('"'));
    if is_bare {
        return text;
    }
    let escaped = text
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace("${", r"\${");
    format!("\"{escaped}\"")
}

/// Whether PHP reads `word` as an empty string, although it is no switch.
pub fn is_null(word: &str) -> bool {
    is_any(word, &NULLS)
}

/// Whether every line for the directive `name` counts, not only the last.
pub fn adds_up(name: &str) -> bool {
    is_any(name, &["extension", "zend_extension"])
}

/// Whether PHP may read `raw` as something other than its text.
pub fn is_expression(raw: &str) -> bool {
    match plain::quote_around(raw.as_bytes()) {
        Some(_) => raw.contains("${"),
        None => !is_plain(raw) && !is_any(raw, &SWITCHES) && !is_error_mask(raw),
    }
}

fn is_plain(text: &str) -> bool {
    let is_allowed = |next: char| next.is_ascii_alphanumeric() || "_-./:,@+*%".contains(next);
    text.chars().all(is_allowed) && !is_constant(text) && !is_any(text, &SWITCHES) && !is_null(text)
}

fn is_constant(word: &str) -> bool {
    let is_allowed = |next: char| next.is_ascii_uppercase() || next.is_ascii_digit() || next == '_';
    word.starts_with(|first: char| first.is_ascii_uppercase()) && word.chars().all(is_allowed)
}

/// Whether `text` is like `E_ALL & ~E_NOTICE`, which quotes would stop PHP from working out.
fn is_error_mask(text: &str) -> bool {
    let mut depth = 0_usize;
    for operand in text.split(['|', '&', '^']) {
        let name = operand
            .trim_start_matches([' ', '~', '('])
            .trim_end_matches([' ', ')']);
        depth += operand.matches('(').count();
        match depth.checked_sub(operand.matches(')').count()) {
            Some(left) if name.starts_with("E_") && is_constant(name) => depth = left,
            _ => return false,
        }
    }
    depth == 0 && text == text.trim()
}

fn is_any(word: &str, words: &[&str]) -> bool {
    words.iter().any(|other| other.eq_ignore_ascii_case(word))
}
