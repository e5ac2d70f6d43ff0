//! Values that outlive the pod.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::{
    attributes_of, end_pod, names_in, pod_with_process, seen_by, start_app,
    start_sidecar_in_container,
};
use crate::support::{TestPod, config_map, eventually, eventually_eq, generic, repository};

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
        eventually("the ConfigMap's file to go", || {
            !pod.has("volume/boards/a.json")
        });
    }
}

#[test]
fn the_next_pod_undoes_what_has_outlasted_a_max_ttl_though_it_rejects_the_generic() {
    let mut pod = pod_with_lasting_values(LASTING);
    end_pod(&mut pod);

    pod.write("config.yaml", format!("{LASTING}\nmaxTTL: 1s"));
    pod.start_sidecar();

    eventually_eq(|| lasting_values(&pod), ["4MB", "workers = 2"]);
    for name in ["command", "edit"] {
        pod.expect_state(name, "Rejected");
    }
}

#[test]
fn without_any_record_the_original_is_unknown_and_nothing_is_called_undone() {
    let mut pod = pod_with_lasting_values(LASTING);
    end_pod(&mut pod);
    lose_records(&pod);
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
    lose_records(&pod);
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
    lose_records(&pod);
    pod.start_sidecar();
    pod.delete("command");
    pod.delete("edit");
    eventually_eq(|| lasting_values(&pod), ["1MB", "workers = 1"]);
}

/// As on a volume that an earlier release has set values on.
fn lose_records(pod: &TestPod) {
    for folder in [".", "volume"] {
        for name in attributes_of(pod, folder) {
            rustix::fs::removexattr(pod.path(folder), name).unwrap();
        }
        for name in hidden_records(pod, folder) {
            pod.remove(&format!("{folder}/{name}"));
        }
    }
}

fn hidden_records(pod: &TestPod, folder: &str) -> Vec<String> {
    let mut names = names_in(pod, folder);
    names.retain(|name| name.starts_with("..configurator"));
    names
}

fn has_records(pod: &TestPod) -> bool {
    let has_any =
        |folder| !attributes_of(pod, folder).is_empty() || !hidden_records(pod, folder).is_empty();
    has_any(".") || has_any("volume")
}

fn expire(pod: &TestPod, name: &str) {
    let spec = json!({"spec": {"ttl": "1ms"}});
    pod.namespace.patch(&format!("generics/{name}"), spec);
}

fn rename(pod: &mut TestPod, name: &str) {
    pod.namespace.create_pod(name, json!({"app": "web"}));
    pod.name = name.into();
}

#[test]
fn by_default_the_next_pod_undoes_what_went_between_the_two() {
    for end in [expire, TestPod::delete] {
        let mut pod = pod_with_lasting_values(LASTING);
        assert!(hidden_records(&pod, "volume").is_empty());
        end_pod(&mut pod);
        rename(&mut pod, "web-1");
        end(&pod, "command");
        end(&pod, "edit");

        pod.start_sidecar();

        assert_eq!(lasting_values(&pod), ["4MB", "workers = 2"]);
        eventually("the records to go", || !has_records(&pod));
    }
}

#[test]
fn the_next_pod_checks_what_a_pod_that_was_killed_during_check_has_left() {
    let config = "service: app
parameters:
  level: {type: string, default: own}
  key: {type: string, edit: {path: volume/app.conf, format: kv, key: key}}
  other: {type: string, edit: {path: volume/app.conf, format: kv, key: other}}
files: [{path: volume/conf, template: '{{ parameters.level }}'}]
check: ./act check && ! grep bad volume/conf volume/app.conf";
    for parameter in ["level", "key"] {
        for reload in ["", "reload: ./act reload"] {
            let mut pod = pod_with_process(&format!("{config}\n{reload}"));
            pod.write("volume/app.conf", "key = own\n");
            pod.start_sidecar();
            pod.write("hold-check", "");
            pod.take_ran();
            pod.apply(generic("g").set(parameter, "bad"));
            pod.await_ran(["check"]);
            end_pod(&mut pod);
            pod.remove("hold-check");
            rename(&mut pod, "web-1");

            pod.start_sidecar();

            assert_eq!(pod.read("volume/conf"), "own");
            assert_eq!(pod.read("volume/app.conf"), "key = own\n");
            pod.expect_state("g", "Failed");
            let app = start_app(&pod, "");
            eventually_eq(|| pod.report()["services"][0]["pid"].clone(), app.pid());
            pod.apply(generic("good").set("other", "good"));
            pod.expect_state("good", "Applied");
            pod.delete("g");
            pod.expect_undone("g");
            assert_eq!(pod.read("volume/app.conf"), "key = own\nother = good\n");
        }
    }
}

