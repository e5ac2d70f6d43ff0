//! Steps over the conditions and loops that a shell's file of variables may have, as those in /etc/default do.

use super::env;
use crate::formats::{error::FormatError, lines};

const OPENERS: [&str; 5] = ["case", "for", "if", "until", "while"];
const CLOSERS: [&str; 3] = ["done", "esac", "fi"];
const TESTS: [&str; 3] = ["[", "[[", "test"];
/// Words that another command follows.
const LEADERS: [&str; 3] = ["do", "else", "then"];

/// Where the condition or loop ends that starts on the line at `offset`, if one does.
pub fn command_end(text: &[u8], offset: usize) -> Result<Option<usize>, FormatError> {
    let end = lines::end(text, offset);
    let line = lines::decode(&text[offset..end]);
    let first_word = line.split_whitespace().next().unwrap_or_default();
    if TESTS.contains(&first_word) && (line.contains("&&") || line.contains("||")) {
        return Ok((!line.ends_with(['\\', '{', '(', '&', '|'])).then_some(end));
    }
    if !OPENERS.contains(&first_word) {
        return Ok(None);
    }
    let rest = &text[offset..];
    let mut depth = 0_usize;
    for line in lines::ranges(rest) {
        for name in command_names(&lines::decode(&rest[line.clone()])) {
            if OPENERS.contains(&name) {
                depth += 1;
            } else if CLOSERS.contains(&name) {
                depth = depth.saturating_sub(1);
            }
        }
        if depth == 0 {
            return Ok(Some(offset + line.end));
        }
    }
    Err(lines::syntax_error(
        text,
        offset,
        "a condition or a loop is not closed",
    ))
}

fn command_names(line: &str) -> impl Iterator<Item = &str> {
    let commands = line
        .split(';')
        .take_while(|command| !command.trim_start().starts_with('#'));
    commands.filter_map(|command| {
        command
            .split_whitespace()
            .find(|word| !LEADERS.contains(word))
    })
}

/// The names in `command` that it may assign to: all but those that it only reads, after a `$`.
pub fn variables(command: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = command.split(|byte| !env::is_name_byte(byte) && !b"${".contains(byte));
    words.filter(|word| env::is_name(word))
}
