//! The conditions that `kubectl wait`, Flux and Argo CD read, on a Generic and on a ConfigRollout.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

pub const READY: &str = "Ready";
pub(crate) const RECONCILING: &str = "Reconciling";
pub(crate) const STALLED: &str = "Stalled";

/// Makes the conditions that follow `previous`. One whose truth has not changed keeps its `lastTransitionTime`.
pub struct NextConditions<'a> {
    pub previous: &'a [Condition],
    pub generation: i64,
    pub now: Timestamp,
}

impl NextConditions<'_> {
    /// Ready, Reconciling and Stalled, of which only `true_type` is true. That one and Ready carry the message.
    pub fn standard(&self, true_type: &str, reason: &str, message: &str) -> Vec<Condition> {
        let mut conditions = Vec::new();
        for type_ in [READY, RECONCILING, STALLED] {
            let is_true = type_ == true_type;
            let message = if is_true || type_ == READY {
                message
            } else {
                ""
            };
            conditions.push(self.one(type_, is_true, reason, message));
        }
        conditions
    }

    pub fn one(&self, type_: &str, is_true: bool, reason: &str, message: &str) -> Condition {
        let status = if is_true { "True" } else { "False" };
        let last_transition_time = match find(self.previous, type_, status) {
            Some(unchanged) => unchanged.last_transition_time.clone(),
            // Kubernetes stores whole seconds, and a status that is read back must equal the one written.
            None => Time(Timestamp::from_second(self.now.as_second()).unwrap_or(self.now)),
        };
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: Some(self.generation),
            last_transition_time,
        }
    }
}

pub fn is_ready(conditions: &[Condition]) -> bool {
    find(conditions, READY, "True").is_some()
}

fn find<'a>(conditions: &'a [Condition], type_: &str, status: &str) -> Option<&'a Condition> {
    conditions
        .iter()
        .find(|condition| condition.type_ == type_ && condition.status == status)
}
