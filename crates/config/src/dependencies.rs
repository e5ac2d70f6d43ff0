//! Which inputs a template, a file, an action or a whole service reads.

use std::{collections::BTreeSet, sync::Arc};

/// The inputs that rendering may read. Where a template's text does not tell, this holds more and never less.
///
/// It is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dependencies {
    parameters: Members,
    sources: Members,
    pod: bool,
    process: bool,
    revision: bool,
    env: bool,
}

impl Dependencies {
    /// The variables that every template can read.
    pub(super) const VARIABLES: [&str; 6] =
        ["parameters", "process", "pod", "sources", "env", "revision"];

    /// Whether it reads the parameter, by its name or through its family. For `log.*`, whether it reads any member.
    pub fn reads_parameter(&self, name: &str) -> bool {
        self.parameters.any(|key| key_reads_parameter(key, name))
    }

    pub fn reads_any_parameter(&self) -> bool {
        self.parameters != Members::None
    }

    pub fn reads_source(&self, name: &str) -> bool {
        self.sources.any(|key| key == name)
    }

    pub fn reads_pod(&self) -> bool {
        self.pod
    }

    pub fn reads_process(&self) -> bool {
        self.process
    }

    pub fn reads_revision(&self) -> bool {
        self.revision
    }

    /// Whether it reads the sidecar's own environment, as `env.NAME`.
    #[cfg(test)]
    pub fn reads_env(&self) -> bool {
        self.env
    }

    /// Records a read of `variable.member`, or without a member of all of `variable`.
    pub(super) fn add(&mut self, variable: &str, member: Option<&str>) {
        match variable {
            "parameters" => self.parameters.add(member),
            "sources" => self.sources.add(member),
            "pod" => self.pod = true,
            "process" => self.process = true,
            "revision" => self.revision = true,
            "env" => self.env = true,
            // `value`, `key` and the like come with the action or the file that is being rendered.
            _ => {}
        }
    }

    pub(super) fn union<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut union = Self::default();
        for part in parts {
            union.merge(part);
        }
        union
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.parameters.merge(&other.parameters);
        self.sources.merge(&other.sources);
        self.pod |= other.pod;
        self.process |= other.process;
        self.revision |= other.revision;
        self.env |= other.env;
    }
}

/// Whether `parameters[key]` can depend on the parameter or family `name`.
fn key_reads_parameter(key: &str, name: &str) -> bool {
    if let Some(rest) = name.strip_prefix(key) {
        return rest.is_empty() || rest.starts_with('.');
    }
    match name.strip_suffix('*') {
        Some(family) => key.starts_with(family),
        None => false,
    }
}

/// The members of `parameters` or of `sources` that are read.
#[derive(Clone, Debug, Default, PartialEq)]
enum Members {
    #[default]
    None,
    Named(Arc<BTreeSet<String>>),
    All,
}

impl Members {
    fn any(&self, matches: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::None => false,
            Self::Named(keys) => keys.iter().any(|key| matches(key)),
            Self::All => true,
        }
    }

    fn add(&mut self, member: Option<&str>) {
        match member {
            Some(key) => self.merge(&Self::Named(Arc::new([key.to_owned()].into()))),
            None => *self = Self::All,
        }
    }

    fn merge(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::All, _) | (_, Self::None) => {}
            (Self::None, _) | (_, Self::All) => *self = other.clone(),
            (Self::Named(keys), Self::Named(more)) => {
                Arc::make_mut(keys).extend(more.iter().cloned());
            }
        }
    }
}
