//! The CPU time for one edit among many ConfigMaps that are copied to a folder.

use std::{collections::BTreeMap, sync::Mutex};

use serde_json::json;

use crate::{
    cpu,
    figures::{Samples, millis},
    growth::{Figure, Row},
    pipe::{COMMAND, DonePipe},
    support::{Build, Folder, Namespace, Program, TestPod, config_map},
};

const CONFIG_MAP_BYTES: usize = 5000;
const EDITS: usize = 31;

pub const ROWS: &[Row] = &[
    Row {
        name: "copies",
        case: "the CPU for one edit among so many copied ConfigMaps",
        sizes: [300, 3000],
        released_sizes: None,
        target: 1.5,
        measure: with_service_config,
    },
    Row {
        name: "k8s-sidecar",
        case: "the same under `k8s-sidecar`",
        sizes: [300, 3000],
        released_sizes: None,
        target: 1.5,
        measure: as_k8s_sidecar,
    },
];

fn with_service_config(build: Build, count: usize) -> Figure {
    let config = format!(
        "service: app\n\
         sources: {{all: {{kind: ConfigMap, selector: board}}}}\n\
         files: [{{path: out, from: all}}]\n\
         reload: {COMMAND}"
    );
    let namespace = namespace_with(count);
    let name = build.name().replace(' ', "-");
    let mut pod = TestPod::named(&namespace, &name, &config);
    pod.folder.build = build;
    let done = DonePipe::create_in(&pod);
    pod.start_sidecar();
    time_edits(&namespace, pod.sidecar(), done)
}

fn as_k8s_sidecar(build: Build, count: usize) -> Figure {
    let namespace = namespace_with(count);
    let mut folder = Folder::new();
    folder.build = build;
    folder.write("script", COMMAND);
    let done = DonePipe::create_in(&folder);
    let mut command = folder.configurator();
    command
        .arg("k8s-sidecar")
        .env("KUBECONFIG", namespace.cluster.kubeconfig())
        .env("NAMESPACE", &namespace.name)
        .env("FOLDER", folder.path("out"))
        .env("SCRIPT", folder.path("script"))
        .env("LABEL", "board")
        .env("HEALTH_HOST", "127.0.0.1")
        .env("HEALTH_PORT", "0");
    time_edits(&namespace, &Program::start(&mut command), done)
}

fn time_edits(namespace: &Namespace, sidecar: &Program, mut done: DonePipe) -> Figure {
    // The first sync runs the script too.
    done.wait_for(1);
    let mut samples = Samples::default();
    let mut before = cpu::time_once_quiet(sidecar);
    for edit in 0..EDITS {
        let content = format!("{} {edit}", sidecar.pid());
        namespace.patch(
            "configmaps/board-0",
            json!({"data": {"board-0.json": content}}),
        );
        done.wait_for(1);
        let after = cpu::time_once_quiet(sidecar);
        samples.push(millis(after.saturating_sub(before)));
        before = after;
    }
    Figure::millis(samples.median()).with_peak(sidecar.kib("VmHWM"))
}

/// It takes long to fill, so all measurements of one size share it.
fn namespace_with(count: usize) -> Namespace {
    static FILLED: Mutex<BTreeMap<usize, Namespace>> = Mutex::new(BTreeMap::new());
    let mut filled = FILLED.lock().unwrap();
    filled.entry(count).or_insert_with(|| fill(count)).clone()
}

fn fill(count: usize) -> Namespace {
    let namespace = Namespace::new();
    for n in 0..count {
        let content = format!("{n:010}").repeat(CONFIG_MAP_BYTES / 10);
        let data = json!({format!("board-{n}.json"): content});
        namespace.create("configmaps", config_map(&format!("board-{n}"), data));
    }
    namespace
}
