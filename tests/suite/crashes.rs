//! What the sidecar's own death, its journal and its disk can do wrong.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    APP, TestPod, config_map, eventually, eventually_eq, finish, generic, is_alive, wrapped,
};

/// Each action makes its mark and can then be held, so that the sidecar is killed after its effect and before its end.
const SERVICE: &str = r#"
service: app
parameters:
  trace: {enable: touch trace; ./act enable, disable: rm -f trace; ./act disable}
  size: {type: integer, get: ./act get; cat size, effective: cat size, set: 'echo {{ value }} > size; ./act set-{{ value }}'}
  level: {type: string, default: warn}
files: [{path: conf, template: '{{ parameters.level }}'}]
check: ./act check && ! grep bad conf
reload: echo $(cat conf) $(ls trace) > loaded; ./act reload-$(cat conf)
verify: {run: ./act verify-$(cat conf) && ! grep deaf conf, timeout: TIMEOUT}
"#;

/// What the service has loaded, and its size.
fn world(pod: &TestPod) -> [String; 3] {
    ["conf", "loaded", "size"].map(|name| pod.read(name).trim().to_owned())
}

fn killed_during(step: &str, level: &str, then_deleted: bool) {
    // A `verify` that fails is repeated until its timeout.
    let timeout = if level == "deaf" { "3s" } else { "1m" };
    let mut pod = TestPod::new(&SERVICE.replace("TIMEOUT", timeout));
    pod.write("size", "7");
    pod.start_sidecar();
    pod.take_ran();
    pod.write(&format!("hold-{step}"), "");
    pod.namespace.create(
        "generics",
        generic("g")
            .set("trace", true)
            .set("size", 3)
            .set("level", level)
            .0,
    );
    eventually(step, || pod.ran().last().is_some_and(|last| last == step));
    pod.kill_sidecar();
    pod.remove(&format!("hold-{step}"));
    if then_deleted {
        pod.delete("g");
    }
    pod.start_sidecar();
    if !then_deleted {
        pod.expect_state("g", "Applied");
        assert_eq!(
            world(&pod),
            [level, &format!("{level} trace"), "3"],
            "killed during {step}"
        );
        pod.delete("g");
    }
    pod.catch_up();
    pod.expect_undone("g");
    assert_eq!(world(&pod), ["warn", "warn", "7"], "killed during {step}");
    assert!(
        !pod.has("trace") && !pod.ran().contains(&"reload-bad".into()),
        "killed during {step}"
    );
    assert_eq!(
        finish(pod.command("find").args([".", "-name", "..*"]), "").ok(),
        ""
    );
}

const CHANGE: [&str; 6] = [
    "get",
    "set-3",
    "enable",
    "check",
    "reload-debug",
    "verify-debug",
];

#[test]
fn a_change_that_was_cut_short_at_any_step_is_finished() {
    CHANGE
        .into_iter()
        .for_each(|step| killed_during(step, "debug", false));
}

#[test]
fn a_change_that_was_cut_short_at_any_step_is_undone_if_its_generic_went() {
    CHANGE
        .into_iter()
        .for_each(|step| killed_during(step, "debug", true));
}

#[test]
fn a_rollback_that_was_cut_short_at_any_step_is_finished() {
    for (step, level) in [
        ("check", "bad"),
        ("disable", "bad"),
        ("set-7", "bad"),
        ("disable", "deaf"),
        ("reload-warn", "deaf"),
    ] {
        killed_during(step, level, true);
    }
}

#[test]
fn a_bad_first_version_that_was_cut_short_does_not_fail_every_later_check() {
    let mut pod = TestPod::new(
        "service: app
parameters: {trace: {enable: ./act enable, disable: ./act disable}}
sources: {rules: {path: rules}}
files: [{path: conf, template: '{{ sources.rules.data.rules }}'}]
check: ./act check && ! grep -s bad conf",
    );
    pod.write("rules", "bad");
    pod.write("hold-check", "");
    pod.launch(&mut pod.sidecar_command("run"));
    pod.await_ran(["check"]);
    pod.kill_sidecar();
    pod.remove("hold-check");

    pod.launch(&mut pod.sidecar_command("run"));
    pod.apply(generic("g").set("trace", true));

    pod.expect_state("g", "Applied");
    eventually("the bad file to be gone", || !pod.has("conf"));
}

#[test]
fn the_last_good_file_is_back_at_start_even_if_its_source_has_gone() {
    let mut pod = TestPod::new(
        "service: app
sources: {rules: {kind: ConfigMap, name: rules}}
files: [{path: conf, template: '{{ sources.rules.data.rules }}'}, {path: folder, from: rules}]
check: ./act check && ! grep bad conf",
    );
    let rules = |text| config_map("rules", json!({"rules": text}));
    pod.namespace.apply(rules("good"));
    pod.start_sidecar();
    pod.expect_ran(["check"]);
    pod.write("hold-check", "");
    pod.namespace.apply(rules("bad"));
    pod.await_ran(["check"]);
    pod.kill_sidecar();
    pod.remove("hold-check");
    let files = |pod: &TestPod| [pod.read("conf"), pod.read("folder/rules")];
    assert_eq!(files(&pod), ["bad", "bad"]);

    pod.namespace.delete("configmap", "rules");
    pod.launch(&mut pod.sidecar_command("run"));

    eventually_eq(|| files(&pod), ["good", "good"]);
}

