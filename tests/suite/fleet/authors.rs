//! `history` and `status` name the right user or none: for undos, for requests to a rollout, and for copies.

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};

use super::{
    helpers::{Controller, assert_contains, documented_rules, run},
    web::WebPod,
};
use crate::support::{
    APP, Finished, Namespace, TestPod, configurator, eventually, eventually_eq, finish,
    released_configurator, rollout,
};

struct User {
    namespace: Namespace,
    kubeconfig: PathBuf,
}

impl User {
    fn operator(namespace: &Namespace, name: &str) -> Self {
        let mut rules = documented_rules("An operator");
        let on_rollouts = json!({"apiGroups": ["rtcfg.dvext.io"], "resources": ["configrollouts"], "verbs": ["*"]});
        rules.as_array_mut().unwrap().push(on_rollouts);
        Self::with_rules(namespace, name, rules)
    }

    fn with_rules(namespace: &Namespace, name: &str, rules: Value) -> Self {
        Self {
            namespace: namespace.clone(),
            kubeconfig: namespace.account(name, rules),
        }
    }

    fn run(&self, line: &str) -> Finished {
        self.run_with(configurator(), line)
    }

    fn run_with(&self, mut program: Command, line: &str) -> Finished {
        program.env("KUBECONFIG", &self.kubeconfig);
        program.args(line.split(' '));
        finish(program.args(["-n", &self.namespace.name]), "")
    }
}

/// The rows with one of these actions, as `ACTION GENERIC BY`. A rollout's Generic goes by its rollout's name.
fn history(namespace: &Namespace, actions: &[&str]) -> Vec<String> {
    let history: Value = run(namespace, "history -o json").ok().parse().unwrap();
    let mut rows = Vec::new();
    for entry in history["entries"].as_array().unwrap() {
        let text = |field: &str| entry[field].as_str().unwrap_or("-");
        let name = text("generic").split('-').next().unwrap();
        let user = text("by").rsplit(':').next().unwrap();
        if actions.contains(&text("action")) {
            rows.push(format!("{} {name} {user}", text("action")));
        }
    }
    rows
}

/// As `kubectl get` prints it, under another name.
fn copy_of(namespace: &Namespace, resource: &str, name: &str) -> String {
    let mut object = namespace.get(resource);
    object["metadata"]["name"] = json!(name);
    object.to_string()
}

#[test]
fn an_undo_names_whoever_ran_unset_and_otherwise_nobody() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let [ann, bob] = ["ann", "bob"].map(|name| User::operator(namespace, name));
    let verbs = ["get", "list", "watch", "update"];
    let rule = json!({"apiGroups": ["", "rtcfg.dvext.io"], "resources": ["*"], "verbs": verbs});
    let eve = User::with_rules(namespace, "eve", json!([rule]));
    pod.expect_service("Ready", "");

    ann.run("set app level=debug trace=true --all --name both")
        .ok();
    bob.run("unset app trace").ok();
    ann.run("unset both").ok();

    ann.run("set app level=debug --all --name kept").ok();
    assert_contains(&eve.run("unset kept").failed(), "cannot delete");
    pod.delete("kept");
    pod.expect_undone("kept");

    let expected = ["Undone both bob", "Undone both ann", "Undone kept -"];
    eventually_eq(|| history(namespace, &["Undone"]), expected);
    assert_contains(&ann.run("history").ok(), "trace true → (original)");
}

