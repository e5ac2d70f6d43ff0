//! What the retry queue knows, and how time and the app's restarts change it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use configurator_util::digest::Digest;

use super::{
    batch::{Batch, BatchKind},
    combinations::Combinations,
    entry::RetryEntry,
    search::Search,
};
use crate::{
    Inputs,
    crash::STABLE_UPTIME,
    failure::{Failure, Stage},
    work_item::WorkItem,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct RetryQueue {
    /// The items that failed when they were tried alone. Only these outlive the sidecar.
    pub(super) entries: BTreeMap<WorkItem, RetryEntry>,
    pub(super) search: Search,
    pub(super) combinations: Combinations,
    /// How items that pass `check` only together failed after that.
    pub(super) joint_failure: Option<(Vec<WorkItem>, Failure)>,
    pub(super) last_kind: BatchKind,
    /// While the app has only just started, until when that is so.
    pub(super) app_starts_until: Option<Instant>,
}

impl RetryQueue {
    pub fn new(entries: BTreeMap<WorkItem, RetryEntry>) -> Self {
        Self {
            entries,
            ..Self::default()
        }
    }

    pub fn entries(&self) -> &BTreeMap<WorkItem, RetryEntry> {
        &self.entries
    }

    pub fn entry(&self, item: &WorkItem) -> Option<&RetryEntry> {
        self.entries.get(item)
    }

    /// Whether a pending reload has found the app not listening.
    pub fn app_is_unreachable(&self) -> bool {
        self.entry(&WorkItem::Reload)
            .is_some_and(|entry| entry.failure.stage == Stage::Delivery)
    }

    pub fn joint_failure(&self) -> Option<&Failure> {
        let (items, failure) = self.joint_failure.as_ref()?;
        self.have_all_failed(items).then_some(failure)
    }

    pub fn any_was_refused_by_app(&self, items: &[WorkItem]) -> bool {
        let mut entries = items
            .iter()
            .filter(|item| !item.goes_back())
            .filter_map(|item| self.entry(item));
        entries.any(|entry| entry.budget.spent > 0)
    }

    /// Whether the batch would repeat a change that disturbed the app and failed. Only a retry may.
    pub fn is_known_failure(&self, batch: &Batch, fingerprint: impl FnOnce() -> Digest) -> bool {
        if batch.kind.follows_backoff() || !self.have_all_failed(&batch.items) {
            return false;
        }
        let fingerprint = fingerprint();
        let mut entries = batch.items.iter().filter_map(|item| self.entry(item));
        entries.any(|entry| entry.budget.fingerprints.contains(&fingerprint))
    }

    pub(super) fn have_all_failed(&self, items: &[WorkItem]) -> bool {
        items
            .iter()
            .all(|item| item.is_eviction() || self.entry(item).is_some())
    }

    /// Does what is due by the clock.
    pub fn advance(&mut self, inputs: &Inputs, app_starts_until: Option<Instant>) {
        self.app_starts_until = app_starts_until;
        if inputs.can_act() && app_starts_until.is_none() {
            self.combinations.start_recheck_if_due(inputs.now.instant);
        }
    }

    /// Notes that what is applied has changed, so that what failed on top of it may pass now.
    pub fn record_applied_change(&mut self) {
        self.combinations = Combinations::default();
        self.search.forget_eviction();
    }

    /// Notes that the process was replaced, or that an app which took no reload takes them again.
    pub fn record_restart(&mut self, now: Instant) {
        for entry in self.entries.values_mut() {
            entry.record_restart(now);
        }
        self.combinations.recheck_by(now + STABLE_UPTIME);
    }

    /// Notes that no reload is pending.
    pub fn record_reloads_done(&mut self, now: Instant) {
        if self.entries.remove(&WorkItem::Reload).is_some() {
            self.record_restart(now);
        }
    }

    /// Forgets the items that `keep` does not accept.
    pub fn retain(&mut self, keep: impl Fn(&WorkItem) -> bool) {
        self.entries.retain(|item, _| keep(item));
        self.search.retain(&keep);
        self.combinations.retain(&keep);
    }

    /// Forgets the versions of inputs that a newer one has replaced.
    pub fn forget_outdated(&mut self, diff: &[WorkItem], can_act: bool) {
        let in_diff: BTreeSet<&WorkItem> = diff.iter().collect();
        self.retain(|item| match item {
            WorkItem::Eviction(_) | WorkItem::Reload => true,
            // Without a process it is in no diff, though it is still to do.
            WorkItem::Parameter(_) if !can_act => true,
            _ => in_diff.contains(item),
        });
    }
}
