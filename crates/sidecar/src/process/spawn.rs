//! Starts processes and collects their exit statuses.
//!
//! `tokio::process` cannot be used. As PID 1 we must wait for any child, which would take the statuses that it waits for.

use std::{
    collections::BTreeMap,
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Command, ExitStatus},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;
use rustix::{
    io::Errno,
    process::{
        Pid, WaitId, WaitIdOptions, WaitOptions, WaitStatus, getpid, set_child_subreaper,
        test_kill_process_group, wait, waitid, waitpid,
    },
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

use super::{
    clock::is_init,
    proc::{stat, zombie_children},
};

#[derive(Clone, Default)]
pub struct Spawner {
    children: Arc<Mutex<Children>>,
    /// Whether PID 1 has been found to be a service's process.
    is_app_init: Arc<AtomicBool>,
    /// Whether the program is ending, and so starts nothing more.
    is_closed: Arc<AtomicBool>,
}

#[derive(Default)]
struct Children {
    /// One for each running child, by its pid.
    waiters: BTreeMap<i32, Waiter>,
    /// How many are being started, and so may run without a waiter.
    starting: usize,
    /// Whether it reaps any child at all.
    reaps_orphans: bool,
    /// Whether it reaps at least what commands have left running.
    reaps_descendants: bool,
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
        if self.is_closed.load(SeqCst) {
            return Err(io::Error::other("the sidecar is stopping"));
        }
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

    /// Makes what a command leaves running our child, and not that of PID 1.
    pub(super) fn become_subreaper(&self) -> io::Result<()> {
        self.children.lock().reaps_descendants = true;
        Ok(set_child_subreaper(Some(getpid()))?)
    }

    pub(super) fn note_app_is_init(&self) {
        self.is_app_init.store(true, SeqCst);
    }

    pub(super) fn is_app_init(&self) -> bool {
        self.is_app_init.load(SeqCst)
    }

    pub(super) fn close(&self) {
        self.is_closed.store(true, SeqCst);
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
        let mut exited = if self.reaps_orphans && self.starting == 0 {
            reap_any()
        } else {
            reap_only(self.waiters.keys().copied())
        };
        if self.reaps_descendants && self.starting == 0 {
            exited.extend(reap_descendants());
        }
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

/// A child in our own process group is a kubeconfig's exec plugin, whose status kube is waiting for.
fn reap_descendants() -> Vec<(Pid, WaitStatus)> {
    let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    if !matches!(waitid(WaitId::All, peek), Ok(Some(_))) {
        return Vec::new();
    }
    let own_group = stat(getpid().as_raw_pid()).map(|own| own.pgrp);
    let zombies = zombie_children().filter(|zombie| Some(zombie.pgrp) != own_group);
    reap_only(zombies.map(|zombie| zombie.pid))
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
