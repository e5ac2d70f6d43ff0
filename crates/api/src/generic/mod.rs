//! The `Generic`: parameters that an operator sets for one service on some pods.

mod field;
mod notes;
mod parse;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
pub use notes::SetNotes;
use serde::{Deserialize, Serialize};

use crate::{Author, Labels, Scalar, Selector};

/// A Generic, read part by part: a bad value must not hide that it has expired, nor a bad `ttl` which pods it selects.
///
/// A part that cannot be read holds the error's message. The journal stores this struct, messages included.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generic {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub created: Timestamp,
    pub service: Result<String, String>,
    #[serde(rename = "reach")]
    pub selector: Result<PodSelector, String>,
    pub expiry: Result<Option<Timestamp>, String>,
    pub priority: Result<i64, String>,
    /// Sorted by name.
    pub parameters: Result<Box<[(String, Scalar)]>, String>,
    /// Not stored, and so unknown for a Generic that comes from the journal.
    #[serde(skip)]
    pub author: Author,
    /// The latest [request to reapply it](super::reapply). Not stored either.
    #[serde(skip)]
    pub reapply: Option<String>,
    /// Not stored with it either.
    #[serde(skip)]
    pub notes: SetNotes,
}

impl Generic {
    /// Whether the two are equal but for what their annotations say.
    pub fn is_same_version(&self, other: &Self) -> bool {
        self.uid == other.uid
            && self.generation == other.generation
            && self.created == other.created
            && self.service == other.service
            && self.selector == other.selector
            && self.expiry == other.expiry
            && self.priority == other.priority
            && self.parameters == other.parameters
    }

    /// Of two that set one parameter, the greater wins.
    pub fn rank(&self) -> (i64, Timestamp, &str) {
        let priority = self.priority.clone().unwrap_or_default();
        (priority, self.created, &self.name)
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        matches!(self.expiry, Ok(Some(expiry)) if expiry <= now)
    }

    /// None if the parameters cannot be read.
    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        let parameters = self.parameters.iter().flatten();
        parameters.map(|(name, _value)| name.as_str())
    }

    pub fn sets(&self, parameter: &str) -> bool {
        self.parameter_names().any(|name| name == parameter)
    }

    /// Why no pod can accept this Generic, whatever its config: the first part that cannot be read.
    pub fn error(&self) -> Option<&str> {
        let errors = [
            self.service.as_ref().err(),
            self.selector.as_ref().err(),
            self.expiry.as_ref().err(),
            self.priority.as_ref().err(),
            self.parameters.as_ref().err(),
        ];
        errors.into_iter().flatten().next().map(String::as_str)
    }
}

/// The pods that a Generic is meant for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PodSelector {
    pub selector: Selector,
    /// Narrows `selector` to these pods.
    pub pod_names: Option<Box<[String]>>,
}

impl PodSelector {
    pub fn matches(&self, pod: &str, labels: &Labels) -> bool {
        let is_named = match &self.pod_names {
            Some(names) => names.iter().any(|name| name == pod),
            None => true,
        };
        is_named && self.selector.matches(labels)
    }
}
