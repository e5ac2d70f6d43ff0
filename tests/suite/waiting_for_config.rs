//! `run --wait-for-config`: what keeps a sidecar from working does not keep its pod from starting.

use serde_json::json;

use crate::support::{
    APP, TestPod, eventually, eventually_eq, finish, generic, released_configurator,
};

const WITH_FILE: &str = "
service: app
parameters:
  level: {type: enum, values: [debug, warn], default: warn}
files:
  - {path: level.conf, template: '{{ parameters.level }}'}
";

/// Starts a sidecar whose config is the folder `conf`, and waits until its startup probe would pass.
fn start_waiting(pod: &mut TestPod, flags: &[&str]) {
    let mut command = pod.configurator();
    command
        .args(["run", "--wait-for-config", "--config=conf"])
        .args(["--state-dir=state", "--listen=127.0.0.1:0"])
        .args(flags)
        .env("POD_NAME", &pod.name)
        .env("POD_NAMESPACE", &pod.namespace.name)
        .env("HOME", pod.root())
        .env("KUBECONFIG", &pod.kubeconfig);
    pod.launch(&mut command);
    eventually_eq(|| pod.page("/readyz").0, 200);
}

#[test]
fn a_missing_or_broken_config_is_reported_and_taken_up_when_it_comes() {
    let mut pod = TestPod::new("service: [");
    let refusal = finish(&mut pod.sidecar_command("run"), "").failed();
    assert!(refusal.contains("config.yaml:1"), "{refusal}");

    pod.apply(generic("g").set("trace", true));
    start_waiting(&mut pod, &[]);
    let absent = "waiting for a config: conf: No such file or directory (os error 2)";
    assert_eq!(pod.page("/readyz").1, format!("ok\n{absent}\n"));
    assert_eq!(pod.page("/livez").0, 200);
    pod.sidecar().expect_log(absent);
    pod.expect_service("Failed", absent);
    let event = ("InvalidConfig".to_owned(), absent.to_owned());
    eventually_eq(|| pod.namespace.events("web-0"), [event]);

    pod.write("conf/..data", "");
    pod.expect_service("Failed", "the folder has no *.yaml or *.yml file");
    pod.write("conf/app.yaml", "service: app\nrelaod: x");
    pod.expect_service("Failed", "conf/app.yaml:2: unknown key `relaod`");
    let mut status = released_configurator();
    status.args(["status", "-n", &pod.namespace.name]);
    let shown = finish(status.env("KUBECONFIG", &pod.kubeconfig), "").ok();
    assert!(shown.contains("(no config)"), "{shown}");
    assert!(shown.contains("unknown key `relaod`"), "{shown}");

    pod.write("conf/app.yaml", APP);
    pod.expect_state("g", "Applied");
    pod.expect_ran(["enable", "reload"]);
    assert_eq!(pod.report()["services"].as_array().unwrap().len(), 1);
    assert_eq!(pod.page("/readyz").1, "ok\n");
}

#[test]
fn a_restart_without_a_config_goes_on_with_the_journal() {
    let mut pod = TestPod::start(APP);
    pod.apply(generic("kept").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    pod.apply(generic("gone").set("level", "debug"));
    pod.expect_ran(["set debug", "reload"]);

    pod.kill_sidecar();
    start_waiting(&mut pod, &[]);
    pod.expect_service("Failed", "so the old one stays");
    pod.expect_ran([]);
    pod.delete("gone");
    pod.expect_ran(["set warn", "reload"]);

    pod.write("conf/app.yaml", APP);
    pod.expect_service("Ready", "");
    pod.expect_ran([]);
    pod.delete("kept");
    pod.expect_ran(["disable", "reload"]);
}

#[test]
fn without_a_token_or_rights_the_pod_starts_on_defaults() {
    let mut pod = TestPod::new("");
    pod.write("conf/app.yaml", WITH_FILE);
    pod.apply(generic("g").set("level", "debug"));

    pod.kubeconfig = "".into();
    start_waiting(&mut pod, &["--sync-timeout=1h"]);
    assert_eq!(pod.read("level.conf"), "warn");
    eventually("/readyz to name the token", || {
        let (_status, page) = pod.page("/readyz");
        page.contains("mount the service account's token")
    });

    pod.kubeconfig = pod.namespace.account("sidecar", json!([]));
    start_waiting(&mut pod, &["--sync-timeout=100ms"]);
    eventually("/readyz to name the rule", || {
        pod.page("/readyz").1.contains("grant the rule")
    });
    let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
    pod.namespace.account("sidecar", everything);
    pod.expect_file("level.conf", "debug");
}
