//! Statuses and rollouts share one watch of each kind.

use serde_json::json;

use super::fixture::*;
use crate::support::{APP, Relay, TestPod, eventually_eq, generic};

#[test]
fn each_kind_is_watched_once_for_statuses_and_rollouts() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let relay = Relay::start(&namespace.cluster);
    let _controller = start_controller(namespace, relay.kubeconfig(), &[]);

    namespace.apply(manifest("tuning", json!({})));
    expect_status(namespace, ROLLOUT, "Complete Complete 1/1");
    eventually_eq(
        || generics(namespace)[0]["status"]["progress"].clone(),
        "1/1",
    );

    for resource in [
        "/pods?",
        "/configreports?",
        "/generics?",
        "/configrollouts?",
    ] {
        assert_eq!(relay.count(&[resource, "watch=true"]), 1, "{resource}");
    }
}

#[test]
fn a_pod_that_crashed_for_good_counts_in_a_rollout_and_not_in_a_status() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let _controller = start_controller(namespace, &documented_account(namespace), &[]);
    let progress = || namespace.get("generics/trace")["status"]["progress"].clone();
    namespace.apply(generic("trace").set("trace", "true"));
    namespace.apply(manifest("tuning", json!({"bake": "1h"})));
    eventually_eq(progress, "1/1");
    expect_status(namespace, ROLLOUT, "Progressing Baking 1/1");

    namespace.patch("pods/web-0/status", json!({"status": {"phase": "Failed"}}));

    eventually_eq(progress, "0/0");
    let status = expect_status(namespace, ROLLOUT, "RolledBack PodUnready 0/0");
    assert_says(&status, "the pod has failed");
}
