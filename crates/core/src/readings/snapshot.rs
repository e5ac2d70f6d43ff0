//! What readings need to know of the loop's state. With a copy, a reading need not wake the loop, which might then
//! repair the very thing that an operator wants to look at.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use configurator_api::spelling::{Comparison, resembles};
use configurator_config::{Parameter, Process, Scope, Service};
use configurator_util::digest::Digest;

use super::{KeyQuestion, Redact, secrecy::holds_secret};
use crate::{
    Diff, Inputs, State, Task,
    applied::{AppliedParameter, EditedKey, UndoneValues},
    change::unchanged_subject,
    inputs::version_of,
    owner_values::OwnerChange,
    reason::{Explanation, no_process, no_source},
};

#[derive(Default)]
pub struct Snapshot {
    pub(super) scope: Scope,
    /// Why the program cannot be asked now.
    pub(super) obstacle: Option<Explanation>,
    pub(super) is_paused: bool,
    pub(super) process: Option<Process>,
    /// Of the config, and of the sources that its actions read. These may hold the password.
    pub(super) setup: Vec<Digest>,
    /// The parameters that Generics have set, by name.
    pub(super) changed: BTreeMap<String, Changed>,
    pub(super) undone: UndoneValues,
    pub(super) edited_keys: Vec<EditedKey>,
}

pub(super) struct Changed {
    applied: AppliedParameter,
    pub generic: String,
    /// What the program had before, if that is known.
    pub original: Option<String>,
    pub owner_change: Option<OwnerChange>,
}

impl Snapshot {
    pub fn new(inputs: &Inputs, state: &State, diff: &Diff, redact: Redact) -> Self {
        let service = state.service();
        if !service.needs_generics() {
            return Self::default();
        }
        let mut snapshot = Self {
            scope: diff.current_files.scope.clone(),
            obstacle: (!inputs.can_act()).then(no_process),
            is_paused: state.desired.is_paused(),
            process: inputs.process.clone(),
            setup: vec![service.revision()],
            changed: BTreeMap::new(),
            undone: state.applied.parameters.undone.clone(),
            edited_keys: state.applied.files.edited_keys().to_vec(),
        };
        for name in service.sources.keys() {
            if !service.action_dependencies().reads_source(name) {
                continue;
            }
            match state.applied.base.sources.get(name) {
                Some(objects) => snapshot.setup.push(version_of(objects)),
                None => snapshot.obstacle = Some(no_source(name)),
            }
        }
        let mut owner_changes = state.baselines.changes(&state.applied, &state.desired);
        for (name, setting) in state.applied.settings() {
            if let Some(applied) = state.applied.parameters.get(&name) {
                let parameter = &applied.definition.parameter;
                let may_show = |original: &String| {
                    !is_readable(parameter) || !holds_secret(original, parameter, redact)
                };
                // Beside `effective`, what `get` found is only an override, and not what the program used.
                let original = applied.original.as_ref();
                let used_before = original
                    .and_then(|original| original.used_before.as_ref())
                    .or(state.applied.parameters.own_reading(&name))
                    .cloned();
                let mut owner_change = owner_changes.remove(&name);
                if let Some(OwnerChange::Hidden(value)) = &mut owner_change {
                    value.take_if(|value| !may_show(value));
                }
                let changed = Changed {
                    owner_change,
                    applied: applied.clone(),
                    generic: state.desired.name_of(&setting.owner).to_owned(),
                    original: used_before.or(setting.original).filter(may_show),
                };
                snapshot.changed.insert(name, changed);
            }
        }
        snapshot
    }

    pub(super) fn parameter(&self, name: &str) -> Option<Arc<Parameter>> {
        parameter_to_read(&self.scope.service, name)
    }

    /// `None` unless the program can be asked for its settings now.
    pub(super) fn list_task(&self) -> Option<Task> {
        let settings = self.scope.service.settings_in_use()?;
        self.obstacle
            .is_none()
            .then(|| Task::listing(&settings.list))
    }

    /// The parameters that are read without being asked for: all declared ones that can be, of a family the members that
    /// are set or listed, and the offered settings that are set.
    pub(super) fn tracked(&self) -> BTreeSet<&String> {
        let mut names = BTreeSet::new();
        for parameter in self.scope.service.declared() {
            if !is_readable(parameter) {
                continue;
            }
            match parameter.schema.family() {
                Some(_) => names.extend(&parameter.members),
                None => names.extend([&parameter.schema.name]),
            }
        }
        for name in self.changed.keys() {
            if self
                .parameter(name)
                .is_some_and(|parameter| is_readable(&parameter))
            {
                names.insert(name);
            }
        }
        names
    }

    /// `None` unless the parameter is read from a file.
    pub(super) fn key_question(&self, name: &str) -> Option<KeyQuestion> {
        let parameter = self
            .parameter(name)
            .filter(|parameter| parameter.reader().is_none())?;
        let edit = parameter.key_edit(name)?;
        let set_key = self
            .edited_keys
            .iter()
            .find(|key| key.edit.is_same_key(&edit));
        Some(KeyQuestion {
            name: name.to_owned(),
            original: set_key.and_then(|key| key.in_file().original.cloned()),
            edit,
        })
    }

    /// `None` unless the parameter is read from the program, and that can be asked now.
    pub(super) fn task(&self, name: &str) -> Option<Task> {
        let parameter = self.parameter(name)?;
        let reader = parameter.reader()?;
        if self.obstacle.is_some() {
            return None;
        }
        let subject = unchanged_subject(name, &parameter, self.scope.values.get(name));
        Some(Task::reading(reader, subject))
    }

    pub(super) fn has_process_of(&self, other: &Self) -> bool {
        match (&self.process, &other.process) {
            (Some(own), Some(other)) => own.is(other),
            (own, other) => own.is_none() && other.is_none(),
        }
    }
}

impl Changed {
    /// Whether the value that was read is not the one that was set.
    pub fn differs_from(&self, found: &str) -> bool {
        match self.applied.compare(found) {
            Comparison::Same => false,
            Comparison::Different => true,
            Comparison::CannotTell => !resembles(&self.applied.value.to_string(), found),
        }
    }
}

pub(super) fn is_readable(parameter: &Parameter) -> bool {
    parameter.reader().is_some() || parameter.edit.is_some()
}

/// An offered setting can be read while it is not in use.
pub(super) fn parameter_to_read(service: &Service, name: &str) -> Option<Arc<Parameter>> {
    let listed = service.listed_setting(name);
    listed.or_else(|| service.parameter(name).ok().cloned())
}
