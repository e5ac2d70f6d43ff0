//! From `set --attach` to the value in effect, beside the start of a bare ephemeral container in the same pods.
//!
//! It needs real pods, so `scripts/bench-attach` runs it.

use std::{
    env,
    net::TcpListener,
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    figures::{Samples, print_heading},
    support::{Cluster, Namespace, configurator, eventually, eventually_within, finish},
};

/// How many pods, and how many rounds of that many.
const FLEETS: [(usize, usize); 2] = [(1, 9), (20, 3)];
/// After a change to a pod, the kubelet leaves it alone until its next look at the containers, a second later.
const KUBELET_REST: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(300);

struct App {
    title: &'static str,
    container: Value,
    /// The words after `set`.
    change: [&'static str; 2],
}

pub fn measure() {
    let redis =
        json!({"name": "app", "image": variable("REDIS_IMAGE"), "command": ["redis-server"]});
    let apps = [
        App {
            title: "an HTTP endpoint, from Configurator's image",
            container: json!({"name": "app", "image": "localhost/log-level:1"}),
            change: ["zap", "log_level=debug"],
        },
        App {
            title: "Redis, from its own image",
            container: redis,
            change: ["redis", "maxmemory=64mb"],
        },
    ];

    print_heading(&[
        "app",
        "pods",
        "bare containers run",
        "`set --attach` returns",
        "ratio",
    ]);
    for app in &apps {
        for (pods, rounds) in FLEETS {
            let mut bare = Samples::default();
            let mut attached = Samples::default();
            for _ in 0..rounds {
                let fleet = Fleet::start(app, pods);
                bare.push(fleet.start_bare_containers().as_secs_f64());
                attached.push(fleet.set_with_attach(app).as_secs_f64());
            }
            let (bare, attached) = (bare.median(), attached.median());
            let ratio = attached / bare;
            let title = app.title;
            println!("| {title} | {pods} | {bare:.2} s | {attached:.2} s | {ratio:.2} |");
        }
    }
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `make bench B=attach`"))
}

/// Running pods, in a namespace of their own.
struct Fleet(Namespace);

impl Fleet {
    fn start(app: &App, count: usize) -> Self {
        let fleet = Self(Cluster::shared().namespace());
        eventually("the namespace's account", || {
            !fleet.0.get("serviceaccounts/default").is_null()
        });
        for number in 0..count {
            let metadata = json!({"name": format!("app-{number}"), "labels": {"app": "bench"}});
            let spec = json!({"containers": [app.container], "terminationGracePeriodSeconds": 1});
            let pod = json!({"metadata": metadata, "spec": spec});
            fleet.0.create("pods", pod);
        }
        fleet.settle(|pod| pod["status"]["phase"] == "Running");
        fleet
    }

    fn pods(&self) -> Vec<Value> {
        serde_json::from_value(self.0.get("pods")["items"].take()).unwrap()
    }

    fn settle(&self, is_done: impl Fn(&Value) -> bool) {
        eventually_within(PATIENCE, "the pods", || self.pods().iter().all(&is_done));
        thread::sleep(KUBELET_REST);
    }

    /// From the first patch until the process of each container has connected to this one. The kubelet would tell later.
    fn start_bare_containers(&self) -> Duration {
        let pods = self.pods();
        let node = pods[0]["status"]["hostIP"].as_str().unwrap();
        let listener = TcpListener::bind((node, 0)).unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let image = variable("CONFIGURATOR_IMAGE");
        let container = json!({"name": "bare", "image": image, "command": ["nc", node, port]});
        let patch = json!({"spec": {"ephemeralContainers": [container]}});

        let start = Instant::now();
        thread::scope(|scope| {
            for pod in &pods {
                let name = pod["metadata"]["name"].as_str().unwrap();
                let resource = format!("pods/{name}/ephemeralcontainers");
                let patch = patch.clone();
                scope.spawn(move || self.0.patch(&resource, patch));
            }
        });
        for connection in listener.incoming().take(pods.len()) {
            connection.unwrap();
        }
        let elapsed = start.elapsed();

        self.settle(|pod| {
            pod["status"]["ephemeralContainerStatuses"][0]["state"]["terminated"].is_object()
        });
        elapsed
    }

    /// The command returns once every pod has confirmed the value.
    fn set_with_attach(&self, app: &App) -> Duration {
        let mut command = configurator();
        command.env("KUBECONFIG", self.0.cluster.kubeconfig());
        command.arg("set").args(app.change);
        command.args(["-l", "app=bench", "--attach", "--for=15m", "--timeout=5m"]);
        command.args(["--namespace", &self.0.name]);

        let start = Instant::now();
        let output = finish(&mut command, "").ok();
        let elapsed = start.elapsed();

        let applied = format!("Applied on {} pod", self.pods().len());
        assert!(output.contains(&applied), "{output}");
        elapsed
    }
}

/// The next round must not share the node with pods that are stopping.
impl Drop for Fleet {
    fn drop(&mut self) {
        self.0.kubectl(&["delete", "pods", "--all"], "");
        let name = &self.0.name;
        self.0.kubectl(&["delete", "namespace", name], "");
    }
}
