//! Ends what our commands have started, before this program ends.
//!
//! While it runs, it adopts their orphans. After that they would pass to PID 1. Where that is the app, it takes them for
//! its own: PostgreSQL answers a child that was killed by dropping every connection.

use std::{
    io, panic, thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, WaitOptions, getpid, getppid, kill_process, wait};

use super::{
    proc::{pids, stat},
    spawn::Spawner,
};

/// A process that waits for a dead volume cannot be killed.
const MAX_WAIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(1);

/// Ends them when it is dropped.
#[must_use]
pub struct Descendants(Spawner);

impl Spawner {
    /// A panic drops nothing, so it ends them too.
    pub fn adopt_descendants(&self) -> io::Result<Descendants> {
        self.become_subreaper()?;
        let spawner = self.clone();
        let print_panic = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            print_panic(panic);
            end_all(&spawner);
        }));
        Ok(Descendants(self.clone()))
    }
}

impl Drop for Descendants {
    fn drop(&mut self) {
        end_all(&self.0);
    }
}

/// On a machine with a real init, a daemon that a command has started outlives the sidecar.
fn end_all(spawner: &Spawner) {
    // A container's first process has its parent outside. The runtime kills all the container's others when it ends.
    let is_first_in_container = getppid().is_none();
    if !is_first_in_container && !spawner.is_app_init() {
        return;
    }
    spawner.close();
    let deadline = Instant::now() + MAX_WAIT;
    // The children of each that is killed become ours. Waiting fails once there is none.
    while let Ok(reaped) = wait(WaitOptions::NOHANG)
        && Instant::now() < deadline
    {
        if reaped.is_none() {
            kill_children();
            thread::sleep(POLL);
        }
    }
}

fn kill_children() {
    let own_pid = getpid().as_raw_pid();
    for process in pids().into_iter().filter_map(stat) {
        if process.ppid == own_pid
            && let Some(pid) = Pid::from_raw(process.pid)
        {
            // It may have ended by itself meanwhile.
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}
