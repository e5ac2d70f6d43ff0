//! The reloads that the app has yet to get.

use std::{collections::BTreeSet, ops::RangeInclusive};

use configurator_config::{Process, Service};

use super::{base::BaseInputs, parameters::ParameterDefinition};

/// At most one for each action.
#[derive(Clone, Debug, Default)]
pub(crate) struct PendingReloads {
    reloads: Vec<PendingReload>,
}

/// A reload that has yet to reach the app.
#[derive(Clone, Debug)]
pub struct PendingReload {
    /// The parameter whose own reload it is, or `None` for the service's.
    pub parameter: Option<(String, ParameterDefinition)>,
    /// The uids of the Generics that are not in effect, or not undone, until then.
    pub generics: BTreeSet<String>,
    /// Only a process that started within these clock ticks since boot needs it.
    pub start_ticks: RangeInclusive<u64>,
}

impl PendingReloads {
    pub fn all(&self) -> &[PendingReload] {
        &self.reloads
    }

    pub fn is_empty(&self) -> bool {
        self.reloads.is_empty()
    }

    /// Whether the Generic with this uid waits for one.
    pub fn has_one_for(&self, uid: &str) -> bool {
        self.reloads
            .iter()
            .any(|reload| reload.generics.contains(uid))
    }

    /// Merges it with an earlier one of the same action.
    pub fn add(&mut self, mut reload: PendingReload) {
        if let Some(earlier) = self.remove(&reload) {
            let first_tick = *reload.start_ticks.start().min(earlier.start_ticks.start());
            let last_tick = *reload.start_ticks.end().max(earlier.start_ticks.end());
            reload.start_ticks = first_tick..=last_tick;
            reload.generics.extend(earlier.generics);
        }
        self.reloads.push(reload);
    }

    /// Adds it for any process that has started by this clock tick.
    pub fn add_until(&mut self, reload: &PendingReload, last_tick: u64) {
        self.add(PendingReload {
            start_ticks: 0..=last_tick,
            ..reload.clone()
        });
    }

    /// Removes the one with the same action.
    pub fn remove(&mut self, reload: &PendingReload) -> Option<PendingReload> {
        let is_same = |other: &PendingReload| other.parameter_name() == reload.parameter_name();
        let index = self.reloads.iter().position(is_same)?;
        Some(self.reloads.remove(index))
    }

    pub fn clear(&mut self) {
        self.reloads.clear();
    }

    /// A process that started after the files were written has read them.
    pub fn keep_those_needed_by(&mut self, process: &Process) {
        self.reloads.retain(|reload| {
            process
                .start_ticks()
                .any(|tick| reload.start_ticks.contains(&tick))
        });
    }

    /// Keeps what the reload of a parameter needs, if an edit of the config has dropped that parameter.
    pub fn retire_definitions(&mut self, service: &Service, old_base: &BaseInputs) {
        for reload in &mut self.reloads {
            if let Some((name, definition)) = &mut reload.parameter
                && service.parameter(name).is_err()
            {
                *definition = definition.retired_from(old_base);
            }
        }
    }
}

impl PendingReload {
    pub(crate) fn for_any_process(parameter: Option<(String, ParameterDefinition)>) -> Self {
        Self {
            parameter,
            generics: BTreeSet::new(),
            start_ticks: 0..=u64::MAX,
        }
    }

    fn parameter_name(&self) -> Option<&String> {
        self.parameter.as_ref().map(|(name, _)| name)
    }
}
