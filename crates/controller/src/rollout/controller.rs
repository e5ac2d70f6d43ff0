//! Watches the rollouts and, while this replica leads, runs a [`Worker`] for each rollout.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use configurator_api::{ConfigRollout, Key, snapshot::SnapshotUpdate};
use configurator_cluster::{
    index::{Index, IndexUpdate},
    k8s::{ApiKind, FaultSlot, Query, events::Events, list_and_watch},
};
use futures::{StreamExt, stream::FuturesUnordered};
use kube::Client;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, watch};

use super::{
    metrics::Metrics,
    model::CheckedRollout,
    prometheus::Prometheus,
    worker::{Shared, Worker},
};

pub struct RolloutController {
    shared: Shared,
    /// For each namespace that has workers, what wakes them.
    changes: RefCell<BTreeMap<String, watch::Sender<()>>>,
    rollouts_changed: Notify,
    stale_cache: FaultSlot,
}

impl RolloutController {
    /// `instance` is the name of this pod.
    pub fn new(
        client: Client,
        index: Rc<RefCell<Index>>,
        prometheus: Option<Prometheus>,
        instance: String,
        registry: &mut Registry,
    ) -> Self {
        let controller = Self {
            shared: Shared {
                events: Events::start(client.clone(), "configurator-controller", instance),
                client,
                prometheus,
                index,
                departed_pods: RefCell::default(),
                rollouts: RefCell::default(),
                metrics: Metrics::new(registry),
            },
            changes: RefCell::default(),
            rollouts_changed: Notify::new(),
            stale_cache: FaultSlot::default(),
        };
        controller.publish_readiness();
        controller
    }

    /// Watches the rollouts for ever. A standby does too, so that it takes over without a list.
    pub async fn observe(&self, namespace: Option<&str>) {
        let query = Query::new(ApiKind::of::<ConfigRollout>(), namespace);
        let mut updates = list_and_watch(self.shared.client.clone(), query, |key, json| {
            CheckedRollout::from_json(key, json).map(Box::new)
        });
        while let Some(update) = updates.next().await {
            self.wake_workers(update.namespace());
            self.rollouts_changed.notify_one();
            self.shared.rollouts.borrow_mut().update(update);
            self.publish_readiness();
        }
    }

    /// Remembers how a pod was before an update of the index removes it. A standby does too.
    pub fn note_departure(&self, update: &IndexUpdate) {
        if let Some((uid, health)) = self.shared.index.borrow().departing_pod(update) {
            self.shared.departed_pods.borrow_mut().record(uid, health);
        }
    }

    /// Wakes what an update of the index concerns. That runs only when this task waits, after the update is applied.
    pub fn wake_for(&self, update: &IndexUpdate) {
        self.wake_workers(update.namespace());
        let may_bring_orphans = match update {
            IndexUpdate::Generics(SnapshotUpdate::Listed(_)) => true,
            IndexUpdate::Generics(SnapshotUpdate::Changed(_, Some(stored))) => stored.is_of_rollout,
            _ => false,
        };
        if may_bring_orphans {
            self.rollouts_changed.notify_one();
        }
    }

    /// Carries out every rollout, until the future is dropped.
    pub async fn lead(&self) {
        let mut running = BTreeSet::new();
        let mut workers = FuturesUnordered::new();
        loop {
            let keys = self.shared.cache().keys();
            for key in keys {
                if running.insert(key.clone()) {
                    workers.push(self.work(key));
                }
            }
            tokio::select! {
                Some(key) = workers.next() => {
                    running.remove(&key);
                    self.changes.borrow_mut().retain(|_namespace, sender| !sender.is_closed());
                }
                () = self.rollouts_changed.notified() => {}
            }
        }
    }

    async fn work(&self, key: Key) -> Key {
        let namespace = key.namespace.clone();
        let changes = self
            .changes
            .borrow_mut()
            .entry(namespace)
            .or_default()
            .subscribe();
        Worker::new(&self.shared, key.clone()).run(changes).await;
        key
    }

    fn wake_workers(&self, namespace: Option<&str>) {
        let changes = self.changes.borrow();
        let wake = |sender: &watch::Sender<()>| sender.send_replace(());
        match namespace {
            Some(namespace) => changes.get(namespace).into_iter().for_each(wake),
            None => changes.values().for_each(wake),
        }
    }

    pub fn publish_readiness(&self) {
        let cache = self.shared.cache();
        let reason = cache.stale_reason();
        self.shared.metrics.watches_up.set(reason.is_none().into());
        self.stale_cache.set_or_clear(reason);
    }
}
