//! Edits nested mappings, for JSON and YAML alike. JSON's objects are written as YAML's flow mappings are.

mod block;
mod flow;
mod index;
mod mapping;
mod place;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use configurator_api::Scalar;

use self::index::{Mapping, MemberId, Node};
pub use self::{
    flow::Braces,
    index::{Index, Problem, Wanted},
    mapping::{Content, Layout, Member, NewMember, Style},
};
use super::{
    document::{Addition, Document, Found, Occurrence, Removal},
    error::FormatError,
    lines,
    paths::Spelling,
    splice::{self, Splice},
    spring,
};

/// Starts the document for keys that a Spring profile sets too. The undo knows the document by this line.
const OVERRIDES_HEADER: &[u8] = b"--- # Added by Configurator, to override every profile.";

/// The indices of some members of each mapping.
type MembersByMapping = BTreeMap<usize, BTreeSet<usize>>;

/// What JSON and YAML write differently.
pub struct Syntax {
    /// Quotes a key or a value, given the layout of its mapping and the text that it replaces.
    pub quote: fn(&Scalar, Layout, &[u8]) -> String,
    pub needs_space_after_colon: bool,
}

pub struct Tree<'a> {
    text: &'a [u8],
    syntax: Syntax,
    index: Index,
    /// For each mapping, whether it was there and empty before any key was added to it.
    needs_marks: Vec<bool>,
    /// For each mapping, how many of its parents and itself cannot have been added for a key.
    kept_parents: Vec<usize>,
    /// The documents that count only under some Spring profiles.
    conditional: BTreeSet<usize>,
    /// Whether no document has anything in it.
    is_empty: bool,
}

impl<'a> Tree<'a> {
    pub fn new(text: &'a [u8], syntax: Syntax, index: Index) -> Self {
        let mut needs_marks = Vec::new();
        let mut kept_parents = Vec::new();
        for mapping in &index.mappings {
            let is_marked = |member: &Member| match mapping.layout {
                Layout::Block => block::is_marked(text, member),
                Layout::Flow { .. } => flow::is_marked(text, member),
            };
            let is_list = |member: &Member| matches!(member.content, Content::List);
            let is_all_marked = mapping.parent.is_some() && mapping.members.iter().all(is_marked);
            needs_marks.push(is_all_marked);
            kept_parents.push(match mapping.parent {
                _ if is_all_marked || mapping.members.iter().any(is_list) => mapping.names.len(),
                Some(parent) => kept_parents[parent.mapping],
                None => 0,
            });
        }
        let is_bare =
            |mapping: &Mapping| mapping.members.is_empty() && mapping.layout == Layout::Block;
        Self {
            text,
            syntax,
            needs_marks,
            kept_parents,
            conditional: conditional_documents(&index),
            is_empty: index.mappings.iter().all(is_bare),
            index,
        }
    }

    fn is_conditional(&self, node: &Node) -> bool {
        self.conditional.contains(&self.index.document_of(node))
    }

    fn layout(&self, mapping: Option<usize>) -> Layout {
        mapping.map_or(Layout::Block, |mapping| self.index.mappings[mapping].layout)
    }

