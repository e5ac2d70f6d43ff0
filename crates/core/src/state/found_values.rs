//! Takes in the values that were read outside a change and outside a drift check. A Generic whose value is gone does
//! not stay Applied, with or without `drift` in the config.

use configurator_config::Hook;

use super::State;
use crate::{
    Diff,
    applied::SyncState,
    drift::{Drift, DriftedThing},
    readings::Answer,
};

impl State {
    /// Takes the answers of a survey of the present process, with no change since. Tells whether the status may now
    /// be another.
    pub fn record_answers(&mut self, answers: &[(String, Answer)], is_requested: bool) -> bool {
        let before = self.drift.found.clone();
        let mut has_news = false;
        for (name, answer) in answers {
            let parameter = self.service().parameter(name);
            let has_reader = parameter.is_ok_and(|parameter| parameter.reader().is_some());
            match answer.found() {
                Some(Some(printed)) if has_reader => {
                    self.crashes.record_answer();
                    self.record_program_value(name, printed);
                    if self.applied.parameters.get(name).is_none() {
                        has_news |= self.applied.parameters.undone.record_reading(name, printed);
                    }
                }
                // Any other survey follows a round of the loop, which has just looked at the files.
                Some(found) if !has_reader && is_requested => self.record_key_value(name, found),
                _ => {}
            }
        }
        // The loop also finds out whether a file that had drifted is right again.
        has_news || self.drift.found != before || (is_requested && self.drift.has_found_file())
    }

    fn record_program_value(&mut self, name: &str, printed: &str) {
        let service = &self.applied.base.service;
        let Some(applied) = self.applied.parameters.get(name) else {
            if service
                .parameter(name)
                .is_ok_and(|parameter| parameter.effective.is_some())
            {
                self.applied.parameters.set_own_reading(name, printed);
            }
            return;
        };
        // Until a pending reload has arrived, the app is known to differ.
        if applied.sync != SyncState::InSync || !self.applied.reloads.is_empty() {
            return;
        }
        // A drift check may have found that its own `verify` fails, which the value does not disprove.
        let has_checked_verify =
            service.drift.is_some() && matches!(applied.definition.parameter.verify, Hook::Own(_));
        if applied.differs_from(printed) {
            self.drift
                .add(Drift::of_value(name, applied, printed, service));
        } else if !has_checked_verify {
            let thing = DriftedThing::Parameter(name.to_owned());
            self.drift.found.retain(|drift| drift.thing != thing);
        }
    }

    fn record_key_value(&mut self, name: &str, found: Option<&str>) {
        let applied = &self.applied;
        let parameter = applied
            .parameters
            .get(name)
            .map(|set| &set.definition.parameter);
        let Some(edit) = parameter.and_then(|parameter| parameter.key_edit(name)) else {
            return;
        };
        let key = applied.files.key(&edit);
        if let Some(drift) = key.and_then(|key| Drift::of_key(key, found, self.service())) {
            self.drift.add(drift);
        }
    }

    /// Gives the drift that was found outside a check since this was last asked. No check may follow, so this also
    /// forgets each file that is right again.
    pub fn take_new_drift(&mut self, diff: &Diff) -> Vec<Drift> {
        if self.service().drift.is_none() && !self.desired.is_paused() {
            self.drift.found.retain(|drift| match &drift.thing {
                DriftedThing::File(path) => diff.drifted_files.contains(path),
                DriftedThing::Parameter(_) | DriftedThing::Service => true,
            });
        }
        self.drift.take_unreported()
    }
}
