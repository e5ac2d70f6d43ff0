//! Fleets so large that their pods take turns to report, and commands that look only at what has changed.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::helpers::{
    Controller, assert_contains, command, create_generic, create_scripted_pod, report_as, run,
};
use crate::support::{
    APP, Namespace, Program, TestPod, eventually, eventually_eq, generic, rollout,
};

const NOTE: &str = "rtcfg.dvext.io/pods";

#[test]
fn set_and_a_rollout_note_how_many_pods_a_generic_reaches() {
    let namespace = Namespace::new();
    for number in 0..160 {
        create_scripted_pod(&namespace, &format!("web-{number}"));
    }
    let note = |generic: &Value| generic["metadata"]["annotations"][NOTE].clone();

    for (target, expected) in [("--all", json!("200")), ("--pod web-0", Value::Null)] {
        let line = format!("set web level=debug {target} --name g --timeout 1ms");
        assert_contains(&run(&namespace, &line).failed(), "Gave up after");
        assert_eq!(note(&namespace.get("generics/g")), expected);
    }

    let spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "service": "web",
        "config": {"parameters": {"level": "info"}},
        "steps": [{"pods": 155}],
    });
    namespace.create("configrollouts", rollout("r", spec));
    let _controller = Controller::with_rollouts(&namespace);
    let of_rollout = "generics?labelSelector=rtcfg.dvext.io/rollout";
    eventually_eq(|| note(&namespace.get(of_rollout)["items"][0]), "200");
}

#[test]
fn a_pod_of_a_crowd_reports_and_records_each_change() {
    let pod = TestPod::start(APP);
    let mut change = generic("g").set("trace", true);
    change.0["metadata"]["annotations"] = json!({NOTE: "200"});
    let has_event = |wanted: &str| {
        let events = pod.namespace.events("g");
        events.iter().any(|(reason, _message)| reason == wanted)
    };

    pod.apply(change);
    pod.expect_state("g", "Applied");
    pod.namespace.delete("generic", "g");
    pod.expect_undone("g");

    eventually("both Events", || {
        has_event("Synced") && has_event("Reverted")
    });
}

#[test]
fn a_watch_shows_an_expiry_that_no_pod_tells_of() {
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    create_generic(&namespace, "g", "debug");
    let watch = Program::start(&mut command(&namespace, "status --watch"));
    watch.expect_log("has not reported on this change");

    let expiry = Timestamp::now() + SignedDuration::from_secs(2);
    let expiring = namespace.patch("generics/g", json!({"spec": {"expiresAt": expiry}}));
    report_as(&namespace, "web-0", &expiring, "Applied", "");

    watch.expect_log("has not confirmed the undo");
}
