//! Adds and removes members of YAML's block mappings, by whole lines.

use super::mapping::{Addition, Layout, Mapping, Member, indentation_step};
use crate::formats::lines;

/// The mark is a space at the end of the key's line.
pub fn is_marked(text: &[u8], member: &Member) -> bool {
    text[..lines::end(text, member.key.end)].ends_with(b" ")
}

/// Adds to `mapping`, which is the value of `parent` or else the root.
pub fn add(
    text: &[u8],
    mapping: &Mapping,
    parent: Option<&Member>,
    addition: &Addition,
) -> Vec<u8> {
    let step = b" ".repeat(indentation_step(text).len());
    let (offset, mut indentation) = match (mapping.members.first(), parent) {
        (Some(first), _) => {
            let mut members = mapping.members.iter();
            let offset = match members.rfind(|member| !member.ends_in_block_scalar) {
                Some(last) => lines::next_start(text, last.value.end),
                None => lines::start(text, first.key.start),
            };
            (offset, lines::indentation(text, first.key.start).to_vec())
        }
        (None, Some(parent)) => (
            lines::next_start(text, parent.value.end),
            [lines::indentation(text, parent.key.start), &step].concat(),
        ),
        (None, None) => (text.len(), Vec::new()),
    };
    let mut added = Vec::new();
    for (index, name) in addition.names.iter().enumerate() {
        let is_parent = index + 1 < addition.names.len();
        let after_name = if is_parent { b":" } else { addition.after_key };
        let mut line = [&indentation, name, after_name].concat();
        if index == 0 && addition.is_marked {
            line.push(b' ');
        }
        added.push(line);
        indentation.extend(&step);
    }
    lines::insert(text, offset, &added)
}

/// Removes the selected member of each mapping of `path`. Comments on lines between them stay.
pub fn remove(text: &[u8], path: &[Mapping]) -> Vec<u8> {
    let blocks = path
        .iter()
        .take_while(|mapping| mapping.layout == Layout::Block);
    let members: Vec<&Member> = blocks.filter_map(Mapping::selected).collect();
    let mut removed = Vec::new();
    if let Some((innermost, parents)) = members.split_last() {
        removed.extend(parents.iter().map(|parent| parent.key.clone()));
        removed.push(innermost.key.start..innermost.value.end);
    }
    lines::remove(text, removed)
}
