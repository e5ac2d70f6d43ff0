//! Holds back the values that may be crashing the app, and finds out which of them it is.

use std::time::{Duration, Instant};

use super::{
    budget::Budget,
    entry::{RetryEntry, Schedule},
    queue::RetryQueue,
};
use crate::{
    applied::{CRASH_WINDOW, Suspect},
    failure::{Failure, Stage},
    work_item::WorkItem,
};

/// So long that the values which were set first are no longer suspects if the app then exits.
const HEAD_START: Duration = CRASH_WINDOW.saturating_add(Duration::from_secs(5));

impl RetryQueue {
    /// The newest Generic's values go after the others, so that a good value is not given up along with a bad one.
    pub fn record_crash(&mut self, suspects: &[Suspect<'_>], now: Instant) {
        let Some(newest) = suspects.iter().max_by_key(|suspect| suspect.since) else {
            return;
        };
        let (last, first): (Vec<_>, Vec<_>) = suspects
            .iter()
            .partition(|suspect| suspect.owner == newest.owner);

        let mut first_are_set_at = None;
        for suspect in first {
            let time = self.hold_back(suspect, None, now);
            first_are_set_at = first_are_set_at.max(time);
        }
        let not_before = first_are_set_at.map(|time| time + HEAD_START);
        for suspect in last {
            self.hold_back(suspect, not_before, now);
        }
    }

    /// Gives the time at which the value is set again, unless its budget is empty.
    fn hold_back(
        &mut self,
        suspect: &Suspect<'_>,
        not_before: Option<Instant>,
        now: Instant,
    ) -> Option<Instant> {
        let Suspect { name, crashes, .. } = *suspect;
        let summary = format!(
            "the process restarted soon after {name} was reapplied, so that value may be crashing it"
        );
        let mut entry = RetryEntry::new(Failure::new(Stage::Reload, summary));
        entry.tries = crashes;
        let cost = Budget::COST_OF_HARM.saturating_mul(crashes);
        entry.budget.spend(cost, now);
        entry.budget.not_before = entry.budget.not_before.max(not_before);
        if !entry.budget.is_empty() {
            entry.schedule = Schedule::At(entry.budget.not_before.unwrap_or(now));
        }
        let time = entry.schedule.time();
        self.entries
            .insert(WorkItem::Parameter(name.to_owned()), entry);
        time
    }
}
