//! A YAML value that keeps the order of its keys and the spelling of its scalars.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// A scalar without quotes, such as `0755` or `on`. Readers disagree on its type, so it is written back as it was.
    Plain(String),
    /// A scalar that is a string to every reader.
    Text(String),
    /// A scalar with a tag, such as `!!binary`.
    Tagged {
        tag: String,
        value: String,
    },
    List(Vec<Node>),
    /// Each key is a scalar.
    Map(Vec<(Node, Node)>),
}

/// A value that Kubernetes would refuse too, and to which nothing can be added.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{key}` must be {expected}")]
pub struct ShapeError {
    key: String,
    expected: &'static str,
}

static NULL: Node = Node::Plain(String::new());

/// A mapping, with its keys in this order.
macro_rules! map {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::commands::inject::manifest::Node::Map(vec![$(($key.into(), $value.into())),*])
    };
}
pub(in crate::commands::inject) use map;

impl Node {
    /// As in kubectl, the last of two equal keys wins.
    pub fn from_entries(entries: Vec<(Self, Self)>) -> Self {
        let mut positions = BTreeMap::new();
        let mut unique: Vec<(Self, Self)> = Vec::with_capacity(entries.len());
        for (key, value) in entries {
            let name = key.scalar().unwrap_or_default().to_owned();
            let position = *positions.entry(name).or_insert(unique.len());
            match unique.get_mut(position) {
                Some(earlier) => earlier.1 = value,
                None => unique.push((key, value)),
            }
        }
        Self::Map(unique)
    }

    pub fn null() -> Self {
        Self::Plain("null".to_owned())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Plain(text) if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()))
    }

    /// Whether kubectl reads it as true.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Plain(text) if ["true", "yes", "on", "y"].contains(&text.to_lowercase().as_str()))
    }

    pub fn is_false(&self) -> bool {
        matches!(self, Self::Plain(text) if ["false", "no", "off", "n"].contains(&text.to_lowercase().as_str()))
    }

    /// The text of a scalar that is neither null nor empty.
    pub fn text(&self) -> Option<&str> {
        self.scalar()
            .filter(|text| !text.is_empty() && !self.is_null())
    }

    pub fn scalar(&self) -> Option<&str> {
        match self {
            Self::Plain(value) | Self::Text(value) | Self::Tagged { value, .. } => Some(value),
            Self::List(_) | Self::Map(_) => None,
        }
    }

    /// The text of the key `name`, which most items of Kubernetes' lists have.
    pub fn name(&self) -> &str {
        self.get("name").text().unwrap_or_default()
    }

    /// Empty for anything but a list.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// Empty for anything but a mapping.
    pub fn entries(&self) -> &[(Self, Self)] {
        match self {
            Self::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Null for a key that is missing, and for anything but a mapping.
    pub fn get(&self, key: &str) -> &Self {
        let entry = self
            .entries()
            .iter()
            .find(|(name, _)| name.scalar() == Some(key));
        entry.map_or(&NULL, |(_, value)| value)
    }

    pub fn at(&self, path: &[&str]) -> &Self {
        path.iter().fold(self, |node, key| node.get(key))
    }

    pub fn has(&self, key: &str) -> bool {
        !self.get(key).is_null()
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Self::Map(entries) = self else {
            return None;
        };
        let entry = entries
            .iter_mut()
            .find(|(name, _)| name.scalar() == Some(key));
        entry.map(|(_, value)| value)
    }

    pub fn at_mut(&mut self, path: &[&str]) -> Option<&mut Self> {
        path.iter().try_fold(self, |node, key| node.get_mut(key))
    }

    /// The list under `key`, if there is one.
    pub fn items_mut(&mut self, key: &str) -> Option<&mut Vec<Self>> {
        match self.get_mut(key)? {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// Sets a key of a mapping. One that exists keeps its place.
    pub fn set(&mut self, key: &str, value: impl Into<Self>) {
        if let Some(existing) = self.get_mut(key) {
            *existing = value.into();
        } else if let Self::Map(entries) = self {
            entries.push((key.into(), value.into()));
        }
    }

    pub fn remove(&mut self, key: &str) {
        if let Self::Map(entries) = self {
            entries.retain(|(name, _)| name.scalar() != Some(key));
        }
    }

    pub fn remove_if_empty(&mut self, key: &str) {
        let is_empty = match self.get(key) {
            Self::List(items) => items.is_empty(),
            Self::Map(entries) => entries.is_empty(),
            _ => false,
        };
        if is_empty {
            self.remove(key);
        }
    }

    /// The mapping under `key`, which is made if it is missing.
    pub fn ensure_map(&mut self, key: &str) -> Result<&mut Self, ShapeError> {
        if !self.has(key) {
            self.set(key, map! {});
        }
        match self.get_mut(key) {
            Some(node @ Self::Map(_)) => Ok(node),
            _ => Err(ShapeError::new(key, "a mapping")),
        }
    }

    /// The list under `key`, which is made if it is missing.
    pub fn ensure_list(&mut self, key: &str) -> Result<&mut Vec<Self>, ShapeError> {
        if !self.has(key) {
            self.set(key, Self::List(Vec::new()));
        }
        self.items_mut(key)
            .ok_or_else(|| ShapeError::new(key, "a list"))
    }
}

impl ShapeError {
    fn new(key: &str, expected: &'static str) -> Self {
        Self {
            key: key.to_owned(),
            expected,
        }
    }
}

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Node {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<bool> for Node {
    fn from(value: bool) -> Self {
        Self::Plain(value.to_string())
    }
}

impl From<u16> for Node {
    fn from(number: u16) -> Self {
        Self::Plain(number.to_string())
    }
}

impl<T: Into<Self>> From<Vec<T>> for Node {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl From<serde_json::Value> for Node {
    fn from(value: serde_json::Value) -> Self {
        use serde_json::Value;
        match value {
            Value::String(text) => text.into(),
            Value::Array(items) => items.into(),
            Value::Object(entries) => {
                let entries = entries.into_iter();
                Self::Map(
                    entries
                        .map(|(key, value)| (key.into(), value.into()))
                        .collect(),
                )
            }
            scalar => Self::Plain(scalar.to_string()),
        }
    }
}
