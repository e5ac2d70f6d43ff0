//! Carries out one change, and tells all that must know how it ended.

use std::{pin::pin, time::Duration};

use configurator_core::{
    Attempt, Change, Inputs, Outcome, Status, execute, undo_record::KeyChanges,
};
use tokio::time::{Instant, timeout_at};

use super::{Round, ServiceReconciler};
use crate::{agent::Standing, execute::note_what_is_there, process, reporting::change_log};

/// A change that takes longer is reported as Waiting. A quicker one costs the API server one write, not two.
const SLOW_CHANGE: Duration = Duration::from_millis(250);

impl ServiceReconciler {
    pub(super) async fn try_change(&mut self, attempt: Attempt, round: &Round) {
        let Round { inputs, diff, .. } = round;
        let has_steps = !attempt.change.is_empty();
        if has_steps {
            let options = &self.shared.options;
            options.record_standing(&inputs.service.name, Some(Standing::Changing));
            self.drift_checks.cancel();
            self.reader.cancel();
        }
        self.prepare_writes(&attempt.change, inputs);

        let started = Instant::now();
        let mut outcome = self.execute_with_progress(&attempt.change, round).await;
        change_log::withhold_secrets(&attempt, &mut outcome, inputs, &self.state);
        change_log::log(
            &attempt,
            &outcome,
            started.elapsed(),
            &self.state,
            &self.shared.metrics,
        );
        self.state.record(&attempt, &outcome, inputs, diff);
        self.copies.publish_keys(&self.state);
        self.reader.record_change(&attempt.change, &outcome);
        self.executor.records.write(&self.state);
        if attempt.change.edits_files() && outcome.refusal.is_none() && outcome.wrote_files() {
            self.shared.files_changed.send_replace(());
        }

        if has_steps {
            if outcome.refusal.is_none() && outcome.step_errors.is_empty() {
                self.is_app_silent = false;
            }
            self.save();
            if !inputs.can_act() {
                // An app that starts as soon as we are ready must not seem older than its files,
                // or it would be reloaded for them.
                process::outlast(outcome.ended_ticks).await;
            }
        }
    }

    fn prepare_writes(&mut self, change: &Change, inputs: &Inputs) {
        if change.steps().is_some_and(|steps| !steps.edits.is_empty()) {
            let is_ready = self.shared.status.borrow().is_ready();
            self.app_files.look_before_write(inputs, is_ready);
        }
        for edit in change.steps().iter().flat_map(|steps| &steps.edits) {
            // This comes before the journal tells of the edit. If it fails, it fails the edit too.
            let _ = note_what_is_there(edit);
        }
        let swaps = &mut self.executor.swaps;
        swaps.mounted = self.app_files.mounted();
        swaps.key_changes = KeyChanges::of(change, &self.state, inputs);
    }

    /// Publishes the status meanwhile, if the changes since the service was last idle are slow.
    async fn execute_with_progress(&mut self, change: &Change, round: &Round) -> Outcome {
        let report_at = *self
            .report_progress_at
            .get_or_insert(Instant::now() + SLOW_CHANGE);
        let mut execution = pin!(execute(&mut self.executor, change, &self.state));
        if let Ok(outcome) = timeout_at(report_at, &mut execution).await {
            return outcome;
        }
        self.report_progress_at = None;
        let mut status = Status::new(&round.inputs, &self.state, &round.diff);
        status.readings = self.reader.status();
        self.app_files.correct(&mut status, &self.state);
        if self.is_app_silent {
            status.mark_app_silent(&self.state);
        }
        self.recorder.publish(
            status,
            &round.inputs,
            &self.state,
            &round.cache,
            &round.secrets,
        );
        execution.await
    }
}
