//! Decides whether a process may be sent SIGQUIT, which asks HotSpot to open its attach socket.
//!
//! That signal kills a process which does not handle it. A JVM that handles it and cannot attach prints a thread dump.

use std::time::Duration;

use rustix::process::Signal;

use super::{error::JvmError, options::Options, perf_data::PerfData, process::Jvm};
use crate::process::read_lossy;

/// Until then, what a JVM lacks may yet come.
const MAX_START: Duration = Duration::from_secs(120);
/// As the kernel cuts their names. The first takes the signal, and the second starts once attaching is set up.
const THREADS_OF_STARTED_JVM: [&str; 2] = ["Signal Dispatch", "Service Thread"];

/// What can be learnt of a process without touching it.
pub struct Facts {
    age: Duration,
    /// The text of `/proc/PID/maps`.
    maps: String,
    thread_names: Vec<String>,
    catches_quit: bool,
    is_stopped: bool,
    options: Options,
    /// `None` under -XX:-UsePerfData or -XX:+PerfDisableSharedMem.
    perf_data: Option<PerfData>,
}

impl Facts {
    pub fn of(jvm: &Jvm) -> Result<Self, JvmError> {
        let status = jvm.procfs()?.status()?;
        let maps = read_lossy(jvm.pid(), "maps").unwrap_or_default();
        Ok(Self {
            age: jvm.age(),
            thread_names: jvm.thread_names()?,
            catches_quit: status.sigcgt & (1 << (Signal::QUIT.as_raw() - 1)) != 0,
            is_stopped: status.state.starts_with(['T', 't']),
            options: Options::of(jvm),
            perf_data: PerfData::of(jvm, &maps),
            maps,
        })
    }

    pub fn check_is_hotspot(&self) -> Result<(), JvmError> {
        // OpenJ9 has a libjvm.so too.
        if self.has_library("libj9") {
            return Err(JvmError::OpenJ9);
        }
        if self.has_library("libjvm.so") {
            return Ok(());
        }
        let is_launcher = self.has_library("libjli.so");
        if is_launcher && self.age < MAX_START {
            return Err(JvmError::starting("it has not loaded HotSpot"));
        }
        Err(JvmError::NotAJvm)
    }

    /// For a HotSpot JVM that has no attach socket.
    pub fn check_takes_signal(&self) -> Result<(), JvmError> {
        if self.options.enables("DisableAttachMechanism") && self.perf_data.is_none() {
            return Err(JvmError::AttachDisabled);
        }
        if !self.has_started() {
            return Err(self.not_yet("it is not ready for the attach signal"));
        }
        match (&self.perf_data, &self.options.unreadable_file) {
            (Some(data), _) if !data.supports_attach => return Err(JvmError::AttachDisabled),
            (None, Some(file)) => return Err(JvmError::UnknownOptions(file.clone())),
            _ => {}
        }
        // With -Xrs a JVM opens its socket as it starts, and any handler is the app's own.
        if !self.catches_quit || self.options.enables("ReduceSignalUsage") {
            return Err(self.not_yet("it does not handle the attach signal"));
        }
        if self.is_stopped {
            return Err(JvmError::Silent);
        }
        Ok(())
    }

    fn has_started(&self) -> bool {
        if let Some(data) = &self.perf_data {
            return data.has_started;
        }
        // Java 8 has neither this library nor names for its threads. It catches the signal only once it can handle it.
        if !self.has_library("libjimage.so") {
            return self.thread_names.len() > 1 && self.catches_quit;
        }
        let has_thread = |wanted: &&str| self.thread_names.iter().any(|name| name == wanted);
        THREADS_OF_STARTED_JVM.iter().all(has_thread)
    }

    fn not_yet(&self, why: &str) -> JvmError {
        if self.age < MAX_START {
            JvmError::starting(why)
        } else {
            JvmError::IgnoresSignal
        }
    }

    fn has_library(&self, prefix: &str) -> bool {
        let mut names = self.maps.lines().filter_map(|line| line.rsplit_once('/'));
        names.any(|(_, name)| name.starts_with(prefix))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn maps(libraries: &[&str]) -> String {
        let line = |name| format!("7f00-7f10 r-xp 00000000 08:01 7 /opt/java/lib/{name}\n");
        libraries.iter().map(line).collect()
    }

    fn running() -> Facts {
        Facts {
            age: Duration::from_secs(5),
            maps: maps(&["libjli.so", "server/libjvm.so", "libjimage.so"]),
            thread_names: Vec::from(["java", "Signal Dispatch", "Service Thread"].map(From::from)),
            catches_quit: true,
            is_stopped: false,
            options: Options::default(),
            perf_data: None,
        }
    }

    fn verdict(change: impl FnOnce(&mut Facts)) -> String {
        let mut facts = running();
        change(&mut facts);
        let checked = facts.check_is_hotspot();
        match checked.and_then(|()| facts.check_takes_signal()) {
            Ok(()) => "signal".to_owned(),
            Err(error) => format!("{error:?}").split('(').take(1).collect(),
        }
    }

    fn perf_data(has_started: bool, supports_attach: bool) -> Option<PerfData> {
        Some(PerfData {
            has_started,
            supports_attach,
        })
    }

    #[test]
    fn only_hotspot_is_signalled() {
        assert_eq!(verdict(|_| {}), "signal");
        let openj9 = maps(&["libjvm.so", "libj9vm29.so"]);
        assert_eq!(verdict(|it| it.maps = openj9), "OpenJ9");
        assert_eq!(verdict(|it| it.maps = maps(&["libc.so.6"])), "NotAJvm");
        assert_eq!(verdict(|it| it.maps = maps(&["libjli.so"])), "Starting");
    }

    #[test]
    fn a_jvm_that_is_starting_is_waited_for() {
        assert_eq!(verdict(|it| it.catches_quit = false), "Starting");
        assert_eq!(verdict(|it| it.thread_names.truncate(2)), "Starting");
        let unfinished = perf_data(false, true);
        assert_eq!(verdict(|it| it.perf_data = unfinished), "Starting");

        let never = |facts: &mut Facts| {
            facts.catches_quit = false;
            facts.age = MAX_START;
        };
        assert_eq!(verdict(never), "IgnoresSignal");
    }

    #[test]
    fn a_jvm_that_might_print_a_thread_dump_is_not_signalled() {
        let disabled = perf_data(true, false);
        assert_eq!(verdict(|it| it.perf_data = disabled), "AttachDisabled");

        let hide_options = |facts: &mut Facts| facts.options.unreadable_file = Some("a".to_owned());
        assert_eq!(verdict(hide_options), "UnknownOptions");
        let with_perf_data = |facts: &mut Facts| {
            hide_options(facts);
            facts.perf_data = perf_data(true, true);
        };
        assert_eq!(verdict(with_perf_data), "signal");
    }
}
