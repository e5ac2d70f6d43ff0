//! The controller's CPU time for the same few updates, in a small cluster and a large one.

use std::{process::Command, thread::sleep, time::Duration};

use serde_json::json;

use crate::{
    cpu,
    figures::millis,
    growth::{Figure, Row},
    simulated::SimulatedFleet,
    support::{Build, Namespace, Program, eventually, generic, rollout},
};

pub const ROWS: &[Row] = &[
    Row {
        name: "reports",
        case: "the controller's CPU for 150 reports one by one, among so many pods",
        sizes: [150, 1500],
        released_sizes: None,
        target: 2.0,
        measure: cpu_for_reports,
    },
    Row {
        name: "pod-updates",
        case: "the controller's CPU for 25 pod updates, with so many rollouts under way",
        sizes: [5, 50],
        released_sizes: None,
        target: 2.0,
        measure: cpu_for_pod_updates,
    },
];

const REPORTS: usize = 150;
/// Long enough for the controller to deal with each on its own.
const REPORT_INTERVAL: Duration = Duration::from_millis(30);
const POD_UPDATES: usize = 25;
/// Longer than a rollout waits between two decisions.
const POD_UPDATE_INTERVAL: Duration = Duration::from_millis(150);
/// Longer than the controller holds back the write of a status.
const TIME_TO_SETTLE: Duration = Duration::from_millis(1200);

fn cpu_for_reports(build: Build, pods: usize) -> Figure {
    let fleet = SimulatedFleet::create(pods, 1);
    let namespace = &fleet.namespace;
    let change = namespace.create("generics", generic("g").set("m", 1).0);
    let controller = start(build, namespace);
    let count = |state: &str| namespace.get("generics/g")["status"][state].take();
    eventually("the first status", || count("waiting") == pods);

    cpu_of(&controller, || {
        for pod in &fleet.pods[..REPORTS] {
            fleet.report(pod, Some(&change));
            sleep(REPORT_INTERVAL);
        }
        eventually("the last status", || count("applied") == REPORTS);
    })
}

/// Each update is a restart of a pod that some rollout has yet to reach, and that it must take note of.
fn cpu_for_pod_updates(build: Build, rollouts: usize) -> Figure {
    const APPS: usize = 50;
    let fleet = SimulatedFleet::create(3 * APPS, APPS);
    let namespace = &fleet.namespace;
    let names: Vec<String> = (0..rollouts).map(|app| format!("app-{app}")).collect();
    for name in &names {
        let spec = json!({
            "selector": {"matchLabels": {"app": name}},
            "service": "app",
            "config": {"parameters": {"m": 1}},
            "steps": [{"pods": 1}],
            "health": {"deadline": "1h"},
        });
        namespace.create("configrollouts", rollout(name, spec));
    }
    let controller = start(build, namespace);
    let status = |name: &str| namespace.get(&format!("configrollouts/{name}"))["status"].take();
    for name in &names {
        eventually("a canary", || status(name)["deadlineAt"].is_string());
    }
    let canary = status(&names[0])["pods"][0]["name"].take();
    let mut pods_of_app = fleet.pods.iter().step_by(APPS);
    let pod = pods_of_app.find(|pod| canary != pod.name).unwrap();

    cpu_of(&controller, || {
        for count in 1..=POD_UPDATES {
            report_restarts(namespace, &pod.name, count);
            sleep(POD_UPDATE_INTERVAL);
        }
    })
}

fn cpu_of(controller: &Program, updates: impl FnOnce()) -> Figure {
    sleep(TIME_TO_SETTLE);
    let before = cpu::time_once_quiet(controller);
    updates();
    let time = cpu::time_once_quiet(controller) - before;
    Figure::millis(millis(time)).with_peak(controller.kib("VmHWM"))
}

/// As the kubelet would.
pub fn report_restarts(namespace: &Namespace, pod: &str, count: usize) {
    let container =
        json!({"name": "app", "image": "app", "imageID": "", "ready": true, "restartCount": count});
    let patch = json!({"status": {"containerStatuses": [container]}});
    namespace.patch(&format!("pods/{pod}/status"), patch);
}

/// A controller for this namespace alone.
pub fn start(build: Build, namespace: &Namespace) -> Program {
    let mut command = command_in(build, namespace, "controller --rollouts");
    Program::start(command.env("POD_NAMESPACE", &namespace.name))
}

/// The program with the words of `line`, as the administrator.
pub fn command_in(build: Build, namespace: &Namespace, line: &str) -> Command {
    let mut command = build.command();
    command.args(line.split(' '));
    command.args(["--namespace", &namespace.name]);
    command.env("KUBECONFIG", namespace.cluster.kubeconfig());
    command
}
