//! Reads what `/proc` says of one process. A process can exit at any moment, so a failure is just `None`.

use std::{fs, io::Read};

use procfs::{
    ProcError,
    process::{Process, Stat},
};

/// The pids of all processes. procfs's own listing opens each, which takes ten times as long.
pub fn pids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// `None` for a zombie too.
pub fn stat(pid: i32) -> Option<Stat> {
    let stat = Process::new(pid).ok()?.stat().ok()?;
    if matches!(stat.state, 'Z' | 'X') {
        return None;
    }
    Some(stat)
}

pub fn zombie_children() -> impl Iterator<Item = Stat> {
    let own_pid = std::process::id().cast_signed();
    let all = pids()
        .into_iter()
        .filter_map(|pid| Process::new(pid).ok()?.stat().ok());
    all.filter(move |stat| stat.state == 'Z' && stat.ppid == own_pid)
}

/// A file under `/proc/PID`. procfs's own readers refuse one that is not UTF-8, and any process can make it so.
pub fn read_lossy(pid: i32, name: &str) -> Option<String> {
    let mut file = Process::new(pid).ok()?.open_relative(name).ok()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Whether the kernel shows us where the process sleeps, which takes its UID and GID, or `SYS_PTRACE`.
pub fn may_inspect(pid: i32) -> bool {
    // `wchan` itself just says 0, as it does of a running process. `exe` is under the same rule, and gives an error.
    let exe = Process::new(pid).and_then(|process| process.exe());
    !matches!(exe, Err(ProcError::PermissionDenied(_)))
}
