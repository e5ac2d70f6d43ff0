//! Tells when local files may have changed: at once by inotify, and by a slow poll for what that cannot see, such as a
//! network file system or a link that is turned far up the path.

use std::{collections::BTreeMap, io, path::PathBuf, sync::Arc, time::Duration};

use futures::{Stream, stream};
use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};
use tracing::warn;

use super::{
    scan::Scan,
    walk::{DATA_LINK, Depth},
    watcher::{Activity, FileKey, Watcher},
};

/// How long the files must be left alone before they are read, and how long to wait for that at most.
struct Debounce {
    quiet: Duration,
    max: Duration,
}

/// Editors and `cp` take several steps.
const AFTER_EDIT: Debounce = Debounce {
    quiet: Duration::from_millis(25),
    max: Duration::from_secs(1),
};
/// A file that is still open may be half written, or its writer may never close it.
const WHILE_OPEN: Debounce = Debounce {
    quiet: Duration::from_secs(2),
    max: Duration::from_secs(5),
};
const POLL_INTERVAL: Duration = Duration::from_secs(5);
const POLL_INTERVAL_WITHOUT_INOTIFY: Duration = Duration::from_secs(1);
/// Added to the interval, so that polling a large folder takes no larger a share of the CPU.
const POLL_INTERVAL_PER_ENTRY: Duration = Duration::from_millis(1);

pub struct Notifier {
    paths: Arc<[PathBuf]>,
    depth: Depth,
    /// Whether it tells of the kubelet's update without waiting for the events that follow.
    is_prompt: bool,
    /// `None` if the node has run out of inotify instances or watches.
    watcher: Option<Watcher>,
    /// How the files were just before they were last read. `None` until the first time.
    baseline: Option<Scan>,
}

impl Notifier {
    /// Watches files, and the files directly in folders. They need not exist yet.
    pub fn new(paths: Vec<PathBuf>) -> Self {
        Self::with_depth(paths, Depth::TopLevel)
    }

    /// Watches a file, or a whole folder. Another container may see the kubelet's update too, and reload the app for it.
    pub fn for_copy_of(base: PathBuf) -> Self {
        let depth = if base.is_dir() {
            Depth::Recursive
        } else {
            Depth::TopLevel
        };
        Self {
            is_prompt: true,
            ..Self::with_depth(vec![base], depth)
        }
    }

    pub(super) fn with_depth(paths: Vec<PathBuf>, depth: Depth) -> Self {
        Self {
            paths: paths.into(),
            depth,
            is_prompt: false,
            watcher: Watcher::new().inspect_err(warn_of_polling).ok(),
            baseline: None,
        }
    }

    /// Yields at once, and then whenever it is time to read the files again.
    pub fn changes(self) -> impl Stream<Item = ()> {
        stream::unfold(self, |mut notifier| async {
            if let Some(baseline) = notifier.baseline.take() {
                notifier.wait_for_change(&baseline).await;
            }
            notifier.rewatch().await;
            Some(((), notifier))
        })
    }

    async fn wait_for_change(&mut self, baseline: &Scan) {
        loop {
            let interval = self.poll_interval(baseline);
            if let Some(event) = self.event_within(interval).await {
                return self.debounce(event).await;
            }
            if self.scan().await.fingerprint() != baseline.fingerprint() {
                return;
            }
        }
    }

    async fn debounce(&mut self, mut event: (FileKey, Activity)) {
        let started = Instant::now();
        let mut latest_by_file = BTreeMap::new();
        loop {
            let (file, activity) = event;
            let (_watch, name) = &file;
            if self.is_prompt && name.as_ref().is_some_and(|name| name == DATA_LINK) {
                return;
            }
            latest_by_file.insert(file, activity);
            // A file that is always open, such as a log, must not delay an edit of another.
            let is_any_done = latest_by_file.values().any(|&last| last == Activity::Done);
            let debounce = if is_any_done { AFTER_EDIT } else { WHILE_OPEN };
            if started.elapsed() >= debounce.max {
                return;
            }
            match self.event_within(debounce.quiet).await {
                Some(next) => event = next,
                None => return,
            }
        }
    }

    async fn event_within(&mut self, limit: Duration) -> Option<(FileKey, Activity)> {
        let Some(watcher) = &mut self.watcher else {
            sleep(limit).await;
            return None;
        };
        match timeout(limit, watcher.next_event()).await.ok()? {
            Ok(event) => Some(event),
            Err(error) => {
                warn_of_polling(&error);
                self.watcher = None;
                None
            }
        }
    }

    /// This comes before each read, so that no change after the read goes unseen.
    async fn rewatch(&mut self) {
        let mut scan = self.scan().await;
        let interests = std::mem::take(&mut scan.interests);
        self.baseline = Some(scan);
        let Some(mut watcher) = self.watcher.take() else {
            return;
        };
        let watch = move || watcher.watch_only(interests).map(|()| watcher);
        match self.on_volume(watch).await {
            Some(Ok(watcher)) => self.watcher = Some(watcher),
            Some(Err(error)) => warn_of_polling(&error),
            None => {}
        }
    }

    async fn scan(&self) -> Scan {
        let paths = Arc::clone(&self.paths);
        let depth = self.depth;
        let scan = self.on_volume(move || Scan::of(&paths, depth)).await;
        scan.unwrap_or_default()
    }

    /// Does work that waits for the files' volume. `None` if it was cancelled.
    async fn on_volume<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Option<T> {
        match self.depth {
            // Every sidecar polls its config, which is not worth the memory of another thread.
            Depth::TopLevel => Some(work()),
            Depth::Recursive => spawn_blocking(work).await.ok(),
        }
    }

    fn poll_interval(&self, baseline: &Scan) -> Duration {
        let base = match self.watcher {
            Some(_) => POLL_INTERVAL,
            None => POLL_INTERVAL_WITHOUT_INOTIFY,
        };
        base + POLL_INTERVAL_PER_ENTRY * baseline.entries
    }
}

fn warn_of_polling(error: &io::Error) {
    warn!(
        "cannot use inotify ({error}), so files are read every {POLL_INTERVAL_WITHOUT_INOTIFY:?}; raise the node's fs.inotify limits"
    );
}
