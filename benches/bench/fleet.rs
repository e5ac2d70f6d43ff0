//! Many real sidecars on one API server: a `set`, an idle time, and a restart of the server.

use std::{
    path::PathBuf,
    thread::{self, sleep},
    time::{Duration, Instant, SystemTime},
};

use serde_json::{Value, json};

use crate::{
    controller::command_in,
    figures::{Samples, millis, print_heading},
    growth::builds,
    raw_client::RawClient,
    support::{Build, Cluster, Namespace, TestPod, eventually_within, finish},
    traffic::{Connections, PATIENCE, ServerMetrics, await_calm},
};

const SIZE: usize = 1000;
/// The server's `Retry-After` grows from one overload to the next, so the last of them tells most.
const CHANGES: usize = 3;
/// Enough to keep the server busy, and too few to fill its queue.
const BARE_WRITERS: usize = 8;
/// Twice the mean time between two of a sidecar's checks for its report.
const IDLE_TIME: Duration = Duration::from_secs(145);

/// It runs no command. A thousand shells on one machine would each be so slow that the sidecars report their progress.
const ONE_FILE: &str = "
service: app
parameters: {n: {type: integer, default: 0}}
files: [{path: out/n, template: '{{ parameters.n }}'}]";

const TWO_SOURCES: &str = "
service: app
parameters: {n: {type: integer, default: 0, set: 'true'}}
sources:
  maps: {kind: ConfigMap, selector: app=web}
  secrets: {kind: Secret, selector: app=web}
files: [{path: maps, from: maps}, {path: secrets, from: secrets}]";

struct Fleet {
    pods: Vec<TestPod>,
    namespace: Namespace,
    build: Build,
    /// That of the sidecars' service account.
    kubeconfig: PathBuf,
}

impl Fleet {
    /// On a server of its own, and under a service account, since the server lets an administrator jump its queues.
    fn start(build: Build, size: usize, config: &str) -> Self {
        let cluster = Cluster::private();
        cluster.install_crds();
        let namespace = cluster.namespace();
        let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
        let kubeconfig = namespace.account("sidecar", everything);

        let mut pods = Vec::new();
        for n in 0..size {
            let mut pod = TestPod::named(&namespace, &format!("web-{n}"), config);
            pod.folder.build = build;
            pod.kubeconfig.clone_from(&kubeconfig);
            pod.start_sidecar();
            pods.push(pod);
        }
        let fleet = Self {
            pods,
            namespace,
            build,
            kubeconfig,
        };
        eventually_within(PATIENCE, "every report", || fleet.reports().len() == size);
        fleet
    }

    fn reports(&self) -> Vec<Value> {
        serde_json::from_value(self.namespace.get("configreports")["items"].take()).unwrap()
    }

    /// Gives the time from its start until the last pod has the value, and until it returns.
    fn set(&self, value: usize) -> [Duration; 2] {
        let line = format!("set app n={value} --all --timeout 5m");
        let start = SystemTime::now();
        finish(&mut command_in(self.build, &self.namespace, &line), "").ok();
        let returned_after = start.elapsed().unwrap();

        let written_at = |pod: &TestPod| pod.path("out/n").metadata().unwrap().modified().unwrap();
        let last_written_at = self.pods.iter().map(written_at).max().unwrap();
        [
            last_written_at.duration_since(start).unwrap(),
            returned_after,
        ]
    }

