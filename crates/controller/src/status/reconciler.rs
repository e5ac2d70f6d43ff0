//! While this replica leads, writes each status that is out of date.

use std::{cell::RefCell, convert::Infallible, pin::pin, rc::Rc, sync::Arc, time::Duration};

use configurator_api as api;
use configurator_api::{Key, status::GenericStatus};
use configurator_cluster::{
    index::{Index, IndexChange, Tallies},
    k8s::{ApiBackoff, CallError, Objects},
};
use configurator_util::time::time_until;
use futures::StreamExt;
use jiff::Timestamp;
use kube::{
    Client, ResourceExt,
    api::DynamicObject,
    runtime::{self, controller::Action},
};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, Semaphore},
    time::{Instant, sleep_until},
};
use tracing::{debug, info, warn};

use super::{
    cleanup::deletion_time,
    health::{ControllerHealth, StatusWrite},
    queue::ReconcileQueue,
};
use crate::FIELD_MANAGER;

/// The least time between two writes to one Generic. Each write is sent on to every sidecar of its namespace.
const MIN_WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// A rollout's Generics change with every pod for as long as it runs, and may name hundreds. At one write a second,
/// their traffic would grow with the square of the fleet. The rollout's own status has the live counts.
const ROLLOUT_INTERVAL_PER_SIDECAR: Duration = Duration::from_millis(100);
/// After an expiry, pods get this long to report their undo. Saying sooner that they have not would cost a write.
const TIME_TO_UNDO: Duration = Duration::from_secs(1);
const MAX_CONCURRENT_WRITES: usize = 8;
/// Timers are on the monotonic clock, and expiry is on the wall clock, which can jump.
const MAX_CLEANUP_WAIT: Duration = Duration::from_secs(600);

pub struct StatusController {
    client: Client,
    index: Rc<RefCell<Index>>,
    tallies: RefCell<Tallies>,
    index_changed: Notify,
    queue: RefCell<ReconcileQueue>,
    write_permits: Semaphore,
    backoff: RefCell<ApiBackoff>,
    health: ControllerHealth,
    delete_expired_after: Option<Duration>,
}

/// The body of a merge patch of a Generic's status.
struct StatusPatch {
    /// It keeps a late write off a namesake, and off what a new leader has written since.
    resource_version: String,
    status: GenericStatus,
}

impl StatusPatch {
    /// A merge patch keeps any key that it does not name, so an absent field is sent as null.
    fn to_json(&self) -> Value {
        let mut patch = json!({"status": self.status});
        patch["metadata"] = json!({"resourceVersion": self.resource_version});
        patch["status"]["unreported"] = json!(self.status.unreported);
        patch
    }
}

impl StatusController {
    pub fn new(
        client: Client,
        index: Rc<RefCell<Index>>,
        delete_expired_after: Option<Duration>,
        registry: &mut Registry,
    ) -> Self {
        let health = ControllerHealth::new(registry);
        health.observe(&index.borrow());
        Self {
            client,
            index,
            tallies: RefCell::default(),
            index_changed: Notify::new(),
            queue: RefCell::new(ReconcileQueue::new()),
            write_permits: Semaphore::new(MAX_CONCURRENT_WRITES),
            backoff: RefCell::default(),
            health,
            delete_expired_after,
        }
    }

    /// Comes after each change to the index, and queues the Generics that it concerns.
    pub fn notice(&self, change: &IndexChange) {
        let index = self.index.borrow();
        self.queue.borrow_mut().track(change, &index);
        self.health.observe(&index);
        let affected = self
            .tallies
            .borrow_mut()
            .update(change, &index, Timestamp::now());
        self.enqueue(&affected);
    }

    /// Keeps every status up to date, until the future is dropped.
    pub async fn lead(&self) {
        let _leader = self.health.mark_leader();
        let store = self.queue.borrow().store();
        let requests = self.queue.borrow_mut().open();
        self.enqueue(&self.index.borrow().generic_keys(None));

        let mut reconciles = pin!(runtime::applier(
            |generic, _context| Box::pin(self.reconcile(key_of(&generic))),
            |_generic, error, _context| self.error_policy(error),
            Arc::new(()),
            store,
            requests.map(Ok::<_, Infallible>),
            runtime::Config::default(),
        ));
        // The results need no handling, since each failure has been through `error_policy`.
        while reconciles.next().await.is_some() {}
    }

    fn enqueue(&self, keys: &[Key]) {
        for key in keys {
            self.queue.borrow().push(key);
        }
        if !keys.is_empty() {
            self.index_changed.notify_waiters();
        }
    }

    async fn reconcile(&self, key: Key) -> Result<Action, CallError> {
        let permit = self.write_permits.acquire().await;
        let next = match self.time_to_expiry(&key) {
            Some(wait) => Action::requeue((wait + TIME_TO_UNDO).min(MAX_CLEANUP_WAIT)),
            None => self.clean_up(&key).await,
        };
        let Some(patch) = self.needed_patch(&key) else {
            return Ok(next);
        };
        let next_write_at = Instant::now() + self.write_interval(&key);
        let written = self.write(&key, &patch).await;
        drop(permit);

        // The first change after a quiet time goes out at once. Those that follow wait for this reconcile to end, and
        // go as one. A pipeline waits for Ready, so a change to Ready does not wait out the interval.
        tokio::select! {
            () = sleep_until(next_write_at) => {}
            () = self.becomes_ready(&key, &patch), if !patch.status.is_ready() => {}
        }
        written?;
        Ok(next)
    }

