//! The parameters that Generics have set, and whether the process still has them.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{
    Scalar,
    spelling::{Comparison, compare, resembles},
};
use configurator_config::{Control, Parameter, Reapply, Service};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    base::BaseInputs,
    original::{Original, RememberedUndo},
    undone::UndoneValues,
};
use crate::inputs::SourceVersions;

#[derive(Clone, Debug, Default)]
pub(crate) struct AppliedParameters {
    by_name: BTreeMap<String, AppliedParameter>,
    /// By the name of a parameter that is undone.
    remembered_undos: BTreeMap<String, RememberedUndo>,
    /// What the process last printed for each parameter with `effective`, while no Generic set it.
    own_readings: BTreeMap<String, String>,
    pub undone: UndoneValues,
}

/// A parameter that a Generic has set.
#[derive(Clone, Debug)]
pub struct AppliedParameter {
    pub definition: ParameterDefinition,
    pub value: Scalar,
    /// The uid of the Generic that set it.
    pub owner: String,
    pub since: Timestamp,
    pub original: Option<Original>,
    pub sync: SyncState,
    /// The value as the program spelt it right after it was set.
    pub read_back: Option<String>,
}

/// A parameter's part of the config, kept so that it can be undone after the config has dropped it.
#[derive(Clone, Debug)]
pub struct ParameterDefinition {
    pub parameter: Arc<Parameter>,
    /// `None` while the applied config has the parameter.
    pub retired: Option<RetiredConfig>,
}

/// The last config that had a parameter. Its undo needs that config's `env` and sources. The journal
/// stores it as it serializes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RetiredConfig {
    pub service: Arc<Service>,
    pub sources: SourceVersions,
}

/// Whether the process has a parameter's applied value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncState {
    InSync,
    /// It should have it, and is to be asked.
    ToConfirm(IfLost),
    /// The process was replaced.
    Restarted,
    /// A reload wiped the value, or the `env` of its command changed.
    Stale,
    /// An action on it was cut short or could not be rolled back. It differs from every value.
    Unknown,
    /// Its undo has run, and the process has yet to say that it has its own value again.
    UndoToConfirm,
}

/// What follows if a process that is asked for a value no longer has it. The journal stores it as it serializes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum IfLost {
    SetAgain,
    Report,
}

impl SyncState {
    /// Whether the value was set, and nothing is known to have taken it away.
    pub(crate) fn is_set(self) -> bool {
        matches!(self, Self::InSync | Self::ToConfirm(_))
    }
}

impl AppliedParameters {
    pub fn all(&self) -> &BTreeMap<String, AppliedParameter> {
        &self.by_name
    }

    pub fn get(&self, name: &str) -> Option<&AppliedParameter> {
        self.by_name.get(name)
    }

    /// The names of those that the Generic with this uid has set.
    pub fn set_by(&self, uid: &str) -> impl Iterator<Item = &String> {
        self.by_name
            .iter()
            .filter(move |(_, parameter)| parameter.owner == uid)
            .map(|(name, _)| name)
    }

    /// With `None`, the parameter is undone.
    pub fn set(&mut self, name: &str, parameter: Option<AppliedParameter>) {
        self.remembered_undos.remove(name);
        match parameter {
            Some(parameter) => self.by_name.insert(name.to_owned(), parameter),
            None => self.by_name.remove(name),
        };
    }

    pub fn remembered_undos(&self) -> &BTreeMap<String, RememberedUndo> {
        &self.remembered_undos
    }

    pub fn remember_undo(&mut self, name: &str, undo: RememberedUndo) {
        self.remembered_undos.insert(name.to_owned(), undo);
    }

    /// Makes each remembered undo work again, for a new process. Like any undo after a restart, it asks `get` first,
    /// and leaves a value alone that is not ours.
    pub fn repeat_undos(&mut self, service: &Service) {
        for (name, undo) in std::mem::take(&mut self.remembered_undos) {
            if let Ok(parameter) = service.parameter(&name)
                && parameter.get().is_some()
            {
                let applied = AppliedParameter::left_by(undo, parameter);
                self.by_name.insert(name, applied);
            }
        }
    }

    pub fn own_reading(&self, name: &str) -> Option<&String> {
        self.own_readings.get(name)
    }

    pub fn set_own_reading(&mut self, name: &str, printed: &str) {
        self.own_readings
            .insert(name.to_owned(), printed.to_owned());
    }

