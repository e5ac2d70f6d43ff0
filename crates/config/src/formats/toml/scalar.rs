//! Writes TOML's keys and values.

use configurator_api::Scalar;
use toml::de::DeValue;
use toml_writer::{ToTomlKey, ToTomlValue, TomlKeyBuilder, TomlStringBuilder};

pub fn dotted_key(names: &[String]) -> String {
    let quote = |name: &String| TomlKeyBuilder::new(name).as_default().to_toml_key();
    names.iter().map(quote).collect::<Vec<_>>().join(".")
}

/// `value` as it is written in place of the text `old`, whose quotes it keeps.
pub fn quote(value: &Scalar, old: &str) -> String {
    let Scalar::Text(text) = value else {
        return value.to_string();
    };
    if keeps_type(text, old) {
        return text.clone();
    }
    let builder = TomlStringBuilder::new(text);
    match builder.as_literal() {
        Some(literal) if old.starts_with('\'') => literal.to_toml_value(),
        _ => builder.as_basic().to_toml_value(),
    }
}

/// Whether `text` without quotes is a number, a boolean or a date, as `old` is. A program that reads TOML refuses a
/// string there, and no parameter has a type for fractions or dates.
fn keeps_type(text: &str, old: &str) -> bool {
    let (Ok(new), Ok(old)) = (DeValue::parse(text), DeValue::parse(old)) else {
        return false;
    };
    let is_whole_text = new.span() == (0..text.len());
    let is_same_kind = matches!(
        (new.get_ref(), old.get_ref()),
        (
            DeValue::Integer(_) | DeValue::Float(_),
            DeValue::Integer(_) | DeValue::Float(_)
        ) | (DeValue::Boolean(_), DeValue::Boolean(_))
            | (DeValue::Datetime(_), DeValue::Datetime(_))
    );
    is_whole_text && is_same_kind
}
