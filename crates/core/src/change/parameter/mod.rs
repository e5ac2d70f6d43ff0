//! Takes one parameter from the value that it has to the one that is desired, and back.

mod answer;
mod original;
mod result;

use std::sync::Arc;

pub(crate) use answer::{Direction, Verdict};
use configurator_api::{Scalar, spelling::as_switch};
use configurator_config::{Action, Control, Hook, Parameter, Service, Subject};
pub(crate) use result::Finding;

use super::task::{RetiredScope, Task};
use crate::{
    applied::{
        AppliedParameter, AppliedState, Footprint, Original, ParameterDefinition, RememberedUndo,
        SyncState,
    },
    resolved::{ResolvedState, Winner},
};

#[derive(Clone, Debug)]
pub struct ParameterChange {
    pub name: String,
    pub(crate) definition: ParameterDefinition,
    /// `None` takes it back to what it was before any Generic.
    winner: Option<Winner>,
    applied: Option<AppliedParameter>,
    pub(crate) original: Option<Original>,
    /// Of an earlier value that is undone, and that the program has saved.
    earlier_footprint: Option<Footprint>,
    /// What `effective` printed before any Generic set it, if it has been read.
    own_reading: Option<String>,
    read_back: Option<String>,
    /// What the program printed when it was asked to confirm the change, whatever that was.
    pub(crate) last_answer: Option<String>,
    /// `None` unless the program was to confirm the change, and has not.
    pub(crate) finding: Option<Finding>,
    /// Whether the action of [`Self::apply`] has run, and failed.
    pub(crate) has_failed: bool,
    /// What a rollback returns to.
    value_before: Option<Scalar>,
    in_process: ProcessValue,
    retired: Option<RetiredScope>,
}

/// What the process is known to have for a parameter.
#[derive(Clone, Debug, PartialEq)]
enum ProcessValue {
    /// Nothing of ours.
    Untouched,
    Set(Scalar),
    Unknown,
}

impl ParameterChange {
    pub(crate) fn new(
        name: &str,
        current: &ResolvedState,
        target: &ResolvedState,
        state: &AppliedState,
    ) -> Option<Self> {
        let service = &target.base.service;
        let applied = state.parameters.get(name);
        let mut winner = target.winners.get(name).cloned();
        let definition = match applied {
            None => ParameterDefinition::current(service.parameter(name).ok()?),
            Some(applied) => match applied.successor(service, name) {
                Some(parameter) => ParameterDefinition::current(parameter),
                None => {
                    // It is undone as it was done. If a Generic wants it under a new definition,
                    // the next change sets that.
                    winner = None;
                    applied.definition.retired_from(&current.base)
                }
            },
        };
        let in_process = match applied {
            None => ProcessValue::Untouched,
            Some(applied) if applied.sync.is_set() => ProcessValue::Set(applied.value.clone()),
            Some(applied) if applied.sync == SyncState::UndoToConfirm => ProcessValue::Untouched,
            Some(_) => ProcessValue::Unknown,
        };
        let retired = definition.retired.as_ref();
        let remembered_undo = state.parameters.remembered_undos().get(name);
        Some(Self {
            name: name.to_owned(),
            retired: retired.map(|retired| RetiredScope::new(retired, &target.base)),
            definition,
            winner,
            applied: applied.cloned(),
            original: applied.and_then(|applied| applied.original.clone()),
            value_before: current.value(name).cloned(),
            in_process,
            earlier_footprint: remembered_undo.map(RememberedUndo::footprint),
            own_reading: state.parameters.own_reading(name).cloned(),
            read_back: None,
            last_answer: None,
            finding: None,
            has_failed: false,
        })
    }

    /// Asks for the value that the program uses.
    pub(crate) fn read(&self) -> Option<Task> {
        match &self.parameter().effective {
            Some(effective) => Some(self.task("effective", effective, self.subject())),
            None => self.read_stored(),
        }
    }

    /// Its `get`, which asks for the value that an undo restores.
    pub(crate) fn read_stored(&self) -> Option<Task> {
        Some(self.task("get", self.parameter().get()?, self.subject()))
    }

    pub(crate) fn has_reload(&self, service: &Service) -> bool {
        let hook = &self.parameter().reload;
        hook.resolve(service.reload.as_ref()).is_some()
    }

    pub(crate) fn own_verify(&self) -> Option<Task> {
        let verify = self.parameter().verify.resolve(None)?;
        Some(self.task("verify", verify, self.subject()))
    }

    pub(crate) fn is_in_a_file(&self, service: &Service) -> bool {
        is_in_a_file(&self.name, self.parameter(), service)
    }

    /// The action that makes the change, if one is needed.
    pub(crate) fn apply(&self) -> Option<Task> {
        self.transition(&self.in_process, self.value(), self.subject())
    }

    /// Takes [`Self::apply`] back, whether or not that succeeded.
    pub(crate) fn roll_back(&self) -> Option<Task> {
        let from = match self.value() {
            Some(value) => ProcessValue::Set(value.clone()),
            None => ProcessValue::Untouched,
        };
        self.transition(&from, self.value_before.as_ref(), self.subject().reversed())
    }

    /// The action that will undo it once its Generic goes.
    pub(crate) fn later_undo(&self) -> Option<Task> {
        let value = self.value()?;
        let subject = self.subject_for(None, Some(value));
        self.transition(&ProcessValue::Set(value.clone()), None, subject)
    }

