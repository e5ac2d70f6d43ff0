//! Completion: keys are typed into real interactive shells, and the test reads what the line has become.

use std::{env, path::PathBuf, process::Command};

use serde_json::json;

use crate::support::{TestPod, configurator, finish, generic, released_configurator, rollout};

const CONFIG: &str = r#"
service: app
parameters:
  trace: {enable: ./act enable, disable: ./act disable}
  level: {type: enum, values: [debug, info, warn], default: warn, set: './act set {{ value }}'}
  drain.*: {enable: ./act enable, disable: ./act disable}
  greeting: {type: enum, values: ['hello, world', hi], default: hi, set: './act set "$CONFIGURATOR_VALUE"'}
"#;

/// `configurator` in the shell's `PATH`. It passes on a shell's questions, and notes any other command line in `lines`.
const RECORDER: &str = r#"#!/bin/sh
[ "$1" != __complete ] || exec "$REAL" "$@"
echo "$*" >> lines
"#;

/// Types each line into `shell`, on a terminal, after it has loaded `script`. Gives the command lines that then ran.
fn type_into(shell: &str, script: &str, pod: &TestPod, lines: &[String]) -> Vec<String> {
    pod.write("script", script);
    pod.write("lines", "");
    pod.script("bin/configurator", RECORDER);
    let mut keys = "source ./script\n".to_owned();
    for line in lines {
        keys += &format!("configurator {line}\n");
    }
    keys += "exit\n";

    let mut terminal = pod.command("timeout");
    let path = format!(
        "{}:{}",
        pod.path("bin").display(),
        env::var("PATH").unwrap()
    );
    terminal
        .args(["60", "script", "--quiet", "--command", shell, "/dev/null"])
        .env("PATH", path)
        .env("HOME", pod.root())
        .env("TERM", "dumb")
        .env("REAL", PathBuf::from(configurator().get_program()))
        .env("KUBECONFIG", &pod.kubeconfig);
    finish(&mut terminal, &keys).ok();
    pod.lines("lines")
}

fn script_of(mut program: Command, shell: &str) -> String {
    finish(program.args(["completions", shell]), "").ok()
}

#[test]
fn bash_completes_from_the_cluster_and_as_the_release_did() {
    let pod = TestPod::start(CONFIG);
    pod.apply(generic("loud").set("level", "debug"));
    pod.expect_state("loud", "Applied");
    let selector = json!({"app": "web"});
    let template = json!({"metadata": {"labels": selector}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let spec = json!({"selector": {"matchLabels": selector}, "template": template});
    pod.namespace.create(
        "deployments",
        json!({"metadata": {"name": "shop"}, "spec": spec}),
    );
    let steps = json!([{"pods": 1}]);
    let spec = json!({"selector": {"matchLabels": selector}, "service": "app", "steps": steps});
    pod.namespace
        .create("configrollouts", rollout("tuning", spec));

    let as_released = [
        ("kno\t", "knobs"),
        ("status --all-n\t", "status --all-namespaces"),
        ("knobs -o j\t", "knobs -o json"),
        ("check config.y\t", "check config.yaml"),
    ];
    let from_the_cluster = [
        (
            "set -n NS \tl\td\ttr\tt\t",
            "set -n NS app level=debug trace=true",
        ),
        (
            "set -n NS app dr\tweb-3=f\t",
            "set -n NS app drain.web-3=false",
        ),
        ("set -n NS app greeting=h\t", "set -n NS app greeting=hi"),
        (
            "set --namespace=NS app de\t\t",
            "set --namespace=NS app deployment/shop",
        ),
        ("set -n NS app --pod=a,\t", "set -n NS app --pod=a,web-0"),
        (
            "get -n NS \tl\tde\t\t",
            "get -n NS app level deployment/shop",
        ),
        ("unset -n NS a\t\t", "unset -n NS app level"),
        ("unset -n NS t\t", "unset -n NS tuning"),
        ("status -n NS l\t", "status -n NS loud"),
        ("status -n NS t\t", "status -n NS tuning"),
        ("extend -n NS l\t", "extend -n NS loud"),
        ("extend -n NS t\t", "extend -n NS tuning"),
        ("knobs -n NS \t", "knobs -n NS app"),
        ("doctor -n NS w\t", "doctor -n NS web-0"),
        (
            "status --kubeconfig nosuch lo\t",
            "status --kubeconfig nosuch lo",
        ),
    ];
    let expect = |script: &str, table: &[(&str, &str)]| {
        let fill = |text: &str| text.replace("NS", &pod.namespace.name);
        let (typed, expected): (Vec<_>, Vec<_>) = table
            .iter()
            .map(|(typed, line)| (fill(typed), fill(line)))
            .unzip();
        assert_eq!(type_into("bash --norc -i", script, &pod, &typed), expected);
    };

    expect(&script_of(released_configurator(), "bash"), &as_released);
    let script = script_of(configurator(), "bash");
    expect(&script, &[&as_released[..], &from_the_cluster].concat());
}
