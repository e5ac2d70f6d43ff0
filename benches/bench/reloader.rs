//! The reloader's memory and speed among 10,000 sources of 20 kB and 500 workloads.

use std::{
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    cpu,
    figures::{Samples, mib, millis},
    growth::{Figure, LINEAR, Row},
    raw_client::RawClient,
    support::{Build, Cluster, Namespace, Program, eventually_within, get},
};

pub const ROWS: &[Row] = &[Row {
    name: "adoption",
    case: "the reloader's CPU to adopt so many workloads, each with two sources",
    sizes: [50, 500],
    released_sizes: None,
    target: LINEAR,
    measure: cpu_for_adoption,
}];

/// Half of them ConfigMaps, half Secrets.
const SOURCES: usize = 10_000;
const SOURCE_BYTES: usize = 20_000;
const WORKLOADS: usize = 500;
const CHANGES: usize = 21;
const WRITER_THREADS: usize = 4;
const START_TIMEOUT: Duration = Duration::from_secs(600);

pub fn measure() {
    let namespace = Cluster::private().namespace();
    populate(&namespace);

    let start = Instant::now();
    let reloader = start_and_adopt(Build::This, &namespace, WORKLOADS);
    let start_up = start.elapsed();

    let mut config_maps = RawClient::watch(&namespace, "configmaps");
    let mut deployments = RawClient::watch(&namespace, "deployments");
    let mut until_event = Samples::default();
    let mut until_patch = Samples::default();
    for number in 0..CHANGES {
        let start = Instant::now();
        let change = json!({"data": {"changed": "yes"}});
        namespace.patch(&format!("configmaps/source-{number}"), change);
        config_maps.skip_to("changed");
        until_event.push(millis(start.elapsed()));
        deployments.skip_to(&format!("STAKATER_SOURCE_{number}_CONFIGMAP"));
        until_patch.push(millis(start.elapsed()));
    }

    let peak = mib(reloader.kib("VmHWM"));
    println!(
        "Its peak is {peak} resident, and it has adopted every workload after {start_up:.1?}."
    );
    println!(
        "From a change to the patch takes {:.0} ms ({:.0} ms at most); a bare watch takes {:.0} ms.",
        until_patch.median(),
        until_patch.max(),
        until_event.median()
    );
}

fn cpu_for_adoption(build: Build, workloads: usize) -> Figure {
    let namespace = Namespace::new();
    for number in 0..workloads {
        create_sources(&namespace, number);
        create_workload(&namespace, number);
    }
    let reloader = start_and_adopt(build, &namespace, workloads);
    Figure::millis(millis(cpu::time_once_quiet(&reloader))).with_peak(reloader.kib("VmHWM"))
}

/// Starts the reloader, and waits until it has adopted every workload.
fn start_and_adopt(build: Build, namespace: &Namespace, workloads: usize) -> Program {
    let mut command = build.command();
    command.args(["reloader", "--listen=127.0.0.1:0"]);
    command.args(["--namespaces", &namespace.name]);
    command.env("KUBECONFIG", namespace.cluster.kubeconfig());
    let reloader = Program::start(&mut command);

    let port = reloader.port_after("listening on 127.0.0.1:");
    let all_adopted = format!("reloader_reconcile_total{{result=\"success\"}} {workloads}\n");
    eventually_within(START_TIMEOUT, "every workload's adoption", || {
        let (_status, metrics) = get(port, "/metrics").unwrap();
        metrics.contains(&all_adopted)
    });
    reloader
}

fn populate(namespace: &Namespace) {
    thread::scope(|scope| {
        for first in 0..WRITER_THREADS {
            scope.spawn(move || {
                for number in (first..SOURCES / 2).step_by(WRITER_THREADS) {
                    create_sources(namespace, number);
                    if number < WORKLOADS {
                        create_workload(namespace, number);
                    }
                }
            });
        }
    });
}

/// A ConfigMap and a Secret of the same name.
fn create_sources(namespace: &Namespace, number: usize) {
    let metadata = json!({"name": format!("source-{number}")});
    let data = json!({"content": format!("{number:08}").repeat(SOURCE_BYTES / 8)});
    namespace.create("configmaps", json!({"metadata": metadata, "data": data}));
    namespace.create("secrets", json!({"metadata": metadata, "stringData": data}));
}

/// A Deployment that follows the two sources of that number.
fn create_workload(namespace: &Namespace, number: usize) {
    let name = format!("app-{number}");
    let source = json!({"name": format!("source-{number}")});
    let container = json!({
        "name": "app",
        "image": "app",
        "envFrom": [{"configMapRef": source}, {"secretRef": source}],
    });
    let deployment = json!({
        "metadata": {"name": name, "annotations": {"reloader.stakater.com/auto": "true"}},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
        },
    });
    namespace.create("deployments", deployment);
}
