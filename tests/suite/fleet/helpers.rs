//! Runs the operator's commands and the controller, and makes the objects that they read.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{
    Finished, Namespace, Program, configurator, eventually_eq, finish, generic, get,
};

/// An operator's command, with its words split at spaces.
pub fn command(namespace: &Namespace, line: &str) -> Command {
    let mut command = configurator();
    command.env("KUBECONFIG", namespace.cluster.kubeconfig());
    command.args(line.split(' ')).args(["-n", &namespace.name]);
    command
}

pub fn run(namespace: &Namespace, line: &str) -> Finished {
    finish(&mut command(namespace, line), "")
}

/// Asserts that a line of `table` begins with these cells, however they are spaced.
#[track_caller]
pub fn assert_row(table: &str, cells: &str) {
    let begins_with_cells = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().collect();
        words.join(" ").starts_with(cells)
    };
    assert!(
        table.lines().any(begins_with_cells),
        "no row {cells:?} in:\n{table}"
    );
}

#[track_caller]
pub fn assert_contains(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}

pub struct Controller {
    pub program: Program,
    port: u16,
}

impl Controller {
    pub fn start(namespace: &Namespace) -> Self {
        Self::start_with(namespace, &namespace.cluster.kubeconfig())
    }

    pub fn start_with(namespace: &Namespace, kubeconfig: &Path) -> Self {
        Self::launch(namespace, kubeconfig, &[])
    }

    pub fn with_rollouts(namespace: &Namespace) -> Self {
        let controller = Self::launch(namespace, &namespace.cluster.kubeconfig(), &["--rollouts"]);
        // `set --steps` does not wait long for one.
        eventually_eq(|| controller.page("/readyz").0, 200);
        controller
    }

    pub fn launch(namespace: &Namespace, kubeconfig: &Path, flags: &[&str]) -> Self {
        let mut command = configurator();
        command
            .args(["controller", "--listen=127.0.0.1:0"])
            .args(flags);
        command.args(["--namespace", &namespace.name]);
        command.env("KUBECONFIG", kubeconfig);
        command.env("POD_NAMESPACE", &namespace.name);
        let program = Program::start(&mut command);
        let port = program.port_after("listening on 127.0.0.1:");
        Self { program, port }
    }

    /// The status and the body of a page of its `--listen`.
    pub fn page(&self, path: &str) -> (u16, String) {
        get(self.port, path).unwrap()
    }

    /// The sum of the series whose names begin with `configurator_` and then `name`.
    pub fn metric(&self, name: &str) -> u64 {
        let prefix = format!("configurator_{name}");
        let (_status, metrics) = self.page("/metrics");
        let mut sum = 0;
        for series in metrics.lines().filter(|line| line.starts_with(&prefix)) {
            let (_name, value) = series.rsplit_once(' ').unwrap();
            sum += value.parse::<u64>().unwrap();
        }
        sum
    }

    pub fn is_leader(&self) -> bool {
        self.metric("controller_leader") == 1
    }
}

/// Makes a Generic that sets the `level` of the service `web` on the pods with `app=web`.
pub fn create_generic(namespace: &Namespace, name: &str, level: &str) -> Value {
    let manifest = generic(name)
        .service("web")
        .selecting(json!({"app": "web"}))
        .set("level", level);
    namespace.create("generics", manifest.0)
}

/// Waits until the status describes the current generation and reads like `Reconciling Waiting 2/3`, and gives it.
#[track_caller]
pub fn expect_status(namespace: &Namespace, name: &str, expected: &str) -> Value {
    let mut generic = Value::Null;
    let current_summary = || {
        generic = namespace.get(&format!("generics/{name}"));
        summarize_status(&generic)
    };
    eventually_eq(current_summary, Some(expected.to_owned()));
    generic["status"].take()
}

/// The true condition's type and reason, and the progress. `None` if the status is not of the current generation.
fn summarize_status(generic: &Value) -> Option<String> {
    let status = &generic["status"];
    if status["observedGeneration"] != generic["metadata"]["generation"] {
        return None;
    }
    let mut conditions = status["conditions"].as_array()?.iter();
    let condition = conditions.find(|condition| condition["status"] == "True")?;
    let words = [
        &condition["type"],
        &condition["reason"],
        &status["progress"],
    ];
    Some(words.map(|word| word.as_str().unwrap_or("-")).join(" "))
}

/// Makes a pod whose report the test writes, to say what no sidecar would, or at a moment that the test chooses.
pub fn create_scripted_pod(namespace: &Namespace, name: &str) {
    let pod = namespace.create_pod(name, json!({"app": "web"}));
    let uid = &pod["metadata"]["uid"];
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid});
    let level = json!({"name": "level", "type": "enum", "values": ["debug", "info"]});
    let report = json!({
        "apiVersion": "rtcfg.dvext.io/v1alpha1",
        "kind": "ConfigReport",
        "metadata": {"name": name, "ownerReferences": [owner]},
        "report": {"services": [{"name": "web", "state": "Ready", "parameters": [level]}]},
    });
    namespace.create("configreports", report);
}

/// A report's entry for the current generation of `generic`.
pub fn report_entry(generic: &Value, state: &str, message: &str) -> Value {
    let metadata = &generic["metadata"];
    json!({
        "name": metadata["name"],
        "uid": metadata["uid"],
        "generation": metadata["generation"],
        "state": state,
        "message": message,
    })
}

/// Replaces these fields of a scripted pod's report.
pub fn patch_report(namespace: &Namespace, pod: &str, fields: Value) {
    namespace.patch(&format!("configreports/{pod}"), json!({"report": fields}));
}

pub fn report_as(namespace: &Namespace, pod: &str, generic: &Value, state: &str, message: &str) {
    let entry = report_entry(generic, state, message);
    patch_report(namespace, pod, json!({"generics": [entry]}));
}

/// The RBAC rules of the YAML document in the docs that opens with the comment `# title`, so that the docs are tested.
pub fn documented_rules(title: &str) -> Value {
    let page = include_str!("../../../docs/guides/rights.md");
    let start = page.find(&format!("# {title}:")).unwrap();
    let (block, _rest) = page[start..].split_once("```").unwrap();
    let document = block.split("\n---\n").next().unwrap();
    let mut role: Value = serde_saphyr::from_str(document).unwrap();
    role["rules"].take()
}
