//! From `set --attach` to the value in effect, beside the start of a bare ephemeral container in the same pods.
//!
//! It needs real pods, so `scripts/bench-attach` runs it.

use std::{
    env,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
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
const POLL_INTERVAL: Duration = Duration::from_millis(5);

struct App {
    title: &'static str,
    container: Value,
    /// The words after `set`.
    change: [&'static str; 2],
    port: u16,
    /// A request for the value.
    question: &'static str,
    /// What the answer holds once the value is in effect.
    changed: &'static str,
}

/// From the start of `set --attach`.
struct Times {
    in_effect: Duration,
    returned: Duration,
}

pub fn measure() {
    // In protected mode Redis would answer only its own pod.
    let command = ["redis-server", "--protected-mode", "no"];
    let redis = json!({"name": "app", "image": variable("REDIS_IMAGE"), "command": command});
    let apps = [
        App {
            title: "an HTTP endpoint, from Configurator's image",
            container: json!({"name": "app", "image": "localhost/log-level:1"}),
            change: ["zap", "log_level=debug"],
            port: 8080,
            question: "GET /log/level HTTP/1.0\r\n\r\n",
            changed: "debug",
        },
        App {
            title: "Redis, from its own image",
            container: redis,
            change: ["redis", "maxmemory=64mb"],
            port: 6379,
            question: "CONFIG GET maxmemory\r\n",
            changed: "67108864",
        },
    ];

    print_heading(&[
        "app",
        "pods",
        "bare containers run",
        "the value is in effect",
        "ratio",
        "`set --attach` returns",
    ]);
    for app in &apps {
        for (pods, rounds) in FLEETS {
            let mut bare = Samples::default();
            let mut in_effect = Samples::default();
            let mut returned = Samples::default();
            for _ in 0..rounds {
                let fleet = Fleet::start(app, pods);
                bare.push(fleet.start_bare_containers().as_secs_f64());
                let times = fleet.set_with_attach(app);
                in_effect.push(times.in_effect.as_secs_f64());
                returned.push(times.returned.as_secs_f64());
            }
            let [bare, in_effect, returned] = [bare, in_effect, returned].map(|it| it.median());
            let ratio = in_effect / bare;
            let title = app.title;
            println!(
                "| {title} | {pods} | {bare:.2} s | {in_effect:.2} s | {ratio:.2} | {returned:.2} s |"
            );
        }
    }
}

impl App {
    /// Asks the app itself, which has the value before any report says so.
    fn has_value(&self, pod: &Value) -> bool {
        let address = pod["status"]["podIP"].as_str().unwrap();
        let mut stream = TcpStream::connect((address, self.port)).unwrap();
        stream.write_all(self.question.as_bytes()).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).unwrap();
        answer.contains(self.changed)
    }
}

/// Unlike `eventually`, it does not ask more rarely as time passes, which would add to what is measured.
fn poll(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_done() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(POLL_INTERVAL);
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
        listener.set_nonblocking(true).unwrap();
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
        for _ in &pods {
            poll("a bare container", || listener.accept().is_ok());
        }
        let elapsed = start.elapsed();

        self.settle(|pod| {
            pod["status"]["ephemeralContainerStatuses"][0]["state"]["terminated"].is_object()
        });
        elapsed
    }

    fn set_with_attach(&self, app: &App) -> Times {
        let pods = self.pods();
        assert!(!pods.iter().any(|pod| app.has_value(pod)));
        let mut command = configurator();
        command.env("KUBECONFIG", self.0.cluster.kubeconfig());
        command.arg("set").args(app.change);
        command.args(["-l", "app=bench", "--attach", "--for=15m", "--timeout=5m"]);
        command.args(["--namespace", &self.0.name]);

        let start = Instant::now();
        let running = thread::spawn(move || (finish(&mut command, "").ok(), start.elapsed()));
        for pod in &pods {
            poll("the value", || running.is_finished() || app.has_value(pod));
        }
        let in_effect = start.elapsed();
        let (output, returned) = running.join().unwrap();

        let applied = format!("Applied on {} pod", pods.len());
        assert!(output.contains(&applied), "{output}");
        assert!(pods.iter().all(|pod| app.has_value(pod)));
        Times {
            in_effect,
            returned,
        }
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
