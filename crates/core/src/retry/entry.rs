//! When an item that failed alone is tried again.

use std::time::{Duration, Instant};

use configurator_util::time::Backoff;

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
const FREE_REJOINS: u32 = 2;
const REJOIN_BACKOFF: Backoff = Backoff {
    first: Duration::from_secs(30),
    max: Duration::from_secs(3600),
};
const MAX_RELOAD_RETRIES: u32 = 5;
const MAX_VERIFY_RETRIES: u32 = 1;

#[derive(Clone, Debug)]
pub struct RetryEntry {
    pub failure: Failure,
    pub tries: u32,
    /// How many of the tries the app itself refused.
    pub refusals: u32,
    pub schedule: Schedule,
    /// Whether any of the tries was on a process that has since been replaced.
    pub failed_on_earlier_process: bool,
    /// False in an entry from a journal that kept no fingerprints.
    pub has_fingerprint: bool,
    pub rejoins: Rejoins,
}

/// An item that has disturbed the app joins again when it renders differently. If it shares a file
/// with other inputs that is at each of their changes, so each such try that fails delays the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rejoins {
    failures: u32,
    not_before: Option<Instant>,
}

impl Rejoins {
    pub(super) fn count_failure(&mut self, now: Instant) {
        self.failures = self.failures.saturating_add(1);
        if self.failures >= FREE_REJOINS {
            self.not_before = Some(now + REJOIN_BACKOFF.delay(self.failures - FREE_REJOINS + 1));
        }
    }

    pub(super) fn held_until(&self, now: Instant) -> Option<Instant> {
        self.not_before.filter(|time| now < *time)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Schedule {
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
    /// The entry after one more failure.
    pub(super) fn after_failure(
        earlier: Option<&Self>,
        item: &WorkItem,
        failure: Failure,
        now: Instant,
    ) -> Self {
        let stage = failure.stage;
        let tries = earlier.map_or(0, |earlier| earlier.tries).saturating_add(1);
        let refusals = earlier.map_or(0, |earlier| earlier.refusals);
        let refusals = refusals.saturating_add(stage.is_refusal_by_app().into());

        let next_try = now + BACKOFF.delay(tries);
        let schedule = match stage {
            Stage::Delivery => Schedule::At(now + DELIVERY_BACKOFF.delay(tries)),
            _ if item.goes_back() => Schedule::At(next_try),
            // The same inputs render the same way each time.
            Stage::Render => Schedule::Never,
            _ if is_over_limit(stage, refusals) => Schedule::Never,
            Stage::Verify => Schedule::AfterProbe(next_try),
            Stage::Write | Stage::Action | Stage::Check | Stage::Reload => Schedule::At(next_try),
        };
        Self {
            failure,
            tries,
            refusals,
            schedule,
            failed_on_earlier_process: earlier
                .is_some_and(|earlier| earlier.failed_on_earlier_process),
            has_fingerprint: true,
            rejoins: earlier.map(|earlier| earlier.rejoins).unwrap_or_default(),
        }
    }

    /// For a repair that was lost again soon after, that many times in a row.
    pub(super) fn after_relapses(relapses: u32, failure: Failure, now: Instant) -> Self {
        Self {
            failure,
            tries: relapses,
            refusals: 0,
            schedule: Schedule::At(now + BACKOFF.delay(relapses)),
            failed_on_earlier_process: false,
            has_fingerprint: true,
            rejoins: Rejoins::default(),
        }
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

    pub(crate) fn is_given_up(&self) -> bool {
        self.schedule == Schedule::Never && self.failure.stage != Stage::Render
    }
}

/// Whether the app has refused a change so often that it is given up.
pub(super) fn is_over_limit(stage: Stage, refusals: u32) -> bool {
    match stage {
        Stage::Reload => refusals > MAX_RELOAD_RETRIES,
        Stage::Verify => refusals > MAX_VERIFY_RETRIES,
        _ => false,
    }
}
