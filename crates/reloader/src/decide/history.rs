//! What is remembered of a workload between decisions, beyond what is written on it.

use std::time::Duration;

use configurator_util::time::after;
use jiff::Timestamp;

use super::hold::Hold;
use crate::{
    kind::SourceId,
    model::{Seen, SeenByType, SeenRecord, Workload},
};

/// A roll waits until the sources have not changed for this long.
const DEBOUNCE: Duration = Duration::from_millis(500);
/// Sources that keep changing delay a roll by at most this.
const MAX_DEBOUNCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct WorkloadHistory {
    /// The latest record, which outlives a tool that strips the annotation.
    pub(super) record: Option<SeenRecord>,
    /// The serial of the record that the workload should be carrying.
    pub(super) saved_serial: Option<u64>,
    /// A record that somebody has removed or replaced is not written again before this time.
    pub(super) no_rewrite_before: Option<Timestamp>,
    pending: Option<PendingChanges>,
    /// The changes that the last decision held back.
    pub hold: Option<Hold>,
}

/// Changes that have not been rolled yet.
#[derive(Clone, Debug)]
struct PendingChanges {
    sources: SeenByType,
    first_change: Timestamp,
    last_change: Timestamp,
}

impl WorkloadHistory {
    /// The later of the remembered record and the workload's own.
    fn latest_record<'a>(&'a self, workload: &'a Workload) -> Option<&'a SeenRecord> {
        let candidates = workload.record.iter().chain(&self.record);
        candidates.max_by_key(|record| record.serial)
    }

    /// The latest record, or an empty one.
    pub(super) fn current_record(&self, workload: &Workload) -> SeenRecord {
        match self.latest_record(workload) {
            Some(record) => record.clone(),
            None => SeenRecord::empty(&workload.uid),
        }
    }

    /// Makes the next decision take `source` for changed, unless there is a record of it to compare with.
    pub fn assume_changed(&mut self, workload: &Workload, source: &SourceId) {
        let record = self.current_record(workload);
        let mut sources = record.sources.clone();
        let seen = &mut sources.entry(source.source_type).or_default().seen;
        if seen.contains_key(&source.key.name) {
            return;
        }
        // No content has the empty digest.
        let unknown = Seen::Content {
            keys: None,
            digest: String::new(),
        };
        seen.insert(source.key.name.clone(), unknown);
        self.record = Some(record.next(sources));
    }

    /// When the rollout that the reloader last started stops counting against `--max-concurrent`.
    pub fn rollout_deadline(&self, workload: &Workload) -> Option<Timestamp> {
        let started = self.latest_record(workload)?.rolled_at?;
        Some(after(started, workload.progress_deadline))
    }

    /// Notes that the workload is up to date with `record`.
    pub(super) fn catch_up(&mut self, record: SeenRecord) {
        self.record = Some(record);
        self.pending = None;
    }

    /// Notes that the sources have changed to `sources`, and says when to roll.
    pub(super) fn debounce(&mut self, sources: &SeenByType, now: Timestamp) -> Timestamp {
        // If the clock was set back, start over, or the roll would wait for the length of that step.
        if self
            .pending
            .as_ref()
            .is_some_and(|pending| pending.last_change > now)
        {
            self.pending = None;
        }
        let pending = self.pending.get_or_insert_with(|| PendingChanges {
            sources: sources.clone(),
            first_change: now,
            last_change: now,
        });
        if pending.sources != *sources {
            pending.sources = sources.clone();
            pending.last_change = now;
        }
        let quiet_at = after(pending.last_change, DEBOUNCE);
        quiet_at.min(after(pending.first_change, MAX_DEBOUNCE))
    }
}
