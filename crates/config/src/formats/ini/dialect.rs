//! How the programs that read ini files differ on quotes, comments and names.

use std::ops::Range;

use crate::formats::{error::FormatError, lines};

#[derive(Clone, Copy, PartialEq)]
pub enum IniDialect {
    /// An unknown reader, which gets quotes only where some reader would cut the value short.
    Common,
    /// Takes the rest of the line as it is, quotes included.
    PgBouncer,
    MySql,
    Php,
}

impl IniDialect {
    /// Tells the reader by the key's section and the file's other `headers`.
    pub fn detect<'a>(section: Option<&'a str>, headers: impl Iterator<Item = &'a [u8]>) -> Self {
        // PHP's conf.d files have no sections.
        let section = section.unwrap_or("PHP").as_bytes();
        for name in headers.chain([section]) {
            match name {
                b"pgbouncer" | b"databases" => return Self::PgBouncer,
                b"PHP" => return Self::Php,
                b"mysql" | b"client-server" | b"galera" => return Self::MySql,
                _ if name.starts_with(b"mysqld") || name.starts_with(b"mariadb") => {
                    return Self::MySql;
                }
                _ => {}
            }
        }
        Self::Common
    }

    pub fn is_same_name(self, left: &[u8], right: &[u8]) -> bool {
        let normalize = |&byte: &u8| match byte {
            b'-' => b'_',
            _ => byte.to_ascii_lowercase(),
        };
        match self {
            Self::MySql => left.iter().map(normalize).eq(right.iter().map(normalize)),
            _ => left == right,
        }
    }

    /// Where the value of `name` ends that starts the `rest` of a line, or `None` if its quotes never close.
    pub fn value_end(self, name: &[u8], text: &[u8], rest: Range<usize>) -> Option<usize> {
        let line = &text[..rest.end];
        let mut offset = rest.start;
        if self != Self::PgBouncer && matches!(line.get(offset), Some(b'"' | b'\'')) {
            match lines::closing_quote(line, offset) {
                Some(end) => offset = end,
                // A Windows path may end in a backslash.
                None if line[offset + 1..].contains(&line[offset]) => {}
                None if self == Self::Common => {}
                None => return None,
            }
        }
        while offset < rest.end && !self.starts_comment(name, line[offset - 1], line[offset]) {
            offset += 1;
        }
        Some(lines::trimmed_end(text, rest.start..offset))
    }

    fn starts_comment(self, name: &[u8], previous: u8, byte: u8) -> bool {
        match (self, byte) {
            // These hold SQL, in which both signs have a meaning.
            (Self::PgBouncer, _) if name.ends_with(b"_query") => false,
            (Self::MySql, b'#') | (Self::Php, b';') => true,
            (_, b'#' | b';') => lines::is_blank(previous),
            _ => false,
        }
    }

    pub fn unquote(self, raw: &[u8]) -> String {
        let raw = lines::decode(raw);
        if raw.contains('\n') {
            let lines: Vec<&str> = raw.trim().lines().map(str::trim).collect();
            return lines.join("\n");
        }
        match (self, self.inside_quotes(&raw)) {
            (Self::MySql, inside) => self.unescape(inside.unwrap_or(&raw)),
            (_, Some(inside)) if raw.starts_with('"') => self.unescape(inside),
            (_, Some(inside)) => inside.to_owned(),
            (_, None) => raw,
        }
    }

    fn inside_quotes(self, raw: &str) -> Option<&str> {
        if self == Self::PgBouncer {
            return None;
        }
        let between = |quote| raw.strip_prefix(quote)?.strip_suffix(quote);
        between('"').or_else(|| between('\''))
    }

    fn unescape(self, escaped: &str) -> String {
        let mut value = String::new();
        let mut characters = escaped.chars();
        while let Some(character) = characters.next() {
            if character != '\\' {
                value.push(character);
                continue;
            }
            match (self, characters.next()) {
                (_, Some(next @ ('\\' | '"'))) | (Self::MySql, Some(next @ '\'')) => {
                    value.push(next);
                }
                (Self::MySql, Some('n')) => value.push('\n'),
                (Self::MySql, Some('r')) => value.push('\r'),
                (Self::MySql, Some('t')) => value.push('\t'),
                (Self::MySql, Some('s')) => value.push(' '),
                (_, next) => {
                    value.push('\\');
                    value.extend(next);
                }
            }
        }
        value
    }

    /// `value` as it is written for `name` in place of the text `old`.
    pub fn quote(self, name: &str, value: &str, old: &[u8]) -> Result<String, FormatError> {
        let breaks_line = |character: char| character.is_control() && character != '\t';
        if value.contains(breaks_line) {
            return Err(FormatError::BadValue(
                "ini cannot hold a line break or another control character",
            ));
        }
        if self == Self::Php && value.contains("${") {
            return Err(FormatError::BadValue(
                "PHP would read ${ as the start of a variable",
            ));
        }
        let is_plain = self.is_plain(name, value);
        match self {
            Self::PgBouncer if is_plain => Ok(value.to_owned()),
            Self::PgBouncer => Err(FormatError::BadValue(
                "PgBouncer has no quotes, so a value cannot start or end with a space, or have a word that starts with ; or #",
            )),
            _ if is_plain && !old.starts_with(b"\"") => Ok(value.to_owned()),
            _ => {
                let escaped = value.replace('\\', r"\\").replace('"', "\\\"");
                Ok(format!("\"{escaped}\""))
            }
        }
    }

    fn is_plain(self, name: &str, value: &str) -> bool {
        let mut previous = b' ';
        for byte in value.bytes() {
            if self.starts_comment(name.as_bytes(), previous, byte) {
                return false;
            }
            previous = byte;
        }
        let needs_quotes = match self {
            Self::PgBouncer => false,
            Self::Common => {
                value.contains(';') || value.starts_with(['"', '\'']) || value.ends_with('\\')
            }
            Self::MySql => value.contains(['"', '\'', '\\']),
            Self::Php => {
                // Quotes would stop PHP from working out `E_ALL & ~E_NOTICE`.
                let is_expression = value.starts_with("E_");
                value.contains(['"', '\'', '\\', '=', '$', '{', '}'])
                    || (!is_expression && value.contains(['|', '&', '~', '!', '^', '(', ')']))
                    || (!is_expression && value.contains([' ', '\t']))
            }
        };
        !needs_quotes && value == value.trim()
    }
}