    /// The parameter's own reload that will follow that undo.
    pub(super) fn later_undo_reload(&self) -> Option<Task> {
        let Hook::Own(reload) = &self.parameter().reload else {
            return None;
        };
        Some(self.task(
            "reload",
            reload,
            self.subject_for(None, Some(self.value()?)),
        ))
    }

    pub(crate) fn is_undo(&self) -> bool {
        self.winner.is_none()
    }

    pub(crate) fn parameter(&self) -> &Parameter {
        &self.definition.parameter
    }

    pub(crate) fn value(&self) -> Option<&Scalar> {
        self.winner.as_ref().map(|winner| &winner.value)
    }

    /// Whether templates see another value of it than they did.
    pub(crate) fn changes_value(&self) -> bool {
        self.value() != self.value_before.as_ref()
    }

    /// Whether it gets another value than the one that was last set.
    pub(crate) fn differs_from_applied(&self) -> bool {
        self.value() != self.applied.as_ref().map(|applied| &applied.value)
    }

    /// Whether the program should be as this change wants it already, so that it is only asked.
    pub(crate) fn only_confirms(&self) -> bool {
        match self.sync() {
            Some(SyncState::UndoToConfirm) => self.is_undo(),
            Some(sync) => sync.is_set() && !self.differs_from_applied() && !self.changes_value(),
            None => false,
        }
    }

    /// Whether only a reload can give the program a value that its file has, and that it has been seen to lack.
    pub(super) fn needs_another_reload(&self) -> bool {
        self.sync() == Some(SyncState::Unknown)
            && self.parameter().control == Control::Templates
            && self.parameter().effective.is_some()
    }

    fn sync(&self) -> Option<SyncState> {
        self.applied.as_ref().map(|applied| applied.sync)
    }

    /// Whether it only sets again a value that was lost in the way that `sync` says.
    pub(crate) fn is_reapply_after(&self, sync: SyncState) -> bool {
        !self.differs_from_applied() && self.sync() == Some(sync)
    }

    /// The uids of the Generics whose values it sets or replaces.
    pub(crate) fn generics(&self) -> impl Iterator<Item = &String> {
        let new = self.winner.iter().map(|winner| &winner.uid);
        new.chain(self.applied.iter().map(|applied| &applied.owner))
    }

    pub(super) fn subject(&self) -> Subject {
        let last_set = self.applied.as_ref().map(|applied| &applied.value);
        self.subject_for(self.value(), self.value_before.as_ref().or(last_set))
    }

    fn subject_for(&self, value: Option<&Scalar>, previous: Option<&Scalar>) -> Subject {
        Subject {
            name: self.name.clone(),
            key: self.parameter().key_of(&self.name).map(str::to_owned),
            value: value.cloned().or_else(|| self.resting_value()),
            previous: previous.cloned().or_else(|| self.resting_value()),
            original: self.resting_value(),
        }
    }

    /// Its value while no Generic sets it, if that is known.
    fn resting_value(&self) -> Option<Scalar> {
        let is_usable = |original: &&Original| {
            let says_nothing = original.text.is_empty() || original.may_be_ours;
            !(says_nothing && self.parameter().has_fixed_way_back())
        };
        let Some(original) = self.original.as_ref().filter(is_usable) else {
            return self.definition.default_value();
        };
        if self.is_switch() {
            let known = as_switch(&original.text).filter(|_| !original.may_be_ours);
            return Some(Scalar::Boolean(known.unwrap_or(false)));
        }
        let text = Scalar::Text(original.text.clone());
        Some(self.parameter().schema.domain.accept(&text).unwrap_or(text))
    }

    fn is_switch(&self) -> bool {
        matches!(self.parameter().control, Control::Switch { .. })
    }

    /// The action that leads to a value, or with `None` to the resting value.
    fn transition(
        &self,
        from: &ProcessValue,
        to: Option<&Scalar>,
        mut subject: Subject,
    ) -> Option<Task> {
        let target = to.cloned().or_else(|| self.resting_value());
        let is_there = match from {
            ProcessValue::Untouched => to.is_none(),
            ProcessValue::Set(value) => target.as_ref() == Some(value),
            ProcessValue::Unknown => false,
        };
        if is_there {
            return None;
        }
        let (verb, action) = match (&self.parameter().control, &target) {
            (Control::Templates, _) => return None,
            (Control::Switch { enable, .. }, Some(Scalar::Boolean(true))) => {
                ("enable", enable.as_ref()?)
            }
            (Control::Switch { disable, .. }, _) => ("disable", disable.as_ref()?),
            (Control::Setter { set, .. }, Some(_)) => ("set", set),
            (Control::Setter { unset, .. }, None) => ("unset", unset.as_ref()?),
        };
        subject.value = target;
        Some(self.task(verb, action, subject))
    }

    pub(super) fn task(&self, verb: &'static str, action: &Arc<Action>, subject: Subject) -> Task {
        Task {
            verb,
            owner: self.name.clone(),
            action: Arc::clone(action),
            subject: Some(subject),
            retired: self.retired.clone(),
        }
    }
}

pub(crate) fn is_in_a_file(name: &str, parameter: &Parameter, service: &Service) -> bool {
    parameter.edit.is_some()
        || service
            .files
            .iter()
            .any(|file| file.dependencies().reads_parameter(name))
}
