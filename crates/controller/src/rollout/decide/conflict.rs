//! Finds another rollout that sets the same parameter on the same pods.
//!
//! The rollout that has already set the parameter continues. If both or neither have, the older one continues.

use configurator_api::rollout::Phase;

use super::{Inputs, fleet::Fleet};
use crate::rollout::model::{CheckedRollout, Revision};

/// Why this rollout must wait, if it must.
pub fn find(fleet: &Fleet, revision: &Revision) -> Option<String> {
    let inputs = fleet.inputs;
    for other in inputs.rollouts {
        let Ok(theirs) = &other.revision else {
            continue;
        };
        if other.uid == inputs.rollout.uid || theirs.service != revision.service {
            continue;
        }
        let mut parameters = revision.parameters.keys();
        let Some(parameter) = parameters.find(|name| goes_first(other, name, inputs)) else {
            continue;
        };
        let mut pods = fleet.members.iter();
        if let Some(pod) = pods.find(|pod| theirs.selector.matches(pod.labels)) {
            let (other, pod) = (&other.key.name, pod.name);
            return Some(format!(
                "the ConfigRollout {other} also sets {parameter} on {pod}; take the parameter out of one of them"
            ));
        }
    }
    None
}

fn goes_first(other: &CheckedRollout, parameter: &str, inputs: Inputs) -> bool {
    let this = inputs.rollout;
    let is_older = (other.created, &other.key) < (this.created, &this.key);
    match (
        has_set(other, parameter, inputs),
        has_set(this, parameter, inputs),
    ) {
        (true, false) => true,
        (false, true) => false,
        (true, true) => is_older,
        (false, false) => {
            is_older && is_about_to_set(other, parameter) && !other.has_expired(inputs.now)
        }
    }
}

fn has_set(rollout: &CheckedRollout, parameter: &str, inputs: Inputs) -> bool {
    let generics = inputs
        .generics
        .iter()
        .filter(|owned| owned.rollout_uid == rollout.uid && !owned.generic.has_expired(inputs.now));
    let mut parameters = generics.flat_map(|generic| generic.parameters());
    parameters.any(|(name, _value)| name == parameter)
}

fn is_about_to_set(rollout: &CheckedRollout, parameter: &str) -> bool {
    let status = &rollout.status;
    let is_over =
        status.phase == Phase::RolledBack && status.observed_generation == rollout.generation;
    let revision = rollout.revision.as_ref();
    let has_parameter = revision.is_ok_and(|revision| revision.parameters.contains_key(parameter));
    has_parameter && rollout.strategy.is_ok() && !is_over
}
