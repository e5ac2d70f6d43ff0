//! How long a change lasts, and the owner's limit on that: `maxTTL`.
//!
//! A Generic is within a limit if it expires no later than that long after its [start](Generic::start). Both times are
//! in the object, so every pod comes to the same verdict, whenever it starts and with or without the API server.

use std::{fmt, str::FromStr, time::Duration};

use configurator_util::time::{DurationError, after, parse_duration};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Generic;

/// When `set` or `extend` last chose the expiry.
pub const RENEWED_AT: &str = "rtcfg.dvext.io/renewed-at";
/// How far a pod's clock may be behind the cluster's. A start that is further ahead would buy time.
pub const CLOCK_TOLERANCE: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum LifetimeError {
    #[error("it would expire at once; give 1s or more")]
    TooShort,
    #[error("it is over 100 years")]
    TooLong,
    #[error("write a number with s, m, h or d, such as 30s, 1h30m or 2d")]
    Invalid,
}

/// Parses how long a change is to last: a Go duration, before which may stand a number of days.
pub fn parse(text: &str) -> Result<Duration, LifetimeError> {
    let in_hours = match text.trim().split_once('d') {
        Some((days, rest)) => match days.parse::<f64>() {
            Ok(days) => format!("{}h{rest}", days * 24.0),
            Err(_) => text.to_owned(),
        },
        None => text.to_owned(),
    };
    match parse_duration(&in_hours) {
        Ok(lifetime) if lifetime >= Duration::from_secs(1) => Ok(lifetime),
        Ok(_) => Err(LifetimeError::TooShort),
        Err(DurationError::TooLong(_)) => Err(LifetimeError::TooLong),
        Err(DurationError::Invalid(_)) => Err(LifetimeError::Invalid),
    }
}

/// The longest time for which a parameter may be set, in whole seconds. It is written as `spec.ttl` takes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct MaxTtl(u64);

impl MaxTtl {
    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0)
    }

    /// The latest expiry that it allows.
    pub fn after(self, start: Timestamp) -> Timestamp {
        after(start, self.duration())
    }

    pub fn allows(self, start: Timestamp, expiry: Option<Timestamp>) -> bool {
        expiry.is_some_and(|expiry| expiry <= self.after(start))
    }
}

impl FromStr for MaxTtl {
    type Err = LifetimeError;

    fn from_str(text: &str) -> Result<Self, LifetimeError> {
        Ok(Self(parse(text)?.as_secs()))
    }
}

impl fmt::Display for MaxTtl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(seconds) = self;
        let units = [
            (seconds / 3600, 'h'),
            (seconds / 60 % 60, 'm'),
            (seconds % 60, 's'),
        ];
        for (count, unit) in units {
            if count > 0 {
                write!(f, "{count}{unit}")?;
            }
        }
        Ok(())
    }
}

impl TryFrom<String> for MaxTtl {
    type Error = LifetimeError;

    fn try_from(text: String) -> Result<Self, LifetimeError> {
        text.parse()
    }
}

impl From<MaxTtl> for String {
    fn from(max_ttl: MaxTtl) -> Self {
        max_ttl.to_string()
    }
}

/// A parameter's `maxTTL`. The least of several is the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Limit<'a> {
    pub max_ttl: MaxTtl,
    pub parameter: &'a str,
}

impl fmt::Display for Limit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has a maxTTL of {}", self.parameter, self.max_ttl)
    }
}

impl Generic {
    /// The time from which a `maxTTL` counts: its creation, or its renewal since.
    pub fn start(&self, now: Timestamp) -> Timestamp {
        let latest = after(now, CLOCK_TOLERANCE);
        let created = self.created.min(latest);
        match self.notes.renewed {
            Some(renewed) if renewed <= latest => renewed.max(created),
            _ => created,
        }
    }

    /// Its [start](Self::start) on a pod whose clock has caught up with it.
    pub fn stated_start(&self) -> Timestamp {
        self.start(Timestamp::MAX)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lifetime_may_have_days() {
        for (text, minutes) in [("15m", 15), ("1d", 1440), ("1d12h", 2160), ("0.5d", 720)] {
            assert_eq!(parse(text).unwrap().as_secs(), minutes * 60, "{text}");
        }
        for text in ["d", "0d", "-1d", "1d1d", "1h1d", "1day", "infd", "99999d"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_limit_is_written_as_a_ttl_and_reads_back() {
        for (text, written) in [("2d", "48h"), ("3661.9s", "1h1m1s"), ("60s", "1m")] {
            let max_ttl: MaxTtl = text.parse().unwrap();
            assert_eq!(max_ttl.to_string(), written);
            assert_eq!(written.parse(), Ok(max_ttl));
        }
    }

    #[test]
    fn no_time_in_the_future_moves_the_start() {
        let at = |time: &str| format!("2027-01-05T{time}:00Z");
        let table = [
            ("09:00", "09:30", "09:30"),
            ("09:00", "10:05", "10:05"),
            ("09:00", "08:00", "09:00"),
            ("09:00", "23:00", "09:00"),
            ("09:00", "never", "09:00"),
            ("23:00", "never", "10:05"),
        ];
        for (created, renewed, start) in table {
            let metadata = json!({
                "name": "g", "uid": "u", "generation": 1,
                "creationTimestamp": at(created),
                "annotations": {RENEWED_AT: at(renewed)},
            });
            let generic = Generic::from_json(&json!({"metadata": metadata}).to_string()).unwrap();
            let now = at("10:00").parse().unwrap();
            assert_eq!(generic.start(now).to_string(), at(start));
        }
    }
}
