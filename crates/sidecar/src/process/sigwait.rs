//! Tells whether a process waits for a signal in `sigwait`.
//!
//! The kernel unblocks the awaited signals for the length of that call. So `/proc` shows them as neither blocked nor
//! caught, exactly as for a process that would die of them.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    thread::sleep,
    time::{Duration, Instant},
};

use configurator_util::time::Backoff;
use procfs::process::Stat;
use rustix::process::Signal;
use tracing::debug;

use super::{
    handle::Handle,
    proc::{may_inspect, read_lossy},
};

/// Between pauses of a process that was not found waiting, and may just be slow to start.
const PAUSE_BACKOFF: Backoff = Backoff {
    first: Duration::from_secs(1),
    max: Duration::from_secs(300),
};
/// How long a process is given to stop.
const MAX_STOP_WAIT: Duration = Duration::from_millis(50);
/// How long its parent is given to stop in turn. Most do not, so this is always spent.
const PARENT_STOP_WAIT: Duration = Duration::from_millis(10);
const STOP_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Remembers what pausing each pid has shown, so that a process is paused as rarely as can be.
#[derive(Default)]
pub struct SigwaitProbe(Mutex<BTreeMap<i32, PauseHistory>>);

#[derive(Default)]
struct PauseHistory {
    /// The signals that the process was seen to wait for.
    awaited: u64,
    pauses: u32,
    next_pause: Option<Instant>,
}

impl SigwaitProbe {
    /// `stat` is the process's latest, and shows `signal` as neither blocked nor caught.
    pub fn is_waiting(&self, process: &Handle, stat: &Stat, signal: Signal) -> bool {
        if may_inspect(process.pid()) {
            let kernel_function = read_lossy(process.pid(), "wchan").unwrap_or_default();
            return kernel_function.contains("sigtimedwait");
        }

        let mut histories = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let history = histories.entry(process.pid()).or_default();
        let is_asleep = stat.state == 'S';
        let is_due = history.next_pause.is_none_or(|due| Instant::now() >= due);
        if !is_in_mask(history.awaited, signal) && is_asleep && is_due {
            if let Some(blocked) = blocked_while_paused(process, stat) {
                history.awaited |= blocked & !stat.blocked;
            }
            history.pauses = history.pauses.saturating_add(1);
            history.next_pause = Some(Instant::now() + PAUSE_BACKOFF.delay(history.pauses));
        }
        is_in_mask(history.awaited, signal)
    }
}

pub fn is_in_mask(mask: u64, signal: Signal) -> bool {
    mask & (1 << (signal.as_raw() - 1)) != 0
}

/// A process that is stopped has left `sigwait`, and shows its real mask. This takes only the right to signal it.
///
/// Nothing here awaits, so that neither another task nor a cancellation can keep the process stopped.
fn blocked_while_paused(process: &Handle, stat: &Stat) -> Option<u64> {
    let parent = Handle::open(stat.ppid);
    let was_parent_stopped = parent
        .as_ref()
        .and_then(Handle::stat)
        .is_some_and(|parent| is_stopped(&parent));

    process.signal(Signal::STOP).ok()?;
    let stopped = wait_until_stopped(process, MAX_STOP_WAIT);
    resume(process);

    // `su` and `sudo` stop themselves when their child stops.
    if let Some(parent) = parent
        && !was_parent_stopped
        && wait_until_stopped(&parent, PARENT_STOP_WAIT).is_some()
    {
        resume(&parent);
    }
    Some(stopped?.blocked)
}

fn wait_until_stopped(process: &Handle, timeout: Duration) -> Option<Stat> {
    let deadline = Instant::now() + timeout;
    loop {
        let stat = process.stat()?;
        if is_stopped(&stat) {
            return Some(stat);
        }
        if Instant::now() >= deadline {
            return None;
        }
        sleep(STOP_POLL_INTERVAL);
    }
}

fn is_stopped(stat: &Stat) -> bool {
    stat.state == 'T'
}

fn resume(process: &Handle) {
    if let Err(error) = process.signal(Signal::CONT) {
        debug!("cannot resume process {}: {error}", process.pid());
    }
}
