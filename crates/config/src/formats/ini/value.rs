//! How the programs that read ini files differ on quotes and escapes.

use super::grafana;
use crate::formats::{
    dialect::IniDialect,
    error::FormatError,
    lines,
    plain::{self, BareCharacters},
};

const NEEDS_FORMAT: FormatError = FormatError::NeedsFormat(
    "`format: grafana`, `format: php`, `format: mysql`, `format: pgbouncer` or `format: toml`",
);

/// What a file of an unknown program shows of how it is read.
#[derive(Default)]
pub struct Evidence {
    pub bare: BareCharacters,
    /// Whether it has `#` comments or `key: value` lines, which files for PHP do not.
    pub rules_out_php: bool,
}

pub fn unquote(dialect: IniDialect, raw: &[u8]) -> String {
    if dialect == IniDialect::Grafana {
        return grafana::unquote(raw);
    }
    let text = lines::decode(raw);
    if text.contains('\n') {
        let lines: Vec<&str> = text.trim().lines().map(str::trim).collect();
        return lines.join("\n");
    }
    match (dialect, plain::quote_around(raw)) {
        (IniDialect::PgBouncer, _) => text,
        (IniDialect::MySql, _) | (_, Some('"')) => unescape(dialect, &plain::unquote(raw)),
        _ => plain::unquote(raw),
    }
}

fn unescape(dialect: IniDialect, escaped: &str) -> String {
    let mut value = String::new();
    let mut characters = escaped.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            value.push(character);
            continue;
        }
        match (dialect, characters.next()) {
            (_, Some(next @ ('\\' | '"')))
            | (IniDialect::MySql, Some(next @ '\''))
            | (IniDialect::Php | IniDialect::PhpFpm, Some(next @ '$')) => value.push(next),
            (IniDialect::MySql, Some('n')) => value.push('\n'),
            (IniDialect::MySql, Some('r')) => value.push('\r'),
            (IniDialect::MySql, Some('t')) => value.push('\t'),
            (IniDialect::MySql, Some('s')) => value.push(' '),
            (_, next) => {
                value.push('\\');
                value.extend(next);
            }
        }
    }
    value
}

pub fn for_mysql(value: &str, old: &[u8]) -> String {
    let is_plain = value == value.trim() && !value.contains(['"', '\'', '\\', '#', ';']);
    if is_plain && !old.starts_with(b"\"") {
        return value.to_owned();
    }
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{escaped}\"")
}

pub fn for_pgbouncer(value: &str) -> Result<String, FormatError> {
    if value != value.trim() {
        return Err(FormatError::BadValue(
            "PgBouncer has no quotes, so a value cannot start or end with a space",
        ));
    }
    Ok(value.to_owned())
}

pub fn for_unknown(value: &str, old: &[u8], evidence: &Evidence) -> Result<String, FormatError> {
    let needs_quotes = |character: char| match character {
        ';' => true,
        _ if evidence.bare.has(character) => false,
        '\\' | '$' => true,
        '"' | '\'' | '=' | '&' | '|' | '~' | '!' | '^' | '(' | ')' | '{' | '}' => {
            !evidence.rules_out_php
        }
        _ => false,
    };
    // Python's configparser takes `%` for the start of a reference, in quotes too.
    if value.contains('%') && !old.contains(&b'%') && !evidence.bare.has('%') {
        return Err(NEEDS_FORMAT);
    }
    plain::write(value, old, needs_quotes).ok_or(NEEDS_FORMAT)
}
