//! What a change writes and runs.

use configurator_config::{Process, Scope};

use super::{parameter::ParameterChange, task::Task};
use crate::{applied::PendingReload, artifact::Edit, failure::Failure};

/// To be carried out in the order of its fields.
#[derive(Clone, Debug, Default)]
pub struct Steps {
    /// Why an undo is known to be unable to write its files. The rest of it goes ahead.
    pub write_failure: Option<Failure>,
    pub edits: Vec<Edit>,
    pub parameters: Vec<ParameterChange>,
    pub check: Option<Task>,
    pub reloads: Vec<Reload>,
    pub verifies: Vec<Task>,
    /// What the tasks see.
    pub scope: Scope,
    /// What they saw before the change.
    pub scope_before: Scope,
}

#[derive(Clone, Debug)]
pub struct Reload {
    pub task: Task,
    pub(crate) triggers: Triggers,
    /// What to remember if it cannot be made now.
    pub(crate) pending: PendingReload,
}

/// What calls for a reload. If all of it fails during an undo, there is nothing to reload for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Triggers {
    pub always: bool,
    pub files: bool,
    /// The parameters whose actions it follows.
    pub parameters: Vec<String>,
}

impl Steps {
    /// Whether there is nothing to write or run.
    pub fn is_empty(&self) -> bool {
        self.write_failure.is_none() && self.edits.is_empty() && self.tasks().next().is_none()
    }

    /// What runs if all goes well, in order.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        let gets = self.parameters.iter().filter_map(ParameterChange::get);
        let actions = self.parameters.iter().filter_map(ParameterChange::apply);
        gets.chain(actions).chain(self.hooks().cloned())
    }

    /// The check, the reloads and the verifies.
    pub(super) fn hooks(&self) -> impl Iterator<Item = &Task> {
        let reloads = self.reloads.iter().map(|reload| &reload.task);
        self.check.iter().chain(reloads).chain(&self.verifies)
    }

    pub(super) fn has_actions(&self) -> bool {
        self.parameters
            .iter()
            .any(|parameter| parameter.apply().is_some())
    }
}

impl Reload {
    pub fn is_needed(&self, wrote_files: bool, changed_parameters: &[&String]) -> bool {
        let triggers = &self.triggers;
        triggers.always
            || (triggers.files && wrote_files)
            || triggers
                .parameters
                .iter()
                .any(|name| changed_parameters.contains(&name))
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.triggers.always |= other.triggers.always;
        self.triggers.files |= other.triggers.files;
        self.triggers.parameters.extend(other.triggers.parameters);
        self.pending.generics.extend(other.pending.generics);
    }
}

/// The scope with a stand-in for the process, to render tasks ahead of time. The real one may not
/// be there yet, and which it is says nothing about the change.
pub(super) fn with_any_process(scope: &Scope) -> Scope {
    let process = Process {
        pid: 1,
        pids: vec![1],
        ..Process::default()
    };
    Scope {
        process: Some(process),
        ..scope.clone()
    }
}
