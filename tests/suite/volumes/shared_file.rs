//! Two pods that have one file on a shared volume.

use serde_json::json;

use super::{attributes_of, names_in};
use crate::support::{Folder, Generic, Namespace, TestPod, generic};

/// The file `loaded` is what the pod's app last read.
const CONFIG: &str = "
service: app
parameters: {size: {type: integer, edit: {path: volume/app.conf, format: kv, key: size}}}
reload: cp volume/app.conf loaded; ./act reload";

const ORIGINAL: &str = "size = 20\n";
const CHANGED: &str = "size = 50\n";

fn two_pods() -> (Folder, [TestPod; 2]) {
    let volume = Folder::new();
    volume.write("conf/app.conf", ORIGINAL);
    let namespace = Namespace::new();
    let pods = ["a", "b"].map(|name| {
        let mut pod = TestPod::named(&namespace, name, CONFIG);
        std::os::unix::fs::symlink(volume.path("conf"), pod.path("volume")).unwrap();
        pod.write("loaded", ORIGINAL);
        pod.start_sidecar();
        pod
    });
    (volume, pods)
}

fn only_on(pod: &str, name: &str, size: i64) -> Generic {
    generic(name)
        .set("size", size)
        .spec("podNames", json!([pod]))
}

#[test]
fn each_app_is_reloaded_and_the_original_comes_back() {
    let (_volume, pods) = two_pods();
    for _ in 0..4 {
        for size in [50, 60] {
            pods[0].apply(generic("g").set("size", size));
            for pod in &pods {
                pod.expect_state("g", "Applied");
                assert_eq!(pod.read("loaded"), format!("size = {size}\n"));
            }
        }
        pods[0].delete("g");
        for pod in &pods {
            pod.expect_undone("g");
            assert_eq!(pod.read("loaded"), ORIGINAL);
        }
    }
    assert_eq!(names_in(&pods[0], "volume"), ["app.conf"]);
    assert!(attributes_of(&pods[0], "volume").is_empty());
}

#[test]
fn the_second_pod_restores_the_original_when_the_first_is_gone() {
    let (_volume, [mut first, mut second]) = two_pods();
    second.kill_sidecar();
    first.apply(generic("g").set("size", 50));
    first.expect_state("g", "Applied");
    first.kill_sidecar();
    second.start_sidecar();
    second.expect_state("g", "Applied");
    assert_eq!(second.read("loaded"), CHANGED);

    second.delete("g");

    second.expect_undone("g");
    assert_eq!(second.read("loaded"), ORIGINAL);
}

#[test]
fn a_pod_that_is_not_selected_leaves_the_value_and_undoes_it_if_the_other_is_gone() {
    for is_gone in [false, true] {
        let (_volume, [mut selected, mut other]) = two_pods();
        selected.apply(only_on("a", "g", 50));
        selected.expect_state("g", "Applied");
        // Its app starts with the other pod's value.
        other.write("loaded", CHANGED);
        other.start_sidecar();
        other.expect_ran([]);
        assert_eq!(other.read("volume/app.conf"), CHANGED);
        if is_gone {
            selected.kill_sidecar();
        }

        other.delete("g");

        other.expect_file("loaded", ORIGINAL);
        other.expect_file("volume/app.conf", ORIGINAL);
        if !is_gone {
            selected.expect_file("loaded", ORIGINAL);
        }
    }
}

#[test]
fn a_pod_waits_while_the_other_tries_a_value() {
    let (_volume, [first, second]) = two_pods();
    first.write("hold-reload", "");
    first.apply(only_on("a", "early", 50));
    first.await_ran(["reload"]);

    second.apply(only_on("b", "late", 50));
    first.write("fail-reload", "");
    first.remove("hold-reload");

    second.expect_state("late", "Applied");
    first.expect_state("early", "Failed");
    assert_eq!(second.read("loaded"), CHANGED);
    first.remove("fail-reload");
    first.delete("early");
    first.expect_undone("early");
    second.delete("late");
    second.expect_undone("late");
    second.expect_file("volume/app.conf", ORIGINAL);
}

#[test]
fn a_pod_does_not_overwrite_the_value_that_the_other_has_set() {
    let (_volume, [first, second]) = two_pods();
    first.apply(only_on("a", "mine", 50));
    first.expect_state("mine", "Applied");

    second.apply(only_on("b", "yours", 60));

    let message = second.expect_state("yours", "Failed");
    assert!(message.contains("the pod a shares it"), "{message}");
    assert_eq!(second.read("volume/app.conf"), CHANGED);
    first.delete("mine");
    first.expect_undone("mine");
    second.expect_state("yours", "Applied");
    second.delete("yours");
    second.expect_file("loaded", ORIGINAL);
}