    /// Makes it work to ask the process whether it still has a value that was set.
    pub fn confirm_again(&mut self, name: &str, if_lost: IfLost) {
        if let Some(applied) = self.by_name.get_mut(name) {
            applied.confirm_again(if_lost);
        }
    }

    pub fn set_original(&mut self, name: &str, original: Option<Original>) {
        if let Some(applied) = self.by_name.get_mut(name) {
            applied.original = original;
        }
    }

    /// Notes how the program spells the value, unless that is known.
    pub fn learn_spelling(&mut self, name: &str, found: &str) {
        if let Some(applied) = self.by_name.get_mut(name) {
            applied.read_back.get_or_insert_with(|| found.to_owned());
        }
    }

    pub(super) fn mark_unknown(&mut self, name: &str) -> Option<&AppliedParameter> {
        let applied = self.by_name.get_mut(name)?;
        applied.sync = SyncState::Unknown;
        Some(applied)
    }

    pub fn mark_wiped_by_reload(&mut self) {
        self.mark_stale(|applied| applied.definition.parameter.reapply == Reapply::Reload);
    }

    /// With no reload to carry a new `env`, it takes effect through the commands that are in effect.
    pub fn rerun_commands(&mut self) {
        self.mark_stale(AppliedParameter::is_set_by_command);
    }

    fn mark_stale(&mut self, is_affected: impl Fn(&AppliedParameter) -> bool) {
        for applied in self.by_name.values_mut() {
            if applied.sync.is_set() && is_affected(applied) {
                applied.sync = SyncState::Stale;
            }
        }
    }

    /// Notes that the process has a successor.
    pub fn record_restart(&mut self) {
        self.own_readings.clear();
        self.undone.record_restart();
        for applied in self.by_name.values_mut() {
            if applied.definition.parameter.reapply == Reapply::Never {
                applied.ask_new_process();
            } else {
                applied.outdate_original();
            }
        }
        self.record_new_peer();
    }

    /// Notes that another process has joined the service's. It needs the values as a successor does, but nothing has exited.
    pub fn record_new_peer(&mut self) {
        for applied in self.by_name.values_mut() {
            if applied.definition.parameter.reapply == Reapply::Never {
                continue;
            }
            if let Some(original) = &mut applied.original
                && !original.from_earlier_process
            {
                original.from_earlier_process = true;
                original.footprint.may_be_same_process = true;
            }
            if applied.sync.is_set() || applied.sync == SyncState::Stale {
                applied.sync = SyncState::Restarted;
            }
        }
    }

    /// Notes that nothing which an action has set can be relied on.
    pub fn forget_processes(&mut self) {
        self.undone.record_restart();
        for applied in self.by_name.values_mut() {
            if applied.definition.parameter.control == Control::Templates {
                applied.ask_new_process();
            } else {
                applied.sync = SyncState::Unknown;
            }
            if applied.definition.parameter.reapply != Reapply::Never {
                applied.outdate_original();
            }
        }
    }

    /// After an edit of the config, each parameter is undone by its new definition if it has one.
    pub fn adopt_definitions(&mut self, service: &Service, old_base: &BaseInputs) {
        for (name, applied) in &mut self.by_name {
            applied.definition = match applied.successor(service, name) {
                Some(parameter) => ParameterDefinition::current(parameter),
                None => applied.definition.retired_from(old_base),
            };
        }
    }
}

impl AppliedParameter {
    /// What a new process may have of a value that was undone.
    fn left_by(undo: RememberedUndo, parameter: &Arc<Parameter>) -> Self {
        let original = Original {
            footprint: undo.footprint(),
            from_earlier_process: true,
            ..Original::new(undo.original)
        };
        Self {
            definition: ParameterDefinition::current(parameter),
            value: undo.value,
            owner: undo.owner,
            since: undo.since,
            original: Some(original),
            sync: SyncState::Restarted,
            read_back: None,
        }
    }

