//! Records a change in the state: as an intent before it runs, and by its outcome afterwards.

use std::{collections::BTreeSet, sync::Arc, time::Instant};

use configurator_config::{Absence, Reapply, Service};
use configurator_util::digest::Digest;
use jiff::Timestamp;

use super::types::State;
use crate::{
    applied::{
        AppliedParameter, AppliedState, PendingReload, SyncState, UNKNOWN_MOUNT, is_selected_folder,
    },
    change::{Attempt, Change, ParameterChange, Update},
    diff::Diff,
    failure::Failure,
    inputs::{Inputs, is_path_source},
    outcome::{Outcome, Step, StepError},
    retry::RetryEntry,
    work_item::WorkItem,
};

impl State {
    /// The state to start from if the sidecar dies during `update`: all that it touches is unknown.
    pub(crate) fn intent(
        &self,
        update: &Update,
        parameters: &[ParameterChange],
        now: Timestamp,
    ) -> Self {
        let mut intent = self.clone();
        let steps = &update.steps;
        let applied = &mut intent.applied;
        applied.mark_files_unknown(update);
        for parameter in parameters {
            if parameter.apply().is_some() {
                applied.mark_parameter_unknown(parameter, now);
            }
        }
        for reload in update.reloads() {
            applied.add_pending_reload(reload.clone());
        }
        if !steps.reloads.is_empty() {
            applied.mark_wiped_by_reload();
        }
        intent
    }

