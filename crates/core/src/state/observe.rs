//! Notes in the state what the inputs and the drift checks say, before anything is decided.

use std::sync::Arc;

use configurator_api::reapply;
use configurator_config::DriftAction;

use super::State;
use crate::{
    applied::SyncState,
    crash::CrashGuard,
    desired::Applicability,
    diff::Diff,
    drift::{Drift, DriftReadings, DriftedThing, find_in_files, find_in_process},
    inputs::Inputs,
    retry::RetryQueue,
    work_item::WorkItem,
};

impl State {
    /// An input that is not known changes nothing: what was last seen stands in for it.
    pub fn observe(&mut self, inputs: &Inputs) {
        // First, since the steps below may replace what was known of the owner's values.
        self.baselines.observe(&self.applied, &self.desired);
        self.observe_config(inputs);
        self.observe_pod(inputs);
        self.observe_generics(inputs);
        self.observe_records(inputs);
        self.observe_crashes(inputs);
        // A crash may have put back a copy of the config from before an offered setting came into use.
        self.observe_config(inputs);
        self.observe_process(inputs);
        self.observe_reapply_requests(inputs);
        self.observe_reloads(inputs);
        self.forget_undone_generics();
        self.retries
            .advance(inputs, self.crashes.app_starts_until(inputs));
        self.throttle.observe(inputs);
    }

    /// The pod's processes have all been started afresh, so nothing that was set can be relied on.
    pub fn forget_processes(&mut self) {
        self.applied.parameters.forget_processes();
        self.applied
            .parameters
            .repeat_undos(&self.applied.base.service);
        self.applied.process = None;
        self.applied.reloads.clear();
        self.applied.exposure = None;
        self.retries = RetryQueue::default();
        self.crashes = CrashGuard::default();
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
        // For a value that was set before the service checked for drift, or that the app took up late.
        for (name, actual) in readings.found_values() {
            let thing = DriftedThing::Parameter(name.clone());
            if !found.iter().any(|drift| drift.thing == thing) {
                self.applied.parameters.learn_spelling(name, actual);
            }
        }

        self.drift.may_repair_files = false;
        let new = self
            .drift
            .record_check(found, policy.every, random, inputs.now.instant);
        let wants_repair = policy.action == DriftAction::Repair && !self.drift.found.is_empty();
        if wants_repair && self.drift.take_repair(policy.every, inputs.now.instant) {
            for drift in self.drift.found.clone() {
                self.drift.start_repair(&drift.thing, &mut self.applied);
            }
        }
        new
    }

    /// Takes the latest config in place of an equal applied one, which frees the copy that the journal gave.
    fn observe_config(&mut self, inputs: &Inputs) {
        if self.service().revision() == inputs.service.revision() {
            self.applied.base.service = Arc::clone(&inputs.service);
        }
    }

    /// New labels are work only if a template reads them.
    fn observe_pod(&mut self, inputs: &Inputs) {
        let Some((pod, _)) = &inputs.pod else {
            return;
        };
        let is_first_read = self.desired.mode.is_none();
        let is_unread = !self.service().dependencies().reads_pod();
        if (is_first_read || is_unread) && self.applied.base.pod != *pod {
            self.applied.base.pod = Arc::clone(pod);
            // An edit of the config that failed may read them.
            if inputs.service.dependencies().reads_pod() {
                self.retries.record_applied_change();
            }
        }
    }

    fn observe_generics(&mut self, inputs: &Inputs) {
        for uid in self.desired.restored_generics(inputs) {
            self.retries.retain(|item| item.generic_uid() != Some(&uid));
        }
        self.desired.observe(inputs, &self.applied);
        self.repair_drift_of_edited_generics();
    }

    /// An operator who edits a Generic that has drifted wants it set again, whatever `drift.action` is.
    fn repair_drift_of_edited_generics(&mut self) {
        for drift in self.drift.found.clone() {
            if let Some(uid) = &drift.generic
                && let Some(desired) = self.desired.generics.get(uid)
                && self
                    .applied
                    .version_of(uid)
                    .is_some_and(|version| version.generation != desired.generic.generation)
            {
                self.drift.start_repair(&drift.thing, &mut self.applied);
                self.drift.found.retain(|other| other.thing != drift.thing);
            }
        }
    }

