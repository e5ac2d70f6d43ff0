//! A window or a freeze as users write it: as fields of an object, or as a line of text.

use std::str::FromStr;

use configurator_util::text::quoted;
use jiff::{civil::Weekday, tz::TimeZone};
use serde::{Deserialize, Serialize};

use super::freeze::{MAX_NAME_CHARACTERS, starts_with_year};

pub(crate) const MAX_WINDOWS: usize = 32;

const DAY_NAMES: [(Weekday, &str); 7] = [
    (Weekday::Monday, "Monday"),
    (Weekday::Tuesday, "Tuesday"),
    (Weekday::Wednesday, "Wednesday"),
    (Weekday::Thursday, "Thursday"),
    (Weekday::Friday, "Friday"),
    (Weekday::Saturday, "Saturday"),
    (Weekday::Sunday, "Sunday"),
];

/// An unchecked window. [`Schedule::new`](super::Schedule::new) checks it.
///
/// A freeze keeps its dates in `from` and `to`, and has no list of its own. So a CRD or a program that knows no freezes
/// refuses it as a bad time of day, where it would have dropped an unknown field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WindowSpec {
    /// Makes it a freeze of this name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<String>,
    /// The days on which it opens, such as `Mon`. Empty means every day.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<String>,
    /// Such as `09:00`. For a freeze, `2027-12-23` or `2027-12-23T18:00`.
    pub from: String,
    /// Up to `24:00`. A time before `from` is on the next day. For a freeze, a date without a time includes that day.
    pub to: String,
    /// Such as `Europe/Berlin`. The default is UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum WindowError {
    #[error("{} is not a window; write days, hours and a time zone, such as Mon-Fri 09:00-16:00 Europe/Berlin", quoted(.0))]
    Syntax(String),
    #[error("{} is not a day; write Mon, Tue, Wed, Thu, Fri, Sat or Sun", quoted(.0))]
    Day(String),
    #[error("{} is not a time of day; write 00:00 to 24:00", quoted(.0))]
    Time(String),
    #[error("a window cannot open at 24:00; write 00:00 on the next day")]
    OpensAtEndOfDay,
    #[error("it opens and closes at the same time; a whole day is from 00:00 to 24:00")]
    Empty,
    #[error("{} is not a known time zone; write a name such as Europe/Berlin or UTC", quoted(.0))]
    TimeZone(String),
    #[error("the time zone {} needs a time zone database, and there is none; install tzdata, or set TZDIR", quoted(.0))]
    NoDatabase(String),
    #[error("{} is not a freeze; write a name, dates and a time zone, such as freeze holidays 2027-12-23..2028-01-02 Europe/Berlin", quoted(.0))]
    FreezeSyntax(String),
    #[error("a freeze needs a name of 1 to {MAX_NAME_CHARACTERS} characters")]
    FreezeName,
    #[error("a freeze has dates, and no days of the week")]
    DaysInFreeze,
    #[error("{} is not a date; write one such as 2027-12-23 or 2027-12-23T18:00", quoted(.0))]
    Date(String),
    #[error("the freeze must end after it starts; check the years")]
    EndsTooEarly,
}

/// Reads `[DAYS] FROM-TO [TIME_ZONE]`, such as `Mon-Thu,Sat 22:00-02:00 Europe/Berlin`, or else a freeze.
impl FromStr for WindowSpec {
    type Err = WindowError;

