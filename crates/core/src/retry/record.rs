//! Takes the result of each batch into the retry queue.

use std::time::Instant;

use configurator_util::digest::Digest;

use super::{
    batch::{Batch, BatchKind, ItemSet},
    budget::Budget,
    entry::{BACKOFF, RetryEntry, Schedule},
    queue::RetryQueue,
};
use crate::{
    failure::{Failure, Stage},
    work_item::WorkItem,
};

impl RetryQueue {
    /// Notes that a batch has been tried. One of the methods below then says with what result.
    pub fn record_try(&mut self, batch: &Batch) {
        let items: ItemSet = batch.items.iter().cloned().collect();
        self.last_kind = batch.kind;
        self.search.retain(|item| !items.contains(item));
        if items.iter().any(WorkItem::is_eviction) {
            self.search.forget_eviction();
        }
        self.combinations.record_try(items);
    }

    /// `is_complete` unless an undo has left a step to do.
    pub fn record_success(&mut self, batch: &Batch, is_complete: bool, now: Instant) {
        if is_complete && batch.items.iter().any(|item| self.is_unfinished_step(item)) {
            self.reconsider_given_up(now);
        }
        for item in &batch.items {
            // The entry of a reload goes when no reload is pending any more.
            if *item != WorkItem::Reload {
                self.entries.remove(item);
            }
        }
    }

    /// Whether the item stands for a write or an action that an undo, a rollback or a repair failed at.
    fn is_unfinished_step(&self, item: &WorkItem) -> bool {
        let stage = self.entry(item).map(|entry| entry.failure.stage);
        item.is_repair() && matches!(stage, Some(Stage::Write | Stage::Action))
    }

    /// The app may have refused good inputs only because it was half undone, so they get the try
    /// that a restart would give them.
    fn reconsider_given_up(&mut self, now: Instant) {
        for entry in self.entries.values_mut() {
            if entry.budget.is_given_up() {
                entry.record_restart(now);
                self.combinations.recheck_by(now);
            }
        }
    }

    pub fn record_passed_trial(&mut self, batch: &Batch) {
        self.search.record_passed_trial(&batch.items);
    }

    pub fn record_probe(&mut self, batch: &Batch, passed: bool, now: Instant) {
        for item in &batch.items {
            if let Some(entry) = self.entries.get_mut(item) {
                entry.record_probe(passed, now);
            }
        }
    }

    /// Queues the batch again, ahead of all else, since what it failed for has been taken away.
    pub fn try_again(&mut self, batch: &Batch) {
        self.search.push_front(&batch.items, BatchKind::Part);
        self.last_kind = BatchKind::New;
    }

    /// Blames the one item of a batch that was refused, or else queues its parts.
    pub fn record_refusal(
        &mut self,
        batch: &Batch,
        failure: &Failure,
        fingerprint: impl FnOnce() -> Digest,
        now: Instant,
    ) {
        let stage = failure.stage;
        let is_repeat = self.have_all_failed(&batch.items);
        if let [item] = &batch.items[..] {
            let new_entry = || RetryEntry::new(failure.clone());
            self.entries.entry(item.clone()).or_insert_with(new_entry);
        }
        // A trial leaves out the actions that take effect at once. If the real change then fails
        // `check`, those have run.
        let ran_actions = stage == Stage::Check && batch.kind == BatchKind::PassedTrials;
        if !batch.kind.is_trial() && (stage.disturbs_app() || ran_actions) {
            // An action is retried until it works, so only the tries beside its backoff cost anything.
            let is_extra_try = is_repeat && batch.kind != BatchKind::Retry;
            let cost = if stage.is_refusal_by_app() || is_extra_try {
                Budget::cost_of(stage)
            } else {
                0
            };
            self.charge(batch, failure, cost, fingerprint(), now);
        }
        match &batch.items[..] {
            [item] => self.blame(item, failure, batch.kind, now),
            _ => self.search_parts(batch, stage, now),
        }
    }

