//! Gives what an app refused one more try after the app has restarted and stayed up.
//!
//! A new pod would try it, and the app may have failed for reasons of its own. But if that try
//! takes the app down, the restart which follows earns no further one.

use std::time::{Duration, Instant};

/// An app that goes down this soon after we disturbed it may have gone down because of that.
pub(crate) const CRASH_WINDOW: Duration = Duration::from_secs(10);
/// An app that has been up for this long is taken to be healthy.
const STABLE_UPTIME: Duration = Duration::from_secs(10);
/// A try may also leave the app hanging until its liveness probe ends it. So each try in a row that
/// did not help needs four times the uptime of the one before, and they end.
const MAX_TRIES: u32 = 4;
/// An app that has been left in peace for this long goes down for reasons of its own.
const QUIET_PERIOD: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default)]
pub struct RestartTracker {
    pub retry: RestartRetry,
    /// How many restarts in a row have earned a try.
    pub tries: u32,
    /// When a change last failed on the app, or a parameter was last reapplied.
    pub last_disturbance: Option<Instant>,
}

/// The one try that a restart earns.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum RestartRetry {
    #[default]
    NotEarned,
    /// The app is down.
    WhenBack,
    At(Instant),
    Used,
}

impl RestartTracker {
    pub(super) fn record_disturbance(&mut self, now: Instant) {
        self.last_disturbance = Some(now);
    }

    pub(super) fn record_app_down(&mut self, now: Instant) {
        let was_disturbed_within = |window| {
            self.last_disturbance
                .is_some_and(|time| now <= time + window)
        };
        if !was_disturbed_within(QUIET_PERIOD) {
            self.tries = 0;
        }
        let try_crashed_it = self.retry == RestartRetry::Used && was_disturbed_within(CRASH_WINDOW);
        if !try_crashed_it && self.tries < MAX_TRIES {
            self.retry = RestartRetry::WhenBack;
        }
    }

    pub(super) fn record_app_back(&mut self, now: Instant) {
        if self.retry == RestartRetry::WhenBack {
            self.retry = RestartRetry::At(now + self.required_uptime());
        }
    }

    pub(super) fn retry_at(&self) -> Option<Instant> {
        match self.retry {
            RestartRetry::At(time) => Some(time),
            _ => None,
        }
    }

    /// Tells whether the try is due now and there is something to try.
    pub(super) fn take_retry(&mut self, now: Instant, has_failures: bool) -> bool {
        let Some(time) = self.retry_at() else {
            return false;
        };
        if time > now {
            return false;
        }
        if has_failures {
            self.retry = RestartRetry::Used;
            self.tries += 1;
        } else {
            self.retry = RestartRetry::NotEarned;
            self.tries = 0;
        }
        has_failures
    }

    fn required_uptime(&self) -> Duration {
        STABLE_UPTIME * 4_u32.pow(self.tries.min(MAX_TRIES))
    }
}
