//! The way from an incident to Git: `export`, and what is said when the owner's config changes under a Generic.

use serde_json::{Value, json};

use super::helpers::{assert_contains, command, run};
use crate::support::{TestPod, eventually, finish, rollout};

#[test]
fn an_exported_manifest_takes_over_with_the_same_values_and_no_undo() {
    let pod = TestPod::start(
        "
service: web
parameters:
  'n': {type: string, default: x, set: 'echo {{ value }} >> changes'}
  text.*: {type: string, pattern: '(?s).*', set: 'true', unset: 'true'}
  brief: {default: false, enable: 'true', disable: 'true', maxTTL: 1h}
",
    );
    pod.expect_service("Ready", "");
    let namespace = &pod.namespace;
    let values = "n=on text.a=0755 text.b=1.10 text.c=~ text.d=a:\n#b\n text.e= text.f=1e3";
    let line = format!("set web {values} --all --name fix --for 1h --reason INC-42");
    run(namespace, &line).ok();

    let export = run(namespace, "export fix");
    assert_contains(&export.stderr, "run: configurator unset fix");
    assert!(!export.stderr.contains("warning"), "{}", export.stderr);
    let manifest = export.ok();
    namespace.kubectl(&["apply", "-f", "-"], &manifest).ok();
    pod.expect_state("fix-permanent", "Applied");
    let (live, exported) = (
        namespace.get("generics/fix"),
        namespace.get("generics/fix-permanent"),
    );
    assert_eq!(
        exported["spec"],
        json!({"service": "web", "priority": -200, "config": live["spec"]["config"]})
    );

    assert_contains(&run(namespace, "unset --mine").ok(), "generic/fix deleted");
    let status = run(namespace, "status -o json").ok();
    let generics = serde_json::from_str::<Value>(&status).unwrap()["generics"].take();
    assert_eq!(generics[0]["name"], "fix-permanent");
    assert_eq!(generics[0]["spec"]["setBy"], Value::Null);
    assert_eq!(generics[0]["spec"]["reason"], "INC-42");
    assert!(pod.lines("changes").iter().all(|value| value == "on"));

    run(namespace, "set web brief=true --pod web-0 --name unfit").ok();
    let warnings = run(namespace, "export unfit").stderr;
    assert_contains(&warnings, "brief has a maxTTL of 1h");
    assert_contains(&warnings, "it selects pods by name");
    let refusal = run(namespace, "export unfit --diff").failed();
    assert_contains(&refusal, "edits no key");

    let spec = json!({
        "service": "web",
        "selector": {"matchLabels": {"app": "web"}},
        "config": {"parameters": {"text.g": "1"}},
        "steps": [{"pods": 1}],
    });
    namespace.apply(rollout("staged", spec));
    let export = run(namespace, "export staged");
    assert_contains(&export.stderr, "the rollout is not Complete");
    namespace.apply(export.ok());
    pod.expect_state("staged-permanent", "Applied");
}

#[test]
fn the_diff_of_an_edited_key_applies_and_the_generic_is_then_no_longer_needed() {
    const OWNERS: &str = "[db]\npassword = swordfish\npool = 20\nport = 1\n";
    let mut pod = TestPod::new(
        "
service: web
parameters:
  pool: {type: integer, edit: {from: base.ini, path: app.ini, format: ini, key: db.pool}}
  queue: {type: integer, edit: {from: base.ini, path: app.ini, format: ini, key: db.queue}}
",
    );
    pod.write("base.ini", OWNERS);
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    let namespace = &pod.namespace;
    run(namespace, "set web pool=50 queue=5 --all --name fix").ok();

    let export = run(namespace, "export fix");
    assert_contains(&export.stderr, "-pool = 20\n+pool = 50\n");
    assert!(export.ok().starts_with("apiVersion"));
    assert!(!pod.report().to_string().contains("swordfish"));

    let patched_by = |export: &str, git_apply: &[&str]| {
        pod.write("checkout/base.ini", OWNERS);
        let checkout = pod.path("checkout");
        let diff = finish(command(namespace, export).current_dir(&checkout), "").ok();
        let mut git = pod.command("git");
        git.current_dir(&checkout).arg("apply").args(git_apply);
        finish(git.env("GIT_CEILING_DIRECTORIES", pod.root()), &diff).ok();
        pod.read("checkout/base.ini")
    };
    let edited = pod.read("app.ini");
    assert_eq!(patched_by("export fix --diff", &["--unidiff-zero"]), edited);
    assert_eq!(patched_by("export fix --file base.ini", &[]), edited);
    let by_full_path = format!(
        "export fix --file {}",
        pod.path("checkout/base.ini").display()
    );
    assert_eq!(patched_by(&by_full_path, &[]), edited);

    let expect_note = |in_status: &str, in_get: &str| {
        eventually(in_status, || {
            run(namespace, "status").ok().contains(in_status)
        });
        eventually(in_get, || run(namespace, "get web").ok().contains(in_get));
    };
    pod.write("base.ini", OWNERS.replace("20", "30"));
    let hides = "hides the owner's new value \"30\"";
    expect_note(&format!("pool {hides}"), hides);
    pod.write("base.ini", edited);
    expect_note("the Generic is no longer needed", "is no longer needed");
}
