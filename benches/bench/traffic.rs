//! The load on an API server, as its own metrics and the kernel count it.

use std::{process::Command, thread::sleep, time::Duration};

use kube::config::Kubeconfig;
use serde_json::json;

use crate::support::{Cluster, eventually_within, finish};

pub const PATIENCE: Duration = Duration::from_secs(600);

/// The open connections of all programs named `configurator` to one server.
pub struct Connections {
    pub count: usize,
    /// In both directions, with TLS.
    pub bytes: f64,
}

impl Connections {
    pub fn to(cluster: &Cluster) -> Self {
        let kubeconfig = json!(Kubeconfig::read_from(cluster.kubeconfig()).unwrap());
        let url = kubeconfig["clusters"][0]["cluster"]["server"].as_str();
        let address = url.unwrap().trim_start_matches("https://");

        let mut ss = Command::new("ss");
        ss.args(["--tcp", "--info", "--numeric", "--processes", "--oneline"]);
        ss.args(["dst", address]);
        let listing = finish(&mut ss, "").ok();
        let sockets: Vec<&str> = listing
            .lines()
            .filter(|socket| socket.contains("\"configurator\""))
            .collect();
        Self {
            count: sockets.len(),
            bytes: sockets.into_iter().map(bytes_of).sum(),
        }
    }
}

fn bytes_of(socket: &str) -> f64 {
    let mut bytes = 0.0;
    for field in socket.split_whitespace() {
        if let Some(("bytes_acked" | "bytes_received", count)) = field.split_once(':') {
            bytes += count.parse::<f64>().unwrap();
        }
    }
    bytes
}

/// The server's page of metrics at one moment.
pub struct ServerMetrics(String);

impl ServerMetrics {
    /// All that a sidecar or the controller asks for, except the controller's lease.
    pub const OUR_RESOURCES: [&str; 7] = [
        "configmaps",
        "configreports",
        "configrollouts",
        "events",
        "generics",
        "pods",
        "secrets",
    ];

    pub fn of(cluster: &Cluster) -> Self {
        Self(cluster.kubectl(&["get", "--raw", "/metrics"], "").ok())
    }

    /// The requests that have ended.
    pub fn requests(&self, resources: &[&str]) -> f64 {
        self.sum("apiserver_request_total", resources, &[])
    }

    pub fn writes(&self, resources: &[&str]) -> f64 {
        let verbs = ["POST", "PUT", "PATCH", "APPLY", "DELETE"];
        self.sum("apiserver_request_total", resources, &verbs)
    }

    /// The requests that it has answered with 429, since their queue was full.
    pub fn refusals(&self) -> f64 {
        let lines = self.0.lines();
        let series =
            lines.filter(|line| line.starts_with("apiserver_flowcontrol_rejected_requests_total"));
        let counts = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        counts.fold(0.0, |sum, count| sum + count)
    }

    pub fn open_watches(&self, resources: &[&str]) -> f64 {
        self.sum("apiserver_longrunning_requests", resources, &["WATCH"])
    }

    fn sum(&self, metric: &str, resources: &[&str], verbs: &[&str]) -> f64 {
        let mut sum = 0.0;
        for line in self.0.lines() {
            if let Some((series, value)) = line.rsplit_once(' ')
                && series.starts_with(metric)
                && has_label(series, "resource", resources)
                && (verbs.is_empty() || has_label(series, "verb", verbs))
            {
                sum += value.parse::<f64>().unwrap();
            }
        }
        sum
    }
}

/// The last reports, Events and statuses follow the end of a change.
pub fn await_calm(cluster: &Cluster) {
    let writes = || ServerMetrics::of(cluster).writes(&ServerMetrics::OUR_RESOURCES);
    eventually_within(PATIENCE, "the writes to end", || {
        let before = writes();
        sleep(Duration::from_secs(2));
        writes() == before
    });
}

fn has_label(series: &str, label: &str, values: &[&str]) -> bool {
    values
        .iter()
        .any(|value| series.contains(&format!(",{label}=\"{value}\"")))
}
