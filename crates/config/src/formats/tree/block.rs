//! Adds members to YAML's block mappings, by whole lines.

use super::mapping::{Member, NewMember, Style, with_shared_parents};
use crate::formats::{lines, splice::Splice};

/// The mark is a space at the end of the key's line.
pub fn is_marked(text: &[u8], member: &Member) -> bool {
    text[..lines::end(text, member.key.end)].ends_with(b" ")
}

/// Adds to the mapping of `members`, which is the value of `parent` or else a root.
pub fn add(
    text: &[u8],
    members: &[Member],
    parent: Option<&Member>,
    added: &[NewMember],
    style: &Style,
) -> Splice {
    let (offset, indentation) = match (members.first(), parent) {
        (Some(first), _) => {
            let offset = match members.iter().rfind(|member| !member.ends_in_block_scalar) {
                Some(last) => lines::next_start(text, last.value.end),
                None => lines::start(text, first.key.start),
            };
            (offset, lines::indentation(text, first.key.start).len())
        }
        (None, Some(parent)) => (
            lines::next_start(text, parent.value.end),
            lines::indentation(text, parent.key.start).len() + style.step.len(),
        ),
        (None, None) => (text.len(), 0),
    };
    Splice::insert_lines(text, offset, &write(added, indentation, style))
}

/// The lines of the `added` members.
pub fn write(added: &[NewMember], indentation: usize, style: &Style) -> Vec<Vec<u8>> {
    let mut lines = Vec::new();
    for (member, shared) in with_shared_parents(added) {
        for (depth, name) in member.names.iter().enumerate().skip(shared) {
            let is_parent = depth + 1 < member.names.len();
            let mut line = b" ".repeat(indentation + depth * style.step.len());
            line.extend(name);
            line.extend(if is_parent { b":" } else { member.after_key });
            if depth == 0 && style.is_marked {
                line.push(b' ');
            }
            lines.push(line);
        }
    }
    lines
}
