//! Which inputs a template, a file, an action or a whole service reads.

use std::{collections::BTreeSet, sync::Arc};

/// The inputs that rendering may read. Where a template's text does not tell, this holds more and never less.
///
/// It is cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Dependencies(Arc<[Input]>);

/// `variable.member`, or without a member all of `variable`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Input {
    pub variable: &'static str,
    pub member: Option<Arc<str>>,
}

impl Dependencies {
    /// The variables that every template can read.
    pub(super) const VARIABLES: [&str; 6] =
        ["parameters", "process", "pod", "sources", "env", "revision"];

    pub(super) fn new(mut inputs: Vec<Input>) -> Self {
        inputs.sort_unstable();
        inputs.dedup();
        Self(inputs.into())
    }

    pub(super) fn union<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let inputs = parts.into_iter().flat_map(|part| part.0.iter());
        Self::new(inputs.cloned().collect())
    }

    /// Whether it reads the parameter, by its name or through its family. For `log.*`, whether it reads any member.
    pub fn reads_parameter(&self, name: &str) -> bool {
        self.reads_member("parameters", |key| key_reads_parameter(key, name))
    }

    pub fn reads_any_parameter(&self) -> bool {
        self.reads("parameters")
    }

    pub fn reads_source(&self, name: &str) -> bool {
        self.reads_member("sources", |key| key == name)
    }

    /// The first of these sources that it reads. The time does not grow with their number.
    pub fn first_source_of<'a>(&self, names: &BTreeSet<&'a str>) -> Option<&'a str> {
        let inputs = self.0.iter().filter(|input| input.variable == "sources");
        let read = inputs.filter_map(|input| match input.member.as_deref() {
            Some(name) => names.get(name),
            None => names.first(),
        });
        read.min().copied()
    }

    /// Whether it reads a variable of the sidecar or a source, either of which may hold a password.
    pub fn may_read_secret(&self) -> bool {
        self.reads("env") || self.reads("sources")
    }

    pub fn reads_env(&self) -> bool {
        self.reads("env")
    }

    pub fn reads_pod(&self) -> bool {
        self.reads("pod")
    }

    pub fn reads_process(&self) -> bool {
        self.reads("process")
    }

    pub fn reads_revision(&self) -> bool {
        self.reads("revision")
    }

    /// Whether it reads nothing that can change while the sidecar runs.
    pub fn is_constant(&self) -> bool {
        self.0.iter().all(|input| input.variable == "env")
    }

    /// Whether it reads any part of one of the [`Self::VARIABLES`].
    pub(super) fn reads(&self, variable: &str) -> bool {
        self.0.iter().any(|input| input.variable == variable)
    }

    fn reads_member(&self, variable: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
        let mut inputs = self.0.iter().filter(|input| input.variable == variable);
        inputs.any(|input| input.member.as_deref().is_none_or(&is_wanted))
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
