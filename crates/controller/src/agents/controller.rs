//! While this replica leads, looks after each pod whose agent has died before an undo.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc, time::Duration};

use configurator_api::{Key, agent, status::EndedAgent};
use configurator_cluster::{
    agent::{Succession, Token, start_successor},
    index::{Index, IndexChange},
    k8s::{
        ApiBackoff, ApiKind,
        events::{Events, Severity, object_reference},
    },
    runtime::admin::register,
};
use futures::{StreamExt, future::join, stream::FuturesUnordered};
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::{sync::watch, time::sleep};
use tracing::{info, warn};

use super::pace::{MAX_SUCCESSORS, delay_after};
use crate::FIELD_MANAGER;

/// While an app is down, its pod is read at most this often.
const MIN_READ_INTERVAL: Duration = Duration::from_secs(1);

pub struct AgentController {
    client: Client,
    index: Rc<RefCell<Index>>,
    /// Where it may start successors.
    namespaces: Vec<String>,
    events: Events,
    /// Fires when a pod with an ended agent changes.
    changes: watch::Sender<()>,
    /// Not by `namespace`, which Prometheus gives to the controller's own pod.
    dead_agents: Family<[(&'static str, String); 1], Gauge>,
    successors: Counter,
}

/// An undo that a pod's dead agent owes.
#[derive(PartialEq)]
struct Debt {
    pod: Key,
    pod_uid: String,
    agent: EndedAgent,
}

impl AgentController {
    /// `instance` is the name of this pod.
    pub fn new(
        client: Client,
        index: Rc<RefCell<Index>>,
        namespaces: Vec<String>,
        instance: String,
        registry: &mut Registry,
    ) -> Self {
        Self {
            events: Events::start(client.clone(), FIELD_MANAGER, instance),
            client,
            index,
            namespaces,
            changes: watch::Sender::default(),
            dead_agents: register(
                registry,
                "controller_dead_agents",
                "Pods whose agent has died before an undo",
            ),
            successors: register(
                registry,
                "controller_agents_started",
                "Agents that were started in place of dead ones",
            ),
        }
    }

    /// Comes after each change to the index.
    pub fn notice(&self, change: &IndexChange) {
        let index = self.index.borrow();
        if !change.may_concern_ended_agent(&index) {
            return;
        }
        self.dead_agents.clear();
        for key in index.pods_with_dead_agent() {
            let labels = [("pod_namespace", key.namespace.clone())];
            self.dead_agents.get_or_create(&labels).inc();
        }
        self.changes.send_replace(());
    }

    /// Starts successors until the future is dropped.
    pub async fn lead(&self) {
        let mut changes = self.changes.subscribe();
        let mut watched = BTreeSet::new();
        let mut workers = FuturesUnordered::new();
        loop {
            for key in self.index.borrow().pods_with_dead_agent() {
                if self.namespaces.contains(&key.namespace) && watched.insert(key.clone()) {
                    workers.push(self.look_after(key.clone()));
                }
            }
            tokio::select! {
                Some(key) = workers.next() => {
                    watched.remove(&key);
                }
                _ = changes.changed() => {}
            }
        }
    }

    /// Ends when the pod's undo is owed no more, or a successor has taken it over.
    async fn look_after(&self, key: Key) -> Key {
        while let Some(debt) = self.debt_of(&key) {
            if debt.agent.needs_successor() {
                self.replace_in_time(&debt).await;
            }
            self.change_of(&debt).await;
        }
        key
    }

    fn debt_of(&self, key: &Key) -> Option<Debt> {
        let index = self.index.borrow();
        let (pod_uid, agent) = index.dead_agent(key)?;
        Some(Debt {
            pod: key.clone(),
            pod_uid: pod_uid.to_owned(),
            agent: agent.clone(),
        })
    }

    async fn change_of(&self, debt: &Debt) {
        let mut changes = self.changes.subscribe();
        while self.debt_of(&debt.pod).as_ref() == Some(debt) {
            // It cannot fail, since we hold the sender.
            let _ = changes.changed().await;
        }
    }

    /// Waits for `event`. False if the debt changes first.
    async fn stands_until(&self, debt: &Debt, event: impl Future) -> bool {
        tokio::select! {
            biased;
            () = self.change_of(debt) => false,
            _ = event => true,
        }
    }

    async fn replace_in_time(&self, debt: &Debt) {
        let Some(delay) = delay_after(debt.agent.successors_tried) else {
            let message = format!(
                "no more agents are started after {MAX_SUCCESSORS} have failed; run `configurator status`"
            );
            self.announce(debt, Severity::Warning, "ReattachGivenUp", &message);
            return;
        };
        if self.stands_until(debt, sleep(delay)).await {
            self.replace(debt).await;
        }
    }

    async fn replace(&self, debt: &Debt) {
        let mut changes = self.changes.subscribe();
        let mut backoff = ApiBackoff::default();
        loop {
            let tries_again = match start_successor(&self.client, &debt.pod, Token::Keep).await {
                Ok(Succession::Started(number)) => {
                    let name = agent::name_of(number);
                    let message =
                        format!("started {name}, since the last agent died before an undo");
                    self.announce(debt, Severity::Normal, "Reattached", &message);
                    self.successors.inc();
                    false
                }
                Ok(Succession::AlreadyLive(_) | Succession::NotNeeded) => false,
                Ok(Succession::AppNotRunning) => {
                    let next_change = join(changes.changed(), sleep(MIN_READ_INTERVAL));
                    self.stands_until(debt, next_change).await
                }
                Err(error) => {
                    let delay = backoff.next_delay(None);
                    // A missing RBAC rule fails every try, so say it ever more rarely.
                    if backoff.failures().is_power_of_two() {
                        self.announce(
                            debt,
                            Severity::Warning,
                            "ReattachFailed",
                            &error.to_string(),
                        );
                    }
                    self.stands_until(debt, sleep(delay)).await
                }
            };
            if !tries_again {
                return;
            }
        }
    }

    /// In the log, and as an Event of the pod.
    fn announce(&self, debt: &Debt, severity: Severity, reason: &'static str, message: &str) {
        match severity {
            Severity::Normal => info!("{}: {message}", debt.pod),
            Severity::Warning => warn!("{}: {message}", debt.pod),
        }
        let pod = object_reference(ApiKind::of::<Pod>(), debt.pod.clone(), &debt.pod_uid);
        self.events.record(pod, severity, reason, message);
    }
}
