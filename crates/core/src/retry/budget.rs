//! Limits how often one version of an input may disturb the app and fail.
//!
//! Retries spend the first part of the budget. The input is then given up, and the rest is kept for
//! when another try could end differently: the app has restarted, an unfinished undo is done, or the
//! change has another fingerprint.

use std::time::{Duration, Instant};

use configurator_util::{digest::Digest, time::Backoff};

use crate::{crash::STABLE_UPTIME, failure::Stage};

const WAIT_WHEN_GIVEN_UP: Backoff = Backoff {
    first: STABLE_UPTIME,
    max: Budget::WAIT_WHEN_EMPTY,
};
/// The oldest is forgotten beyond this, and may then be tried once more.
const MAX_FINGERPRINTS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Budget {
    pub spent: u32,
    /// Until then the input is not tried in any combination.
    pub not_before: Option<Instant>,
    /// Of the changes with this input that have failed on this process, the oldest first.
    pub fingerprints: Vec<Digest>,
}

impl Budget {
    pub const TOTAL: u32 = 10;
    pub const GIVEN_UP_AT: u32 = 6;
    /// The cost of a try after which the app was unwell, and did not merely say no.
    pub const COST_OF_HARM: u32 = 3;
    pub const WAIT_WHEN_EMPTY: Duration = Duration::from_secs(3600);

    pub fn cost_of(stage: Stage) -> u32 {
        match stage {
            Stage::Verify => Self::COST_OF_HARM,
            _ => 1,
        }
    }

    pub fn spend(&mut self, cost: u32, now: Instant) {
        self.spent = self.spent.saturating_add(cost);
        self.not_before = self.is_given_up().then(|| now + self.wait());
    }

    pub fn remember(&mut self, fingerprint: Digest) {
        self.fingerprints.retain(|known| *known != fingerprint);
        self.fingerprints.push(fingerprint);
        if self.fingerprints.len() > MAX_FINGERPRINTS {
            self.fingerprints.remove(0);
        }
    }

    /// Gives the time from which the new process may be tried. There is none while the budget is
    /// empty, since our last try may be what took the app down.
    pub fn record_restart(&mut self, now: Instant) -> Option<Instant> {
        if self.is_empty() {
            if self.held_until(now).is_some() {
                return None;
            }
            self.spent = Self::GIVEN_UP_AT;
        }
        self.fingerprints.clear();
        self.not_before = Some(now + self.wait());
        self.not_before
    }

    pub fn held_until(&self, now: Instant) -> Option<Instant> {
        self.not_before.filter(|time| *time > now)
    }

    pub fn is_given_up(&self) -> bool {
        self.spent >= Self::GIVEN_UP_AT
    }

    pub fn is_empty(&self) -> bool {
        self.spent >= Self::TOTAL
    }

    fn wait(&self) -> Duration {
        if self.is_empty() {
            return Self::WAIT_WHEN_EMPTY;
        }
        WAIT_WHEN_GIVEN_UP.delay(self.spent.saturating_sub(Self::GIVEN_UP_AT) + 1)
    }
}
