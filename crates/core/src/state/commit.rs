//! Makes a change that has passed what is applied.

use std::time::Instant;

use configurator_util::time::Now;

use super::types::State;
use crate::{
    applied::{
        AppliedGeneric, AppliedParameter, AppliedState, BaseInputs, LastReapply,
        ParameterDefinition, PendingReload, SyncState,
    },
    change::{Attempt, Change, ParameterChange, Update, has_reload_command, is_read_only_by_env},
    outcome::{Outcome, Step},
    work_item::WorkItem,
};

impl State {
    pub(super) fn commit(&mut self, attempt: &Attempt, outcome: &Outcome) {
        let Attempt { batch, change, .. } = attempt;
        let Some(update) = change.update() else {
            return;
        };
        let now = outcome.ended.instant;
        let has_base_input = batch.items.iter().any(WorkItem::is_base_input);
        let is_staged = match change {
            Change::Stage(_) | Change::StageUndo(_) => true,
            Change::Apply(_) | Change::Retry(_) => {
                outcome.awaits_delivery() || self.depends_on_pending_reload(update, outcome)
            }
            _ => false,
        };

        self.retries.record_success(batch);
        let files_are_written = !outcome.failed_at(Step::Write);
        let changes_files = files_are_written && !update.steps.edits.is_empty();
        if has_base_input || changes_files || changes_a_value(attempt, update) {
            self.retries.record_new_ground();
        }

        let old_base = std::mem::replace(&mut self.applied.base, update.target.base.clone());
        self.applied.commit_mounts(update);
        self.applied.commit_generics(attempt, update, is_staged);
        if files_are_written {
            self.commit_files(attempt, update, now);
        }
        self.commit_parameters(update, outcome);
        self.forget_drift_of(&update.steps);
        self.applied.commit_reloads(attempt, update, outcome);
        if batch.items.iter().any(WorkItem::is_config) {
            self.applied.adopt_definitions(&old_base);
            self.retries.record_config_edit(now);
        }

        if is_staged && has_base_input {
            self.applied.base_before_reload.get_or_insert(old_base);
        }
        if !is_staged && !change.is_undo() {
            self.applied.unverified = false;
        }
        if !is_staged && !update.steps.verifies.is_empty() {
            self.verify_failure = None;
        }
    }

    /// A value may need no reload of its own only because a change that waits has already written it.
    fn depends_on_pending_reload(&self, update: &Update, outcome: &Outcome) -> bool {
        let service = &update.target.base.service;
        let needs_reload = |change: &ParameterChange| {
            change
                .parameter()
                .reload
                .resolve(service.reload.as_ref())
                .is_some()
        };
        self.retries.app_is_unreachable()
            && !outcome.reloaded
            && update.steps.parameters.iter().any(needs_reload)
    }

    fn commit_files(&mut self, attempt: &Attempt, update: &Update, now: Instant) {
        let applied = &mut self.applied;
        let files = &update.target.base.service.files;
        applied.edited_keys.clone_from(&update.edited_keys);
        for (path, digest) in &update.output_digests {
            applied.outputs.entry(path.clone()).or_default().digest = *digest;
        }
        for edit in &update.steps.edits {
            applied.unknown_files.remove(&edit.path);
            let output = applied.outputs.entry(edit.root.clone()).or_default();
            match edit.provenance() {
                Some(provenance) => output.add_file(&edit.path, provenance),
                None => output.remove_file(&edit.path),
            }
        }
        applied.commit_shares();
        applied
            .outputs
            .retain(|path, _| files.iter().any(|file| file.path == *path));
        applied
            .unknown_files
            .retain(|path| files.iter().any(|file| path.starts_with(&file.path)));

        applied
            .unknown_new_files
            .retain(|path| applied.unknown_files.contains(path));

        if attempt.batch.items.contains(&WorkItem::Files) && !self.desired.is_paused() {
            applied.left_in_files.clear();
            self.drift.may_repair_files = false;
        }
        if attempt.batch.items.contains(&WorkItem::Files) && !update.steps.edits.is_empty() {
            let repeats = self.drift.record_file_repair(now);
            if repeats > 1 {
                self.retries.record_repairs_that_did_not_last(repeats, now);
            }
        }
    }

    fn commit_parameters(&mut self, update: &Update, outcome: &Outcome) {
        let changes = &outcome.parameters;
        let service = &update.target.base.service;
        let changes_only_env = changes.iter().any(|change| {
            change.differs_from_applied()
                && is_read_only_by_env(change.parameter(), service)
                && !has_reload_command(change.parameter(), service)
        });
        if changes_only_env {
            self.applied.rerun_commands();
        }

        let is_reapply = |change: &ParameterChange| change.is_reapply_after(SyncState::Restarted);
        // If this change's reload replaces the process, no earlier reapply is to blame for it.
        if outcome.reloaded && !changes.iter().all(is_reapply) {
            for applied in self.applied.parameters.values_mut() {
                applied.last_reapply = None;
            }
        }
        for change in changes {
            self.applied.commit_parameter(change, outcome.ended);
        }
    }
}

