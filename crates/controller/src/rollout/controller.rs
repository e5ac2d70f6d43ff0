//! Watches the rollouts and, while this replica leads, runs a [`Worker`] for each rollout.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use configurator_api::Key;
use configurator_cluster::{
    index::Index,
    k8s::events::Events,
    runtime::{admin, admin::Routes},
};
use futures::{StreamExt, stream::FuturesUnordered};
use http::StatusCode;
use kube::Client;
use prometheus_client::registry::Registry;
use tokio::sync::{Notify, watch};

use super::{
    cache,
    prometheus::Prometheus,
    worker::{Shared, Worker},
};

pub struct RolloutController {
    shared: Shared,
    /// For each namespace that has workers, what wakes them.
    changes: RefCell<BTreeMap<String, watch::Sender<()>>>,
    rollouts_changed: Notify,
    stale_reason: watch::Sender<Option<String>>,
}

impl RolloutController {
    /// `instance` is the name of this pod.
    pub fn new(
        client: Client,
        index: Rc<RefCell<Index>>,
        prometheus: Option<Prometheus>,
        instance: String,
    ) -> Self {
        let controller = Self {
            shared: Shared {
                events: Events::start(client.clone(), "configurator-controller", instance),
                client,
                prometheus,
                index,
                cache: RefCell::default(),
                metrics: Default::default(),
            },
            changes: RefCell::default(),
            rollouts_changed: Notify::new(),
            stale_reason: watch::Sender::default(),
        };
        controller.publish_readiness();
        controller
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.shared.metrics.register(registry);
    }

    /// Lays its own `/readyz` over `routes`, while one of its watches is down.
    pub fn routes<R: Routes>(&self, routes: R) -> impl Routes + use<R> {
        let stale_reason = self.stale_reason.subscribe();
        move |path: &str| match stale_reason.borrow().as_deref() {
            Some(reason) if path == "/readyz" => {
                Some(admin::text(StatusCode::SERVICE_UNAVAILABLE, reason))
            }
            _ => routes(path),
        }
    }

    /// Watches the rollouts and their Generics for ever. A standby does too, so that it takes over without a list.
    pub async fn observe(&self, namespace: Option<&str>) {
        let mut updates = cache::watch(&self.shared.client, namespace);
        while let Some(update) = updates.next().await {
            let changed_namespace = update.namespace().map(str::to_owned);
            self.shared.cache.borrow_mut().apply(update);
            self.rollouts_changed.notify_one();
            self.notice_change(changed_namespace.as_deref());
        }
    }

    /// To be called after each update of the index or the cache. `None` stands for all namespaces.
    pub fn notice_change(&self, namespace: Option<&str>) {
        self.wake_workers(namespace);
        self.publish_readiness();
    }

    /// Carries out every rollout, until the future is dropped.
    pub async fn lead(&self) {
        let mut running = BTreeSet::new();
        let mut workers = FuturesUnordered::new();
        loop {
            let keys = self.shared.cache.borrow().keys();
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

    fn publish_readiness(&self) {
        let reason = self.shared.stale_reason();
        self.shared.metrics.watches_up.set(reason.is_none().into());
        self.stale_reason.send_replace(reason);
    }
}
