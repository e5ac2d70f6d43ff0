//! Histories that the random search once found a fault with, cut down to the events that matter.

use serde_json::json;

use crate::{
    cluster::{Cluster, Spec, config},
    oracle::{judge, summary},
    pod::ModelPod,
};

fn running_pod() -> ModelPod {
    let mut pod = ModelPod::new(Cluster::new());
    pod.run();
    pod.app.start_process();
    pod.run();
    pod
}

fn put_generic(pod: &mut ModelPod, name: &str, values: &[(&'static str, &'static str)]) {
    let spec = Spec {
        values: values.iter().copied().collect(),
        ..Spec::default()
    };
    pod.cluster.put_generic(name, &spec, pod.app.now.wall);
}

/// The sidecar writes a certificate that does not fit the key, and is killed during `check`.
fn pod_killed_while_checking_a_certificate() -> ModelPod {
    let mut pod = running_pod();
    pod.cluster.put_source("crt", json!({"v": "2"}));
    pod.app.faults.kill_armed = true;
    pod.step();
    assert_eq!(pod.app.log.last().unwrap(), "== the sidecar is killed");
    pod
}

/// Lets the pod come to rest, and checks what its process and its disk then hold.
#[track_caller]
fn expect_values(pod: &mut ModelPod, expected: &[(&str, &str)]) {
    let status = pod.run();
    let story = format!("{}\n{}", pod.app.log.join("\n"), summary(&status));
    let (running, on_disk) = pod.values();
    for (name, value) in expected {
        assert_eq!([&running[*name], &on_disk[*name]], [value; 2], "{story}");
    }
    assert_eq!(judge(pod, &status), Ok(()), "{story}");
}

#[test]
fn a_file_that_was_cut_short_does_not_help_another_change_pass() {
    let mut pod = pod_killed_while_checking_a_certificate();

    // The new key fits only the certificate that never passed, and that is gone from its source.
    pod.cluster.put_source("crt", json!({}));
    pod.cluster.put_source("key", json!({"v": "2"}));

    expect_values(&mut pod, &[("crt", "1"), ("key", "1")]);
}

#[test]
fn a_file_that_was_cut_short_does_not_make_another_change_fail() {
    let mut pod = pod_killed_while_checking_a_certificate();

    pod.cluster.put_source("crt", json!({}));
    put_generic(&mut pod, "a", &[("level", "debug")]);

    expect_values(&mut pod, &[("crt", "1"), ("level", "debug")]);
}

#[test]
fn a_rollback_sees_a_source_that_came_with_the_change() {
    // The first change brings both `extra` and the source that its undo reads, and fails `verify`.
    let mut pod = ModelPod::new(Cluster::new());
    pod.app.start_process();
    put_generic(&mut pod, "a", &[("extra", "true"), ("level", "refused")]);

    pod.step();

    let log = pod.app.log.join("\n");
    assert!(log.contains("store extra true"), "{log}");
    assert_eq!(pod.app.on_disk()["extra"], "false", "{log}");
    expect_values(&mut pod, &[("extra", "false"), ("level", "warn")]);
}

#[test]
fn a_generic_that_failed_is_tried_again_when_another_overrides_its_bad_value() {
    let mut pod = running_pod();
    put_generic(&mut pod, "a", &[("zone", "false")]);
    pod.run();
    put_generic(&mut pod, "a", &[("zone", "true"), ("level", "debug")]);
    pod.run();

    // It writes and runs nothing, since `zone` is false already.
    put_generic(&mut pod, "b", &[("zone", "false")]);

    expect_values(&mut pod, &[("level", "debug")]);
}

#[test]
fn a_staged_config_is_not_rolled_back_onto_a_source_that_only_it_can_read() {
    let mut pod = ModelPod::new(Cluster::new());
    pod.run();
    pod.cluster.put_source("settings", json!({"new": "2"}));
    pod.cluster.service = config(1, true);
    pod.run();
    // A change that is cut short leaves a reload pending for whichever process comes.
    put_generic(&mut pod, "a", &[("level", "refused")]);
    pod.app.faults.kill_armed = true;
    pod.run();

    pod.app.start_process();

    expect_values(&mut pod, &[("settings", "2"), ("level", "warn")]);
}

#[test]
fn what_was_given_up_during_an_unfinished_undo_is_tried_again_after_it() {
    let mut pod = running_pod();
    put_generic(&mut pod, "a", &[("level", "info")]);
    pod.run();
    pod.app.faults.disk_full = true;
    pod.cluster.generics.remove("a");
    for _ in 0..6 {
        pod.wait(60);
        pod.run();
    }

    // The undo is still in its backoff. Until it has written `level`, no change passes `verify`.
    pod.app.faults.disk_full = false;
    pod.cluster.put_source("crt", json!({"v": "2"}));
    pod.cluster.put_source("key", json!({"v": "2"}));
    pod.run();
    pod.wait(1);
    pod.run();
    let failed_verifies = pod.app.log.iter().filter(|line| *line == "verify: None");
    assert_eq!(failed_verifies.count(), 2);

    pod.wait(60);
    pod.run();
    pod.wait(10);
    expect_values(&mut pod, &[("level", "warn"), ("crt", "2"), ("key", "2")]);
}

#[test]
fn an_undo_that_fails_with_and_without_a_runner_up_comes_to_rest() {
    let mut pod = running_pod();
    put_generic(&mut pod, "a", &[("pool", "2")]);
    put_generic(&mut pod, "b", &[("pool", "1"), ("sink", "true")]);
    put_generic(&mut pod, "c", &[("level", "traced")]);
    pod.run();

    pod.cluster.generics.remove("b");

    expect_values(&mut pod, &[("sink", "false"), ("level", "warn")]);
}
