//! The chart's alerts, dashboard and PodMonitor, against Prometheus and promtool.

use std::{collections::BTreeSet, process::Command};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::{
    Folder, Namespace, Program, Prometheus, ScriptedAgent, TestPod, configurator, eventually,
    eventually_eq, finish, free_port, generic, get, repository,
};

const ALERTS: &str = include_str!("../../deploy/chart/files/alerts.yaml");
const DASHBOARD: &str = include_str!("../../deploy/chart/files/dashboard.json");
const POD_MONITORS: &str = include_str!("../../deploy/manifests/pod-monitors.yaml");

const CONFIG: &str = "
service: app
parameters:
  level: {type: enum, values: [debug, warn], default: warn, set: './act set {{ value }}'}
  trace: {enable: 'false', disable: 'true'}
---
service: absent
process: {name: '^no-such-program$'}
";

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn alert_rules() -> Vec<Value> {
    let file: Value = serde_saphyr::from_str(ALERTS).unwrap();
    let groups = items(&file["groups"]).iter();
    groups
        .flat_map(|group| items(&group["rules"]).to_vec())
        .collect()
}

#[test]
fn each_alert_fires_and_is_documented() {
    let mut promtool = Command::new("promtool");
    promtool.args(["test", "rules"]);
    finish(promtool.arg(repository("tests/alerts.yaml")), "").ok();

    let file: Value = serde_saphyr::from_str(include_str!("../alerts.yaml")).unwrap();
    let fired: BTreeSet<&str> = items(&file["tests"])
        .iter()
        .flat_map(|test| items(&test["alert_rule_test"]))
        .filter(|case| !items(&case["exp_alerts"]).is_empty())
        .map(|case| text(&case["alertname"]))
        .collect();
    let manual = include_str!("../../docs/guides/monitoring.md");
    for rule in alert_rules() {
        let name = text(&rule["alert"]);
        assert!(fired.contains(name), "no test fires {name}");
        assert!(manual.contains(name), "the manual lacks {name}");
    }
}

impl Prometheus {
    fn scraping(jobs: Value) -> Self {
        let global = json!({"scrape_interval": "200ms"});
        Self::start(
            Folder::new(),
            &json!({"global": global, "scrape_configs": jobs}),
        )
    }

    /// The series of the answer. A query that Prometheus refuses fails the test.
    #[track_caller]
    fn query(&self, expression: &str) -> Vec<Value> {
        let encoded = utf8_percent_encode(expression, NON_ALPHANUMERIC);
        let (status, body) = get(self.port, &format!("/api/v1/query?query={encoded}")).unwrap();
        assert_eq!(status, 200, "{expression}: {body}");
        let answer: Value = serde_json::from_str(&body).unwrap();
        items(&answer["data"]["result"]).to_vec()
    }

    /// Waits for a series. A scrape that takes longer than its interval hides the target's series until the next one.
    #[track_caller]
    fn first_series(&self, expression: &str) -> Value {
        let mut answer = Vec::new();
        eventually(&format!("something to export {expression}"), || {
            answer = self.query(expression);
            !answer.is_empty()
        });
        answer.remove(0)
    }

    /// The values of the answer that are numbers.
    #[track_caller]
    fn numbers(&self, expression: &str) -> Vec<f64> {
        let answer = self.query(expression);
        answer
            .iter()
            .map(|series| text(&series["value"][1]).parse::<f64>().unwrap())
            .filter(|number| number.is_finite())
            .collect()
    }
}

/// What the Prometheus operator makes of the sidecars' PodMonitor, for a pod that names its sidecar's port and one that
/// does not. An injected sidecar without a port is no target.
///
/// Debian builds Prometheus without discovery in Kubernetes, so the labels that it would find are given.
fn sidecar_job(named: &TestPod, unnamed: &TestPod) -> Value {
    let port_of = |pod: &TestPod| {
        pod.sidecar()
            .port_after("listening on 127.0.0.1:")
            .to_string()
    };
    let manifests = POD_MONITORS
        .replace("9797", &port_of(unnamed))
        .replace("sourceLabels", "source_labels")
        .replace("targetLabel", "target_label");
    let monitors: Vec<Value> = serde_saphyr::from_multiple(&manifests).unwrap();
    let relabelings = &monitors[0]["spec"]["podMetricsEndpoints"][0]["relabelings"];

    let target = |pod: &TestPod, container: &str, port_name: &str, port: &str| {
        let labels = json!({
            "__meta_kubernetes_pod_ip": "127.0.0.1",
            "__meta_kubernetes_pod_container_name": container,
            "__meta_kubernetes_pod_container_port_name": port_name,
            "__meta_kubernetes_pod_container_port_number": port,
            "namespace": pod.namespace.name,
            "pod": pod.name,
            "container": container,
        });
        json!({"targets": [format!("127.0.0.1:{}", free_port())], "labels": labels})
    };
    let injected = |mut target: Value| {
        target["labels"]["__meta_kubernetes_pod_annotationpresent_rtcfg_dvext_io_injected"] =
            json!("true");
        target
    };
    let targets = [
        injected(target(named, "app", "configurator", &port_of(named))),
        injected(target(named, "configurator", "", "")),
        target(unnamed, "configurator", "", ""),
        target(unnamed, "app", "", ""),
    ];
    json!({"job_name": "sidecars", "static_configs": targets, "relabel_configs": relabelings})
}

