//! A pod dies in the middle of an edit in place, and another pod finds the file.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use super::{attributes_of, expect_report, in_container, names_in, start_sidecar_in_container};
use crate::support::{TestPod, generic, wrapped};

const CONFIG: &str = "
service: app
parameters: {size: {type: integer, edit: {path: volume/app.conf, format: kv, key: size, inPlace: true}}}
reload: cp volume/app.conf loaded";

const FILE: &str = "volume/app.conf";
const NO_MOUNTS: &str = "true";
const WITHOUT_ITS_FOLDER: &str = "mount --bind volume/app.conf volume/app.conf";
/// Too many for an extended attribute on any file system.
const MANY_LINES: usize = 4000;

fn content(size: u32, lines: usize) -> String {
    format!("size = {size}\n{}last = 1\n", "# a comment\n".repeat(lines))
}

/// Leaves the file written, and not yet cut to its length.
fn die_while_setting_5(pod: &mut TestPod, mounts: &str) {
    let file = fs::canonicalize(pod.path(FILE)).unwrap();
    let kill_at_truncate = [
        "strace",
        "-fqq",
        "-o/dev/null",
        "-P",
        file.to_str().unwrap(),
        "-einject=ftruncate:signal=KILL",
    ];
    let traced = wrapped(&kill_at_truncate, &pod.sidecar_command("run"));
    pod.launch(&mut in_container(mounts, &traced));
    pod.sidecar().expect_log(" ready\n");
    expect_report(pod);
    pod.apply(generic("g").set("size", 5));
    pod.sidecar.as_mut().unwrap().wait();
    fs::remove_dir_all(pod.path("state")).unwrap();
    pod.namespace.delete("configreport", &pod.name);
}

/// strace cannot stop a write halfway, so this puts back what such a write would not have reached.
fn tear_in_the_middle(pod: &TestPod, original: &str) {
    let middle = original.len() / 2;
    let torn = [&pod.read(FILE)[..middle], &original[middle..]].concat();
    fs::write(pod.path(FILE), torn).unwrap();
}

fn expect_mended_and_undone(pod: &TestPod, lines: usize) {
    pod.expect_state("g", "Applied");
    assert!(pod.read(FILE) == content(5, lines));
    pod.delete("g");
    pod.expect_undone("g");
    assert!(pod.read(FILE) == content(200_000, lines));
    assert_eq!(names_in(pod, "volume"), ["app.conf"]);
    assert!(attributes_of(pod, "volume").is_empty() && attributes_of(pod, FILE).is_empty());
}

#[test]
fn the_next_pod_mends_the_file() {
    for lines in [2, MANY_LINES] {
        let mut pod = TestPod::new(CONFIG);
        pod.write(FILE, content(200_000, lines));
        die_while_setting_5(&mut pod, NO_MOUNTS);
        tear_in_the_middle(&pod, &content(200_000, lines));

        pod.start_sidecar();

        expect_mended_and_undone(&pod, lines);
    }
}

#[test]
fn the_note_of_a_private_file_is_private() {
    let mut pod = TestPod::new(CONFIG);
    pod.write(FILE, content(200_000, 2));
    fs::set_permissions(pod.path(FILE), Permissions::from_mode(0o600)).unwrap();
    fs::set_permissions(pod.path("volume"), Permissions::from_mode(0o755)).unwrap();

    die_while_setting_5(&mut pod, NO_MOUNTS);

    let mut notes = names_in(&pod, "volume");
    notes.retain(|name| {
        pod.read(&format!("volume/{name}"))
            .contains("size = 200000\n# a comment")
    });
    assert_eq!(notes.len(), 1, "{notes:?}");
    assert!(notes[0].starts_with("..configurator-"), "{notes:?}");
    let note = pod.path("volume").join(&notes[0]).metadata().unwrap();
    assert_eq!(note.mode() & 0o777, 0o600);
}

#[test]
fn a_running_pod_that_shares_the_file_mends_it() {
    let mut pod = TestPod::new(CONFIG);
    pod.write(FILE, content(200_000, MANY_LINES));
    let mut other = TestPod::named(&pod.namespace, "other", CONFIG);
    symlink(pod.path("volume"), other.path("volume")).unwrap();
    other.start_sidecar();
    // Paused, it cannot be the one that makes the edit.
    let set_mode = |mode| {
        other.set_metadata(serde_json::json!({"annotations": {"rtcfg.dvext.io/mode": mode}}));
    };
    set_mode("paused");
    other.expect_service("Paused", "");

    die_while_setting_5(&mut pod, NO_MOUNTS);
    set_mode("");

    other.expect_file("loaded", &content(5, MANY_LINES));
    expect_mended_and_undone(&other, MANY_LINES);
}

#[test]
fn without_room_for_the_note_a_file_that_is_only_uncut_is_mended() {
    let mut pod = TestPod::new(CONFIG);
    pod.write(FILE, content(200_000, MANY_LINES));
    die_while_setting_5(&mut pod, WITHOUT_ITS_FOLDER);

    start_sidecar_in_container(&mut pod, WITHOUT_ITS_FOLDER);

    expect_mended_and_undone(&pod, MANY_LINES);
}

#[test]
fn without_room_for_the_note_a_torn_file_is_failed_until_it_is_repaired() {
    let mut pod = TestPod::new(CONFIG);
    let original = content(200_000, MANY_LINES);
    pod.write(FILE, &original);
    die_while_setting_5(&mut pod, WITHOUT_ITS_FOLDER);
    tear_in_the_middle(&pod, &original);
    let torn = pod.read(FILE);

    start_sidecar_in_container(&mut pod, WITHOUT_ITS_FOLDER);

    let message = pod.expect_state("g", "Failed");
    assert!(message.contains("it is half written"), "{message}");
    assert!(pod.read(FILE) == torn);

    // Without the lock, a retry could find the file empty and take that for the repair.
    let lock = File::open(pod.path(FILE)).unwrap();
    lock.lock().unwrap();
    fs::write(pod.path(FILE), &original).unwrap();
    drop(lock);
    expect_mended_and_undone(&pod, MANY_LINES);
}
