//! The state of a Generic on all its pods together, in a word and a sentence.

use configurator_util::text::{abridged, head, pod_count};
use serde::Serialize;

use super::pod::PodResult;
use crate::{Generic, report::GenericState};

const MAX_SERVICE_NAME_BYTES: usize = 253;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
pub enum OverallState {
    Applied,
    Overridden,
    Expired,
    Waiting,
    NoPods,
    Rejected,
    Failed,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Summary {
    pub state: OverallState,
    pub message: String,
}

impl Summary {
    /// The worst result decides, and the message names the first pod that has it.
    pub fn of(generic: &Generic, results: &[PodResult]) -> Self {
        Self::of_worst(generic, |state| describe_pods_in(state, results))
    }

    /// `describe` tells of the pods in a state, if there are any.
    pub(super) fn of_worst(
        generic: &Generic,
        describe: impl Fn(GenericState) -> Option<String>,
    ) -> Self {
        const WORST_FIRST: [(GenericState, OverallState); 6] = [
            (GenericState::Rejected, OverallState::Rejected),
            (GenericState::Failed, OverallState::Failed),
            (GenericState::Waiting, OverallState::Waiting),
            (GenericState::Expired, OverallState::Expired),
            (GenericState::Overridden, OverallState::Overridden),
            (GenericState::Applied, OverallState::Applied),
        ];
        if let Some(error) = generic.error() {
            return Self {
                state: OverallState::Rejected,
                message: abridged(error),
            };
        }
        for (on_pod, state) in WORST_FIRST {
            if let Some(message) = describe(on_pod) {
                return Self { state, message };
            }
        }
        let service = generic.service.as_deref().unwrap_or_default();
        let service = head(service, MAX_SERVICE_NAME_BYTES);
        Self {
            state: OverallState::NoPods,
            message: format!("reaches no pod: none that it selects reports the service {service}"),
        }
    }
}

pub fn count_pods_in(state: GenericState, results: &[PodResult]) -> usize {
    let in_state = results.iter().filter(|result| result.state == state);
    in_state.count()
}

/// `Failed on 2 of 5 pods; web-3: its message`, if any pod is in that state.
pub fn describe_pods_in(state: GenericState, results: &[PodResult]) -> Option<String> {
    let first = results.iter().find(|result| result.state == state)?;
    let count = count_pods_in(state, results);
    Some(describe_pods(*first, count, results.len()))
}

/// `first` is the first of `count` results in its state.
pub(super) fn describe_pods(first: PodResult, count: usize, total: usize) -> String {
    let state = first.state;
    let share = format!("{state} on {count} of {}", pod_count(total));

    if matches!(state, GenericState::Applied | GenericState::Expired) {
        return share;
    }
    if first.message.is_empty() {
        return format!("{share}; {}", first.pod);
    }
    format!("{share}; {}: {}", first.pod, abridged(first.message))
}