/// The controller or the reloader, and its job.
fn start_program(namespace: &Namespace, args: &[&str]) -> (Program, Value) {
    let mut command = configurator();
    command.args(args).arg(&namespace.name);
    command.arg("--listen=127.0.0.1:0");
    command.env("KUBECONFIG", namespace.cluster.kubeconfig());
    command.env("POD_NAMESPACE", &namespace.name);
    let program = Program::start(&mut command);
    let port = program.port_after("listening on 127.0.0.1:");
    let labels = json!({"namespace": "configurator", "pod": args[0]});
    let target = json!({"targets": [format!("127.0.0.1:{port}")], "labels": labels});
    let job = json!({"job_name": args[0], "static_configs": [target]});
    (program, job)
}

/// A query of the dashboard as Grafana sends it, with one namespace and all services chosen.
fn fill_in(query: &str, namespace: &Namespace) -> String {
    query
        .replace("$namespace", &namespace.name)
        .replace("$service", ".*")
        .replace("$__rate_interval", "5m")
}

#[test]
fn each_query_of_the_dashboard_and_of_the_alerts_finds_what_real_programs_export() {
    let namespace = Namespace::new();
    let pods = ["web-0", "web-1"].map(|name| {
        let mut pod = TestPod::named(&namespace, name, CONFIG);
        pod.launch(&mut pod.sidecar_command("run"));
        pod
    });
    let (_controller, controller_job) =
        start_program(&namespace, &["controller", "--rollouts", "--namespace"]);
    let (_reloader, reloader_job) = start_program(&namespace, &["reloader", "--namespaces"]);
    let sidecar_job = sidecar_job(&pods[0], &pods[1]);
    let prometheus = Prometheus::scraping(json!([sidecar_job, controller_job, reloader_job]));
    eventually_eq(|| prometheus.numbers("up"), [1.0; 4]);

    let spec = json!({
        "selector": {"matchLabels": {}},
        "service": "app",
        "config": {"parameters": {"trace": true}},
        "steps": [{"pods": 1}],
    });
    let mut rollout =
        json!({"apiVersion": "rtcfg.dvext.io/v1alpha1", "kind": "ConfigRollout", "spec": spec});
    rollout["metadata"]["name"] = json!("failing");
    namespace.create("configrollouts", rollout);
    let phase = || namespace.get("configrollouts/failing")["status"]["phase"].take();
    eventually_eq(phase, "RolledBack");

    // The second change raises counters that the first has begun, so that they have a rate.
    namespace.create("generics", generic("first").set("level", "warn").0);
    eventually_eq(
        || prometheus.numbers("count(configurator_change_duration_seconds_count{service='app'})"),
        [2.0],
    );
    pods[1].write("fail-set", "");
    let second = generic("second").set("level", "debug").spec("priority", 1);
    namespace.create("generics", second.0);
    pods[1].expect_state("second", "Failed");

    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = items(&dashboard["panels"]);
    for target in panels.iter().flat_map(|panel| items(&panel["targets"])) {
        let query = fill_in(text(&target["expr"]), &namespace);
        eventually(&query, || !prometheus.numbers(&query).is_empty());
    }
    for (title, expected) in [
        ("Sidecars", 2.0),
        ("Failing", 1.0),
        ("Cut off", 0.0),
        ("No process", 2.0),
        ("Drifted", 0.0),
        ("Sources left out", 0.0),
        ("Controller leaders", 1.0),
    ] {
        let panel = panels.iter().find(|panel| panel["title"] == title).unwrap();
        let query = fill_in(text(&panel["targets"][0]["expr"]), &namespace);
        eventually_eq(
            || (title, prometheus.numbers(&query)),
            (title, vec![expected]),
        );
    }

    for variable in items(&dashboard["templating"]["list"]) {
        if let Some(arguments) = text(&variable["query"]).strip_prefix("label_values(") {
            let (series, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
            let found = prometheus.first_series(&fill_in(series, &namespace));
            assert!(found["metric"][label].is_string(), "{variable}");
        }
    }

    ScriptedAgent::attach(&namespace, "attached").die_owing();

    // promtool fires the alerts on series that are made up. This shows that the real ones have those names and labels.
    for rule in alert_rules() {
        let words: Vec<&str> = text(&rule["expr"]).rsplitn(3, ' ').collect();
        let [_threshold, _comparison, measure] = words.try_into().unwrap();
        let found = prometheus.first_series(measure);
        let summary = text(&rule["annotations"]["summary"]);
        for reference in summary.split("$labels.").skip(1) {
            let (label, _rest) = reference.split_once(' ').unwrap();
            assert!(found["metric"][label].is_string(), "{measure}: {label}");
        }
    }
}
