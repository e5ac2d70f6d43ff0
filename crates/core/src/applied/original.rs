//! What a program had before any Generic, and what it may have kept of ours since.

use configurator_api::Scalar;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The oldest is forgotten beyond this.
const MAX_EARLIER_VALUES: usize = 32;

/// The value that `get` found before the first `set`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Original {
    pub text: String,
    /// Whether it was found in a process that has since been replaced.
    pub from_earlier_process: bool,
    /// Whether it is the value of a Generic that is older than the journal. An earlier pod may then
    /// have set it, and the real original is unknown.
    pub may_be_ours: bool,
    pub footprint: Footprint,
    /// What `effective` printed, where `get` found no override. It is only shown, and no undo sets it.
    pub used_before: Option<String>,
}

/// A program can save any value that it has, as Redis does at a failover, and start with it later. That value must not
/// pass for its own. The journal stores this as it serializes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Footprint {
    /// The values that were set before the one that is applied.
    pub earlier_values: Vec<String>,
    /// The value of ours that the last new process came up with, as `get` printed it.
    pub saved: Option<String>,
    /// Whether `get` may next ask the very process that was given our value. Finding it there proves no saving.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_same_process: bool,
}

/// The undo of a value that the program has saved, and so may come up with again. The journal stores it as it
/// serializes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RememberedUndo {
    pub value: Scalar,
    pub owner: String,
    pub since: Timestamp,
    pub original: String,
    /// As in [`Footprint`].
    pub saved: String,
}

impl Original {
    pub(crate) fn new(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

impl Footprint {
    pub(crate) fn add(&mut self, value: String) {
        self.earlier_values.retain(|earlier| *earlier != value);
        self.earlier_values.push(value);
        if self.earlier_values.len() > MAX_EARLIER_VALUES {
            self.earlier_values.remove(0);
        }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &String> {
        self.earlier_values.iter().chain(&self.saved)
    }
}

impl RememberedUndo {
    pub(crate) fn footprint(&self) -> Footprint {
        Footprint {
            saved: Some(self.saved.clone()),
            ..Footprint::default()
        }
    }
}
