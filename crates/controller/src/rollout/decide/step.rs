//! Takes an attempt through its current step: pick, apply, bake, ask, await approval, and on to the next.

use configurator_api::rollout::{Baseline, Failure, Phase, Reason, RolloutStatus};
use configurator_util::{text::pod_count, time::after};
use jiff::Timestamp;

use super::{
    Outcome, conflict,
    fleet::Fleet,
    generics::Growth,
    health,
    health::Health,
    lifecycle, losses, pick,
    queries::{Queries, Verdict},
    standing::{Standing, describe_pods},
};
use crate::rollout::model::{Reach, Revision, Step, Strategy};

/// The status lists each pod, and must fit in etcd.
const MAX_PODS: usize = 5000;

/// Why a step goes no further for now.
enum Halt {
    Wait(Standing),
    /// Waits for an answer from Prometheus and keeps the current phase, which would otherwise flap.
    WaitQuietly,
    Fail(Failure),
}

struct StepRun<'a> {
    status: &'a mut RolloutStatus,
    fleet: &'a Fleet<'a>,
    revision: &'a Revision,
    strategy: &'a Strategy,
    now: Timestamp,
    outcome: Outcome,
}

pub fn run(
    status: &mut RolloutStatus,
    fleet: &Fleet,
    revision: &Revision,
    strategy: &Strategy,
) -> Outcome {
    // The status is ours, but nothing keeps others from writing it.
    status.step = status.step.clamp(1, strategy.steps.len());
    let opens_at = status.window_opens_at.take();
    let mut run = StepRun {
        status,
        fleet,
        revision,
        strategy,
        now: fleet.inputs.now,
        outcome: Outcome::default(),
    };
    run.outcome.standing = match run.advance() {
        Ok(standing) | Err(Halt::Wait(standing)) => Some(standing),
        Err(Halt::WaitQuietly) => {
            run.status.window_opens_at = opens_at;
            None
        }
        Err(Halt::Fail(failure)) => {
            lifecycle::fail(run.status, failure, strategy.on_failure);
            Standing::of_failure(run.status, fleet)
        }
    };
    run.outcome
}

impl<'a> StepRun<'a> {
    fn advance(&mut self) -> Result<Standing, Halt> {
        let losses = losses::forget_gone_pods(self.status, self.fleet);
        pick::forget_changed_pods(self.status, self.fleet);
        health::note_started_pods(self.status, self.fleet);
        self.check_health(losses)?;
        self.check_queries()?;
        self.check_obstacles()?;
        self.prepare()?;
        self.add_pods()?;
        self.await_applied()?;
        self.bake()?;
        self.await_approval()?;
        self.await_stragglers()?;
        self.go_on()
    }

    fn check_health(&mut self, losses: Vec<Failure>) -> Result<(), Halt> {
        let health = self.health();
        let failure = health.failure(&losses, self.strategy.max_unhealthy, self.now);
        let lost_pods = losses.into_iter().filter_map(|loss| loss.pod);
        self.status.lost_pods.extend(lost_pods);
        let due_times = health.stragglers.iter().map(|(due, _)| *due);
        self.outcome.wake_at.extend(due_times);
        match failure {
            Some(failure) => Err(Halt::Fail(failure)),
            None => Ok(()),
        }
    }

