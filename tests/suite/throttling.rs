//! Every program obeys `Retry-After`, loses nothing by it, and names itself in each request.

use std::{process::Command, time::Duration};

use serde_json::json;

use crate::support::{
    APP, Fault, Namespace, Program, Relay, TestPod, configurator, eventually, eventually_eq,
    finish, generic,
};

/// Longer than any first retry would wait by itself.
const WAIT: Duration = Duration::from_secs(3);

fn command_through(relay: &Relay, namespace: &Namespace, args: &[&str]) -> Command {
    let mut command = configurator();
    command
        .args(args)
        .env("KUBECONFIG", relay.kubeconfig())
        .env("POD_NAMESPACE", &namespace.name);
    command
}

#[track_caller]
fn expect_obeyed_and_named(relay: &Relay) {
    relay.expect_throttles_obeyed();
    let expected = concat!("configurator/", env!("CARGO_PKG_VERSION"));
    for user_agent in relay.header_values("user-agent") {
        assert_eq!(user_agent.as_deref(), Some(expected));
    }
}

#[test]
fn the_sidecar_waits_with_its_list_its_report_and_its_events() {
    let mut pod = TestPod::new(APP);
    let relay = Relay::start(&pod.namespace.cluster);
    relay.throttle_once(&["/generics"], WAIT);
    relay.throttle_once(&["GET", "/configreports"], WAIT);
    relay.throttle_once(&["PATCH", "/configreports"], WAIT);
    relay.throttle_once(&["/events"], WAIT);
    pod.kubeconfig = relay.kubeconfig().into();
    pod.apply(generic("g").set("trace", true));
    pod.start_sidecar();

    pod.sidecar().expect_log("answered 429: Too many requests.");
    pod.expect_state("g", "Applied");
    eventually("the Event", || !pod.namespace.events("g").is_empty());
    expect_obeyed_and_named(&relay);
}

#[test]
fn the_controller_waits_with_its_lease_and_its_statuses() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let relay = Relay::start(&namespace.cluster);
    relay.throttle_once(&["/leases"], WAIT);
    relay.throttle_once(&["/status"], WAIT);
    pod.apply(generic("g").set("trace", true));
    let args = ["controller", "--namespace", &namespace.name];
    let _controller = Program::start(&mut command_through(&relay, namespace, &args));

    eventually_eq(
        || namespace.get("generics/g")["status"]["progress"].take(),
        "1/1",
    );
    expect_obeyed_and_named(&relay);
}

#[test]
fn the_reloader_waits_with_its_roll() {
    let namespace = Namespace::new();
    let relay = Relay::start(&namespace.cluster);
    let args = [
        "reloader",
        "--listen=127.0.0.1:0",
        "--namespaces",
        &namespace.name,
    ];
    let _reloader = Program::start(&mut command_through(&relay, &namespace, &args));
    namespace.create_reloaded_deployment();
    let template = || namespace.get("deployments/web")["spec"]["template"].take();
    let before = template();

    relay.throttle_once(&["PATCH", "/deployments"], WAIT);
    namespace.patch("configmaps/app", json!({"data": {"k": "second"}}));
    eventually("a roll", || template() != before);
    expect_obeyed_and_named(&relay);
}

#[test]
fn a_command_waits_and_then_succeeds() {
    let pod = TestPod::start(APP);
    pod.expect_service("Ready", "");
    let relay = Relay::start(&pod.namespace.cluster);
    relay.throttle_once(&["/configreports"], WAIT);
    relay.throttle_once(&["POST", "/generics"], WAIT);

    let args = [
        "set",
        "app",
        "trace=true",
        "--all",
        "-n",
        &pod.namespace.name,
    ];
    finish(&mut command_through(&relay, &pod.namespace, &args), "").ok();
    pod.await_ran(["enable", "reload"]);
    expect_obeyed_and_named(&relay);
}

#[test]
fn a_command_fails_rather_than_wait_for_minutes() {
    let namespace = Namespace::new();
    let relay = Relay::start(&namespace.cluster);
    relay.throttle_once(&["/generics"], Duration::from_secs(300));

    let args = ["status", "-n", &namespace.name];
    let error = finish(&mut command_through(&relay, &namespace, &args), "").failed();
    assert!(error.contains("answered 429"), "{error}");
    assert_eq!(relay.count(&["/generics"]), 1);
}

#[test]
fn a_command_does_not_repeat_a_request_that_may_have_been_carried_out() {
    let namespace = Namespace::new();
    let relay = Relay::start(&namespace.cluster);
    relay.set(Fault::Status(504));

    let args = ["rollout", "abort", "web", "-n", &namespace.name];
    let error = finish(&mut command_through(&relay, &namespace, &args), "").failed();
    assert!(error.contains("answered 504"), "{error}");
    assert_eq!(relay.count(&["/configrollouts"]), 1);
}
