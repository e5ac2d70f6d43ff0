//! A service's processes at one moment, as its actions see them.

use std::sync::Arc;

use configurator_config::Process;
use tokio::sync::{mpsc, oneshot, watch};

use super::handle::Handle;

/// A service's process, for as long as it has one.
pub type Followed = watch::Receiver<Option<Arc<Found>>>;

pub struct Found {
    pub process: Process,
    /// One for each of the process's `pids`. There is at least one.
    pub(super) handles: Vec<Arc<Handle>>,
    /// `None` where no other process can turn up, as for the child of `exec`.
    pub(super) follower: Option<mpsc::UnboundedSender<CatchUp>>,
}

/// Asks the follower to look now, and to answer once each match that had started by that tick is followed or gone.
pub(super) struct CatchUp {
    pub started_by: u64,
    pub done: oneshot::Sender<()>,
}

impl Found {
    /// `None` if the process has exited since it was seen.
    pub(super) fn alone(process: Process) -> Option<Arc<Self>> {
        let handle = Handle::open(process.pid, process.started)?;
        Some(Arc::new(Self {
            process,
            handles: vec![Arc::new(handle)],
            follower: None,
        }))
    }

    /// Whether the first process has exited since it was found, and its successor is being looked for.
    pub fn is_stale(&self) -> bool {
        !self.handles.first().is_some_and(|first| first.is_alive())
    }

    /// The first process, and the others that still run.
    pub fn handles(&self) -> impl Iterator<Item = &Handle> {
        let handles = self.handles.iter().map(Arc::as_ref);
        handles.filter(|handle| handle.pid() == self.process.pid || handle.is_alive())
    }

    /// Looks again for the matches that had started by this tick and are not among these.
    pub async fn latecomers(&self, started_by: u64, followed: &Followed) -> Option<Arc<Self>> {
        let (done, answer) = oneshot::channel();
        let request = CatchUp { started_by, done };
        self.follower.as_ref()?.send(request).ok()?;
        answer.await.ok()?;
        // A successor that started within the same tick is no latecomer.
        if self.is_stale() {
            return None;
        }

        let mut handles = followed.borrow().as_ref()?.handles.clone();
        handles.retain(|handle| {
            handle.started() <= started_by && !self.process.pids.contains(&handle.pid())
        });
        let first = handles.first()?;
        let process = Process {
            pid: first.pid(),
            started: first.started(),
            parent: first.stat()?.ppid,
            pids: handles.iter().map(|handle| handle.pid()).collect(),
            peers: Vec::new(),
        };
        Some(Arc::new(Self {
            process,
            handles,
            follower: None,
        }))
    }
}
