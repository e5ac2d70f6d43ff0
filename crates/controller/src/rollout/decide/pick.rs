//! Chooses a step's pods. The choice is kept in the status, so it changes only when a pod goes.

use std::collections::BTreeSet;

use configurator_api::{
    ParameterSchema, Scalar,
    rollout::{Baseline, DroppedParameter, PickedPod, RolloutStatus},
};
use configurator_cluster::index::Fate;

use super::{fleet::Fleet, lifecycle::stop_clocks};
use crate::rollout::model::{Pod, Reach, Revision, Strategy};

/// Forgets the pods that got worse or better before the change could reach them.
pub fn forget_changed_pods(status: &mut RolloutStatus, fleet: &Fleet) {
    let count_before = status.pods.len();
    status.pods.retain(|picked| {
        let is_unchanged = |pod| *picked == entry_for(pod, picked.step, fleet);
        fleet.reaches(&picked.name) || fleet.find(picked).is_some_and(is_unchanged)
    });
    if status.pods.len() < count_before {
        stop_clocks(status);
    }
}

/// An unhealthy pod that a promote would let the current step count on.
pub fn unhealthy_candidate<'a>(
    status: &RolloutStatus,
    fleet: &Fleet<'a>,
    reach: &Reach,
) -> Option<Pod<'a>> {
    let is_starting = |picked: &&PickedPod| picked.baseline == Baseline::Starting;
    if status.accepts_unhealthy_pods {
        return fleet.find(status.pods.iter().find(is_starting)?);
    }
    let is_in_reach = |pod: Pod| match reach {
        Reach::Matching(selector) => selector.matches(pod.labels),
        Reach::Count(_) | Reach::All => true,
    };
    let mut members = fleet.members.iter().copied();
    members.find(|&pod| is_in_reach(pod) && fleet.is_available(pod) && !fleet.is_serving(pod))
}

/// The pods that the steps so far call for, and that are not picked yet.
pub fn missing_pods(status: &RolloutStatus, fleet: &Fleet, strategy: &Strategy) -> Vec<PickedPod> {
    let picked: BTreeSet<&str> = status.pods.iter().map(|pod| pod.name.as_str()).collect();
    let mut candidates = fleet.members.clone();
    candidates.retain(|pod| !picked.contains(pod.name) && pod.health.fate == Fate::Running);
    if status.step < strategy.steps.len() {
        candidates.retain(|&pod| {
            fleet.is_available(pod) && (fleet.is_serving(pod) || status.accepts_unhealthy_pods)
        });
    }
    // A pod that has restarted before may well do so again, whatever the change.
    candidates.sort_by_key(|&pod| (!fleet.is_serving(pod), pod.health.restarts));

    let mut missing = Vec::new();
    for step in strategy.steps.iter().take(status.step) {
        match &step.reach {
            Reach::Count(count) => {
                let wanted = count.rounded_up(fleet.members.len());
                let lacking = wanted.saturating_sub(picked.len() + missing.len());
                missing.extend(candidates.drain(..lacking.min(candidates.len())));
            }
            Reach::Matching(selector) => {
                missing.extend(candidates.extract_if(.., |pod| selector.matches(pod.labels)));
            }
            Reach::All => missing.append(&mut candidates),
        }
    }
    let entries = missing
        .into_iter()
        .map(|pod| entry_for(pod, status.step, fleet));
    entries.collect()
}

fn entry_for<'a>(pod: Pod<'a>, step: usize, fleet: &Fleet<'a>) -> PickedPod {
    let baseline = if fleet.reaches_all() {
        Baseline::Starting
    } else if fleet.is_healthy(pod) {
        Baseline::Healthy
    } else {
        Baseline::Unhealthy
    };
    PickedPod {
        name: pod.name.to_owned(),
        uid: pod.uid.to_owned(),
        step,
        restarts: pod.health.restarts,
        baseline,
        joined_at: (baseline == Baseline::Starting).then_some(fleet.inputs.now),
    }
}

/// What the stable revision sets and this one does not. It would leave all pods at once with the stable Generic.
pub fn dropped_parameters(fleet: &Fleet, revision: &Revision) -> Vec<DroppedParameter> {
    let mut dropped = Vec::new();
    for (name, _value) in fleet.stable.iter().flat_map(|stable| stable.parameters()) {
        if !revision.parameters.contains_key(name) {
            dropped.push(DroppedParameter {
                name: name.clone(),
                default: common_default(&fleet.members, &revision.service, name).cloned(),
            });
        }
    }
    dropped
}

/// The parameter's default, if all pods have the same one.
fn common_default<'a>(pods: &[Pod<'a>], service: &str, parameter: &str) -> Option<&'a Scalar> {
    let mut defaults = pods.iter().map(|pod| {
        let schemas = &pod.service(service)?.parameters;
        let schema = ParameterSchema::find(schemas, |schema| schema, parameter).ok()?;
        schema.default.as_ref()
    });
    let first = defaults.next()??;
    if defaults.all(|default| default == Some(first)) {
        Some(first)
    } else {
        None
    }
}
