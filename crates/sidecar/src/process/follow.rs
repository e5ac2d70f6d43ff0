//! Finds a service's process and follows it until it exits.

use std::{sync::Arc, time::Duration};

use configurator_config::{Matcher, Process};
use configurator_util::time::Backoff;
use futures::future::select_all;
use tokio::sync::watch;

use super::{handle::Handle, scanner::Scanner};

const SCAN_BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(10),
    max: Duration::from_secs(1),
};

/// A service's process, for as long as it has one.
pub type Followed = watch::Receiver<Option<Arc<Found>>>;

pub struct Found {
    pub process: Process,
    /// One for each of the process's `pids` that still ran. There is at least one.
    pub handles: Vec<Handle>,
}

impl Found {
    /// `None` if the process has exited since it was seen.
    pub(super) fn open(process: Process) -> Option<Arc<Self>> {
        let handles: Vec<Handle> = process
            .pids
            .iter()
            .filter_map(|&pid| Handle::open(pid))
            .collect();
        let oldest = handles.first()?;
        if oldest.pid() != process.pid || oldest.started() != process.started {
            return None;
        }
        Some(Arc::new(Self { process, handles }))
    }

    /// Whether it has exited since it was found, and its successor is being looked for.
    pub fn is_stale(&self) -> bool {
        !self.handles.iter().all(Handle::is_alive)
    }

    async fn any_exited(&self) {
        select_all(self.handles.iter().map(|handle| Box::pin(handle.exited()))).await;
    }
}

/// Scans once before it returns, and from then on only while the process is not known.
pub async fn follow(matcher: Matcher, scanner: Scanner) -> Followed {
    let (sender, receiver) = watch::channel(find(&matcher, &scanner).await);
    tokio::spawn(async move {
        tokio::select! {
            () = sender.closed() => {}
            () = keep_current(&sender, &matcher, &scanner) => {}
        }
    });
    receiver
}

async fn keep_current(
    sender: &watch::Sender<Option<Arc<Found>>>,
    matcher: &Matcher,
    scanner: &Scanner,
) {
    loop {
        let current = sender.borrow().clone();
        let next = match current {
            Some(found) => {
                found.any_exited().await;
                find(matcher, scanner).await
            }
            None => Some(wait_for_start(matcher, scanner).await),
        };
        sender.send_replace(next);
    }
}

async fn wait_for_start(matcher: &Matcher, scanner: &Scanner) -> Arc<Found> {
    let mut misses: u32 = 0;
    loop {
        misses = misses.saturating_add(1);
        let process = scanner.find(matcher, SCAN_BACKOFF.delay(misses)).await;
        if let Some(found) = process.and_then(Found::open) {
            return found;
        }
    }
}

async fn find(matcher: &Matcher, scanner: &Scanner) -> Option<Arc<Found>> {
    Found::open(scanner.find(matcher, Duration::ZERO).await?)
}
