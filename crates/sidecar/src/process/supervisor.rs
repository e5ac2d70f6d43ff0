//! Starts the child of `exec`, forwards signals to it, and starts it again when it crashes or is outdated.

use std::{
    ffi::{OsStr, OsString},
    io,
    pin::{Pin, pin},
    process::{Command, ExitStatus},
    time::Duration,
};

use configurator_config::Env;
use configurator_core::ChildCrash;
use configurator_util::time::Backoff;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep, sleep_until, timeout},
};
use tracing::{debug, info, warn};

use super::{
    child::Child,
    found::Found,
    spawn::{Purpose, Spawned, Spawner},
    table::Matches,
};

const FORWARDED_SIGNALS: [Signal; 5] = [
    Signal::HUP,
    Signal::QUIT,
    Signal::USR1,
    Signal::USR2,
    Signal::WINCH,
];
const CRASH_BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(200),
    max: Duration::from_secs(30),
};
/// A child that has run for this long is not crash-looping.
const MIN_HEALTHY_UPTIME: Duration = Duration::from_secs(10);
/// A pause of this length ends a burst of changes to Namespaces.
const QUIET_PERIOD: Duration = Duration::from_secs(1);
const GROUP_POLL_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Timing {
    /// The least time between restarts for Namespaces.
    pub debounce: Duration,
    /// From SIGTERM to SIGKILL.
    pub grace: Duration,
    /// From SIGKILL to giving up.
    pub kill: Duration,
}

/// What the child should be running with.
#[derive(Clone, Default, PartialEq)]
pub struct ChildSpec {
    pub namespaces_env: Option<Env>,
    pub service_env: Option<Env>,
    /// Raised to ask for a restart with the same variables.
    pub restarts: u64,
}

impl ChildSpec {
    fn is_complete(&self) -> bool {
        self.namespaces_env.is_some() && self.service_env.is_some()
    }
}

pub struct Supervisor<'a> {
    pub spawner: &'a Spawner,
    pub program: &'a OsStr,
    pub arguments: &'a [OsString],
    pub timing: Timing,
    pub child: &'a Child,
}

struct RunningChild {
    spawned: Spawned,
    spec: ChildSpec,
    started: Instant,
}

/// Why one run of the child is over.
enum RunEnd {
    /// We were told to stop.
    StopRequested,
    /// The child took a forwarded signal as its stop signal.
    StoppedBySignal(Option<ExitStatus>),
    Crashed(Option<ExitStatus>),
    Outdated,
}