#[test]
fn a_copy_is_nobodys_even_on_a_released_sidecar() {
    let mut pod = TestPod::new(APP);
    pod.start_released_sidecar();
    pod.expect_service("Ready", "");
    let namespace = &pod.namespace;
    let ann = User::operator(namespace, "ann");
    let create = |verb, manifest: String| namespace.kubectl(&[verb, "-f", "-"], &manifest).ok();

    ann.run("set app level=debug --all --name new").ok();
    create("create", copy_of(namespace, "generics/new", "copy"));
    let expected = ["new ann", "copy kubectl-create"];
    let first_rows = || {
        let rows = history(namespace, &["Set", "Overridden"]);
        expected.map(|row| rows.iter().any(|found| found.ends_with(row)))
    };
    eventually_eq(first_rows, [true, true]);

    // The release binds no signature to a uid.
    for (priority, name) in ["old", "again"].into_iter().enumerate() {
        let line = format!("set app trace=true --all --name {name} --priority {priority}");
        ann.run_with(released_configurator(), &line).ok();
    }
    create("create", copy_of(namespace, "generics/old", "created"));
    create("apply", copy_of(namespace, "generics/old", "applied"));
    let saved = copy_of(namespace, "generics/again", "again");
    pod.delete("again");
    create("create", saved);

    ann.run("unset --mine").ok();
    let left = namespace.kubectl(&["get", "generics", "-o=jsonpath={..metadata.name}"], "");
    assert_eq!(left.ok(), "again applied copy created");
    let status: Value = ann.run("status -o json").ok().parse().unwrap();
    for generic in status["generics"].as_array().unwrap() {
        assert_eq!(generic["spec"]["setBy"], Value::Null, "{generic}");
    }
}

#[test]
fn history_names_who_promoted_aborted_retried_and_unset_a_rollout() {
    let namespace = Namespace::new();
    let _pods = WebPod::fleet::<1>(&namespace);
    let _controller = Controller::with_rollouts(&namespace);
    let [ann, bob] = ["ann", "bob"].map(|name| User::operator(&namespace, name));
    let step = json!({"pods": 1, "approve": true});
    let spec = json!({
        "selector": {"matchLabels": {}},
        "service": "web",
        "config": {"parameters": {"level": "debug"}},
        "steps": [step, step],
        "bake": "0s",
    });
    let await_phase = |name: &str, phase: &str| {
        let path = format!("configrollouts/{name}");
        eventually_eq(|| namespace.get(&path)["status"]["phase"].take(), phase);
    };
    namespace.apply(rollout("logs", spec));
    await_phase("logs", "AwaitingApproval");

    bob.run("rollout promote logs").ok();
    ann.run("rollout abort logs").ok();
    // The copy has the annotation, and so is aborted too, but not by Ann.
    let copy = copy_of(&namespace, "configrollouts/logs", "copy");
    namespace.kubectl(&["create", "-f", "-"], &copy).ok();
    await_phase("copy", "RolledBack");
    ann.run("rollout retry logs").ok();
    bob.run("unset logs").ok();

    let actions = ["Promoted", "Aborted", "Retried", "Undone"];
    let expected = [
        "Promoted logs bob",
        "Aborted logs ann",
        "Undone logs ann",
        "Aborted copy -",
        "Retried logs ann",
        "Undone logs bob",
    ];
    eventually_eq(|| history(&namespace, &actions), expected);

    // The status of a rollout outlasts its Events.
    eventually("the copy's Event", || !namespace.events("copy").is_empty());
    namespace.kubectl(&["delete", "events", "--all"], "").ok();
    assert_eq!(history(&namespace, &["Aborted"]), ["Aborted copy -"]);
}

#[test]
fn unset_mine_leaves_the_copy_of_a_rollout() {
    let namespace = Namespace::new();
    let _pods = WebPod::fleet::<1>(&namespace);
    let _controller = Controller::with_rollouts(&namespace);
    let ann = User::operator(&namespace, "ann");
    ann.run("set web level=debug --all --name logs --steps 1 --bake 0s")
        .ok();
    let metadata = namespace.get("configrollouts/logs")["metadata"].take();
    let version = format!("{}/1", metadata["uid"].as_str().unwrap());
    let signed = &metadata["annotations"]["rtcfg.dvext.io/signed-version"];
    assert_eq!(*signed, version);
    let copy = copy_of(&namespace, "configrollouts/logs", "copy");
    namespace.kubectl(&["create", "-f", "-"], &copy).ok();

    let output = ann.run("unset --mine").ok();

    assert_contains(&output, "configrollout/logs deleted");
    assert!(!output.contains("configrollout/copy deleted"), "{output}");
}
