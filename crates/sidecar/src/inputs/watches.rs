//! One watch for each thing that is asked for, kept for as long as anybody asks.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use configurator_api::{Item, snapshot::SnapshotUpdate};
use configurator_cluster::k8s::{Query, list_and_watch};
use configurator_core::SourceCache;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::Client;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::spool::Spool;
use crate::local::follow_path;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Cluster(Query),
    Path(PathBuf),
}

type SnapshotReceiver = watch::Receiver<SourceCache>;

pub struct Watches {
    client: Option<Client>,
    spool: Spool,
    running: Mutex<BTreeMap<Topic, Weak<SnapshotReceiver>>>,
}

/// The watch ends when its last subscription is dropped.
pub struct Subscription {
    pub snapshot: SnapshotReceiver,
    _keep_alive: Arc<SnapshotReceiver>,
}

impl Watches {
    pub fn new(client: Option<Client>, spool: Spool) -> Self {
        Self {
            client,
            spool,
            running: Mutex::default(),
        }
    }

    pub fn subscribe(&self, topic: &Topic) -> Subscription {
        let mut running = self.running.lock();
        running.retain(|_, watch| watch.strong_count() > 0);
        let watch = match running.get(topic).and_then(Weak::upgrade) {
            Some(watch) => watch,
            None => Arc::new(spawn_watch(self.updates(topic))),
        };
        running.insert(topic.clone(), Arc::downgrade(&watch));
        Subscription {
            snapshot: SnapshotReceiver::clone(&watch),
            _keep_alive: watch,
        }
    }

    /// Has all who ask for `topic` read this snapshot, in place of a watch of ours.
    pub fn supply(&self, topic: Topic, snapshot: SnapshotReceiver) -> Subscription {
        let supplied = Arc::new(snapshot.clone());
        let mut running = self.running.lock();
        running.insert(topic, Arc::downgrade(&supplied));
        Subscription {
            snapshot,
            _keep_alive: supplied,
        }
    }

    /// The kind of each watch on the cluster, and whether it is up.
    pub fn health(&self) -> Vec<(String, bool)> {
        let running = self.running.lock();
        let mut health = Vec::new();
        for (topic, watch) in running.iter() {
            if let Topic::Cluster(query) = topic
                && let Some(watch) = watch.upgrade()
            {
                health.push((query.kind.name.clone(), watch.borrow().is_up()));
            }
        }
        health
    }

    fn updates(&self, topic: &Topic) -> BoxStream<'static, SnapshotUpdate<Arc<Item>>> {
        match (topic, &self.client) {
            (Topic::Path(path), _) => follow_path(path.clone()),
            (Topic::Cluster(query), Some(client)) => {
                let kind = query.kind.clone();
                let spool = self.spool.for_kind(&kind.name);
                list_and_watch(client.clone(), query.clone(), move |_, json| {
                    let item = Item::from_json(&kind.api_version, &kind.name, json);
                    Some(Arc::new(spool.store_data(item)))
                })
            }
            (Topic::Cluster(query), None) => {
                let error = format!("cannot watch {query}: with --generics there is no cluster");
                stream::iter([SnapshotUpdate::Down(error)])
                    .chain(stream::pending())
                    .boxed()
            }
        }
    }
}

/// Keeps a snapshot of the updates for as long as anybody holds the receiver.
fn spawn_watch(updates: BoxStream<'static, SnapshotUpdate<Arc<Item>>>) -> SnapshotReceiver {
    let (sender, receiver) = watch::channel(SourceCache::default());
    tokio::spawn(async move {
        let mut updates = std::pin::pin!(updates.take_until(sender.closed()));
        while let Some(update) = updates.next().await {
            sender.send_modify(|snapshot| snapshot.update(update));
        }
    });
    receiver
}
