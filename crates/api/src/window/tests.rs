//! Windows against the system's real time zone database.

use configurator_util::testing::seeded;
use jiff::SignedDuration;
use proptest::{prelude::*, sample::select};
use serde_json::json;

use super::*;

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// Each row has a time, and the first moment from then on at which `windows` are open.
#[track_caller]
fn assert_next_open(windows: &str, table: &[(&str, &str)]) {
    let schedule: Schedule = windows.parse().unwrap();
    for &(now, expected) in table {
        assert_eq!(schedule.next_open(time(now)), time(expected), "at {now}");
        assert_eq!(schedule.is_open(time(now)), now == expected, "at {now}");
    }
}

// 4 January 2027 is a Monday.

#[test]
fn a_window_includes_its_start_and_not_its_end() {
    assert_next_open(
        "Mon,Tue 09:00-16:00 Europe/Berlin",
        &[
            ("2027-01-04T08:59:59+01", "2027-01-04T09:00+01"),
            ("2027-01-04T09:00+01", "2027-01-04T09:00+01"),
            ("2027-01-04T15:59:59+01", "2027-01-04T15:59:59+01"),
            ("2027-01-04T16:00+01", "2027-01-05T09:00+01"),
            ("2027-01-05T16:00+01", "2027-01-11T09:00+01"),
            ("2027-07-05T00:00+02", "2027-07-05T09:00+02"),
        ],
    );
}

#[test]
fn a_window_that_crosses_midnight_belongs_to_the_day_on_which_it_opens() {
    assert_next_open(
        "Sun 22:00-02:00",
        &[
            ("2027-01-03T01:00Z", "2027-01-03T22:00Z"),
            ("2027-01-04T01:59Z", "2027-01-04T01:59Z"),
            ("2027-01-04T02:00Z", "2027-01-10T22:00Z"),
        ],
    );
}

#[test]
fn the_earliest_of_several_windows_counts_and_none_is_always_open() {
    assert_next_open(
        "Sat-Sun 00:00-24:00 Asia/Tokyo; 23:00-00:00",
        &[
            ("2027-01-08T10:00Z", "2027-01-09T00:00+09"),
            ("2027-01-10T23:59:59+09", "2027-01-10T23:59:59+09"),
            ("2027-01-11T00:00+09", "2027-01-10T23:00Z"),
        ],
    );
    assert_next_open(" ", &[("2027-01-08T10:00Z", "2027-01-08T10:00Z")]);
}

#[test]
fn an_hour_that_the_clocks_skip_is_never_open() {
    // In Berlin, 02:00 becomes 03:00 on 28 March 2027.
    assert_next_open(
        "Sun 02:30-04:00 Europe/Berlin",
        &[("2027-03-28T01:00+01", "2027-03-28T03:00+02")],
    );
    assert_next_open(
        "Sun 02:00-03:00 Europe/Berlin",
        &[("2027-03-21T03:00+01", "2027-04-04T02:00+02")],
    );
}

#[test]
fn an_hour_that_the_clocks_repeat_is_open_both_times() {
    // In Berlin, 03:00 becomes 02:00 on 31 October 2027.
    assert_next_open(
        "Sun 02:15-02:45 Europe/Berlin",
        &[
            ("2027-10-31T02:00+02", "2027-10-31T02:15+02"),
            ("2027-10-31T02:45+02", "2027-10-31T02:15+01"),
        ],
    );
    assert_next_open(
        "Sun 01:00-02:30 Europe/Berlin",
        &[("2027-10-31T02:30+02", "2027-10-31T02:00+01")],
    );
}

#[test]
fn a_freeze_includes_its_last_day_and_closes_every_window() {
    assert_next_open(
        "freeze holidays 2027-12-23..2028-01-02 Europe/Berlin",
        &[
            ("2027-12-22T23:59:59+01", "2027-12-22T23:59:59+01"),
            ("2027-12-23T00:00+01", "2028-01-03T00:00+01"),
            ("2028-01-02T23:59:59+01", "2028-01-03T00:00+01"),
            ("2028-01-03T00:00+01", "2028-01-03T00:00+01"),
        ],
    );
    assert_next_open(
        "Mon-Fri 09:00-16:00; freeze a 2027-01-04T12:00..2027-01-05T10:30; freeze b 2027-01-07; freeze c 2027-01-08",
        &[
            ("2027-01-04T11:59Z", "2027-01-04T11:59Z"),
            ("2027-01-04T12:00Z", "2027-01-05T10:30Z"),
            ("2027-01-06T16:00Z", "2027-01-11T09:00Z"),
        ],
    );
}

#[test]
fn a_change_of_the_clocks_never_shortens_a_freeze() {
    assert_next_open(
        "freeze night 2027-10-31T02:15..2027-10-31T02:45 Europe/Berlin",
        &[("2027-10-31T02:15+02", "2027-10-31T02:45+01")],
    );
    assert_next_open(
        "freeze night 2027-03-28T02:30..2027-03-28 Europe/Berlin",
        &[("2027-03-28T03:00+02", "2027-03-29T00:00+02")],
    );
}

#[test]
fn the_freeze_that_a_change_waits_for_is_named() {
    let text = "09:00-16:00; Freeze 2027-q1 close 2027-01-05..2027-01-07; freeze launch 2027-01-06";
    let schedule: Schedule = text.parse().unwrap();
    let awaited = |now| schedule.awaited_freeze(time(now)).map(Freeze::to_string);

    let close = "the freeze \"2027-q1 close\" ends at 2027-01-08T00:00:00Z";
    assert_eq!(awaited("2027-01-04T08:00Z"), None);
    assert_eq!(awaited("2027-01-04T16:00Z").unwrap(), close);
    assert_eq!(awaited("2027-01-06T10:00Z").unwrap(), close);
    assert_eq!(awaited("2027-01-08T00:00Z"), None);
}

