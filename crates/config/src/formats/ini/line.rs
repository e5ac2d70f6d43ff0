//! Tells an ini file's lines apart, and finds where each value ends.

use std::ops::Range;

use super::grafana;
use crate::formats::{
    dialect::{IniDialect, Rules},
    error::FormatError,
    lines,
};

pub enum Line<'a> {
    Empty,
    /// A comment, or a directive such as `!includedir` or `%include`.
    Ignored,
    Header(&'a [u8]),
    Entry(Entry),
}

#[derive(Clone)]
pub struct Entry {
    pub name: Range<usize>,
    pub value: Range<usize>,
}

impl Entry {
    pub fn has_separator(&self) -> bool {
        self.name.end < self.value.start
    }

    /// Its separator, completed if no value follows it: `key =` gives ` = `.
    pub fn separator(&self, text: &[u8]) -> Vec<u8> {
        let mut separator = text[self.name.end..self.value.start].to_vec();
        let lacks_space = separator.ends_with(b" =") || separator.ends_with(b":");
        let is_empty = self.value.is_empty() || b"\r\n".contains(&text[self.value.start]);
        if is_empty && lacks_space {
            separator.push(b' ');
        }
        separator
    }
}

pub fn header_name(line: &[u8]) -> Option<&[u8]> {
    let rest = line.trim_ascii().strip_prefix(b"[")?;
    let close = rest.iter().position(|&byte| byte == b']')?;
    match rest[close + 1..].trim_ascii() {
        [] | [b';' | b'#', ..] => Some(rest[..close].trim_ascii()),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    pub text: &'a [u8],
    pub dialect: IniDialect,
    pub rules: Rules,
}

impl<'a> Lexer<'a> {
    pub fn read_line(self, line: Range<usize>) -> Result<Line<'a>, FormatError> {
        let text = self.text;
        let start = lines::skip_blanks(text, line.start);
        let content = &text[start..line.end];
        let (read, cause) = match content {
            [] => return Ok(Line::Empty),
            [b';' | b'#' | b'!' | b'%', ..] => return Ok(Line::Ignored),
            [b'[', ..] => (
                header_name(content).map(Line::Header),
                "a section's header is not of the form [name]",
            ),
            _ => (
                self.read_entry(start..line.end).map(Line::Entry),
                "it is not a section's header, a comment or key = value with its quotes closed",
            ),
        };
        read.ok_or_else(|| lines::syntax_error(text, start, cause))
    }

    fn read_entry(self, line: Range<usize>) -> Option<Entry> {
        let text = &self.text[..line.end];
        let Some(separator) = find_separator(&text[line.clone()]) else {
            return self.read_flag(line);
        };
        let separator = line.start + separator;
        let name = line.start..lines::trimmed_end(text, line.start..separator);
        if name.is_empty() {
            return None;
        }
        let start = lines::skip_blanks(text, separator + 1);
        let end = if self.dialect == IniDialect::Grafana {
            grafana::value_end(self.text, start)?
        } else {
            let comment = self.comment_start(&text[name.clone()], text, start)?;
            lines::trimmed_end(text, start..comment)
        };
        let mut value = start..end;
        if value.is_empty() {
            // The blanks may be what sets a comment off, or a mark, so they stay after the value.
            value = separator + 1..separator + 1;
        }
        if let Some(end) = self.continuation_end(line.start, &value) {
            value.end = end;
        }
        Some(Entry { name, value })
    }

    /// A name without a value, such as MySQL's `skip-name-resolve`.
    fn read_flag(self, line: Range<usize>) -> Option<Entry> {
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
        let end = line.start + self.text[line.clone()].iter().take_while(is_name).count();
        match self.text[end..line.end].trim_ascii() {
            [] | [b';' | b'#', ..] => Some(Entry {
                name: line.start..end,
                value: end..end,
            }),
            _ => None,
        }
    }

    /// Where the comment starts after the value at `start`, or else where `line` ends. `None` if quotes never close.
    fn comment_start(self, name: &[u8], line: &[u8], start: usize) -> Option<usize> {
        match (self.rules, self.dialect) {
            (Rules::Current, IniDialect::PgBouncer) => Some(line.len()),
            (Rules::Current, IniDialect::MySql) => {
                Some(outside_quotes(line, start, b'#').unwrap_or(line.len()))
            }
            (Rules::Current, IniDialect::Php | IniDialect::PhpFpm) => {
                // A Windows path may end in a backslash.
                let ends_in_quote = matches!(line.trim_ascii_end(), [.., b'\\', b'"' | b'\'']);
                outside_quotes(line, start, b';').or(ends_in_quote.then_some(line.len()))
            }
            _ => self.usual_comment_start(name, line, start),
        }
    }

    /// For most readers that have comments after a value, `#` or `;` starts one after a blank.
    fn usual_comment_start(self, name: &[u8], line: &[u8], mut offset: usize) -> Option<usize> {
        if self.dialect != IniDialect::PgBouncer && matches!(line.get(offset), Some(b'"' | b'\'')) {
            match lines::closing_quote(line, offset) {
                Some(end) => offset = end,
                None if line[offset + 1..].contains(&line[offset]) => {}
                None if self.dialect == IniDialect::Unknown => {}
                None => return None,
            }
        }
        let starts_comment = |&index: &usize| match (self.dialect, line[index]) {
            (IniDialect::PgBouncer, _) if name.ends_with(b"_query") => false,
            (IniDialect::MySql, b'#') | (IniDialect::Php, b';') => true,
            (_, b'#' | b';') => lines::is_blank(line[index - 1]),
            _ => false,
        };
        let comment = (offset..line.len()).find(starts_comment);
        Some(comment.unwrap_or(line.len()))
    }

    /// Where a value ends that goes on in lines that are indented further, as Python's configparser reads them.
    fn continuation_end(self, name_start: usize, value: &Range<usize>) -> Option<usize> {
        if self.dialect != IniDialect::Unknown {
            return None;
        }
        let text = self.text;
        let depth = lines::indentation(text, name_start).len();
        let follows_backslash =
            self.rules == Rules::Current && text[value.clone()].ends_with(b"\\");
        let mut end = None;
        let mut offset = lines::next_start(text, value.end);
        while offset < text.len() {
            let line = offset..lines::end(text, offset);
            offset = lines::next_start(text, line.end);
            let content = text[line.clone()].trim_ascii();
            if matches!(content, [] | [b';' | b'#', ..]) {
                continue;
            }
            // Other readers take an indented `key = value` or header as one, and people indent unevenly.
            let is_entry =
                !value.is_empty() && !follows_backslash && end.is_none() && content.contains(&b'=');
            let is_deeper = lines::indentation(text, line.start).len() > depth;
            if !is_deeper || is_entry || header_name(content).is_some() {
                break;
            }
            end = Some(lines::trimmed_end(text, line));
        }
        end
    }
}

/// The first `sign` from `offset` on that is outside quotes, or else the end of `line`. `None` if quotes never close.
fn outside_quotes(line: &[u8], mut offset: usize, sign: u8) -> Option<usize> {
    loop {
        match line.get(offset) {
            Some(b'"' | b'\'') => offset = lines::closing_quote(line, offset)?,
            Some(&byte) if byte != sign => offset += 1,
            _ => return Some(offset),
        }
    }
}

/// The first `=` or `: `, or else the first `:`, before any comment.
fn find_separator(line: &[u8]) -> Option<usize> {
    let comment = line.iter().position(|byte| b";#".contains(byte));
    let line = &line[..comment.unwrap_or(line.len())];
    let is_separator = |&index: &usize| matches!(line[index..], [b'=', ..] | [b':', b' ', ..]);
    let clear = (0..line.len()).find(is_separator);
    clear.or_else(|| line.iter().position(|&byte| byte == b':'))
}
