//! The app and people write to an edited file too, and a sidecar can die in the middle of its own write.

use std::{fs::OpenOptions, io::Write};

use crate::support::{TestPod, eventually, generic, wrapped};

const CONFIG: &str = "
service: app
parameters:
  size: {type: integer, edit: {path: app.conf, format: kv, key: size, inPlace: IN_PLACE}}
  limit: {type: integer, edit: {path: app.conf, format: kv, key: limit, inPlace: IN_PLACE}}
check: ./act check
reload: ./act reload";

fn pod_with(in_place: bool, content: &str) -> TestPod {
    let pod = TestPod::new(&CONFIG.replace("IN_PLACE", &in_place.to_string()));
    pod.write("app.conf", content);
    pod
}

fn append(pod: &TestPod, line: &str) {
    let mut file = OpenOptions::new()
        .append(true)
        .open(pod.path("app.conf"))
        .unwrap();
    file.write_all(line.as_bytes()).unwrap();
}

#[test]
fn an_undo_leaves_a_key_that_someone_has_changed_by_hand() {
    for (by_hand, is_written_again) in [
        ("size = 40\n", false),
        ("size = 40\n", true),
        ("port = 1\n", false),
    ] {
        let mut pod = pod_with(false, "size = 20\n");
        pod.start_sidecar();
        pod.apply(generic("g").set("size", 50));
        pod.expect_state("g", "Applied");

        pod.write("app.conf", by_hand);
        if is_written_again {
            pod.catch_up();
            pod.expect_file("app.conf", "size = 50\n");
        }
        pod.delete("g");

        pod.expect_undone("g");
        assert_eq!(pod.read("app.conf"), by_hand);
    }
}

#[test]
fn a_rollback_takes_back_our_keys_and_keeps_what_the_app_wrote_meanwhile() {
    for in_place in [false, true] {
        let mut pod = pod_with(in_place, "size = 20 # tuned\n");
        pod.start_sidecar();
        pod.write("hold-check", "");
        pod.write("fail-check", "");
        pod.apply(generic("g").set("size", 50).set("limit", 7));
        pod.await_ran(["check"]);

        append(&pod, "peer = a\n");
        pod.remove("hold-check");

        pod.expect_state("g", "Failed");
        pod.delete("g");
        pod.expect_undone("g");
        assert_eq!(pod.read("app.conf"), "size = 20 # tuned\npeer = a\n");
    }
}

/// Sets `size` to 50, and has the app append the line after the change is planned and before it is written.
fn append_during_change(content: &str, line: &str) -> TestPod {
    let config = CONFIG.replace("IN_PLACE", "false").replace(
        "parameters:",
        "parameters:\n  slow: {type: integer, get: ./act get; cat slow, set: 'echo {{ value }} > slow'}",
    );
    let mut pod = TestPod::new(&config);
    pod.write("app.conf", content);
    pod.write("slow", "1\n");
    pod.start_sidecar();
    pod.write("hold-get", "");
    pod.apply(generic("g").set("size", 50).set("slow", 2));
    eventually("the change to begin", || {
        pod.has("ran") && pod.report()["generics"][0]["state"] == "Waiting"
    });

    append(&pod, line);
    pod.remove("hold-get");

    pod.expect_state("g", "Applied");
    pod
}

#[test]
fn a_change_that_was_planned_from_a_half_written_file_is_planned_again() {
    let pod = append_during_change("port = 1\n", "size = 20\n");

    assert_eq!(pod.read("app.conf"), "port = 1\nsize = 50\n");
    assert!(pod.sidecar().log().contains("during the edit"));
    pod.delete("g");
    pod.expect_undone("g");
    assert_eq!(pod.read("app.conf"), "port = 1\nsize = 20\n");
}

#[test]
fn a_line_that_the_app_appends_between_the_plan_and_the_write_is_kept() {
    let pod = append_during_change("size = 20\n", "peer = a\n");

    assert_eq!(pod.read("app.conf"), "size = 50\npeer = a\n");
    assert!(!pod.sidecar().log().contains("during the edit"));
}

#[test]
fn an_edit_in_place_that_is_killed_before_the_file_is_cut_is_mended_at_start() {
    for end in ["\n", ""] {
        let mut pod = pod_with(true, &format!("size = 200000\nmode = session{end}"));
        let file = pod.path("app.conf");
        let kill_at_truncate = [
            "strace",
            "-fqq",
            "-o/dev/null",
            "-P",
            file.to_str().unwrap(),
            "-einject=ftruncate:signal=KILL",
        ];
        pod.launch(&mut wrapped(&kill_at_truncate, &pod.sidecar_command("run")));
        pod.sidecar().expect_log(" ready\n");
        pod.apply(generic("g").set("size", 5));
        pod.sidecar.as_mut().unwrap().wait();
        let whole = format!("size = 5\nmode = session{end}");
        assert!(
            pod.read("app.conf")
                .strip_prefix(&whole)
                .is_some_and(|tail| !tail.is_empty())
        );

        pod.start_sidecar();

        pod.expect_state("g", "Applied");
        assert_eq!(pod.read("app.conf"), whole);
        pod.delete("g");
        pod.expect_file("app.conf", &whole.replace('5', "200000"));
    }
}
