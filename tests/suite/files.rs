//! What an app sees in the folders that the sidecar writes to.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
};

use crate::support::{TestPod, eventually, eventually_eq, generic, wrapped};

/// A plain file and a folder that switches as a unit. `check` and `reload` each note all that a reader would find.
const SERVICE: &str = r#"
service: app
parameters: {level: {type: string, default: warn}}
sources: {rules: {path: rules}}
files:
  - {path: out/conf, mode: "0640", template: '{{ parameters.level }}'}
  - {path: out/rules, mode: "0640", from: rules}
check: ./look && ./act check && ! grep -R bad out
reload: ./look && ./act reload
"#;

const LOOK: &str = r#"#!/bin/sh
echo $(find out -type f -exec cat {} \; -exec echo \; | sort) >> seen
"#;

fn pod() -> TestPod {
    let pod = TestPod::new(SERVICE);
    pod.script("look", LOOK);
    pod.write("rules/a", "one");
    pod
}

/// Starts the sidecar with `out` on a small volume of its own. Gives the path of that volume.
fn start_with_own_volume(pod: &mut TestPod) -> std::path::PathBuf {
    let script = "mkdir out; mount -t tmpfs -o size=64k none out; exec \"$@\"";
    let unshare = ["unshare", "--map-root-user", "--mount"];
    let words = [&unshare[..], &["sh", "-ec", script, "-"]].concat();
    pod.launch(&mut wrapped(&words, &pod.sidecar_command("run")));
    pod.sidecar().expect_log(" ready\n");
    format!("/proc/{}/cwd/out", pod.sidecar().pid()).into()
}

#[test]
fn check_and_reload_find_only_the_current_files() {
    let mut pod = pod();
    start_with_own_volume(&mut pod);
    pod.expect_ran(["check", "reload"]);

    pod.apply(generic("g").set("level", "debug"));
    pod.expect_ran(["check", "reload"]);
    fs::rename(pod.path("rules/a"), pod.path("rules/b")).unwrap();
    pod.expect_ran(["check", "reload"]);
    pod.write("rules/b", "two");
    pod.expect_ran(["check", "reload"]);

    let mut seen = pod.lines("seen");
    seen.dedup();
    assert_eq!(seen, ["one warn", "debug one", "debug two"]);
}

#[test]
fn a_refused_change_is_rolled_back_on_a_volume_that_has_filled_up_meanwhile() {
    let mut pod = pod();
    let good = "good".repeat(3000);
    pod.write("rules/a", &good);
    let out = start_with_own_volume(&mut pod);
    pod.expect_ran(["check", "reload"]);

    pod.write("hold-check", "");
    pod.write("rules/a", "bad");
    pod.await_ran(["check"]);
    assert!(fs::write(out.join("filler"), [0; 100_000]).is_err());
    pod.remove("hold-check");

    let read = || fs::read_to_string(out.join("rules/a")).unwrap_or_default();
    eventually_eq(read, good);
}

#[test]
fn the_last_good_source_comes_back_after_a_kill_during_check() {
    let mut pod = pod();
    pod.start_sidecar();
    pod.expect_ran(["check", "reload"]);
    pod.write("hold-check", "");
    pod.write("rules/a", "bad");
    pod.await_ran(["check"]);

    pod.kill_sidecar();
    pod.remove("hold-check");
    pod.launch(&mut pod.sidecar_command("run"));

    pod.expect_file("out/rules/a", "one");
}

#[test]
fn the_next_pod_removes_the_temporary_file_of_a_killed_sidecar() {
    let mut pod = pod();
    pod.write("out/conf", "warn");
    fs::set_permissions(pod.path("out/conf"), PermissionsExt::from_mode(0o640)).unwrap();
    pod.apply(generic("g").set("level", "debug"));
    // On another mount, the state folder cannot give a new file its temporary name, so the first link fails.
    let state = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut command = pod.sidecar_command("run");
    command.arg("--state-dir").arg(state.path());
    let hold_after_link = [
        "strace",
        "-f",
        "-qq",
        "--trace=linkat",
        "--inject=linkat:delay_exit=600s:when=2",
    ];
    pod.launch(&mut wrapped(&hold_after_link, &command));
    let has_temporary = |pod: &TestPod| {
        let mut entries = fs::read_dir(pod.path("out")).unwrap().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with("..new-"))
    };
    eventually("the temporary file", || has_temporary(&pod));
    pod.sidecar = None;
    pod.delete("g");
    assert!(has_temporary(&pod));

    pod.start_sidecar();

    assert!(!has_temporary(&pod));
    assert_eq!(pod.read("out/conf"), "warn");
}

#[test]
fn a_replaced_file_keeps_its_owner_and_group_also_through_a_rollback() {
    let mut pod = pod();
    let paths = ["out/conf", "out/rules/a"];
    for path in paths {
        pod.write(path, "the image's own");
        chown(pod.path(path), Some(101), Some(102)).expect("this test needs root");
        fs::set_permissions(pod.path(path), PermissionsExt::from_mode(0o640)).unwrap();
    }
    pod.start_sidecar();
    pod.write("rules/a", "two");
    pod.expect_file("out/rules/a", "two");
    pod.apply(generic("g").set("level", "bad"));
    pod.expect_state("g", "Failed");
    pod.delete("g");
    pod.expect_undone("g");
    eventually("the rollback", || pod.read("out/conf") == "warn");

    for path in paths {
        let file = fs::metadata(pod.path(path)).unwrap();
        assert_eq!(
            (file.uid(), file.gid(), file.mode() & 0o777),
            (101, 102, 0o640)
        );
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_unless_the_config_names_one() {
    let mut pod = pod();
    pod.write("config.yaml", SERVICE.replace(r#"mode: "0640", "#, ""));
    let paths = ["out/conf", "out/rules/a"];
    for path in paths {
        pod.write(path, "the image's own");
        fs::set_permissions(pod.path(path), PermissionsExt::from_mode(0o600)).unwrap();
    }
    let modes = |pod: &TestPod| paths.map(|path| pod.path(path).metadata().unwrap().mode() & 0o777);
    pod.start_sidecar();
    pod.apply(generic("g").set("level", "debug"));
    pod.expect_state("g", "Applied");
    assert_eq!(modes(&pod), [0o600; 2]);

    pod.kill_sidecar();
    pod.take_ran();
    pod.start_sidecar();
    pod.catch_up();
    assert_eq!(pod.take_ran(), [""; 0], "the mode is no reason to write");

    pod.write("config.yaml", SERVICE.replace("0640", "0644"));
    eventually_eq(|| modes(&pod), [0o644; 2]);
}

#[test]
fn a_file_is_not_replaced_by_one_that_its_owner_could_not_read() {
    let mut pod = TestPod::new("service: app\nfiles: [{path: conf, template: new}]");
    pod.write("conf", "old");
    chown(pod.path("conf"), Some(101), Some(102)).expect("this test needs root");
    fs::set_permissions(pod.path("conf"), PermissionsExt::from_mode(0o600)).unwrap();
    let without_chown = ["setpriv", "--bounding-set=-chown", "--inh-caps=-chown"];

    pod.launch(&mut wrapped(&without_chown, &pod.sidecar_command("run")));

    pod.expect_service("Failed", "its owner 101:102 cannot be kept");
    assert_eq!(pod.read("conf"), "old");
}
