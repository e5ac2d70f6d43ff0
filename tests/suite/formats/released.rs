//! Edits that a journal holds. Most of those that 0.1.0 made under its guesses now go elsewhere or are refused.

use std::{fs, process::Command};

use crate::support::{TestPod, finish, generic, repository};

/// `before` has the files as they were, and `files` and the journal in `volume` are as 0.1.0 left them.
const RELEASED: &str = "tests/fixtures/96b0652/edits";
/// The same, with a key in each dialect.
const DIALECTS: &str = "tests/fixtures/journal/v1.dialects";

fn pod_with(fixture: &str, folders: &[(&str, &str)]) -> TestPod {
    let pod = TestPod::new(&fs::read_to_string(repository(fixture).join("config.yaml")).unwrap());
    for (from, to) in folders {
        let mut copy = Command::new("cp");
        copy.arg("-rT").arg(repository(fixture).join(from));
        finish(copy.arg(pod.path(to)), "").ok();
    }
    pod
}

#[track_caller]
fn expect_files_as_before(pod: &TestPod, fixture: &str) {
    for entry in fs::read_dir(repository(fixture).join("before")).unwrap() {
        let entry = entry.unwrap();
        let name = format!("files/{}", entry.file_name().display());
        pod.expect_file(&name, &fs::read_to_string(entry.path()).unwrap());
    }
}

#[test]
fn the_edits_of_0_1_0_are_undone_exactly() {
    let mut pod = pod_with(RELEASED, &[("files", "files"), ("volume", "volume")]);
    assert!(pod.read("files/app.properties").contains("'/srv/new'"));
    pod.start_sidecar();
    expect_files_as_before(&pod, RELEASED);
}

#[test]
fn an_upgrade_leaves_them_until_their_value_changes() {
    let mut pod = pod_with(RELEASED, &[("before", "files")]);
    fs::create_dir(pod.path("volume")).unwrap();
    let with_level = |level| {
        generic("g")
            .set("p0", "/srv/new")
            .set("p14", "no")
            .set("p19", level)
    };
    pod.start_released_sidecar();
    pod.apply(with_level("DEBUG"));
    pod.expect_state("g", "Applied");
    pod.take_ran();

    pod.start_sidecar();
    pod.expect_ran([]);
    pod.apply(with_level("TRACE"));
    pod.expect_file(
        "files/application.yaml",
        "logging:\n  level:\n    org.shop: TRACE\n",
    );

    pod.delete("g");
    expect_files_as_before(&pod, RELEASED);
}

#[test]
fn a_stored_edit_in_each_dialect_is_undone_exactly() {
    let mut pod = pod_with(DIALECTS, &[("files", "files"), ("volume", "volume")]);
    assert!(pod.read("files/toml").contains("new"));
    pod.start_sidecar();
    expect_files_as_before(&pod, DIALECTS);
}