#[test]
fn a_command_that_outlives_the_sidecar_is_ended_before_its_undo() {
    let mut pod = TestPod::start(&APP.replace(
        "enable: ./act enable",
        "enable: echo $$ > pid; ./act enable; touch late",
    ));
    pod.write("hold-enable", "");
    pod.apply(generic("g").set("trace", true));
    pod.await_ran(["enable"]);
    eventually("the note of the command", || {
        pod.read("state/app.command").contains(' ')
    });
    pod.kill_sidecar();
    pod.delete("g");
    pod.start_sidecar();
    pod.expect_ran(["disable", "reload"]);
    assert!(!is_alive(&pod.read("pid")) && !pod.has("late"));
}

#[test]
fn a_stop_lets_a_change_end_but_not_for_ever() {
    for (signal, ends) in [(Signal::QUIT, true), (Signal::TERM, false)] {
        let mut pod = TestPod::start(&APP.replace(
            "enable: ./act enable",
            "enable: echo $$ > pid; ./act enable",
        ));
        pod.write("hold-enable", "");
        pod.apply(generic("g").set("trace", true));
        pod.await_ran(["enable"]);
        pod.sidecar().signal(signal);
        ends.then(|| pod.remove("hold-enable"));
        assert!(pod.sidecar.as_mut().unwrap().wait().success());
        eventually("the command's end", || !is_alive(&pod.read("pid")));
        assert_eq!(pod.take_ran(), &["reload"][..usize::from(ends)]);
        (!ends).then(|| pod.remove("hold-enable"));
        pod.start_sidecar();
        assert_eq!(pod.ran(), &["enable", "reload"][..if ends { 0 } else { 2 }]);
    }
}

