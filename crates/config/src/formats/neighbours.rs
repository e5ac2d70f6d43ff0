//! Names a new key in the style of the keys beside it: nested, or as one name with dots.

use std::collections::{HashMap, HashSet};

use super::paths::{Spelling, Steps};

/// The names in one mapping or table.
#[derive(Default)]
pub struct Neighbours {
    names: HashSet<String>,
    /// Where each name starts, by its lower case.
    offsets: HashMap<String, usize>,
    /// The names with dots, by what comes before the first dot.
    dotted: HashMap<String, DottedName>,
    dotted_values: usize,
}

#[derive(Clone, Copy)]
enum DottedName {
    Value,
    Parent { parts: usize },
}

pub enum Naming {
    /// The missing parents, and then the key.
    Names(Vec<String>),
    /// A value has the name that a parent needs.
    Blocked,
    /// The name at this offset differs only in letter case, and the program may take the two for one.
    OtherCase(usize),
    /// The logger's name here is that of a mapping of other loggers. A longer name further out may be free.
    Outside,
}

impl Neighbours {
    pub fn note(&mut self, name: &str, offset: usize, is_parent: bool) {
        if !self.names.insert(name.to_owned()) {
            return;
        }
        self.offsets.insert(name.to_lowercase(), offset);
        let Some((first, _)) = name.split_once('.') else {
            return;
        };
        let dotted = if is_parent {
            let parts = name.split('.').count();
            DottedName::Parent { parts }
        } else {
            self.dotted_values += 1;
            DottedName::Value
        };
        self.dotted.insert(first.to_owned(), dotted);
    }

    /// How to name a key here, where its first `depth` parts lead.
    pub fn name(&self, steps: &Steps, depth: usize, spelling: Spelling) -> Naming {
        let rest = &steps.parts[depth..];
        let mut names = rest.to_vec();
        if let Some(start) = steps.logger_start {
            let logger = names.split_off(start.saturating_sub(depth));
            names.push(logger.join("."));
        }
        if spelling != Spelling::Exact {
            self.join_as_usual(&mut names);
        }
        if !self.names.contains(&names[0]) {
            // A package and a class may differ only in case.
            let is_loggers_name = steps.is_logger() && names.len() == 1;
            return match self.offsets.get(&names[0].to_lowercase()) {
                Some(&offset) if spelling != Spelling::Exact && !is_loggers_name => {
                    Naming::OtherCase(offset)
                }
                _ => Naming::Names(names),
            };
        }
        match &names[..] {
            [_] if steps.logger_start.is_some_and(|start| depth > start) => Naming::Outside,
            [name] if steps.logger_start == Some(depth) => Naming::Names(vec![format!("[{name}]")]),
            [_, _, ..] if spelling == Spelling::Spring && !steps.is_logger() => {
                Naming::Names(vec![names.join(".")])
            }
            _ => Naming::Blocked,
        }
    }

    /// Joins as many of the first `names` as the neighbours do.
    fn join_as_usual(&self, names: &mut Vec<String>) {
        let parents = names.len() - 1;
        // Whoever put a dot into a parent's name has said where the key splits.
        if names[..parents].iter().any(|name| name.contains('.')) {
            return;
        }
        let is_mostly_dotted = self.dotted_values > 0 && self.dotted_values * 2 >= self.names.len();
        let joined = match self.dotted.get(&names[0]) {
            Some(DottedName::Value) => names.len(),
            Some(DottedName::Parent { parts }) => parents.min(*parts).max(1),
            None if is_mostly_dotted => names.len(),
            None => 1,
        };
        let name = names[..joined].join(".");
        names.splice(..joined, [name]);
    }
}
