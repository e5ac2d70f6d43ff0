//! Compares keys with the names in a nested file, however each splits the dots.

use std::collections::HashSet;

use super::{dotted_key, plain, spring};

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// Each part of a key is one name.
    Exact,
    /// `a.b` is the same as `b` inside `a`.
    Dotted,
    /// As `Dotted`, with Spring's relaxed names.
    Spring,
}

/// The keys that a file is parsed for.
pub struct Paths {
    pub spelling: Spelling,
    /// The ids of the keys, and of all that may be their parents.
    wanted: HashSet<String>,
}

/// A key, cut where a parent may end.
pub struct Steps {
    pub parts: Vec<String>,
    /// If the key ends in a logger's name, how many parts come before that.
    pub logger_start: Option<usize>,
}

impl Steps {
    pub fn is_logger(&self) -> bool {
        self.logger_start.is_some()
    }
}

impl Paths {
    pub fn new(spelling: Spelling, keys: &[&[String]]) -> Self {
        let mut paths = Self {
            spelling,
            wanted: HashSet::new(),
        };
        for key in keys {
            paths.wanted.extend(paths.lineage(key));
        }
        if spelling == Spelling::Spring {
            for condition in spring::CONDITIONS {
                paths.wanted.extend(paths.lineage(&[condition.to_owned()]));
            }
        }
        paths
    }

    /// What is the same for all spellings of a path.
    pub fn id(&self, names: &[String]) -> String {
        let joined = names.join(self.separator());
        let unquoted = || dotted_key::without_quotes(&joined);
        match self.spelling {
            Spelling::Exact => joined,
            Spelling::Dotted => {
                spring::without_plain_brackets(&dotted_key::without_colons(unquoted()))
            }
            Spelling::Spring => spring::relaxed(&unquoted()),
        }
    }

    /// The id of `names`, if they are a key or on the way to one.
    pub fn wanted_id(&self, names: &[String]) -> Option<String> {
        Some(self.id(names)).filter(|id| self.wanted.contains(id))
    }

    /// The ids of all that may be a parent of `key`, from the outermost, and then its own.
    pub fn lineage(&self, key: &[String]) -> Vec<String> {
        let id = self.id(key);
        let ends = id.match_indices(self.separator()).map(|(end, _)| end);
        let mut lineage: Vec<String> = ends.map(|end| id[..end].to_owned()).collect();
        lineage.push(id);
        lineage
    }

    pub fn steps(&self, key: &[String]) -> Steps {
        if self.spelling == Spelling::Exact {
            return Steps {
                parts: key.to_vec(),
                logger_start: None,
            };
        }
        let dotted = spring::without_brackets(&key.join("."));
        if let Some((prefix, _)) = spring::split_logger(&dotted) {
            return Steps {
                parts: dotted.split('.').map(str::to_owned).collect(),
                logger_start: Some(prefix.matches('.').count()),
            };
        }
        if let Some([start, category, setting]) = dotted_key::split_quarkus_category(&dotted) {
            let parts = start.split('.').chain([category, setting]);
            return Steps {
                parts: parts.map(dotted_key::without_quotes).collect(),
                logger_start: None,
            };
        }
        // The dots in `a.[b.c]` were taken for the ends of parts.
        let mut parts: Vec<String> = Vec::new();
        for part in key {
            match parts.last_mut() {
                Some(open) if is_open(open) => {
                    open.push('.');
                    open.push_str(part);
                }
                _ => parts.push(plain::unquote(part.as_bytes())),
            }
        }
        Steps {
            parts,
            logger_start: None,
        }
    }

    fn separator(&self) -> &'static str {
        match self.spelling {
            Spelling::Exact => "\0",
            Spelling::Dotted | Spelling::Spring => ".",
        }
    }
}

fn is_open(part: &str) -> bool {
    part.rfind('[') > part.rfind(']')
}
