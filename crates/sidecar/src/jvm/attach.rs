//! A client of HotSpot's attach mechanism, as OpenJDK's attachListener_posix.cpp has it.
//!
//! A JVM that gets SIGQUIT while `/tmp/.attach_pidPID` exists starts to listen on `/tmp/.java_pidPID`. It takes one
//! command a connection, and answers with a line that holds a status, and then the command's output.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    thread::sleep,
    time::{Duration, Instant},
};

use procfs::process::FDTarget;
use rustix::net::sockopt::socket_peercred;

use super::{
    error::JvmError,
    process::{Jvm, OpenFolder},
};
use crate::process::read_lossy;

/// For each of the JVM's answers. It may be short of CPU, or in a long garbage collection.
pub const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(5);
const PROTOCOL_VERSION: &str = "1";
const MAX_OUTPUT_BYTES: u64 = 4096;
/// In /proc/net/unix.
const INODE_COLUMN: usize = 6;

pub struct Listener<'a> {
    jvm: &'a Jvm,
    socket_name: String,
    socket: PathBuf,
    trigger: PathBuf,
}

impl<'a> Listener<'a> {
    pub fn of(jvm: &'a Jvm, temporary_folder: &'a OpenFolder) -> Result<Self, JvmError> {
        let folder = temporary_folder.path();
        let pid = jvm.own_pid()?;
        let socket_name = format!(".java_pid{pid}");
        Ok(Self {
            jvm,
            socket: folder.join(&socket_name),
            socket_name,
            trigger: folder.join(format!(".attach_pid{pid}")),
        })
    }

    /// The socket's file does not tell: an earlier JVM may have left it, or a cleaner of /tmp deleted it.
    pub fn is_running(&self) -> Result<bool, JvmError> {
        // The kernel shows the name that it was bound to, before the JVM renamed it.
        let bound_name = format!("/{}.tmp", self.socket_name);
        let table = read_lossy(self.jvm.pid(), "net/unix").unwrap_or_default();
        let inodes: Vec<u64> = table
            .lines()
            .filter(|line| line.ends_with(&bound_name))
            .filter_map(|line| line.split_whitespace().nth(INODE_COLUMN)?.parse().ok())
            .collect();
        if inodes.is_empty() {
            return Ok(false);
        }
        // Another container's JVM may have the same name for its own.
        let mut files = self.jvm.procfs()?.fd()?.flatten();
        Ok(files.any(|file| matches!(file.target, FDTarget::Socket(it) if inodes.contains(&it))))
    }

    /// Only for a JVM that `safety` has passed.
    pub fn start(&self) -> Result<(), JvmError> {
        // The trigger outlives an attempt that timed out, and then names the JVM that has had its signal. Without the
        // trigger that JVM would answer late with a thread dump, as it would to a second signal.
        let mark = self.jvm.started().to_string();
        if !fs::read_to_string(&self.trigger).is_ok_and(|text| text == mark) {
            let _ = fs::remove_file(&self.trigger);
            let mut trigger =
                File::create_new(&self.trigger).map_err(JvmError::NoTemporaryFolder)?;
            self.jvm.send_quit()?;
            trigger.write_all(mark.as_bytes())?;
        }
        let deadline = Instant::now() + PATIENCE;
        while !self.is_running()? {
            if Instant::now() >= deadline || !self.jvm.is_alive() {
                return Err(JvmError::IgnoresSignal);
            }
            sleep(POLL);
        }
        Ok(())
    }

    /// Gives the command's output, which is also where it says that it has failed.
    pub fn run(&self, command: &str, arguments: [&str; 3]) -> Result<String, JvmError> {
        let mut stream = self.connect()?;
        let _ = fs::remove_file(&self.trigger);
        let request = format!("{PROTOCOL_VERSION}\0{command}\0{}\0", arguments.join("\0"));
        stream.write_all(request.as_bytes())?;

        stream.set_read_timeout(Some(PATIENCE))?;
        let mut reply = Vec::new();
        match stream.take(MAX_OUTPUT_BYTES).read_to_end(&mut reply) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(JvmError::Silent),
            other => other?,
        };
        let reply = String::from_utf8_lossy(&reply);
        let (_status, output) = reply.split_once('\n').unwrap_or_default();
        Ok(output.trim().to_owned())
    }

    /// Such as `+UseG1GC`, or `None` if this version of Java lacks the flag.
    pub fn flag(&self, name: &str) -> Result<Option<String>, JvmError> {
        let output = self.run("printflag", [name, "", ""])?;
        Ok(output.strip_prefix("-XX:").map(str::to_owned))
    }

    fn connect(&self) -> Result<UnixStream, JvmError> {
        let stream = self.connect_once_renamed()?;
        // Two containers that share /tmp may each have a JVM with the pid 1.
        let peer = socket_peercred(&stream).map(|peer| peer.pid.as_raw_pid());
        if peer != Ok(self.jvm.pid()) {
            return Err(JvmError::SocketLost);
        }
        Ok(stream)
    }

    /// A JVM gives the socket its name only once it listens.
    fn connect_once_renamed(&self) -> Result<UnixStream, JvmError> {
        let bound_path = self.socket.with_added_extension("tmp");
        let deadline = Instant::now() + PATIENCE;
        while bound_path.exists() && Instant::now() < deadline {
            sleep(POLL);
        }
        UnixStream::connect(&self.socket).map_err(|error: io::Error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => JvmError::SocketLost,
            _ => error.into(),
        })
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        if !self.jvm.is_alive() {
            let _ = fs::remove_file(&self.trigger);
        }
    }
}
