//! Loads our agent into a JVM, once, and talks to it. jvm-agent/Agent.java has the protocol.
//!
//! The agent holds two FIFOs open that no longer have a name. So `/proc/PID/fd` both shows that it is there, and leads
//! to it.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use configurator_util::text::head;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{Access, AtFlags, CWD, Mode, OFlags, accessat, mkfifoat},
};

use super::{
    attach::{Listener, PATIENCE},
    error::JvmError,
    process::{Jvm, OpenFolder, TEMPORARY_FOLDER},
    safety::Facts,
};

/// Empty if the build had no JDK.
const JAR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/jvm-agent.jar"));
/// The names of our files in the JVM's /tmp are this, its pid, and one of the extensions.
const NAME: &str = ".configurator-jvm-";
const REQUESTS: &str = "requests";
const REPLIES: &str = "replies";
/// As Agent.java names it.
const THREAD: &str = "configurator";
const MAX_SHOWN_OUTPUT_BYTES: usize = 120;

pub struct Agent {
    requests: File,
    replies: File,
}

impl Agent {
    /// It does not touch the JVM.
    pub fn find(jvm: &Jvm) -> Result<Option<Self>, JvmError> {
        let (mut requests, mut replies) = (None, None);
        for entry in fs::read_dir(format!("/proc/{}/fd", jvm.pid()))?.flatten() {
            let target = fs::read_link(entry.path()).unwrap_or_default();
            let name = target.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(NAME) && name.contains(REQUESTS) {
                requests = Some(entry.path());
            } else if name.starts_with(NAME) && name.contains(REPLIES) {
                replies = Some(entry.path());
            }
            if let (Some(requests), Some(replies)) = (&requests, &replies) {
                let mut options = File::options();
                options.custom_flags(OFlags::NONBLOCK.bits().cast_signed());
                return Ok(Some(Self {
                    requests: options.clone().write(true).open(requests)?,
                    replies: options.read(true).open(replies)?,
                }));
            }
        }
        Ok(None)
    }

    /// For a JVM whose open files we may not see. Java 8 does not show the names of its threads.
    pub fn has_thread_in(jvm: &Jvm) -> bool {
        let names = jvm.thread_names().unwrap_or_default();
        names.iter().any(|name| name == THREAD)
    }

    pub fn load(jvm: &Jvm) -> Result<Self, JvmError> {
        if JAR.is_empty() {
            return Err(JvmError::NoJar);
        }
        // A reading may run beside a change.
        let lock = File::open(format!("/proc/{}", jvm.pid()))?;
        lock.lock()?;

        let facts = Facts::of(jvm)?;
        facts.check_is_hotspot()?;
        let folder = jvm.temporary_folder()?;
        let files = AgentFiles::of(jvm, &folder)?;
        let listener = Listener::of(jvm, &folder)?;
        if !listener.is_running()? {
            facts.check_takes_signal()?;
            listener.start()?;
        }
        // Commands run in turn, so by this answer a load is over whose client was killed.
        let agents = listener.flag("EnableDynamicAgentLoading")?;
        if let Some(agent) = Self::find(jvm)? {
            return Ok(agent);
        }
        if agents.is_some_and(|flag| flag.starts_with('-')) {
            return Err(JvmError::AgentsForbidden);
        }
        // Java 8 brought this flag. An older JVM would log a stack trace at each try.
        if listener.flag("MetaspaceSize")?.is_none() {
            return Err(JvmError::TooOld);
        }

        if let Err(error) = files.create() {
            files.remove();
            return Err(JvmError::NoTemporaryFolder(error));
        }
        let prefix = Path::new(TEMPORARY_FOLDER).join(&files.name);
        let jar_and_argument = format!("{0}.jar={0}", prefix.display());
        let output = listener.run("load", ["instrument", "false", &jar_and_argument]);
        // Each version of Java has its own way to say that a load has failed.
        if let Ok(Some(agent)) = Self::find(jvm) {
            return Ok(agent);
        }
        let error = output.map_or_else(|error| error, |output| why_not_loaded(&output));
        // A JVM that has not answered may yet load them, and one that has run the agent has the jar on its class path.
        if !matches!(error, JvmError::Silent | JvmError::SecurityManager) {
            files.remove();
        }
        Err(error)
    }