impl AppliedState {
    fn commit_mounts(&mut self, update: &Update) {
        let sources = &update.target.base.service.sources;
        self.mounts.retain(|name, _| sources.contains_key(name));
        self.mounts.extend(update.mounts.clone());
    }

    /// A source that has no files counts as written too, so that a restart does not wait for it.
    fn commit_shares(&mut self) {
        let service = &self.base.service;
        for file in &service.files {
            if service.is_shared_folder(&file.path)
                && let Some(source) = file.source()
                && self.base.sources.contains_key(source)
                && let Some(output) = self.outputs.get_mut(&file.path)
            {
                output.shares.entry(source.clone()).or_default();
            }
        }
    }

    fn commit_generics(&mut self, attempt: &Attempt, update: &Update, is_staged: bool) {
        let target = &update.target;
        self.generics
            .retain(|uid, _| target.generics.contains_key(uid));
        for (uid, version) in &target.generics {
            let generic = self.generics.entry(uid.clone()).or_default();
            // A Generic that waits for the app is not confirmed by another change that needed no reload.
            if !is_staged && generic.staged.is_none() {
                *generic = AppliedGeneric {
                    confirmed: Some(version.clone()),
                    staged: None,
                };
                continue;
            }
            if let Some(confirmed) = &mut generic.confirmed {
                confirmed.keep_values_accepted_by(&target.base.service);
                // A runner-up's value has yet to run and pass `verify`, as a new Generic's has.
                for runner_up in &attempt.runners_up {
                    if runner_up.uid == *uid {
                        confirmed.values.remove(&runner_up.parameter);
                    }
                }
            }
            let differs = generic.confirmed.as_ref() != Some(version);
            generic.staged = differs.then(|| version.clone());
        }
    }

    fn commit_parameter(&mut self, change: &ParameterChange, now: Now) {
        let Some(winner) = &change.winner else {
            self.parameters.remove(&change.name);
            return;
        };
        let mut applied = AppliedParameter {
            definition: change.definition.clone(),
            value: winner.value.clone(),
            owner: winner.uid.clone(),
            since: now.wall,
            original: change.original.clone(),
            sync: SyncState::InSync,
            last_reapply: None,
            read_back: change.kept_read_back(),
        };
        if let Some(before) = &change.applied
            && before.value == winner.value
        {
            applied.since = before.since;
            if before.sync == SyncState::Restarted {
                let crashes = before.last_reapply.map_or(0, |reapply| reapply.crashes);
                applied.last_reapply = Some(LastReapply {
                    at: now.instant,
                    crashes,
                });
            }
        }
        self.parameters.insert(change.name.clone(), applied);
    }

    /// With no reload to carry a new `env`, it takes effect through the commands that are in effect.
    fn rerun_commands(&mut self) {
        for applied in self.parameters.values_mut() {
            if applied.sync == SyncState::InSync && applied.is_set_by_command() {
                applied.sync = SyncState::Stale;
            }
        }
    }

    fn commit_reloads(&mut self, attempt: &Attempt, update: &Update, outcome: &Outcome) {
        let wrote_files = !outcome.failed_at(Step::Write);
        let made: Vec<_> = update
            .steps
            .reloads
            .iter()
            .filter(|reload| reload.is_needed(wrote_files, &[]))
            .collect();
        // A reload that failed is added again from the outcome, with the Generics that it names.
        let failed = outcome
            .step_errors
            .iter()
            .any(|error| matches!(error.step, Step::Reload(_)));
        if !failed && attempt.batch.items.contains(&WorkItem::Reload) {
            self.pending_reloads.clear();
        } else if !failed {
            self.pending_reloads.retain(|pending| {
                !made
                    .iter()
                    .any(|reload| reload.pending.is_same_action(pending))
            });
        }

        for reload in &update.deferred_reloads {
            self.add_pending_reload(PendingReload {
                start_ticks: 0..=outcome.ended_ticks,
                ..reload.clone()
            });
        }
    }

    /// After an edit of the config, each parameter is undone by its new definition if it has one.
    fn adopt_definitions(&mut self, old_base: &BaseInputs) {
        let service = &self.base.service;
        for (name, applied) in &mut self.parameters {
            applied.definition = match applied.successor(service, name) {
                Some(parameter) => ParameterDefinition::current(parameter),
                None => applied.definition.retired_from(old_base),
            };
        }
        for reload in &mut self.pending_reloads {
            if let Some((name, definition)) = &mut reload.parameter
                && service.parameter(name).is_err()
            {
                *definition = definition.retired_from(old_base);
            }
        }
    }
}

/// Whether any parameter has another value afterwards. A reapply changes none.
fn changes_a_value(attempt: &Attempt, update: &Update) -> bool {
    let steps = &update.steps;
    let is_staged_input =
        attempt.change.is_stage() && steps.scope.values != steps.scope_before.values;
    is_staged_input
        || steps
            .parameters
            .iter()
            .any(ParameterChange::differs_from_applied)
}
