//! A freeze: named dates on which no change may start, whatever the weekly windows say.

use std::fmt;

use configurator_util::text::quoted;
use jiff::{
    Timestamp,
    civil::{Date, DateTime, Time},
};

use super::spec::{WindowError, WindowSpec, parse_time_zone};

pub(super) const MAX_NAME_CHARACTERS: usize = 63;

#[derive(Clone, Debug, PartialEq)]
pub struct Freeze {
    pub name: String,
    pub start: Timestamp,
    /// The first moment that is no longer frozen.
    pub end: Timestamp,
}

impl Freeze {
    /// Where a change of the clocks leaves two readings of a time, it takes the one that makes the freeze longer.
    pub(super) fn new(name: &str, spec: &WindowSpec) -> Result<Self, WindowError> {
        if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARACTERS {
            return Err(WindowError::FreezeName);
        }
        if !spec.days.is_empty() {
            return Err(WindowError::DaysInFreeze);
        }
        let not_a_date = |text: &str| WindowError::Date(text.to_owned());
        let from = parse_start(&spec.from).ok_or_else(|| not_a_date(&spec.from))?;
        let to = parse_end(&spec.to).ok_or_else(|| not_a_date(&spec.to))?;
        if to <= from {
            return Err(WindowError::EndsTooEarly);
        }
        let time_zone = parse_time_zone(spec.time_zone.as_deref())?;
        let start = time_zone.to_ambiguous_timestamp(from).earlier();
        let end = time_zone.to_ambiguous_timestamp(to).later();
        Ok(Self {
            name: name.to_owned(),
            start: start.map_err(|_| not_a_date(&spec.from))?,
            end: end.map_err(|_| not_a_date(&spec.to))?,
        })
    }

    pub(super) fn covers(&self, time: Timestamp) -> bool {
        (self.start..self.end).contains(&time)
    }
}

/// `the freeze "holidays" ends at 2028-01-02T23:00:00Z`
impl fmt::Display for Freeze {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the freeze {} ends at {}", quoted(&self.name), self.end)
    }
}

/// Reads `2027-12-23T18:00`, or `2027-12-23` as the start of that day.
fn parse_start(text: &str) -> Option<DateTime> {
    // The parser would take `27-12-23` for a day in the year 27, and so for a freeze that is long over.
    if !starts_with_year(text) {
        return None;
    }
    if text.contains('T') {
        return DateTime::strptime("%Y-%m-%dT%H:%M", text).ok();
    }
    let date = Date::strptime("%Y-%m-%d", text).ok()?;
    Some(date.to_datetime(Time::MIN))
}

/// A date without a time includes that whole day.
fn parse_end(text: &str) -> Option<DateTime> {
    let start = parse_start(text)?;
    if text.contains('T') {
        Some(start)
    } else {
        start.tomorrow().ok()
    }
}

/// Whether the text starts as a date does, such as `2027-`.
pub(super) fn starts_with_year(text: &str) -> bool {
    let (year, _rest) = text.split_once('-').unwrap_or_default();
    year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit())
}
