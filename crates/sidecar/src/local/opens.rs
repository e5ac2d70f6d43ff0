//! Tells when something opens a service's files. That is the only trace of an app which dies within
//! milliseconds of its start, before any scan of the processes can see it.

use std::{collections::BTreeSet, io, path::Path, time::Duration};

use futures::TryStreamExt;
use inotify::{EventStream, Inotify, WatchDescriptor, WatchMask};
use tokio::time::Instant;
use tracing::warn;

use crate::{execute::VersionedFolder, process, roots};

/// One start opens several files, and some more than once.
const ONE_START: Duration = Duration::from_millis(500);
/// A start opens all of a folder, so some of its files are enough.
const MAX_WATCHES: usize = 64;
const BUFFER_BYTES: usize = 1024;

#[derive(Default)]
pub struct OpenWatcher {
    /// `None` while nothing is watched, since a node has few inotify instances to give.
    events: Option<EventStream<Vec<u8>>>,
    watches: BTreeSet<WatchDescriptor>,
    /// In clock ticks since boot.
    pub last_open: Option<u64>,
    ignore_until: Option<Instant>,
    has_warned: bool,
}

impl OpenWatcher {
    /// Watches from now on. What the sidecar and its `check` have opened so far does not count.
    pub fn watch(&mut self, paths: BTreeSet<&Path>) {
        if paths.is_empty() {
            self.events = None;
            self.watches.clear();
        } else if let Err(error) = self.replace_watches(paths)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            warn!(
                "cannot use inotify ({error}), so an app that dies as it starts may go unnoticed; raise the node's \
                 fs.inotify limits"
            );
        }
    }

    fn replace_watches(&mut self, paths: BTreeSet<&Path>) -> io::Result<()> {
        let events = match self.events.take() {
            Some(events) => events,
            None => Inotify::init()?.into_event_stream(vec![0; BUFFER_BYTES])?,
        };
        let mut watches = self.events.insert(events).watches();
        for watch in std::mem::take(&mut self.watches) {
            // This fails for a file that was replaced, whose watch has gone with it.
            let _ = watches.remove(watch);
        }
        for path in paths.into_iter().take(MAX_WATCHES).flat_map(roots::reach) {
            let target = if path.is_dir() {
                VersionedFolder::new(&path).data_link()
            } else {
                path
            };
            match watches.add(target, WatchMask::OPEN) {
                Ok(watch) => _ = self.watches.insert(watch),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Ends at the first open of another start. It is safe to cancel.
    pub async fn opened(&mut self) {
        let Some(events) = &mut self.events else {
            return std::future::pending().await;
        };
        while let Ok(Some(event)) = events.try_next().await {
            let is_same_start = self.ignore_until.is_some_and(|time| Instant::now() < time);
            if self.watches.contains(&event.wd) && !is_same_start {
                self.last_open = Some(process::ticks());
                self.ignore_until = Some(Instant::now() + ONE_START);
                return;
            }
        }
        std::future::pending().await
    }
}
