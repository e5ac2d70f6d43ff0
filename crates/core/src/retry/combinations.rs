//! Tries items that have each failed alone together, and again whenever something else is applied.
//!
//! A certificate and its key pass only together, and a Generic may need another's value. Without
//! this an old pod would never reach what a new pod starts with.

use std::{collections::BTreeSet, time::Instant};

use super::{
    batch::{ItemSet, split_by_kind},
    entry::BACKOFF,
};
use crate::{desired::GenericVersion, resolved::ResolvedState, work_item::WorkItem};

/// Of so many failed items every subset is tried, which is at most 31 checks.
const MAX_ITEMS_FOR_SUBSETS: usize = 5;

/// The items that have failed, by what another try would cost.
#[derive(Default)]
pub(super) struct FailedItems {
    /// Alone, they failed before the app could notice.
    pub harmless: Vec<WorkItem>,
    pub disturbing: Vec<WorkItem>,
    /// Both kinds, in the order of the diff.
    pub all: Vec<WorkItem>,
    /// Those that are not tried alone for now. Together they may be what the app needs to start.
    pub not_alone: ItemSet,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Combinations {
    /// The sets of items that have been tried on top of what is applied now.
    tried: BTreeSet<ItemSet>,
    /// When sets of several items are tried again, since `check` may have failed for another reason.
    recheck_at: Option<Instant>,
    rechecks: u32,
}

impl Combinations {
    /// The next set to try on top of what is `applied`.
    pub fn next(&self, failed: &FailedItems, applied: &ResolvedState) -> Option<Vec<WorkItem>> {
        let mut sets = largest_first(&failed.harmless);
        sets.extend(with_evictions(&failed.harmless, applied));
        if !failed.disturbing.is_empty() {
            // These come last, and in few sets: one that has not failed before reaches the app.
            sets.extend(failed.disturbing.iter().map(|item| vec![item.clone()]));
            sets.extend(
                split_by_kind(&failed.disturbing)
                    .into_iter()
                    .map(<[_]>::to_vec),
            );
            sets.push(failed.disturbing.clone());
            sets.extend(split_by_kind(&failed.all).into_iter().map(<[_]>::to_vec));
            sets.push(failed.all.clone());
        }
        sets.retain(|items| !matches!(&items[..], [item] if failed.not_alone.contains(item)));
        sets.into_iter()
            .find(|items| !self.was_tried(&items.iter().cloned().collect()))
    }

    pub fn was_tried(&self, items: &ItemSet) -> bool {
        self.tried.contains(items)
    }

    pub fn record_try(&mut self, items: ItemSet) {
        self.tried.insert(items);
    }

    /// Drops the sets that name an item which is no longer desired.
    pub fn retain(&mut self, keep: impl Fn(&WorkItem) -> bool) {
        self.tried.retain(|items| items.iter().all(&keep));
        if !self.has_tried_several() {
            self.recheck_at = None;
        }
    }

    pub fn schedule_recheck(&mut self, now: Instant) {
        if self.recheck_at.is_none() {
            self.rechecks = self.rechecks.saturating_add(1);
            self.recheck_at = Some(now + BACKOFF.delay(self.rechecks));
        }
    }

    /// Brings the recheck forward to `time`.
    pub fn recheck_by(&mut self, time: Instant) {
        if self.has_tried_several() {
            self.recheck_at = Some(self.recheck_at.map_or(time, |due| due.min(time)));
        }
    }

    fn has_tried_several(&self) -> bool {
        self.tried.iter().any(|items| items.len() > 1)
    }

    pub fn recheck_at(&self) -> Option<Instant> {
        self.recheck_at
    }

    /// A single item is not tried again here, since it has its own backoff.
    pub fn start_recheck_if_due(&mut self, now: Instant) {
        if self.recheck_at.take_if(|time| *time <= now).is_some() {
            self.tried.retain(|items| items.len() == 1);
        }
    }
}

/// Every subset of a few items. Of more items only the whole, which the search halves if it fails.
fn largest_first(items: &[WorkItem]) -> Vec<Vec<WorkItem>> {
    if items.len() > MAX_ITEMS_FOR_SUBSETS {
        let singles = items.iter().map(|item| vec![item.clone()]);
        return std::iter::once(items.to_vec()).chain(singles).collect();
    }
    let mut subsets = vec![Vec::new()];
    for item in items {
        for mut subset in subsets.clone() {
            subset.push(item.clone());
            subsets.push(subset);
        }
    }
    subsets.retain(|subset| !subset.is_empty());
    subsets.sort_by_key(|subset| std::cmp::Reverse(subset.len()));
    subsets
}

/// A removal that fails may be kept back by a Generic that needs the removed one's value. A new pod
/// would have neither, so the removal is tried with other Generics taken out, as few as will do.
fn with_evictions(failed: &[WorkItem], applied: &ResolvedState) -> Vec<Vec<WorkItem>> {
    // Files that an undo could not write are the rest of that removal.
    let is_removal = |item: &&WorkItem| matches!(item, WorkItem::Removal(_) | WorkItem::Files);
    let removals: Vec<_> = failed.iter().filter(is_removal).cloned().collect();
    if removals.is_empty() {
        return Vec::new();
    }
    let evict = |is_evicted: &dyn Fn(&String, &GenericVersion) -> bool| -> Vec<WorkItem> {
        let others = applied
            .generics
            .iter()
            .filter(|(uid, _)| !removals.contains(&WorkItem::Removal((*uid).clone())));
        let evicted = others.filter(|(uid, version)| is_evicted(uid, version));
        evicted
            .map(|(uid, _)| WorkItem::Eviction(uid.clone()))
            .collect()
    };

    let mut groups = Vec::new();
    for winner in applied.winners.values() {
        groups.push(evict(&|uid, _| *uid == winner.uid));
    }
    // A runner-up would take the evicted winner's place.
    for parameter in applied.winners.keys() {
        groups.push(evict(&|_, version| version.values.contains_key(parameter)));
    }
    groups.retain(|group| !group.is_empty());

    let mut sets = Vec::new();
    for group in &groups {
        for removal in &removals {
            sets.push([group.as_slice(), std::slice::from_ref(removal)].concat());
        }
    }
    if !groups.is_empty() {
        sets.push([evict(&|_, _| true), removals.clone()].concat());
    }
    sets
}
