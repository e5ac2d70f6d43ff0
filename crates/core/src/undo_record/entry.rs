//! The stored format of a record. Its fields keep their names, and new ones must be optional.

use std::{collections::BTreeMap, path::PathBuf};

use configurator_api::Scalar;
use configurator_config::{KeyEdit, formats::OriginalKey};
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

pub type Records = BTreeMap<Place, Record>;

/// What a record is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// The keys of an edited file, whichever service has set them.
    File(PathBuf),
    /// The values of one service that its app stores by itself.
    App,
}

/// By [`Entry::target`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredRecord", into = "StoredRecord")]
pub struct Record(BTreeMap<Vec<String>, Entry>);

#[derive(Serialize, Deserialize)]
struct StoredRecord {
    version: u64,
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) service: String,
    pub(super) pod: String,
    pub(super) generic: GenericId,
    pub(super) parameter: String,
    pub(super) value: Scalar,
    /// While a change is under way, this may still be in effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) earlier_value: Option<Scalar>,
    /// Whether the parameter is a setting of the program's, which `each` can undo also when it is no longer offered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_offered: bool,
    pub(super) undo: Undo,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct GenericId {
    pub name: String,
    pub uid: String,
    pub generation: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Undo {
    Key {
        /// Its path is that of the pod which wrote it. Another may have the volume elsewhere.
        edit: KeyEdit,
        original: OriginalKey,
    },
    Set {
        original: String,
        /// How `get` spells the value.
        read_back: Option<String>,
    },
}

impl Entry {
    /// The key's parts, or else the parameter's name.
    pub(super) fn target(&self) -> Vec<String> {
        match &self.undo {
            Undo::Key { edit, .. } => edit.key.clone(),
            Undo::Set { .. } => vec![self.parameter.clone()],
        }
    }

    fn has_original_of(&self, other: &Self) -> bool {
        match (&self.undo, &other.undo) {
            (Undo::Key { original, .. }, Undo::Key { original: its, .. }) => original == its,
            (undo, its) => undo == its,
        }
    }
}

impl Record {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an original may be a password. Numbers and switches are not.
    pub fn may_hold_secret(&self) -> bool {
        self.entries()
            .any(|entry| matches!(entry.value, Scalar::Text(_)))
    }

    /// This record, once a pod that held the entries `before` holds those of `after`. What others wrote stays.
    pub fn updated(&self, before: &Self, after: &Self) -> Self {
        let mut entries = self.0.clone();
        for target in before.0.keys() {
            if !after.0.contains_key(target) {
                entries.remove(target);
            }
        }
        for (target, entry) in &after.0 {
            let is_recorded = self
                .0
                .get(target)
                .is_some_and(|found| found.has_original_of(entry));
            if !is_recorded || before.0.get(target) != Some(entry) {
                entries.insert(target.clone(), entry.clone());
            }
        }
        Self(entries)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }

    pub(super) fn insert(&mut self, entry: Entry) {
        self.0.insert(entry.target(), entry);
    }
}

impl TryFrom<StoredRecord> for Record {
    type Error = String;

    fn try_from(stored: StoredRecord) -> Result<Self, String> {
        if stored.version != VERSION {
            return Err(format!(
                "its version is {}, and not {VERSION}",
                stored.version
            ));
        }
        let entries = stored.entries.into_iter();
        Ok(Self(entries.map(|entry| (entry.target(), entry)).collect()))
    }
}

impl From<Record> for StoredRecord {
    fn from(record: Record) -> Self {
        Self {
            version: VERSION,
            entries: record.0.into_values().collect(),
        }
    }
}
