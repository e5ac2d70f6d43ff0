//! What a service does once nothing is left to change: it reports, and watches for drift and for failed starts.

use std::collections::BTreeSet;

use configurator_core::{
    Inputs, Status, UnreadableFile,
    drift::{Drift, DriftReadings},
};

use super::{Round, Save, ServiceReconciler};
use crate::{agent::Standing, attached, process::Part};

impl ServiceReconciler {
    pub(super) fn become_idle(&mut self, round: &Round) {
        let Round {
            cache,
            inputs,
            diff,
            secrets,
        } = round;
        self.report_progress_at = None;
        self.executor.records.write(&self.state);
        self.save();
        if let Some(notes) = attached::found_notes()
            && self.state.is_clear()
        {
            notes.release(&inputs.service);
        }
        let found = self.state.take_new_drift(diff);
        self.report_drift(found, round);

        let mut status = Status::new(inputs, &self.state, diff);
        self.reader.observe(inputs, &self.state, diff, secrets);
        status.readings = self.reader.status();
        self.add_volumes_to(&mut status, inputs);
        if self.is_app_silent {
            status.mark_app_silent(&self.state);
        }
        if inputs.service.has_child() && status.not_ready.is_empty() {
            self.start_child(round, &mut status);
        }
        // After our own reads of the files, and before readiness lets the app start.
        self.watch_for_failed_starts(round);
        self.recorder
            .publish(status, inputs, &self.state, cache, secrets);
        let standing = Standing::when_idle(&self.state, cache.is_withdrawing);
        self.shared
            .options
            .record_standing(&inputs.service.name, Some(standing));
        self.shared.became_idle.send_replace(());
    }

    fn add_volumes_to(&mut self, status: &mut Status, inputs: &Inputs) {
        self.app_files.look(inputs);
        self.app_files.correct(status, &self.state);
        for problem in self
            .executor
            .records
            .problems()
            .chain(&self.lost_journal.beyond_undoing)
        {
            status.service.note(problem);
        }
        for (path, file) in &inputs.edited_files {
            if let Err(problem @ UnreadableFile::HalfWritten) = file {
                status
                    .service
                    .note(&format!("{}: {problem}", path.display()));
            }
        }
        if let Save::Outdated(error) = &self.last_save {
            status.service.note(&error.to_string());
        }
    }

    fn watch_for_failed_starts(&mut self, round: &Round) {
        let service = &round.inputs.service;
        let mut paths = BTreeSet::new();
        if self.state.awaits_app_start() {
            paths.extend(
                self.state
                    .applied
                    .paths(service)
                    .chain(service.edited_paths()),
            );
            // Another service reads a file in which it edits a key, which is no start of our app.
            let others = round
                .cache
                .services
                .values()
                .filter(|other| other.name != service.name);
            for path in others.flat_map(|other| other.edited_paths()) {
                paths.remove(path);
            }
        }
        self.opens.watch(paths);
    }

    /// Starts a drift check if one is due, or else tells when one will be.
    pub(super) fn start_drift_check(&mut self, round: &Round) -> Option<std::time::Instant> {
        let Round { inputs, diff, .. } = round;
        let due = self
            .state
            .schedule_drift_check(inputs.now.instant, fastrand::f64())?;
        if self.drift_checks.is_running() {
            return None;
        }
        // The update of a copy drops what commands have put into it.
        let may_have_lost_edits = inputs.service.editable.is_some() && self.copies.take_update();
        if due > inputs.now.instant && !may_have_lost_edits {
            return Some(due);
        }
        self.drift_checks
            .start(self.state.drift_check(inputs, diff), &self.executor.runner);
        None
    }

    pub(super) fn record_drift_check(&mut self, mut readings: DriftReadings, round: &Round) {
        let Round { inputs, diff, .. } = round;
        let agent = self.shared.options.agent.as_ref();
        let is_untargeted = agent.is_some_and(|agent| !agent.setup.target);
        self.is_app_silent = is_untargeted && readings.found_no_app();
        for (_, failure) in &mut readings.failed_verifies {
            let secrets = round.secrets.get(inputs, &self.state);
            failure.detail = secrets.hide_in_output(&failure.detail);
        }
        let found = self
            .state
            .record_drift_check(&readings, inputs, diff, fastrand::f64());
        self.report_drift(found, round);
    }

    fn report_drift(&mut self, found: Vec<Drift>, round: &Round) {
        let Round { cache, inputs, .. } = round;
        for mut drift in found {
            drift.message = round.secrets.get(inputs, &self.state).hide(&drift.message);
            self.recorder.record_drift(&drift, &self.state, cache);
            self.reader.record_drift();
        }
    }

    fn start_child(&self, round: &Round, status: &mut Status) {
        let Some(child) = &self.shared.options.child else {
            return;
        };
        match round.diff.env() {
            Ok(env) => child.want(Part::Service, Some(env)),
            Err(_) if round.inputs.service.has_secret_source() => {
                status
                    .service
                    .note("the child cannot be started: its env cannot be rendered");
            }
            Err(error) => {
                let secrets = round.secrets.get(&round.inputs, &self.state);
                let cause = secrets.hide_in_output(&error.to_string());
                status
                    .service
                    .note(&format!("the child cannot be started: {cause}"));
            }
        }
    }
}
