//! Promote, abort and retry. They are annotations, so that nobody but its author writes a rollout's `spec`.
//!
//! The value is `REVISION`, or `REVISION/ANYTHING` to ask again. The controller acts on each new value once, and only
//! if it names the current revision. It then copies the value to `status.handled`, whether it acted or not.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::mark;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// Approves the current step, if it has `approve`; the bake is not cut short. After a failure under
    /// `onFailure: Hold`, forgives what has happened so far and bakes the step again.
    Promote,
    /// Rolls back, unless the rollout is Complete.
    Abort,
    /// Starts again at the first step, if the rollout is RolledBack or Held by a failure.
    Retry,
}

impl Request {
    pub const ALL: [Self; 3] = [Self::Promote, Self::Abort, Self::Retry];

    /// Its name in the history and in Events, so none may be renamed.
    pub const fn outcome(self) -> &'static str {
        match self {
            Self::Promote => "Promoted",
            Self::Abort => "Aborted",
            Self::Retry => "Retried",
        }
    }

    pub const fn annotation(self) -> &'static str {
        match self {
            Self::Promote => "rtcfg.dvext.io/promote",
            Self::Abort => "rtcfg.dvext.io/abort",
            Self::Retry => "rtcfg.dvext.io/retry",
        }
    }

    /// A value for the annotation that differs from every earlier one.
    pub fn value(revision: &str, now: Timestamp, user: Option<&str>) -> String {
        mark::with_user(&format!("{revision}/{now}"), user)
    }

    /// The revision that an annotation's value names.
    pub fn revision_in(value: &str) -> &str {
        let revision = value.split_once('/').map_or(value, |(first, _)| first);
        revision.trim()
    }
}

/// The value of each annotation, as the controller last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HandledRequests {
    pub promote: Option<String>,
    pub abort: Option<String>,
    pub retry: Option<String>,
}

impl HandledRequests {
    pub fn from_annotations(annotations: &BTreeMap<String, String>) -> Self {
        let value = |request: Request| annotations.get(request.annotation()).cloned();
        Self {
            promote: value(Request::Promote),
            abort: value(Request::Abort),
            retry: value(Request::Retry),
        }
    }

    pub fn get(&self, request: Request) -> Option<&str> {
        match request {
            Request::Promote => self.promote.as_deref(),
            Request::Abort => self.abort.as_deref(),
            Request::Retry => self.retry.as_deref(),
        }
    }
}
