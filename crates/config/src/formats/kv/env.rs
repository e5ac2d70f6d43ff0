//! Files of environment variables.
//!
//! A shell, systemd and dotenv libraries agree on simple quotes. `docker --env-file` and `kubectl --from-env-file` take
//! the rest of the line as it is. A file is of that second kind if a shell could not read it.

use super::entry::Entry;
use crate::formats::{dialect::KvDialect, error::FormatError, lines};

/// Commands that such files have, and that set no variable of the file.
const COMMANDS: [&str; 6] = [".", "export", "set", "source", "ulimit", "umask"];

pub fn is_name(name: &[u8]) -> bool {
    name.first().is_some_and(|first| !first.is_ascii_digit()) && name.iter().all(is_name_byte)
}

pub fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

pub fn check_name(name: &str) -> Result<(), FormatError> {
    if is_name(name.as_bytes()) {
        return Ok(());
    }
    Err(FormatError::BadKey(
        "a variable's name holds only ASCII letters, digits and _, and does not start with a digit",
    ))
}

pub fn is_exported_assignment(line: &[u8]) -> bool {
    assignment(line, 0).is_some_and(|entry| entry.name.start > 0)
}

pub fn dialect(text: &[u8]) -> KvDialect {
    let mut dialect = KvDialect::Shell;
    for line in lines::ranges(text) {
        let start = lines::skip_blanks(text, line.start);
        let Some(entry) = assignment(text, start) else {
            continue;
        };
        let rest = text[entry.rest].trim_ascii();
        if entry.name.start > start || matches!(rest, [b'"' | b'\'', ..]) {
            return KvDialect::Shell;
        }
        if is_literal(rest) {
            dialect = KvDialect::EnvList;
        }
    }
    dialect
}

/// Whether the `rest` of a line makes sense only as it stands, and not to a shell: `a b`, `Bob's` or `Host=h;Port=1`.
pub fn is_literal(rest: &[u8]) -> bool {
    let has = |part: &[u8]| rest.windows(part.len()).any(|window| window == part);
    let has_substitution = has(b"$(") || has(b"${");
    if has_substitution || matches!(rest, [b'"' | b'\'' | b'`' | b'(', ..] | [.., b'\\']) {
        return false;
    }
    let Some(end) = word_end(rest, 0) else {
        return true;
    };
    let (word, after) = (&rest[..end], rest[end..].trim_ascii());
    if has_any(word, b"()") && !has_any(word, b"\"'`\\") {
        return true;
    }
    let next = after.strip_prefix(b";").unwrap_or(after);
    if matches!(next.trim_ascii(), [] | [b'#', ..]) || next.trim_ascii().starts_with(b"export ") {
        return false;
    }
    let is_connection_string = word.contains(&b'=');
    let is_next_command = next.starts_with(b" ");
    let is_next_variable = assignment(next, 0).is_some_and(|entry| is_upper_case(entry.name(next)));
    let before_comment = rest.split(|&byte| byte == b'#').next().unwrap_or_default();
    is_connection_string
        || !(is_next_command || is_next_variable || has_any(before_comment, b"$`\\\"'"))
}

fn has_any(text: &[u8], bytes: &[u8]) -> bool {
    text.iter().any(|byte| bytes.contains(byte))
}

fn is_upper_case(name: &[u8]) -> bool {
    is_name(name) && !name.iter().any(u8::is_ascii_lowercase)
}

/// The assignment on the line at `offset` and where its value ends, or `None` for a line that sets nothing.
pub fn read(
    text: &[u8],
    offset: usize,
    dialect: KvDialect,
) -> Result<Option<(Entry, usize)>, FormatError> {
    let start = lines::skip_blanks(text, offset);
    let Some(entry) = assignment(text, start) else {
        let line = text[start..lines::end(text, start)].trim_ascii();
        let first_word = line.split(|&byte| lines::is_blank(byte)).next();
        let is_command = COMMANDS
            .iter()
            .any(|name| first_word == Some(name.as_bytes()));
        // For Docker, a name alone passes the variable on.
        let is_passed_on = is_upper_case(line);
        if matches!(line, [] | [b'#' | b';', ..]) || is_command || is_passed_on {
            return Ok(None);
        }
        let cause =
            "it is not of the form NAME=value, and a script with other commands cannot be edited";
        return Err(lines::syntax_error(text, start, cause));
    };
    let end = match dialect {
        KvDialect::EnvList => entry.rest.end,
        _ if is_literal(&text[entry.rest.clone()]) => lines::trimmed_end(text, entry.rest.clone()),
        _ => value_end(text, entry.rest.start)?,
    };
    Ok(Some((entry, end)))
}

