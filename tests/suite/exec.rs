//! The sidecar as the parent of its process, and in the place of pfnet/ns-reloader.

use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Fault, Relay, TestPod, eventually, finish, generic, is_alive, wrapped};

const CHILD: &str = r#"#!/bin/sh
echo $$ > pid
trap 'echo hup >> ran' HUP
echo "started $WATCH_NAMESPACES$LEVEL" >> ran
while :; do sleep 0.05; done
"#;

fn pod_with_child(config: &str) -> TestPod {
    let pod = TestPod::new(config);
    pod.script("child", CHILD);
    pod
}

/// Starts `exec`. The test ends it with SIGTERM, since SIGKILL would leave its child running.
fn launch(pod: &mut TestPod, command: &mut Command) {
    pod.launch(command);
    pod.sidecar = pod
        .sidecar
        .take()
        .map(|sidecar| sidecar.stopped_by(Signal::TERM));
}

/// As ns-reloader is run, selecting the Namespaces that [`add_namespace`] makes.
fn as_ns_reloader(pod: &TestPod) -> Command {
    let mut command = pod.configurator();
    command
        .arg("exec")
        .env("KUBECONFIG", &pod.kubeconfig)
        .env("RELOADER_DEBOUNCE_PERIOD", "100ms");
    command.env(
        "RELOADER_NAMESPACE_SELECTOR",
        format!("of={}", pod.namespace.name),
    );
    command
}

fn add_namespace(pod: &TestPod, suffix: &str) -> String {
    let name = format!("{}-{suffix}", pod.namespace.name);
    let object = json!({"metadata": {"name": name, "labels": {"of": pod.namespace.name}}});
    pod.namespace
        .cluster
        .call("POST", "/api/v1/namespaces", &object)
        .unwrap();
    name
}

fn set_labels(pod: &TestPod, namespace: &str, labels: Value) {
    let path = format!("/api/v1/namespaces/{namespace}");
    let patch = json!({"metadata": {"labels": labels}});
    pod.namespace.cluster.call("PATCH", &path, &patch).unwrap();
}

#[test]
fn the_child_starts_after_the_first_list_and_restarts_once_for_a_burst() {
    let mut pod = pod_with_child("");
    let relay = Relay::start(&pod.namespace.cluster);
    pod.kubeconfig = relay.kubeconfig().into();
    relay.set(Fault::Status(500));
    let first = add_namespace(&pod, "m");
    let mut command = as_ns_reloader(&pod);
    launch(
        &mut pod,
        command.args(["--debounce-period=3s", "--", "./child"]),
    );
    eventually("two tries", || relay.count(&["namespaces"]) >= 2);
    assert!(!pod.has("pid"));
    relay.set(Fault::None);
    pod.await_ran([&format!("started {first}")]);

    let z = add_namespace(&pod, "z");
    let a = add_namespace(&pod, "a");
    pod.await_ran([&format!("started {a},{first},{z}")]);
    // Neither of these restarts it, as the one restart that follows shows.
    pod.namespace.cluster.namespace();
    set_labels(&pod, &a, json!({"x": "y"}));
    pod.sidecar().signal(Signal::HUP);
    pod.await_ran(["hup"]);
    set_labels(&pod, &z, Value::Null);
    pod.await_ran([&format!("started {a},{first}")]);
    assert_eq!(pod.sidecar().log().matches("WATCH_NAMESPACES=").count(), 4);
}

#[test]
fn with_no_match_the_child_waits_unless_that_is_allowed() {
    let mut pod = pod_with_child("");
    let mut command = as_ns_reloader(&pod);
    launch(
        &mut pod,
        command.args([
            "--allow-empty",
            "--target-env-var",
            "LEVEL",
            "--",
            "./child",
        ]),
    );
    pod.await_ran(["started "]);
    let mut command = as_ns_reloader(&pod);
    launch(
        &mut pod,
        command
            .env("RELOADER_TARGET_ENV_KEY", "LEVEL")
            .args(["--", "./child"]),
    );
    pod.sidecar().expect_log("no Namespace matches");
    let name = add_namespace(&pod, "a");
    pod.await_ran([&format!("started {name}")]);
    set_labels(&pod, &name, Value::Null);
    eventually("the child to be stopped", || !is_alive(&pod.read("pid")));
    assert!(pod.sidecar.as_mut().unwrap().is_running());
}

