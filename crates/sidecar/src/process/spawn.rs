//! Starts processes and collects their exit statuses.
//!
//! `tokio::process` cannot be used. As PID 1 we must wait for any child, which would take the statuses that it waits for.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use rustix::process::{Pid, WaitOptions, WaitStatus, getpid, set_child_subreaper, wait, waitpid};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

use super::clock::is_init;

/// Holds a waiter for each running child, by its pid.
#[derive(Clone, Default)]
pub struct Spawner(Arc<Mutex<BTreeMap<i32, Waiter>>>);

struct Waiter {
    purpose: Purpose,
    exit: oneshot::Sender<ExitStatus>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// An action's command, which must never be taken for a service's process.
    Command,
    /// The child of `exec`.
    Service,
}

/// The leader of a new process group.
pub(super) struct Spawned {
    pub pid: Pid,
    pub exit: oneshot::Receiver<ExitStatus>,
}

impl Spawner {
    /// Starts the reaper. As PID 1, or if told to `adopt_orphans`, it reaps orphans as well.
    pub fn start(adopt_orphans: bool) -> io::Result<Self> {
        if adopt_orphans {
            set_child_subreaper(Some(getpid()))?;
        }
        let reaps_orphans = adopt_orphans || is_init();
        let mut sigchld = signal(SignalKind::child())?;
        let spawner = Self::default();
        let reaper = spawner.clone();
        tokio::spawn(async move {
            while sigchld.recv().await.is_some() {
                reaper.reap(reaps_orphans);
            }
        });
        Ok(spawner)
    }

    /// Consumes `command`, which closes our copies of the pipes that it writes to.
    pub(super) fn spawn(&self, mut command: Command, purpose: Purpose) -> io::Result<Spawned> {
        // The lock is held across the spawn, so that the reaper cannot find the child before its waiter.
        let mut waiters = self.waiters();
        let pid = Pid::from_child(&command.process_group(0).spawn()?);
        let (sender, receiver) = oneshot::channel();
        let waiter = Waiter {
            purpose,
            exit: sender,
        };
        waiters.insert(pid.as_raw_pid(), waiter);
        Ok(Spawned {
            pid,
            exit: receiver,
        })
    }

    /// The process groups of the commands that are running.
    pub fn command_groups(&self) -> BTreeSet<i32> {
        self.waiters()
            .iter()
            .filter(|(_, waiter)| waiter.purpose == Purpose::Command)
            .map(|(&pid, _)| pid)
            .collect()
    }

    fn reap(&self, reaps_orphans: bool) {
        let mut waiters = self.waiters();
        let exited = if reaps_orphans {
            reap_any()
        } else {
            reap_only(waiters.keys().copied())
        };
        for (pid, status) in exited {
            if let Some(waiter) = waiters.remove(&pid.as_raw_pid()) {
                // A command that timed out has nobody waiting for it.
                let _ = waiter.exit.send(ExitStatus::from_raw(status.as_raw()));
            }
        }
    }

    fn waiters(&self) -> MutexGuard<'_, BTreeMap<i32, Waiter>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn reap_any() -> Vec<(Pid, WaitStatus)> {
    let mut exited = Vec::new();
    while let Ok(Some(exit)) = wait(WaitOptions::NOHANG) {
        exited.push(exit);
    }
    exited
}

fn reap_only(pids: impl Iterator<Item = i32>) -> Vec<(Pid, WaitStatus)> {
    let mut exited = Vec::new();
    for pid in pids {
        if let Ok(Some(exit)) = waitpid(Pid::from_raw(pid), WaitOptions::NOHANG) {
            exited.push(exit);
        }
    }
    exited
}
