//! Judges the pods that have the change, by their reports, their restarts and their readiness.

use configurator_api::{
    report::GenericState,
    rollout::{Baseline, Failure, PickedPod, PodCount, Reason, RolloutStatus},
};
use jiff::Timestamp;

use super::{fleet::Fleet, lifecycle::failure};
use crate::rollout::model::Pod;

/// The picked pods by how they are, without those that are ignored.
#[derive(Default)]
pub struct Health<'a> {
    pub applied: Vec<Finding<'a>>,
    pub pending: Vec<Finding<'a>>,
    /// Another Generic wins there, so they show nothing of the change.
    pub overridden: Vec<Finding<'a>>,
    pub unhealthy: Vec<(Reason, Finding<'a>)>,
}

pub struct Finding<'a> {
    pub pod: &'a str,
    pub step: usize,
    pub message: String,
}

enum Verdict {
    Applied,
    Pending,
    Overridden,
    Unhealthy(Reason),
    Ignored,
}

impl<'a> Health<'a> {
    pub fn of(status: &RolloutStatus, fleet: &Fleet<'a>) -> Self {
        let is_late = status
            .deadline_at
            .is_some_and(|time| time <= fleet.inputs.now);
        let mut health = Self::default();
        for picked in &status.pods {
            let Some(pod) = fleet.find(picked) else {
                continue;
            };
            let (verdict, message) = judge(picked, pod, fleet);
            let mut finding = Finding {
                pod: pod.name,
                step: picked.step,
                message: message.to_owned(),
            };
            match verdict {
                Verdict::Applied => health.applied.push(finding),
                Verdict::Pending if is_late => {
                    finding.message = format!("not applied within the deadline: {message}");
                    health.unhealthy.push((Reason::DeadlineExceeded, finding));
                }
                Verdict::Pending => health.pending.push(finding),
                Verdict::Overridden => health.overridden.push(finding),
                Verdict::Unhealthy(reason) => health.unhealthy.push((reason, finding)),
                Verdict::Ignored => {}
            }
        }
        health
    }

    /// Fails if all pods with the change are unhealthy, whatever `max_unhealthy` says: a failed canary must stop it.
    pub fn failure(&self, max_unhealthy: PodCount, now: Timestamp) -> Option<Failure> {
        let (reason, first) = self.unhealthy.first()?;
        let unhealthy = self.unhealthy.len();
        let others = self.applied.len() + self.pending.len();
        if others > 0 && unhealthy <= max_unhealthy.rounded_down(unhealthy + others) {
            return None;
        }
        let mut message = first.message.clone();
        if unhealthy > 1 {
            message += &format!("; {unhealthy} pods are unhealthy");
        }
        Some(Failure {
            pod: Some(first.pod.to_owned()),
            ..failure(*reason, message, now)
        })
    }

    pub fn has_late_pods(&self) -> bool {
        let mut reasons = self.unhealthy.iter().map(|(reason, _)| reason);
        reasons.any(|reason| *reason == Reason::DeadlineExceeded)
    }

    /// The pods that queries are about.
    pub fn pods_with_change(&self) -> Vec<&'a str> {
        let unhealthy = self.unhealthy.iter().map(|(_, finding)| finding);
        let findings = self.applied.iter().chain(unhealthy);
        findings.map(|finding| finding.pod).collect()
    }
}

/// From now on, it counts against the change if one of these pods turns unready.
pub fn note_started_pods(status: &mut RolloutStatus, fleet: &Fleet) {
    for picked in &mut status.pods {
        if picked.baseline == Baseline::Starting
            && let Some(pod) = fleet.find(picked)
            && fleet.is_healthy(pod)
            && fleet
                .entry(pod)
                .is_some_and(|entry| entry.state == GenericState::Applied)
        {
            picked.baseline = Baseline::Healthy;
        }
    }
}

fn judge<'a>(picked: &PickedPod, pod: Pod<'a>, fleet: &Fleet<'a>) -> (Verdict, &'a str) {
    if picked.baseline == Baseline::Unhealthy {
        return (Verdict::Ignored, "");
    }
    // An agent can die with the change before it has reported on it.
    if let Some(message) = pod.dead_agent() {
        return (Verdict::Unhealthy(Reason::PodFailed), message);
    }
    let entry = fleet.entry(pod);
    let state = entry.map(|entry| entry.state);
    let message = entry.map_or("its sidecar has not reported on this change", |entry| {
        &entry.message
    });

    if state == Some(GenericState::Failed) {
        (Verdict::Unhealthy(Reason::PodFailed), message)
    } else if state == Some(GenericState::Rejected) {
        (Verdict::Unhealthy(Reason::PodRejected), message)
    } else if pod.health.restarts > picked.restarts {
        let evidence = pod.health.last_restart.as_deref();
        (
            Verdict::Unhealthy(Reason::PodRestarted),
            evidence.unwrap_or("a container restarted"),
        )
    } else if picked.baseline == Baseline::Starting {
        (Verdict::Ignored, "")
    } else if let Some(evidence) = &pod.health.unready {
        (Verdict::Unhealthy(Reason::PodUnready), evidence)
    } else if state == Some(GenericState::Applied) {
        (Verdict::Applied, "")
    } else if state == Some(GenericState::Overridden) {
        (Verdict::Overridden, message)
    } else {
        (Verdict::Pending, message)
    }
}