#[test]
fn a_grandchild_that_ignores_sigterm_is_killed_and_the_childs_code_is_ours() {
    let mut pod = pod_with_child("");
    add_namespace(&pod, "a");
    let script =
        "trap 'exit 3' TERM; sh -c 'trap \"\" TERM; echo $$ > stubborn; exec sleep 600' & wait";
    let mut command = as_ns_reloader(&pod);
    launch(
        &mut pod,
        command
            .env("RELOADER_TERMINATION_GRACE_PERIOD", "3s")
            .args(["--", "sh", "-c", script]),
    );
    eventually("the grandchild", || pod.read("stubborn").ends_with('\n'));
    assert_eq!(pod.sidecar.as_mut().unwrap().terminate().code(), Some(3));
    assert!(!is_alive(&pod.read("stubborn")));
}

#[test]
fn a_child_that_keeps_exiting_is_started_ever_later_and_a_missing_one_is_an_error() {
    let mut pod = pod_with_child("");
    add_namespace(&pod, "a");
    assert!(
        finish(as_ns_reloader(&pod).args(["--", "./nothing"]), "")
            .failed()
            .contains("cannot start ./nothing")
    );
    let mut command = as_ns_reloader(&pod);
    launch(&mut pod, command.args(["--", "false"]));
    for delay in ["200ms", "400ms", "800ms"] {
        pod.sidecar()
            .expect_log(&format!("(exit status: 1); starting it again in {delay}"));
    }
}

const SERVICE: &str = "
service: app
env: {LEVEL: '{{ parameters.level }}'}
parameters:
  level: {type: string, default: warn}
  signal: {enable: 'true', disable: 'true', reload: {signal: HUP}}
  restart: {enable: 'true', disable: 'true', reload: {restart: true}}
  code: {type: integer, default: 0, set: '(sleep 0.05 &); exit {{ value }}'}
verify: {run: 'tail -n 1 ran | grep -v bad | grep -E \"hup|$LEVEL\"', timeout: 2s}
";

#[test]
fn with_a_config_the_child_is_the_process_and_restarts_when_its_env_changes() {
    let mut pod = pod_with_child(SERVICE);
    pod.apply(generic("level").set("level", "info"));
    let mut command = pod.sidecar_command("exec");
    launch(&mut pod, command.args(["--", "./child"]));
    pod.expect_ran(["started info"]);
    pod.expect_state("level", "Applied");
    assert_eq!(
        pod.report()["services"][0]["pid"].to_string(),
        pod.read("pid").trim()
    );
    for (parameter, effect) in [("signal", "hup"), ("restart", "started info")] {
        pod.apply(generic(parameter).set(parameter, true));
        pod.expect_ran([effect]);
    }
    pod.apply(generic("level").set("level", "bad"));
    pod.expect_state("level", "Failed");
    eventually("the rollback", || {
        pod.ran()
            .starts_with(&["started bad".into(), "started info".into()])
    });
    pod.delete("level");
    eventually("the default", || {
        pod.ran().ends_with(&["started warn".into()])
    });
    assert!(pod.sidecar.as_mut().unwrap().terminate().success());
    assert!(!is_alive(&pod.read("pid")));
}

#[test]
fn it_ends_with_a_child_that_obeys_its_images_stop_signal() {
    let table = [
        (Signal::QUIT, 3, true),
        (Signal::USR1, 0, true),
        (Signal::WINCH, 0, true),
        (Signal::USR1, 3, false),
        (Signal::HUP, 0, false),
    ];
    for (signal, code, ends) in table {
        let mut pod = pod_with_child("service: app");
        let child = format!(
            "trap 'exit {code}' {}; echo started >> ran; while :; do sleep 0.05; done",
            signal.as_raw()
        );
        let mut command = pod.sidecar_command("exec");
        launch(&mut pod, command.args(["--", "sh", "-c", &child]));
        pod.await_ran(["started"]);
        pod.sidecar().signal(signal);
        if ends {
            let status = pod.sidecar.as_mut().unwrap().wait();
            assert_eq!(status.code(), Some(code), "{signal:?}");
            assert!(pod.ran().is_empty(), "{signal:?}");
        } else {
            pod.await_ran(["started"]);
        }
    }
}

#[test]
fn a_child_that_starts_after_its_files_is_not_reloaded_for_them() {
    let mut pod = pod_with_child(
        "service: app\nfiles: [{path: conf, template: text}]\nreload: {restart: true}",
    );
    let mut command = pod.sidecar_command("exec");
    launch(&mut pod, command.args(["--", "./child"]));
    pod.expect_service("Ready", "");
    pod.expect_ran(["started "]);
    assert_eq!(pod.sidecar().log().matches("started ./child").count(), 1);
}