    /// Writes each report as its sidecar does, over so many connections, with nothing else going on.
    fn time_bare_writes(&self, writers: usize) -> Duration {
        let connect = || RawClient::connect_with(&self.kubeconfig).metadata_only();
        let mut clients: Vec<_> = (0..writers).map(|_| (connect(), Vec::new())).collect();
        for (position, mut report) in self.reports().into_iter().enumerate() {
            report["report"]["services"][0]["message"] = json!(format!("by {writers}"));
            let name = report["metadata"]["name"].as_str().unwrap();
            let path = self
                .namespace
                .path(&format!("configreports/{name}?fieldManager=configurator"));
            let patch = json!({"report": report["report"]}).to_string();
            let (client, requests) = &mut clients[position % writers];
            requests.push(client.encode("PATCH", &path, &patch));
        }

        let start = Instant::now();
        thread::scope(|scope| {
            for (mut client, requests) in clients {
                scope.spawn(move || {
                    for request in requests {
                        client.send(&request);
                        client.next_object();
                    }
                });
            }
        });
        start.elapsed()
    }

    /// From killing the server until it has every sidecar's two watches again.
    fn time_restart(&self) -> Duration {
        let watches = 2.0 * self.pods.len() as f64;
        let start = Instant::now();
        self.namespace.cluster.restart_api();
        eventually_within(PATIENCE, "every watch", || {
            // Seldom, since the page of metrics is no small load.
            sleep(Duration::from_millis(500));
            self.server_metrics().open_watches(&["generics", "pods"]) >= watches
        });
        start.elapsed()
    }

    fn connections(&self) -> Connections {
        Connections::to(&self.namespace.cluster)
    }

    fn server_metrics(&self) -> ServerMetrics {
        ServerMetrics::of(&self.namespace.cluster)
    }
}

pub fn measure() {
    println!("On {SIZE} sidecars. The target is twice the time of the bare writes.\n");
    print_heading(&[
        "program",
        "the last pod has the value",
        "`set` returns",
        "at the latest",
        "bare writes, one by one",
        "ratio",
        &format!("{BARE_WRITERS} at a time"),
        "ratio",
        "answers of 429",
        "API bytes for each pod",
        "back after a restart of the server",
    ]);
    for &build in builds() {
        measure_build(build);
    }
}

fn measure_build(build: Build) {
    let fleet = Fleet::start(build, SIZE, ONE_FILE);
    let (mut applied, mut returned) = (Samples::default(), Samples::default());
    let bytes_before = fleet.connections().bytes;
    for value in 1..=CHANGES {
        let [applied_after, returned_after] = fleet.set(value);
        applied.push(millis(applied_after));
        returned.push(millis(returned_after));
        await_calm(&fleet.namespace.cluster);
    }
    let kb_per_pod = (fleet.connections().bytes - bytes_before) / (CHANGES * SIZE) as f64 / 1000.0;
    let refusals = fleet.server_metrics().refusals();

    let floors = [1, BARE_WRITERS].map(|writers| {
        let floor = millis(fleet.time_bare_writes(writers));
        format!("{floor:.0} ms | {:.1}", returned.median() / floor)
    });
    println!(
        "| {} | {:.0} ms | {:.0} ms | {:.0} ms | {} | {refusals} | {kb_per_pod:.1} kB | {:.1?} |",
        build.name(),
        applied.median(),
        returned.median(),
        returned.max(),
        floors.join(" | "),
        fleet.time_restart(),
    );
}

pub fn idle() {
    let fleet = Fleet::start(Build::This, 100, TWO_SOURCES);
    let pods = fleet.pods.len() as f64;
    let requests = || {
        let metrics = fleet.server_metrics();
        metrics.requests(&ServerMetrics::OUR_RESOURCES)
    };

    // Each sidecar's first check comes a whole period after its start, so the count starts after one.
    sleep(IDLE_TIME / 2);
    let (requests_before, bytes_before) = (requests(), fleet.connections().bytes);
    sleep(IDLE_TIME);
    let connections = fleet.connections();
    let pod_minutes = pods * IDLE_TIME.as_secs_f64() / 60.0;
    println!(
        "An idle sidecar with two sources holds {:.2} connections. In a minute it makes {:.2} requests, and {:.0} bytes of traffic.",
        connections.count as f64 / pods,
        (requests() - requests_before) / pod_minutes,
        (connections.bytes - bytes_before) / pod_minutes
    );
}
