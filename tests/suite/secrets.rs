//! A password reaches no report, Event, log or `status`, however it came to the sidecar.

use std::process::Command;

use serde_json::json;

use crate::support::{Folder, Program, TestPod, eventually, finish, generic, wrapped};

const PASSWORD: &str = "s3cr3t p@ss!";

fn start(pod: &mut TestPod, mut command: Command) {
    pod.launch(command.arg("-v=2"));
    pod.sidecar().expect_log(" ready\n");
}

/// Waits for an Event with these words and for the report of the same outcome, and then looks everywhere that people can read.
#[track_caller]
fn expect_no_leak(pod: &TestPod, words: &str) {
    let events = || {
        pod.namespace
            .kubectl(&["get", "events", "-o=json"], "")
            .ok()
    };
    eventually("the Event", || events().contains(words));
    eventually("the report", || {
        let state = &pod.entry("g")["state"];
        state.is_string() && state != "Waiting"
    });
    let mut status = pod.configurator();
    status.args(["status", "g", "--namespace", &pod.namespace.name]);
    let status = finish(status.env("KUBECONFIG", &pod.kubeconfig), "").stdout;
    assert!(status.contains(&pod.name), "{status}");

    for text in [
        pod.report().to_string(),
        events(),
        pod.sidecar().log(),
        status,
    ] {
        assert!(!text.contains("s3cr3t"), "{text}");
    }
}

#[test]
fn a_variable_is_not_shown_by_an_error_or_by_a_commands_output() {
    let table = [
        (
            "DB_PASSWORD",
            "login {{ env.DB_PASSWORD }}",
            "is not plain text",
        ),
        (
            "DB_PASSWORD",
            "echo refused $DB_PASSWORD; false",
            "refused ***",
        ),
        (
            "LICENSE",
            "[sh, -c, 'echo refused $0; false', '{{ env.LICENSE }}']",
            "refused ${LICENSE}",
        ),
        ("UNNAMED", "env | grep ^UNN; false", "UNNAMED=${UNNAMED}"),
    ];
    for (variable, action, words) in table {
        let config = format!(
            "service: app\nparameters:\n  trace:\n    disable: 'true'\n    enable: {action}"
        );
        let mut pod = TestPod::new(&config);
        let mut command = pod.sidecar_command("run");
        command.env(variable, PASSWORD);
        start(&mut pod, command);

        pod.apply(generic("g").set("trace", "true"));

        expect_no_leak(&pod, words);
    }
}

#[test]
fn a_local_path_is_not_shown_by_the_check_of_a_file_that_is_made_of_it() {
    let mut pod = TestPod::new(
        "service: app
parameters: {level: {type: string, default: warn}}
sources: {db: {path: db}}
files: [{path: out/conf, template: '{{ parameters.level }} {{ sources.db.data.login }}'}]
check: '! grep bad out/conf'",
    );
    pod.write("db/login", PASSWORD);
    let command = pod.sidecar_command("run");
    start(&mut pod, command);

    pod.apply(generic("g").set("level", "bad"));

    expect_no_leak(&pod, "bad ***");
}

#[test]
fn a_mounted_secret_that_the_config_never_names_is_not_shown() {
    let mut pod =
        TestPod::new("service: app\nparameters: {trace: {enable: ./login, disable: 'true'}}");
    pod.script(
        "login",
        "#!/bin/sh\necho refused $(cat volume/login); false",
    );
    pod.write("login-text", PASSWORD);
    let mount_as_the_kubelet_does = r#"
        mkdir volume && mount -t tmpfs tmpfs volume && mkdir volume/..1 && cp login-text volume/..1/login
        ln -s ..1 volume/..data && ln -s ..data/login volume/login && exec "$@""#;
    let words = [
        "unshare",
        "-rm",
        "sh",
        "-ec",
        mount_as_the_kubelet_does,
        "sh",
    ];
    let command = wrapped(&words, &pod.sidecar_command("run"));
    start(&mut pod, command);

    pod.apply(generic("g").set("trace", "true"));

    expect_no_leak(&pod, "refused ***");
}

