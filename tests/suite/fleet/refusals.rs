//! What the operator's commands make of mistakes, a missing cluster, and other people.

use std::{env, os::unix::fs::symlink};

use serde_json::{Value, json};

use super::helpers::{
    assert_contains, assert_row, command, create_generic, create_scripted_pod, patch_report,
    report_as, run,
};
use crate::support::{Cluster, Fault, Namespace, Program, Relay, configurator, eventually, finish};

const COMMANDS: [&str; 4] = [
    "set web level=debug --all",
    "unset --all",
    "status",
    "knobs",
];

#[test]
fn a_mistake_changes_nothing_and_is_told_what_to_write() {
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    create_generic(&namespace, "debug", "debug");
    namespace.patch("generics/debug", json!({"spec": {"service": "db"}}));
    let before = namespace.get("generics")["items"].take();
    let table = [
        ("set web level=debug", 2, "--all"),
        (
            "set web level=debug --selector=",
            2,
            "for every pod use --all",
        ),
        (
            "set web level=debug --all --pod web-0",
            2,
            "cannot be used with",
        ),
        ("set web level --all", 2, "NAME=VALUE"),
        ("set web level=debug --all --for 2w", 2, "such as 30s"),
        ("set web level=debug --all --name ../x", 2, "is not a name"),
        ("set web level=debug level=info --all", 1, "given twice"),
        ("set wbe level=debug --all", 1, "did you mean `web`?"),
        ("set web levle=debug --all", 1, "did you mean `level`?"),
        ("set web level=loud --all", 1, "one of debug, info"),
        (
            "set web level=debug -l app=wbe",
            1,
            "did you mean `app=web`?",
        ),
        (
            "set web level=debug --all --name debug",
            1,
            "exists for the service db",
        ),
        ("unset", 2, "--all"),
        ("unset debug debgu", 1, "did you mean `debug`?"),
        ("unset --service wbe", 1, "did you mean `web`?"),
        ("status debgu", 1, "did you mean `debug`?"),
        ("knobs wbe", 1, "did you mean `web`?"),
    ];
    for (line, code, words) in table {
        let finished = run(&namespace, line);
        assert_eq!(finished.code, Some(code), "{line}: {finished:?}");
        assert!(finished.stderr.contains(words), "{line}: {finished:?}");
    }
    assert_eq!(namespace.get("generics")["items"], before);
}

#[test]
fn with_no_cluster_each_command_says_what_to_do() {
    let relay = Relay::start(&Cluster::shared());
    relay.set(Fault::Unreachable);
    for line in COMMANDS {
        let mut command = configurator();
        command.args(line.split(' '));
        let no_kubeconfig = finish(&mut command, "").failed();
        assert_contains(&no_kubeconfig, "pass --kubeconfig or set KUBECONFIG");

        command.arg("--kubeconfig").arg(relay.kubeconfig());
        let unreachable = finish(&mut command, "").failed();
        assert_contains(&unreachable, "check its address");
    }
}

#[test]
fn with_no_crd_or_one_that_would_drop_a_field_each_command_says_what_to_do() {
    const REMEDY: &str = "run `configurator crd | kubectl apply -f -`";
    let namespace = Cluster::private().namespace();
    for line in COMMANDS {
        let refusal = run(&namespace, line).failed();
        assert!(refusal.contains(REMEDY), "{line}: {refusal}");
    }

    let crds = finish(configurator().arg("crd"), "").ok();
    namespace.apply(crds.replace("podNames:", "otherNames:"));
    eventually("the CRDs to be served", || {
        run(&namespace, "status").code == Some(0)
    });
    create_scripted_pod(&namespace, "web-0");
    let refusal = run(&namespace, "set web level=debug --pod web-0").failed();
    assert_contains(&refusal, REMEDY);
    assert_eq!(namespace.get("generics")["items"], json!([]));
}

#[test]
fn set_stops_waiting_when_someone_else_changes_or_deletes_its_generic() {
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    let edit = json!({"spec": {"priority": 5}});
    for (method, body, words) in [
        ("PATCH", edit, "has changed debug"),
        ("DELETE", Value::Null, "has deleted debug"),
    ] {
        let line = "set web level=debug --all --name debug";
        let mut set = Program::start(&mut command(&namespace, line));
        set.expect_log("generic/debug");

        let path = namespace.path("generics/debug");
        namespace.cluster.call(method, &path, &body).unwrap();

        assert_eq!(set.wait().code(), Some(1), "{}", set.log());
        assert_contains(&set.log(), words);
    }
}

#[test]
fn a_report_cannot_send_commands_to_the_terminal() {
    const HOSTILE: &str = "x\x1b[2J\u{9b}\r\x07";
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    let set_without_waiting = "set web level=debug --all --name debug --timeout 0s";
    run(&namespace, set_without_waiting).failed();
    let generic = namespace.get("generics/debug");
    report_as(&namespace, "web-0", &generic, "Failed", HOSTILE);
    let service = json!({
        "name": "web", "state": "Failed", "message": HOSTILE,
        "parameters": [{"name": "level", "type": "enum", "values": ["debug", HOSTILE], "description": HOSTILE}],
        "inEffect": [{"name": HOSTILE, "value": HOSTILE, "generic": "debug", "since": "2027-01-05T10:00:00Z"}],
    });
    patch_report(&namespace, "web-0", json!({"services": [service]}));

    for line in [
        "set web level=debug --all --name debug",
        "set web level=loud --all",
        "status",
        "status debug",
        "status -o json",
        "knobs",
        "knobs -o json",
        "unset debug --timeout 0s",
    ] {
        let finished = run(&namespace, line);
        let output = finished.stdout + &finished.stderr;
        assert!(output.contains("[2J"), "{line}: {output:?}");
        assert!(
            !output.contains(|c: char| c.is_control() && c != '\n'),
            "{line}: {output:?}"
        );
    }
}

#[test]
fn through_a_link_it_is_a_kubectl_plugin() {
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    let plugins = tempfile::tempdir().unwrap();
    let link = plugins.path().join("kubectl-configurator");
    symlink(configurator().get_program(), link).unwrap();
    let path = format!("{}:{}", plugins.path().display(), env::var("PATH").unwrap());
    let run_plugin = |line: &str| {
        let mut kubectl = namespace.cluster.kubectl_command();
        kubectl.env("PATH", &path);
        finish(kubectl.arg("configurator").args(line.split(' ')), "")
    };
    let name = &namespace.name;

    let knobs = run_plugin("knobs web -A").ok();
    // The later columns depend on what other tests' pods offer.
    assert_row(&knobs, &format!("{name} web level debug|info -"));

    let set = format!("set web level=info --all --name g --timeout 0s -n {name}");
    let refusal = run_plugin(&set).failed();
    assert_contains(&refusal, &format!("kubectl configurator unset g -n {name}"));
}
