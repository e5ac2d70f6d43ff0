//! Files as the app's container meets them, files that others write to, and values that outlive the pod.

mod lasting;
mod other_root;
mod other_writers;
mod shared_file;
mod sub_path;
mod torn_writes;

use std::{fs, os::unix::fs::MetadataExt, process::Command};

use serde_json::json;

use crate::support::{Program, TestPod, config_map, eventually, eventually_eq, generic, wrapped};

/// Kills the sidecar and deletes its state folder, as the end of its pod does.
fn end_pod(pod: &mut TestPod) {
    expect_report(pod);
    pod.kill_sidecar();
    fs::remove_dir_all(pod.path("state")).unwrap();
    pod.namespace.delete("configreport", &pod.name);
}

/// A sidecar is ready before it has written its report, and deleting a report that does not exist fails.
fn expect_report(pod: &TestPod) {
    eventually("a report", || !pod.report().is_null());
}

/// `command` in a mount namespace of its own, as in a container, after the script `mounts`.
fn in_container(mounts: &str, command: &Command) -> Command {
    let script = format!("{mounts}\nexec \"$@\"");
    wrapped(&["unshare", "--mount", "sh", "-ec", &script, "-"], command)
}

fn start_sidecar_in_container(pod: &mut TestPod, mounts: &str) {
    pod.launch(&mut in_container(mounts, &pod.sidecar_command("run")));
    pod.sidecar().expect_log(" ready\n");
}

/// An app that does nothing.
fn start_app(pod: &TestPod, mounts: &str) -> Program {
    let mut app = pod.command("bash");
    app.args(["-c", r#"exec -a "$0" sleep 600"#, &app_name(pod)]);
    let app = Program::start(&mut in_container(mounts, &app));
    let cmdline = format!("/proc/{}/cmdline", app.pid());
    eventually("the app to start", || {
        fs::read_to_string(&cmdline).unwrap().starts_with("app-of-")
    });
    app
}

fn app_name(pod: &TestPod) -> String {
    format!("app-of-{}", pod.namespace.name)
}

fn pod_with_process(config: &str) -> TestPod {
    let pod = TestPod::new("");
    let process = format!("process: {{cmdline: '^{} '}}", app_name(&pod));
    pod.write("config.yaml", format!("{config}\n{process}"));
    pod
}

/// A file in the pod's folder, as the program's container has it.
fn seen_by(program: &Program, name: &str) -> String {
    fs::read_to_string(format!("/proc/{}/cwd/{name}", program.pid())).unwrap_or_default()
}

fn names_in(pod: &TestPod, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(pod.path(folder)).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// The names of the extended attributes that hold undo records.
fn attributes_of(pod: &TestPod, name: &str) -> Vec<String> {
    let mut list = [0; 1024];
    let length = rustix::fs::listxattr(pod.path(name), &mut list[..]).unwrap();
    let list = String::from_utf8_lossy(&list[..length]);
    let names = list
        .split('\0')
        .filter(|name| name.starts_with("user.configurator.undo"));
    names.map(str::to_owned).collect()
}

#[test]
fn a_file_gets_the_owner_that_its_config_names_also_if_its_content_stays() {
    let config = "service: app
sources: {map: {kind: ConfigMap, name: map}}
files: [{path: conf, template: x, owner: OWNER}, {path: folder, from: map, owner: OWNER}]";
    let mut pod = TestPod::new(&config.replace("OWNER", "'101:102'"));
    pod.apply(config_map("map", json!({"key": "1"})));
    pod.start_sidecar();
    let owners = || {
        ["conf", "folder/key"].map(|name| {
            pod.path(name)
                .metadata()
                .map(|file| (file.uid(), file.gid()))
                .ok()
        })
    };
    assert_eq!(owners(), [Some((101, 102)); 2], "this test needs root");

    pod.write("config.yaml", config.replace("OWNER", "':7'"));

    eventually_eq(owners, [Some((101, 7)); 2]);
}

#[test]
fn a_file_that_is_written_in_place_stays_the_same_file_through_a_change_and_its_rollback() {
    let mut pod = TestPod::new(
        "service: app
parameters: {level: {type: string, default: warning}}
sources: {map: {kind: ConfigMap, name: map}}
files: [{path: conf, template: '{{ parameters.level }}', inPlace: true}, {path: folder, from: map, inPlace: true}]
check: '! grep -q bad conf'",
    );
    pod.apply(config_map("map", json!({"key": "old"})));
    pod.start_sidecar();
    // A second name holds on to the file as a subPath mount does.
    fs::hard_link(pod.path("conf"), pod.path("mounted")).unwrap();
    fs::hard_link(pod.path("folder/key"), pod.path("mounted-key")).unwrap();

    pod.apply(generic("g").set("level", "info"));
    pod.apply(config_map("map", json!({"key": "new"})));
    pod.expect_file("mounted", "info");
    pod.expect_file("mounted-key", "new");

    pod.apply(generic("g").set("level", "bad"));
    pod.expect_state("g", "Failed");
    pod.expect_file("mounted", "info");
    pod.delete("g");
    pod.expect_file("mounted", "warning");
}

#[test]
fn when_get_finds_nothing_it_goes_back_by_default_or_unset() {
    let pod = TestPod::start(
        "service: app
parameters:
  a: {type: string, get: cat a || true, set: 'echo {{ value }} >a; ./act set-a {{ value }}', default: none}
  b: {type: string, get: cat b || true, set: 'echo {{ value }} >b; ./act set-b {{ value }}', unset: rm b; ./act unset-b}",
    );
    pod.apply(generic("g").set("a", "x").set("b", "y"));
    pod.expect_ran(["set-a x", "set-b y"]);
    pod.delete("g");
    pod.expect_ran(["set-a none", "unset-b"]);
}

#[test]
fn an_object_that_is_left_out_gets_one_event_and_is_counted() {
    let mut pod = TestPod::new(
        "service: app
sources: {boards: {kind: ConfigMap, selector: board=1}}
files: [{path: out, from: boards}]
check: '! cat out/* | grep bad'",
    );
    pod.start_sidecar();
    pod.apply(config_map("a-first", json!({"same.json": "1"})));
    pod.apply(config_map("b-clashing", json!({"same.json": "2"})));
    pod.apply(config_map("c-failing", json!({"other.json": "bad"})));

    pod.expect_metric(r#"configurator_source_objects_left_out{service="app"} 2"#);
    for (name, cause) in [
        ("b-clashing", "its name clashes"),
        ("c-failing", "check of app exited 1"),
    ] {
        eventually("the Event", || !pod.namespace.events(name).is_empty());
        pod.catch_up();
        let events = pod.namespace.events(name);
        let [(reason, message)] = &events[..] else {
            panic!("{events:?}")
        };
        assert!(
            reason.contains("LeftOut") && message.contains(cause) && message.contains("web-0"),
            "{events:?}"
        );
    }
    assert_eq!(pod.namespace.events("a-first"), []);

    pod.apply(config_map("c-failing", json!({"other.json": "good"})));
    pod.expect_metric(r#"configurator_source_objects_left_out{service="app"} 1"#);
}
