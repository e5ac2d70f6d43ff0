//! Runs real programs, and ends them with the test.

use std::{
    env,
    fmt::Debug,
    fs,
    io::Write,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    str::FromStr,
    thread,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::NamedTempFile;

use super::wait::eventually;

const MAX_SHOWN_LOG_BYTES: usize = 6000;

/// The binary under test, or the one in `$TEST_BINARY`, with no cluster but the one that it is given.
pub fn configurator() -> Command {
    let binary = env::var("TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_configurator").to_owned());
    without_cluster(binary)
}

/// Like [`configurator`], with the last release's binary.
pub fn released_configurator() -> Command {
    let binary = env::var("RELEASED_BINARY").expect("`make test` sets RELEASED_BINARY");
    without_cluster(binary)
}

/// Which of the two programs to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Build {
    This,
    Released,
}

impl Build {
    pub const BOTH: [Self; 2] = [Self::This, Self::Released];

    pub fn command(self) -> Command {
        match self {
            Self::This => configurator(),
            Self::Released => released_configurator(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::This => "this build",
            Self::Released => "the last release",
        }
    }
}

fn without_cluster(binary: String) -> Command {
    let mut command = Command::new(binary);
    command.env("KUBECONFIG", "/nonexistent");
    // Nothing can be cached here, not even by root.
    command.env("KUBECACHEDIR", "/dev/null");
    for name in ["KUBERNETES_SERVICE_HOST", "POD_NAME", "POD_NAMESPACE"] {
        command.env_remove(name);
    }
    command
}

/// `inner`, run by another program such as `unshare`.
pub fn wrapped(words: &[&str], inner: &Command) -> Command {
    let mut command = Command::new(words[0]);
    command
        .args(&words[1..])
        .arg(inner.get_program())
        .args(inner.get_args());
    for (name, value) in inner.get_envs() {
        if let Some(value) = value {
            command.env(name, value);
        }
    }
    command.current_dir(inner.get_current_dir().unwrap());
    command
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts that the program succeeded, and gives its stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts that the program exited with an error, and gives its stderr.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "{self:?}");
        self.stderr
    }
}

/// Runs a command to its end.
pub fn finish(command: &mut Command, input: &str) -> Finished {
    let started = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn();
    let mut child =
        started.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; use `make test`"));
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Finished {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// A program in the background. Its process group is killed on drop, and its log shown if the test has failed.
pub struct Program {
    child: Child,
    name: String,
    log: NamedTempFile,
    stop_signal: Signal,
}

impl Program {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let started = command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(output())
            .stderr(output())
            .spawn();
        let child = started
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}; use `make test`"));
        Self {
            child,
            name: format!("{:?}", command.get_program()),
            log,
            stop_signal: Signal::KILL,
        }
    }

    /// For a supervisor, whose children have groups of their own and end only if it ends them.
    pub fn stopped_by(mut self, signal: Signal) -> Self {
        self.stop_signal = signal;
        self
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Its stdout and stderr so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn expect_log(&self, words: &str) {
        eventually(&format!("{words:?} in the log of {}", self.name), || {
            self.log().contains(words)
        });
    }

    /// The port after `words` in its log, as in `listening on 127.0.0.1:`.
    #[track_caller]
    pub fn port_after(&self, words: &str) -> u16 {
        self.expect_log(words);
        number_after(words, &self.log())
    }

    /// A figure of `/proc/PID/status`, such as `VmRSS`.
    pub fn kib(&self, field: &str) -> u64 {
        status_kib(self.pid(), field)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the program to exit", || !self.is_running());
        self.child.wait().unwrap()
    }

    /// Asks it to stop, as the kubelet does.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if self.is_running() {
            let pid = Pid::from_child(&self.child);
            let _ = match self.stop_signal {
                Signal::KILL => kill_process_group(pid, Signal::KILL),
                signal => kill_process(pid, signal),
            };
            let _ = self.child.wait();
        }
        if thread::panicking() {
            let log = self.log();
            let start = log.ceil_char_boundary(log.len().saturating_sub(MAX_SHOWN_LOG_BYTES));
            eprintln!("--- log of {}:\n{}", self.name, &log[start..]);
        }
    }
}

/// A figure of `/proc/PID/status`, such as `VmRSS`.
pub fn status_kib(pid: i32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    number_after(&format!("{field}:"), &status)
}

fn number_after<T: FromStr<Err: Debug>>(words: &str, text: &str) -> T {
    let (_before, after) = text.split_once(words).unwrap();
    let digits: String = after
        .trim_start()
        .chars()
        .take_while(char::is_ascii_digit)
        .collect();
    digits.parse().unwrap()
}

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: &str) -> bool {
    let pid: u32 = pid
        .trim()
        .parse()
        .unwrap_or_else(|_| panic!("{pid:?} is not a pid"));
    match fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => false,
    }
}
