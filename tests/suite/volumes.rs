//! Files as the app's container meets them, and values that outlive the pod.

use std::{fs, os::unix::fs::MetadataExt};

use serde_json::{Value, json};

use crate::support::{Namespace, TestPod, config_map, eventually, eventually_eq, generic};

/// Kills the sidecar and deletes its state folder, as the end of its pod does.
fn end_pod(pod: &mut TestPod) {
    pod.kill_sidecar();
    fs::remove_dir_all(pod.path("state")).unwrap();
    pod.namespace.delete("configreport", &pod.name);
}

/// A pod whose sidecar has the volume `shared` at the folder `out`, and whose app mounts `app_mount` of it.
fn pod_with_volume(config: &str, volume: Value, app_mount: Value) -> TestPod {
    let namespace = Namespace::new();
    let mut pod = TestPod::named(&namespace, "unused", config);
    let mut volume = volume;
    volume["name"] = json!("shared");
    let container =
        |name: &str, mount: Value| json!({"name": name, "image": name, "volumeMounts": [mount]});
    let own_mount = json!({"name": "shared", "mountPath": pod.path("out")});
    let spec = json!({"containers": [container("app", app_mount), container("sidecar", own_mount)], "volumes": [volume]});
    namespace.create("pods", json!({"metadata": {"name": "web-0"}, "spec": spec}));
    pod.name = "web-0".into();
    pod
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
fn a_sub_path_mount_of_our_file_is_warned_of_until_it_is_written_in_place() {
    let config = "service: app\nfiles: [{path: out/app.conf, template: x}]";
    let mount = json!({"name": "shared", "mountPath": "/etc/app.conf", "subPath": "app.conf"});
    let mut pod = pod_with_volume(config, json!({"emptyDir": {}}), mount);
    pod.start_sidecar();
    pod.expect_service("Ready", "the container app mounts app.conf by subPath");

    pod.write(
        "config.yaml",
        config.replace("template: x", "template: x, inPlace: true"),
    );

    eventually_eq(
        || pod.report()["services"][0]["message"].clone(),
        Value::Null,
    );
}

#[test]
fn an_edit_on_a_lasting_volume_is_warned_of_until_the_journal_is_there_too() {
    let config = "service: app\nparameters: {p: {edit: {path: out/app.conf, format: kv, key: p}}}";
    let volume = json!({"persistentVolumeClaim": {"claimName": "data"}});
    let mut pod = pod_with_volume(
        config,
        volume,
        json!({"name": "shared", "mountPath": "/data"}),
    );
    pod.write("out/app.conf", "p = false\n");
    pod.start_sidecar();
    pod.expect_service(
        "Ready",
        "out/app.conf outlives the pod, but the journal does not",
    );

    pod.write("config.yaml", format!("{config}\njournal: out/journal"));

    eventually_eq(
        || pod.report()["services"][0]["message"].clone(),
        Value::Null,
    );
    assert!(pod.has("out/journal/app.journal"));
}

/// One value is set by a command and one by an edit. Both are kept in `volume`.
const LASTING: &str = "
service: app
parameters:
  work_mem: {type: string, get: cat volume/work_mem, set: 'echo {{ value }} > volume/work_mem', reapply: never}
  workers: {type: integer, edit: {path: volume/app.conf, format: kv, key: workers}}
sources: {boards: {kind: ConfigMap, selector: board=1}}
files: [{path: volume/boards, from: boards}]";

fn lasting_values(pod: &TestPod) -> [String; 2] {
    ["volume/work_mem", "volume/app.conf"].map(|name| pod.read(name).trim().to_owned())
}

fn pod_with_lasting_values(config: &str) -> TestPod {
    let mut pod = TestPod::new(config);
    pod.write("volume/work_mem", "4MB");
    pod.write("volume/app.conf", "workers = 2");
    pod.start_sidecar();
    pod.apply(generic("command").set("work_mem", "64MB"));
    pod.apply(generic("edit").set("workers", 8));
    pod.expect_state("command", "Applied");
    pod.expect_state("edit", "Applied");
    pod
}

#[test]
fn with_its_journal_on_the_volume_the_next_pod_undoes_what_the_last_one_set() {
    for deleted_between_pods in [false, true] {
        let mut pod = pod_with_lasting_values(&format!("{LASTING}\njournal: volume/journal"));
        pod.apply(config_map("a", json!({"a.json": "1"})));
        pod.expect_file("volume/boards/a.json", "1");
        pod.catch_up();
        end_pod(&mut pod);
        pod.namespace.delete("configmap", "a");
        if !deleted_between_pods {
            pod.start_sidecar();
            pod.expect_state("command", "Applied");
            assert_eq!(lasting_values(&pod), ["64MB", "workers = 8"]);
        }

        pod.delete("command");
        pod.delete("edit");
        if deleted_between_pods {
            pod.start_sidecar();
        }

        eventually_eq(|| lasting_values(&pod), ["4MB", "workers = 2"]);
        assert!(!pod.has("volume/boards/a.json"));
    }
}

#[test]
fn without_that_journal_the_original_is_unknown_and_nothing_is_called_undone() {
    let mut pod = pod_with_lasting_values(LASTING);
    end_pod(&mut pod);
    pod.start_sidecar();
    pod.expect_service("Ready", "the original value of work_mem is unknown");

    pod.delete("command");
    pod.delete("edit");

    for name in ["command", "edit"] {
        let message = pod.expect_state(name, "Failed");
        assert!(
            message.starts_with("not undone: the original value of")
                && message.contains("is unknown"),
            "{message}"
        );
    }
    assert_eq!(lasting_values(&pod), ["64MB", "workers = 8"]);

    pod.write("volume/work_mem", "4MB");
    pod.write("volume/app.conf", "workers = 2");
    pod.expect_undone("command");
    pod.expect_undone("edit");
    assert_eq!(lasting_values(&pod), ["4MB", "workers = 2"]);
}

#[test]
fn our_value_in_the_spelling_of_get_is_not_taken_for_the_original() {
    let config = LASTING.replace(
        "get: cat volume/work_mem",
        "get: tr A-Z a-z < volume/work_mem",
    );
    let mut pod = pod_with_lasting_values(&config);
    end_pod(&mut pod);
    pod.start_sidecar();
    pod.expect_service("Ready", "the original value of work_mem is unknown");

    pod.delete("command");

    let message = pod.expect_state("command", "Failed");
    assert!(message.starts_with("not undone"), "{message}");
    pod.write("volume/work_mem", "4MB");
    pod.expect_undone("command");
    assert_eq!(lasting_values(&pod)[0], "4MB");
}

#[test]
fn an_original_that_is_unknown_goes_back_to_the_default() {
    let config = LASTING.replace("type: string,", "type: string, default: 1MB,");
    let mut pod =
        pod_with_lasting_values(&config.replace("type: integer,", "type: integer, default: 1,"));
    end_pod(&mut pod);
    pod.start_sidecar();
    pod.delete("command");
    pod.delete("edit");
    eventually_eq(|| lasting_values(&pod), ["1MB", "workers = 1"]);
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
