//! The objects among the manifests that decide what a workload's pods may do: accounts, bindings and NetworkPolicies.

use std::collections::BTreeMap;

use super::{
    companions::is_companion,
    manifest::{Document, Node},
    workload,
};

/// All objects but those that an earlier run made.
pub struct Neighbours<'a>(Vec<&'a Node>);

impl<'a> Neighbours<'a> {
    pub fn among(documents: &'a mut [Document]) -> Self {
        let objects = workload::objects_in(documents).map(|object| &*object);
        Self(objects.filter(|object| !is_companion(object)).collect())
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &'a Node> {
        let objects = self.0.iter().copied();
        objects.filter(move |object| object.get("kind").text() == Some(kind))
    }
}

/// Finds things by their namespace. What names none may be applied to any.
pub struct ByNamespace<T> {
    items: Vec<T>,
    places: BTreeMap<Option<String>, Vec<usize>>,
}

impl<T> Default for ByNamespace<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            places: BTreeMap::new(),
        }
    }
}

impl<T> ByNamespace<T> {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn push(&mut self, namespace: Option<&str>, item: T) {
        let places = self.places.entry(namespace.map(str::to_owned)).or_default();
        places.push(self.items.len());
        self.items.push(item);
    }

    /// Those that may be in the namespace.
    pub fn all_in(&self, namespace: Option<&str>) -> Vec<&T> {
        let Some(namespace) = namespace else {
            return self.items.iter().collect();
        };
        let places = self.places_in(namespace).flatten();
        places.map(|&place| &self.items[place]).collect()
    }

    /// The one of them that was pushed first.
    pub fn first_in(&self, namespace: Option<&str>) -> Option<&T> {
        let Some(namespace) = namespace else {
            return self.items.first();
        };
        let place = self
            .places_in(namespace)
            .filter_map(|places| places.first())
            .min()?;
        Some(&self.items[*place])
    }

    fn places_in(&self, namespace: &str) -> impl Iterator<Item = &Vec<usize>> {
        let keys = [None, Some(namespace.to_owned())];
        keys.into_iter().filter_map(|key| self.places.get(&key))
    }
}

pub fn namespace_of(object: &Node) -> Option<&str> {
    object.at(&["metadata", "namespace"]).text()
}