#[test]
fn text_and_fields_say_the_same() {
    let fields = json!({"days": ["Mon", "Sat", "Sun"], "from": "9:00", "to": "16:00", "timeZone": "Etc/GMT-2"});
    let expected: WindowSpec = serde_json::from_value(fields.clone()).unwrap();
    for text in [
        "Sat-Mon 9:00-16:00 Etc/GMT-2",
        " monday, SAT - sun  9:00 - 16:00\tEtc/GMT-2\r",
    ] {
        assert_eq!(text.parse(), Ok(expected.clone()), "{text}");
    }
    assert_eq!(json!(expected), fields);
    assert_eq!(
        "Mon 01:00-02:00;\r\n Tue 01:00-02:00 utc\r\n".parse::<Schedule>(),
        "Mon 01:00-02:00; Tue 01:00-02:00".parse()
    );
}

#[test]
fn an_error_names_the_window_and_the_cause() {
    let too_many = "01:00-02:00;".repeat(33);
    let table = [
        ("weekends", "window 1: \"weekends\" is not a window; write"),
        ("Mon 09:00", "is not a window"),
        ("Mon 09:00-10:00, Tue 09:00-10:00", "is not a window"),
        ("1:00-2:00; Mo 1:00-2:00", "window 2: \"Mo\" is not a day"),
        ("Mon, 1:00-2:00", "\"\" is not a day"),
        ("9-17", "\"9\" is not a time of day"),
        ("09:00-24:01", "\"24:01\" is not a time of day"),
        ("09:60-10:00", "\"09:60\" is not a time of day"),
        ("09:00-+9:30", "\"+9:30\" is not a time of day"),
        ("09:00-10:5", "\"10:5\" is not a time of day"),
        ("24:00-02:00", "cannot open at 24:00"),
        ("00:00-00:00", "a whole day is from 00:00 to 24:00"),
        ("1:00-2:00 Berlin", "\"Berlin\" is not a known time zone"),
        ("1:00-2:00 localtime", "is not a known time zone"),
        ("1:00-2:00 Etc/Unknown", "is not a known time zone"),
        ("1:00-2:00 Europe/../UTC", "is not a known time zone"),
        ("2027-12-23..2028-01-02", "is not a freeze; write a name"),
        ("freeze x 23.12.2027", "is not a freeze"),
        ("freeze x 2027-12-23 - 2027-12-24", "is not a freeze"),
        ("freeze 2027-12-23", "a freeze needs a name"),
        ("freeze x 2027-02-29", "\"2027-02-29\" is not a date"),
        ("freeze x 2027-12-23..28-01-02", "is not a date"),
        ("freeze x 2027-12-23..", "\"\" is not a date"),
        ("freeze x 2027-12-23T18:00Z..2028-01-02", "is not a date"),
        ("freeze x 2027-12-23..9999-12-31", "is not a date"),
        ("freeze x 2027-12-23..2027-01-02", "check the years"),
        ("freeze x 2027-12-23T18:00", "must end after it starts"),
        ("freeze x 2027-12-23 Berlin", "is not a known time zone"),
        (&too_many, "there are 33 windows, and the limit is 32"),
    ];
    for (text, expected) in table {
        let message = text.parse::<Schedule>().unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn the_ends_of_time_cause_no_panic() {
    let schedule: Schedule = "Mon 03:00-03:01 Pacific/Auckland".parse().unwrap();
    assert!(schedule.is_open(schedule.next_open(Timestamp::MIN)));
    assert_eq!(schedule.next_open(Timestamp::MAX), Timestamp::MAX);
}

/// Changes of the clocks by an hour, by half an hour, across midnight, and by a whole day.
const CLOCK_CHANGES: [(&str, &str); 7] = [
    ("Europe/Berlin", "2025-03-30T01:00Z"),
    ("Europe/Berlin", "2025-10-26T01:00Z"),
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),
    ("America/Santiago", "2025-04-06T03:00Z"),
    ("America/Santiago", "2025-09-07T04:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
];

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn the_next_opening_is_the_one_that_watching_the_clock_finds(
        (zone, change) in select(&CLOCK_CHANGES),
        days in select(&["", "Fri", "Sat", "Sun", "Sun-Fri"]),
        from in -8..16i32,
        length in 1..12i32,
        start in -12..12i32,
    ) {
        const QUARTER: SignedDuration = SignedDuration::from_mins(15);
        let clock = |quarters: i32| (Time::MIN + QUARTER * quarters).strftime("%H:%M");
        let text = format!("{days} {}-{} {zone}", clock(from), clock(from + length));
        let schedule: Schedule = text.parse().unwrap();
        let now = time(change) + QUARTER * start;

        let mut expected = now;
        while !schedule.is_open(expected) {
            expected += QUARTER;
        }

        prop_assert_eq!(schedule.next_open(now), expected, "{}", text);
    }

    #[test]
    fn any_text_is_read_or_refused(text in "(Mon|sun|é|[-,;: ]|[0-9]{1,6}|09:00|UTC|freeze x |1970-01-01|[.]{2}|T){0,12}") {
        if let Ok(schedule) = text.parse::<Schedule>() {
            prop_assert!(schedule.is_open(schedule.next_open(Timestamp::UNIX_EPOCH)));
        }
    }
}
