//! Whether a Generic's status can be trusted, with real sidecars behind it.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    helpers::{Controller, assert_contains, assert_row, create_generic, expect_status, run},
    web::WebPod,
};
use crate::support::{Namespace, Program, Relay, eventually, eventually_within};

#[test]
fn ready_is_never_true_before_the_slowest_pod_has_applied_this_generation() {
    let namespace = Namespace::new();
    let _controller = Controller::start(&namespace);
    let [_quick, slow, frozen] = WebPod::fleet(&namespace);
    create_generic(&namespace, "debug", "debug");
    expect_status(&namespace, "debug", "Ready Applied 3/3");

    slow.hold();
    frozen.signal_sidecar(Signal::STOP);
    namespace.patch(
        "generics/debug",
        json!({"spec": {"config": {"parameters": {"level": "info"}}}}),
    );
    let mut kubectl_wait = namespace.cluster.kubectl_command();
    kubectl_wait.args(["wait", "generic/debug", "--for=condition=Ready"]);
    kubectl_wait.args(["--timeout=1m", "-n", &namespace.name]);
    let mut pipeline = Program::start(&mut kubectl_wait);
    expect_status(&namespace, "debug", "Reconciling Waiting 1/3");
    slow.release();
    expect_status(&namespace, "debug", "Reconciling Waiting 2/3");
    assert!(pipeline.is_running(), "{}", pipeline.log());

    frozen.signal_sidecar(Signal::CONT);
    assert!(pipeline.wait().success());
    assert_eq!([slow.level(), frozen.level()], ["info", "info"]);
}

#[test]
fn ready_waits_for_the_undo_on_a_pod_that_is_no_longer_chosen() {
    let namespace = Namespace::new();
    let _controller = Controller::start(&namespace);
    let [_kept, dropped] = WebPod::fleet(&namespace);
    create_generic(&namespace, "debug", "debug");
    expect_status(&namespace, "debug", "Ready Applied 2/2");

    dropped.hold();
    namespace.patch("generics/debug", json!({"spec": {"podNames": ["web-0"]}}));
    expect_status(&namespace, "debug", "Reconciling Waiting 1/2");
    dropped.release();
    expect_status(&namespace, "debug", "Ready Applied 1/1");
    assert_eq!(dropped.level(), "warn");
}

#[test]
fn a_failure_on_one_pod_is_named_with_its_output_everywhere() {
    let namespace = Namespace::new();
    let _controller = Controller::start(&namespace);
    let [_first, broken, _last] = WebPod::fleet(&namespace);
    broken.break_level("debug");
    let assert_names_the_failure = |text: &str| {
        assert_contains(text, "web-1");
        assert_contains(text, "the disk is full");
    };

    let set = run(&namespace, "set web level=debug --all --name debug");
    assert_eq!(set.code, Some(1));
    assert_names_the_failure(&set.stderr);
    let status = expect_status(&namespace, "debug", "Stalled Failed 2/3");
    assert_names_the_failure(&status["failures"].to_string());
    assert_names_the_failure(&status["conditions"][0].to_string());
    assert_names_the_failure(&run(&namespace, "status").ok());
    let details = run(&namespace, "status debug").ok();
    assert_names_the_failure(&details);
    assert_row(&details, "web-0 Applied");
    assert_row(&details, "web-1 Failed");

    broken.repair_level("debug");
    assert_eq!(
        expect_status(&namespace, "debug", "Ready Applied 3/3")["failures"],
        json!([])
    );
}

#[test]
fn a_pod_that_is_evicted_terminating_replaced_or_gone_does_not_hold_ready() {
    let namespace = Namespace::new();
    let _controller = Controller::start(&namespace);
    let [_alive, dead @ ..] = WebPod::fleet::<5>(&namespace);
    drop(dead);
    create_generic(&namespace, "debug", "debug");
    expect_status(&namespace, "debug", "Reconciling Waiting 1/5");
    let delete = |pod: &str| {
        let path = namespace.path(pod);
        let cluster = &namespace.cluster;
        cluster.call("DELETE", &path, &Value::Null).unwrap();
    };

    namespace.patch(
        "pods/web-1/status",
        json!({"status": {"phase": "Failed", "reason": "Evicted"}}),
    );
    namespace.patch(
        "pods/web-2",
        json!({"metadata": {"finalizers": ["example.com/lost-node"]}}),
    );
    delete("pods/web-2");
    delete("pods/web-3");
    namespace.create_pod("web-3", json!({"app": "web"}));
    delete("pods/web-4");

    expect_status(&namespace, "debug", "Ready Applied 1/1");
    assert_contains(
        &run(&namespace, "set web level=info --all").ok(),
        "Applied on 1 pod",
    );
}

