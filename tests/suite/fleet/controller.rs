//! The controller itself: its pace, its rights, its Lease, and what it makes of odd objects.

use std::time::Instant;

use serde_json::{Value, json};

use super::helpers::{
    Controller, assert_row, create_generic, create_scripted_pod, documented_rules, expect_status,
    patch_report, report_as,
};
use crate::support::{Fault, Namespace, Relay, eventually, eventually_eq};

#[test]
fn a_generic_is_not_done_before_the_controller_has_seen_it_nor_ready_without_a_pod() {
    let namespace = Namespace::new();
    let created = create_generic(&namespace, "debug", "debug");
    assert_eq!(created["status"], json!({"observedGeneration": -1}));
    namespace.patch(
        "generics/debug",
        json!({"spec": {"expiresAt": "2100-01-01T00:00:00Z"}}),
    );

    let _controller = Controller::start(&namespace);
    let status = expect_status(&namespace, "debug", "Reconciling NoPods 0/0");
    let message = status["conditions"][0]["message"].as_str().unwrap();
    assert!(message.starts_with("reaches no pod"), "{status}");
    let table = namespace.kubectl(&["get", "generics"], "").ok();
    assert_row(&table, "NAME SERVICE APPLIED READY STATE EXPIRES AGE");
    assert_row(&table, "debug web 0/0 False NoPods 2100-01-01T00:00:00Z");
}

#[test]
fn a_storm_of_reports_costs_one_write_a_second_and_the_last_report_counts() {
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    let generic = create_generic(&namespace, "debug", "debug");
    let started = Instant::now();
    let controller = Controller::start(&namespace);
    expect_status(&namespace, "debug", "Reconciling Waiting 0/1");

    for attempt in 0..60 {
        let message = format!("attempt {attempt}");
        report_as(&namespace, "web-0", &generic, "Failed", &message);
    }
    report_as(&namespace, "web-0", &generic, "Applied", "");

    let status = expect_status(&namespace, "debug", "Ready Applied 1/1");
    assert_eq!(status["failures"], json!([]));
    // The first write and the one that says Ready do not wait.
    assert!(controller.metric("controller_status_writes") <= 2 + started.elapsed().as_secs());
}

#[test]
fn odd_objects_stop_nothing_and_make_nothing_ready() {
    let namespace = Namespace::new();
    let _controller = Controller::start(&namespace);
    let generic = create_generic(&namespace, "debug", "debug");
    for pod in ["good", "ownerless", "unreadable"] {
        create_scripted_pod(&namespace, pod);
        report_as(&namespace, pod, &generic, "Applied", "");
    }
    namespace.patch(
        "configreports/ownerless",
        json!({"metadata": {"ownerReferences": null}}),
    );
    let pid_too_large = json!([{"name": "web", "state": "Ready", "pid": 1u64 << 40}]);
    patch_report(&namespace, "unreadable", json!({"services": pid_too_large}));
    create_generic(&namespace, "illegal", "debug");
    namespace.patch(
        "generics/illegal",
        json!({"selector": {"matchLabels": {"not a key": "x"}}}),
    );

    expect_status(&namespace, "illegal", "Stalled Rejected 0/2");
    let status = expect_status(&namespace, "debug", "Reconciling Waiting 1/2");

    namespace.patch(
        "generics/debug/status",
        json!({"status": {"conditions": [{"type": "Odd", "status": "True"}]}}),
    );
    assert_eq!(
        expect_status(&namespace, "debug", "Reconciling Waiting 1/2")["waiting"],
        status["waiting"]
    );
}

#[test]
fn a_missing_right_is_named_and_the_documented_ones_are_enough() {
    let namespace = Namespace::new();
    let documented = [
        documented_rules("The controller"),
        documented_rules("The controller's Lease"),
    ];
    let without = |resource: &str| -> Value {
        let rules = documented
            .iter()
            .flat_map(|rules| rules.as_array().unwrap());
        rules
            .filter(|rule| rule["resources"] != json!([resource]))
            .cloned()
            .collect()
    };
    create_generic(&namespace, "debug", "debug");

    let account = namespace.account("controller", without("pods"));
    let controller = Controller::start_with(&namespace, &account);
    eventually("the remedy in /readyz", || {
        let (status, why) = controller.page("/readyz");
        status == 503 && why.contains("resources: [pods]")
    });
    assert_eq!(controller.page("/livez").0, 200);
    assert_eq!(
        controller.metric("controller_status_writes"),
        0,
        "it wrote a status from half the facts"
    );

    namespace.account("controller", without("generics/status"));
    controller
        .program
        .expect_log("resources: [generics/status], verbs: [patch]");

    namespace.account("controller", without("nothing"));
    expect_status(&namespace, "debug", "Reconciling NoPods 0/0");
    eventually_eq(|| controller.page("/readyz").0, 200);
}

#[test]
fn a_leader_that_is_cut_off_stops_before_the_standby_starts_and_leads_again_later() {
    let namespace = Namespace::new();
    let relay = Relay::start(&namespace.cluster);
    let first = Controller::start_with(&namespace, relay.kubeconfig());
    eventually("the first to lead", || first.is_leader());
    let mut second = Controller::start(&namespace);
    second.program.expect_log("standing by");

    relay.set(Fault::Unreachable);
    eventually("the second to lead", || second.is_leader());
    assert!(!first.is_leader());
    create_generic(&namespace, "debug", "debug");
    expect_status(&namespace, "debug", "Reconciling NoPods 0/0");

    relay.set(Fault::None);
    assert!(second.program.terminate().success());
    eventually("the first to lead", || first.is_leader());
}
