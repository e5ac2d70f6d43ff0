//! Starts processes and collects their exit statuses.
//!
//! `tokio::process` cannot be used. As PID 1 we must wait for any child, which would take the statuses that it waits for.

use std::{
    collections::BTreeMap,
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::{
    io::Errno,
    process::{
        Pid, WaitOptions, WaitStatus, getpid, set_child_subreaper, test_kill_process_group, wait,
        waitpid,
    },
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

use super::{clock::is_init, proc::stat};

#[derive(Clone, Default)]
pub struct Spawner {
    children: Arc<Mutex<Children>>,
}

#[derive(Default)]
struct Children {
    /// One for each running child, by its pid.
    waiters: BTreeMap<i32, Waiter>,
    /// How many are being started, and so may run without a waiter.
    starting: usize,
    reaps_orphans: bool,
}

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
        let mut sigchld = signal(SignalKind::child())?;
        let spawner = Self::default();
        spawner.children.lock().reaps_orphans = adopt_orphans || is_init();
        let reaper = spawner.clone();
        tokio::spawn(async move {
            while sigchld.recv().await.is_some() {
                reaper.children.lock().reap();
            }
        });
        Ok(spawner)
    }

    /// Consumes `command`, which closes our copies of the pipes that it writes to.
    pub(super) fn spawn(&self, mut command: Command, purpose: Purpose) -> io::Result<Spawned> {
        // The lock is not held meanwhile, since the program may be on a slow volume.
        self.children.lock().starting += 1;
        let started = command.process_group(0).spawn();
        let mut children = self.children.lock();
        children.starting -= 1;
        let spawned = started.map(|child| children.add(Pid::from_child(&child), purpose));
        // The reaper passes over a child that ends before it has a waiter.
        children.reap();
        spawned
    }

    /// Whether this process group is that of a running command, or may be.
    pub fn is_command_group(&self, group: i32) -> bool {
        let children = self.children.lock();
        if let Some(waiter) = children.waiters.get(&group) {
            return waiter.purpose == Purpose::Command;
        }
        children.starting > 0
            && stat(group).is_some_and(|leader| leader.ppid == getpid().as_raw_pid())
    }

    /// Once this is true, the exit status of the group's leader has been sent.
    pub(super) fn is_group_gone(&self, group: Pid) -> bool {
        // Another thread may have reaped the leader, and not yet have sent its status.
        let _nobody_reaps = self.children.lock();
        test_kill_process_group(group) == Err(Errno::SRCH)
    }
}

impl Children {
    fn add(&mut self, pid: Pid, purpose: Purpose) -> Spawned {
        let (sender, receiver) = oneshot::channel();
        let waiter = Waiter {
            purpose,
            exit: sender,
        };
        self.waiters.insert(pid.as_raw_pid(), waiter);
        Spawned {
            pid,
            exit: receiver,
        }
    }

    fn reap(&mut self) {
        // A child that is being started cannot be told from an orphan, and its status must not be lost.
        let exited = if self.reaps_orphans && self.starting == 0 {
            reap_any()
        } else {
            reap_only(self.waiters.keys().copied())
        };
        for (pid, status) in exited {
            if let Some(waiter) = self.waiters.remove(&pid.as_raw_pid()) {
                // A command that timed out has nobody waiting for it.
                let _ = waiter.exit.send(ExitStatus::from_raw(status.as_raw()));
            }
        }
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

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn a_group_is_gone_only_once_its_status_is_sent_whichever_thread_reaps() {
        let spawner = Spawner::default();
        for _ in 0..200 {
            let mut child = spawner
                .spawn(Command::new("true"), Purpose::Service)
                .unwrap();
            thread::scope(|scope| {
                scope.spawn(|| {
                    while !spawner.children.lock().waiters.is_empty() {
                        spawner.children.lock().reap();
                    }
                });
                while !spawner.is_group_gone(child.pid) {
                    thread::yield_now();
                }
                assert!(child.exit.try_recv().unwrap().success());
            });
        }
    }
}
