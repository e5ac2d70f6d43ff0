//! Makes a change that has passed what is applied.

use crate::{
    applied::{AppliedGeneric, AppliedState},
    change::{Attempt, ParameterChange, Update, has_reload_command, is_read_only_by_env},
    outcome::{Outcome, Step},
    work_item::WorkItem,
};

pub(super) struct Commit<'a> {
    pub attempt: &'a Attempt,
    pub update: &'a Update,
    pub outcome: &'a Outcome,
    /// Whether it is only in the files, and the app has yet to load it.
    pub is_staged: bool,
}

impl Commit<'_> {
    pub fn apply_to(&self, applied: &mut AppliedState) {
        let update = self.update;
        let items = &self.attempt.batch.items;
        let base = &update.target.base;
        let old_base = std::mem::replace(&mut applied.base, base.clone());

        self.commit_generics(applied);
        applied.files.commit_mounts(&update.mounts, &base.service);
        if self.outcome.wrote_files() {
            let edits = &update.steps.edits;
            applied
                .files
                .commit(edits, &update.output_digests, &update.edited_keys, base);
        }
        self.commit_parameters(applied);
        self.commit_reloads(applied);
        if items.iter().any(WorkItem::is_config) {
            applied
                .parameters
                .adopt_definitions(&base.service, &old_base);
            applied.reloads.retire_definitions(&base.service, &old_base);
        }

        if self.is_staged && items.iter().any(WorkItem::is_base_input) {
            applied.base_before_reload.get_or_insert(old_base);
        }
        if !self.is_staged && !self.attempt.change.is_undo() {
            applied.unverified = false;
        }
    }

    /// Whether any input, file or value is different afterwards. A reapply changes none.
    pub fn changes_anything(&self) -> bool {
        let steps = &self.update.steps;
        !self.attempt.batch.items.iter().all(WorkItem::is_repair)
            || (self.outcome.wrote_files() && !steps.edits.is_empty())
            || steps
                .parameters
                .iter()
                .any(ParameterChange::differs_from_applied)
    }

    fn commit_generics(&self, applied: &mut AppliedState) {
        let target = &self.update.target;
        applied
            .generics
            .retain(|uid, _| target.generics.contains_key(uid));
        for (uid, version) in &target.generics {
            let generic = applied.generics.entry(uid.clone()).or_default();
            // A Generic that waits for the app is not confirmed by another change that needed no reload.
            if !self.is_staged && generic.staged.is_none() {
                *generic = AppliedGeneric {
                    confirmed: Some(version.clone()),
                    staged: None,
                };
                continue;
            }
            if let Some(confirmed) = &mut generic.confirmed {
                confirmed.keep_values_accepted_by(&target.base.service);
                // A runner-up's value has yet to run and pass `verify`, as a new Generic's has.
                for runner_up in &self.attempt.runners_up {
                    if runner_up.uid == *uid {
                        confirmed.values.remove(&runner_up.parameter);
                    }
                }
            }
            let differs = generic.confirmed.as_ref() != Some(version);
            generic.staged = differs.then(|| version.clone());
        }
    }

    fn commit_parameters(&self, applied: &mut AppliedState) {
        let changes = &self.outcome.parameters;
        let service = &self.update.target.base.service;
        let changes_only_env = changes.iter().any(|change| {
            change.differs_from_applied()
                && is_read_only_by_env(change.parameter(), service)
                && !has_reload_command(change.parameter(), service)
        });
        if changes_only_env {
            applied.parameters.rerun_commands();
        }
        for change in changes {
            applied
                .parameters
                .set(&change.name, change.when_done(self.outcome.ended));
            if let Some(undo) = change.undo_to_remember() {
                applied.parameters.remember_undo(&change.name, undo);
                applied.parameters.undone.forget(&change.name);
            } else if let Some((ours, own)) = change.undone_values() {
                applied
                    .parameters
                    .undone
                    .record_undo(&change.name, ours, own);
            }
        }
    }

    fn commit_reloads(&self, applied: &mut AppliedState) {
        // A reload that failed is added again from the outcome, with the Generics that it names.
        let mut errors = self.outcome.step_errors.iter();
        if errors.any(|error| matches!(error.step, Step::Reload(_))) {
            return;
        }
        if self.attempt.batch.items.contains(&WorkItem::Reload) {
            applied.reloads.clear();
        }
        for reload in &self.update.steps.reloads {
            if reload.is_needed(self.outcome.wrote_files(), &[]) {
                applied.reloads.remove(&reload.pending);
            }
        }
        for reload in &self.update.deferred_reloads {
            applied.reloads.add_until(reload, self.outcome.ended_ticks);
        }
    }
}
