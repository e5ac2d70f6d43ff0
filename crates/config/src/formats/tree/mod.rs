//! Edits nested mappings, for JSON and YAML alike. JSON's objects are written as YAML's flow mappings are.

mod block;
mod flow;
mod mapping;

use configurator_api::Scalar;

pub use self::mapping::{Content, Layout, Mapping, Member};
use super::{
    document::{Document, Occurrence},
    error::FormatError,
    lines,
};

/// What JSON and YAML write differently.
pub struct Syntax {
    /// Quotes a key or a value, given the layout of its mapping and the text that it replaces.
    pub quote: fn(&Scalar, Layout, &[u8]) -> String,
    pub needs_space_after_colon: bool,
}

pub struct Tree<'a> {
    text: &'a [u8],
    key: &'a [String],
    syntax: Syntax,
    /// The mappings on the way to the key, as far as they exist. Each holds the part of the key with its index.
    path: Vec<Mapping>,
    occurrence: Option<Occurrence>,
}

impl<'a> Tree<'a> {
    /// `path` starts with the root, and each further mapping is the selected member of the one before.
    pub fn new(
        text: &'a [u8],
        key: &'a [String],
        syntax: Syntax,
        path: Vec<Mapping>,
    ) -> Result<Self, FormatError> {
        let mut tree = Self {
            text,
            key,
            syntax,
            path,
            occurrence: None,
        };
        let Some(member) = tree.innermost().selected() else {
            return Ok(tree);
        };
        let line = lines::number(text, member.key.start);
        if tree.path.len() < key.len() {
            return Err(FormatError::NotAMapping { line });
        }
        let Content::Scalar(value, value_type) = &member.content else {
            return Err(FormatError::NotAScalar { line });
        };
        tree.occurrence = Some(Occurrence {
            after_key: member.key.end..member.value.end,
            value: value.clone(),
            value_type: *value_type,
        });
        Ok(tree)
    }

    fn innermost(&self) -> &Mapping {
        &self.path[self.path.len() - 1]
    }

    /// Whether the mapping at `depth` was there and empty before any key was added to it.
    fn needs_marks(&self, depth: usize) -> bool {
        let mapping = &self.path[depth];
        let is_marked = |member: &Member| match mapping.layout {
            Layout::Block => block::is_marked(self.text, member),
            Layout::Flow { .. } => flow::is_marked(self.text, member),
        };
        depth > 0 && mapping.members.iter().all(is_marked)
    }

    /// The colon of a new member, and the space after it unless the file is minified.
    fn colon(&self) -> &'static [u8] {
        let mut members = self.path.iter().flat_map(|mapping| &mapping.members);
        let is_minified = members
            .next_back()
            .is_some_and(|member| self.text[..member.value.start].ends_with(b":"));
        if is_minified && !self.syntax.needs_space_after_colon {
            b":"
        } else {
            b": "
        }
    }
}

impl Document for Tree<'_> {
    fn occurrences(&self) -> &[Occurrence] {
        self.occurrence.as_slice()
    }

    fn write_value(&self, value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let mapping = self.innermost();
        let Some(member) = mapping.selected() else {
            let quoted = (self.syntax.quote)(value, mapping.layout, b"");
            return Ok([self.colon(), quoted.as_bytes()].concat());
        };
        let quoted = (self.syntax.quote)(value, mapping.layout, &self.text[member.value.clone()]);
        let mut written = self.text[member.key.end..member.value.start].to_vec();
        let has_space = written.last().is_some_and(u8::is_ascii_whitespace);
        if self.syntax.needs_space_after_colon && !has_space {
            written.push(b' ');
        }
        written.extend(quoted.bytes());
        Ok(written)
    }

    fn add(&self, after_key: &[u8]) -> Result<Vec<u8>, FormatError> {
        let depth = self.path.len() - 1;
        let mapping = self.innermost();
        let missing = &self.key[depth..];
        if let Some(offset) = mapping.merge_key
            && missing.len() > 1
        {
            return Err(FormatError::Unsupported {
                line: lines::number(self.text, offset),
                cause: "adding the key's parent could hide a mapping that << merges in",
            });
        }
        let quote_name = |name: &String| {
            (self.syntax.quote)(&Scalar::Text(name.clone()), mapping.layout, b"").into_bytes()
        };
        let addition = mapping::Addition {
            names: missing.iter().map(quote_name).collect(),
            colon: self.colon(),
            after_key,
            is_marked: self.needs_marks(depth),
        };
        Ok(match mapping.layout {
            Layout::Block => {
                let parent = self.path[..depth].last().and_then(Mapping::selected);
                block::add(self.text, mapping, parent, &addition)
            }
            Layout::Flow { open } => flow::add(self.text, mapping, open, &addition),
        })
    }

    fn remove(&self, first: usize, kept_parents: usize) -> Vec<u8> {
        if first > 0 {
            return self.text.to_vec();
        }
        // The outermost mapping that loses a member.
        let mut depth = self.path.len() - 1;
        while depth > kept_parents && self.path[depth].members.len() == 1 {
            depth -= 1;
        }
        match self.path[depth].layout {
            Layout::Block => block::remove(self.text, &self.path[depth..]),
            Layout::Flow { open } => flow::remove(self.text, &self.path[depth], open),
        }
    }

    fn kept_parents(&self) -> usize {
        let is_kept = |&depth: &usize| {
            let members = &self.path[depth].members;
            let holds_list = members
                .iter()
                .any(|member| matches!(member.content, Content::List));
            self.needs_marks(depth) || holds_list
        };
        (0..self.path.len()).rfind(is_kept).unwrap_or(0)
    }
}
