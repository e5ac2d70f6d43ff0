//! Work items that are tried together.

use std::collections::BTreeSet;

use crate::work_item::WorkItem;

#[derive(Clone, Debug)]
pub struct Batch {
    pub items: Vec<WorkItem>,
    pub kind: BatchKind,
}

/// Why a batch is next, and so what it is tried for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum BatchKind {
    /// Its items have never been tried.
    #[default]
    New,
    /// A part of a batch that failed, to be put into effect.
    Part,
    /// A part of a batch that failed, to learn whether it passes `check`.
    TrialOfPart,
    /// The items that each passed a trial, to be put into effect with one reload.
    PassedTrials,
    /// A trial of items that have failed, but not together on top of what is applied now.
    Combination,
    /// One item that has failed, and whose backoff is over.
    Retry,
    /// One item that has failed `verify`, to learn whether `verify` passes without it.
    Probe,
}

impl BatchKind {
    pub(crate) fn is_trial(self) -> bool {
        matches!(self, Self::TrialOfPart | Self::Combination)
    }

    /// Whether it goes on with a change that has already begun.
    pub(crate) fn is_part_of_search(self) -> bool {
        matches!(self, Self::Part | Self::TrialOfPart | Self::PassedTrials)
    }

    pub(super) fn follows_backoff(self) -> bool {
        matches!(self, Self::Retry | Self::Probe)
    }
}

/// A batch's items, in no order.
pub(super) type ItemSet = BTreeSet<WorkItem>;

/// Splits items that failed together into smaller groups, in the same order.
///
/// Inputs of one kind stay together for as long as they can, since a check may need several.
pub(super) fn split(items: &[WorkItem]) -> Vec<&[WorkItem]> {
    let by_kind = split_by_kind(items);
    if by_kind.len() > 1 {
        return by_kind;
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
pub(super) fn split_by_kind(items: &[WorkItem]) -> Vec<&[WorkItem]> {
    let kind = |item: &WorkItem| (item.goes_back(), item.is_base_input());
    items.chunk_by(|a, b| kind(a) == kind(b)).collect()
}