    /// The parameter of `service` that can take this one over, and knows a way back from its value.
    pub(crate) fn successor<'a>(
        &self,
        service: &'a Service,
        name: &str,
    ) -> Option<&'a Arc<Parameter>> {
        let new = service.parameter(name).ok()?;
        let can_take_over = match (&self.definition.parameter.control, &new.control) {
            (Control::Setter { .. }, Control::Setter { .. }) => {
                new.has_fixed_way_back() || self.original.is_some()
            }
            (old, new) => std::mem::discriminant(old) == std::mem::discriminant(new),
        };
        can_take_over.then_some(new)
    }

    /// Whether the action that sets it is a command, and so sees the service's `env`.
    pub(crate) fn is_set_by_command(&self) -> bool {
        match &self.definition.parameter.control {
            Control::Templates => false,
            Control::Switch {
                enable, disable, ..
            } => enable
                .iter()
                .chain(disable)
                .any(|action| action.is_command()),
            Control::Setter { set, .. } => set.is_command(),
        }
    }

    /// Whether its actions have a chance while the app is down, as those that only write a file have.
    pub(crate) fn can_be_set_without_process(&self) -> bool {
        let mut actions = self.definition.parameter.actions();
        self.is_set_by_command() && !actions.any(|action| action.dependencies().reads_process())
    }

    pub(crate) fn has_unknown_original(&self) -> bool {
        let original = self.original.as_ref();
        original.is_some_and(|original| original.may_be_ours)
    }

    /// Compares what the program printed with the applied value, also by how it spelt that before.
    pub(crate) fn compare(&self, printed: &str) -> Comparison {
        let domain = &self.definition.parameter.schema.domain;
        let value = self.value.to_string();
        let by_value = compare(domain, &value, printed);
        let Some(spelling) = &self.read_back else {
            return by_value;
        };
        // `64mb` can be two numbers of bytes, and the spelling tells which of them this program means.
        let is_spelling_proven = compare(domain, &value, spelling) == Comparison::Same;
        match (compare(domain, spelling, printed), by_value) {
            (Comparison::Same, _) => Comparison::Same,
            (Comparison::Different, _) if is_spelling_proven && value != printed => {
                Comparison::Different
            }
            (Comparison::CannotTell, Comparison::CannotTell) if resembles(spelling, printed) => {
                Comparison::CannotTell
            }
            (_, Comparison::Same) => Comparison::Same,
            _ => Comparison::Different,
        }
    }

    /// Whether what the program printed is the applied value.
    pub(crate) fn is_spelt(&self, printed: &str) -> bool {
        self.compare(printed) == Comparison::Same
    }

    /// Whether what the program printed is known to be another value.
    pub(crate) fn differs_from(&self, printed: &str) -> bool {
        match self.compare(printed) {
            Comparison::Same => false,
            Comparison::Different => true,
            // While its spelling is not known, only the value from before is known to be wrong.
            Comparison::CannotTell => {
                let is_original =
                    |original: &Original| !original.may_be_ours && original.text == printed;
                self.original.as_ref().is_some_and(is_original)
                    && !resembles(&self.value.to_string(), printed)
            }
        }
    }

    fn confirm_again(&mut self, if_lost: IfLost) {
        // A request to set it again stands.
        if matches!(
            self.sync,
            SyncState::InSync | SyncState::ToConfirm(IfLost::Report)
        ) {
            self.sync = SyncState::ToConfirm(if_lost);
        }
    }

    /// For a value that is meant to outlive a process. Only the new one can say whether it has.
    fn ask_new_process(&mut self) {
        if self.sync.is_set() && self.definition.parameter.reader().is_some() {
            self.confirm_again(IfLost::Report);
            self.outdate_original();
        }
    }

    /// Notes that the process was replaced, so that `get` asks the new one.
    fn outdate_original(&mut self) {
        if let Some(original) = &mut self.original {
            original.from_earlier_process = true;
            original.footprint.may_be_same_process = false;
        }
    }
}

impl ParameterDefinition {
    pub(crate) fn current(parameter: &Arc<Parameter>) -> Self {
        Self {
            parameter: Arc::clone(parameter),
            retired: None,
        }
    }

    /// The value that the config gives it while no Generic sets it.
    pub(crate) fn default_value(&self) -> Option<Scalar> {
        let is_switch = matches!(self.parameter.control, Control::Switch { .. });
        let default = self.parameter.schema.default.clone();
        default.or(is_switch.then_some(Scalar::Boolean(false)))
    }

    /// This definition, as it is kept once `base` is replaced by a config without it.
    pub(crate) fn retired_from(&self, base: &BaseInputs) -> Self {
        let retired = self.retired.clone().unwrap_or_else(|| {
            let needed = base.service.action_dependencies();
            let mut sources = base.sources.clone();
            sources.retain(|name, _| needed.reads_source(name));
            RetiredConfig {
                service: Arc::clone(&base.service),
                sources,
            }
        });
        Self {
            parameter: Arc::clone(&self.parameter),
            retired: Some(retired),
        }
    }
}
