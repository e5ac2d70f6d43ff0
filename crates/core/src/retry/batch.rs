//! Work items that are tried together.

use std::collections::BTreeSet;

use crate::work_item::WorkItem;

#[derive(Clone, Debug)]
pub struct Batch {
    pub items: Vec<WorkItem>,
    pub purpose: Purpose,
    pub trigger: Trigger,
}

/// What a batch is tried for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// To put it into effect.
    Apply,
    /// To learn whether it passes `check`, without disturbing the app.
    Trial,
    /// To learn whether `verify` passes without it.
    Probe,
}

/// Why a batch is next.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trigger {
    /// Its items have never been tried.
    #[default]
    New,
    /// It is a part of a batch that failed.
    Search,
    /// It is the parts of a batch that each passed a trial.
    PassedTrials,
    /// Its items have failed before, but not together on top of what is applied now.
    Combination,
    /// Its one item has failed before, and its backoff is over.
    Backoff,
}

/// A batch's items, in no order.
pub(super) type ItemSet = BTreeSet<WorkItem>;

impl Batch {
    pub(super) fn item_set(&self) -> ItemSet {
        self.items.iter().cloned().collect()
    }

    /// Whether it goes on with a change that has already begun.
    pub(crate) fn is_part_of_search(&self) -> bool {
        matches!(self.trigger, Trigger::Search | Trigger::PassedTrials)
    }
}

/// Splits items that failed together into smaller groups, in the same order.
///
/// Inputs of one sort stay together for as long as they can, since a check may need several.
pub(super) fn split(items: &[WorkItem]) -> Vec<&[WorkItem]> {
    let by_sort = split_by_sort(items);
    if by_sort.len() > 1 {
        return by_sort;
    }
    let by_source: Vec<_> = items
        .chunk_by(|a, b| a.source_name() == b.source_name())
        .collect();
    if by_source.len() > 1 {
        return by_source;
    }
    items.chunks(items.len().div_ceil(2).max(1)).collect()
}

/// Into what goes back, the base inputs, and the Generics.
pub(super) fn split_by_sort(items: &[WorkItem]) -> Vec<&[WorkItem]> {
    let sort = |item: &WorkItem| (item.goes_back(), item.is_base_input());
    items.chunk_by(|a, b| sort(a) == sort(b)).collect()
}
