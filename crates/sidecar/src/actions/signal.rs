//! The `signal` action, which signals a process once it is ready for that.

use std::time::Duration;

use configurator_config as config;
use configurator_core::Delivery;
use procfs::process::Stat;
use rustix::{io::Errno, process::Signal};
use tokio::time::{Instant, sleep};

use super::ActionError;
use crate::process::{Followed, Found, Handle, may_inspect, read_lossy, ticks};

const NO_PROCESS: &str = "there is no process to signal";
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// These are sent for what they do to a process that does not handle them.
const NEED_NO_HANDLER: [Signal; 8] = [
    Signal::KILL,
    Signal::TERM,
    Signal::INT,
    Signal::QUIT,
    Signal::ABORT,
    Signal::STOP,
    Signal::TSTP,
    Signal::CONT,
];

/// What a process would do with a signal, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Disposition {
    /// It would die of the signal, or drop it.
    Unhandled,
    /// It may be reading signals from a signalfd, or may have blocked them for a moment around a fork.
    Blocked,
    Handled,
}

/// Sends `signal` to each of the service's processes. One that is starting dies of a HUP, and HAProxy drops a USR2
/// while it reloads, so this waits until all would receive it.
pub async fn send(
    followed: &Followed,
    signal: config::Signal,
    deadline: Instant,
) -> Result<(), ActionError> {
    let name = signal.name();
    let Some(number) = Signal::from_named_raw(signal as i32) else {
        return Err(failed(
            Delivery::NotStarted,
            &format!("this system has no signal {name}"),
        ));
    };
    let mut previous = Disposition::Unhandled;
    loop {
        let found = followed.borrow().clone();
        let current = match &found {
            Some(found) => worst_disposition(found, number),
            None => Disposition::Unhandled,
        };
        let is_ready = match current {
            Disposition::Handled => true,
            Disposition::Blocked => previous == Disposition::Blocked,
            Disposition::Unhandled => false,
        };
        if is_ready && let Some(found) = &found {
            send_to_each(found, number)?;
            // The process is often woken on this core, and would wait there for our journal and our report.
            std::thread::yield_now();
            return Ok(());
        }
        // A blocked signal always gets its second look, or a short deadline would never let it be sent.
        if current == Disposition::Unhandled && Instant::now() >= deadline {
            let reason = why_not_sent(found.as_deref(), name, number);
            return Err(failed(Delivery::Unreachable, &reason));
        }
        previous = current;
        sleep(POLL_INTERVAL).await;
    }
}

fn failed(delivery: Delivery, reason: &str) -> ActionError {
    ActionError::new(delivery, format!("failed: {reason}"))
}

fn why_not_sent(found: Option<&Found>, name: &str, signal: Signal) -> String {
    let Some(found) = found.filter(|found| !found.is_stale()) else {
        return NO_PROCESS.to_owned();
    };
    let mut handles = found.handles();
    let unready = handles.find(|handle| disposition(handle, signal) == Disposition::Unhandled);
    let pid = unready.map_or(found.process.pid, Handle::pid);
    if may_inspect(pid) {
        format!("process {pid} does not handle {name}, so it was not sent")
    } else {
        format!(
            "process {pid} shows no handler for {name}, so it was not sent; if it waits in sigwait, as tini does, \
             run the sidecar with the app's runAsUser and runAsGroup, or let `process` match its child"
        )
    }
}

fn worst_disposition(found: &Found, signal: Signal) -> Disposition {
    found
        .handles()
        .map(|handle| disposition(handle, signal))
        .min()
        .unwrap_or(Disposition::Unhandled)
}

fn disposition(process: &Handle, signal: Signal) -> Disposition {
    let Some(stat) = process.stat() else {
        return Disposition::Unhandled;
    };
    if NEED_NO_HANDLER.contains(&signal) {
        return Disposition::Handled;
    }
    if is_starting(&stat) || is_in_mask(stat.sigignore, signal) {
        return Disposition::Unhandled;
    }
    if is_in_mask(stat.sigcatch, signal) {
        return Disposition::Handled;
    }
    if is_in_mask(stat.blocked, signal) {
        return Disposition::Blocked;
    }
    if hides_signal_masks(process) || is_in_sigwait(process) {
        return Disposition::Handled;
    }
    Disposition::Unhandled
}

fn is_in_mask(mask: u64, signal: Signal) -> bool {
    mask & (1 << (signal.as_raw() - 1)) != 0
}

/// The kernel unblocks the awaited signals for the length of that call, so the masks look like those of a process that
/// would die of them. Only where the process sleeps tells the two apart, and we see that only if we may inspect it.
fn is_in_sigwait(process: &Handle) -> bool {
    read_lossy(process.pid(), "wchan").is_some_and(|function| function.contains("sigtimedwait"))
}

/// nginx installs its handlers a little before it heeds them, and does not sleep in between.
fn is_starting(stat: &Stat) -> bool {
    let is_young = ticks() < stat.starttime + procfs::ticks_per_second();
    is_young && matches!(stat.state, 'R' | 'D')
}

/// A sandbox such as gVisor gives zeros for the masks in `stat`, and leaves them out of `status`.
fn hides_signal_masks(process: &Handle) -> bool {
    read_lossy(process.pid(), "status").is_some_and(|status| !status.contains("\nSigCgt:"))
}

fn send_to_each(found: &Found, signal: Signal) -> Result<(), ActionError> {
    for (index, handle) in found.handles().enumerate() {
        let Err(errno) = handle.signal(signal) else {
            continue;
        };
        let delivery = match errno {
            Errno::SRCH if index > 0 => continue,
            // Another of the service's processes has got the signal.
            _ if index > 0 => Delivery::Started,
            Errno::SRCH => Delivery::Unreachable,
            _ => Delivery::NotStarted,
        };
        return Err(failed(delivery, &explain(errno, handle.pid())));
    }
    Ok(())
}

fn explain(errno: Errno, pid: i32) -> String {
    match errno {
        Errno::SRCH => NO_PROCESS.to_owned(),
        Errno::PERM => {
            let uid = rustix::process::geteuid().as_raw();
            format!(
                "UID {uid} may not signal process {pid}; run the sidecar with the app's runAsUser"
            )
        }
        _ => format!("cannot signal process {pid}: {errno}"),
    }
}
