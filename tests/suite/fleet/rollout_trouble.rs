//! `set --steps` when things go wrong: pods that are evicted, unready or cannot undo, and no controller.

use serde_json::{Value, json};

use super::{
    helpers::{Controller, assert_contains, command, run},
    web::WebPod,
};
use crate::support::{
    Namespace, Program, eventually, eventually_eq, finish, released_configurator,
};

const SET: &str = "set web level=info -l app=web --name tuning --steps 1";

/// Writes what the pod's kubelet would.
fn set_status(namespace: &Namespace, pod: &str, status: Value) {
    namespace.patch(&format!("pods/{pod}/status"), json!({"status": status}));
}

fn await_message(namespace: &Namespace, words: &str) {
    eventually(words, || {
        let message = &namespace.get("configrollouts/tuning")["status"]["message"];
        message.as_str().unwrap().contains(words)
    });
}

#[test]
fn a_drained_canary_is_replaced_and_an_evicted_one_stops_the_rollout() {
    let namespace = Namespace::new();
    let pods = WebPod::fleet::<3>(&namespace);
    let _controller = Controller::with_rollouts(&namespace);
    let mut set = Program::start(&mut command(&namespace, &format!("{SET} --bake 1h")));
    set.expect_log("new on web-0");

    let drain =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"});
    set_status(&namespace, "web-0", json!({"conditions": [drain]}));
    namespace.delete("pod", "web-0");
    eventually_eq(|| pods[1].level(), "info");

    // A StatefulSet deletes an evicted pod at once.
    let message = "The node was low on resource: memory.";
    set_status(
        &namespace,
        "web-1",
        json!({"phase": "Failed", "reason": "Evicted", "message": message}),
    );
    namespace
        .cluster
        .call("DELETE", &namespace.path("pods/web-1"), &json!({}))
        .unwrap();

    assert_eq!(set.wait().code(), Some(1));
    assert_contains(
        &set.log(),
        &format!("web-1: the kubelet evicted it: {message}"),
    );
    assert_eq!(pods[2].level(), "");

    let mut released = released_configurator();
    released.args(["status", "-n", &namespace.name]);
    let table = finish(
        released.env("KUBECONFIG", namespace.cluster.kubeconfig()),
        "",
    )
    .ok();
    assert_contains(&table, "the kubelet evicted it");
}

#[test]
fn an_evicted_canary_stops_the_rollout_even_if_its_app_exits_cleanly() {
    let namespace = Namespace::new();
    let pods = WebPod::fleet::<2>(&namespace);
    let _controller = Controller::with_rollouts(&namespace);
    let mut set = Program::start(&mut command(&namespace, &format!("{SET} --bake 1h")));
    set.expect_log("new on web-0");

    // This is all that a kubelet writes when it evicts such a pod for an emptyDir's sizeLimit.
    let unready = json!({"type": "Ready", "status": "False", "reason": "PodCompleted"});
    let status = json!({"phase": "Succeeded", "conditions": [unready]});
    set_status(&namespace, "web-0", status);
    namespace.delete("pod", "web-0");

    assert_eq!(set.wait().code(), Some(1));
    assert_contains(&set.log(), "web-0: the kubelet evicted it");
    assert_eq!(pods[1].level(), "");
}

#[test]
fn unready_pods_get_a_fix_once_promoted_and_those_that_refuse_it_are_named() {
    let namespace = Namespace::new();
    let pods = WebPod::fleet::<3>(&namespace);
    for pod in ["web-0", "web-1", "web-2"] {
        set_status(
            &namespace,
            pod,
            json!({"conditions": [{"type": "Ready", "status": "False"}]}),
        );
    }
    pods[1].break_level("info");
    pods[2].break_level("info");
    let _controller = Controller::with_rollouts(&namespace);
    let set = Program::start(&mut command(&namespace, &format!("{SET} --bake 0")));
    set.expect_log("run `configurator rollout promote tuning`");
    assert_eq!(pods[0].level(), "");

    let promote = Program::start(&mut command(&namespace, "rollout promote tuning"));
    promote.expect_log("AwaitingPods");
    await_message(
        &namespace,
        "waiting for web-1, web-2 (web-1: set of level exited 3",
    );
    assert_eq!(pods[0].level(), "info");

    let completed = run(&namespace, "rollout promote tuning").ok();
    assert_contains(&completed, "tuning is complete, on 1 of 3 pods");
    await_message(&namespace, "except on web-1, web-2");
}

#[test]
fn unset_names_a_canary_that_could_not_undo_an_aborted_rollout() {
    let namespace = Namespace::new();
    let [pod] = WebPod::fleet::<1>(&namespace);
    let _controller = Controller::with_rollouts(&namespace);
    let set = Program::start(&mut command(&namespace, &format!("{SET} --bake 1h")));
    set.expect_log("Baking");
    pod.break_level("warn");
    let _abort = Program::start(&mut command(&namespace, "rollout abort tuning"));
    await_message(&namespace, "it is still on web-0");

    // The second time, only the pod's report is left of the rollout.
    for _ in 0..2 {
        let error = run(&namespace, "unset tuning").failed();
        assert_contains(&error, "web-0");
        assert_contains(&error, "the disk is full");
    }
}

#[test]
fn steps_are_refused_where_the_controller_runs_no_rollouts() {
    let namespace = Namespace::new();
    let _pods = WebPod::fleet::<1>(&namespace);
    let _controller = Controller::start(&namespace);

    let error = run(&namespace, SET).failed();

    assert_contains(&error, "no controller runs rollouts");
    assert_contains(&error, "Nothing was set.");
    assert_eq!(namespace.get("configrollouts")["items"], json!([]));
}
