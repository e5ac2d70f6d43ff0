//! The part of a status that is for its readers: the phase in words, the counts and the conditions.

use configurator_api::{
    conditions::NextConditions,
    report::GenericState,
    rollout::{Phase, Reason, RolloutStatus, revision_in_name},
};
use configurator_util::text::abridged;
use jiff::Timestamp;

use super::{fleet::Fleet, lifecycle::is_stable};
use crate::rollout::model::Pod;

pub struct Standing {
    phase: Phase,
    reason: String,
    message: String,
}

impl Standing {
    pub fn new(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self {
            phase,
            reason: reason.to_string(),
            message: message.into(),
        }
    }

    /// After an edit back to the stable revision, it is not Ready until the pods are back.
    pub fn of_stable(status: &RolloutStatus, fleet: &Fleet) -> Self {
        let revision = &status.revision;
        if status.reason == Reason::Reverting.to_string()
            && let Some(pod) = fleet.members.iter().find(|&&pod| fleet.has_leftovers(pod))
        {
            let message = format!(
                "rolling back to revision {revision}; waiting for {}",
                pod.name
            );
            return Self::new(Phase::Progressing, Reason::Reverting, message);
        }
        Self::new(
            Phase::Complete,
            Reason::Complete,
            format!("revision {revision} is rolled out"),
        )
    }

    pub fn of_failure(status: &RolloutStatus) -> Option<Self> {
        let failure = status.failure.as_ref()?;
        let verb = if status.phase == Phase::Held {
            "held"
        } else {
            "rolled back"
        };
        Some(Self {
            phase: status.phase,
            reason: failure.reason.clone(),
            message: format!(
                "{verb} at step {} of {}: {failure}",
                status.step, status.steps
            ),
        })
    }

    /// `refusal` is why the Generics are not as they should be.
    pub fn write_to(mut self, status: &mut RolloutStatus, refusal: Option<&str>) {
        match refusal {
            Some(refusal) if self.reason == Reason::Applying.to_string() => {
                self = Self::new(Phase::Held, Reason::WriteRefused, refusal);
            }
            Some(refusal) => self.message += &format!("; {refusal}"),
            None => {}
        }
        if let Some(warning) = unstaged_warning(status) {
            self.message += &format!("; {warning}");
        }
        status.phase = self.phase;
        status.reason = self.reason;
        status.message = abridged(&self.message);
    }
}

fn unstaged_warning(status: &RolloutStatus) -> Option<String> {
    let dropped = status.dropped_parameters.iter();
    let unstaged = dropped.filter(|parameter| parameter.default.is_none());
    let names: Vec<&str> = unstaged.map(|parameter| parameter.name.as_str()).collect();
    if names.is_empty() {
        return None;
    }
    let names = names.join(", ");
    Some(format!(
        "{names} will be unset on all pods at once at the end, because there is no default to roll out in steps"
    ))
}

pub fn count_pods(status: &mut RolloutStatus, fleet: &Fleet) {
    let rollout = &fleet.inputs.rollout.key.name;
    let has_revision = |pod: &&Pod| {
        pod.generics().iter().any(|entry| {
            let counts = entry.state == GenericState::Applied || status.phase == Phase::RolledBack;
            counts && revision_in_name(&entry.name, rollout) == Some(&status.revision)
        })
    };
    status.updated_pods = fleet.members.iter().filter(has_revision).count();
    status.total_pods = fleet.members.len();
    status.target_pods = if is_stable(status) {
        status.total_pods
    } else {
        status.pods.len()
    };
    status.progress = format!("{}/{}", status.updated_pods, status.total_pods);
}

pub fn set_conditions(status: &mut RolloutStatus, now: Timestamp) {
    let next = NextConditions {
        previous: &status.conditions,
        generation: status.observed_generation,
        now,
    };
    let true_type = status.phase.true_condition();
    status.conditions = next.standard(true_type, &status.reason, &status.message);
}
