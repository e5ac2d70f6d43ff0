//! Where a mapping's members are in the text.

use std::ops::Range;

use crate::formats::{document::ValueType, lines};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A member on each line, nested by indentation.
    Block,
    /// Members with commas between them, after the brace at `open`.
    Flow { open: usize },
}

#[derive(Clone)]
pub struct Member {
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub content: Content,
    /// Whether it ends in YAML's `|` or `>` text, whose value depends on the line ends after it.
    pub ends_in_block_scalar: bool,
}

#[derive(Clone)]
pub enum Content {
    /// Without quotes or escapes.
    Scalar(String, ValueType),
    List,
    /// Also an alias that was not looked up.
    Mapping,
}

/// A member to add.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct NewMember<'a> {
    /// The missing parents and then the key, each quoted.
    pub names: Vec<Vec<u8>>,
    pub after_key: &'a [u8],
}

/// How members are added to one mapping.
pub struct Style<'a> {
    /// One level of indentation.
    pub step: &'a [u8],
    pub colon: &'a [u8],
    pub is_marked: bool,
}

/// Each of the sorted `members`, and how many of its parents the one before it has added.
pub fn with_shared_parents<'a>(
    members: &'a [NewMember<'a>],
) -> impl Iterator<Item = (&'a NewMember<'a>, usize)> {
    let parents = |member: &'a NewMember| &member.names[..member.names.len() - 1];
    members.iter().enumerate().map(move |(index, member)| {
        let earlier = members[..index].last().map_or(&[][..], parents);
        let pairs = earlier.iter().zip(parents(member));
        (
            member,
            pairs.take_while(|(left, right)| left == right).count(),
        )
    })
}

/// One level of indentation: that of the file's first indented key.
pub fn indentation_step(text: &[u8]) -> &[u8] {
    for line in lines::ranges(text) {
        let content = lines::skip_blanks(text, line.start);
        let is_key = !matches!(text[content..line.end], [] | [b'#' | b'-' | b'*', ..]);
        if content > line.start && is_key {
            return &text[line.start..content];
        }
    }
    b"  "
}
