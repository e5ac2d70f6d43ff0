//! Values in a `kv` file whose program is unknown.

use std::ops::Range;

use super::{entry::Entry, env, postgres, properties};
use crate::formats::{
    error::FormatError,
    lines,
    plain::{self, BareCharacters},
};

const NEEDS_FORMAT: FormatError = FormatError::NeedsFormat(
    "`format: properties`, `format: env`, `format: postgresql`, `format: redis` or `format: toml`",
);

/// Whether every line for `name` may count, as for dnsmasq's `server`. Of variables and sysctls, the last one does.
pub fn may_add_up(name: &str) -> bool {
    !name.contains('.') && name.contains(|character: char| character.is_ascii_lowercase())
}

/// Where the value of `entry` ends: at a comment, or after its continuation lines.
pub fn value_end(text: &[u8], entry: &Entry) -> usize {
    let end = unindented_end(text, entry.rest.clone());
    indented_end(text, entry, end).unwrap_or(end)
}

/// Where a value ends that goes on after `end` in lines that are indented further, as in Postfix's main.cf.
fn indented_end(text: &[u8], entry: &Entry, end: usize) -> Option<usize> {
    if !entry.separator(text).contains(&b'=') {
        return None;
    }
    let depth = lines::indentation(text, entry.name.start).len();
    let is_unfinished = matches!(text[entry.rest.start..end], [] | [.., b',']);
    let offset = lines::next_start(text, end);
    let rest = &text[offset..];
    let mut continued_end = None;
    for line in lines::ranges(rest) {
        let content = rest[line.clone()].trim_ascii();
        if matches!(content, [] | [b'#' | b';' | b'!', ..]) {
            continue;
        }
        // People indent settings unevenly too.
        let is_setting = !is_unfinished && continued_end.is_none() && content.contains(&b'=');
        if is_setting || lines::indentation(rest, line.start).len() <= depth {
            break;
        }
        continued_end = Some(offset + lines::trimmed_end(rest, line));
    }
    continued_end
}

fn unindented_end(text: &[u8], rest: Range<usize>) -> usize {
    let continued_end = properties::value_end(text, rest.clone());
    if continued_end > rest.end {
        return continued_end;
    }
    let line = &text[..rest.end];
    let after_quotes = match line.get(rest.start) {
        Some(b'"' | b'\'') => lines::closing_quote(line, rest.start).unwrap_or(rest.start),
        _ => rest.start,
    };
    let starts_comment = |&index: &usize| line[index] == b'#' && lines::is_blank(line[index - 1]);
    let comment = (after_quotes.max(rest.start + 1)..rest.end).find(starts_comment);
    lines::trimmed_end(text, rest.start..comment.unwrap_or(rest.end))
}

/// What the lines of a file show of the programs that could read it.
#[derive(Default)]
pub struct Evidence {
    bare: BareCharacters,
    /// Whether a line is not of the form `NAME=value`.
    rules_out_variables: bool,
    pub rules_out_shell: bool,
    pub rules_out_postgres: bool,
    pub rules_out_redis: bool,
    pub has_signs: bool,
}

impl Evidence {
    pub fn note(&mut self, text: &[u8], entry: &Entry, raw: &[u8]) {
        let name = entry.name(text);
        let quote = plain::quote_around(raw);
        let has_sign = entry.has_sign(text);
        let is_one_word = quote.is_some() || !raw.contains(&b' ');
        let is_token = quote == Some('\'') || postgres::is_plain(&lines::decode(raw));
        let is_redis_byte = |byte: &u8| byte.is_ascii_lowercase() || b"-0123456789".contains(byte);

        self.bare.note(raw);
        self.has_signs |= has_sign;
        self.rules_out_variables |= entry.separator(text) != b"=" || !env::is_name(name);
        self.rules_out_shell |= self.rules_out_variables || !is_one_word;
        self.rules_out_postgres |=
            entry.separator(text).contains(&b':') || !postgres::is_name(name) || !is_token;
        self.rules_out_redis |= has_sign || !name.iter().all(is_redis_byte);
    }

    /// `value` as it is written in place of the text `old`.
    pub fn quote(&self, value: &str, old: &[u8]) -> Result<String, FormatError> {
        // PostgreSQL takes `key value` too, but its files are not written so.
        let may_be_postgres = !self.rules_out_postgres && self.has_signs;
        let may_take_one_word = !self.rules_out_shell || !self.rules_out_redis || may_be_postgres;
        let needs_quotes = |character: char| match character {
            '\\' => true,
            _ if character.is_ascii_alphanumeric() || "_-./:,@%+=".contains(character) => false,
            _ if self.bare.has(character) => false,
            // A shell may still read a file that has a value with a space.
            ';' | '&' | '|' | '<' | '>' | '(' | ')' | '$' | '`' | '"' | '\''
                if !self.rules_out_variables =>
            {
                true
            }
            // Java reads properties as Latin-1.
            _ if !character.is_ascii() => self.has_signs || may_take_one_word,
            _ => may_take_one_word,
        };
        // After a name and a blank, these would not be read as a value.
        let needs_sign = matches!(
            value.as_bytes(),
            [] | [b'=', ..] | [b':'] | [b':', b' ', ..]
        );
        if needs_sign && !self.has_signs && plain::quote_around(old).is_none() {
            return Err(NEEDS_FORMAT);
        }
        plain::write(value, old, needs_quotes).ok_or(NEEDS_FORMAT)
    }
}
