//! The results of a Generic on all its pods, kept so that a change to one pod costs no pass over the others.

use std::collections::{BTreeMap, BTreeSet};

use super::{pod::PodResult, summary::describe_pods, unreported::UnreportedPod};
use crate::report::GenericState;

/// By the name of their pod.
type Messages = BTreeMap<Box<str>, Box<str>>;

/// It does not keep a result's `reason`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// Only the states that some pod is in.
    by_state: BTreeMap<GenericState, Messages>,
    unreported: BTreeSet<Box<str>>,
}

impl Tally {
    pub fn of(results: &[PodResult], unreported: &[UnreportedPod]) -> Self {
        let mut tally = Self::default();
        for &result in results {
            tally.insert(result);
        }
        for silent in unreported {
            tally.set_unreported(silent.pod, true);
        }
        tally
    }

    /// Replaces the result of its pod. Tells whether that changed anything.
    pub fn insert(&mut self, result: PodResult) -> bool {
        let in_state = self.by_state.get(&result.state);
        let known = in_state.and_then(|messages| messages.get(result.pod));
        if known.is_some_and(|message| **message == *result.message) {
            return false;
        }
        self.remove(result.pod);
        let messages = self.by_state.entry(result.state).or_default();
        messages.insert(result.pod.into(), result.message.into());
        true
    }

    /// Tells whether the pod had a result.
    pub fn remove(&mut self, pod: &str) -> bool {
        let mut had_result = false;
        self.by_state.retain(|_state, messages| {
            had_result |= messages.remove(pod).is_some();
            !messages.is_empty()
        });
        had_result
    }

    /// Tells whether that changed anything.
    pub fn set_unreported(&mut self, pod: &str, is_unreported: bool) -> bool {
        if is_unreported {
            self.unreported.insert(pod.into())
        } else {
            self.unreported.remove(pod)
        }
    }

    /// How many pods have a result.
    pub fn total(&self) -> usize {
        self.by_state.values().map(Messages::len).sum()
    }

    pub fn count(&self, state: GenericState) -> usize {
        self.by_state.get(&state).map_or(0, Messages::len)
    }

    /// In the order of the pods' names.
    pub fn results_in(&self, state: GenericState) -> impl Iterator<Item = PodResult<'_>> {
        let messages = self.by_state.get(&state).into_iter().flatten();
        messages.map(move |(pod, message)| PodResult {
            pod,
            state,
            reason: None,
            message,
        })
    }

    /// In the order of their names.
    pub fn unreported(&self) -> impl ExactSizeIterator<Item = &str> {
        self.unreported.iter().map(Box::as_ref)
    }

    /// As [`describe_pods_in`](super::describe_pods_in) does.
    pub(super) fn describe(&self, state: GenericState) -> Option<String> {
        let first = self.results_in(state).next()?;
        Some(describe_pods(first, self.count(state), self.total()))
    }
}
