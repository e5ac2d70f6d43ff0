//! Keeps one service subscribed to the sources that its config names.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use configurator_cluster::k8s::{ApiKind, Query};
use configurator_config::{Namespaces, Origin, Service, Which};
use configurator_core::{SourceCache, SourceObjects};
use futures::future::select_all;

use super::watches::{Subscription, Topic, Watches};

#[derive(Default)]
pub struct Sources(BTreeMap<Origin, WatchedSource>);

struct WatchedSource {
    /// A source that lists several namespaces has a watch for each.
    subscriptions: Vec<Subscription>,
    /// What the subscriptions held when they were last read.
    cache: Arc<SourceCache>,
}

impl Sources {
    /// Starts and stops watches so that those of these configs run, and leaves the others undisturbed.
    pub fn subscribe(&mut self, services: [&Service; 2], own_namespace: &str, watches: &Watches) {
        let sources = services.iter().flat_map(|service| service.sources.values());
        let wanted: BTreeSet<&Origin> = sources.map(|source| &source.origin).collect();
        for &origin in &wanted {
            if !self.0.contains_key(origin) {
                let source = WatchedSource::new(origin, own_namespace, watches);
                self.0.insert(origin.clone(), source);
            }
        }
        self.0.retain(|origin, _| wanted.contains(origin));
    }

    pub fn have_answered(&self) -> bool {
        self.subscriptions()
            .all(|subscription| subscription.snapshot.borrow().has_answered())
    }

    pub async fn changed(&self) {
        let mut receivers: Vec<_> = self
            .subscriptions()
            .map(|subscription| subscription.snapshot.clone())
            .collect();
        if receivers.is_empty() {
            return std::future::pending().await;
        }
        let changes = receivers
            .iter_mut()
            .map(|receiver| Box::pin(receiver.changed()));
        let _first = select_all(changes).await;
    }

    /// Copies only the sources that have changed since the last call.
    pub fn read(&mut self) -> BTreeMap<Origin, Arc<SourceCache>> {
        let mut caches = BTreeMap::new();
        for (origin, source) in &mut self.0 {
            if source.has_changed() {
                source.cache = Arc::new(read(&mut source.subscriptions));
            }
            caches.insert(origin.clone(), Arc::clone(&source.cache));
        }
        caches
    }

    fn subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.0.values().flat_map(|source| &source.subscriptions)
    }
}

impl WatchedSource {
    fn new(origin: &Origin, own_namespace: &str, watches: &Watches) -> Self {
        let topics = topics(origin, own_namespace);
        let mut subscriptions: Vec<_> = topics
            .iter()
            .map(|topic| watches.subscribe(topic))
            .collect();
        Self {
            cache: Arc::new(read(&mut subscriptions)),
            subscriptions,
        }
    }

    fn has_changed(&self) -> bool {
        self.subscriptions
            .iter()
            .any(|subscription| subscription.snapshot.has_changed().unwrap_or(false))
    }
}

fn read(subscriptions: &mut [Subscription]) -> SourceCache {
    let mut lists = Vec::new();
    let mut is_complete = true;
    let mut error = None;
    for subscription in subscriptions {
        let snapshot = subscription.snapshot.borrow_and_update();
        match &snapshot.objects {
            Some(listed) => lists.push(listed.clone()),
            None => is_complete = false,
        }
        error = error.or_else(|| snapshot.error.clone());
    }
    // In this order they stay shared with the watches' lists.
    lists.sort_by(|one, other| one.keys().next().cmp(&other.keys().next()));
    let mut objects = SourceObjects::new();
    for list in &lists {
        objects.append(list);
    }
    SourceCache {
        // Without one of its namespaces it would be half a list.
        objects: is_complete.then_some(objects),
        error,
    }
}

pub fn topics(origin: &Origin, own_namespace: &str) -> Vec<Topic> {
    let (api_version, kind, which, namespaces) = match origin {
        Origin::Path(path) => return vec![Topic::Path(path.clone())],
        Origin::Cluster {
            api_version,
            kind,
            which,
            namespaces,
        } => (api_version, kind, which, namespaces),
    };
    let kind = ApiKind {
        api_version: api_version.clone(),
        name: kind.clone(),
        plural: None,
    };
    let topic = |namespace: Option<&str>| {
        let query = Query::new(kind.clone(), namespace);
        Topic::Cluster(match which {
            Which::Named(name) => query.named(name),
            Which::Selected(selector) => query.selecting(selector),
        })
    };
    match namespaces {
        Namespaces::Own => vec![topic(Some(own_namespace))],
        Namespaces::All => vec![topic(None)],
        Namespaces::These(names) => names.iter().map(|name| topic(Some(name))).collect(),
    }
}