impl Supervisor<'_> {
    /// Keeps the child running until `stop` ends, and gives the status that the child then exited with.
    pub async fn run(&self, stop: impl Future<Output = ()>) -> io::Result<Option<ExitStatus>> {
        let mut stop = pin!(stop);
        let mut signals = listen_for_forwarded_signals()?;
        let mut specs = self.child.spec.subscribe();
        let mut crashes: u32 = 0;
        loop {
            let spec = tokio::select! {
                biased;
                () = &mut stop => return Ok(None),
                // A signal that comes while there is no child is not meant for the next one.
                Some(_) = signals.next() => continue,
                Ok(spec) = specs.wait_for(ChildSpec::is_complete) => spec.clone(),
            };
            let started = super::ticks();
            let mut child = self.start(spec)?;
            let end = self.attend(&mut child, &mut signals, stop.as_mut()).await;
            if let RunEnd::Crashed(status) = &end {
                self.child.crash.send_replace(Some(ChildCrash {
                    started,
                    ended: super::ticks(),
                    status: status.map(|status| status.to_string()),
                }));
            }
            self.child.process.send_replace(None);
            let last_status = end_group(self.spawner, &mut child.spawned, self.timing).await?;

            match end {
                RunEnd::StopRequested => return Ok(last_status),
                RunEnd::StoppedBySignal(status) => return Ok(status),
                RunEnd::Outdated => crashes = 0,
                RunEnd::Crashed(status) => {
                    if child.started.elapsed() >= MIN_HEALTHY_UPTIME {
                        crashes = 0;
                    }
                    crashes = crashes.saturating_add(1);
                    tokio::select! {
                        () = self.back_off(&child.spec, status, crashes) => {}
                        () = &mut stop => return Ok(None),
                    }
                }
            }
        }
    }

    fn start(&self, spec: ChildSpec) -> io::Result<RunningChild> {
        let name = self.program.display();
        let mut command = Command::new(self.program);
        command.args(self.arguments);
        command.envs(spec.service_env.iter().flatten().cloned());
        command.envs(spec.namespaces_env.iter().flatten().cloned());
        let spawned = self
            .spawner
            .spawn(command, Purpose::Service)
            .map_err(|error| {
                io::Error::new(error.kind(), format!("cannot start {name}: {error}"))
            })?;

        let pid = spawned.pid.as_raw_pid();
        info!(pid, "started {name}");
        let process = Matches(vec![pid]).process(|_group| false);
        self.child
            .process
            .send_replace(process.and_then(Found::alone));
        Ok(RunningChild {
            spawned,
            spec,
            started: Instant::now(),
        })
    }

    /// Forwards signals to the child until its run is over.
    async fn attend(
        &self,
        child: &mut RunningChild,
        signals: &mut BoxStream<'static, Signal>,
        mut stop: Pin<&mut impl Future<Output = ()>>,
    ) -> RunEnd {
        let mut outdated = pin!(self.until_outdated(&child.spec, child.started));
        let mut forwarded = Vec::new();
        let status = loop {
            tokio::select! {
                status = &mut child.spawned.exit => break status.ok(),
                () = &mut outdated => return RunEnd::Outdated,
                () = &mut stop => return RunEnd::StopRequested,
                Some(signal) = signals.next() => {
                    if !forwarded.contains(&signal) {
                        forwarded.push(signal);
                    }
                    let sent = kill_process(child.spawned.pid, signal).is_ok();
                    debug!(sent, "forwarding signal {}", signal.as_raw());
                }
            }
        };
        if forwarded
            .iter()
            .any(|&signal| was_stop_signal(signal, status))
        {
            RunEnd::StoppedBySignal(status)
        } else {
            RunEnd::Crashed(status)
        }
    }

    /// Ends when the child that was started with `running` should be replaced.
    async fn until_outdated(&self, running: &ChildSpec, started: Instant) {
        let mut specs = self.child.spec.subscribe();
        let mut first_difference = None;
        loop {
            let latest = specs.borrow_and_update().clone();
            // A service paces its own restarts.
            if latest.service_env != running.service_env || latest.restarts != running.restarts {
                return;
            }
            if latest.namespaces_env == running.namespaces_env {
                first_difference = None;
                // This cannot fail, since the `Child` that holds the sender outlives its supervisor.
                let _ = specs.changed().await;
                continue;
            }
            let now = Instant::now();
            let earliest = started + self.timing.debounce;
            let overdue = *first_difference.get_or_insert(now) + self.timing.debounce;
            let due = (now + QUIET_PERIOD).min(overdue).max(earliest);
            tokio::select! {
                _ = specs.changed() => {}
                () = sleep_until(due) => return,
            }
        }
    }

    /// Waits before the next start, unless the spec changes: a new environment may be the cure.
    async fn back_off(&self, crashed: &ChildSpec, status: Option<ExitStatus>, crashes: u32) {
        let delay = CRASH_BACKOFF.delay(crashes);
        let how = status.map(|status| status.to_string()).unwrap_or_default();
        warn!("the child ended ({how}); starting it again in {delay:?}");
        let mut specs = self.child.spec.subscribe();
        tokio::select! {
            () = sleep(delay) => {}
            _ = specs.wait_for(|latest| latest != crashed) => {}
        }
    }
}

/// Whether the child took `signal` as its image's stop signal: nginx's is QUIT, HAProxy's USR1 and httpd's WINCH. To
/// most programs the last two mean something else, and a crash after one of those is still a crash.
fn was_stop_signal(signal: Signal, status: Option<ExitStatus>) -> bool {
    match signal {
        Signal::QUIT => true,
        Signal::USR1 | Signal::WINCH => status.is_some_and(|status| status.success()),
        _ => false,
    }
}

fn listen_for_forwarded_signals() -> io::Result<BoxStream<'static, Signal>> {
    let mut streams = Vec::new();
    for number in FORWARDED_SIGNALS {
        let mut listener = signal(SignalKind::from_raw(number.as_raw()))?;
        let arrivals = stream::poll_fn(move |context| listener.poll_recv(context));
        streams.push(arrivals.map(move |()| number));
    }
    Ok(stream::select_all(streams).boxed())
}

/// Ends all of the child's process group, also what has outlived the child.
async fn end_group(
    spawner: &Spawner,
    child: &mut Spawned,
    timing: Timing,
) -> io::Result<Option<ExitStatus>> {
    for (signal, limit) in [(Signal::TERM, timing.grace), (Signal::KILL, timing.kill)] {
        let sent = kill_process_group(child.pid, signal).is_ok();
        debug!(
            sent,
            "ending the child's group with signal {}",
            signal.as_raw()
        );
        if timeout(limit, until_group_is_gone(spawner, child.pid))
            .await
            .is_ok()
        {
            return Ok(child.exit.try_recv().ok());
        }
    }
    Err(io::Error::other(format!(
        "process group {} is still running {:?} after SIGKILL",
        child.pid.as_raw_pid(),
        timing.kill
    )))
}

async fn until_group_is_gone(spawner: &Spawner, group: Pid) {
    while !spawner.is_group_gone(group) {
        sleep(GROUP_POLL_INTERVAL).await;
    }
}
