//! Staged rollouts: how soon a canary is taken back, and what a rollout costs the API server.

use std::time::Instant;

use serde_json::{Value, json};

use crate::{
    controller,
    figures::{Samples, millis},
    growth::{Figure, Row},
    pipe::{COMMAND, DonePipe},
    support::{Build, Cluster, Namespace, TestPod, eventually_within, rollout},
    traffic::{Connections, PATIENCE, await_calm},
};

pub const ROWS: &[Row] = &[Row {
    name: "rollout",
    case: "a rollout's API bytes for each of so many pods, through 1, 10%, 50% and all",
    sizes: [100, 1000],
    released_sizes: None,
    target: 1.3,
    measure: bytes_for_each_pod,
}];

const ROLLOUT: &str = "configrollouts/r";
const ROLLBACKS: usize = 15;

pub fn time_rollbacks() {
    let namespace = Namespace::new();
    let mut canary = TestPod::named(&namespace, "web-0", &config(COMMAND));
    let mut done = DonePipe::create_in(&canary);
    canary.start_sidecar();
    let _controller = controller::start(Build::This, &namespace);
    create_rollout(&namespace, json!([{"pods": 1}]));
    await_status(&namespace, |status| status["phase"] == "Complete");
    done.wait_for(1);

    let mut samples = Samples::default();
    for round in 1..=ROLLBACKS {
        namespace.patch(
            ROLLOUT,
            json!({"spec": {"bake": "1h", "config": parameters(round)}}),
        );
        await_status(&namespace, |status| status["reason"] == "Baking");
        done.wait_for(1);

        let start = Instant::now();
        controller::report_restarts(&namespace, "web-0", round);
        done.wait_for(1);
        samples.push(millis(start.elapsed()));
    }
    println!(
        "From a canary's restart until it has the stable value again takes {:.0} ms, and {:.0} ms at most.",
        samples.median(),
        samples.max()
    );
}

/// Counts all that the controller and the sidecars send and get while a second revision replaces the first.
fn bytes_for_each_pod(build: Build, size: usize) -> Figure {
    let cluster = Cluster::private();
    cluster.install_crds();
    let namespace = cluster.namespace();
    let mut pods = Vec::new();
    for number in 0..size {
        // As long as the name of a Deployment's pod.
        let name = format!("checkout-7d4b9c8f6d-{number:05}");
        let mut pod = TestPod::named(&namespace, &name, &config("true"));
        pod.folder.build = build;
        pod.start_sidecar();
        pods.push(pod);
    }
    let _controller = controller::start(build, &namespace);
    let is_on_all = |status: &Value| status["phase"] == "Complete" && status["updatedPods"] == size;
    create_rollout(
        &namespace,
        json!([{"pods": 1}, {"pods": "10%"}, {"pods": "50%"}]),
    );
    await_status(&namespace, is_on_all);
    await_calm(&cluster);

    let before = Connections::to(&cluster).bytes;
    namespace.patch(ROLLOUT, json!({"spec": {"config": parameters(1)}}));
    await_status(&namespace, is_on_all);
    await_calm(&cluster);
    Figure::bytes((Connections::to(&cluster).bytes - before) / size as f64)
}

fn config(command: &str) -> String {
    format!(
        "service: app\nparameters:\n  workers: {{type: integer, set: '{command}', unset: '{command}'}}"
    )
}

fn parameters(value: usize) -> Value {
    json!({"parameters": {"workers": value}})
}

fn create_rollout(namespace: &Namespace, steps: Value) {
    let spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "service": "app",
        "config": parameters(0),
        "steps": steps,
        "bake": "0s",
        "health": {"deadline": "10m"},
    });
    namespace.create("configrollouts", rollout("r", spec));
}

fn await_status(namespace: &Namespace, is_awaited: impl Fn(&Value) -> bool) {
    eventually_within(PATIENCE, "the rollout's status", || {
        let rollout = namespace.get(ROLLOUT);
        let status = &rollout["status"];
        if status["observedGeneration"] != rollout["metadata"]["generation"] {
            return false;
        }
        assert_ne!(status["phase"], "RolledBack", "{}", status["message"]);
        is_awaited(status)
    });
}
