//! The namespace and name of an object.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;
use serde_with::SerializeDisplay;

/// Where an object lives, written as `namespace/name`. The namespace of a cluster-wide object is empty.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, Deserialize,
)]
#[serde(from = "String")]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

/// The objects of one namespace, or of all.
pub fn in_namespace<'a, T>(
    objects: &'a BTreeMap<Key, T>,
    namespace: Option<&str>,
) -> impl Iterator<Item = (&'a Key, &'a T)> {
    // Keys sort by namespace first, so a namespace is one range of the map.
    let first = Key {
        namespace: namespace.unwrap_or_default().to_owned(),
        name: String::new(),
    };
    objects
        .range(first..)
        .take_while(move |(key, _)| namespace.is_none_or(|wanted| wanted == key.namespace))
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            write!(f, "{}", self.name)
        } else {
            write!(f, "{}/{}", self.namespace, self.name)
        }
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        let (namespace, name) = text.split_once('/').unwrap_or(("", &text));
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }
}
