//! A controller with the rights that the docs give it, and a ConfigRollout named `tuning`.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::{
    fleet::helpers,
    support::{Namespace, Program, configurator, eventually_eq, get, rollout},
};

pub const ROLLOUT: &str = "configrollouts/tuning";

/// The rules that the docs give a controller that runs rollouts.
pub fn documented_rules() -> Vec<Value> {
    let mut rules = Vec::new();
    for title in [
        "The controller",
        "The controller's Lease",
        "To run rollouts",
    ] {
        let documented = helpers::documented_rules(title);
        rules.extend(documented.as_array().unwrap().clone());
    }
    rules
}

pub fn documented_account(namespace: &Namespace) -> PathBuf {
    namespace.account("controller", json!(documented_rules()))
}

pub fn start_controller(namespace: &Namespace, kubeconfig: &Path, flags: &[&str]) -> Program {
    launch_controller(configurator(), namespace, kubeconfig, flags)
}

pub fn launch_controller(
    mut command: Command,
    namespace: &Namespace,
    kubeconfig: &Path,
    flags: &[&str],
) -> Program {
    command.args(["controller", "--rollouts", "--listen=127.0.0.1:0"]);
    command.args(["--namespace", &namespace.name]).args(flags);
    command.env("KUBECONFIG", kubeconfig);
    command.env("POD_NAMESPACE", &namespace.name);
    Program::start(&mut command)
}

pub fn page(controller: &Program, path: &str) -> (u16, String) {
    get(controller.port_after("listening on 127.0.0.1:"), path).unwrap()
}

/// It sets the `level` of the service `app` on one pod and then on all, with no bake, unless `spec` says otherwise.
pub fn manifest(name: &str, spec: Value) -> Value {
    let usual = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "service": "app",
        "config": level("info"),
        "steps": [{"pods": 1}],
        "bake": "0s",
    });
    let mut manifest = rollout(name, usual);
    for (key, value) in spec.as_object().unwrap() {
        manifest["spec"][key] = value.clone();
    }
    manifest
}

pub fn level(value: &str) -> Value {
    json!({"parameters": {"level": value}})
}

pub fn edit(namespace: &Namespace, spec: Value) {
    namespace.patch(ROLLOUT, json!({"spec": spec}));
}

/// Promotes, aborts or retries, as the docs say to do it by hand.
pub fn request(namespace: &Namespace, verb: &str) {
    let rollout = namespace.get(ROLLOUT);
    let revision = rollout["status"]["revision"].as_str().unwrap();
    let version = rollout["metadata"]["resourceVersion"].as_str().unwrap();
    let annotations = json!({format!("rtcfg.dvext.io/{verb}"): format!("{revision}/{version}")});
    namespace.patch(ROLLOUT, json!({"metadata": {"annotations": annotations}}));
}

/// Waits until the status is of the current generation and reads like `Held Conflict 0/3`, and gives it.
#[track_caller]
pub fn expect_status(namespace: &Namespace, resource: &str, expected: &str) -> Value {
    let mut status = Value::Null;
    // On a mismatch it gives the whole status, which a failed test then shows.
    let summary_or_status = || {
        let mut rollout = namespace.get(resource);
        status = rollout["status"].take();
        let words = ["phase", "reason", "progress"].map(|key| status[key].as_str().unwrap_or("-"));
        let is_current = status["observedGeneration"] == rollout["metadata"]["generation"];
        if is_current && words.join(" ") == expected {
            expected.to_owned()
        } else {
            status.to_string()
        }
    };
    eventually_eq(summary_or_status, expected);
    status
}

#[track_caller]
pub fn assert_says(status: &Value, words: &str) {
    let message = status["message"].as_str().unwrap();
    assert!(message.contains(words), "no {words:?} in {message:?}");
}

pub fn generics(namespace: &Namespace) -> Vec<Value> {
    namespace.get("generics")["items"]
        .as_array()
        .unwrap()
        .clone()
}
