//! What a pod's program has now, as its report tells it, and how an operator asks for that to be read anew.

mod file_edit;
mod request;

pub use file_edit::{FileEdit, Hunk, ParameterKey};
use jiff::Timestamp;
pub use request::{ALL_SETTINGS, MAX_NAMES, ParameterNames, REQUEST_SERVICE, ReadingRequest};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// What a service's report lists among its `features` if its sidecar reads values.
pub const FEATURE: &str = "Readings";
/// Likewise, if a request for a family, such as `logger.*`, gets a reading for each member that the program lists.
pub const LISTS_MEMBERS: &str = "ListsMembers";
/// The `reason` of a service, or of one reading, if asking the program has failed.
pub const READ_FAILED: &str = "ReadFailed";
/// The `reason` of a parameter whose config gives no way to read it.
pub const NO_READER: &str = "NoReader";
/// The `reason` of a parameter that only templates use, so that all there is to know is what the sidecar wrote.
pub const ONLY_WRITTEN: &str = "OnlyWritten";
/// The `reason` of an [`OwnerChange`] that a Generic's value keeps from taking effect.
pub const HIDDEN: &str = "Hidden";
/// The `reason` of an [`OwnerChange`] to the value that the Generic sets.
pub const NOT_NEEDED: &str = "NotNeeded";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Readings {
    /// Sorted by name.
    pub values: Vec<Reading>,
    /// The ids of the latest [requests](ReadingRequest) that `values` were read for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answered: Vec<String>,
    /// For the latest requests that came with values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<FileEdit>,
}

/// One parameter on one pod. An entry with a family's name, such as `drain.*`, says why none of its members has a value.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reading {
    pub name: String,
    /// `None` if it is unknown. `reason` and `message` then say why. Beside a value, they are a warning.
    pub value: Option<String>,
    /// The file whose key it was read from. Without it, the program was asked.
    pub file: Option<String>,
    /// A reading that nobody asked for, and that finds the same again, does not move this.
    pub time: Option<Timestamp>,
    /// One CamelCase word. A reader must expect words that it does not know.
    pub reason: Option<String>,
    pub message: Option<String>,
    /// The Generic that changed it.
    pub generic: Option<String>,
    /// What it was before that, if that is known.
    pub original: Option<String>,
    /// Whether `value` is not what the Generic set, in any spelling.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub differs: bool,
    pub owner_change: Option<OwnerChange>,
}

/// The owner's own value has changed under a Generic's.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnerChange {
    /// One CamelCase word. A reader must expect words that it does not know.
    pub reason: String,
    /// What an undo would now leave. `None` if the key is gone, or the value is withheld.
    pub value: Option<String>,
}

impl Readings {
    pub fn get(&self, name: &str) -> Option<&Reading> {
        let index = self
            .values
            .binary_search_by_key(&name, |reading| &reading.name);
        self.values.get(index.ok()?)
    }
}
