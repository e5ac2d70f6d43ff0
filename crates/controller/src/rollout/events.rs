//! Tells what a change of a rollout's status means, as an Event.

use configurator_api::rollout::{Phase, Reason, RolloutStatus};
use configurator_cluster::k8s::events::Severity;

/// The severity and the reason of the Event, if there is news. Its message is the status's.
pub fn event_for(old: &RolloutStatus, new: &RolloutStatus) -> Option<(Severity, &'static str)> {
    let is_new_phase = old.phase != new.phase;
    let is_new_attempt = old.attempt != new.attempt;
    let has_new_pods = old.pods.is_empty() && !new.pods.is_empty();
    match new.phase {
        Phase::Progressing if has_new_pods || new.step > old.step.max(1) => {
            Some((Severity::Normal, "StepStarted"))
        }
        Phase::Held if is_new_phase || is_new_attempt || old.reason != new.reason => {
            Some((Severity::Warning, "Held"))
        }
        Phase::RolledBack if is_new_phase || is_new_attempt => {
            Some((Severity::Warning, "RolledBack"))
        }
        Phase::AwaitingApproval if is_new_phase => Some((Severity::Normal, "AwaitingApproval")),
        Phase::AwaitingWindow if is_new_phase => Some((Severity::Normal, "AwaitingWindow")),
        Phase::Complete if new.has_reason(Reason::Expired) && old.reason != new.reason => {
            Some((Severity::Normal, "Expired"))
        }
        Phase::Complete if is_new_phase => Some((Severity::Normal, "Complete")),
        _ => None,
    }
}
