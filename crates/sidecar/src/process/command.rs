//! Runs one command to its end, or to its deadline.

use std::{
    collections::VecDeque,
    io,
    os::unix::process::ExitStatusExt,
    pin::pin,
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncReadExt,
    net::unix::pipe::Receiver,
    time::{Instant, sleep, sleep_until},
};
use tracing::debug;

use super::{
    spawn::{Purpose, Spawner},
    trace::Trace,
};

/// Of each stream, this much of the end is kept for `match` and `get`.
const MAX_OUTPUT_BYTES: usize = 1024 * 1024;
const CHUNK_BYTES: usize = 4096;
/// Most commands end within this, and so cost no write of a [`Trace`].
const TRACE_DELAY: Duration = Duration::from_millis(5);

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn from_stdout(stdout: String) -> Self {
        Self {
            stdout,
            stderr: String::new(),
        }
    }
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self::Code(code),
            None => Self::Signal(status.signal().unwrap_or(0)),
        }
    }
}

/// At the deadline, and if the future is dropped, the command's process group is killed.
pub async fn run(
    spawner: &Spawner,
    mut command: Command,
    deadline: Instant,
    trace: &Trace,
) -> io::Result<(Exit, Output)> {
    let (mut stdout, stdout_writer) = Capture::pipe()?;
    let (mut stderr, stderr_writer) = Capture::pipe()?;
    command
        .stdin(Stdio::null())
        .stdout(stdout_writer)
        .stderr(stderr_writer);
    let mut spawned = spawner.spawn(command, Purpose::Command)?;
    let mut guard = GroupGuard {
        group: spawned.pid,
        kill_on_drop: true,
        trace: None,
    };

    let mut timeout = pin!(sleep_until(deadline));
    let mut trace_delay = pin!(sleep(TRACE_DELAY));
    let exit = loop {
        tokio::select! {
            Ok(status) = &mut spawned.exit => {
                // A command that ended by itself may have started a daemon, which lives on.
                guard.kill_on_drop = false;
                break Exit::from(status);
            }
            () = &mut timeout => break Exit::TimedOut,
            () = &mut trace_delay, if guard.trace.is_none() => guard.record_in(trace),
            () = stdout.read() => {}
            () = stderr.read() => {}
        }
    };
    // A command that timed out must stop writing before the pipes are emptied.
    drop(guard);

    let output = Output {
        stdout: stdout.finish(),
        stderr: stderr.finish(),
    };
    Ok((exit, output))
}

/// When dropped, kills a command's process group and clears its trace.
struct GroupGuard<'a> {
    group: Pid,
    kill_on_drop: bool,
    trace: Option<&'a Trace>,
}

impl<'a> GroupGuard<'a> {
    fn record_in(&mut self, trace: &'a Trace) {
        trace.record(self.group);
        self.trace = Some(trace);
    }
}

impl Drop for GroupGuard<'_> {
    fn drop(&mut self) {
        if self.kill_on_drop
            && let Err(error) = kill_process_group(self.group, Signal::KILL)
        {
            debug!("cannot kill a command: {error}");
        }
        if let Some(trace) = self.trace {
            trace.clear();
        }
    }
}

/// Keeps the end of what is written to a pipe.
struct Capture {
    /// `None` once all writers have closed it.
    pipe: Option<Receiver>,
    bytes: VecDeque<u8>,
}

impl Capture {
    fn pipe() -> io::Result<(Self, io::PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        let capture = Self {
            pipe: Some(Receiver::from_owned_fd(reader.into())?),
            bytes: VecDeque::new(),
        };
        Ok((capture, writer))
    }

    /// Reads one chunk. Once the pipe is closed, this never ends.
    async fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else {
            return std::future::pending().await;
        };
        let mut chunk = [0; CHUNK_BYTES];
        let length = pipe.read(&mut chunk).await.unwrap_or(0);
        self.push(&chunk[..length]);
    }

    fn push(&mut self, chunk: &[u8]) {
        if chunk.is_empty() {
            self.pipe = None;
        }
        let excess = (self.bytes.len() + chunk.len()).saturating_sub(MAX_OUTPUT_BYTES);
        self.bytes.drain(..excess);
        self.bytes.extend(chunk);
    }

    /// Takes what is in the pipe without waiting for its end, since a daemon may hold it open.
    fn finish(mut self) -> String {
        let mut chunk = [0; CHUNK_BYTES];
        for _ in 0..MAX_OUTPUT_BYTES / CHUNK_BYTES {
            let Some(pipe) = &self.pipe else { break };
            let Ok(length) = rustix::io::read(pipe, &mut chunk) else {
                break;
            };
            self.push(&chunk[..length]);
        }
        if let Some(mut pipe) = self.pipe {
            // Closing the pipe would kill that daemon at its next write.
            tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        }
        String::from_utf8_lossy(self.bytes.make_contiguous()).into_owned()
    }
}