    /// Takes a verb and its arguments, and gives the fields of the reply.
    pub fn ask(mut self, words: &[&str], age: Duration) -> Result<Vec<String>, JvmError> {
        self.replies.lock()?;
        let id = format!("{:016x}", fastrand::u64(..));
        let request = format!("{id}\t{}\t{}\n", age.as_secs(), words.join("\t"));
        self.requests.write_all(request.as_bytes())?;

        let mut replies = BufReader::new(self.replies);
        // Before ours may come the replies to clients that were killed.
        loop {
            let line = next_line(&mut replies)?;
            let mut fields = line.split('\t').map(str::to_owned);
            if fields.next().as_ref() != Some(&id) {
                continue;
            }
            return match fields.next().unwrap_or_default().as_str() {
                "ok" => Ok(fields.collect()),
                "starting" => Err(JvmError::Starting(fields.collect())),
                "no-logging" => Err(JvmError::NoLogging(fields.collect())),
                _ => Err(JvmError::Refused(fields.collect())),
            };
        }
    }
}

fn next_line(replies: &mut BufReader<File>) -> Result<String, JvmError> {
    let patience = Timespec::try_from(PATIENCE).map_err(io::Error::other)?;
    let mut line = Vec::new();
    loop {
        match replies.read_until(b'\n', &mut line) {
            Ok(_) if line.pop() == Some(b'\n') => {
                return Ok(String::from_utf8_lossy(&line).into_owned());
            }
            Ok(_) => return Err(JvmError::Silent),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error.into()),
        }
        let mut waited_for = [PollFd::new(replies.get_ref(), PollFlags::IN)];
        if poll(&mut waited_for, Some(&patience))? == 0 {
            return Err(JvmError::Silent);
        }
    }
}

fn why_not_loaded(output: &str) -> JvmError {
    // The agent has run, and has left quietly.
    if output.trim_start_matches("return code: ") == "0" {
        return JvmError::SecurityManager;
    }
    if output.contains("java.instrument") {
        return JvmError::NoInstrumentModule;
    }
    JvmError::NotLoaded(head(output, MAX_SHOWN_OUTPUT_BYTES).to_owned())
}

/// The jar and the FIFOs. The agent removes the FIFOs as it starts, and the jar when the JVM exits.
struct AgentFiles {
    folder: PathBuf,
    name: String,
}

impl AgentFiles {
    /// Fails unless the JVM can write to its /tmp, without which it could open no attach socket either.
    fn of(jvm: &Jvm, temporary_folder: &OpenFolder) -> Result<Self, JvmError> {
        let folder = temporary_folder.path();
        accessat(CWD, &folder, Access::WRITE_OK, AtFlags::empty())
            .map_err(|error| JvmError::NoTemporaryFolder(error.into()))?;
        Ok(Self {
            folder,
            name: format!("{NAME}{}", jvm.own_pid()?),
        })
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    /// Each is made anew, so that none can be another user's, or a link.
    fn create(&self) -> io::Result<()> {
        self.remove();
        let private = Mode::RUSR | Mode::WUSR;
        let mut options = File::options();
        options.write(true).create_new(true).mode(private.bits());
        options.open(self.path("jar"))?.write_all(JAR)?;
        for extension in [REQUESTS, REPLIES] {
            mkfifoat(CWD, self.path(extension), private)?;
        }
        Ok(())
    }

    fn remove(&self) {
        for extension in ["jar", REQUESTS, REPLIES] {
            let _ = fs::remove_file(self.path(extension));
        }
    }
}