    /// The colon of a new member of `mapping`, and the space after it unless the file is minified.
    fn colon(&self, mapping: Option<usize>) -> &'static [u8] {
        let model = mapping.and_then(|mapping| {
            let mapping = &self.index.mappings[mapping];
            let parent = mapping.parent.map(|parent| self.index.member(parent));
            mapping.members.last().or(parent)
        });
        let is_minified =
            model.is_some_and(|member| self.text[..member.value.start].ends_with(b":"));
        if is_minified && !self.syntax.needs_space_after_colon {
            b":"
        } else {
            b": "
        }
    }

    fn add_to(
        &self,
        id: usize,
        added: &[NewMember],
        style: &Style,
    ) -> Result<Vec<Splice>, FormatError> {
        let text = self.text;
        let mapping = &self.index.mappings[id];
        let members = &mapping.members;
        if let Some(offset) = mapping.merge_key
            && added.iter().any(|member| member.names.len() > 1)
        {
            let cause = "adding the key's parent could hide a mapping that << merges in";
            return Err(lines::unsupported(text, offset, cause));
        }
        Ok(match mapping.layout {
            Layout::Block => {
                let parent = mapping.parent.map(|parent| self.index.member(parent));
                vec![block::add(text, members, parent, added, style)]
            }
            Layout::Flow { open } => Braces {
                text,
                open,
                members,
            }
            .add(added, style),
        })
    }

    fn add_document(&self, added: &[NewMember], style: &Style) -> Result<Splice, FormatError> {
        let text = self.text;
        let last_root = self
            .index
            .documents
            .last()
            .map(|root| &self.index.mappings[root.mapping]);
        let last_member = last_root.and_then(|root| root.members.last());
        if !text.ends_with(b"\n") && last_member.is_some_and(|member| member.ends_in_block_scalar) {
            let cause = "a new line would change the | or > text that ends the file; end the file with a line break";
            return Err(lines::unsupported(text, text.len(), cause));
        }
        let mut lines = block::write(added, 0, style);
        lines.insert(0, OVERRIDES_HEADER.to_vec());
        Ok(Splice::insert_lines(text, text.len(), &lines))
    }

    /// The members that go, by their mapping, and the mappings that go with their last member.
    fn removed_members(
        &self,
        removals: &[Removal],
    ) -> Result<(MembersByMapping, BTreeSet<MemberId>), FormatError> {
        let mut removed = MembersByMapping::new();
        let mut kept_parents = vec![0; self.index.mappings.len()];
        for removal in removals {
            let values = self.values(removal.key)?;
            let common = values.into_iter().filter(|node| !self.is_conditional(node));
            for Node { member, .. } in common.skip(removal.first) {
                removed
                    .entry(member.mapping)
                    .or_default()
                    .insert(member.index);
                kept_parents[member.mapping] =
                    kept_parents[member.mapping].max(removal.kept_parents);
            }
        }
        let mut emptied = BTreeSet::new();
        // A mapping comes after its parent.
        for (id, mapping) in self.index.mappings.iter().enumerate().rev() {
            let is_emptied = removed
                .get(&id)
                .is_some_and(|gone| gone.len() == mapping.members.len());
            if let Some(parent) = mapping.parent
                && is_emptied
                && mapping.names.len() > kept_parents[id]
            {
                removed
                    .entry(parent.mapping)
                    .or_default()
                    .insert(parent.index);
                kept_parents[parent.mapping] = kept_parents[parent.mapping].max(kept_parents[id]);
                emptied.insert(parent);
            }
        }
        Ok((removed, emptied))
    }
}

fn conditional_documents(index: &Index) -> BTreeSet<usize> {
    if index.paths.spelling != Spelling::Spring || index.documents.len() == 1 {
        return BTreeSet::new();
    }
    let ids = spring::CONDITIONS.map(spring::relaxed);
    let nodes = ids.iter().flat_map(|id| index.nodes(id));
    // `spring.profiles` is a condition, but the mapping with `spring.profiles.active` is not.
    let conditions = nodes.filter(|node| node.inner.is_none());
    conditions.map(|node| index.document_of(node)).collect()
}

