//! Takes one parameter from the value that it has to the one that is desired, and back.

use std::sync::Arc;

use configurator_api::Scalar;
use configurator_config::{Action, Control, Hook, Parameter, Service, Subject};
use configurator_util::time::Now;
use jiff::Timestamp;

use super::task::{RetiredScope, Task};
use crate::{
    applied::{
        AppliedParameter, AppliedState, LastReapply, Original, ParameterDefinition, SyncState,
    },
    failure::{Failure, Stage},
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
    read_back: Option<String>,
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
            Some(applied) if applied.sync == SyncState::InSync => {
                ProcessValue::Set(applied.value.clone())
            }
            Some(_) => ProcessValue::Unknown,
        };
        let retired = definition.retired.as_ref();
        Some(Self {
            name: name.to_owned(),
            retired: retired.map(|retired| RetiredScope::new(retired, &target.base)),
            definition,
            winner,
            applied: applied.cloned(),
            original: applied.and_then(|applied| applied.original.clone()),
            value_before: current.value(name).cloned(),
            in_process,
            read_back: None,
        })
    }

    /// Its `get`.
    pub(crate) fn read(&self) -> Option<Task> {
        match &self.parameter().control {
            Control::Setter { get: Some(get), .. } => Some(self.task("get", get, self.subject())),
            _ => None,
        }
    }

    /// Its `get`, if this process has yet to be asked for its own value.
    pub(crate) fn get(&self) -> Option<Task> {
        let must_ask = match (&self.applied, &self.original) {
            (None, _) => !self.is_undo(),
            (Some(_), Some(original)) => original.from_earlier_process || self.has_no_way_back(),
            (Some(applied), None) => applied.sync == SyncState::Restarted,
        };
        if must_ask { self.read() } else { None }
    }

    /// Takes the output of [`Self::get`]. Fails if our value is there, and there is nothing to go back to.
    pub(crate) fn set_original(&mut self, found: String) -> Result<(), Failure> {
        let is_our_value = self
            .applied
            .as_ref()
            .is_some_and(|applied| applied.is_spelt(&found));
        if is_our_value && self.has_no_way_back() {
            let summary = format!(
                "the original value of {} is unknown, since an earlier pod may have changed it; \
                 change it by hand, or give it a `default`",
                self.name
            );
            return Err(Failure::new(Stage::Action, summary));
        }
        if is_our_value && let Some(original) = &mut self.original {
            // The new process inherited our value, so what was first found is still the way back.
            original.from_earlier_process = false;
            return Ok(());
        }
        let was_set_before =
            |winner: &Winner| winner.predates_journal && winner.value.to_string() == found;
        self.in_process = ProcessValue::Untouched;
        self.original = Some(Original {
            may_be_ours: self.applied.is_none() && self.winner.as_ref().is_some_and(was_set_before),
            from_earlier_process: false,
            text: found,
        });
        Ok(())
    }

    /// Whether this is an undo to an original that is unknown.
    fn has_no_way_back(&self) -> bool {
        let is_unknown = self
            .original
            .as_ref()
            .is_some_and(|original| original.may_be_ours);
        self.is_undo() && is_unknown && !self.parameter().has_fixed_way_back()
    }

    /// Its `get`, if something depends on how that spells the value which has just been set.
    pub(crate) fn read_back(&self, service: &Service) -> Option<Task> {
        let was_set = !self.is_undo() && self.apply().is_some();
        let is_needed = service.drift.is_some() || self.may_be_inherited(service);
        if was_set && is_needed {
            self.read()
        } else {
            None
        }
    }

    /// Whether an earlier pod may have left this value, and a `get` that prints the same before
    /// and after the `set` would show that. Where a reload follows, `get` might only be late.
    fn may_be_inherited(&self, service: &Service) -> bool {
        let predates_journal = self
            .winner
            .as_ref()
            .is_some_and(|winner| winner.predates_journal);
        predates_journal
            && self.applied.is_none()
            && self.parameter().may_outlive_process()
            && service.journal.is_none()
            && !self.has_reload(service)
    }

    pub(crate) fn has_reload(&self, service: &Service) -> bool {
        let hook = &self.parameter().reload;
        hook.resolve(service.reload.as_ref()).is_some()
    }

    /// Takes the output of [`Self::read_back`], unless the app has yet to take the value up.
    pub(crate) fn set_read_back(&mut self, found: String, service: &Service) {
        let is_original = self
            .original
            .as_ref()
            .is_some_and(|original| original.text == found);
        if is_original
            && self.may_be_inherited(service)
            && let Some(original) = &mut self.original
        {
            original.may_be_ours = true;
            self.read_back = Some(found);
            return;
        }
        let is_previous = self.differs_from_applied()
            && self
                .applied
                .as_ref()
                .is_some_and(|applied| applied.is_spelt(&found));
        if !is_original && !is_previous {
            self.read_back = Some(found);
        }
    }

    /// What is applied once this has passed: nothing, if it is an undo.
    pub(crate) fn when_done(&self, now: Now) -> Option<AppliedParameter> {
        let winner = self.winner.as_ref()?;
        let mut done = self.when_cut_short(now.wall)?;
        done.sync = SyncState::InSync;
        match &self.applied {
            Some(before) if before.value != winner.value => done.since = now.wall,
            Some(before) if before.sync == SyncState::Restarted => {
                let crashes = before.last_reapply.map_or(0, |reapply| reapply.crashes);
                done.last_reapply = Some(LastReapply {
                    at: now.instant,
                    crashes,
                });
            }
            _ => {}
        }
        Some(done)
    }

    /// What is applied if its action may or may not have taken effect.
    pub(crate) fn when_cut_short(&self, now: Timestamp) -> Option<AppliedParameter> {
        let (value, owner) = match (&self.winner, &self.applied) {
            (Some(winner), _) => (&winner.value, &winner.uid),
            (None, Some(applied)) => (&applied.value, &applied.owner),
            (None, None) => return None,
        };
        Some(AppliedParameter {
            definition: self.definition.clone(),
            value: value.clone(),
            owner: owner.clone(),
            since: self.applied.as_ref().map_or(now, |applied| applied.since),
            original: self.original.clone(),
            sync: SyncState::Unknown,
            last_reapply: None,
            read_back: self.kept_read_back(),
        })
    }

    /// How `get` spells the value that the process has afterwards, or had if this is an undo.
    fn kept_read_back(&self) -> Option<String> {
        match &self.applied {
            // The first reading stands. During a repair, the cause of the drift may be quicker than `get`.
            Some(applied) if self.is_undo() || !self.differs_from_applied() => {
                applied.read_back.clone().or_else(|| self.read_back.clone())
            }
            _ => self.read_back.clone(),
        }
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
    pub(super) fn changes_value(&self) -> bool {
        self.value() != self.value_before.as_ref()
    }

    /// Whether it gets another value than the one that was last set.
    pub(crate) fn differs_from_applied(&self) -> bool {
        self.value() != self.applied.as_ref().map(|applied| &applied.value)
    }

    /// Whether it only sets again a value that was lost in the way that `sync` says.
    pub(crate) fn is_reapply_after(&self, sync: SyncState) -> bool {
        !self.differs_from_applied()
            && self
                .applied
                .as_ref()
                .is_some_and(|applied| applied.sync == sync)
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
            key: self
                .parameter()
                .schema
                .key_of(&self.name)
                .map(str::to_owned),
            value: value.cloned().or_else(|| self.resting_value()),
            previous: previous.cloned().or_else(|| self.resting_value()),
        }
    }

    /// Its value while no Generic sets it, if that is known.
    fn resting_value(&self) -> Option<Scalar> {
        let is_usable = |original: &&Original| {
            let says_nothing = original.text.is_empty() || original.may_be_ours;
            !(says_nothing && self.parameter().has_fixed_way_back())
        };
        if let Some(original) = self.original.as_ref().filter(is_usable) {
            let text = Scalar::Text(original.text.clone());
            return Some(self.parameter().schema.domain.accept(&text).unwrap_or(text));
        }
        self.definition.default_value()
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
