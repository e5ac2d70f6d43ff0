//! Puts what a change has given to the app on probation.

use std::time::Duration;

use super::{
    CrashGuard,
    base::BaseProbation,
    hold::{Hold, Verdict},
    probation::{Evidence, Probation},
    since_boot,
};
use crate::{
    Attempt, Change, Outcome, Stage,
    applied::{AppliedState, SyncState},
    change::Update,
    work_item::WorkItem,
};

impl CrashGuard {
    /// A program that tells one of its values has read its files.
    pub fn record_answer(&mut self) {
        self.uptime.record_loaded();
    }

    /// `applied` is from before the change.
    pub fn record(&mut self, attempt: &Attempt, outcome: &Outcome, applied: &AppliedState) {
        let now = since_boot(outcome.ended_ticks);
        if outcome.reloaded {
            self.uptime.record_reload(now);
        }
        if outcome.kept_revision {
            self.uptime.record_loaded();
        }
        match (&attempt.change, &outcome.refusal) {
            (Change::Trial(_), _) => {}
            (_, Some(failure)) => self.record_refusal(attempt, outcome, failure.stage, now),
            (change, None) => {
                let Some(update) = change.update() else {
                    return;
                };
                self.record_generics(attempt, update, now);
                self.record_base_inputs(attempt, update, applied, now);
                self.record_going_back(attempt, update, now);
                if outcome.awaits_successor && !outcome.reloaded {
                    self.uptime.record_death_while_starting();
                } else if !update.steps.verifies.is_empty() && outcome.step_errors.is_empty() {
                    self.uptime.record_loaded();
                }
            }
        }
    }

    fn record_refusal(
        &mut self,
        attempt: &Attempt,
        outcome: &Outcome,
        stage: Stage,
        now: Duration,
    ) {
        let items = &attempt.batch.items;
        for item in items {
            // From here on the retry queue looks after an item that has failed alone.
            let evidence = match items.len() {
                1 => self.end_hold(item),
                _ => None,
            };
            // An action that kills the app fails, and would be retried for ever.
            if stage == Stage::Action
                && !outcome.reloaded
                && let WorkItem::Generic { uid, generation } = item
            {
                let generic = self.generics.entry(uid.clone()).or_default();
                generic.record_failed_action(*generation, now);
                if let Some(evidence) = evidence {
                    generic.probation.make_last_try(&evidence);
                }
            }
        }
        for change in &outcome.parameters {
            if change.is_reapply_after(SyncState::Restarted) {
                self.record_given(change.generics().next(), now);
            }
        }
    }

    fn record_generics(&mut self, attempt: &Attempt, update: &Update, now: Duration) {
        for item in &attempt.batch.items {
            let Some(uid) = item.generic_uid() else {
                continue;
            };
            let Some(version) = update.target.generics.get(uid) else {
                self.generics.remove(uid);
                continue;
            };
            let evidence = self.end_hold(item);
            let generic = self.generics.entry(uid.to_owned()).or_default();
            generic.record_applied(version, self.uptime.run.as_ref(), now);
            if let Some(evidence) = evidence {
                generic.probation.make_last_try(&evidence);
                self.last_try = now;
            }
        }
        for runner_up in &attempt.runners_up {
            if let Some(generic) = self.generics.get_mut(&runner_up.uid) {
                generic.record_takeover(self.uptime.run.as_ref(), now);
            }
        }
        for change in &update.steps.parameters {
            // What a reload has wiped was there a moment ago.
            let is_set = !change.is_undo() && !change.is_reapply_after(SyncState::Stale);
            if is_set && (change.apply().is_some() || change.differs_from_applied()) {
                self.record_given(change.generics().next(), now);
            }
        }
    }

    fn record_given(&mut self, uid: Option<&String>, now: Duration) {
        if let Some(generic) = uid.and_then(|uid| self.generics.get_mut(uid)) {
            generic.probation.given = now;
        }
    }

    fn record_base_inputs(
        &mut self,
        attempt: &Attempt,
        update: &Update,
        applied: &AppliedState,
        now: Duration,
    ) {
        // A source's first version has no earlier one to go back to.
        let mut items = attempt.batch.items.clone();
        items.retain(|item| {
            item.is_base_input() && !matches!(item, WorkItem::Source { object: None, .. })
        });
        if items.is_empty() {
            return;
        }
        let mut probation = Probation::new(self.uptime.run.as_ref(), now);
        for item in &items {
            if let Some(evidence) = self.end_hold(item) {
                probation.make_last_try(&evidence);
                self.last_try = now;
            }
        }

        let steps = &update.steps;
        let changes_child_env = update.target.base.service.has_child()
            && steps.scope.env().ok() != steps.scope_before.env().ok();
        let can_be_taken_back = !steps.edits.is_empty() || changes_child_env;
        let app_has_run = self.uptime.run.is_some() || applied.process.is_some();
        if can_be_taken_back && app_has_run {
            let earlier = self.base.take();
            let base = BaseProbation::after(earlier, &items, update, &applied.base, probation);
            self.base = Some(base);
        }
    }

    /// A process that started before this repair may have read what was taken out.
    fn record_going_back(&mut self, attempt: &Attempt, update: &Update, now: Duration) {
        let steps = &update.steps;
        let mut changes = steps.parameters.iter();
        let changes_anything = !steps.edits.is_empty()
            || changes.any(|change| change.differs_from_applied() && change.apply().is_some());
        if !changes_anything || !attempt.batch.items.iter().any(WorkItem::is_repair) {
            return;
        }
        for hold in self.holds.iter_mut().filter(|hold| hold.awaits_recovery()) {
            hold.taken_back = now;
        }
    }

    /// Gives the evidence against the item, if this was its last try.
    fn end_hold(&mut self, item: &WorkItem) -> Option<Evidence> {
        let has_item = |hold: &Hold| hold.items.contains(item);
        let hold = self.holds.remove(self.holds.iter().position(has_item)?);
        (hold.verdict != Verdict::NotTheCause).then_some(hold.evidence)
    }
}
