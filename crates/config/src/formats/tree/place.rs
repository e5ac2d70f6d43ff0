//! Finds the members that a key names, or the place for a new one.

use std::cmp::Reverse;

use super::{
    Tree,
    index::{Node, Problem},
    mapping::{Content, Layout},
};
use crate::formats::{
    error::FormatError,
    lines,
    neighbours::{Naming, Neighbours},
    paths::{Spelling, Steps},
};

pub struct Place {
    /// `None` stands for a new document at the end of the file.
    pub mapping: Option<usize>,
    /// The missing parents, and then the key.
    pub names: Vec<String>,
}

impl Tree<'_> {
    /// The single values that `key` names, in order and under any profile.
    pub(super) fn values(&self, key: &[String]) -> Result<Vec<&Node>, FormatError> {
        let index = &self.index;
        let mut lineage = index.paths.lineage(key);
        let nodes = index.nodes(&lineage.pop().unwrap_or_default());
        let parents = lineage.iter().flat_map(|id| index.nodes(id));
        let parents = parents.filter(|node| node.inner.is_some() || !self.is_scalar(node));
        for node in parents.chain(nodes) {
            self.check(node)?;
        }

        let values: Vec<&Node> = nodes.iter().filter(|node| self.is_scalar(node)).collect();
        // A logger may have a level of its own beside the mapping of its children.
        let is_logger = index.paths.steps(key).is_logger();
        let is_in_the_way = |node: &&Node| !is_logger || node.inner.is_none();
        if let (None, Some(node)) = (values.first(), nodes.iter().find(is_in_the_way)) {
            let line = lines::number(self.text, self.key_start(node));
            return Err(FormatError::NotAScalar { line });
        }
        for pair in values.windows(2) {
            // For Spring, a later document overrides an earlier one.
            if !self.is_spring() || index.document_of(pair[0]) == index.document_of(pair[1]) {
                let [first, second] = [pair[0], pair[1]].map(|node| self.key_start(node));
                return Err(lines::duplicate_error(self.text, first, second));
            }
        }
        Ok(values)
    }

    fn check(&self, node: &Node) -> Result<(), FormatError> {
        let offset = self.key_start(node);
        match node.problem {
            None => Ok(()),
            Some(Problem::Repeats(first)) => Err(lines::duplicate_error(self.text, first, offset)),
            Some(Problem::Unsupported(cause)) => Err(lines::unsupported(self.text, offset, cause)),
        }
    }

    /// Where `key` goes, which is absent or overridden by a profile.
    pub(super) fn place(&self, key: &[String]) -> Result<Place, FormatError> {
        let steps = self.index.paths.steps(key);
        let last_value = self.values(key)?.pop();
        let first_document = last_value.map_or(0, |node| self.index.document_of(node) + 1);

        let mut parents = self.parents(&steps);
        parents.retain(|&(_, mapping)| {
            let document = self.index.mappings[mapping].document;
            document >= first_document && self.takes_new_keys(document)
        });
        let document_of = |mapping: usize| self.index.mappings[mapping].document;
        parents.sort_by_key(|&(depth, mapping)| (Reverse(depth), document_of(mapping)));
        if let [(depth, first), (other_depth, second), ..] = parents[..]
            && !self.is_spring()
            && depth == other_depth
            && document_of(first) != document_of(second)
        {
            let offset = self.index.documents[document_of(second)].offset;
            let cause = "another document starts here, and the new key could belong to either; add the key to one of them";
            return Err(lines::unsupported(self.text, offset, cause));
        }

        let spelling = self.index.paths.spelling;
        for (depth, mapping) in parents {
            match self.index.mappings[mapping]
                .neighbours
                .name(&steps, depth, spelling)
            {
                Naming::Names(names) if !self.is_in_list(&steps, depth) => {
                    let mapping = Some(mapping);
                    return Ok(Place { mapping, names });
                }
                Naming::Outside => {}
                Naming::OtherCase(offset) => {
                    return Err(lines::other_case_error(self.text, offset));
                }
                _ => return Err(self.not_a_mapping(key)),
            }
        }
        match Neighbours::default().name(&steps, 0, spelling) {
            Naming::Names(names) if self.is_spring() => Ok(Place {
                mapping: None,
                names,
            }),
            _ => Err(self.not_a_mapping(key)),
        }
    }

    /// Each mapping that could hold the key, and how many of the key's steps lead to it.
    fn parents(&self, steps: &Steps) -> Vec<(usize, usize)> {
        let roots = self.index.documents.iter();
        let mut parents: Vec<_> = roots.map(|root| (0, root.mapping)).collect();
        for depth in 1..steps.parts.len() {
            let nodes = self
                .index
                .nodes(&self.index.paths.id(&steps.parts[..depth]));
            parents.extend(nodes.iter().filter_map(|node| Some((depth, node.inner?))));
        }
        parents
    }

    /// Whether a list is on the way to the key, after its first `depth` steps.
    fn is_in_list(&self, steps: &Steps, depth: usize) -> bool {
        let lineage = self.index.paths.lineage(&steps.parts);
        let mut nodes = lineage
            .iter()
            .skip(depth)
            .flat_map(|id| self.index.nodes(id));
        nodes.any(|node| matches!(self.index.member(node.member).content, Content::List))
    }

    /// An empty document, as after a final `---`, gets a key only if there is no other.
    fn takes_new_keys(&self, document: usize) -> bool {
        let root = &self.index.mappings[self.index.documents[document].mapping];
        if root.members.is_empty() && root.layout == Layout::Block {
            return self.is_empty && document + 1 == self.index.documents.len();
        }
        !self.conditional.contains(&document)
    }

    fn not_a_mapping(&self, key: &[String]) -> FormatError {
        let lineage = self.index.paths.lineage(key);
        let mut nodes = lineage.iter().rev().flat_map(|id| self.index.nodes(id));
        let in_the_way = nodes.find(|node| node.inner.is_none());
        let offset = in_the_way.map_or(0, |node| self.key_start(node));
        let line = lines::number(self.text, offset);
        FormatError::NotAMapping { line }
    }

    fn is_spring(&self) -> bool {
        self.index.paths.spelling == Spelling::Spring
    }

    fn is_scalar(&self, node: &Node) -> bool {
        matches!(self.index.member(node.member).content, Content::Scalar(..))
    }

    fn key_start(&self, node: &Node) -> usize {
        self.index.member(node.member).key.start
    }
}
