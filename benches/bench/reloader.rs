//! The reloader's memory and speed among 10,000 sources of 20 kB and 500 workloads.

use std::{
    fs,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use futures::{AsyncBufReadExt, StreamExt};
use kube::{Client, Config, config::Kubeconfig};
use serde_json::json;

use crate::support::{Cluster, Namespace, Program, configurator, eventually_within, get};

/// Half of them ConfigMaps, half Secrets.
const SOURCES: usize = 10_000;
const SOURCE_BYTES: usize = 20_000;
const WORKLOADS: usize = 500;
const CHANGES: usize = 21;
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub struct Figures {
    /// From its start until every workload has been adopted.
    pub start_up: Duration,
    /// `VmHWM`, start-up included.
    pub peak_resident_kib: u64,
    /// `RssAnon` at the end, which leaves out the pages of the binary.
    pub anonymous_kib: u64,
    /// From sending a change until a watch shows the workload's patch. It includes the wait for further changes.
    pub change_to_patch: Latency,
    /// From sending the same change until a watch shows the change itself.
    pub bare_watch: Latency,
}

#[derive(Debug)]
pub struct Latency {
    pub p50: Duration,
    pub max: Duration,
}

impl Latency {
    fn of(mut samples: Vec<Duration>) -> Self {
        samples.sort();
        Self { p50: samples[samples.len() / 2], max: samples[samples.len() - 1] }
    }
}

pub fn measure() -> Figures {
    let namespace = Cluster::private().namespace();
    populate(&namespace);

    let start = Instant::now();
    let mut command = configurator();
    command.args(["reloader", "--listen=127.0.0.1:0"]).env("KUBECONFIG", namespace.cluster.kubeconfig());
    let reloader = Program::start(&mut command);
    let port = reloader.port_after("listening on 127.0.0.1:");
    let adopted = format!("reloader_reconcile_total{{result=\"success\"}} {WORKLOADS}\n");
    eventually_within(PATIENCE, "every workload's adoption", || get(port, "/metrics").unwrap().1.contains(&adopted));
    let start_up = start.elapsed();

    let (changes, patches) = (watch(&namespace, "configmaps"), watch(&namespace, "deployments"));
    let samples = (0..CHANGES).map(|number| {
        let start = Instant::now();
        namespace.patch(&format!("configmaps/source-{number}"), json!({"data": {"changed": "yes"}}));
        let until = |events: &mpsc::Receiver<(Instant, String)>, words: &str| {
            let mut events = std::iter::repeat_with(|| events.recv_timeout(PATIENCE).unwrap());
            events.find(|(_, event)| event.contains(words)).unwrap().0 - start
        };
        (until(&changes, "changed"), until(&patches, &format!("STAKATER_SOURCE_{number}_CONFIGMAP")))
    });
    let (bare, patched) = samples.unzip();

    let status = fs::read_to_string(format!("/proc/{}/status", reloader.pid())).unwrap();
    let kib = |field| status.split_once(field).unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    Figures {
        start_up,
        peak_resident_kib: kib("VmHWM:"),
        anonymous_kib: kib("RssAnon:"),
        change_to_patch: Latency::of(patched),
        bare_watch: Latency::of(bare),
    }
}

/// Each workload follows a ConfigMap and a Secret of its own.
fn populate(namespace: &Namespace) {
    const WRITERS: usize = 4;
    let add = |number: usize| {
        let name = json!({"name": format!("source-{number}")});
        let data = json!({"content": format!("{number:08}").repeat(SOURCE_BYTES / 8)});
        namespace.create("configmaps", json!({"metadata": name, "data": data}));
        namespace.create("secrets", json!({"metadata": name, "stringData": data}));
        if number < WORKLOADS {
            let labels = json!({"app": format!("app-{number}")});
            let app = json!({"name": "app", "image": "app", "envFrom": [{"configMapRef": name}, {"secretRef": name}]});
            let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [app]}});
            let metadata = json!({"name": labels["app"], "annotations": {"reloader.stakater.com/auto": "true"}});
            let spec = json!({"selector": {"matchLabels": labels}, "template": template});
            namespace.create("deployments", json!({"metadata": metadata, "spec": spec}));
        }
    };
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || (writer..SOURCES / 2).step_by(WRITERS).for_each(add));
        }
    });
}

/// Each event from now on, with the time at which it came. It ends with the cluster.
fn watch(namespace: &Namespace, plural: &str) -> mpsc::Receiver<(Instant, String)> {
    let list = namespace.get(&format!("{plural}?limit=1"));
    let version = list["metadata"]["resourceVersion"].as_str().unwrap();
    let path = namespace.path(&format!("{plural}?watch=true&resourceVersion={version}"));
    let kubeconfig = Kubeconfig::read_from(namespace.cluster.kubeconfig()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut lines = runtime.block_on(async {
        let config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
        let request = http::Request::get(path).body(Vec::new()).unwrap();
        Box::pin(Client::try_from(config).unwrap().request_stream(request).await.unwrap().lines())
    });
    let (sender, events) = mpsc::channel();
    thread::spawn(move || {
        runtime.block_on(async {
            while let Some(Ok(line)) = lines.next().await
                && sender.send((Instant::now(), line)).is_ok()
            {}
        });
    });
    events
}
