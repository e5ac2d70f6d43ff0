//! Decides how long to wait after a failed call to the API server.

use std::time::Duration;

use configurator_util::time::Backoff;
use tokio::time::Instant;

use super::throttle::MAX_RETRY_AFTER;

/// The longest delay early in an outage, so that a restart of the server is followed within seconds.
const MAX_EARLY_DELAY: Duration = Duration::from_secs(4);
/// Later, the longest delay is the outage's length divided by this. It reaches 30 s after ten minutes.
const OUTAGE_TO_DELAY_RATIO: u32 = 20;
/// Spreads out the pods that were all told the same `Retry-After`.
const MAX_RETRY_AFTER_JITTER: Duration = Duration::from_millis(500);

/// The retry state of one watch or one writer.
#[derive(Debug, Default)]
pub struct ApiBackoff {
    failing_since: Option<Instant>,
    failures: u32,
    /// How many of the latest failures in a row came with a `Retry-After`.
    throttled_failures: u32,
}

impl ApiBackoff {
    /// Counts a failure, and gives the time to wait. That is never less than the server's `retry_after`.
    pub fn next_delay(&mut self, retry_after: Option<Duration>) -> Duration {
        let outage = self
            .failing_since
            .get_or_insert_with(Instant::now)
            .elapsed();
        let backoff = Backoff {
            max: (outage / OUTAGE_TO_DELAY_RATIO).clamp(MAX_EARLY_DELAY, Backoff::API.max),
            ..Backoff::API
        };
        self.failures = self.failures.saturating_add(1);
        let Some(retry_after) = retry_after else {
            self.throttled_failures = 0;
            return backoff.jittered(self.failures);
        };
        // A server that has just started asks for a second to fill its cache. The failures from while it was down
        // must not lengthen that wait.
        self.throttled_failures = self.throttled_failures.saturating_add(1);
        let jitter = MAX_RETRY_AFTER_JITTER.mul_f64(fastrand::f64());
        let asked = retry_after.min(MAX_RETRY_AFTER) + jitter;
        asked.max(backoff.jittered(self.throttled_failures))
    }

    /// How many failures there have been since the last reset.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// Forgets the failures so far.
    pub fn reset(&mut self) {
        *self = Self::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails for `outage`, and gives the longest delay on the way.
    async fn fail_for(backoff: &mut ApiBackoff, outage: Duration) -> Duration {
        let start = Instant::now();
        let mut longest = Duration::ZERO;
        while start.elapsed() < outage {
            let delay = backoff.next_delay(None);
            longest = longest.max(delay);
            tokio::time::sleep(delay).await;
        }
        longest
    }

    #[tokio::test(start_paused = true)]
    async fn delays_stay_short_in_a_short_outage_and_grow_in_a_long_one() {
        let mut backoff = ApiBackoff::default();
        assert!(fail_for(&mut backoff, Duration::from_secs(80)).await <= MAX_EARLY_DELAY);

        fail_for(&mut backoff, Duration::from_secs(600)).await;
        assert!((15..=30).contains(&backoff.next_delay(None).as_secs()));

        backoff.reset();
        assert!(backoff.next_delay(None) <= Backoff::API.first);
    }

    #[tokio::test(start_paused = true)]
    async fn retry_after_is_obeyed_and_an_outage_before_it_adds_nothing() {
        let mut backoff = ApiBackoff::default();
        fail_for(&mut backoff, Duration::from_secs(600)).await;
        for seconds in [1, 20] {
            let delay = backoff.next_delay(Some(Duration::from_secs(seconds)));
            assert_eq!(delay.as_secs(), seconds);
        }
    }
}
