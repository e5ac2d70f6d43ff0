//! `run --pod-info`: the sidecar reads its pod from the kubelet's files, and has no right on Pods.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use crate::support::{APP, TestPod, eventually, eventually_eq, generic};

const ROLES: &str = include_str!("../../deploy/manifests/roles.yaml");

/// A pod whose account has the rules of the shipped role `configurator-sidecar-minimal`.
fn minimal_pod(config: &str) -> TestPod {
    let roles: Vec<Value> = serde_saphyr::from_multiple(ROLES).unwrap();
    let is_minimal = |role: &&Value| role["metadata"]["name"] == "configurator-sidecar-minimal";
    let rules = &roles.iter().find(is_minimal).unwrap()["rules"];
    assert!(!rules.to_string().contains("pods"));

    let mut pod = TestPod::new(config);
    pod.kubeconfig = pod.namespace.account("web", rules.clone());
    pod
}

fn start(pod: &mut TestPod) {
    pod.launch(pod.sidecar_command("run").arg("--pod-info=pod"));
}

fn uid(pod: &TestPod) -> Value {
    pod.namespace.get("pods/web-0")["metadata"]["uid"].take()
}

/// Swaps all files at once, as the kubelet does.
fn update_volume(pod: &TestPod, labels: &str, annotations: &str) {
    let old = fs::read_link(pod.path("pod/..data")).ok();
    let new = format!("..{}", fastrand::u64(..));
    let uid = uid(pod);
    let files = [
        ("labels", labels),
        ("annotations", annotations),
        ("uid", uid.as_str().unwrap()),
    ];
    for (name, text) in files {
        pod.write(&format!("pod/{new}/{name}"), text);
    }
    symlink(&new, pod.path("pod/..data_tmp")).unwrap();
    fs::rename(pod.path("pod/..data_tmp"), pod.path("pod/..data")).unwrap();
    match old {
        Some(old) => fs::remove_dir_all(pod.path("pod").join(old)).unwrap(),
        None => {
            for (name, _) in files {
                symlink(format!("..data/{name}"), pod.path("pod").join(name)).unwrap();
            }
        }
    }
}

#[test]
fn labels_the_mode_the_report_and_events_need_no_right_on_pods() {
    let mut pod = minimal_pod(APP);
    let awkward = r#"note="a=\"b\"\nrtcfg.dvext.io/mode=\"paused\"""#;
    update_volume(&pod, "app=\"web\"", awkward);
    start(&mut pod);
    let canary = generic("canary").set("trace", true);
    pod.apply(canary.selecting(json!({"track": "canary"})));
    pod.expect_ran([]);

    let as_canary = "app=\"web\"\ntrack=\"canary\"";
    update_volume(&pod, as_canary, "");
    pod.expect_ran(["enable", "reload"]);
    let metadata = || pod.namespace.get("configreports/web-0")["metadata"].take();
    eventually_eq(|| metadata()["labels"]["track"].take(), json!("canary"));
    assert_eq!(metadata()["ownerReferences"][0]["uid"], uid(&pod));
    eventually("an Event", || !pod.namespace.events("canary").is_empty());

    update_volume(&pod, as_canary, "rtcfg.dvext.io/mode=\"paused\"");
    pod.expect_service("Paused", "");
    update_volume(&pod, "app=\"web\"", "");
    pod.expect_ran(["disable", "reload"]);
    eventually_eq(|| metadata()["labels"].take(), json!({"app": "web"}));
    assert!(!pod.sidecar().log().contains("grant the rule"));
}

#[test]
fn a_missing_or_garbled_file_is_named_and_undoes_nothing() {
    let mut pod = minimal_pod(APP);
    pod.apply(generic("g").set("trace", true));
    start(&mut pod);
    pod.sidecar()
        .expect_log("cannot read pod/labels: No such file");
    update_volume(&pod, "app=\"web\"", "");
    pod.expect_ran(["enable", "reload"]);

    update_volume(&pod, "web", "");
    pod.sidecar()
        .expect_log("pod/labels: line 1 is not KEY=\"VALUE\"");
    pod.expect_ran([]);
}
