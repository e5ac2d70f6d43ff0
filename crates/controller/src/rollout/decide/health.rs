//! Judges the pods that have the change, by their reports, their restarts and their readiness.

use configurator_api::{
    report::{GenericState, ServiceState},
    rollout::{Baseline, Failure, PickedPod, PodCount, Reason, RolloutStatus},
};
use configurator_cluster::index::{Fate, PodHealth};
use configurator_util::time::after;
use jiff::Timestamp;

use super::{
    fleet::Fleet,
    lifecycle::{failure, stop_clocks},
};
use crate::rollout::model::{Pod, Strategy};

/// Many an app exits once because something that it needs is not up yet.
const RESTARTS_ALLOWED_AT_START: u32 = 1;

/// The picked pods by how they are, without those that are ignored.
#[derive(Default)]
pub struct Health<'a> {
    pub applied: Vec<Finding<'a>>,
    pub pending: Vec<Finding<'a>>,
    /// Another Generic wins there, so they show nothing of the change.
    pub overridden: Vec<Finding<'a>>,
    pub unhealthy: Vec<(Reason, Finding<'a>)>,
    /// They do not run with the change, and nothing shows that it is the cause. Each has the time by which it should.
    pub stragglers: Vec<(Timestamp, Finding<'a>)>,
    /// How many ended badly before this decision.
    lost: usize,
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
    Straggling { due: Timestamp },
    Ignored,
}

impl<'a> Health<'a> {
    pub fn of(status: &RolloutStatus, fleet: &Fleet<'a>, strategy: &Strategy) -> Self {
        let is_late = status
            .deadline_at
            .is_some_and(|time| time <= fleet.inputs.now);
        let mut health = Self {
            lost: status.lost_pods.len(),
            ..Self::default()
        };
        for picked in &status.pods {
            let Some(pod) = fleet.find(picked) else {
                continue;
            };
            let case = Case {
                picked,
                pod,
                status,
                fleet,
                strategy,
            };
            let (verdict, message) = case.judge();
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
                Verdict::Straggling { due } => health.stragglers.push((due, finding)),
                Verdict::Ignored => {}
            }
        }
        health
    }

    /// `losses` are the pods that have ended badly just now.
    pub fn failure(
        &self,
        losses: &[Failure],
        max_unhealthy: PodCount,
        now: Timestamp,
    ) -> Option<Failure> {
        let first_unhealthy = self.unhealthy.first().map(|(reason, first)| Failure {
            pod: Some(first.pod.to_owned()),
            ..failure(*reason, &first.message, now)
        });
        let mut failure = losses.first().cloned().or(first_unhealthy)?;
        if self.tolerates(losses.len(), max_unhealthy) {
            return None;
        }
        let unhealthy = self.unhealthy_with(losses.len());
        if unhealthy > 1 {
            failure.message += &format!("; {unhealthy} pods are unhealthy");
        }
        Some(failure)
    }

    /// Whether it would pass if so many more were unhealthy. Never if all are: a failed canary must stop it.
    pub fn tolerates(&self, more: usize, max_unhealthy: PodCount) -> bool {
        let unhealthy = self.unhealthy_with(more);
        let others = self.applied.len() + self.pending.len();
        others > 0 && unhealthy <= max_unhealthy.rounded_down(unhealthy + others)
    }

    fn unhealthy_with(&self, more: usize) -> usize {
        self.unhealthy.len() + self.lost + more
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

/// From now on, it counts against the change if one of these pods restarts or turns unready.
///
/// A pod that was unhealthy may be well for only a moment, so it is trusted only if there is no other to go by.
pub fn note_started_pods(status: &mut RolloutStatus, fleet: &Fleet) {
    let has_witness = status
        .pods
        .iter()
        .any(|picked| picked.baseline == Baseline::Healthy);
    let last_step = status.steps;
    let mut has_new_witness = false;
    for picked in &mut status.pods {
        let may_join = match picked.baseline {
            Baseline::Healthy => false,
            Baseline::Starting => true,
            Baseline::Unhealthy => !has_witness && picked.step == last_step,
        };
        if may_join
            && let Some(pod) = fleet.find(picked)
            && fleet.is_healthy(pod)
            && let Some(entry) = fleet.entry(pod)
            && matches!(
                entry.state,
                GenericState::Applied | GenericState::Overridden
            )
        {
            picked.baseline = Baseline::Healthy;
            picked.restarts = pod.health.restarts;
            picked.joined_at = None;
            has_new_witness = true;
        }
    }
    if has_new_witness && !has_witness {
        stop_clocks(status);
    }
}

/// Whether a step chose the pod for want of a healthy one. The last step chooses none: it takes all.
pub fn is_on_trial(picked: &PickedPod, status: &RolloutStatus) -> bool {
    picked.baseline == Baseline::Unhealthy && picked.step < status.steps
}

/// What the kubelet has against a pod that was healthy when it was picked.
pub fn symptom<'a>(picked: &PickedPod, health: &'a PodHealth) -> Option<(Reason, &'a str)> {
    if health.restarts > picked.restarts {
        return Some((Reason::PodRestarted, restart_evidence(health)));
    }
    Some((Reason::PodUnready, health.unready.as_deref()?))
}

fn restart_evidence(health: &PodHealth) -> &str {
    let evidence = health.last_restart.as_deref();
    evidence.unwrap_or("a container restarted")
}

/// One picked pod, with all that bears on its verdict.
struct Case<'a, 'b> {
    picked: &'b PickedPod,
    pod: Pod<'a>,
    status: &'b RolloutStatus,
    fleet: &'b Fleet<'a>,
    strategy: &'b Strategy,
}

impl<'a> Case<'a, '_> {
    fn judge(&self) -> (Verdict, &'a str) {
        if self.pod.health.fate == Fate::Stopping {
            return (self.straggling(), "the kubelet is stopping it");
        }
        match self.picked.baseline {
            Baseline::Healthy => self.judge_healthy(),
            Baseline::Starting => self.judge_starting(),
            Baseline::Unhealthy if is_on_trial(self.picked, self.status) => self.judge_report(),
            Baseline::Unhealthy => self.judge_unhealthy(),
        }
    }

    fn judge_report(&self) -> (Verdict, &'a str) {
        // An agent can die with the change before it has reported on it.
        if let Some(message) = self.pod.dead_agent() {
            return (Verdict::Unhealthy(Reason::PodFailed), message);
        }
        let Some(entry) = self.fleet.entry(self.pod) else {
            return (
                Verdict::Pending,
                "its sidecar has not reported on this change",
            );
        };
        let verdict = match entry.state {
            GenericState::Failed => Verdict::Unhealthy(Reason::PodFailed),
            GenericState::Rejected => Verdict::Unhealthy(Reason::PodRejected),
            GenericState::Applied => Verdict::Applied,
            GenericState::Overridden => Verdict::Overridden,
            GenericState::Waiting | GenericState::Expired => Verdict::Pending,
        };
        (verdict, &entry.message)
    }

    fn judge_healthy(&self) -> (Verdict, &'a str) {
        match (self.judge_report(), symptom(self.picked, self.pod.health)) {
            (refusal @ (Verdict::Unhealthy(_), _), _) => refusal,
            (_, Some((reason, evidence))) => (Verdict::Unhealthy(reason), evidence),
            (reported, None) => reported,
        }
    }

    /// While an app starts, commands fail and containers restart, whatever the change. So it has until the deadline.
    fn judge_starting(&self) -> (Verdict, &'a str) {
        let health = self.pod.health;
        let is_late = self.due() <= self.fleet.inputs.now;
        let restarts = health.restarts.saturating_sub(self.picked.restarts);
        match self.judge_report() {
            rejection @ (Verdict::Unhealthy(Reason::PodRejected), _) => rejection,
            _ if is_late && restarts > RESTARTS_ALLOWED_AT_START => (
                Verdict::Unhealthy(Reason::PodRestarted),
                restart_evidence(health),
            ),
            failure @ (Verdict::Unhealthy(_), _) if is_late && health.unready.is_none() => failure,
            _ if self.is_paused() || self.has_come_too_late() => (Verdict::Ignored, ""),
            (Verdict::Applied | Verdict::Overridden, _) => {
                (self.straggling(), "it has not turned ready")
            }
            (_, message) => (self.straggling(), message),
        }
    }

    /// What ails it is not the change's fault, but the rollout is no success while the pod lacks the change.
    fn judge_unhealthy(&self) -> (Verdict, &'a str) {
        match self.judge_report() {
            applied @ (Verdict::Applied, _) if self.status.accepts_unhealthy_pods => applied,
            (Verdict::Applied | Verdict::Overridden, _) => (Verdict::Ignored, ""),
            _ if self.is_paused() => (Verdict::Ignored, ""),
            // A sidecar tries a failed command again, but not a value that it has rejected.
            (Verdict::Unhealthy(Reason::PodRejected), message) => (
                Verdict::Straggling {
                    due: Timestamp::MIN,
                },
                message,
            ),
            (_, message) => (self.straggling(), message),
        }
    }

    fn straggling(&self) -> Verdict {
        Verdict::Straggling { due: self.due() }
    }

    fn due(&self) -> Timestamp {
        match self.picked.joined_at.or(self.status.bake_ends_at) {
            Some(start) => after(start, self.strategy.deadline),
            None => Timestamp::MAX,
        }
    }

    /// In a large fleet some pod is always starting, so the end cannot wait for every one.
    fn has_come_too_late(&self) -> bool {
        match (self.picked.joined_at, self.status.bake_ends_at) {
            (Some(joined_at), Some(end)) => joined_at > after(end, self.strategy.deadline),
            _ => false,
        }
    }

    /// Someone has taken it out on purpose.
    fn is_paused(&self) -> bool {
        self.fleet.service_state(self.pod) == Some(ServiceState::Paused)
    }
}
