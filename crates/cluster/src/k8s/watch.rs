//! Lists a query and then watches it, for ever.
//!
//! Every failure is followed by a new list, and only that list ends it. The server that comes back may have been
//! restored from a backup, and then no resource version from before means anything.
//!
//! kube's `watcher` is not used: its lists have no timeout, it retries a silent connection without a word, it resumes
//! from its old version after an outage, and it decodes a page whole, so that one odd object fails the list.

use std::{mem, time::Duration};

use configurator_api::{Key, snapshot::SnapshotUpdate};
use futures::{StreamExt, stream::BoxStream};
use kube::Client;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, info, warn};

use super::{
    backoff::ApiBackoff,
    collection::{Collection, WatchError, WatchStream},
    error::{explain_error, retry_after},
    fault::FaultSlot,
    heartbeat::{MAX_WATCH_OVERRUN, any_heartbeat},
    query::Query,
    timeout::is_timeout,
};

/// A watch that fails sooner has never worked, as when the role lacks `watch`. It keeps backing off.
pub const MIN_HEALTHY_DURATION: Duration = Duration::from_secs(10);
/// The server's clock may run a little faster than ours.
const CLOCK_TOLERANCE: Duration = Duration::from_millis(100);

/// Follows `query`, holding on only to what `decode` makes of each object's JSON. The stream never ends.
///
/// An object for which `decode` gives `None` counts as absent.
pub fn list_and_watch<T, F>(
    client: Client,
    query: Query,
    decode: F,
) -> BoxStream<'static, SnapshotUpdate<T>>
where
    T: Send + 'static,
    F: FnMut(&Key, &str) -> Option<T> + Send + 'static,
{
    let watcher = Watcher {
        collection: Collection::new(client, query),
        decode,
        step: Step::List,
        version: String::new(),
        listed_at: Instant::now(),
        backoff: ApiBackoff::default(),
        logged_error: None,
        fault: FaultSlot::default(),
    };
    futures::stream::unfold(watcher, async |mut watcher| {
        let update = watcher.next_update().await;
        Some((update, watcher))
    })
    .boxed()
}

struct Watcher<F> {
    collection: Collection,
    decode: F,
    step: Step,
    /// The resource version up to which the consumer has been told everything.
    version: String,
    listed_at: Instant,
    backoff: ApiBackoff,
    /// The error that was last logged, until the watch is back.
    logged_error: Option<String>,
    fault: FaultSlot,
}

/// What the watcher does next.
enum Step {
    WaitUntil(Instant),
    List,
    CheckVersion,
    Open,
    Read(WatchStream),
}

impl<T, F: FnMut(&Key, &str) -> Option<T>> Watcher<F> {
    async fn next_update(&mut self) -> SnapshotUpdate<T> {
        loop {
            match self.take_step().await {
                Ok(Some(update)) => return update,
                Ok(None) => {}
                Err(WatchError::Unmonitored) => self.step = Step::CheckVersion,
                Err(error) if self.is_routine_expiry(&error) => self.step = Step::List,
                Err(error) => return self.fail(&error),
            }
        }
    }

    async fn take_step(&mut self) -> Result<Option<SnapshotUpdate<T>>, WatchError> {
        match mem::replace(&mut self.step, Step::List) {
            Step::WaitUntil(time) => sleep_until(time).await,
            Step::List => return self.list().await.map(Some),
            Step::CheckVersion => {
                self.collection.check_version(&self.version).await?;
                self.step = Step::Open;
            }
            Step::Open => self.open().await?,
            Step::Read(watch) => return self.read(watch).await,
        }
        Ok(None)
    }

    async fn list(&mut self) -> Result<SnapshotUpdate<T>, WatchError> {
        let listed = self.collection.list(&mut self.decode).await;
        self.listed_at = Instant::now();
        let (objects, version) = listed?;
        self.version = version;
        self.step = Step::Open;
        Ok(SnapshotUpdate::Listed(objects))
    }

    async fn open(&mut self) -> Result<(), WatchError> {
        self.step = Step::Read(self.collection.watch(&self.version).await?);
        self.fault.clear();
        if self.logged_error.take().is_some() {
            info!("watching {} again", self.collection.query);
        }
        Ok(())
    }

    async fn read(
        &mut self,
        mut watch: WatchStream,
    ) -> Result<Option<SnapshotUpdate<T>>, WatchError> {
        let event = watch.next(&mut self.decode).await;
        let age = watch.requested_at.elapsed();
        if age >= MIN_HEALTHY_DURATION {
            self.backoff.reset();
        }
        let Some(event) = event? else {
            self.step = step_after_watch_ended(age, watch.monitor.duration)?;
            if let Step::Open = self.step {
                watch.monitor.record_end_on_time();
            }
            return Ok(None);
        };
        self.version = event.version;
        self.step = Step::Read(watch);
        Ok(event.update)
    }

    /// 410 says that our version is too old to go on from. That is no fault, unless we have only just listed.
    fn is_routine_expiry(&self, error: &WatchError) -> bool {
        error.has_status(&[410]) && self.listed_at.elapsed() >= MIN_HEALTHY_DURATION
    }

    fn fail(&mut self, error: &WatchError) -> SnapshotUpdate<T> {
        let is_silence = match error {
            WatchError::Call(error) => is_timeout(error),
            other => matches!(other, WatchError::Silent),
        };
        if is_silence {
            self.collection.retire_connection();
        }
        let query = &self.collection.query;
        let (reason, retry_after) = match error {
            WatchError::Call(error) => (
                explain_error(error, &query.kind, "list, watch"),
                retry_after(error),
            ),
            other => (other.to_string(), None),
        };
        let delay = self.backoff.next_delay(retry_after);
        self.step = Step::WaitUntil(Instant::now() + delay);

        let message = format!("cannot watch {query}: {reason}");
        if self.logged_error.as_ref() == Some(&message) {
            debug!(retry_in = ?delay, "{message}");
        } else {
            warn!("{message}");
            self.logged_error = Some(message.clone());
        }
        self.report_fault(error, &message);
        SnapshotUpdate::Down(message)
    }

    fn report_fault(&self, error: &WatchError, message: &str) {
        if error.has_status(&[404]) {
            // A kind that is not installed has no objects that we could miss.
            self.fault.clear();
        } else if error.has_status(&[400, 401, 403]) || any_heartbeat() {
            self.fault.set_with_server_up(message);
        } else {
            self.fault.set(message);
        }
    }
}

fn step_after_watch_ended(age: Duration, duration: Duration) -> Result<Step, WatchError> {
    if age < MIN_HEALTHY_DURATION {
        return Err(WatchError::Disconnected);
    }
    let ended_on_time = (duration - CLOCK_TOLERANCE..duration + MAX_WATCH_OVERRUN).contains(&age);
    if ended_on_time {
        return Ok(Step::Open);
    }
    // A load balancer may cut idle connections all day, so a list would cost too much. But it may also have switched
    // to another server.
    Ok(Step::CheckVersion)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_watch_that_ends_on_time_is_renewed_without_a_further_request() {
        let after =
            |seconds| step_after_watch_ended(Duration::from_secs(seconds), Duration::from_secs(45));
        assert!(matches!(after(1), Err(WatchError::Disconnected)));
        assert!(matches!(after(20), Ok(Step::CheckVersion)));
        assert!(matches!(after(45), Ok(Step::Open)));
        assert!(matches!(after(300), Ok(Step::CheckVersion)));
    }
}