#[test]
fn as_pid_1_it_leaves_no_zombies_and_loses_no_exit_status() {
    let mut pod = pod_with_child(SERVICE.split("verify").next().unwrap());
    let orphans = "while :; do (sleep 0.01 &); sleep 0.02; echo >> orphans; [ ! -e enough ] || exec sleep 600; done";
    let namespace = [
        "unshare",
        "--map-root-user",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ];
    let mut command = wrapped(
        &namespace,
        pod.sidecar_command("exec")
            .args(["--", "sh", "-c", orphans]),
    );
    pod.launch(&mut command);
    pod.apply(generic("g"));
    for code in [7, 0, 9, 0, 42, 0] {
        pod.namespace
            .patch("generics/g", generic("g").set("code", code).0);
        let message = pod.expect_state("g", if code == 0 { "Applied" } else { "Failed" });
        assert!(
            code == 0 || message == format!("set of code exited {code}"),
            "{message}"
        );
    }
    eventually("many orphans", || pod.lines("orphans").len() > 20);
    pod.write("enough", "");
    let children =
        |pid: &str| std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    let init = children(&pod.sidecar().pid().to_string());
    eventually("only the child to be left", || {
        children(init.trim()).split_whitespace().count() == 1
    });
}

#[test]
fn the_program_needs_no_separator_and_keeps_its_own_flags() {
    let mut pod = pod_with_child("");
    pod.script(
        "print",
        "#!/bin/sh\necho \"$LIST $*\" >> ran\nexec sleep 600\n",
    );
    let name = add_namespace(&pod, "a");
    let kubeconfig = format!("-kubeconfig={}", pod.kubeconfig.display());
    let mut command = as_ns_reloader(&pod);
    command.env_remove("KUBECONFIG").arg(kubeconfig);
    command.args([
        "-target-envvar=FIRST",
        "-target-envvar",
        "LIST",
        "-debounce-period",
        "-1s",
    ]);
    command.args([
        "./print",
        "--its-flag",
        "-config",
        "x",
        "--help",
        "--",
        "-v=2",
    ]);

    launch(&mut pod, &mut command);

    pod.await_ran([&format!("{name} --its-flag -config x --help -- -v=2")]);
}

#[test]
fn an_empty_or_bad_variable_means_the_default() {
    let mut pod = pod_with_child("");
    let name = add_namespace(&pod, "a");
    let mut command = as_ns_reloader(&pod);
    command.envs([
        ("RELOADER_TARGET_ENV_KEY", ""),
        ("RELOADER_DEBOUNCE_PERIOD", ""),
        ("RELOADER_SIGKILL_TIMEOUT", "30"),
    ]);

    launch(&mut pod, command.arg("./child"));

    pod.await_ran([&format!("started {name}")]);
    pod.sidecar()
        .expect_log("RELOADER_SIGKILL_TIMEOUT is taken as 5s");
}

#[test]
fn a_stop_that_was_asked_for_exits_0_in_the_place_of_ns_reloader() {
    let with_config: &[&str] = &[
        "--config=config.yaml",
        "--generics=none",
        "--state-dir=state",
        "--",
    ];
    // What comes before the program, what the child does at SIGTERM, and what `exec` exits with.
    let table: [(&[&str], &str, i32); 5] = [
        (&[], "exit 143", 0),
        (&[], "exit 3", 0),
        (&[], "", 0),
        (&["--"], "exit 143", 0),
        (with_config, "exit 143", 143),
    ];
    for (flags, on_sigterm, expected) in table {
        let mut pod = pod_with_child("service: app");
        pod.write("none/.keep", "");
        add_namespace(&pod, "a");
        let child =
            format!("trap '{on_sigterm}' TERM; echo started >> ran; while :; do sleep 0.05; done");
        let mut command = as_ns_reloader(&pod);
        // Only the child that ignores SIGTERM is to be killed.
        let grace = if on_sigterm.is_empty() { "1s" } else { "30s" };
        command.args(["--termination-grace-period", grace]);
        command.args(flags);
        launch(&mut pod, command.args(["sh", "-c", &child]));
        pod.await_ran(["started"]);

        let status = pod.sidecar.as_mut().unwrap().terminate();

        assert_eq!(status.code(), Some(expected), "{flags:?} {on_sigterm}");
    }
}