    fn write_interval(&self, key: &Key) -> Duration {
        let index = self.index.borrow();
        match index.generic(key) {
            Some(stored) if stored.is_of_rollout => {
                let sidecars = index.pods(Some(&key.namespace)).count();
                MIN_WRITE_INTERVAL.max(ROLLOUT_INTERVAL_PER_SIDECAR.mul_f64(sidecars as f64))
            }
            _ => MIN_WRITE_INTERVAL,
        }
    }

    /// No watch tells of an expiry if the pods' sidecars are down.
    fn time_to_expiry(&self, key: &Key) -> Option<Duration> {
        let index = self.index.borrow();
        let expiry = index.generic(key)?.generic.expiry.clone().ok()??;
        (expiry > Timestamp::now()).then(|| time_until(expiry))
    }

    /// Deletes the Generic if its time has come, or else tells when to look again.
    async fn clean_up(&self, key: &Key) -> Action {
        let now = Timestamp::now();
        let Some((due, uid, version)) = self.planned_deletion(key, now) else {
            return Action::await_change();
        };
        if due > now {
            return Action::requeue(time_until(due).min(MAX_CLEANUP_WAIT));
        }
        // The precondition spares a Generic that has just been extended or set again.
        let generics = self.generics_in(&key.namespace);
        match generics.delete(&key.name, &uid, Some(&version)).await {
            Ok(()) => info!("deleted {key}, which has expired"),
            Err(error) if error.is_stale() => {}
            Err(error) => {
                warn!("cannot delete {key}, which has expired: {}", error.reason());
                return Action::requeue(MAX_CLEANUP_WAIT);
            }
        }
        Action::await_change()
    }

    /// When the Generic is to be deleted, and the uid and resourceVersion that this was decided from.
    fn planned_deletion(&self, key: &Key, now: Timestamp) -> Option<(Timestamp, String, String)> {
        let keep_for = self.delete_expired_after?;
        let index = self.index.borrow();
        if index.stale_reason().is_some() {
            return None;
        }
        let stored = index.generic(key)?;
        let mut tallies = self.tallies.borrow_mut();
        let tally = tallies.get(key, &index, now)?;
        let due = deletion_time(&stored.generic, &tally, keep_for, now)?;
        Some((
            due,
            stored.generic.uid.clone(),
            stored.resource_version.clone(),
        ))
    }

    fn generics_in(&self, namespace: &str) -> Objects {
        Objects::new(&self.client, api::generics(), Some(namespace))
            .field_manager(FIELD_MANAGER)
            .metadata_only()
    }

    /// `None` if the status is up to date, or if the index is too stale to say what it should be.
    fn needed_patch(&self, key: &Key) -> Option<StatusPatch> {
        let index = self.index.borrow();
        if index.stale_reason().is_some() {
            return None;
        }
        let stored = index.generic(key)?;
        let now = Timestamp::now();
        let mut tallies = self.tallies.borrow_mut();
        let tally = tallies.get(key, &index, now)?;
        let status = stored.status.next(&stored.generic, &tally, now);
        if status == stored.status {
            return None;
        }
        Some(StatusPatch {
            resource_version: stored.resource_version.clone(),
            status,
        })
    }

    /// Ends when the watch has brought the last write back, and the next one would say Ready.
    async fn becomes_ready(&self, key: &Key, last: &StatusPatch) {
        loop {
            if let Some(next) = self.needed_patch(key)
                && next.resource_version != last.resource_version
                && next.status.is_ready()
            {
                return;
            }
            self.index_changed.notified().await;
        }
    }

    async fn write(&self, key: &Key, patch: &StatusPatch) -> Result<(), CallError> {
        let generics = self.generics_in(&key.namespace);
        match generics.patch_status(&key.name, &patch.to_json()).await {
            Ok(_) => {
                debug!("wrote the status of {key}");
                self.health.count(StatusWrite::Ok);
            }
            // The Generic has changed or gone meanwhile, and the watch is about to say so.
            Err(error) if error.is_stale() => self.health.count(StatusWrite::Stale),
            Err(error) => return Err(error),
        }
        self.backoff.borrow_mut().reset();
        Ok(())
    }

    fn error_policy(&self, error: &CallError) -> Action {
        self.health.count(StatusWrite::Error);
        let mut backoff = self.backoff.borrow_mut();
        let delay = backoff.next_delay(error.retry_after());

        // A missing RBAC rule fails every write, so log ever more rarely.
        if backoff.failures().is_power_of_two() {
            warn!("{error}");
        }
        Action::requeue(delay)
    }
}

fn key_of(object: &DynamicObject) -> Key {
    Key {
        namespace: object.namespace().unwrap_or_default(),
        name: object.name_any(),
    }
}
