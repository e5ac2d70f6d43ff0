//! Tells since when the app is up, and when it has exited or failed to start.

use std::time::Duration;

use configurator_config::Process;
use serde::{Deserialize, Serialize};

use super::{PROVEN_UPTIME, STABLE_UPTIME, since_boot};
use crate::Inputs;

/// An app that has opened our files is found within this time, unless it has died. It is well
/// below the kubelet's backoff of 10 s, so that the next start can be a good one.
const MAX_TIME_TO_APPEAR: Duration = Duration::from_secs(4);
/// By then the kubelet has started a container again after its first exit.
const MAX_TIME_TO_RETURN: Duration = Duration::from_secs(15);

/// How the child of `exec` last ended without being asked to.
#[derive(Clone, Debug)]
pub struct ChildCrash {
    /// In clock ticks since boot.
    pub started: u64,
    pub ended: u64,
    /// Such as `exit status: 1`.
    pub status: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Uptime {
    pub run: Option<Run>,
    /// When the sidecar last reloaded the app, unless the app has exited since.
    reloaded_at: Option<Duration>,
    /// Whether this sidecar has looked at the app before. If not, an exit may be long ago.
    #[serde(skip)]
    is_watching: bool,
    /// When something opened our files while the app was down, the oldest first.
    #[serde(skip)]
    reads: Vec<Duration>,
    #[serde(skip)]
    last_read: Option<u64>,
    #[serde(skip)]
    last_child_crash: Option<u64>,
    /// When the app should be back from its last exit.
    #[serde(skip)]
    expected_back: Option<Duration>,
    /// Whether the process of this run has exited before it passed its first `verify`.
    #[serde(skip)]
    died_starting: bool,
}

/// A time in which the app is up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Run {
    /// `None` if the service follows no process. The app is then up unless a reload finds it away.
    process: Option<Process>,
    /// When it was first seen. A wrapper script may have run for long under the same pid.
    pub since: Duration,
    /// When it began to start. It may have read its files at any time after.
    starting_since: Duration,
    /// Whether it is known to have finished reading its files.
    has_loaded: bool,
}

/// The end of a run, or of a start that was too short to be seen.
#[derive(Clone)]
pub(super) struct Exit {
    pub sign: Sign,
    pub never_came_up: bool,
    /// When its process was created.
    pub created: Duration,
    pub up_since: Duration,
    pub at: Duration,
    pub status: Option<String>,
    /// When the sidecar reloaded it, if that was just before. Some reloads are restarts.
    pub after_reload: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    /// A process was seen, and is gone.
    Exited,
    /// Our files were opened, and no app appeared.
    FailedStart,
    /// The app has not come back after an exit.
    StayedDown,
}

impl Uptime {
    /// What a later sidecar can know.
    pub fn for_journal(&self) -> Self {
        Self {
            run: self.run.clone(),
            reloaded_at: self.reloaded_at,
            ..Self::default()
        }
    }

    /// The run, if it is known to have lasted until now.
    pub fn run_so_far(&self, inputs: &Inputs) -> Option<&Run> {
        let run = self.run.as_ref()?;
        (self.is_watching || run.goes_on(inputs)).then_some(run)
    }

    /// Gives the exits since the last call.
    pub fn observe(&mut self, inputs: &Inputs, is_unreachable: bool) -> Vec<Exit> {
        let now = since_boot(inputs.ticks);
        let service = &inputs.service;
        let is_up = if service.process.is_some() || service.has_child() {
            inputs.process.is_some()
        } else {
            !is_unreachable
        };

        let ended = self.run.take_if(|run| !is_up || !run.goes_on(inputs));
        let exit = if service.has_child() {
            self.crash_of_child(inputs)
        } else {
            ended.and_then(|run| self.exit_of(&run, inputs))
        };
        if exit.is_some() {
            self.expected_back = Some(now + MAX_TIME_TO_RETURN);
        }

        let mut exits = Vec::from_iter(exit);
        if is_up {
            self.observe_running(inputs, now);
        } else {
            exits.extend(self.failed_starts(inputs, now));
        }
        self.last_read = inputs.files_read_at;
        self.is_watching = true;
        exits
    }

    fn observe_running(&mut self, inputs: &Inputs, now: Duration) {
        self.reads.clear();
        self.expected_back = None;
        let starting_since = match &inputs.process {
            Some(process) if !self.is_watching => since_boot(process.started),
            _ => now,
        };
        let run = self.run.get_or_insert(Run {
            process: None,
            since: now,
            starting_since,
            has_loaded: false,
        });
        if let (Some(before), Some(process)) = (&run.process, &inputs.process)
            && process.has_new_peer(before)
        {
            run.starting_since = now;
            run.has_loaded = false;
        }
        run.process.clone_from(&inputs.process);
    }

