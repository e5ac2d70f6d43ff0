//! Adds and removes members between braces.
//!
//! A member is added right after the last value or the opening brace, so the space before the closing brace never
//! changes, and removing added members in any order gives the text back.

use super::mapping::{Addition, Mapping, Member, indentation_step};
use crate::formats::lines;

/// The mark is a space before the colon.
pub fn is_marked(text: &[u8], member: &Member) -> bool {
    text[member.key.end..].starts_with(b" ")
}

pub fn add(text: &[u8], mapping: &Mapping, open: usize, addition: &Addition) -> Vec<u8> {
    let indentation = member_indentation(text, mapping, open);
    let mut added = Vec::new();
    let mut offset = open + 1;
    if let Some(last) = mapping.members.last() {
        offset = last.value.end;
        added.push(b',');
        if indentation.is_none() && addition.colon.ends_with(b" ") {
            added.push(b' ');
        }
    }

    let step = indentation_step(text);
    let line_break = |depth: usize| match &indentation {
        Some(indentation) => [lines::line_end(text), indentation, &step.repeat(depth)].concat(),
        None => Vec::new(),
    };
    let parents = addition.names.len() - 1;
    for (depth, name) in addition.names.iter().enumerate() {
        added.extend(line_break(depth));
        added.extend(name);
        if depth == 0 && addition.is_marked {
            added.push(b' ');
        }
        if depth < parents {
            added.extend(addition.colon);
            added.push(b'{');
        }
    }
    added.extend(addition.after_key);
    for depth in (0..parents).rev() {
        added.extend(line_break(depth));
        added.push(b'}');
    }
    lines::splice(text, offset..offset, &added)
}

/// The indentation of a new member, or `None` if members do not start lines of their own.
fn member_indentation(text: &[u8], mapping: &Mapping, open: usize) -> Option<Vec<u8>> {
    match mapping.members.last() {
        Some(last) => {
            let indentation = lines::indentation(text, last.key.start);
            let line_start = lines::start(text, last.key.start);
            if line_start + indentation.len() == last.key.start {
                return Some(indentation.to_vec());
            }
            None
        }
        None if lines::end(text, open) == open + 1 => {
            Some([lines::indentation(text, open), indentation_step(text)].concat())
        }
        None => None,
    }
}

/// Removes the selected member and one comma.
pub fn remove(text: &[u8], mapping: &Mapping, open: usize) -> Vec<u8> {
    let Some(index) = mapping.selected else {
        return text.to_vec();
    };
    let member = &mapping.members[index];
    let previous = mapping.members[..index].last();
    let next = mapping.members.get(index + 1);
    let with_separator = match (previous, next) {
        (Some(previous), _) => previous.value.end..member.key.start,
        (None, Some(next)) => member.value.end..next.key.start,
        (None, None) => open + 1..member.key.start,
    };
    let mut removed = member.key.start..member.value.end;
    let separator = text[with_separator.clone()].trim_ascii();
    let has_trailing_comma = text[removed.end..].trim_ascii_start().starts_with(b",");
    if separator == b"," || (separator.is_empty() && !has_trailing_comma) {
        removed.start = removed.start.min(with_separator.start);
        removed.end = removed.end.max(with_separator.end);
    } else if has_trailing_comma {
        // YAML allows a comma after the last member, and comments between members, which stay.
        removed.end = text.len() - text[removed.end..].trim_ascii_start().len() + 1;
    }
    lines::splice(text, removed, b"")
}
