//! Finds the root of the app's container, through any of its processes.

use std::{fs, io, path::PathBuf};

use parking_lot::Mutex;

use crate::{process::proc, roots, volumes::Mounts};

pub struct AppContainer {
    name: String,
    /// With `shareProcessNamespace` the agent outlives it, and then looks again.
    member: Mutex<Option<Member>>,
}

/// A process in that container.
#[derive(Clone)]
struct Member {
    pid: i32,
    started: u64,
    instance: String,
}

impl AppContainer {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            member: Mutex::default(),
        }
    }

    /// The error is never `NotFound`, which would mean that a file is gone and has nothing to undo.
    pub fn root(&self) -> io::Result<PathBuf> {
        Ok(roots::root_of(self.member()?.pid))
    }

    pub fn instance(&self) -> Option<String> {
        Some(self.member().ok()?.instance)
    }

    pub fn first_process(&self) -> Option<i32> {
        Some(oldest(self.members())?.pid)
    }

    fn member(&self) -> io::Result<Member> {
        let mut known = self.member.lock();
        if let Some(member) = known.as_ref().filter(|member| member.can_be_entered()) {
            return Ok(member.clone());
        }
        let name = &self.name;
        let members = self.members();
        if members.is_empty() {
            return Err(io::Error::other(format!(
                "the container {name} is not running"
            )));
        }
        let usable = members.into_iter().filter(Member::can_be_entered);
        *known = oldest(usable);
        known.clone().ok_or_else(|| {
            let message = format!(
                "the agent may not see the files of the container {name}, which takes its user, group and capabilities"
            );
            io::Error::new(io::ErrorKind::PermissionDenied, message)
        })
    }

    fn members(&self) -> Vec<Member> {
        let own = Mounts::own().container();
        let mut members = Vec::new();
        for pid in proc::pids() {
            let (Some(mounts), Some(stat)) = (Mounts::read(pid), proc::stat(pid)) else {
                continue;
            };
            let instance = match mounts.container() {
                // With `hostPID`, the containers of other pods are in sight too.
                Some(it)
                    if it.name == self.name && own.as_ref().is_none_or(|own| own.pod == it.pod) =>
                {
                    it.instance
                }
                // A sandbox such as gVisor hides the kubelet's paths. The target of an ephemeral container is PID 1.
                None if pid == 1 && mounts.is_of_pod() => stat.starttime.to_string(),
                _ => continue,
            };
            members.push(Member {
                pid,
                started: stat.starttime,
                instance,
            });
        }
        members
    }
}

fn oldest(members: impl IntoIterator<Item = Member>) -> Option<Member> {
    members
        .into_iter()
        .min_by_key(|member| (member.started, member.pid))
}

impl Member {
    fn can_be_entered(&self) -> bool {
        proc::stat(self.pid).is_some_and(|stat| stat.starttime == self.started)
            && fs::metadata(roots::root_of(self.pid)).is_ok()
    }
}
