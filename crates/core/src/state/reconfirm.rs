//! Makes sure that the program still has a value when someone asks for it again, and notes what it has lost.

use std::path::PathBuf;

use configurator_config::Control;

use super::State;
use crate::{
    Attempt, Diff, Outcome,
    applied::IfLost,
    change::is_in_a_file,
    drift::{Drift, DriftedThing},
    work_item::WorkItem,
};

impl State {
    /// For a `set` that repeats a Generic. The app is disturbed only for a value that it lacks, or cannot be asked for.
    pub(super) fn restore_lost_values(&mut self, uid: &str) {
        for name in self.values_in_effect_for(uid) {
            let Some(applied) = self.applied.parameters.get(&name) else {
                continue;
            };
            let parameter = &applied.definition.parameter;
            let has_drifted = self.drift.has_found(&DriftedThing::Parameter(name.clone()));
            let has_action = parameter.control != Control::Templates;
            if parameter.reader().is_some() && !has_drifted {
                self.applied
                    .parameters
                    .confirm_again(&name, IfLost::SetAgain);
            } else if applied.sync.is_set() && (has_action || has_drifted) {
                self.applied.set_again(&name, [uid.to_owned()].into());
            }
        }
    }

    /// A Generic that is new or edited may ask for values that are set already, so that nothing has run for them. They
    /// are asked for in a change of their own, which keeps them out of the way of its actions.
    pub(super) fn confirm_values_asked_for_again(
        &mut self,
        attempt: &Attempt,
        outcome: &Outcome,
        diff: &Diff,
    ) {
        let edits = attempt.change.steps().map_or(&[][..], |steps| &steps.edits);
        let is_rewritten = |path: &PathBuf| edits.iter().any(|edit| edit.path == *path);
        let has_left_drift = !diff.drifted_files.iter().all(is_rewritten);
        for item in &attempt.batch.items {
            let WorkItem::Generic { uid, .. } = item else {
                continue;
            };
            for name in self.values_in_effect_for(uid) {
                let applied = self.applied.parameters.get(&name);
                let can_be_asked =
                    applied.is_some_and(|applied| applied.definition.parameter.reader().is_some());
                if can_be_asked && outcome.parameters.iter().all(|change| change.name != name) {
                    self.applied
                        .parameters
                        .confirm_again(&name, IfLost::SetAgain);
                }
            }
            let is_old = |name: &String| {
                diff.current.value(name)
                    == self
                        .applied
                        .parameters
                        .get(name)
                        .map(|applied| &applied.value)
            };
            if has_left_drift && self.values_in_files_for(uid).iter().any(is_old) {
                self.write_files_again(uid);
            }
        }
    }

    /// Makes the files that have drifted work for this Generic, whatever `drift.action` is and however often they have.
    pub(super) fn write_files_again(&mut self, uid: &str) {
        self.applied.files.leave_behind([uid.to_owned()].iter());
        self.retries.forget(&WorkItem::Files);
    }

    /// Notes the values that a new process was meant to have kept, and has not.
    pub(super) fn record_lost_values(&mut self, outcome: &Outcome) {
        for change in &outcome.parameters {
            if let Some(printed) = change.drifted_to()
                && let Some(applied) = self.applied.parameters.get(&change.name)
            {
                let drift = Drift::of_value(&change.name, applied, printed, self.service());
                self.drift.add(drift);
            }
        }
    }

    pub(super) fn values_in_files_for(&self, uid: &str) -> Vec<String> {
        let service = self.service();
        let mut names = self.values_in_effect_for(uid);
        names.retain(|name| {
            let parameter = service.parameter(name);
            parameter.is_ok_and(|parameter| is_in_a_file(name, parameter, service))
        });
        names
    }

    /// The parameters that have the value which this Generic asks for, whichever Generic has set them.
    fn values_in_effect_for(&self, uid: &str) -> Vec<String> {
        let Some(version) = self.applied.version_of(uid) else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for (name, value) in &version.values {
            let applied = self.applied.parameters.get(name);
            if applied.is_some_and(|applied| applied.value == *value) {
                names.push(name.clone());
            }
        }
        names
    }
}
