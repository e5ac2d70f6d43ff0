//! The mappings on the way to the keys, as a parser finds them.

use std::collections::HashMap;

use super::mapping::{Content, Layout, Member};
use crate::formats::{
    error::{FormatError, MAX_MEMBERS},
    neighbours::Neighbours,
    paths::Paths,
};

pub struct Index {
    pub paths: Paths,
    pub mappings: Vec<Mapping>,
    pub documents: Vec<Root>,
    /// The members that are a key or on the way to one, by the id of their path.
    nodes: HashMap<String, Vec<Node>>,
    members: usize,
}

/// The start of a document.
pub struct Root {
    pub mapping: usize,
    pub offset: usize,
}

pub struct Mapping {
    pub layout: Layout,
    pub members: Vec<Member>,
    pub neighbours: Neighbours,
    /// The names that lead to it.
    pub names: Vec<String>,
    pub parent: Option<MemberId>,
    pub document: usize,
    /// Where YAML's `<<` is, if the mapping has one.
    pub merge_key: Option<usize>,
    /// Where the key starts of each member that is a node.
    node_keys: HashMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MemberId {
    pub mapping: usize,
    pub index: usize,
}

pub struct Node {
    pub member: MemberId,
    /// The mapping that it holds.
    pub inner: Option<usize>,
    pub problem: Option<Problem>,
}

/// Why no key can be edited in or under a member.
#[derive(Clone, Copy)]
pub enum Problem {
    /// Its mapping has the same name earlier, at this offset.
    Repeats(usize),
    Unsupported(&'static str),
}

/// What a parser found of a member that is a key or on the way to one.
pub struct Wanted {
    pub id: String,
    pub inner: Option<usize>,
    pub problem: Option<Problem>,
}

impl Index {
    pub fn new(paths: Paths) -> Self {
        Self {
            paths,
            mappings: Vec::new(),
            documents: Vec::new(),
            nodes: HashMap::new(),
            members: 0,
        }
    }

    /// Starts a document at `offset`, and gives the index of its mapping.
    pub fn open_root(&mut self, layout: Layout, offset: usize) -> Result<usize, FormatError> {
        self.count_member()?;
        let mapping = self.mappings.len();
        self.documents.push(Root { mapping, offset });
        Ok(self.open(layout, Vec::new(), None))
    }

    /// Starts the mapping that the next member of `outer` holds, which is called `name`.
    pub fn open_inner(&mut self, layout: Layout, outer: usize, name: &str) -> usize {
        let parent = MemberId {
            mapping: outer,
            index: self.mappings[outer].members.len(),
        };
        self.open(layout, self.names(outer, name), Some(parent))
    }

    fn open(&mut self, layout: Layout, names: Vec<String>, parent: Option<MemberId>) -> usize {
        self.mappings.push(Mapping {
            layout,
            members: Vec::new(),
            neighbours: Neighbours::default(),
            names,
            parent,
            document: self.documents.len() - 1,
            merge_key: None,
            node_keys: HashMap::new(),
        });
        self.mappings.len() - 1
    }

    /// The id of the member `name` of `mapping`, if that is a key or on the way to one.
    pub fn wanted_id(&self, mapping: usize, name: &str) -> Option<String> {
        self.paths.wanted_id(&self.names(mapping, name))
    }

    fn names(&self, mapping: usize, name: &str) -> Vec<String> {
        [&self.mappings[mapping].names[..], &[name.to_owned()]].concat()
    }

    pub fn push(
        &mut self,
        mapping: usize,
        name: &str,
        member: Member,
        wanted: Option<Wanted>,
    ) -> Result<(), FormatError> {
        self.count_member()?;
        let index = self.mappings[mapping].members.len();
        let outer = &mut self.mappings[mapping];
        if let Some(Wanted { id, inner, problem }) = wanted {
            let earlier = outer.node_keys.insert(name.to_owned(), member.key.start);
            self.nodes.entry(id).or_default().push(Node {
                member: MemberId { mapping, index },
                inner,
                problem: earlier.map(Problem::Repeats).or(problem),
            });
        }
        let is_parent = matches!(member.content, Content::Mapping);
        outer.neighbours.note(name, member.key.start, is_parent);
        outer.members.push(member);
        Ok(())
    }

    fn count_member(&mut self) -> Result<(), FormatError> {
        self.members += 1;
        if self.members > MAX_MEMBERS {
            return Err(FormatError::TooManyMembers);
        }
        Ok(())
    }

    /// Gives `problem` to each node whose key starts at an offset for which `applies` holds.
    pub fn flag(&mut self, problem: Problem, applies: impl Fn(usize) -> bool) {
        for node in self.nodes.values_mut().flatten() {
            let MemberId { mapping, index } = node.member;
            if applies(self.mappings[mapping].members[index].key.start) {
                node.problem.get_or_insert(problem);
            }
        }
    }

    pub fn nodes(&self, id: &str) -> &[Node] {
        self.nodes.get(id).map_or(&[], Vec::as_slice)
    }

    pub fn member(&self, id: MemberId) -> &Member {
        &self.mappings[id.mapping].members[id.index]
    }

    pub fn document_of(&self, node: &Node) -> usize {
        self.mappings[node.member.mapping].document
    }
}