    /// `inputs` and `diff` are those that the attempt was planned from.
    pub fn record(&mut self, attempt: &Attempt, outcome: &Outcome, inputs: &Inputs, diff: &Diff) {
        let Attempt { batch, change, .. } = attempt;
        let now = outcome.ended.instant;
        if !self.desired.is_paused() {
            self.retries.forget_outdated(&diff.items, inputs.can_act());
        }
        self.retries.record_try(batch);
        self.throttle(attempt, inputs, now);
        let unfinished = self.unfinished_items(outcome);

        match (change, &outcome.refusal) {
            (Change::KnownBad, _) => {}
            (Change::Probe(_), refusal) => self.retries.record_probe(batch, refusal.is_none(), now),
            (_, Some(failure)) => self.record_refusal(attempt, failure, now),
            (Change::Trial(_), None) => self.retries.record_passed_trial(batch),
            (_, None) => self.commit(attempt, outcome),
        }
        if let Some(update) = change.update() {
            self.record_side_effects(change, update, outcome);
            for (error, item, earlier) in unfinished {
                self.record_step_error(error, update, outcome);
                self.retries
                    .record_unfinished(item, earlier, &error.failure, now);
            }
        }
        self.record_verify_failure(outcome);
        if batch.items.contains(&WorkItem::Reload) && outcome.was_refused_by_app() {
            self.roll_back_staged();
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
            // A retry that disturbs the app is counted, and must not become two.
            [item]
                if !attempt.runners_up.is_empty()
                    && (item.goes_back() || self.retries.entry(item).is_none()) =>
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

    /// Notes what a change has done to the process, whether or not it stands.
    fn record_side_effects(&mut self, change: &Change, update: &Update, outcome: &Outcome) {
        let applied = &mut self.applied;
        if outcome.reloaded {
            applied.mark_wiped_by_reload();
        }
        let was_rolled_back = outcome.refusal.is_some() || matches!(change, Change::Trial(_));
        if !was_rolled_back {
            return;
        }
        for parameter in &outcome.parameters {
            if let Some(applied) = applied.parameters.get_mut(&parameter.name) {
                applied.original.clone_from(&parameter.original);
            }
        }
        // A process that started meanwhile may have read what was rolled back.
        if update.target.base.service.absence == Absence::Wait {
            let first_tick = if change.is_stage() {
                0
            } else {
                outcome.started_ticks
            };
            for reload in update.reloads() {
                applied.add_pending_reload(PendingReload {
                    parameter: reload.parameter.clone(),
                    generics: BTreeSet::new(),
                    start_ticks: first_tick..=outcome.ended_ticks,
                });
            }
        }
        // A mounted folder cannot be rolled back, so the process may still hold the refused content.
        if outcome.reloaded {
            for name in update.mounts.keys() {
                applied.mounts.insert(name.clone(), UNKNOWN_MOUNT);
            }
        }
    }

    fn record_step_error(&mut self, error: &StepError, update: &Update, outcome: &Outcome) {
        let steps = &update.steps;
        let applied = &mut self.applied;
        match error.step {
            Step::Write => {
                for parameter in &steps.parameters {
                    if parameter.is_in_a_file(&applied.base.service) {
                        applied.left_in_files.extend(parameter.generics().cloned());
                    }
                }
            }
            Step::Restore => applied.mark_files_unknown(update),
            Step::Parameter(index) => {
                applied.mark_parameter_unknown(&outcome.parameters[index], outcome.ended.wall)
            }
            Step::Reload(index) => applied.add_pending_reload(PendingReload {
                start_ticks: 0..=outcome.ended_ticks,
                ..steps.reloads[index].pending.clone()
            }),
            Step::Verify => {}
        }
    }

    fn record_verify_failure(&mut self, outcome: &Outcome) {
        if let Some(error) = outcome
            .step_errors
            .iter()
            .find(|error| error.step == Step::Verify)
        {
            self.verify_failure = Some(error.failure.clone());
        }
    }

    /// The app has refused a pending reload. What was staged for that reload becomes work again,
    /// so that the search finds the bad input and puts the files before it back.
    fn roll_back_staged(&mut self) {
        let applied = &mut self.applied;
        let mut has_staged = applied
            .generics
            .values()
            .any(|generic| generic.staged.is_some());
        if let Some(before) = applied.base_before_reload.take() {
            applied.base = before.with_first_versions_from(&applied.base);
            has_staged = true;
        }
        if has_staged {
            applied.unverified = true;
            self.retries.forget(&WorkItem::Reload);
        }
    }
}

impl AppliedState {
    fn mark_files_unknown(&mut self, update: &Update) {
        for key in &update.edited_keys {
            if !self
                .edited_keys
                .iter()
                .any(|known| known.edit.is_same_key(&key.edit))
            {
                self.edited_keys.push(key.clone());
            }
        }
        for edit in &update.steps.edits {
            self.unknown_files.insert(edit.path.clone());
            if edit.creates_file {
                self.unknown_new_files.insert(edit.path.clone());
            }
            if let Some(provenance) = edit.provenance() {
                let output = self.outputs.entry(edit.root.clone()).or_default();
                if !output.files.contains_key(&edit.path) {
                    output.add_file(&edit.path, provenance);
                }
            }
        }
    }

    fn mark_parameter_unknown(&mut self, change: &ParameterChange, now: Timestamp) {
        let (value, owner) = match (&change.winner, &change.applied) {
            (Some(winner), _) => (&winner.value, &winner.uid),
            (None, Some(applied)) => (&applied.value, &applied.owner),
            (None, None) => return,
        };
        let parameter = AppliedParameter {
            definition: change.definition.clone(),
            value: value.clone(),
            owner: owner.clone(),
            since: change.applied.as_ref().map_or(now, |applied| applied.since),
            original: change.original.clone(),
            sync: SyncState::Unknown,
            last_reapply: None,
            read_back: change.kept_read_back(),
        };
        self.parameters.insert(change.name.clone(), parameter);
    }

    fn mark_wiped_by_reload(&mut self) {
        for applied in self.parameters.values_mut() {
            if applied.definition.parameter.reapply == Reapply::Reload
                && applied.sync == SyncState::InSync
            {
                applied.sync = SyncState::Stale;
            }
        }
    }

    fn withdraw_value(&mut self, uid: &str, parameter: &str) {
        let Some(generic) = self.generics.get_mut(uid) else {
            return;
        };
        for version in generic.confirmed.iter_mut().chain(&mut generic.staged) {
            version.values.remove(parameter);
        }
    }
}

/// Whether a part of the source is of use. To a template it would be half a list.
fn is_divisible(source: &str, service: &Service) -> bool {
    let is_its_folder =
        |file| is_selected_folder(file, service) && file.dependencies().reads_source(source);
    !service.dependencies().reads_source(source) && service.files.iter().any(is_its_folder)
}
