//! What the retry queue knows, and how time and the app's restarts change it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use configurator_util::digest::Digest;

use super::{
    batch::{Batch, BatchKind},
    combinations::Combinations,
    entry::{RetryEntry, Schedule},
    known_failures::KnownFailures,
    restart::RestartTracker,
    search::Search,
};
use crate::{
    failure::{Failure, Stage},
    work_item::WorkItem,
};

#[derive(Clone, Debug, Default)]
pub struct RetryQueue {
    pub(super) memory: RetryMemory,
    pub(super) search: Search,
    pub(super) combinations: Combinations,
    /// How items that pass `check` only together failed after that.
    pub(super) joint_failure: Option<(Vec<WorkItem>, Failure)>,
    pub(super) last_kind: BatchKind,
}

/// The part of the queue that outlives the sidecar.
#[derive(Clone, Debug, Default)]
pub struct RetryMemory {
    /// The items that failed when they were tried alone.
    pub entries: BTreeMap<WorkItem, RetryEntry>,
    pub known_failures: KnownFailures,
    pub restarts: RestartTracker,
}

impl RetryQueue {
    pub fn from_memory(memory: RetryMemory) -> Self {
        Self {
            memory,
            ..Self::default()
        }
    }

    pub fn memory(&self) -> &RetryMemory {
        &self.memory
    }

    pub fn entry(&self, item: &WorkItem) -> Option<&RetryEntry> {
        self.memory.entries.get(item)
    }

    /// Whether a pending reload has found the app not listening.
    pub fn app_is_unreachable(&self) -> bool {
        self.entry(&WorkItem::Reload)
            .is_some_and(|entry| entry.failure.stage == Stage::Delivery)
    }

    pub(crate) fn joint_failure(&self) -> Option<&Failure> {
        let (items, failure) = self.joint_failure.as_ref()?;
        self.have_all_failed(items).then_some(failure)
    }

    pub(crate) fn any_was_refused_by_app(&self, items: &[WorkItem]) -> bool {
        let mut entries = items
            .iter()
            .filter(|item| !item.goes_back())
            .filter_map(|item| self.entry(item));
        entries.any(|entry| entry.refusals > 0)
    }

    /// The batch's fingerprint, if it is a second try at a change that disturbed the app and failed.
    pub(crate) fn known_failure(
        &self,
        batch: &Batch,
        fingerprint: impl FnOnce() -> Digest,
    ) -> Option<Digest> {
        if batch.kind.follows_backoff() || !self.have_all_failed(&batch.items) {
            return None;
        }
        let fingerprint = fingerprint();
        // Without a fingerprint, take it that the item failed as it is now.
        let is_unrecorded = match &batch.items[..] {
            [item] => self.entry(item).is_some_and(|entry| !entry.has_fingerprint),
            _ => false,
        };
        (is_unrecorded || self.memory.known_failures.blocks(fingerprint)).then_some(fingerprint)
    }

    pub(super) fn have_all_failed(&self, items: &[WorkItem]) -> bool {
        items
            .iter()
            .all(|item| item.is_eviction() || self.entry(item).is_some())
    }

    /// Does what is due by the clock.
    pub(crate) fn advance(&mut self, now: Instant, can_act: bool) {
        if can_act && self.combinations.start_recheck_if_due(now) {
            self.memory.known_failures.start_recheck();
        }
        let has_failures = self.has_failures_on_earlier_process();
        if self.memory.restarts.take_retry(now, has_failures) {
            self.retry_on_new_process(now);
        }
    }

    pub(super) fn has_failures_on_earlier_process(&self) -> bool {
        self.memory
            .entries
            .values()
            .any(|entry| entry.failed_on_earlier_process)
            || self.memory.known_failures.any_on_earlier_process()
    }

    fn retry_on_new_process(&mut self, now: Instant) {
        for entry in self.memory.entries.values_mut() {
            if std::mem::take(&mut entry.failed_on_earlier_process) {
                entry.schedule = Schedule::At(now);
            }
        }
        self.memory.known_failures.allow_on_new_process();
        self.record_new_ground();
    }

    /// Notes that what is applied has changed, so that what failed on top of it may pass now.
    pub(crate) fn record_new_ground(&mut self) {
        self.combinations = Combinations::default();
        self.search.forget_eviction();
    }

    pub(crate) fn record_app_down(&mut self, now: Instant) {
        self.memory.restarts.record_app_down(now);
    }

    /// Notes that the process was replaced, or that an app which took no reload takes them again.
    pub(crate) fn record_app_back(&mut self, now: Instant) {
        self.memory.restarts.record_app_back(now);
        self.memory.known_failures.record_restart();
        for entry in self.memory.entries.values_mut() {
            if entry.failure.stage != Stage::Render {
                entry.failed_on_earlier_process = true;
            }
        }
    }

    /// Notes that no reload is pending.
    pub(crate) fn record_reloads_done(&mut self, now: Instant) {
        if self.memory.entries.remove(&WorkItem::Reload).is_some() {
            self.record_app_back(now);
        }
    }

    /// Forgets the items that `keep` does not accept.
    pub(crate) fn retain(&mut self, keep: impl Fn(&WorkItem) -> bool) {
        self.memory.entries.retain(|item, _| keep(item));
        self.search.retain(&keep);
        self.combinations.retain(&keep);
        if self.memory.entries.keys().all(WorkItem::is_repair) {
            self.memory.known_failures = KnownFailures::default();
        }
    }

    /// Forgets the versions of inputs that a newer one has replaced.
    pub(crate) fn forget_outdated(&mut self, diff: &[WorkItem], can_act: bool) {
        let in_diff: BTreeSet<&WorkItem> = diff.iter().collect();
        self.retain(|item| match item {
            WorkItem::Eviction(_) | WorkItem::Reload => true,
            // Without a process it is in no diff, though it is still to do.
            WorkItem::Parameter(_) if !can_act => true,
            _ => in_diff.contains(item),
        });
    }
}
