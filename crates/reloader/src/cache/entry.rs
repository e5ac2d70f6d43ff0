//! A cached workload, with the state of the work on it.

use std::sync::Arc;

use configurator_util::time::Backoff;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::{decide::WorkloadHistory, model::Workload};

pub struct WorkloadEntry {
    pub workload: Arc<Workload>,
    pub history: WorkloadHistory,
    /// When to decide about the workload next.
    pub due: Option<Instant>,
    /// Since when it has been waiting for a slot of `--max-concurrent`.
    pub waiting_since: Option<Instant>,
    phase: WorkPhase,
    reported_problems: Vec<String>,
    failures: u32,
    last_error: Option<String>,
}

#[derive(Clone, Copy)]
enum WorkPhase {
    Idle,
    Acting {
        starts_rollout: bool,
    },
    /// The watch has yet to bring the version that the action wrote.
    AwaitingOwnWrite {
        starts_rollout: bool,
    },
    /// An action failed, and no event brings the next try forward.
    BackingOff {
        retry_at: Instant,
    },
}

impl WorkloadEntry {
    pub fn new(workload: Arc<Workload>) -> Self {
        Self {
            workload,
            history: WorkloadHistory::default(),
            due: Some(Instant::now()),
            waiting_since: None,
            phase: WorkPhase::Idle,
            reported_problems: Vec::new(),
            failures: 0,
            last_error: None,
        }
    }

    pub fn update(&mut self, workload: Arc<Workload>) {
        if matches!(self.phase, WorkPhase::AwaitingOwnWrite { .. })
            && !self.has_version_of(&workload)
        {
            self.phase = WorkPhase::Idle;
        }
        self.workload = workload;
        self.wake();
    }

    /// Asks for a decision as soon as the phase allows one.
    pub fn wake(&mut self) {
        self.due = match self.phase {
            WorkPhase::Idle => Some(Instant::now()),
            WorkPhase::BackingOff { retry_at } => Some(retry_at),
            WorkPhase::Acting { .. } | WorkPhase::AwaitingOwnWrite { .. } => None,
        };
    }

    /// Takes the workload off the schedule, for a decision that is about to be made.
    pub fn unschedule(&mut self) {
        self.phase = WorkPhase::Idle;
        self.due = None;
        self.waiting_since = None;
    }

    /// The problems with its annotations that were not there at the last call.
    pub fn take_new_problems(&mut self) -> Vec<String> {
        let mut new_problems = self.workload.problems.clone();
        new_problems.retain(|problem| !self.reported_problems.contains(problem));
        self.reported_problems.clone_from(&self.workload.problems);
        new_problems
    }

    /// Until when the workload holds a slot of `--max-concurrent`, if it holds one now.
    pub fn slot_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let is_rolling_out = match self.phase {
            WorkPhase::Acting {
                starts_rollout: true,
            } => return Some(Timestamp::MAX),
            WorkPhase::AwaitingOwnWrite {
                starts_rollout: true,
            } => true,
            _ => self.workload.is_rolling_out,
        };
        let deadline = self.history.rollout_deadline(&self.workload)?;
        if is_rolling_out && now < deadline {
            Some(deadline)
        } else {
            None
        }
    }

    pub fn action_started(&mut self, starts_rollout: bool) {
        self.phase = WorkPhase::Acting { starts_rollout };
    }

    /// `overwritten` is the version of the workload that the action replaced, if it wrote one.
    pub fn action_succeeded(&mut self, overwritten: Option<&Workload>, history: WorkloadHistory) {
        let is_stale = overwritten.is_some_and(|old| self.has_version_of(old));
        self.phase = match self.phase {
            WorkPhase::Acting { starts_rollout } if is_stale => {
                WorkPhase::AwaitingOwnWrite { starts_rollout }
            }
            _ => WorkPhase::Idle,
        };
        self.history = history;
        self.failures = 0;
        self.last_error = None;
        self.wake();
    }

    /// The action was decided for `outdated`. The newer version wakes the workload, unless it has come already.
    pub fn action_conflicted(&mut self, outdated: &Workload) {
        let retry_at = self.count_failure();
        self.phase = WorkPhase::Idle;
        self.due = if self.has_version_of(outdated) {
            Some(retry_at)
        } else {
            Some(Instant::now())
        };
    }

    /// Returns whether `message` differs from that of the last failure.
    pub fn action_failed(&mut self, message: String) -> bool {
        let retry_at = self.count_failure();
        self.phase = WorkPhase::BackingOff { retry_at };
        self.due = Some(retry_at);
        let is_new = self.last_error.as_ref() != Some(&message);
        self.last_error = Some(message);
        is_new
    }

    /// Returns when to try again.
    fn count_failure(&mut self) -> Instant {
        self.failures = self.failures.saturating_add(1);
        Instant::now() + Backoff::API.jittered(self.failures)
    }

    fn has_version_of(&self, workload: &Workload) -> bool {
        self.workload.resource_version == workload.resource_version
    }
}
