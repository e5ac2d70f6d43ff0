//! What a watch reports, and the snapshot that its reports add up to.

use std::collections::BTreeMap;

use crate as api;
use crate::Key;

/// One report from a watch. A partial list is never reported.
#[derive(Debug)]
pub enum SnapshotUpdate<T> {
    /// Every object there is. One that was known and is missing here has been deleted.
    Listed(BTreeMap<Key, T>),
    /// One object as it is now, or `None` if it was deleted.
    Changed(Key, Option<T>),
    /// The watch has failed, with a message that names the remedy. What was known stays valid until the next list.
    Down(String),
}

impl<T> SnapshotUpdate<T> {
    /// The one object that it concerns, if it is only one.
    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Changed(key, _) => Some(key),
            Self::Listed(_) | Self::Down(_) => None,
        }
    }

    /// The update as it would be if the objects that are not wanted did not exist.
    pub fn retain(self, is_wanted: impl Fn(&T) -> bool) -> Self {
        match self {
            Self::Listed(mut objects) => {
                objects.retain(|_, object| is_wanted(object));
                Self::Listed(objects)
            }
            Self::Changed(key, object) => Self::Changed(key, object.filter(is_wanted)),
            Self::Down(message) => Self::Down(message),
        }
    }
}

/// The sum of a watch's updates.
#[derive(Debug)]
pub struct Snapshot<T> {
    /// `None` until the first complete list.
    pub objects: Option<BTreeMap<Key, T>>,
    /// Why the watch is down, while it is.
    pub error: Option<String>,
}

impl<T> Default for Snapshot<T> {
    fn default() -> Self {
        Self {
            objects: None,
            error: None,
        }
    }
}

impl<T> Snapshot<T> {
    pub fn update(&mut self, update: SnapshotUpdate<T>) {
        self.error = None;
        match update {
            SnapshotUpdate::Listed(objects) => self.objects = Some(objects),
            SnapshotUpdate::Changed(key, object) => self.change(key, object),
            SnapshotUpdate::Down(message) => self.error = Some(message),
        }
    }

    fn change(&mut self, key: Key, object: Option<T>) {
        let Some(objects) = &mut self.objects else {
            return;
        };
        match object {
            Some(object) => objects.insert(key, object),
            None => objects.remove(&key),
        };
    }

    /// Before the first list there is none.
    pub fn get(&self, key: &Key) -> Option<&T> {
        self.objects.as_ref()?.get(key)
    }

    /// `None` stands for all namespaces.
    pub fn in_namespace(&self, namespace: Option<&str>) -> impl Iterator<Item = (&Key, &T)> {
        self.objects
            .iter()
            .flat_map(move |objects| api::in_namespace(objects, namespace))
    }

    /// Why the objects may be out of date, or `None` if they are current.
    pub fn stale_reason(&self) -> Option<&str> {
        if let Some(error) = &self.error {
            return Some(error);
        }
        match self.objects {
            Some(_) => None,
            None => Some("waiting for the first lists"),
        }
    }

    /// Whether the objects are current.
    pub fn is_up(&self) -> bool {
        self.objects.is_some() && self.error.is_none()
    }

    /// Whether the first list has either succeeded or failed.
    pub fn has_answered(&self) -> bool {
        self.objects.is_some() || self.error.is_some()
    }
}
