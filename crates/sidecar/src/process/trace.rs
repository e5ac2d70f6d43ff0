//! Records which command is running. One that outlived a killed sidecar could otherwise finish after its own undo.

use std::{fs, path::PathBuf};

use rustix::process::{Pid, Signal, kill_process_group};
use tracing::{debug, warn};

use super::proc::stat;

/// A file that holds the running command's pid and start time. Without a path, nothing is recorded.
#[derive(Clone, Default)]
pub struct Trace(pub Option<PathBuf>);

impl Trace {
    /// Kills the command that an earlier run left running, if there is one.
    pub fn end_leftover(&self) {
        if let Some(group) = self.leftover()
            && kill_process_group(group, Signal::KILL).is_ok()
        {
            warn!("killed a command that was left running when the sidecar last stopped");
        }
        self.clear();
    }

    pub(super) fn record(&self, pid: Pid) {
        let Some(path) = &self.0 else { return };
        let pid = pid.as_raw_pid();
        let Some(stat) = stat(pid) else { return };
        if let Err(error) = fs::write(path, format!("{pid} {}", stat.starttime)) {
            debug!("cannot write {}: {error}", path.display());
        }
    }

    pub(super) fn clear(&self) {
        if let Some(path) = &self.0 {
            // A file that stays names a process that is gone, which does no harm.
            let _ = fs::remove_file(path);
        }
    }

    /// The recorded command, if it still runs.
    fn leftover(&self) -> Option<Pid> {
        let text = fs::read_to_string(self.0.as_ref()?).ok()?;
        let (pid, started) = text.split_once(' ')?;
        let pid: i32 = pid.parse().ok()?;
        let started: u64 = started.parse().ok()?;
        // To `kill`, the group 1 means every process.
        if pid <= 1 || stat(pid)?.starttime != started {
            return None;
        }
        Pid::from_raw(pid)
    }
}