#[test]
fn by_default_the_next_pod_knows_the_originals_of_what_is_still_set() {
    let mut pod = pod_with_lasting_values(LASTING);
    end_pod(&mut pod);
    pod.start_sidecar();
    pod.expect_state("command", "Applied");
    pod.expect_state("edit", "Applied");

    pod.delete("command");
    pod.delete("edit");

    pod.expect_undone("command");
    pod.expect_undone("edit");
    assert_eq!(lasting_values(&pod), ["4MB", "workers = 2"]);
    assert!(!has_records(&pod));
}

#[test]
fn the_next_pod_undoes_a_generic_that_no_longer_sets_the_value_or_selects_the_pod() {
    let mut pod = pod_with_lasting_values(LASTING);
    end_pod(&mut pod);
    pod.apply(
        generic("command")
            .set("work_mem", "64MB")
            .selecting(json!({"app": "other"})),
    );
    pod.apply(generic("edit"));

    pod.start_sidecar();

    eventually_eq(|| lasting_values(&pod), ["4MB", "workers = 2"]);
}

#[test]
fn a_new_pod_that_is_deployed_with_other_values_goes_back_to_those() {
    for config in [
        LASTING.to_owned(),
        format!("{LASTING}\njournal: volume/journal"),
    ] {
        for deleted_between_pods in [false, true] {
            let mut pod = pod_with_lasting_values(&config);
            end_pod(&mut pod);
            pod.write("volume/work_mem", "16MB");
            pod.write("volume/app.conf", "workers = 4");
            if !deleted_between_pods {
                pod.start_sidecar();
                eventually_eq(|| lasting_values(&pod), ["64MB", "workers = 8"]);
            }

            pod.delete("command");
            pod.delete("edit");
            if deleted_between_pods {
                pod.start_sidecar();
            }

            pod.catch_up();
            pod.expect_undone("command");
            pod.expect_undone("edit");
            assert_eq!(lasting_values(&pod), ["16MB", "workers = 4"], "{config}");
        }
    }
}

#[test]
fn the_records_of_version_1_are_undone() {
    let mut pod = TestPod::new(LASTING);
    pod.write("volume/work_mem", "64MB");
    pod.write("volume/app.conf", "workers = 8");
    let fixtures = repository("tests/fixtures/undo-record");
    for (fixture, name) in [
        ("v1.key.json", "volume/..configurator-865c2a376d4a92b0"),
        ("v1.value.json", "..configurator-b326534eeaf07f80"),
    ] {
        pod.write(name, fs::read(fixtures.join(fixture)).unwrap());
    }

    pod.start_sidecar();

    eventually_eq(|| lasting_values(&pod), ["4MB", "workers = 2"]);
    eventually("the records to go", || !has_records(&pod));
}

const EDIT: &str = "
service: app
parameters:
  workers: {type: integer, edit: {path: volume/app.conf, format: kv, key: workers}}
  login: {type: string, edit: {path: volume/app.conf, format: kv, key: login}}
  trace: {enable: ./act enable, disable: ./act disable}";