#[test]
fn overridden_and_expired_are_settled() {
    let namespace = Namespace::new();
    let _controller = Controller::start(&namespace);
    let _fleet = WebPod::fleet::<2>(&namespace);
    let set_high = "set web level=debug --all --name high --priority 1";
    run(&namespace, set_high).ok();

    let refusal = run(&namespace, "set web level=info --all --name low").failed();
    assert_contains(&refusal, "Overridden on 2 of 2 pods");
    assert_contains(&refusal, "high");
    expect_status(&namespace, "low", "Ready Overridden 0/2");

    namespace.patch("generics/high", json!({"spec": {"ttl": "1ms"}}));
    expect_status(&namespace, "high", "Ready Expired 0/2");
    expect_status(&namespace, "low", "Ready Applied 2/2");
    run(&namespace, set_high).ok();
}

#[test]
fn a_deleted_report_comes_back() {
    let namespace = Namespace::new();
    let _controller = Controller::start(&namespace);
    let _fleet = WebPod::fleet::<2>(&namespace);
    create_generic(&namespace, "debug", "debug");
    expect_status(&namespace, "debug", "Ready Applied 2/2");
    let report = namespace.get("configreports/web-1")["report"].take();

    namespace.delete("configreport", "web-1");

    // An idle sidecar looks for its report only every 65 to 80 s.
    let timeout = Duration::from_secs(120);
    eventually_within(timeout, "the same report", || {
        namespace.get("configreports/web-1")["report"] == report
    });
    expect_status(&namespace, "debug", "Ready Applied 2/2");
}

#[test]
fn an_idle_fleet_writes_nothing_and_neither_does_a_failover_or_a_restart() {
    let namespace = Namespace::new();
    let relay = Relay::start(&namespace.cluster);
    let mut first = Controller::start_with(&namespace, relay.kubeconfig());
    let _fleet = WebPod::fleet_with::<3>(&namespace, relay.kubeconfig());
    create_generic(&namespace, "debug", "debug");
    expect_status(&namespace, "debug", "Ready Applied 3/3");
    eventually("each pod's Event", || namespace.events("debug").len() == 3);
    let generic_before = namespace.get("generics/debug");
    let writes_before = writes_except_to_leases(&relay);

    let mut second = Controller::start_with(&namespace, relay.kubeconfig());
    second.program.expect_log("standing by");
    assert!(first.program.terminate().success());
    wait_for_a_full_pass(&second, &namespace);
    assert!(second.program.terminate().success());
    let lease = controller_lease(&namespace);
    assert!(lease["spec"]["holderIdentity"].is_null(), "{lease}");
    assert_eq!(lease["spec"]["leaseTransitions"], 1);
    let third = Controller::start_with(&namespace, relay.kubeconfig());
    wait_for_a_full_pass(&third, &namespace);

    assert_eq!(namespace.get("generics/debug"), generic_before);
    assert_eq!(writes_except_to_leases(&relay), writes_before);
    namespace.patch("generics/debug", json!({"spec": {"priority": 1}}));
    expect_status(&namespace, "debug", "Ready Applied 3/3");
}

fn writes_except_to_leases(relay: &Relay) -> usize {
    let mut requests = relay.requests();
    requests.retain(|(_time, line)| !line.starts_with("GET ") && !line.contains("/leases"));
    requests.len()
}

fn controller_lease(namespace: &Namespace) -> Value {
    let name = format!("configurator-controller-{}", namespace.name);
    namespace.get(&format!("leases/{name}"))
}

/// Waits until the controller leads and has renewed its Lease, which is time enough to have gone over every Generic.
#[track_caller]
fn wait_for_a_full_pass(controller: &Controller, namespace: &Namespace) {
    eventually("the controller to lead", || controller.is_leader());
    let renewed_at = || controller_lease(namespace)["spec"]["renewTime"].take();
    let before = renewed_at();
    eventually("the Lease to be renewed", || renewed_at() != before);
}