    /// The supervisor knows which exits were crashes, and also sees those that take a millisecond.
    fn crash_of_child(&mut self, inputs: &Inputs) -> Option<Exit> {
        let crash = inputs.child_crash.as_ref()?;
        if self.last_child_crash.replace(crash.ended) == Some(crash.ended) {
            return None;
        }
        Some(Exit {
            sign: Sign::Exited,
            never_came_up: std::mem::take(&mut self.died_starting),
            created: since_boot(crash.started),
            up_since: since_boot(crash.started),
            at: since_boot(crash.ended),
            status: crash.status.clone(),
            after_reload: None,
        })
    }

    fn exit_of(&mut self, run: &Run, inputs: &Inputs) -> Option<Exit> {
        let now = since_boot(inputs.ticks);
        let created = since_boot(run.process.as_ref()?.started);
        let after_reload = self
            .reloaded_at
            .take()
            .filter(|time| now <= *time + STABLE_UPTIME);

        // A process that was replaced while the change ran is the change's own business.
        if let (Some(reload), Some(successor)) = (after_reload, &inputs.process)
            && (run.since..=reload).contains(&since_boot(successor.started))
            && since_boot(successor.started) > created
        {
            return None;
        }
        Some(Exit {
            sign: Sign::Exited,
            never_came_up: std::mem::take(&mut self.died_starting),
            created,
            up_since: run.since,
            at: now,
            status: None,
            after_reload,
        })
    }

    fn failed_starts(&mut self, inputs: &Inputs, now: Duration) -> Vec<Exit> {
        if inputs.files_read_at != self.last_read {
            self.reads.extend(inputs.files_read_at.map(since_boot));
        }
        let unseen = |sign, at| Exit {
            sign,
            never_came_up: true,
            created: at,
            up_since: at,
            at,
            status: None,
            after_reload: None,
        };
        let mut exits: Vec<_> = self
            .reads
            .extract_if(.., |read| *read + MAX_TIME_TO_APPEAR <= now)
            .map(|read| unseen(Sign::FailedStart, read))
            .collect();
        if self.expected_back.take_if(|time| *time <= now).is_some() {
            exits.push(unseen(Sign::StayedDown, now));
        }
        exits
    }

    /// When a start counts as failed, unless the app has appeared by then.
    pub fn next_deadline(&self) -> Option<Duration> {
        let first_read = self.reads.first().map(|read| *read + MAX_TIME_TO_APPEAR);
        first_read.into_iter().chain(self.expected_back).min()
    }

    pub fn record_reload(&mut self, now: Duration) {
        self.reloaded_at = Some(now);
        // An app can take a signal before it has read its files.
        if let Some(run) = &mut self.run {
            run.has_loaded |= !run.is_starting(now);
        }
    }

    pub fn record_death_while_starting(&mut self) {
        self.died_starting = true;
    }

    pub fn record_loaded(&mut self) {
        if let Some(run) = &mut self.run {
            run.has_loaded = true;
        }
    }
}

impl Run {
    fn goes_on(&self, inputs: &Inputs) -> bool {
        match (&self.process, &inputs.process) {
            (Some(before), Some(now)) => now.is(before),
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        }
    }

    /// Whether its first reading of its files came after `time`.
    pub fn started_after(&self, time: Duration) -> bool {
        match &self.process {
            Some(process) => since_boot(process.started) > time,
            None => self.since > time,
        }
    }

    /// How long it has been up since `time`.
    pub fn uptime_after(&self, time: Duration, now: Duration) -> Duration {
        now.saturating_sub(self.since.max(time))
    }

    /// Until when it is taken to be starting. Without a process, nothing tells.
    pub fn starting_until(&self) -> Option<Duration> {
        let is_unknown = self.process.is_some() && !self.has_loaded;
        is_unknown.then(|| self.starting_since + STABLE_UPTIME)
    }

    pub fn is_starting(&self, now: Duration) -> bool {
        self.starting_until().is_some_and(|time| now < time)
    }

    /// Whether a slow app could still be starting.
    pub fn may_be_starting(&self, now: Duration) -> bool {
        self.starting_until().is_some() && now < self.starting_since + PROVEN_UPTIME
    }
}
