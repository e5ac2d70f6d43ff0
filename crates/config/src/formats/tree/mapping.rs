//! Where a mapping's members are in the text.

use std::ops::Range;

use crate::formats::{document::ValueType, error::FormatError, lines};

pub struct Mapping {
    pub layout: Layout,
    pub members: Vec<Member>,
    /// The index of the member that the key names.
    pub selected: Option<usize>,
    /// Where YAML's `<<` is, if the mapping has one.
    pub merge_key: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// A member on each line, nested by indentation.
    Block,
    /// Members with commas between them, after the brace at `open`.
    Flow { open: usize },
}

pub struct Member {
    pub key: Range<usize>,
    pub value: Range<usize>,
    pub content: Content,
    /// Whether it ends in YAML's `|` or `>` text, whose value depends on the line ends after it.
    pub ends_in_block_scalar: bool,
}

pub enum Content {
    /// Without quotes or escapes.
    Scalar(String, ValueType),
    List,
    /// Also an alias that was not looked up.
    Mapping,
}

/// A member to add.
pub struct Addition<'a> {
    /// The missing parents and then the key, each quoted.
    pub names: Vec<Vec<u8>>,
    pub colon: &'a [u8],
    pub after_key: &'a [u8],
    pub is_marked: bool,
}

impl Mapping {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            members: Vec::new(),
            selected: None,
            merge_key: None,
        }
    }

    pub fn selected(&self) -> Option<&Member> {
        self.members.get(self.selected?)
    }

    /// Selects the member that is pushed next, whose key is at `offset`.
    pub fn select_next(&mut self, text: &[u8], offset: usize) -> Result<(), FormatError> {
        if let Some(first) = self.selected() {
            return Err(lines::duplicate_error(text, first.key.start, offset));
        }
        self.selected = Some(self.members.len());
        Ok(())
    }
}

/// One level of indentation: that of the file's first indented key.
pub fn indentation_step(text: &[u8]) -> &[u8] {
    for line in lines::ranges(text) {
        let content = lines::skip_blanks(text, line.start);
        if content > line.start && !matches!(text[content..line.end], [] | [b'#' | b'-', ..]) {
            return &text[line.start..content];
        }
    }
    b"  "
}
