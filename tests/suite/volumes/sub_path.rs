//! An app whose container has our file by itself, under another path, or not at all.

use super::{pod_with_process, seen_by, start_app, start_sidecar_in_container};
use crate::support::{Program, TestPod, eventually_eq, generic};

const CONFIG: &str = "
service: app
parameters:
  level: {type: string, default: warn}
  size: {type: integer, edit: {path: volume/app.conf, format: kv, key: size}}
files: [{path: volume/level, template: '{{ parameters.level }}'}]
check: '! grep -q bad volume/level'
reload: ./act reload";

const BY_SUB_PATH: &str = "mkdir -p etc; touch etc/level etc/app.conf
    mount --bind -o MODE volume/level etc/level; mount --bind -o MODE volume/app.conf etc/app.conf
    mount -t tmpfs none volume";

fn start(mut pod: TestPod) -> TestPod {
    pod.write("volume/app.conf", "size = 200\n");
    pod.start_sidecar();
    pod
}

fn files_of(app: &Program) -> [String; 2] {
    ["etc/level", "etc/app.conf"].map(|name| seen_by(app, name))
}

#[track_caller]
fn expect_found(pod: &TestPod, app: &Program) {
    eventually_eq(|| pod.report()["services"][0]["pid"].clone(), app.pid());
}

#[test]
fn a_file_that_the_app_mounts_by_sub_path_is_written_in_place() {
    for pod in [pod_with_process(CONFIG), TestPod::new(CONFIG)] {
        let pod = start(pod);
        let app = start_app(&pod, &BY_SUB_PATH.replace("MODE", "ro"));

        pod.apply(generic("g").set("level", "debug").set("size", 5));
        pod.expect_state("g", "Applied");
        assert_eq!(files_of(&app), ["debug", "size = 5\n"]);

        pod.apply(generic("g").set("level", "bad").set("size", 77));
        pod.expect_state("g", "Failed");
        pod.delete("g");
        pod.expect_undone("g");
        assert_eq!(files_of(&app), ["warn", "size = 200\n"]);
    }
}

#[test]
fn a_mounted_file_that_someone_has_replaced_is_written_through_the_app_or_else_not_applied() {
    for mode in ["rw", "ro"] {
        let pod = start(pod_with_process(CONFIG));
        let app = start_app(&pod, &BY_SUB_PATH.replace("MODE", mode));
        expect_found(&pod, &app);
        pod.write("volume/app.conf", "size = 200\n");

        pod.apply(generic("g").set("size", 5));

        if mode == "rw" {
            pod.expect_state("g", "Applied");
            assert_eq!(files_of(&app)[1], "size = 5\n");
        } else {
            let message = pod.expect_state("g", "Failed");
            assert!(message.contains("restart that container"), "{message}");
        }
    }
}

#[test]
fn a_volume_that_the_app_has_at_another_path_is_seen() {
    let pod = start(pod_with_process(CONFIG));
    let app = start_app(
        &pod,
        "mkdir etc; mount --bind volume etc; mount -t tmpfs none volume",
    );

    pod.apply(generic("g").set("level", "debug").set("size", 5));

    pod.expect_state("g", "Applied");
    assert_eq!(files_of(&app), ["debug", "size = 5\n"]);
}

#[test]
fn nothing_is_applied_in_a_file_that_the_app_has_another_file_on_top_of() {
    let pod = start(pod_with_process(CONFIG));
    pod.write("config-map", "size = 1\n");
    let _app = start_app(&pod, "mount --bind config-map volume/app.conf");
    pod.expect_service("Failed", "the app does not see volume/app.conf");

    pod.apply(generic("covered").set("size", 5));
    pod.apply(generic("seen").set("level", "debug"));

    pod.expect_state("covered", "Failed");
    assert_eq!(pod.entry("covered")["reason"], "FileNotMounted");
    pod.expect_state("seen", "Applied");
}

#[test]
fn nothing_is_applied_on_a_volume_that_the_app_does_not_mount_unless_a_command_passes_it_on() {
    for (reload, state) in [
        ("./act reload", "Failed"),
        ("cp volume/level sent", "Applied"),
    ] {
        let mut pod = pod_with_process(&CONFIG.replace("./act reload", reload));
        start_sidecar_in_container(&mut pod, "mkdir volume; mount -t tmpfs none volume");
        let app = start_app(&pod, "true");
        expect_found(&pod, &app);

        pod.apply(generic("g").set("level", "debug"));

        pod.expect_state("g", state);
    }
}
