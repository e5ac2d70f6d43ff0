//! What a pod did with each Generic. Its report has the last few entries, and each Event carries one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The component that a sidecar's Events name. Users filter on it, so it stays as it was first released.
pub const EVENT_SOURCE: &str = "runtime-configuration";
/// The annotation of an Event that holds its [`EventDetail`], as JSON.
pub const EVENT_ANNOTATION: &str = "rtcfg.dvext.io/history";

/// A longer name is cut.
pub const MAX_USER_BYTES: usize = 200;

/// Each write of a report carries them all.
const MAX_ENTRIES: usize = 20;

/// The latest entries of one service on one pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Nothing after this time is missing.
    pub since: Timestamp,
    /// Whether older entries have been dropped.
    #[serde(default)]
    pub truncated: bool,
    /// The oldest first.
    #[serde(default)]
    pub entries: Vec<HistoryEntry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct HistoryEntry {
    pub time: Timestamp,
    /// The name of an [`Action`]. A reader must expect words that it does not know.
    pub action: String,
    /// Empty for drift of something that no Generic set.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub generic: String,
    pub generation: i64,
    /// Such as `pool 10 → 50`, or `pool=50` if no value changed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub change: String,
    /// The user, or else the tool, that asked for it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub by: String,
    /// Why they did.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// What the pod has to add, such as the cause of a failure.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EventDetail {
    pub service: String,
    #[serde(flatten)]
    pub entry: HistoryEntry,
}

/// Reports carry these names, so none may be renamed. docs/guides/history.md lists them.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Action {
    Set,
    Extended,
    Reapplied,
    /// In effect again, after something had overridden it or it had failed.
    Resumed,
    Overridden,
    Undone,
    Expired,
    Rejected,
    Failed,
    Drifted,
}

impl History {
    pub fn starting(since: Timestamp) -> Self {
        Self {
            since,
            truncated: false,
            entries: Vec::new(),
        }
    }

    pub fn push(&mut self, entry: HistoryEntry) {
        self.entries.push(entry);
        self.drop_oldest();
    }

    /// Puts what an earlier run of the sidecar recorded before these entries.
    pub fn continue_from(&mut self, earlier: &Self) {
        if self.truncated {
            return;
        }
        self.since = earlier.since;
        self.truncated = earlier.truncated;
        self.entries.splice(..0, earlier.entries.iter().cloned());
        self.drop_oldest();
    }

    fn drop_oldest(&mut self) {
        let excess = self.entries.len().saturating_sub(MAX_ENTRIES);
        if let Some(last_dropped) = self.entries.drain(..excess).next_back() {
            self.since = last_dropped.time;
            self.truncated = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A history that starts at the first of these seconds, and has an entry for each of the others.
    fn history(seconds: std::ops::Range<i64>) -> History {
        let mut times = seconds.map(|second| Timestamp::from_second(second).unwrap());
        let mut history = History::starting(times.next().unwrap());
        for time in times {
            history.push(HistoryEntry {
                time,
                ..HistoryEntry::default()
            });
        }
        history
    }

    #[test]
    fn a_history_is_bounded_and_says_since_when_it_is_whole() {
        let table = [
            (0..5, 10..15, (0, false, 8)),
            (0..16, 20..31, (5, true, 20)),
            (0..5, 10..40, (19, true, 20)),
        ];
        for (earlier, later, expected) in table {
            let mut whole = history(later);
            whole.continue_from(&history(earlier));
            let found = (
                whole.since.as_second(),
                whole.truncated,
                whole.entries.len(),
            );
            assert_eq!(found, expected);
            assert!(whole.entries.is_sorted());
        }
    }
}
