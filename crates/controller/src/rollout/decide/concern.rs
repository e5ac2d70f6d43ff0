//! Tells which changes can alter a rollout's decision, so that the others need not wake it.
//!
//! Whatever a decision comes to read of a pod must be added to [`Observed`], or the rollout notices it up to a minute late.

use configurator_api::{
    Labels,
    report::{GenericReport, GenericState, ServiceReport, ServiceState},
    rollout::revision_in_name,
};
use configurator_cluster::index::PodHealth;

use super::lifecycle::is_stable;
use crate::rollout::model::{CheckedRollout, Pod};

/// All that a decision reads of a pod that the rollout selects.
#[derive(PartialEq)]
struct Observed<'a> {
    service_state: Option<ServiceState>,
    /// Of the rollout's own Generics.
    entries: Vec<&'a GenericReport>,
    has_ended: bool,
    /// Only while the rollout judges the pod.
    details: Option<Details<'a>>,
}

#[derive(PartialEq)]
struct Details<'a> {
    uid: &'a str,
    labels: &'a Labels,
    health: &'a PodHealth,
    service: Option<&'a ServiceReport>,
    dead_agent: Option<&'a str>,
}

/// Whether it is on its way through the steps. Any other only counts its pods, and waits for no other rollout.
pub fn takes_steps(rollout: &CheckedRollout) -> bool {
    !is_stable(&rollout.status) && rollout.status.failure.is_none()
}

/// `None` stands for a pod that does not exist.
pub fn is_concerned_by_pod(
    rollout: &CheckedRollout,
    before: Option<Pod>,
    after: Option<Pod>,
) -> bool {
    let before = before.and_then(|pod| observe(rollout, pod));
    let after = after.and_then(|pod| observe(rollout, pod));
    before != after
}

/// Whether a change to one rollout may start or end a conflict with another.
pub fn concerns_rivals(before: Option<&CheckedRollout>, after: Option<&CheckedRollout>) -> bool {
    let (Some(before), Some(after)) = (before, after) else {
        return true;
    };
    let (old, new) = (&before.status, &after.status);
    before.uid != after.uid
        || before.generation != after.generation
        || old.observed_generation != new.observed_generation
        || old.phase != new.phase
        || old.reason != new.reason
}

fn observe<'a>(rollout: &CheckedRollout, pod: Pod<'a>) -> Option<Observed<'a>> {
    if !rollout.selects(pod.labels) {
        return None;
    }
    let service = pod.service(&rollout.revision.as_ref().ok()?.service);
    let is_own =
        |entry: &&GenericReport| revision_in_name(&entry.name, &rollout.key.name).is_some();
    let entries: Vec<_> = pod.generics().iter().filter(is_own).collect();
    // A complete rollout names a pod that is Waiting, if that is also unhealthy.
    let is_waiting = entries
        .iter()
        .any(|entry| entry.state == GenericState::Waiting);
    let is_judged = takes_steps(rollout) || is_waiting;
    Some(Observed {
        service_state: service.map(|service| service.state),
        entries,
        has_ended: pod.health.fate.has_ended(),
        details: is_judged.then(|| Details {
            uid: pod.uid,
            labels: pod.labels,
            health: pod.health,
            service,
            dead_agent: pod.dead_agent(),
        }),
    })
}
