//! Records a change in the state: as an intent before it runs, and by its outcome afterwards.

use std::{sync::Arc, time::Instant};

use configurator_config::Service;
use configurator_util::digest::Digest;

use super::{State, commit::Commit, unfinished};
use crate::{
    applied::is_selected_folder,
    change::{Attempt, Change, Update},
    diff::Diff,
    failure::{Failure, Stage},
    inputs::{Inputs, is_path_source},
    outcome::{Outcome, Step, StepError},
    retry::{BatchKind, RetryEntry},
    work_item::WorkItem,
};

impl State {
    /// `inputs` and `diff` are those that the attempt was planned from.
    pub fn record(&mut self, attempt: &Attempt, outcome: &Outcome, inputs: &Inputs, diff: &Diff) {
        let Attempt { batch, change, .. } = attempt;
        let now = outcome.ended.instant;
        if !self.desired.is_paused() {
            self.retries.forget_outdated(&diff.items, inputs.can_act());
        }
        self.retries.record_try(batch);
        self.throttle(attempt, inputs, now);
        self.crashes.record(attempt, outcome, &self.applied);
        let failed_steps = self.unfinished_items(outcome);

        match (change, &outcome.refusal) {
            (Change::KnownBad, _) => {}
            (Change::Probe(_), refusal) => self.retries.record_probe(batch, refusal.is_none(), now),
            (_, Some(failure)) => {
                self.record_refusal(attempt, failure, now);
                if failure.stage == Stage::Check
                    && let [WorkItem::Generic { uid, .. }] = &batch.items[..]
                {
                    self.adopt_refused_keys(uid, inputs);
                }
            }
            (Change::Trial(_), None) => self.retries.record_passed_trial(batch),
            (_, None) => {
                self.record_success(attempt, outcome);
                self.record_lost_values(outcome);
                self.confirm_values_asked_for_again(attempt, outcome, diff);
            }
        }
        if let Some(update) = change.update() {
            if outcome.reloaded {
                self.applied.parameters.mark_wiped_by_reload();
            }
            if outcome.refusal.is_some() || matches!(change, Change::Trial(_)) {
                unfinished::record_rollback(&mut self.applied, update, outcome);
                self.record_exposure(change, update, outcome);
            } else {
                self.update_exposure(update, outcome);
            }
            for (error, item, earlier) in failed_steps {
                unfinished::record_failed_step(&mut self.applied, error.step, update, outcome);
                self.retries
                    .record_unfinished(item, earlier, &error.failure, now);
            }
        }
        let mut errors = outcome.step_errors.iter();
        if let Some(error) = errors.find(|error| error.step == Step::Verify) {
            self.verify_failure = Some(error.failure.clone());
        }
        let refused_pending_reload =
            batch.items.contains(&WorkItem::Reload) && outcome.was_refused_by_app();
        if refused_pending_reload && self.applied.roll_back_staged() {
            self.retries.forget(&WorkItem::Reload);
        }
        self.forget_undone_generics();
    }

    fn throttle(&mut self, attempt: &Attempt, inputs: &Inputs, now: Instant) {
        if attempt.is_debounced() && !matches!(attempt.change, Change::Trial(_)) {
            self.throttle.record_change(now);
        }
        let mut sources = attempt.batch.items.iter().filter_map(WorkItem::source_name);
        if !attempt.change.is_empty() && sources.any(|name| is_path_source(&inputs.service, name)) {
            self.throttle.record_path_source_change(inputs, now);
        }
    }

