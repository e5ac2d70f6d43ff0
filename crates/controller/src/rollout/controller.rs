//! Watches the rollouts and, while this replica leads, runs a [`Worker`] for each rollout.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use configurator_api::{ConfigRollout, Key, snapshot::SnapshotUpdate};
use configurator_cluster::{
    index::{Index, IndexChange, PodChange, StoredGeneric},
    k8s::{ApiKind, FaultSlot, Query, events::Events, list_and_watch},
};
use futures::{StreamExt, stream::FuturesUnordered};
use kube::Client;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, watch};

use super::{
    decide::{concerns_rivals, is_concerned_by_pod, takes_steps},
    metrics::Metrics,
    model::CheckedRollout,
    prometheus::Prometheus,
    worker::{Shared, Worker},
};

pub struct RolloutController {
    shared: Shared,
    /// For each rollout that has a worker, what wakes it.
    wakers: RefCell<BTreeMap<Key, watch::Sender<()>>>,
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
            wakers: RefCell::default(),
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
            self.wake_for_rollout(&update);
            self.rollouts_changed.notify_one();
            self.shared.rollouts.borrow_mut().update(update);
            self.publish_readiness();
        }
    }

    /// Comes after each change to the index, and wakes the workers that it concerns.
    pub fn notice(&self, change: &IndexChange) {
        match change {
            IndexChange::Nothing => {}
            IndexChange::Pod(change) => self.notice_pod(change),
            IndexChange::Generic { key, before } => self.notice_generic(key, before.as_deref()),
            IndexChange::Everything => {
                self.wake_all();
                self.rollouts_changed.notify_one();
            }
        }
        self.publish_readiness();
    }

    fn notice_pod(&self, change: &PodChange) {
        let index = self.shared.index.borrow();
        // A standby remembers them too.
        if let Some(pod) = change.departed_pod(&index) {
            let mut departed_pods = self.shared.departed_pods.borrow_mut();
            departed_pods.record(pod.uid, pod.health);
        }
        let before = change.before().map(|pod| pod.for_rollouts());
        let after = index.pod(&change.key).map(|pod| pod.for_rollouts());
        self.wake_where(&change.key.namespace, |rollout| {
            is_concerned_by_pod(rollout, before, after)
        });
    }

    fn notice_generic(&self, key: &Key, before: Option<&StoredGeneric>) {
        let index = self.shared.index.borrow();
        let [before, after] = [before, index.generic(key)].map(|stored| stored?.owned.as_deref());
        for owned in before.iter().chain(&after) {
            self.wake(&Key {
                namespace: key.namespace.clone(),
                name: owned.rollout.clone(),
            });
        }
        if before.map(|owned| &owned.generic) != after.map(|owned| &owned.generic) {
            self.wake_where(&key.namespace, takes_steps);
        }
        // It may be an orphan, which has no worker yet.
        if after.is_some() {
            self.rollouts_changed.notify_one();
        }
    }

    /// The workers run only when this task waits, after the update is applied.
    fn wake_for_rollout(&self, update: &SnapshotUpdate<Box<CheckedRollout>>) {
        let SnapshotUpdate::Changed(key, after) = update else {
            return self.wake_all();
        };
        self.wake(key);
        if concerns_rivals(self.shared.cache().rollout(key), after.as_deref()) {
            self.wake_where(&key.namespace, takes_steps);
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
                    self.wakers.borrow_mut().remove(&key);
                }
                () = self.rollouts_changed.notified() => {}
            }
        }
    }

    async fn work(&self, key: Key) -> Key {
        let (sender, changes) = watch::channel(());
        self.wakers.borrow_mut().insert(key.clone(), sender);
        Worker::new(&self.shared, key.clone()).run(changes).await;
        key
    }

    fn wake(&self, key: &Key) {
        if let Some(sender) = self.wakers.borrow().get(key) {
            sender.send_replace(());
        }
    }

    fn wake_where(&self, namespace: &str, is_concerned: impl Fn(&CheckedRollout) -> bool) {
        let rollouts = self.shared.rollouts.borrow();
        for (key, rollout) in rollouts.in_namespace(Some(namespace)) {
            if is_concerned(rollout) {
                self.wake(key);
            }
        }
    }

    fn wake_all(&self) {
        for sender in self.wakers.borrow().values() {
            sender.send_replace(());
        }
    }

    fn publish_readiness(&self) {
        let cache = self.shared.cache();
        let reason = cache.stale_reason();
        self.shared.metrics.watches_up.set(reason.is_none().into());
        self.stale_cache.set_or_clear(reason);
    }
}
