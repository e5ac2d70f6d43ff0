//! What the last release stored: in a pod that is upgraded in place, and on the volume that a new pod finds.

use std::process::Command;

use crate::support::{Folder, TestPod, eventually, finish, generic, repository};

/// The files of a pod in which release 0.1.0 had applied two Generics, and was retrying a third.
const RELEASED_POD: &str = "tests/fixtures/96b0652/pod";

fn pod_with_the_released_config() -> TestPod {
    let config = repository(RELEASED_POD).join("config.yaml");
    let pod = TestPod::new(&std::fs::read_to_string(config).unwrap());
    let pages = ["create", "configmap", "pages", "--from-literal=title=Shop"];
    pod.namespace.kubectl(&pages, "").ok();
    pod
}

#[track_caller]
fn assert_has_its_own_values(folder: &Folder) {
    assert_eq!(folder.read("app.ini"), "[db]\npool = 20 ; tuned\n");
    assert_eq!(folder.read("workers"), "3\n");
    assert_eq!(folder.read("app.conf"), "warn Shop");
}

#[test]
fn a_new_pod_undoes_what_the_journal_of_0_1_0_on_its_volume_holds() {
    let mut pod = pod_with_the_released_config();
    let mut copy = Command::new("cp");
    copy.arg("-rT").arg(repository(RELEASED_POD));
    finish(copy.arg(pod.root()), "").ok();
    assert_eq!(pod.read("workers"), "8\n");

    pod.start_sidecar();
    pod.catch_up();

    assert!(pod.ran().contains(&"disable".to_owned()));
    assert_has_its_own_values(&pod);
}

#[test]
fn a_sidecar_is_upgraded_and_taken_back_without_running_anything_again() {
    let mut pod = pod_with_the_released_config();
    pod.write("app.ini", "[db]\npool = 20 ; tuned\n");
    pod.write("workers", "3\n");
    pod.start_released_sidecar();
    pod.apply(generic("old").set("workers", 8).set("pool", 50));
    pod.expect_state("old", "Applied");
    pod.take_ran();

    pod.start_sidecar();
    pod.expect_ran([]);
    pod.apply(generic("new").set("trace", true).set("level", "debug"));
    pod.expect_ran(["enable", "check", "reload"]);

    pod.start_released_sidecar();
    pod.expect_ran([]);
    pod.delete("new");
    pod.expect_ran(["disable", "check", "reload"]);

    pod.start_sidecar();
    pod.delete("old");
    pod.expect_undone("old");
    assert_has_its_own_values(&pod);
}

#[test]
fn what_0_1_0_gave_up_stays_given_up_after_an_upgrade_and_back() {
    let mut pod = TestPod::new(
        "service: app
parameters: {level: {type: string, default: warn}}
files: [{path: conf, template: '{{ parameters.level }}'}]
reload: ./act reload
verify: {run: '! grep bad conf', timeout: 2s}",
    );
    let is_given_up = |pod: &TestPod| pod.entry("g").to_string().contains("(given up)");
    pod.start_released_sidecar();
    pod.apply(generic("g").set("level", "bad"));
    eventually("it to be given up", || is_given_up(&pod));
    pod.take_ran();

    for start in [TestPod::start_sidecar, TestPod::start_released_sidecar] {
        start(&mut pod);
        pod.expect_ran([]);
        assert!(is_given_up(&pod));
    }
}