    /// From the start of a bake until the next step, however long that is.
    fn check_queries(&mut self) -> Result<(), Halt> {
        let Some(bake_end) = self.status.bake_ends_at else {
            return Ok(());
        };
        let bake = self.step().bake;
        let bake_start = bake_end.checked_sub(bake).unwrap_or(bake_end);
        let pods = self.health().pods_with_change();
        if pods.is_empty() {
            return Ok(());
        }
        match self.ask(bake_start, &pods) {
            Some(Verdict::Breached(evidence)) => {
                let evidence = match pods[..] {
                    [pod] => format!("{evidence}, with the change on {pod}"),
                    _ => format!("{evidence}, with the change on {} pods", pods.len()),
                };
                Err(Halt::Fail(lifecycle::failure(
                    Reason::QueryFailed,
                    evidence,
                    self.now,
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_obstacles(&self) -> Result<(), Halt> {
        if !self.strategy.queries.is_empty() && !self.fleet.inputs.has_prometheus {
            let message = "the rollout has queries, but the controller has no Prometheus; start it with --prometheus URL";
            return Err(held(Reason::NoPrometheus, message));
        }
        let count = self.fleet.members.len();
        if count > MAX_PODS {
            let message = format!("it selects {count} pods, and the limit is {MAX_PODS}");
            return Err(held(Reason::TooManyPods, message));
        }
        match conflict::find(self.fleet, self.revision) {
            Some(message) => Err(held(Reason::Conflict, message)),
            None => Ok(()),
        }
    }

    /// Before the first pod: finds what the revision drops, and makes sure that Prometheus understands the queries.
    fn prepare(&mut self) -> Result<(), Halt> {
        if self.status.step > 1 || !self.status.pods.is_empty() {
            return Ok(());
        }
        let Some(any_pod) = self.fleet.members.first() else {
            let service = &self.revision.service;
            let message = format!("no pod that it selects reports the service {service}");
            return Err(self.progressing(Reason::NoPods, message));
        };
        self.status.dropped_parameters = pick::dropped_parameters(self.fleet, self.revision);
        match self.ask(Timestamp::MIN, &[any_pod.name]) {
            None => {
                Err(self.progressing(Reason::Applying, "testing the queries before the first pod"))
            }
            Some(Verdict::NoAnswer(message)) => Err(held(Reason::NoData, message)),
            Some(_) => Ok(()),
        }
    }

    fn add_pods(&mut self) -> Result<(), Halt> {
        let missing = pick::missing_pods(self.status, self.fleet, self.strategy);
        let mut picked = self.status.pods.iter().chain(&missing);
        let is_growing = picked.any(|pod| !self.fleet.reaches(&pod.name))
            || (self.is_last_step() && !self.fleet.reaches_all());
        if is_growing {
            self.await_window()?;
            lifecycle::stop_clocks(self.status);
        }
        self.status.pods.extend(missing);
        self.outcome.growth = if self.is_last_step() {
            Growth::ToAll
        } else {
            Growth::ToPicked
        };
        if is_growing {
            let message = format!("applying it to {}", pod_count(self.status.pods.len()));
            return Err(self.progressing(Reason::Applying, message));
        }
        Ok(())
    }

    fn await_applied(&mut self) -> Result<(), Halt> {
        let health = self.health();
        if let Some(first) = health.pending.first() {
            let deadline = after(self.now, self.strategy.deadline);
            self.outcome
                .wake_at
                .push(*self.status.deadline_at.get_or_insert(deadline));
            let message = match health.pending.len() {
                1 => format!("waiting for {}: {}", first.pod, first.message),
                count => format!("waiting for {count} pods; {}: {}", first.pod, first.message),
            };
            return Err(self.progressing(Reason::Applying, message));
        }
        if !health.has_late_pods() {
            self.status.deadline_at = None;
        }
        let shows_change = self.require_pod_with_change(&health);
        if shows_change.is_err() {
            self.status.bake_ends_at = None;
        }
        shows_change
    }

    /// A step proves nothing unless a healthy pod of its own runs with the change.
    fn require_pod_with_change(&self, health: &Health) -> Result<(), Halt> {
        let step = self.status.step;
        let is_own = |added_at: usize| added_at == step || self.is_last_step();
        let has_own_applied = health.applied.iter().any(|finding| is_own(finding.step));
        let overridden = health.overridden.iter().find(|finding| {
            health.applied.is_empty() || (is_own(finding.step) && !has_own_applied)
        });
        if let Some(finding) = overridden {
            let message = format!("it has no effect on {}: {}", finding.pod, finding.message);
            return Err(held(Reason::Overridden, message));
        }
        if let Reach::Matching(selector) = &self.step().reach {
            let mut pods = self
                .status
                .pods
                .iter()
                .filter_map(|picked| self.fleet.find(picked));
            if !pods.any(|pod| selector.matches(pod.labels)) {
                let message = format!("no healthy pod matches {selector}");
                return Err(self.no_pods(&message));
            }
        }
        if health.applied.is_empty() {
            return Err(self.no_pods("no healthy pod is available for this step"));
        }
        Ok(())
    }

    /// The change may be the very fix that the pods need, but only a person can know that.
    fn no_pods(&self, message: &str) -> Halt {
        let Some(pod) = pick::unhealthy_candidate(self.status, self.fleet, &self.step().reach)
        else {
            return self.progressing(Reason::NoPods, message);
        };
        let message = format!(
            "{message}; to try it on unhealthy pods such as {}, run {}",
            pod.name,
            self.promote_command()
        );
        self.progressing(Reason::NoHealthyPods, message)
    }

    fn bake(&mut self) -> Result<(), Halt> {
        let bake = self.step().bake;
        let was_baking = self.status.bake_ends_at.is_some();
        let end = *self
            .status
            .bake_ends_at
            .get_or_insert(after(self.now, bake));
        let watched = self.status.pods.iter().filter(|pod| {
            pod.baseline != Baseline::Unhealthy || self.status.accepts_unhealthy_pods
        });
        let baking = format!("baking on {}", pod_count(watched.count()));
        if self.now < end {
            self.outcome.wake_at.push(end);
            return Err(self.progressing(Reason::Baking, baking));
        }

        // Only what Prometheus says after the bake can pass it.
        let pods = self.health().pods_with_change();
        let patience_ends = after(end, self.strategy.deadline);
        self.outcome.wake_at.push(patience_ends);
        match self.ask(end, &pods) {
            Some(Verdict::Passed) => Ok(()),
            Some(Verdict::NoData(message) | Verdict::NoAnswer(message)) => {
                if self.now < patience_ends {
                    Err(self.progressing(Reason::Baking, message))
                } else {
                    Err(held(Reason::NoData, message))
                }
            }
            None if was_baking => Err(Halt::WaitQuietly),
            // `check_queries` deals with a breach, once the bake has begun.
            None | Some(Verdict::Breached(_)) => Err(self.progressing(Reason::Baking, baking)),
        }
    }

    fn await_approval(&self) -> Result<(), Halt> {
        if self.status.approved || !self.step().approve {
            return Ok(());
        }
        let message = format!(
            "{} has passed; to continue, run {}",
            self.step_name(),
            self.promote_command()
        );
        Err(Halt::Wait(Standing::new(
            Phase::AwaitingApproval,
            Reason::AwaitingApproval,
            message,
        )))
    }

    /// A rollout is not complete while pods refuse the change, or have yet to show that they can start with it.
    fn await_stragglers(&self) -> Result<(), Halt> {
        if !self.is_last_step() || self.status.approved {
            return Ok(());
        }
        let health = self.health();
        let Some((due, first)) = health.stragglers.iter().min_by_key(|(due, _)| due) else {
            return Ok(());
        };
        if health.tolerates(health.stragglers.len(), self.strategy.max_unhealthy) {
            return Ok(());
        }
        let names: Vec<&str> = health
            .stragglers
            .iter()
            .map(|(_, found)| found.pod)
            .collect();
        let pods = describe_pods(&names, first.pod, &first.message);
        if self.now < *due {
            return Err(self.progressing(Reason::AwaitingPods, format!("waiting for {pods}")));
        }
        let promote = self.promote_command();
        let message = format!("it is not working on {pods}; to complete it anyway, run {promote}");
        Err(held(Reason::AwaitingPods, message))
    }

    fn go_on(&mut self) -> Result<Standing, Halt> {
        if self.is_last_step() {
            // Completing changes a pod only if parameters are dropped, so only that needs a window.
            if !self.status.dropped_parameters.is_empty() {
                self.await_window()?;
            }
            lifecycle::complete(self.status, &self.fleet.shards[0].name);
            return Ok(Standing::of_stable(self.status, self.fleet));
        }
        self.await_window()?;
        self.status.step += 1;
        self.status.approved = false;
        lifecycle::stop_clocks(self.status);
        self.add_pods()?;
        Err(self.progressing(Reason::Applying, "this step adds no pod"))
    }

    fn await_window(&mut self) -> Result<(), Halt> {
        let opens_at = self.strategy.schedule.next_open(self.now);
        if opens_at <= self.now {
            return Ok(());
        }
        self.status.window_opens_at = Some(opens_at);
        self.outcome.wake_at.push(opens_at);
        let mut message = format!("{}: the next window opens at {opens_at}", self.step_name());
        if let Some(freeze) = self.strategy.schedule.awaited_freeze(self.now) {
            message += &format!("; {freeze}");
        }
        Err(Halt::Wait(Standing::new(
            Phase::AwaitingWindow,
            Reason::AwaitingWindow,
            message,
        )))
    }

    /// Keeps the queries running, and gives their verdict if they have been answered since then.
    fn ask(&mut self, since: Timestamp, pods: &[&str]) -> Option<Verdict> {
        let queries = Queries::since(since, &self.strategy.queries, self.fleet);
        if let Some(round) = queries.round_if_due(pods) {
            self.outcome.queries = Some(round);
        }
        self.outcome.wake_at.extend(queries.due_at());
        let verdict = queries.verdict()?;
        self.status.queries = queries.results();
        Some(verdict)
    }

    fn health(&self) -> Health<'a> {
        Health::of(self.status, self.fleet, self.strategy)
    }

    fn promote_command(&self) -> String {
        let name = &self.fleet.inputs.rollout.key.name;
        format!("`configurator rollout promote {name}`")
    }

    fn step(&self) -> &Step {
        &self.strategy.steps[self.status.step - 1]
    }

    fn is_last_step(&self) -> bool {
        self.status.step == self.strategy.steps.len()
    }

    fn step_name(&self) -> String {
        format!("step {} of {}", self.status.step, self.status.steps)
    }

    fn progressing(&self, reason: Reason, message: impl AsRef<str>) -> Halt {
        let message = format!("{}: {}", self.step_name(), message.as_ref());
        Halt::Wait(Standing::new(Phase::Progressing, reason, message))
    }
}

fn held(reason: Reason, message: impl Into<String>) -> Halt {
    Halt::Wait(Standing::new(Phase::Held, reason, message))
}