/// A pod with `trace` in effect and its sidecar down.
fn down() -> TestPod {
    let mut pod = TestPod::start(APP);
    pod.apply(generic("g").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    pod.kill_sidecar();
    pod
}

#[test]
fn a_damaged_journal_is_set_aside() {
    let mut pod = down();
    let half = pod.read("state/app.journal")[..200].to_owned();
    pod.write("state/app.journal", &half);
    pod.start_sidecar();
    pod.expect_ran(["enable", "reload"]);
    let log = pod.sidecar().log();
    let aside = log
        .split_once("set aside as ")
        .unwrap()
        .1
        .split(';')
        .next()
        .unwrap();
    assert_eq!(pod.read(aside), half);
    assert_eq!(
        finish(
            pod.command("stat")
                .args(["-c", "%a", "state", "state/app.journal"]),
            ""
        )
        .ok(),
        "700\n600\n"
    );
}

#[test]
fn a_newer_journal_is_refused_and_left_alone() {
    let pod = down();
    let newer = pod
        .read("state/app.journal")
        .replacen("\"version\":1", "\"version\":2", 1);
    pod.write("state/app.journal", &newer);
    assert!(
        finish(&mut pod.sidecar_command("run"), "")
            .failed()
            .contains("is a journal of version 2")
    );
    assert_eq!(pod.read("state/app.journal"), newer);
}

#[test]
fn under_another_pid_1_all_is_set_again() {
    let mut pod = down();
    pod.write(
        "state/app.journal",
        pod.read("state/app.journal")
            .replacen("\"init\":\"", "\"init\":\"earlier ", 1),
    );
    pod.start_sidecar();
    pod.expect_ran(["enable", "reload"]);
    assert!(
        finish(&mut pod.sidecar_command("run"), "")
            .failed()
            .contains("another configurator is using state")
    );
}

#[test]
fn as_pid_1_it_sets_all_again_after_a_reboot_and_not_after_its_own_restart() {
    let mut pod = TestPod::new(APP);
    pod.apply(generic("g").set("trace", true));
    let namespace = [
        "unshare",
        "--map-root-user",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ];
    let script = "mount --bind boot_id /proc/sys/kernel/random/boot_id; exec \"$@\"";
    let mut command = wrapped(
        &[&namespace[..], &["sh", "-ec", script, "-"]].concat(),
        &pod.sidecar_command("run"),
    );
    for (boot, ran) in [
        ("first", &["enable", "reload"][..]),
        ("first", &[]),
        ("second", &["enable", "reload"]),
    ] {
        pod.write("boot_id", boot);
        pod.launch(&mut command);
        pod.sidecar().expect_log(" ready\n");
        assert_eq!(pod.take_ran(), ran, "{boot}");
        pod.sidecar = None;
        let lock = std::fs::File::open(pod.path("state/lock")).unwrap();
        eventually("its lock", || lock.try_lock().is_ok());
        // Closing it is not enough while a child that another test has forked holds the file.
        lock.unlock().unwrap();
    }
}

#[test]
fn a_service_that_left_the_config_while_it_was_down_is_undone() {
    let mut pod = down();
    pod.write("config.yaml", "service: other");
    pod.start_sidecar();
    pod.await_ran(["disable", "reload"]);
    eventually("its journal to go", || !pod.has("state/app.journal"));
    pod.expect_undone("g");
}

/// Starts the sidecar in a mount namespace of its own, after `mounts`. Gives the pod's folder as the sidecar sees it.
fn with_mounts(pod: &mut TestPod, mounts: &str) -> std::path::PathBuf {
    let mut command = wrapped(
        &[
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            &format!("{mounts}; exec \"$@\""),
            "-",
        ],
        &pod.sidecar_command("run"),
    );
    pod.launch(&mut command);
    pod.sidecar().expect_log(" ready\n");
    format!("/proc/{}/cwd", pod.sidecar().pid()).into()
}

#[test]
fn on_a_full_disk_nothing_is_half_done_and_an_undo_still_runs() {
    let mut pod = TestPod::new(&format!(
        "{APP}files: [{{path: out/conf, template: '{{{{ parameters.level }}}}'}}]"
    ));
    let inside = with_mounts(
        &mut pod,
        "mkdir state out; mount -t tmpfs -o size=64k none state; mount -t tmpfs -o size=64k none out",
    );
    pod.apply(generic("early").set("trace", true));
    pod.expect_ran(["reload", "enable", "reload"]);
    let fill = |folder: &str| {
        assert!(std::fs::write(inside.join(folder).join("filler"), [0; 100_000]).is_err())
    };
    let free = |folder: &str| std::fs::remove_file(inside.join(folder).join("filler")).unwrap();
    // The journal's spare file would be room enough for it.
    std::fs::remove_file(inside.join("state/app.new")).unwrap();
    ["state", "out"].into_iter().for_each(fill);
    pod.apply(generic("late").set("level", "debug"));
    assert!(
        pod.expect_state("late", "Failed")
            .contains("cannot write the journal")
    );
    pod.delete("early");
    pod.await_ran(["disable", "reload"]);

    free("state");
    eventually("the next obstacle", || {
        pod.expect_state("late", "Failed")
            .contains("cannot write out/conf: No space left")
    });
    assert_eq!(
        std::fs::read_to_string(inside.join("out/conf")).unwrap(),
        "warn"
    );
    free("out");
    pod.expect_ran(["set debug", "reload"]);
    eventually_eq(
        || std::fs::read_to_string(inside.join("out/conf")).unwrap(),
        "debug",
    );
}

#[test]
fn on_a_full_volume_an_undo_runs_its_actions_and_stays_listed_for_its_file() {
    let mut pod = TestPod::new(
        "service: app
parameters: {level: {type: string, default: warn}, trace: {enable: ./act enable, disable: ./act disable}}
files: [{path: out/conf, template: '{{ parameters.level }}'}]
reload: ./act reload",
    );
    let inside = with_mounts(&mut pod, "mkdir out; mount -t tmpfs -o size=64k none out");
    pod.apply(generic("g").set("level", "debug").set("trace", true));
    pod.expect_ran(["reload", "enable", "reload"]);
    let filler = inside.join("out/filler");
    assert!(std::fs::write(&filler, [0; 100_000]).is_err());

    pod.delete("g");

    pod.expect_ran(["disable", "reload"]);
    let message = pod.expect_state("g", "Failed");
    assert!(
        message.starts_with("not undone: cannot write out/conf: No space left"),
        "{message}"
    );
    std::fs::remove_file(filler).unwrap();
    pod.expect_undone("g");
    pod.expect_ran(["reload"]);
    assert_eq!(
        std::fs::read_to_string(inside.join("out/conf")).unwrap(),
        "warn"
    );
}

#[test]
fn a_read_only_folder_is_named_and_holds_only_what_is_in_it() {
    let mut pod = TestPod::new(&format!(
        "{APP}files: [{{path: out/conf, template: '{{{{ parameters.level }}}}'}}]"
    ));
    with_mounts(&mut pod, "mkdir out; mount -t tmpfs -o ro none out");
    pod.expect_service(
        "Failed",
        "Read-only file system (os error 30); mount an emptyDir there",
    );
    pod.apply(generic("file").set("level", "debug"));
    pod.apply(generic("action").set("trace", true));
    pod.expect_state("file", "Failed");
    pod.expect_state("action", "Applied");
}

#[test]
fn a_default_state_folder_that_cannot_be_written_means_memory_and_a_given_one_an_error() {
    let mut pod = TestPod::new(APP);
    let mut bare = pod.configurator();
    bare.args(["--config=config.yaml", "--generics=generics"]);
    pod.write(
        "generics/g.yaml",
        generic("g").set("trace", true).to_string(),
    );
    let script =
        "mount -t tmpfs -o ro none /var/lib; mount -t tmpfs -o ro none /dev/shm; exec \"$@\"";
    pod.launch(&mut wrapped(
        &[
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            script,
            "-",
        ],
        &bare,
    ));
    pod.sidecar().expect_log("The journal is kept in memory");
    pod.await_ran(["enable", "reload"]);
    assert!(
        finish(bare.arg("--state-dir=config.yaml/state"), "")
            .failed()
            .contains("cannot use the state folder")
    );
}
