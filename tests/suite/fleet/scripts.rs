//! A script that was written against the last release reads the same on stdout, and gets the same exit codes.

use std::process::Command;

use regex::Regex;
use serde_json::json;

use super::{helpers::create_generic, web::WebPod};
use crate::support::{Namespace, configurator, finish, released_configurator};

/// It meets a Generic of another's, a pod without a sidecar, and a Generic that is named like the service.
const SCRIPT: [&str; 13] = [
    "set web level=debug -l app=web --name theirs",
    "set web level=info -l app=web --priority 1",
    "set web level=info -l app=web --priority 1",
    "set web level=debug --all --name web --for 1h",
    "set web level=debug --pod bare",
    "set web level=debug",
    "set web level --all",
    "unset web level",
    "unset web theirs",
    "unset web",
    "unset --service web",
    "unset --service web",
    "unset --all",
];

fn transcript(program: fn() -> Command) -> String {
    let namespace = Namespace::new();
    let [_pod] = WebPod::fleet(&namespace);
    namespace.create_pod("bare", json!({"app": "web"}));
    create_generic(&namespace, "theirs", "info");

    let mut transcript = String::new();
    for line in SCRIPT {
        let mut command = program();
        command.env("KUBECONFIG", namespace.cluster.kubeconfig());
        command.args(line.split(' ')).args(["-n", &namespace.name]);
        let finished = finish(&mut command, "");
        transcript += &format!("$ {line}\n{}exit {:?}\n", finished.stdout, finished.code);
    }

    // A pod gets a line for Waiting only if it is slow.
    let varying = Regex::new(r"\d{4}-\S+Z|in [\d.]+m?s|test-\d+-\d+|.* Waiting .*\n").unwrap();
    varying.replace_all(&transcript, "").into_owned()
}

#[test]
fn a_script_sees_what_it_saw_with_the_last_release() {
    let released = transcript(released_configurator);
    let current = transcript(configurator);
    assert!(released.contains("Undone on 1 pod"), "{released}");
    assert!(
        current == released,
        "now:\n{current}\nreleased:\n{released}"
    );
}
