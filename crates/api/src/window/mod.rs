//! Maintenance windows: the times of the week at which a change may start, and the dates on which none may.
//! See docs/guides/windows.md.
//!
//! A window is open exactly while the clocks of its time zone show a time inside it. That one rule also covers daylight
//! saving time: an hour that the clocks skip is never open, and one that they repeat is open both times.

mod freeze;
mod spec;
#[cfg(test)]
mod tests;

use std::{ops::Range, str::FromStr};

use jiff::{
    Timestamp, ToSpan,
    civil::{Time, Weekday},
    tz::TimeZone,
};

use self::spec::{MAX_WINDOWS, parse_day, parse_minutes, parse_time_zone};
pub use self::{
    freeze::Freeze,
    spec::{WindowError, WindowSpec},
};

const MINUTES_PER_DAY: u16 = 24 * 60;
/// A weekly window can be skipped whole by a change of the clocks, so the next opening may be two weeks off.
const DAYS_SEARCHED: usize = 16;

/// Checked windows. It is open while any of them is, and always if there are none, but never during a freeze.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schedule {
    windows: Vec<Window>,
    freezes: Vec<Freeze>,
}

/// Why windows make no [`Schedule`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ScheduleError {
    #[error("there are {0} windows, and the limit is {MAX_WINDOWS}")]
    TooMany(usize),
    /// `number` counts from one.
    #[error("window {number}: {error}")]
    Window { number: usize, error: WindowError },
}

impl Schedule {
    /// Reads each time zone from the system's database, which is cached. The other methods do no I/O.
    pub fn new(specs: &[WindowSpec]) -> Result<Self, ScheduleError> {
        if specs.len() > MAX_WINDOWS {
            return Err(ScheduleError::TooMany(specs.len()));
        }
        let mut schedule = Self::default();
        for (number, spec) in (1..).zip(specs) {
            let added = schedule.add(spec);
            added.map_err(|error| ScheduleError::Window { number, error })?;
        }
        Ok(schedule)
    }

    fn add(&mut self, spec: &WindowSpec) -> Result<(), WindowError> {
        match &spec.freeze {
            Some(name) => self.freezes.push(Freeze::new(name, spec)?),
            None => self.windows.push(Window::new(spec)?),
        }
        Ok(())
    }

    pub fn is_open(&self, time: Timestamp) -> bool {
        self.is_in_window(time) && self.freeze_at(time).is_none()
    }

    /// The first moment from `time` on at which it is open: `time` itself, if it is open then.
    pub fn next_open(&self, time: Timestamp) -> Timestamp {
        let mut opening = self.next_in_window(time);
        while let Some(freeze) = self.freeze_at(opening) {
            opening = self.next_in_window(freeze.end);
        }
        opening
    }

    /// The freeze that a change at `time` has to wait for: the one that is on, or else one that covers the next window.
    pub fn awaited_freeze(&self, time: Timestamp) -> Option<&Freeze> {
        self.freeze_at(time)
            .or_else(|| self.freeze_at(self.next_in_window(time)))
    }

    /// Of several, the one that ends last.
    fn freeze_at(&self, time: Timestamp) -> Option<&Freeze> {
        let covering = self.freezes.iter().filter(|freeze| freeze.covers(time));
        covering.max_by_key(|freeze| freeze.end)
    }

    fn is_in_window(&self, time: Timestamp) -> bool {
        self.windows.is_empty() || self.windows.iter().any(|window| window.is_open(time))
    }

    fn next_in_window(&self, time: Timestamp) -> Timestamp {
        if self.is_in_window(time) {
            return time;
        }
        let openings = self
            .windows
            .iter()
            .filter_map(|window| window.next_opening(time));
        openings.min().unwrap_or(Timestamp::MAX)
    }
}

/// Reads windows as [`WindowSpec`] does, with a `;` or a line break between them.
impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let parts = text.split([';', '\n']);
        let mut specs = Vec::new();
        for (number, part) in (1..).zip(parts.filter(|part| !part.trim().is_empty())) {
            let spec = part.parse();
            specs.push(spec.map_err(|error| ScheduleError::Window { number, error })?);
        }
        Self::new(&specs)
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Window {
    /// The days on which it opens. Empty means every day.
    days: Vec<Weekday>,
    /// Counted from the midnight before it opens, so the end is beyond a day if it crosses the next.
    minutes: Range<u16>,
    time_zone: TimeZone,
}

impl Window {
    fn new(spec: &WindowSpec) -> Result<Self, WindowError> {
        let days = spec.days.iter().map(|day| parse_day(day));
        let from = parse_minutes(&spec.from)?;
        let mut to = parse_minutes(&spec.to)?;
        if from == MINUTES_PER_DAY {
            return Err(WindowError::OpensAtEndOfDay);
        }
        if from == to {
            return Err(WindowError::Empty);
        }
        if to < from {
            to += MINUTES_PER_DAY;
        }
        Ok(Self {
            days: days.collect::<Result<_, _>>()?,
            minutes: from..to,
            time_zone: parse_time_zone(spec.time_zone.as_deref())?,
        })
    }

    fn is_open(&self, time: Timestamp) -> bool {
        let clock = self.time_zone.to_datetime(time);
        let today = clock.weekday();
        let minute = clock.hour() as u16 * 60 + clock.minute() as u16;
        self.covers(today, minute) || self.covers(today.previous(), minute + MINUTES_PER_DAY)
    }

    fn covers(&self, day: Weekday, minute: u16) -> bool {
        let opens_that_day = self.days.is_empty() || self.days.contains(&day);
        opens_that_day && self.minutes.contains(&minute)
    }

    /// A window opens when the clocks reach its start, or when they are set to a time inside it.
    fn next_opening(&self, after: Timestamp) -> Option<Timestamp> {
        let start = Time::MIN + i64::from(self.minutes.start).minutes();
        let today = self.time_zone.to_datetime(after).date();
        let mut candidates = Vec::new();
        for date in today.series(1.day()).take(DAYS_SEARCHED) {
            let reached = self
                .time_zone
                .to_ambiguous_timestamp(date.to_datetime(start));
            candidates.extend(reached.earlier());
            candidates.extend(reached.later());
        }
        let last_start = *candidates.last()?;
        let clock_changes = self.time_zone.following(after);
        let clock_changes = clock_changes.map(|change| change.timestamp());
        candidates.extend(clock_changes.take_while(|&time| time < last_start));

        candidates.retain(|&time| time > after && self.is_open(time));
        candidates.into_iter().min()
    }
}
