//! Rolls that wait for a maintenance window.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde_json::json;

use super::fixture::*;
use crate::support::{eventually, eventually_eq};

const WINDOW: &str = "rtcfg.dvext.io/reload-window";

/// A window of two hours that opens this many hours from now, and when that is.
fn window_in(hours: i64) -> (String, Timestamp) {
    let this_minute = Timestamp::from_second(Timestamp::now().as_second() / 60 * 60).unwrap();
    let opening = this_minute + SignedDuration::from_hours(hours);
    let from = opening.to_zoned(TimeZone::get("Asia/Kathmandu").unwrap());
    let to = &from + SignedDuration::from_hours(2);
    let (from, to) = (from.strftime("%a %H:%M"), to.strftime("%H:%M"));
    (format!("{from}-{to} Asia/Kathmandu"), opening)
}

#[test]
fn changes_gather_across_a_restart_and_roll_once_in_the_window() {
    let fixture = Fixture::with_web();
    let (closed, opening) = window_in(5);
    fixture.annotate("deployments/web", json!({WINDOW: closed}));
    let reloader = fixture.start(&[]);
    fixture.expect_adopted(&["web"]);

    fixture.set("configmaps/app", "2");
    eventually_eq(
        || fixture.event_messages("web", "ReloadHeld"),
        [format!(
            "ConfigMap app changed: held until its window opens at {opening}"
        )],
    );
    drop(reloader);
    fixture.set("secrets/db", "2");
    let _reloader = fixture.start(&[]);
    fixture.annotate(
        "deployments/web",
        json!({WINDOW: "00:00-24:00 Mars/Olympus"}),
    );
    fixture.expect_warning("web", "\"Mars/Olympus\" is not a known time zone");
    let frozen = "freeze holidays 2020-12-23..2999-01-02 Europe/Berlin";
    fixture.annotate("deployments/web", json!({WINDOW: frozen}));
    eventually("an Event that names the freeze", || {
        let messages = fixture.event_messages("web", "ReloadHeld").join("\n");
        messages.contains("the freeze \"holidays\" ends at 2999-01-02T23:00:00Z")
    });
    fixture.expect_rolls(&[("web", 0)]);

    fixture.annotate("deployments/web", json!({WINDOW: window_in(-1).0}));
    fixture.expect_rolls(&[("web", 1)]);
    assert_eq!(marks(&fixture.deployment("web")).len(), 2);
}
