//! Who promoted, aborted or retried a rollout. Its status has the last few records, and an Event carries each.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RolloutStatus;

/// The annotation of an Event that holds its [`RequestEvent`], as JSON.
pub const REQUEST_EVENT_ANNOTATION: &str = "rtcfg.dvext.io/request";

const MAX_RECORDS: usize = 20;

/// A request that took effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestRecord {
    pub time: Timestamp,
    /// A [`Request::outcome`](super::Request::outcome). A reader must expect words that it does not know.
    pub action: String,
    /// Empty if the user is not known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub by: String,
    pub generation: i64,
    pub revision: String,
    /// The step that the rollout was at.
    pub step: usize,
    /// The Generics that are deleted because of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undone_generics: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestEvent {
    pub rollout: String,
    pub service: String,
    #[serde(flatten)]
    pub record: RequestRecord,
}

impl RequestRecord {
    /// `step 1 of revision 5c1f09ab`
    pub fn subject(&self) -> String {
        format!("step {} of revision {}", self.step, self.revision)
    }
}

impl RolloutStatus {
    pub fn record_request(&mut self, record: RequestRecord) {
        self.requests.push(record);
        let excess = self.requests.len().saturating_sub(MAX_RECORDS);
        self.requests.drain(..excess);
    }
}
