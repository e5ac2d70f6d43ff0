//! When an item that failed alone is tried again.

use std::time::{Duration, Instant};

use configurator_util::time::Backoff;

use super::budget::Budget;
use crate::{
    failure::{Failure, Stage},
    work_item::WorkItem,
};

pub(crate) const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(200),
    max: Duration::from_secs(300),
};
/// Asking an app that is not listening costs next to nothing, and the change waits for the answer.
const DELIVERY_BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(200),
    max: Duration::from_secs(2),
};

#[derive(Clone, Debug)]
pub(crate) struct RetryEntry {
    pub failure: Failure,
    pub tries: u32,
    pub schedule: Schedule,
    pub budget: Budget,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Schedule {
    At(Instant),
    /// Once `verify` passes without the item, which is next asked at this time.
    AfterProbe(Instant),
    /// Not by the clock. Another input or a new process can still bring it back.
    Never,
}

impl Schedule {
    pub fn time(self) -> Option<Instant> {
        match self {
            Self::At(time) | Self::AfterProbe(time) => Some(time),
            Self::Never => None,
        }
    }
}

impl RetryEntry {
    /// An entry whose first try has yet to be counted.
    pub(super) fn new(failure: Failure) -> Self {
        Self {
            failure,
            tries: 0,
            schedule: Schedule::Never,
            budget: Budget::default(),
        }
    }

    /// Counts a try that failed, and schedules the next.
    pub(super) fn record_failure(&mut self, item: &WorkItem, failure: &Failure, now: Instant) {
        self.failure = failure.clone();
        self.tries = self.tries.saturating_add(1);
        if failure.stage == Stage::Render {
            // Its backoff ends here, so no fingerprint may hold it back once it renders again.
            self.budget.fingerprints.clear();
        }
        let next_try = now + BACKOFF.delay(self.tries);
        self.schedule = match failure.stage {
            Stage::Delivery => Schedule::At(now + DELIVERY_BACKOFF.delay(self.tries)),
            _ if item.goes_back() => Schedule::At(next_try),
            // The same inputs render the same way each time.
            Stage::Render => Schedule::Never,
            _ if self.is_given_up() => Schedule::Never,
            Stage::Verify => Schedule::AfterProbe(next_try),
            Stage::Write | Stage::Action | Stage::Check | Stage::Reload => Schedule::At(next_try),
        };
    }

    pub(super) fn postpone(&mut self, now: Instant) {
        self.tries = self.tries.saturating_add(1);
        self.schedule = Schedule::At(now + BACKOFF.delay(self.tries));
    }

    pub(super) fn record_probe(&mut self, passed: bool, now: Instant) {
        self.tries = self.tries.saturating_add(1);
        self.schedule = if passed {
            Schedule::At(now)
        } else {
            Schedule::AfterProbe(now + BACKOFF.delay(self.tries))
        };
    }

    /// A new pod would try the item, and the last process may have failed for reasons of its own.
    pub(crate) fn record_restart(&mut self, now: Instant) {
        let Some(next_try) = self.budget.record_restart(now) else {
            return;
        };
        let is_later = self.schedule.time().is_some_and(|time| time > next_try);
        if is_later || self.is_given_up() {
            self.schedule = Schedule::At(next_try);
        }
    }

    pub(crate) fn is_given_up(&self) -> bool {
        self.budget.is_given_up() && self.failure.stage.is_refusal_by_app()
    }

    /// Whether the app has noticed none of the tries, so that another costs it nothing.
    pub(super) fn is_harmless(&self) -> bool {
        self.budget.spent == 0 && !self.failure.stage.disturbs_app()
    }
}