#[test]
fn a_record_is_no_easier_to_read_than_its_file() {
    let mut pod = TestPod::new(EDIT);
    pod.write("volume/app.conf", "login = hunter2\n");
    fs::set_permissions(
        pod.path("volume/app.conf"),
        fs::Permissions::from_mode(0o600),
    )
    .unwrap();
    pod.start_sidecar();

    pod.apply(generic("g").set("login", "guest"));
    pod.expect_state("g", "Applied");

    assert!(attributes_of(&pod, "volume").is_empty());
    let record = pod.path("volume").join(&hidden_records(&pod, "volume")[0]);
    assert_eq!(
        record.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    end_pod(&mut pod);
    pod.delete("g");
    pod.start_sidecar();
    assert_eq!(pod.read("volume/app.conf"), "login = hunter2\n");
    eventually_eq(|| names_in(&pod, "volume"), ["app.conf"]);
}

#[test]
fn a_file_in_a_folder_that_cannot_be_written_carries_its_own_record() {
    let mounts = "mount -t tmpfs none volume; touch volume/app.conf; mount -o remount,ro volume
        mount --bind claim/app.conf volume/app.conf";
    let mut pod = TestPod::new(EDIT);
    pod.write("claim/app.conf", "workers = 2\n");
    fs::create_dir(pod.path("volume")).unwrap();
    start_sidecar_in_container(&mut pod, mounts);
    pod.apply(generic("g").set("workers", 8));
    pod.expect_state("g", "Applied");
    assert_eq!(pod.read("claim/app.conf"), "workers = 8\n");
    end_pod(&mut pod);
    pod.delete("g");

    start_sidecar_in_container(&mut pod, mounts);

    assert_eq!(pod.read("claim/app.conf"), "workers = 2\n");
    eventually("the record to go", || {
        attributes_of(&pod, "claim/app.conf").is_empty()
    });
}

#[test]
fn an_empty_dir_gets_no_record_and_a_new_one_has_never_held_our_value() {
    let mounts = "mkdir -p volume state kubernetes.io~empty-dir/state
        mount --bind kubernetes.io~empty-dir/conf volume; mount --bind kubernetes.io~empty-dir/state state";
    let file = "kubernetes.io~empty-dir/conf/app.conf";
    let mut pod = TestPod::new(&format!("{EDIT}\njournal: claim"));
    pod.write(file, "workers = 2\n");
    start_sidecar_in_container(&mut pod, mounts);
    pod.apply(generic("g").set("workers", 8));
    pod.expect_state("g", "Applied");
    assert!(attributes_of(&pod, "kubernetes.io~empty-dir/conf").is_empty());

    // The new pod is deployed with the value that the Generic had.
    end_pod(&mut pod);
    fs::remove_dir_all(pod.path("kubernetes.io~empty-dir")).unwrap();
    pod.write(file, "workers = 8\n");
    pod.delete("g");
    start_sidecar_in_container(&mut pod, mounts);

    pod.catch_up();
    assert_eq!(pod.read(file), "workers = 8\n");
}

#[test]
fn the_record_of_a_stored_value_goes_on_a_volume_that_only_the_app_mounts() {
    let mounts = "mkdir -p data; touch etc-hosts hosts; mount --bind claim data; mount --bind etc-hosts hosts; cd data";
    let mut pod = pod_with_process(
        "service: app
parameters: {size: {type: integer, get: cat claim/size, set: 'echo {{ value }} > claim/size', reapply: never}}",
    );
    pod.write("claim/size", "4\n");
    pod.start_sidecar();
    let app = start_app(&pod, mounts);
    pod.apply(generic("g").set("size", 64));
    pod.expect_state("g", "Applied");
    assert_eq!(attributes_of(&pod, "claim").len(), 1);
    assert_eq!(names_in(&pod, "claim"), ["size"]);
    end_pod(&mut pod);
    drop(app);
    pod.delete("g");

    pod.start_sidecar();
    let _app = start_app(&pod, mounts);

    pod.expect_file("claim/size", "4\n");
    eventually("the record to go", || {
        attributes_of(&pod, "claim").is_empty()
    });
}

#[test]
fn an_undo_on_a_full_volume_leaves_no_journal_that_the_next_pod_would_undo_again() {
    let mut pod = TestPod::new(&format!("{EDIT}\njournal: claim/journal"));
    start_sidecar_in_container(
        &mut pod,
        "mkdir claim; mount -t tmpfs -o size=64k none claim",
    );
    pod.apply(generic("g").set("trace", true));
    pod.expect_ran(["enable"]);
    let filler = format!("/proc/{}/cwd/claim/filler", pod.sidecar().pid());
    assert!(fs::write(filler, [0; 100_000]).is_err());

    pod.delete("g");
    pod.await_ran(["disable"]);
    pod.expect_undone("g");

    let journal = seen_by(pod.sidecar(), "claim/journal/app.journal");
    assert!(journal.starts_with('{'), "{journal}");
    end_pod(&mut pod);
    pod.write("claim/journal/app.journal", journal);
    pod.start_sidecar();
    pod.expect_ran([]);
}
