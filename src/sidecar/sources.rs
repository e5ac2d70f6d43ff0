//! Keeps one service subscribed to the sources that its config names.

use std::collections::BTreeMap;

use futures::future::select_all;

use crate::{
    config::{Namespaces, Origin, Service, Which},
    plan::Supply,
    watch::{Kind, Query, Subscription, Topic, Watches},
};

/// By the source's name. One that lists several namespaces has a watch for each.
#[derive(Default)]
pub struct Sources(BTreeMap<String, Vec<Subscription>>);

impl Sources {
    /// Made before the old ones are dropped, so that a watch which both need goes on undisturbed.
    pub fn of(service: &Service, own_namespace: &str, watches: &Watches) -> Self {
        let subscribe = |origin| {
            let mut subscriptions: Vec<_> =
                topics(origin, own_namespace).iter().map(|it| watches.subscribe(it)).collect();
            subscriptions.iter_mut().for_each(|it| it.snapshot.mark_changed());
            subscriptions
        };
        Self(service.sources.iter().map(|(name, source)| (name.clone(), subscribe(&source.origin))).collect())
    }

    pub fn have_answered(&self) -> bool {
        self.0.values().flatten().all(|it| it.snapshot.borrow().has_answered())
    }

    pub async fn changed(&self) {
        let mut receivers: Vec<_> = self.0.values().flatten().map(|it| it.snapshot.clone()).collect();
        if receivers.is_empty() {
            return std::future::pending().await;
        }
        drop(select_all(receivers.iter_mut().map(|receiver| Box::pin(receiver.changed()))).await);
    }

    /// Brings `supplies` up to date, copying only what has changed.
    pub fn refresh(&mut self, supplies: &mut BTreeMap<String, Supply>) {
        supplies.retain(|name, _| self.0.contains_key(name));
        for (name, subscriptions) in &mut self.0 {
            if subscriptions.iter().any(|it| it.snapshot.has_changed().unwrap_or(false)) {
                let snapshots: Vec<_> = subscriptions.iter_mut().map(|it| it.snapshot.borrow_and_update()).collect();
                // Without one of its namespaces it would be half a list.
                let lists: Option<Vec<_>> = snapshots.iter().map(|snapshot| snapshot.objects.clone()).collect();
                let trouble = snapshots.iter().find_map(|snapshot| snapshot.trouble.clone());
                let objects = lists.and_then(|lists| {
                    lists.into_iter().reduce(|mut all, mut more| {
                        all.append(&mut more);
                        all
                    })
                });
                supplies.insert(name.clone(), Supply { objects, trouble });
            }
        }
    }
}

fn topics(origin: &Origin, own_namespace: &str) -> Vec<Topic> {
    match origin {
        Origin::Path(path) => vec![Topic::Path(path.clone())],
        Origin::Cluster { api_version, kind, which, namespaces } => {
            let kind = Kind { api_version: api_version.clone(), name: kind.clone(), plural: None };
            let (name, labels) = match which {
                Which::Named(name) => (Some(name.clone()), None),
                Which::Selected(selector) => (None, (!selector.selects_all()).then(|| selector.to_string())),
            };
            let namespaces = match namespaces {
                Namespaces::Own => vec![Some(own_namespace.to_owned())],
                Namespaces::All => vec![None],
                Namespaces::These(these) => these.iter().cloned().map(Some).collect(),
            };
            let query = |namespace| Query { kind: kind.clone(), namespace, name: name.clone(), labels: labels.clone() };
            namespaces.into_iter().map(query).map(Topic::Cluster).collect()
        }
    }
}