    /// Each step that is left to do, with the item that will do it and that item's failures so far.
    fn unfinished_items<'a>(
        &self,
        outcome: &'a Outcome,
    ) -> Vec<(&'a StepError, WorkItem, Option<RetryEntry>)> {
        let mut unfinished = Vec::new();
        for error in &outcome.step_errors {
            let item = match error.step {
                Step::Write | Step::Restore => WorkItem::Files,
                Step::Parameter(index) => {
                    WorkItem::Parameter(outcome.parameters[index].name.clone())
                }
                Step::Reload(_) => WorkItem::Reload,
                Step::Verify => continue,
            };
            let earlier = self.retries.entry(&item).cloned();
            unfinished.push((error, item, earlier));
        }
        unfinished
    }

    fn record_refusal(&mut self, attempt: &Attempt, failure: &Failure, now: Instant) {
        let batch = &attempt.batch;
        match &batch.items[..] {
            // A retry that disturbs the app is counted, and must not become two. An undo that has failed
            // without the runner-up too waits for its backoff, or the two would take turns for ever.
            [item]
                if !attempt.runners_up.is_empty()
                    && (self.retries.entry(item).is_none()
                        || (item.goes_back() && batch.kind == BatchKind::Retry)) =>
            {
                // A runner-up's value may be the bad one. Without it, that Generic is an item of its own.
                for runner_up in &attempt.runners_up {
                    self.applied
                        .withdraw_value(&runner_up.uid, &runner_up.parameter);
                }
                self.retries.try_again(batch);
            }
            [
                WorkItem::Source {
                    name, object: None, ..
                },
            ] if is_divisible(name, self.service()) => {
                // With an empty version applied, each object is an item of its own.
                self.applied
                    .base
                    .sources
                    .insert(name.clone(), Arc::default());
            }
            _ => {
                let fingerprint = || {
                    attempt
                        .change
                        .update()
                        .map_or(Digest::NONE, Update::fingerprint)
                };
                self.retries
                    .record_refusal(batch, failure, fingerprint, now);
            }
        }
    }

    fn record_success(&mut self, attempt: &Attempt, outcome: &Outcome) {
        let Attempt { batch, change, .. } = attempt;
        let Some(update) = change.update() else {
            return;
        };
        let now = outcome.ended.instant;
        let is_staged = match change {
            Change::Apply(_) | Change::Retry(_) => {
                outcome.awaits_delivery()
                    || outcome.awaits_successor
                    || self.depends_on_pending_reload(update, outcome)
            }
            _ => change.is_stage(),
        };
        let commit = Commit {
            attempt,
            update,
            outcome,
            is_staged,
        };
        commit.apply_to(&mut self.applied);
        self.drift.forget_what_is_set_by(&update.steps);
        if !is_staged && !update.steps.verifies.is_empty() {
            self.verify_failure = None;
        }

        let is_complete = outcome.step_errors.is_empty();
        self.retries.record_success(batch, is_complete, now);
        if commit.changes_anything() {
            self.retries.record_applied_change();
        }
        if batch.items.contains(&WorkItem::Files) && outcome.wrote_files() {
            self.record_file_repair(update, now);
        }
        if batch.items.iter().any(WorkItem::is_config) {
            self.retries.record_config_edit(now);
        }
    }

    /// A value may need no reload of its own only because a change that waits has already written it.
    fn depends_on_pending_reload(&self, update: &Update, outcome: &Outcome) -> bool {
        let service = &update.target.base.service;
        let mut changes = update.steps.parameters.iter();
        self.retries.app_is_unreachable()
            && !outcome.reloaded
            && changes.any(|change| change.has_reload(service))
    }

    fn record_file_repair(&mut self, update: &Update, now: Instant) {
        // A paused pod writes only the files that are missing.
        if !self.desired.is_paused() {
            self.applied.files.clear_left_behind();
            self.drift.may_repair_files = false;
        }
        if !update.steps.edits.is_empty() {
            let repeats = self.drift.record_file_repair(now);
            if repeats > 1 {
                self.retries.record_repairs_that_did_not_last(repeats, now);
            }
        }
    }
}

/// Whether the source's objects can be applied one by one. A template that reads it needs them all.
fn is_divisible(source: &str, service: &Service) -> bool {
    let is_its_folder =
        |file| is_selected_folder(file, service) && file.dependencies().reads_source(source);
    !service.dependencies().reads_source(source) && service.files.iter().any(is_its_folder)
}
