//! Finds the processes that a service's `process` describes.

use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use configurator_config::{Matcher, Process};
use procfs::process::Stat;
use rustix::process::getpid;

use super::proc::{pids, read_lossy, stat};

/// The kernel keeps only this much of a process's name.
const MAX_COMM_BYTES: usize = 15;
/// A script's path follows its interpreter and at most one option.
const MAX_WORDS_TO_SCRIPT: usize = 3;

/// The live processes at one moment, or some of them.
pub struct ProcessTable(BTreeMap<i32, Entry>);

/// What takes a further read is read once, and only if a matcher asks for it.
struct Entry {
    pid: i32,
    parent: i32,
    comm: String,
    full_name: OnceCell<String>,
    command_line: OnceCell<String>,
}

/// The pids that matched.
pub struct Matches(pub(super) Vec<i32>);

impl ProcessTable {
    pub fn take() -> Self {
        Self::of(pids())
    }

    /// These processes, and their ancestors, without which a worker would look like a master.
    pub(super) fn of(mut pids: Vec<i32>) -> Self {
        let mut entries = BTreeMap::new();
        while let Some(pid) = pids.pop() {
            if !entries.contains_key(&pid)
                && let Some(stat) = stat(pid)
                && !is_starting_command(&stat)
            {
                pids.push(stat.ppid);
                let entry = Entry {
                    pid: stat.pid,
                    parent: stat.ppid,
                    comm: stat.comm,
                    full_name: OnceCell::new(),
                    command_line: OnceCell::new(),
                };
                entries.insert(entry.pid, entry);
            }
        }
        Self(entries)
    }

    /// Never holds our own process.
    pub fn matching(&self, matcher: &Matcher) -> Matches {
        let own_pid = getpid().as_raw_pid();
        let mut pids = Vec::new();
        for process in self.0.values() {
            if process.pid != own_pid
                && self.matches(matcher, process)
                && !self.may_be_worker(process)
            {
                pids.push(process.pid);
            }
        }
        Matches(pids)
    }

    /// HAProxy's master execs itself right after it has forked its worker, and has no command line to match meanwhile.
    fn may_be_worker(&self, process: &Entry) -> bool {
        let parent = self.0.get(&process.parent);
        parent.is_some_and(|parent| parent.comm == process.comm && parent.command_line().is_empty())
    }

    fn matches(&self, matcher: &Matcher, process: &Entry) -> bool {
        if let Some(name) = &matcher.name
            && !name.0.is_match(process.full_name())
        {
            return false;
        }
        if let Some(cmdline) = &matcher.cmdline
            && !cmdline.0.is_match(process.command_line())
        {
            return false;
        }
        if let Some(exclude) = &matcher.exclude {
            // While a process execs or exits, its command line is empty, and tells nothing.
            let command_line = process.command_line();
            if command_line.is_empty() || exclude.0.is_match(command_line) {
                return false;
            }
        }
        let Some(name) = &matcher.parent else {
            return true;
        };
        let parent = self.0.get(&process.parent);
        parent.is_some_and(|parent| name.0.is_match(parent.full_name()))
    }
}

impl Entry {
    fn full_name(&self) -> &str {
        self.full_name.get_or_init(|| full_name(self))
    }

    fn command_line(&self) -> &str {
        self.command_line
            .get_or_init(|| command_line(self.pid).join(" "))
    }
}

impl Matches {
    /// The oldest first, leaving out workers, and those in the process groups of our own commands.
    pub(super) fn masters(&self, is_command_group: impl Fn(i32) -> bool) -> Vec<Stat> {
        let mut candidates: Vec<Stat> = self.0.iter().filter_map(|&pid| stat(pid)).collect();
        candidates.retain(|candidate| !is_command_group(candidate.pgrp));

        // A command that another thread has just reaped is no longer known as ours.
        candidates.retain(|candidate| stat(candidate.pid).is_some());
        // A match whose parent also matches is a worker.
        let pids: BTreeSet<i32> = candidates.iter().map(|candidate| candidate.pid).collect();
        candidates.retain(|candidate| !pids.contains(&candidate.ppid));
        candidates.sort_by_key(|candidate| (candidate.starttime, candidate.pid));
        candidates
    }

    /// The service's process, for a caller that looks only once.
    pub fn process(&self, is_command_group: impl Fn(i32) -> bool) -> Option<Process> {
        let masters = self.masters(is_command_group);
        let oldest = masters.first()?;
        Some(Process {
            pid: oldest.pid,
            started: oldest.starttime,
            parent: oldest.ppid,
            pids: masters.iter().map(|master| master.pid).collect(),
            peers: Vec::new(),
        })
    }
}

/// Right after its fork, a command of ours still has our command line and our process group.
fn is_starting_command(process: &Stat) -> bool {
    let own_pid = getpid().as_raw_pid();
    process.ppid == own_pid
        && stat(own_pid).is_some_and(|own| own.pgrp == process.pgrp)
        && executable(process.pid) == executable(own_pid)
}

/// A process that rewrites its title pads it with NULs or spaces, which are left out.
pub(super) fn command_line(pid: i32) -> Vec<String> {
    read_lossy(pid, "cmdline")
        .unwrap_or_default()
        .split('\0')
        .map(str::trim_ascii)
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn executable(pid: i32) -> Option<String> {
    let path = procfs::process::Process::new(pid).ok()?.exe().ok()?;
    let path = path.to_string_lossy();
    Some(path.trim_end_matches(" (deleted)").to_owned())
}

/// The rest of a name that the kernel cut is in the program's path, or for a script in the first arguments.
fn full_name(process: &Entry) -> String {
    if process.comm.len() < MAX_COMM_BYTES {
        return process.comm.clone();
    }
    // The cut may have split a character.
    let prefix = process.comm.trim_end_matches(char::REPLACEMENT_CHARACTER);
    let mut paths = command_line(process.pid);
    paths.truncate(MAX_WORDS_TO_SCRIPT);
    paths.extend(executable(process.pid));
    for path in &paths {
        let file_name = Path::new(path).file_name().unwrap_or_default();
        let file_name = file_name.to_string_lossy();
        if file_name.starts_with(prefix) {
            return file_name.into_owned();
        }
    }
    process.comm.clone()
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, process::Command};

    use super::*;

    #[test]
    fn a_worker_is_no_match_while_its_master_execs() {
        let entry = |pid, parent, command_line: &str| Entry {
            pid,
            parent,
            comm: "haproxy".to_owned(),
            full_name: OnceCell::new(),
            command_line: OnceCell::from(command_line.to_owned()),
        };
        let matcher = Matcher {
            cmdline: Some("haproxy".to_owned().try_into().unwrap()),
            ..Matcher::default()
        };
        let matches_with_master = |command_line| {
            let entries = [
                (-1, entry(-1, 0, command_line)),
                (-2, entry(-2, -1, "haproxy")),
            ];
            ProcessTable(entries.into()).matching(&matcher).0
        };

        assert_eq!(matches_with_master("haproxy"), [-2, -1]);
        assert_eq!(matches_with_master(""), [0; 0]);
    }

    #[test]
    fn a_command_that_is_reaped_while_it_is_looked_at_is_not_the_process() {
        let command = Command::new("sleep").arg("60").spawn().unwrap();
        let matches = Matches(vec![command.id() as i32]);
        let command = RefCell::new(command);
        let reaped_meanwhile = |_group| {
            command.borrow_mut().kill().unwrap();
            command.borrow_mut().wait().unwrap();
            false
        };

        assert_eq!(matches.process(reaped_meanwhile), None);
    }
}
