//! Refers to one process, and never to a later one that is given its pid.

use std::time::Duration;

use procfs::process::Stat;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open, pidfd_send_signal},
};
use tokio::{net::unix::pipe::Receiver, time::sleep};

use super::proc::stat;

/// How often a process without a pidfd is checked for its exit.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Handle {
    pid: Pid,
    /// In clock ticks since boot.
    started: u64,
    /// `None` where the kernel or a seccomp profile has no pidfd. It is held as a pipe, which is how tokio waits for
    /// any descriptor without `unsafe`.
    pidfd: Option<Receiver>,
}

impl Handle {
    /// `None` unless the process with this pid and start time still runs.
    pub fn open(raw_pid: i32, started: u64) -> Option<Self> {
        let pid = Pid::from_raw(raw_pid)?;
        let pidfd = match pidfd_open(pid, PidfdFlags::empty()) {
            Ok(fd) => Receiver::from_owned_fd_unchecked(fd).ok(),
            Err(_) => None,
        };
        if stat(raw_pid)?.starttime != started {
            return None;
        }
        Some(Self {
            pid,
            started,
            pidfd,
        })
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw_pid()
    }

    pub fn started(&self) -> u64 {
        self.started
    }

    /// `None` once the process has exited.
    pub fn stat(&self) -> Option<Stat> {
        stat(self.pid()).filter(|stat| stat.starttime == self.started)
    }

    pub fn is_alive(&self) -> bool {
        // A pidfd turns readable at the exit, and asking it takes a tenth of the time of reading /proc.
        if let Some(pidfd) = &self.pidfd {
            let mut fds = [PollFd::new(pidfd, PollFlags::IN)];
            if let Ok(ready) = poll(&mut fds, Some(&Timespec::default())) {
                return ready == 0;
            }
        }
        self.stat().is_some()
    }

    pub fn signal(&self, signal: Signal) -> Result<(), Errno> {
        match &self.pidfd {
            Some(pidfd) => pidfd_send_signal(pidfd, signal),
            None if self.is_alive() => kill_process(self.pid, signal),
            None => Err(Errno::SRCH),
        }
    }

    pub async fn exited(&self) {
        if let Some(pidfd) = &self.pidfd
            && pidfd.readable().await.is_ok()
        {
            return;
        }
        while self.is_alive() {
            sleep(POLL_INTERVAL).await;
        }
    }
}
