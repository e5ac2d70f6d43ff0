//! Values in redis.conf: arguments with blanks between them, each of which may be in quotes.

use std::{collections::HashSet, ops::Range};

use crate::formats::lines;

/// Directives of which every line counts, not only the last.
const ADDING_UP: [&str; 7] = [
    "client-output-buffer-limit",
    "include",
    "loadmodule",
    "rename-command",
    "save",
    "sentinel",
    "user",
];

/// The other directives that take several arguments.
const LISTS: [&str; 7] = [
    "bind",
    "latency-tracking-info-percentiles",
    "oom-score-adj-values",
    "replicaof",
    "shutdown-on-sigint",
    "shutdown-on-sigterm",
    "slaveof",
];

pub fn adds_up(name: &str) -> bool {
    ADDING_UP.contains(&&*name.to_ascii_lowercase())
}

/// Whether the arguments `new` leave out a class, command, module or user that `old` is for.
pub fn drops_subject(name: &str, old: &str, new: &str) -> bool {
    let kept: HashSet<String> = subjects(name, new).into_iter().collect();
    subjects(name, old)
        .iter()
        .any(|subject| !kept.contains(subject))
}

fn subjects(name: &str, arguments: &str) -> Vec<String> {
    let words = arguments.split_whitespace();
    match name.to_ascii_lowercase().as_str() {
        // Three limits follow each class.
        "client-output-buffer-limit" => words
            .step_by(4)
            .map(|class| newest_name(&class.to_lowercase()))
            .collect(),
        "loadmodule" | "user" => words.take(1).map(str::to_owned).collect(),
        "rename-command" => words.take(1).map(str::to_lowercase).collect(),
        // An option, and then its master, unless its only argument is the value.
        "sentinel" => {
            let length = if words.clone().count() > 2 { 2 } else { 1 };
            words.take(length).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    }
}

/// Redis still takes the names that its directives had before.
pub fn newest_name(name: &str) -> String {
    name.replace("slave", "replica")
        .replace("ziplist", "listpack")
}

fn takes_several_arguments(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    LISTS.contains(&&*name) || (adds_up(&name) && name != "include")
}

/// Where the arguments end that start the `rest` of a line, or `None` if their quotes never close.
pub fn value_end(text: &[u8], rest: Range<usize>) -> Option<usize> {
    let line = &text[..rest.end];
    let mut end = rest.start;
    loop {
        let start = lines::skip_blanks(line, end);
        end = match line[start..] {
            [] => return Some(end),
            // Redis has no comments after a value, but other programs with such files do.
            [b'#'] | [b'#', b' ', ..] if start > rest.start => return Some(end),
            [b'"' | b'\'', ..] => lines::closing_quote(line, start)?,
            _ => {
                let word = line[start..].iter();
                start + word.take_while(|&&byte| !lines::is_blank(byte)).count()
            }
        };
    }
}

/// One argument loses its quotes. Several stay as they are written.
pub fn unquote(raw: &[u8]) -> String {
    let is_one_argument = || lines::closing_quote(raw, 0) == Some(raw.len());
    match raw {
        [b'"', inside @ .., b'"'] if is_one_argument() => lines::decode(&unescape(inside)),
        [b'\'', inside @ .., b'\''] if is_one_argument() => {
            lines::decode(inside).replace(r"\'", "'")
        }
        _ => lines::decode(raw),
    }
}

fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let mut value = Vec::new();
    loop {
        let (byte, length) = match *escaped {
            [] => return value,
            [b'\\', b'x', high, low, ..] => match hex_byte(high, low) {
                Some(byte) => (byte, 4),
                None => (b'x', 2),
            },
            [b'\\', b'a', ..] => (b'\x07', 2),
            [b'\\', b'b', ..] => (b'\x08', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        value.push(byte);
        escaped = &escaped[length..];
    }
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    let code = char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?;
    u8::try_from(code).ok()
}

/// `value` as it is written for `name` in place of the text `old`.
pub fn quote(name: &str, value: &str, old: &[u8]) -> String {
    let was_quoted = old.starts_with(b"\"") || old.starts_with(b"'");
    let is_list = takes_several_arguments(name) || (!was_quoted && old.contains(&b' '));
    let is_plain = if is_list {
        value.split(' ').all(is_plain_word)
    } else {
        is_plain_word(value) && !was_quoted
    };
    if is_plain {
        return value.to_owned();
    }
    let mut quoted = String::from('"');
    for character in value.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if character.is_ascii_control() => {
                quoted.push_str(&format!("\\x{:02x}", u32::from(character)));
            }
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

fn is_plain_word(word: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte);
    !word.is_empty() && !word.starts_with('#') && word.bytes().all(is_plain)
}
