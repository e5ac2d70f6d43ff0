//! Takes the result of each batch into the retry queue.

use std::time::Instant;

use configurator_util::digest::Digest;

use super::{
    batch::{Batch, BatchKind},
    entry::{RetryEntry, Schedule, is_over_limit},
    queue::RetryQueue,
};
use crate::{
    failure::{Failure, Stage},
    work_item::WorkItem,
};

impl RetryQueue {
    /// Notes that a batch has been tried. One of the methods below then says with what result.
    pub(crate) fn record_try(&mut self, batch: &Batch) {
        let items = batch.item_set();
        self.last_kind = batch.kind;
        self.search.retain(|item| !items.contains(item));
        if items.iter().any(WorkItem::is_eviction) {
            self.search.forget_eviction();
        }
        self.combinations.record_try(items);
    }

    pub(crate) fn record_success(&mut self, batch: &Batch) {
        for item in &batch.items {
            // The entry of a reload goes when no reload is pending any more.
            if *item != WorkItem::Reload {
                self.memory.entries.remove(item);
            }
        }
    }

    pub(crate) fn record_passed_trial(&mut self, batch: &Batch) {
        self.search.record_passed_trial(&batch.items);
    }

    pub(crate) fn record_probe(&mut self, batch: &Batch, passed: bool, now: Instant) {
        for item in &batch.items {
            if let Some(entry) = self.memory.entries.get_mut(item) {
                entry.record_probe(passed, now);
            }
        }
    }

    /// Notes that the batch was not run, since it is a change that is known to fail.
    pub(crate) fn record_known_bad(&mut self, batch: &Batch, fingerprint: Digest, now: Instant) {
        match &batch.items[..] {
            [item] => {
                if let Some(entry) = self.memory.entries.get_mut(item)
                    && !entry.has_fingerprint
                {
                    entry.has_fingerprint = true;
                    self.memory
                        .known_failures
                        .record(fingerprint, entry.failure.stage, false);
                }
            }
            _ if self.memory.known_failures.any_awaits_recheck() => {
                self.combinations.schedule_recheck(now)
            }
            _ => {}
        }
    }

    /// Queues the batch again, ahead of all else, since what it failed for has been taken away.
    pub(crate) fn try_again(&mut self, batch: &Batch) {
        self.search.push_front(&batch.items, BatchKind::Part);
        self.last_kind = BatchKind::New;
    }

    /// Blames the one item of a batch that was refused, or else queues its parts.
    pub(crate) fn record_refusal(
        &mut self,
        batch: &Batch,
        failure: &Failure,
        fingerprint: impl FnOnce() -> Option<Digest>,
        now: Instant,
    ) {
        let stage = failure.stage;
        let has_known_bad_item = batch.items.iter().any(|item| self.has_disturbed_app(item));
        let is_combination =
            batch.items.len() > 1 && !has_known_bad_item && self.have_all_failed(&batch.items);

        // A trial leaves out the actions that take effect at once. If the real change then fails
        // `check`, those have run.
        let ran_actions = stage == Stage::Check && batch.kind == BatchKind::PassedTrials;
        if !batch.kind.is_trial() && (stage.disturbs_app() || ran_actions) {
            self.memory.restarts.record_disturbance(now);
            if let Some(fingerprint) = fingerprint() {
                self.memory
                    .known_failures
                    .record(fingerprint, stage, is_combination);
            }
            if batch.kind != BatchKind::Retry {
                self.count_rejoins(batch, now);
            }
            if is_combination {
                self.joint_failure = Some((batch.items.clone(), failure.clone()));
            }
        }

        if let [item] = &batch.items[..] {
            self.blame(item, failure, batch.kind, now);
            return;
        }
        if stage != Stage::Render && !has_known_bad_item {
            self.combinations.schedule_recheck(now);
        }
        // Each half of a set with a known-bad item would be a new way to disturb the app with it.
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

    fn count_rejoins(&mut self, batch: &Batch, now: Instant) {
        for item in &batch.items {
            if self.has_disturbed_app(item)
                && let Some(entry) = self.memory.entries.get_mut(item)
            {
                entry.rejoins.count_failure(now);
            }
        }
    }

    fn has_disturbed_app(&self, item: &WorkItem) -> bool {
        let entry = self.entry(item);
        !item.goes_back()
            && entry.is_some_and(|entry| entry.failure.stage.disturbs_app() || entry.refusals > 0)
    }

    fn blame(&mut self, item: &WorkItem, failure: &Failure, kind: BatchKind, now: Instant) {
        match self.memory.entries.get_mut(item) {
            // The app did not hear of this try, so it counts toward no limit.
            Some(entry) if failure.stage == Stage::Delivery => entry.postpone(now),
            // A try that was free to make leaves the backoff as it is.
            Some(entry)
                if kind != BatchKind::Retry
                    && entry.failure.stage == failure.stage
                    && !failure.stage.disturbs_app() =>
            {
                entry.failure = failure.clone();
            }
            _ => self.add_failure(item, failure, now),
        }
    }

    /// Notes that a step of an undo or a rollback failed, and is left to do as `item`.
    pub(crate) fn record_unfinished(
        &mut self,
        item: WorkItem,
        earlier: Option<RetryEntry>,
        failure: &Failure,
        now: Instant,
    ) {
        if item == WorkItem::Reload && earlier.is_none() {
            self.record_app_down(now);
        }
        let entry = RetryEntry::after_failure(earlier.as_ref(), &item, failure.clone(), now);
        self.memory.entries.insert(item, entry);
    }

    fn add_failure(&mut self, item: &WorkItem, failure: &Failure, now: Instant) {
        let entry = RetryEntry::after_failure(self.entry(item), item, failure.clone(), now);
        self.memory.entries.insert(item.clone(), entry);
    }

    /// Lets the item be tried as if it were new.
    pub(crate) fn forget(&mut self, item: &WorkItem) {
        self.memory.entries.remove(item);
    }

    /// Makes each failed undo and repair due, since an edit of the config may have fixed it.
    pub(crate) fn record_config_edit(&mut self, now: Instant) {
        for (item, entry) in &mut self.memory.entries {
            if item.goes_back() {
                entry.schedule = Schedule::At(now);
            }
        }
    }

    pub(crate) fn record_reapply(&mut self, now: Instant) {
        self.memory.restarts.record_disturbance(now);
    }

    /// Notes that the process did not outlive the reapply of a parameter, that many times in a row.
    pub(crate) fn record_crash_after_reapply(&mut self, name: &str, relapses: u32, now: Instant) {
        let summary = format!(
            "the process restarted soon after {name} was reapplied, so that value may be crashing it"
        );
        let mut entry =
            RetryEntry::after_relapses(relapses, Failure::new(Stage::Reload, summary), now);
        if is_over_limit(Stage::Reload, relapses) {
            entry.schedule = Schedule::Never;
        }
        self.memory
            .entries
            .insert(WorkItem::Parameter(name.to_owned()), entry);
    }

    /// Notes that the files drifted again soon after their repair, that many times in a row.
    pub(crate) fn record_repeated_drift(&mut self, relapses: u32, now: Instant) {
        let summary = "something keeps changing the files after they are written";
        let entry = RetryEntry::after_relapses(relapses, Failure::new(Stage::Reload, summary), now);
        self.memory.entries.insert(WorkItem::Files, entry);
    }
}