impl Document for Tree<'_> {
    fn find(&self, key: &[String]) -> Result<Found, FormatError> {
        let mut found = Found::default();
        for node in self.values(key)? {
            let member = self.index.member(node.member);
            found.is_overridden = self.is_conditional(node);
            if let Content::Scalar(value, value_type) = &member.content
                && !found.is_overridden
            {
                found.occurrences.push(Occurrence {
                    after_key: member.key.end..member.value.end,
                    value: value.clone(),
                    value_type: *value_type,
                });
            }
        }
        if found.effective().is_none() {
            let mapping = match self.place(key) {
                Ok(place) => place.mapping,
                Err(error @ FormatError::NotAMapping { .. }) => return Err(error),
                // The key is absent all the same, and an attempt to add it gives the cause.
                Err(_) => None,
            };
            found.kept_parents = mapping.map_or(0, |mapping| self.kept_parents[mapping]);
        }
        Ok(found)
    }

    fn write_value(&self, key: &[String], value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let last = self.values(key)?.pop();
        let Some(node) = last.filter(|node| !self.is_conditional(node)) else {
            let mapping = self.place(key)?.mapping;
            let quoted = (self.syntax.quote)(value, self.layout(mapping), b"");
            return Ok([self.colon(mapping), quoted.as_bytes()].concat());
        };
        let member = self.index.member(node.member);
        let layout = self.layout(Some(node.member.mapping));
        let quoted = (self.syntax.quote)(value, layout, &self.text[member.value.clone()]);
        let mut written = self.text[member.key.end..member.value.start].to_vec();
        let has_space = written.last().is_some_and(u8::is_ascii_whitespace);
        if self.syntax.needs_space_after_colon && !has_space {
            written.push(b' ');
        }
        written.extend(quoted.bytes());
        Ok(written)
    }

    fn add(&self, additions: &[Addition]) -> Result<Vec<Splice>, FormatError> {
        // Where mappings end at one offset, the innermost gets its members first. A new document comes last.
        let mut by_mapping: BTreeMap<Reverse<Option<usize>>, Vec<NewMember>> = BTreeMap::new();
        for Addition { key, after_key } in additions {
            let place = self.place(key)?;
            let layout = self.layout(place.mapping);
            let quote = |name| (self.syntax.quote)(&Scalar::Text(name), layout, b"").into_bytes();
            let names = place.names.into_iter().map(quote).collect();
            let added = by_mapping.entry(Reverse(place.mapping)).or_default();
            added.push(NewMember { names, after_key });
        }
        let step = mapping::indentation_step(self.text);
        let mut splices = Vec::new();
        for (Reverse(mapping), mut added) in by_mapping {
            added.sort();
            let style = Style {
                step,
                colon: self.colon(mapping),
                is_marked: mapping.is_some_and(|mapping| self.needs_marks[mapping]),
            };
            match mapping {
                Some(mapping) => splices.extend(self.add_to(mapping, &added, &style)?),
                None => splices.push(self.add_document(&added, &style)?),
            }
        }
        Ok(splices)
    }

    fn remove(&self, removals: &[Removal]) -> Result<Vec<Splice>, FormatError> {
        let text = self.text;
        let (removed, emptied) = self.removed_members(removals)?;
        let mut splices = Vec::new();
        let mut line_ranges = Vec::new();
        // The members that hold an emptied block. Only their keys' lines go, so that comments within them stay.
        let mut block_parents = BTreeSet::new();
        for (&id, indices) in removed.iter().rev() {
            let mapping = &self.index.mappings[id];
            let members = &mapping.members;
            if let Layout::Flow { open } = mapping.layout {
                if !mapping
                    .parent
                    .is_some_and(|parent| emptied.contains(&parent))
                {
                    splices.extend(
                        Braces {
                            text,
                            open,
                            members,
                        }
                        .remove(indices),
                    );
                }
                continue;
            }
            block_parents.extend(mapping.parent);
            for &index in indices {
                let Member { key, value, .. } = &members[index];
                let is_parent = block_parents.contains(&MemberId { mapping: id, index });
                line_ranges.push(key.start..if is_parent { key.end } else { value.end });
            }
            let start = self.index.documents[mapping.document].offset;
            let is_emptied_root = mapping.parent.is_none() && indices.len() == members.len();
            if is_emptied_root && text[start..].starts_with(OVERRIDES_HEADER) {
                line_ranges.push(start..start);
            }
        }
        splices.extend(splice::delete_lines(text, line_ranges));
        Ok(splices)
    }
}
