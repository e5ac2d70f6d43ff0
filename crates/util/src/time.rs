//! Durations as Kubernetes writes them, and delays that grow.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::text::quoted;

/// Far beyond any real use, and small enough that adding it to a clock cannot overflow.
const MAX_DURATION: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DurationError {
    #[error("{} is over 100 years", quoted(.0))]
    TooLong(String),
    #[error("{} is not a duration; write a number with ms, s, m or h, such as 30s or 1h30m", quoted(.0))]
    Invalid(String),
}

/// Reads a Go duration, such as `500ms`, `15m` or `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let has_digit = text.contains(|character: char| character.is_ascii_digit());
    match text.trim().parse::<kube_core::Duration>() {
        Ok(duration) if Duration::from(duration) > MAX_DURATION => {
            Err(DurationError::TooLong(text.to_owned()))
        }
        Ok(duration) if has_digit && !duration.is_negative() => Ok(duration.into()),
        _ => Err(DurationError::Invalid(text.to_owned())),
    }
}

/// `delay` after `time`, stopping at the end of time.
pub fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}

/// How long the wall clock takes to reach `time`. Zero if that has passed.
pub fn time_until(time: Timestamp) -> Duration {
    Duration::try_from(Timestamp::now().duration_until(time)).unwrap_or_default()
}

/// One reading of both clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    /// Never steps, so every wait is measured on it.
    pub instant: Instant,
    /// For times that users give or see. It can step either way.
    pub wall: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self {
            instant: Instant::now(),
            wall: Timestamp::now(),
        }
    }

    /// When the wall clock shows `time`, if it does not step.
    pub fn to_instant(self, time: Timestamp) -> Instant {
        let distance = self.wall.duration_until(time).unsigned_abs();
        let instant = if time < self.wall {
            self.instant.checked_sub(distance)
        } else {
            self.instant.checked_add(distance)
        };
        instant.unwrap_or(self.instant)
    }

    /// What the wall clock shows at `instant`, if it does not step.
    pub fn to_wall(self, instant: Instant) -> Timestamp {
        if instant < self.instant {
            let time = self.wall.checked_sub(self.instant - instant);
            time.unwrap_or(Timestamp::MIN)
        } else {
            after(self.wall, instant - self.instant)
        }
    }
}

/// A delay that doubles with each failure, from `first` up to `max`.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub max: Duration,
}

impl Backoff {
    /// For calls to the API server.
    pub const API: Self = Self {
        first: Duration::from_millis(400),
        max: Duration::from_secs(30),
    };

    /// The delay after that many failures in a row, counted from one.
    pub fn delay(self, failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(failures.saturating_sub(1));
        self.first.saturating_mul(factor).min(self.max)
    }

    /// Between half of [`Self::delay`] and all of it, so that a fleet which failed together does not return together.
    pub fn jittered(self, failures: u32) -> Duration {
        self.delay(failures).mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn refuses_what_is_not_a_duration() {
        for text in ["", "15", "2d", "-5s", "+", "s", "1e400s", "9999999h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
        assert_eq!(parse_duration("1.5h"), Ok(Duration::from_secs(5400)));
    }

    #[test]
    fn delays_double_up_to_the_maximum_and_are_spread() {
        let millis =
            [1, 2, 3, 8, u32::MAX].map(|failures| Backoff::API.delay(failures).as_millis());
        assert_eq!(millis, [400, 800, 1600, 30_000, 30_000]);
        let spread: std::collections::BTreeSet<_> = (0..100)
            .map(|_| Backoff::API.jittered(2).as_millis())
            .collect();
        assert!(
            spread.len() > 20 && spread.iter().all(|millis| (400..=800).contains(millis)),
            "{spread:?}"
        );
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn units_add_up(h in 0..1000u64, m in 0..1000u64, s in 0..1000u64) {
            prop_assert_eq!(parse_duration(&format!("{h}h{m}m{s}s")), Ok(Duration::from_secs(h * 3600 + m * 60 + s)));
        }

        #[test]
        fn whatever_is_accepted_can_be_added_to_a_clock(text in "[-+]?([0-9.e]{0,12}[hmsµnué ]{0,2}){0,3}") {
            match parse_duration(&text) {
                Ok(duration) => prop_assert!(duration <= MAX_DURATION),
                Err(error) => prop_assert!(error.to_string().contains('"')),
            }
        }
    }
}