    /// Charges a try that disturbed the app to the items that may be at fault.
    fn charge(
        &mut self,
        batch: &Batch,
        failure: &Failure,
        cost: u32,
        fingerprint: Digest,
        now: Instant,
    ) {
        let mut suspects = batch.items.clone();
        suspects.retain(|item| !item.goes_back());
        let pass_only_together = batch.items.len() > 1
            && self.have_all_failed(&batch.items)
            && !self.has_known_bad_item(batch);
        if pass_only_together {
            self.joint_failure = Some((batch.items.clone(), failure.clone()));
        } else if batch.items.len() > 1 {
            suspects.retain(|item| self.is_known_bad(item));
        }
        for item in &suspects {
            let Some(entry) = self.entries.get_mut(item) else {
                continue;
            };
            if cost > 0 {
                entry.budget.spend(cost, now);
            }
            // Items that pass only together are retried as a combination, which a fingerprint would stop.
            let is_given_up = entry.budget.is_given_up() && failure.stage.is_refusal_by_app();
            if is_given_up || !pass_only_together {
                entry.budget.remember(fingerprint);
            }
        }
    }

    fn search_parts(&mut self, batch: &Batch, stage: Stage, now: Instant) {
        let has_known_bad_item = self.has_known_bad_item(batch);
        if stage != Stage::Render && !has_known_bad_item {
            self.combinations.schedule_recheck(now);
        }
        // Do not split this batch: every half that holds the bad item would disturb the app again.
        let is_retry = self.have_all_failed(&batch.items);
        if (is_retry && has_known_bad_item) || batch.items.iter().any(WorkItem::is_eviction) {
            return;
        }
        // Trials cannot tell what is wrong with items that have each passed one.
        let check_can_tell =
            matches!(stage, Stage::Render | Stage::Check) && batch.kind != BatchKind::PassedTrials;
        let kind = if check_can_tell || batch.kind.is_trial() {
            BatchKind::TrialOfPart
        } else {
            BatchKind::Part
        };
        self.search.split(&batch.items, kind);
        if is_retry {
            self.search
                .skip_known(|items| self.combinations.was_tried(items));
        }
    }

    fn has_known_bad_item(&self, batch: &Batch) -> bool {
        batch.items.iter().any(|item| self.is_known_bad(item))
    }

    /// Whether the item disturbs the app and fails when it is tried alone.
    fn is_known_bad(&self, item: &WorkItem) -> bool {
        let entry = self.entry(item);
        !item.goes_back() && entry.is_some_and(|entry| entry.failure.stage.disturbs_app())
    }

    fn blame(&mut self, item: &WorkItem, failure: &Failure, kind: BatchKind, now: Instant) {
        let Some(entry) = self.entries.get_mut(item) else {
            return;
        };
        let is_first = entry.tries == 0;
        let fails_as_before = !is_first && entry.failure.stage == failure.stage;
        if !is_first && !fails_as_before && failure.stage == Stage::Delivery {
            // The app did not hear of this try, so the earlier failure stands.
            entry.postpone(now);
        } else if fails_as_before && kind != BatchKind::Retry && !failure.stage.disturbs_app() {
            // A try that was free to make leaves the backoff as it is.
            entry.failure = failure.clone();
        } else {
            entry.record_failure(item, failure, now);
        }
    }

    /// Notes that a step of an undo or a rollback failed, and is left to do as `item`.
    pub fn record_unfinished(
        &mut self,
        item: WorkItem,
        earlier: Option<RetryEntry>,
        failure: &Failure,
        now: Instant,
    ) {
        let mut entry = earlier.unwrap_or_else(|| RetryEntry::new(failure.clone()));
        entry.record_failure(&item, failure, now);
        self.entries.insert(item, entry);
    }

    /// Lets the item be tried as if it were new.
    pub fn forget(&mut self, item: &WorkItem) {
        self.entries.remove(item);
    }

    /// Makes each failed undo and repair due, since an edit of the config may have fixed it.
    pub fn record_config_edit(&mut self, now: Instant) {
        for (item, entry) in &mut self.entries {
            if item.goes_back() {
                entry.schedule = Schedule::At(now);
            }
        }
    }

    /// Makes the next repair of the files wait, as if that many in a row had failed.
    pub fn record_repairs_that_did_not_last(&mut self, repairs: u32, now: Instant) {
        let summary = "something keeps changing the files after they are written";
        let mut entry = RetryEntry::new(Failure::new(Stage::Reload, summary));
        entry.tries = repairs;
        entry.schedule = Schedule::At(now + BACKOFF.delay(repairs));
        self.entries.insert(WorkItem::Files, entry);
    }
}
