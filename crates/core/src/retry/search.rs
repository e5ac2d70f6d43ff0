//! Finds the part of a failed batch that passes, by halving.

use std::collections::VecDeque;

use super::batch::{Batch, BatchKind, ItemSet, split};
use crate::work_item::WorkItem;

#[derive(Clone, Debug, Default)]
pub(super) struct Search {
    /// The parts that are yet to be tried, the next one first.
    parts: VecDeque<Part>,
    /// The items that passed a trial. They are applied together at the end, with one reload.
    passed: ItemSet,
    /// Removals that passed a trial together with evictions. They are the last resort.
    eviction: ItemSet,
}

#[derive(Clone, Debug)]
struct Part {
    items: ItemSet,
    kind: BatchKind,
}

impl Search {
    /// Queues the parts of a batch that failed.
    pub fn split(&mut self, items: &[WorkItem], kind: BatchKind) {
        for part in split(items).into_iter().rev() {
            // An undo does not wait for the end of the search.
            if part.iter().all(WorkItem::goes_back) {
                self.push_front(part, BatchKind::Part);
            } else {
                self.push_front(part, kind);
            }
        }
    }

    pub fn push_front(&mut self, items: &[WorkItem], kind: BatchKind) {
        let items = items.iter().cloned().collect();
        self.parts.push_front(Part { items, kind });
    }

    pub fn record_passed_trial(&mut self, items: &[WorkItem]) {
        if !items.iter().any(WorkItem::is_eviction) {
            self.passed.extend(items.iter().cloned());
            return;
        }
        // `check` may have failed for a reason that has passed. Then nothing must be evicted.
        self.eviction = items.iter().cloned().collect();
        let removals: Vec<_> = items
            .iter()
            .filter(|item| !item.is_eviction())
            .cloned()
            .collect();
        self.push_front(&removals, BatchKind::TrialOfPart);
    }

    pub fn forget_eviction(&mut self) {
        self.eviction.clear();
    }

    /// Keeps the items that `keep` accepts, and drops the parts that are left empty.
    pub fn retain(&mut self, keep: impl Fn(&WorkItem) -> bool) {
        for part in &mut self.parts {
            part.items.retain(&keep);
        }
        self.parts.retain(|part| !part.items.is_empty());
        self.passed.retain(&keep);
    }

    /// Drops the trials whose result is known.
    pub fn skip_known(&mut self, is_known: impl Fn(&ItemSet) -> bool) {
        self.parts
            .retain(|part| part.kind != BatchKind::TrialOfPart || !is_known(&part.items));
    }

    pub fn contains(&self, item: &WorkItem) -> bool {
        self.passed.contains(item) || self.parts.iter().any(|part| part.items.contains(item))
    }

    /// The next step, made of the items that are still in `diff`.
    pub fn next_batch(&self, diff: &[WorkItem]) -> Option<Batch> {
        let still_due = |set: &ItemSet| -> Vec<WorkItem> {
            diff.iter()
                .filter(|item| set.contains(item))
                .cloned()
                .collect()
        };
        for part in &self.parts {
            let items = still_due(&part.items);
            if !items.is_empty() {
                return Some(Batch {
                    items,
                    kind: part.kind,
                });
            }
        }
        let mut items = still_due(&self.passed);
        if items.is_empty() {
            let removals = still_due(&self.eviction);
            if removals.is_empty() {
                return None;
            }
            items.extend(
                self.eviction
                    .iter()
                    .filter(|item| item.is_eviction())
                    .cloned(),
            );
            items.extend(removals);
        }
        Some(Batch {
            items,
            kind: BatchKind::PassedTrials,
        })
    }
}