/// Reads `NAME=` or `export NAME=` at `start`.
fn assignment(text: &[u8], mut start: usize) -> Option<Entry> {
    let line = &text[..lines::end(text, start)];
    if let Some([b' ' | b'\t', ..]) = line.get(start..)?.strip_prefix(b"export") {
        start = lines::skip_blanks(line, start + "export".len());
    }
    // Docker allows these in names too.
    let is_in_name = |byte: &&u8| is_name_byte(byte) || b".-".contains(byte);
    let end = start + line[start..].iter().take_while(is_in_name).count();
    let sign = lines::skip_blanks(line, end);
    if start == end || line.get(sign) != Some(&b'=') {
        return None;
    }
    // systemd and dotenv libraries allow blanks around the sign.
    let rest = if sign > end {
        lines::skip_blanks(line, sign + 1)
    } else {
        sign + 1
    };
    Some(Entry {
        name: start..end,
        rest: rest..line.len(),
    })
}

/// The words after the first blank.
fn later_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(|&byte| lines::is_blank(byte)).skip(1);
    words.filter(|word| !word.is_empty())
}

fn is_assignment(word: &[u8]) -> bool {
    assignment(word, 0).is_some_and(|entry| is_name(entry.name(word)))
}

fn value_end(text: &[u8], start: usize) -> Result<usize, FormatError> {
    let Some(end) = word_end(text, start) else {
        return Err(lines::syntax_error(text, start, "a quote is not closed"));
    };
    let line_end = lines::end(text, end);
    let after = text[end..line_end].trim_ascii();
    let next_command = after.strip_prefix(b";").map(<[u8]>::trim_ascii);
    let only_exports = next_command.is_some_and(|command| {
        command.is_empty() || (command.starts_with(b"export ") && !command.contains(&b'='))
    });
    if matches!(after, [] | [b'#', ..]) || only_exports {
        return Ok(end);
    }
    if after.contains(&b';') || later_words(&text[end..line_end]).any(is_assignment) {
        let cause = "it holds more than one assignment or command";
        return Err(lines::syntax_error(text, start, cause));
    }
    // For systemd, the value goes on.
    Ok(lines::trimmed_end(text, end..line_end))
}

/// Where the shell's word ends that starts at `offset`, or `None` if its quotes or brackets never close.
fn word_end(text: &[u8], mut offset: usize) -> Option<usize> {
    let mut open_brackets = 0_usize;
    loop {
        offset = match text[offset..] {
            [b'\'', ref rest @ ..] => offset + rest.iter().position(|&byte| byte == b'\'')? + 2,
            [b'"' | b'`', ..] => lines::closing_quote(text, offset)?,
            [b'\\', b'\r', b'\n', ..] => offset + 3,
            [b'\\', _, ..] => offset + 2,
            [b'$', b'{', ..] | [b'(', ..] => {
                open_brackets += 1;
                offset + 1
            }
            [b')' | b'}', ..] => {
                open_brackets = open_brackets.saturating_sub(1);
                offset + 1
            }
            [] => return (open_brackets == 0).then_some(offset),
            [b' ' | b'\t' | b'\r' | b'\n' | b';', ..] if open_brackets == 0 => return Some(offset),
            _ => offset + 1,
        };
    }
}

/// The text of a shell's word, and whether the shell would expand any of it.
pub fn unquote(raw: &[u8]) -> (String, bool) {
    let raw = lines::decode(raw).replace("\r\n", "\n");
    let mut value = String::new();
    let mut is_expanded = false;
    let mut quote = None;
    let mut characters = raw.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => value.push(character),
            (_, '\\') => match characters.next() {
                None | Some('\n') => {}
                Some(next) if quote.is_none() || "\"\\$`".contains(next) => value.push(next),
                Some(next) => value.extend(['\\', next]),
            },
            _ => {
                let is_special = quote.is_none() && !is_plain(character);
                is_expanded |= is_special || "$`".contains(character);
                value.push(character);
            }
        }
    }
    (value, is_expanded)
}

/// `value` as it is written in place of the text `old`.
pub fn quote(dialect: KvDialect, value: &str, old: &[u8]) -> Result<String, FormatError> {
    if value.contains(|character: char| character.is_control() && character != '\t') {
        return Err(FormatError::BadValue(
            "env cannot hold a line break or another control character",
        ));
    }
    if dialect == KvDialect::EnvList {
        if value != value.trim() || value.starts_with(['"', '\'']) || value.contains('\\') {
            return Err(FormatError::BadValue(
                "the file has values that a shell would need quotes for, as for docker --env-file, so a value cannot hold a backslash, start with a quote, or start or end with a space",
            ));
        }
        return Ok(value.to_owned());
    }
    let needs_escape = |character: char| "\"\\$`".contains(character);
    let was_quoted = matches!(old, [b'"' | b'\'', ..]);
    if !was_quoted && value.chars().all(is_plain) {
        return Ok(value.to_owned());
    }
    if (old.starts_with(b"'") || value.contains(needs_escape)) && !value.contains('\'') {
        return Ok(format!("'{value}'"));
    }
    let mut quoted = String::from('"');
    for character in value.chars() {
        if needs_escape(character) {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    Ok(quoted + "\"")
}

fn is_plain(character: char) -> bool {
    character.is_alphanumeric() || "_-./:,@%+=".contains(character)
}
