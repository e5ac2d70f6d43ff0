//! Works out a Generic's `status` from the pods' reports. The controller and the operator's commands share it.

mod ended_agent;
mod pod;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod unreported;

use configurator_util::text::abridged;
pub use ended_agent::{AGENT_DIED, EndedAgent, ReportFate, why_not_started};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
pub use pod::{PodResult, ReportingPod};
use serde::{Deserialize, Serialize};
pub use summary::{OverallState, Summary, count_pods_in, describe_pods_in};
pub use tally::Tally;
pub use unreported::{
    Candidate, Silence, UnreportedPod, WorkloadServices, describe_unreported, unreported_pods,
};

use self::unreported::describe_unreported_names;
use crate::{
    Generic, conditions,
    conditions::{NextConditions, READY, RECONCILING, STALLED},
    report::GenericState,
};

const MAX_LISTED_PODS: usize = 10;

/// The condition beside the standard three: in effect on every pod that it is meant for.
const APPLIED: &str = "Applied";

/// Every field but `unreported` is always written, so that a merge patch replaces all that was there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GenericStatus {
    pub observed_generation: i64,
    /// The sum of the five counts after it.
    pub seen_by: usize,
    pub applied: usize,
    pub waiting: usize,
    pub overridden: usize,
    pub expired: usize,
    /// Failed or Rejected.
    pub failed: usize,
    /// `2/3`, since a column of `kubectl get` can show only one field.
    pub progress: String,
    pub expires_at: Option<Timestamp>,
    pub failures: Vec<PodFailure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreported: Option<Unreported>,
    pub conditions: Vec<Condition>,
}

/// The selected pods that have not reported. They are in none of the other counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unreported {
    pub count: usize,
    /// The first few.
    pub pods: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PodFailure {
    pub pod: String,
    pub state: GenericState,
    pub message: String,
}

impl GenericStatus {
    pub fn is_ready(&self) -> bool {
        conditions::is_ready(&self.conditions)
    }

    /// The status that follows this one. The two are equal unless the Generic or a pod's result has changed.
    pub fn next(&self, generic: &Generic, tally: &Tally, now: Timestamp) -> Self {
        let summary = Summary::of_worst(generic, |state| tally.describe(state));
        let count = |state| tally.count(state);
        let applied = count(GenericState::Applied);
        Self {
            observed_generation: generic.generation,
            seen_by: tally.total(),
            applied,
            waiting: count(GenericState::Waiting),
            overridden: count(GenericState::Overridden),
            expired: count(GenericState::Expired),
            failed: count(GenericState::Failed) + count(GenericState::Rejected),
            progress: format!("{applied}/{}", tally.total()),
            expires_at: generic.expiry.clone().unwrap_or_default(),
            failures: first_failures(tally),
            unreported: first_unreported(tally),
            conditions: self.next_conditions(generic, &summary, tally, now),
        }
    }

    fn next_conditions(
        &self,
        generic: &Generic,
        summary: &Summary,
        tally: &Tally,
        now: Timestamp,
    ) -> Vec<Condition> {
        let next = NextConditions {
            previous: &self.conditions,
            generation: generic.generation,
            now,
        };
        let reason = summary.state.to_string();
        let mut conditions =
            next.standard(true_condition(summary.state), &reason, &summary.message);

        let is_applied = summary.state == OverallState::Applied;
        conditions.push(match describe_unreported_names(tally.unreported()) {
            Some(missing) if is_applied => {
                let message = format!("{}; {missing}", summary.message);
                next.one(APPLIED, false, "Unreported", &message)
            }
            _ => next.one(APPLIED, is_applied, &reason, &summary.message),
        });
        conditions
    }
}

fn true_condition(state: OverallState) -> &'static str {
    match state {
        OverallState::Applied | OverallState::Overridden | OverallState::Expired => READY,
        // Pods that are deployed along with a Generic come after it, and that must not fail a pipeline.
        OverallState::Waiting | OverallState::NoPods => RECONCILING,
        OverallState::Rejected | OverallState::Failed => STALLED,
    }
}

fn first_failures(tally: &Tally) -> Vec<PodFailure> {
    let mut failures = Vec::new();
    for state in [GenericState::Failed, GenericState::Rejected] {
        failures.extend(tally.results_in(state).take(MAX_LISTED_PODS));
    }
    failures.sort_by_key(|result| result.pod);
    failures
        .iter()
        .take(MAX_LISTED_PODS)
        .map(|result| PodFailure {
            pod: result.pod.to_owned(),
            state: result.state,
            message: abridged(result.message),
        })
        .collect()
}

fn first_unreported(tally: &Tally) -> Option<Unreported> {
    let pods = tally.unreported();
    let count = pods.len();
    (count > 0).then(|| Unreported {
        count,
        pods: pods.take(MAX_LISTED_PODS).map(str::to_owned).collect(),
    })
}
