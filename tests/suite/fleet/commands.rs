//! `set`, `unset`, `status` and `knobs` with real sidecars and no controller.

use serde_json::{Value, json};

use super::{
    helpers::{
        assert_contains, assert_row, command, create_generic, create_scripted_pod,
        documented_rules, patch_report, report_entry, run,
    },
    web::WebPod,
};
use crate::support::{Namespace, Program, eventually, eventually_eq, finish};

#[test]
fn an_operator_with_the_documented_rights_finds_sets_sees_and_unsets_a_knob() {
    let namespace = Namespace::new();
    let [chosen, other] = WebPod::fleet(&namespace);
    let operator = namespace.account("operator", documented_rules("An operator"));
    let viewer = namespace.account("viewer", documented_rules("A viewer"));
    let run = |account, line| finish(command(&namespace, line).env("KUBECONFIG", account), "");

    let knobs = run(&viewer, "knobs").ok();
    assert_row(&knobs, "web level debug|info|warn warn 2 Log detail");
    let refusal = run(&viewer, "set web level=debug --all").failed();
    assert_contains(
        &refusal,
        "resources: [generics], verbs: [get, create, update]",
    );

    let line = "set web level=debug -l app=web --pod web-0 --for 15m --reason outage";
    let set = run(&operator, line).ok();
    assert_row(&set, "web-0 Applied");
    assert!(!set.contains(['\x1b', '\r']), "{set:?}");
    assert_eq!([chosen.level(), other.level()], ["debug", ""]);

    let status: Value = serde_json::from_str(&run(&viewer, "status -o json").ok()).unwrap();
    let generic = &status["generics"][0];
    let name = generic["name"].as_str().unwrap();
    assert_eq!(
        generic["pods"],
        json!([{"pod": "web-0", "state": "Applied", "message": ""}])
    );
    assert_eq!(
        generic["spec"]["setBy"],
        format!("system:serviceaccount:{}:operator", namespace.name)
    );
    assert_eq!(generic["spec"]["reason"], "outage");
    let table = run(&viewer, "status").ok();
    assert_row(
        &table,
        &format!("{name} web level=debug web-0 of app=web 1/1 Applied in 1"),
    );
    assert_row(&table, &format!("web level debug {name} web-0"));

    let line = "set web level=info -l app=web --pod web-0 --for never";
    let again = run(&operator, line).ok();
    assert!(
        again.starts_with(&format!("generic/{name} updated, until it is unset")),
        "{again}"
    );
    assert_eq!(
        namespace.get(&format!("generics/{name}"))["spec"]["expiresAt"],
        Value::Null
    );
    assert_eq!(chosen.level(), "info");

    assert_contains(
        &run(&operator, "unset --service web").ok(),
        "Undone on 1 pod",
    );
    assert_eq!([chosen.level(), other.level()], ["warn", ""]);
    let nothing_left = run(&operator, "unset --all").ok();
    assert!(nothing_left.starts_with("Nothing to unset"));
}

#[test]
fn set_waits_for_the_slowest_pod_and_says_so_when_time_runs_out() {
    let namespace = Namespace::new();
    let [_quick, slow] = WebPod::fleet(&namespace);
    slow.hold();

    let mut patient = Program::start(&mut command(&namespace, "set web level=debug --all"));
    patient.expect_log("web-0   Applied");
    // The same `set` has the quick pod confirm its value again, which on a busy machine may not be done in time.
    eventually("only the slow pod to be named", || {
        let refusal = run(&namespace, "set web level=debug --all --timeout 1s").failed();
        assert_contains(&refusal, "Gave up");
        refusal.contains("Waiting on 1 of 2 pods; web-1")
    });
    assert!(patient.is_running(), "{}", patient.log());

    slow.release();
    assert!(patient.wait().success());
    assert_eq!(slow.level(), "debug");
}

#[test]
fn unset_returns_only_after_the_undo() {
    let namespace = Namespace::new();
    let [_quick, slow] = WebPod::fleet(&namespace);
    run(&namespace, "set web level=debug --all --name debug").ok();
    slow.hold();

    let mut unset = Program::start(&mut command(&namespace, "unset debug"));
    unset.expect_log("web-0   Undone");
    let status = run(&namespace, "status").ok();
    assert_row(&status, "debug web level=debug (deleted)");
    assert_row(&status, "debug web-1 Waiting");
    assert!(unset.is_running(), "{}", unset.log());

    slow.release();
    assert!(unset.wait().success());
    assert_eq!(slow.level(), "warn");
}

#[test]
fn unset_shows_an_undo_that_fails_until_it_passes() {
    let namespace = Namespace::new();
    let [_healthy, broken] = WebPod::fleet(&namespace);
    run(&namespace, "set web level=debug --all --name debug").ok();
    broken.break_level("warn");

    for attempt in ["deletes it", "finds it deleted"] {
        let refusal = run(&namespace, "unset debug").failed();
        assert!(refusal.contains("web-1"), "{attempt}: {refusal}");
        assert!(refusal.contains("the disk is full"), "{attempt}: {refusal}");
    }
    for line in ["unset --service web", "unset web level"] {
        assert_contains(&run(&namespace, line).failed(), "the disk is full");
    }
    let status = run(&namespace, "status debug").ok();
    assert_row(&status, "web-1 Failed");
    assert_contains(&status, "the disk is full");

    broken.repair_level("warn");
    eventually_eq(|| broken.level(), "warn");
    eventually("an empty status", || {
        run(&namespace, "status").ok().is_empty()
    });
}

#[test]
fn unset_of_a_generic_that_failed_is_no_failure() {
    let namespace = Namespace::new();
    let [_healthy, broken] = WebPod::fleet(&namespace);
    broken.break_level("debug");
    run(&namespace, "set web level=debug --all --name debug").failed();

    assert_contains(&run(&namespace, "unset debug").ok(), "Undone on 2 pods");
}

#[test]
fn status_gives_programs_the_reason_beside_each_message() {
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    let generic = create_generic(&namespace, "debug", "debug");
    let mut entry = report_entry(&generic, "Failed", "check exited 1");
    entry["reason"] = json!("CheckFailed");
    let service = json!({"name": "web", "state": "Waiting", "reason": "AWordOfALaterVersion"});
    let report = json!({"generics": [entry], "services": [service]});
    patch_report(&namespace, "web-0", report);

    let status: Value = serde_json::from_str(&run(&namespace, "status -o json").ok()).unwrap();

    assert_eq!(
        status["generics"][0]["pods"],
        json!([{"pod": "web-0", "state": "Failed", "reason": "CheckFailed", "message": "check exited 1"}])
    );
    assert_eq!(status["troubles"][0]["reason"], "AWordOfALaterVersion");
}
