//! Finds the JVMs, and reaches each across PID and mount namespaces.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    time::Duration,
};

use procfs::process::{Process, Stat};
use rustix::process::Signal;

use super::error::JvmError;
use crate::{
    process::{Handle, may_inspect, proc, read_lossy, ticks, user},
    roots,
};

/// HotSpot's own files are always here, whatever `java.io.tmpdir` says.
pub const TEMPORARY_FOLDER: &str = "/tmp";

/// A process that should be a JVM.
pub struct Jvm(Handle);

/// A JVM's folder, which we can still clean up if the JVM exits meanwhile.
pub struct OpenFolder(File);

impl OpenFolder {
    pub fn path(&self) -> PathBuf {
        PathBuf::from(format!("/proc/self/fd/{}", self.0.as_raw_fd()))
    }
}

/// The processes with these pids, and the JVMs that they have started. The sidecar names only a wrapper or a launcher.
pub fn find(pids: &[i32], command: Option<&str>) -> Vec<Jvm> {
    let mut children: BTreeMap<i32, Vec<Stat>> = BTreeMap::new();
    for stat in proc::pids().into_iter().filter_map(proc::stat) {
        children.entry(stat.ppid).or_default().push(stat);
    }

    let mut found = BTreeMap::new();
    let mut pending = Vec::from_iter(pids.iter().copied().filter_map(proc::stat));
    while let Some(stat) = pending.pop() {
        pending.extend(children.remove(&stat.pid).unwrap_or_default());
        // A JVM's child looks like it from the fork to the exec, but has one thread.
        if pids.contains(&stat.pid) || (stat.comm == "java" && stat.num_threads > 1) {
            found.insert(stat.pid, stat.starttime);
        }
    }
    if let Some(text) = command {
        found.retain(|pid, _| read_lossy(*pid, "cmdline").is_some_and(|line| line.contains(text)));
    }
    let handles = found.into_iter();
    let handles = handles.filter_map(|(pid, started)| Handle::open(pid, started));
    handles.map(Jvm).collect()
}

impl Jvm {
    pub fn pid(&self) -> i32 {
        self.0.pid()
    }

    pub fn started(&self) -> u64 {
        self.0.started()
    }

    pub fn age(&self) -> Duration {
        Duration::from_secs(ticks().saturating_sub(self.started()) / procfs::ticks_per_second())
    }

    pub fn is_alive(&self) -> bool {
        self.0.is_alive()
    }

    pub fn send_quit(&self) -> Result<(), JvmError> {
        Ok(self.0.signal(Signal::QUIT)?)
    }

    pub fn procfs(&self) -> Result<Process, JvmError> {
        Ok(Process::new(self.pid())?)
    }

    /// As the kernel cuts them. Any user may read them.
    pub fn thread_names(&self) -> Result<Vec<String>, JvmError> {
        let threads = self.procfs()?.tasks()?.flatten();
        let names = threads.filter_map(|thread| Some(thread.stat().ok()?.comm));
        Ok(names.collect())
    }

    /// The pid that it has in its own namespace, and so in the names of its files.
    pub fn own_pid(&self) -> Result<i32, JvmError> {
        let pids = self.procfs()?.status()?.nspid.unwrap_or_default();
        Ok(pids.last().copied().unwrap_or(self.pid()))
    }

    /// Where we reach what it has at this absolute path.
    pub fn reach(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        roots::canonicalize(&roots::below(&roots::root_of(self.pid()), path.as_ref()))
    }

    pub fn temporary_folder(&self) -> Result<OpenFolder, JvmError> {
        let folder = self.reach(TEMPORARY_FOLDER).and_then(File::open);
        folder.map(OpenFolder).map_err(JvmError::NoTemporaryFolder)
    }

    /// For this thread. Even root must: Java 8 trusts no other user, and a container's root may not look into others.
    pub fn become_its_user(&self) -> Result<(), JvmError> {
        let its_user = user::of(self.pid()).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        if its_user != user::own() && user::switch_to(its_user).is_err() {
            return Err(JvmError::OtherUser(its_user));
        }
        if !may_inspect(self.pid()) {
            return Err(JvmError::Hidden);
        }
        Ok(())
    }
}