    fn observe_crashes(&mut self, inputs: &Inputs) {
        let Self {
            desired,
            applied,
            retries,
            crashes,
            ..
        } = self;
        if crashes.observe(inputs, desired, applied, retries) {
            retries.record_applied_change();
        }
        applied
            .exposure
            .take_if(|exposure| exposure.observe(inputs));
    }

    fn observe_process(&mut self, inputs: &Inputs) {
        let Some(process) = &inputs.process else {
            return;
        };
        match self.applied.process.replace(process.clone()) {
            Some(last) if !process.is(&last) => {
                self.verify_failure = None;
                self.drift.found.clear();
                self.retries.record_restart(inputs.now.instant);
                self.applied.parameters.record_restart();
                self.applied
                    .parameters
                    .repeat_undos(&self.applied.base.service);
            }
            Some(last) if process.has_new_peer(&last) => {
                self.reload_exposed_peers(process, &last);
                self.retries.record_restart(inputs.now.instant);
                self.applied.parameters.record_new_peer();
            }
            _ => {}
        }
        self.applied.reloads.keep_those_needed_by(process);
    }

    fn observe_reloads(&mut self, inputs: &Inputs) {
        if self.applied.reloads.is_empty() {
            self.applied.base_before_reload = None;
            self.retries.record_reloads_done(inputs.now.instant);
        }
        let app_is_there = inputs.can_act() && !self.retries.app_is_unreachable();
        if app_is_there && self.applied.unstage_generics() {
            self.retries.record_applied_change();
        }
    }

    /// A paused pod leaves the requests until it goes on.
    fn observe_reapply_requests(&mut self, inputs: &Inputs) {
        if self.desired.is_paused() {
            return;
        }
        let mut requested = Vec::new();
        for (uid, desired) in &mut self.desired.generics {
            if desired.take_reapply_request() {
                requested.push(uid.clone());
            }
        }
        for uid in &requested {
            self.forget_failures_of(uid);
            self.crashes.forget_hold_of(uid);
            let desired = &self.desired.generics[uid];
            if self.desired.applicability(desired) != Applicability::Applies {
                continue;
            }
            if desired
                .reapplied
                .as_deref()
                .is_some_and(reapply::is_only_if_lost)
            {
                self.restore_lost_values(uid);
            } else {
                self.set_values_again(uid);
            }
            self.repair_files_of(uid, inputs);
        }
    }

    /// What has no failures is new work, and is tried at once even if it had been given up.
    fn forget_failures_of(&mut self, uid: &str) {
        let applied = &self.applied;
        self.retries.retain(|item| match item {
            WorkItem::Parameter(name) => !applied.parameters.set_by(uid).any(|own| own == name),
            WorkItem::Reload => !applied.reloads.has_one_for(uid),
            WorkItem::Files => !applied.files.left_behind().contains(uid),
            _ => item.generic_uid() != Some(uid),
        });
    }

    fn set_values_again(&mut self, uid: &str) {
        for (name, parameter) in self.applied.parameters.all().clone() {
            // After a restart it is about to be set anyway, and the new process must be asked for its own value.
            if parameter.owner == uid && parameter.sync != SyncState::Restarted {
                self.applied.set_again(&name, [uid.to_owned()].into());
            }
        }
        self.drift
            .found
            .retain(|drift| drift.generic.as_deref() != Some(uid));
    }

    /// A service that only reports drift would otherwise reload a file that someone has changed.
    fn repair_files_of(&mut self, uid: &str, inputs: &Inputs) {
        if self.values_in_files_for(uid).is_empty() {
            return;
        }
        let diff = Diff::new(self.context(inputs), false);
        if !diff.drifted_files.is_empty() {
            self.write_files_again(uid);
        }
    }
}