    fn from_str(text: &str) -> Result<Self, WindowError> {
        let text = text.trim();
        let words: Vec<&str> = text.split_whitespace().collect();
        let not_a_freeze = || WindowError::FreezeSyntax(text.to_owned());
        if let [first, rest @ ..] = &words[..]
            && first.eq_ignore_ascii_case("freeze")
        {
            return parse_freeze(rest).ok_or_else(not_a_freeze);
        }
        if words.iter().any(|word| starts_with_date(word)) {
            return Err(not_a_freeze());
        }

        let syntax_error = || WindowError::Syntax(text.to_owned());
        let hours_start = text.find(|character: char| character.is_ascii_digit());
        let (days, rest) = text.split_at(hours_start.ok_or_else(syntax_error)?);
        let (from, rest) = rest.split_once('-').ok_or_else(syntax_error)?;
        let mut words = rest.split_whitespace();
        let (Some(to), time_zone, None) = (words.next(), words.next(), words.next()) else {
            return Err(syntax_error());
        };
        Ok(Self {
            freeze: None,
            days: expand_days(days)?,
            from: from.trim().to_owned(),
            to: to.to_owned(),
            time_zone: time_zone.map(str::to_owned),
        })
    }
}

/// Reads the words `NAME... FROM[..TO] [TIME_ZONE]`.
fn parse_freeze(words: &[&str]) -> Option<WindowSpec> {
    let dates_at = words.iter().position(|word| starts_with_date(word))?;
    let (name, rest) = words.split_at(dates_at);
    let (dates, time_zone) = match *rest {
        [dates] => (dates, None),
        [dates, time_zone] => (dates, Some(time_zone)),
        _ => return None,
    };
    let (from, to) = dates.split_once("..").unwrap_or((dates, dates));
    Some(WindowSpec {
        freeze: Some(name.join(" ")),
        days: Vec::new(),
        from: from.to_owned(),
        to: to.to_owned(),
        time_zone: time_zone.map(str::to_owned),
    })
}

/// Tells `2027-12-23` from a name such as `2027-q4`, and from the hours `0900-1600`.
fn starts_with_date(word: &str) -> bool {
    starts_with_year(word) && word.matches('-').count() >= 2
}

/// The short names of the days in a list such as `Mon,Fri-Sun`, in the order of the week.
fn expand_days(list: &str) -> Result<Vec<String>, WindowError> {
    if list.is_empty() {
        return Ok(Vec::new());
    }
    let mut days = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (parse_day(first)?, parse_day(last)?);
        days.extend(first.cycle_forward().take_while(|&day| day != last));
        days.push(last);
    }
    let listed = DAY_NAMES.iter().filter(|(day, _)| days.contains(day));
    Ok(listed.map(|(_, name)| name[..3].to_owned()).collect())
}

/// Reads `Mon` or `Monday`, in any case.
pub(super) fn parse_day(text: &str) -> Result<Weekday, WindowError> {
    let text = text.trim();
    for (day, name) in DAY_NAMES {
        if text.eq_ignore_ascii_case(name) || text.eq_ignore_ascii_case(&name[..3]) {
            return Ok(day);
        }
    }
    Err(WindowError::Day(text.to_owned()))
}

/// Reads `09:30` or `9:30` as minutes since midnight.
pub(super) fn parse_minutes(text: &str) -> Result<u16, WindowError> {
    let (hour, minute) = text.split_once(':').unwrap_or_default();
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_well_formed = is_digits(hour) && is_digits(minute) && minute.len() == 2;
    match (hour.parse::<u16>(), minute.parse::<u16>()) {
        (Ok(hour @ 0..24), Ok(minute @ 0..60)) | (Ok(hour @ 24), Ok(minute @ 0))
            if is_well_formed =>
        {
            Ok(hour * 60 + minute)
        }
        _ => Err(WindowError::Time(text.to_owned())),
    }
}

pub(super) fn parse_time_zone(name: Option<&str>) -> Result<TimeZone, WindowError> {
    let name = name.unwrap_or("UTC");
    // The database's `localtime` differs from one machine to the next.
    let is_local = name.eq_ignore_ascii_case("localtime");
    match TimeZone::get(name) {
        Ok(time_zone) if !time_zone.is_unknown() && !is_local => Ok(time_zone),
        Err(_) if jiff::tz::db().is_definitively_empty() => {
            Err(WindowError::NoDatabase(name.to_owned()))
        }
        _ => Err(WindowError::TimeZone(name.to_owned())),
    }
}
