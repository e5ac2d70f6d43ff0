//! Tells the pods that the change may have cost from those that a drain, a deployment or a lost node took.
//!
//! Were both simply replaced, a bad value would end one pod after another.

use configurator_api::rollout::{Baseline, Failure, PickedPod, Reason, RolloutStatus};
use configurator_cluster::index::{Fate, PodHealth};

use super::{
    fleet::Fleet,
    health::{is_on_trial, symptom},
    lifecycle::{failure, stop_clocks},
};

/// Forgets the picked pods that are gone, and gives the evidence of each that ended badly with the change.
pub fn forget_gone_pods(status: &mut RolloutStatus, fleet: &Fleet) -> Vec<Failure> {
    let is_gone = |picked: &mut PickedPod| fleet.find(picked).is_none();
    let gone: Vec<PickedPod> = status.pods.extract_if(.., is_gone).collect();
    let mut losses = Vec::new();
    for picked in gone {
        if needs_new_bake(&picked, status, fleet) {
            stop_clocks(status);
        }
        if fleet.reaches(&picked.name)
            && let Some(health) = fleet.last_health(&picked)
            && let Some((reason, evidence)) = blame(&picked, health, status)
        {
            losses.push(Failure {
                pod: Some(picked.name),
                ..failure(reason, evidence, fleet.inputs.now)
            });
        }
    }
    losses
}

/// The last step bakes on, since a fleet in which pods come and go must get through it. But a pod that went unseen may
/// have been evicted, and one that the end was waiting for leaves its question to its successor.
fn needs_new_bake(gone: &PickedPod, status: &RolloutStatus, fleet: &Fleet) -> bool {
    let is_bake_over = status
        .bake_ends_at
        .is_some_and(|end| end <= fleet.inputs.now);
    let was_awaited = is_bake_over && gone.baseline != Baseline::Healthy;
    !fleet.reaches_all() || fleet.last_health(gone).is_none() || was_awaited
}

fn blame(
    picked: &PickedPod,
    health: &PodHealth,
    status: &RolloutStatus,
) -> Option<(Reason, String)> {
    if picked.baseline == Baseline::Unhealthy && !is_on_trial(picked, status) {
        return None;
    }
    match &health.fate {
        Fate::Evicted(message) => {
            let evidence = format!("the kubelet evicted it: {}", message.trim());
            Some((Reason::PodEvicted, evidence))
        }
        Fate::Crashed => Some((Reason::PodUnready, "the pod has failed".to_owned())),
        Fate::Running if picked.baseline == Baseline::Healthy => {
            let (reason, evidence) = symptom(picked, health)?;
            Some((reason, evidence.to_owned()))
        }
        Fate::Running | Fate::Disrupted | Fate::Stopping | Fate::ShutDown => None,
    }
}
