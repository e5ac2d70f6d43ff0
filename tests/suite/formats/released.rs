//! Edits that release 0.1.0 made under its guesses, most of which now go elsewhere or are refused.

use std::{fs, process::Command};

use crate::support::{TestPod, finish, generic, repository};

/// `before` has the files as they were, and `files` and the journal in `volume` are as 0.1.0 left them.
const FIXTURE: &str = "tests/fixtures/96b0652/edits";

fn pod_with(folders: &[(&str, &str)]) -> TestPod {
    let pod = TestPod::new(&fs::read_to_string(repository(FIXTURE).join("config.yaml")).unwrap());
    for (from, to) in folders {
        let mut copy = Command::new("cp");
        copy.arg("-rT").arg(repository(FIXTURE).join(from));
        finish(copy.arg(pod.path(to)), "").ok();
    }
    pod
}

#[track_caller]
fn expect_files_as_before(pod: &TestPod) {
    for entry in fs::read_dir(repository(FIXTURE).join("before")).unwrap() {
        let entry = entry.unwrap();
        let name = format!("files/{}", entry.file_name().display());
        pod.expect_file(&name, &fs::read_to_string(entry.path()).unwrap());
    }
}

#[test]
fn they_are_undone_exactly() {
    let mut pod = pod_with(&[("files", "files"), ("volume", "volume")]);
    assert!(pod.read("files/app.properties").contains("'/srv/new'"));
    pod.start_sidecar();
    expect_files_as_before(&pod);
}

#[test]
fn an_upgrade_leaves_them_until_their_value_changes() {
    let mut pod = pod_with(&[("before", "files")]);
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
    expect_files_as_before(&pod);
}