#[test]
fn a_copy_in_memory_is_secret_only_if_its_base_is() {
    let table = [
        (
            "kubernetes.io~configmap",
            "site-7.example",
            "site-7.example",
        ),
        ("kubernetes.io~secret", PASSWORD, "***"),
    ];
    for (volume, content, shown) in table {
        let mut pod =
            TestPod::new("service: app\nparameters: {trace: {enable: ./show, disable: 'true'}}");
        pod.script("show", "#!/bin/sh\necho refused $(cat copy/text); false");
        pod.write(&format!("{volume}/..1/text"), content);
        let mount_as_the_kubelet_does = format!(
            r#"mkdir base copy; mount --bind {volume} base; mount -t tmpfs tmpfs copy
            ln -s ..1 base/..data; ln -s ..data/text base/text; exec "$@""#
        );
        let script = mount_as_the_kubelet_does.as_str();
        let mut sidecar = pod.sidecar_command("run");
        sidecar.arg(format!("--copy=base={}", pod.path("copy").display()));
        let command = wrapped(&["unshare", "-rm", "sh", "-ec", script, "sh"], &sidecar);
        start(&mut pod, command);

        pod.apply(generic("g").set("trace", "true"));

        expect_no_leak(&pod, &format!("refused {shown}"));
    }
}

#[test]
fn a_password_file_and_a_password_that_only_a_command_remembers_are_not_shown() {
    for login in ["given_password", "recall password"] {
        let mut pod = TestPod::new("");
        let file = pod.path("login");
        let enable = format!("echo refused $({login}); false");
        let config = json!({
            "service": "app",
            "functions": ["app.sh", "passwords.sh"],
            "env": {"WITH_PASSWORD_FILE": file},
            "parameters": {"trace": {"default": false, "enable": enable, "disable": "true"}},
        });
        pod.write("config.yaml", config.to_string());
        if login == "given_password" {
            pod.write("login", PASSWORD);
        } else {
            pod.remember("app", "password", PASSWORD);
        }
        let command = pod.sidecar_command("run");
        start(&mut pod, command);

        pod.apply(generic("g").set("trace", "true"));

        expect_no_leak(&pod, "refused ***");
    }
}

#[test]
fn an_original_value_that_is_a_password_is_not_shown() {
    let mut pod = TestPod::new(
        "service: app\nparameters: {login: {type: string, get: printenv DB_PASSWORD, set: [./act, '{{ value }}'], effective: echo guest}}",
    );
    let mut command = pod.sidecar_command("run");
    command.env("DB_PASSWORD", PASSWORD);
    start(&mut pod, command);

    pod.apply(generic("g").set("login", "guest"));

    expect_no_leak(&pod, "→ guest");
}

#[test]
fn the_apps_own_variable_and_a_password_in_an_edited_file_are_not_shown() {
    for action in [
        "xargs -0n1 < /proc/$CONFIGURATOR_PID/environ | sed -n s/^DB_PASSWORD=//p",
        "cut -c 12- app.conf",
    ] {
        let mut pod = TestPod::new("");
        let marker = pod.path("app").display().to_string();
        let config = format!(
            "service: app
process: {{name: '^tail$', cmdline: '{marker}'}}
parameters:
  trace: {{default: false, enable: 'echo refused $({action}); false', disable: 'true'}}
  level: {{type: string, edit: {{path: app.conf, format: redis, key: loglevel}}}}"
        );
        pod.write("config.yaml", config);
        pod.write("app", "");
        pod.write("app.conf", "masterauth s3cr3t-in-file\n");
        let _app = Program::start(
            pod.command("tail")
                .args(["-f", &marker])
                .env("DB_PASSWORD", PASSWORD),
        );
        let command = pod.sidecar_command("run");
        start(&mut pod, command);

        pod.apply(generic("g").set("trace", "true"));

        expect_no_leak(&pod, "refused ***");
    }
}

#[test]
fn another_services_secret_source_is_not_shown() {
    let mut pod = TestPod::new("");
    pod.namespace.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"login": PASSWORD},
    }));
    pod.write(
        "config.yaml",
        "service: writer
sources: {db: {kind: Secret, name: db}}
files: [{path: login, template: '{{ sources.db.data.login }}'}]
---
service: app
parameters: {trace: {default: false, enable: 'echo refused $(cat login); false', disable: 'true'}}",
    );
    let command = pod.sidecar_command("run");
    start(&mut pod, command);

    pod.apply(generic("g").set("trace", "true"));

    expect_no_leak(&pod, "refused ***");
}

#[test]
fn plan_shows_no_password() {
    let folder = Folder::new();
    folder.write(
        "config.yaml",
        "service: app\nfiles: [{path: conf, template: 'login {{ env.DB_PASSWORD }}'}]",
    );
    folder.write("generics/g.yaml", generic("g").to_string());
    let mut plan = folder.configurator();
    plan.args(["plan", "--config=config.yaml", "--generics=generics"]);

    let output = finish(plan.env("DB_PASSWORD", PASSWORD), "").ok();

    assert!(output.contains("+login ***"), "{output}");
}
