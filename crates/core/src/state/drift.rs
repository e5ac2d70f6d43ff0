//! Starts drift checks, and acts on what they find.

use std::time::Instant;

use configurator_config::{Control, DriftAction};

use super::types::State;
use crate::{
    applied::{PendingReload, SyncState},
    change::Steps,
    diff::Diff,
    drift::{Drift, DriftCheck, DriftReadings, DriftedThing, find_in_files, find_in_process},
    inputs::Inputs,
};

impl State {
    /// When the next drift check is due. To be asked while there is no change to make; `random` is
    /// from 0 to 1.
    pub fn schedule_drift_check(&mut self, now: Instant, random: f64) -> Option<Instant> {
        let Some(policy) = self.service().drift else {
            self.drift.stop_checks();
            return None;
        };
        if self.desired.is_paused() || !self.desired.is_synced_for(self.service()) {
            return None;
        }
        self.drift.schedule_first(policy.every, random, now);
        self.drift.next_check
    }

    pub fn drift_check(&self, inputs: &Inputs, diff: &Diff) -> DriftCheck {
        DriftCheck::new(diff, self.context(inputs))
    }

    /// Takes the answers of a check, starts a repair if the config asks for one, and gives the drift
    /// that is new.
    pub fn record_drift_check(
        &mut self,
        readings: &DriftReadings,
        inputs: &Inputs,
        diff: &Diff,
        random: f64,
    ) -> Vec<Drift> {
        let Some(policy) = self.service().drift else {
            return Vec::new();
        };
        let context = self.context(inputs);
        let mut found = find_in_files(diff, context);
        found.extend(find_in_process(readings, &self.drift.found, context));
        self.learn_spellings(readings, &found);

        self.drift.may_repair_files = false;
        let new = self
            .drift
            .record_check(found, policy.every, random, inputs.now.instant);
        let wants_repair = policy.action == DriftAction::Repair && !self.drift.found.is_empty();
        if wants_repair && self.drift.take_repair(policy.every, inputs.now.instant) {
            for drift in self.drift.found.clone() {
                self.start_repair(&drift.thing);
            }
        }
        new
    }

    /// For a value that was set before the service checked for drift, or that the app took up late.
    fn learn_spellings(&mut self, readings: &DriftReadings, found: &[Drift]) {
        for (task, reading) in &readings.values {
            if let (Some(subject), Ok(actual)) = (&task.subject, reading)
                && let Some(applied) = self.applied.parameters.get_mut(&subject.name)
                && !found
                    .iter()
                    .any(|drift| drift.thing == DriftedThing::Parameter(subject.name.clone()))
            {
                applied.read_back.get_or_insert_with(|| actual.clone());
            }
        }
    }

    /// Makes it ordinary work. A parameter keeps its first original, since `get` is not asked again.
    fn start_repair(&mut self, thing: &DriftedThing) {
        match thing {
            DriftedThing::File(_) => self.drift.may_repair_files = true,
            DriftedThing::Parameter(name) => {
                let Some(applied) = self.applied.parameters.get_mut(name) else {
                    return;
                };
                applied.sync = SyncState::Unknown;
                // With no action of its own, only a reload can give it to the process again.
                if applied.definition.parameter.control == Control::Templates {
                    let parameter = Some((name.clone(), applied.definition.clone()));
                    self.applied
                        .add_pending_reload(PendingReload::for_any_process(parameter));
                }
            }
            DriftedThing::Service => self
                .applied
                .add_pending_reload(PendingReload::for_any_process(None)),
        }
    }

    /// An operator who edits a Generic that has drifted wants it set again, whatever `drift.action` is.
    pub(super) fn repair_drift_of_edited_generics(&mut self) {
        for drift in self.drift.found.clone() {
            if let Some(uid) = &drift.generic
                && let Some(desired) = self.desired.generics.get(uid)
                && self
                    .applied
                    .version_of(uid)
                    .is_some_and(|version| version.generation != desired.generic.generation)
            {
                self.start_repair(&drift.thing);
                self.drift.forget(&drift.thing);
            }
        }
    }

    /// Forgets the drift of whatever a change that passed has written or set.
    pub(super) fn forget_drift_of(&mut self, steps: &Steps) {
        for edit in &steps.edits {
            self.drift.forget(&DriftedThing::File(edit.path.clone()));
        }
        for parameter in &steps.parameters {
            self.drift
                .forget(&DriftedThing::Parameter(parameter.name.clone()));
        }
        if !steps.reloads.is_empty() {
            self.drift.forget(&DriftedThing::Service);
        }
    }
}
