//! What stops a rollout whose pods have applied it: what the kubelet says of them, and a real Prometheus.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::fixture::*;
use crate::support::{APP, Folder, Namespace, Prometheus, TestPod, eventually, get};

fn start_pods<const N: usize>(namespace: &Namespace, names: [&str; N]) -> [TestPod; N] {
    names.map(|name| {
        let mut pod = TestPod::named(namespace, name, APP);
        pod.start_sidecar();
        eventually("its report", || !pod.report().is_null());
        pod
    })
}

/// Writes what the pod's kubelet would.
fn set_status(pod: &TestPod, status: Value) {
    let resource = format!("pods/{}/status", pod.name);
    pod.namespace.patch(&resource, json!({"status": status}));
}

fn readiness(truth: &str) -> Value {
    json!({"conditions": [{"type": "Ready", "status": truth, "message": "containers with unready status: [app]"}]})
}

#[test]
fn a_restart_or_lost_readiness_is_blamed_only_on_a_pod_that_was_healthy() {
    let namespace = Namespace::new();
    let [unready, canary] = start_pods(&namespace, ["web-0", "web-1"]);
    set_status(&unready, readiness("False"));
    set_status(&canary, readiness("True"));
    let _controller = start_controller(&namespace, &canary.kubeconfig, &[]);
    namespace.create("configrollouts", manifest("tuning", json!({"bake": "1h"})));
    expect_status(&namespace, ROLLOUT, "Progressing Baking 1/2");
    canary.expect_ran(["set info", "reload"]);

    set_status(&canary, readiness("False"));
    let status = expect_status(&namespace, ROLLOUT, "RolledBack PodUnready 0/2");
    assert_says(
        &status,
        "web-1: the pod turned unready: containers with unready status",
    );
    canary.expect_ran(["set warn", "reload"]);

    set_status(&canary, readiness("True"));
    edit(&namespace, json!({"onFailure": "Hold"}));
    expect_status(&namespace, ROLLOUT, "Progressing Baking 1/2");
    let container = json!({
        "name": "app", "image": "app", "imageID": "", "ready": true, "restartCount": 1,
        "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}},
    });
    set_status(&canary, json!({"containerStatuses": [container]}));
    let status = expect_status(&namespace, ROLLOUT, "Held PodRestarted 1/2");
    assert_says(
        &status,
        "web-1: container app restarted (OOMKilled, exit code 137)",
    );
    canary.expect_ran(["set info", "reload"]);

    request(&namespace, "abort");
    canary.expect_ran(["set warn", "reload"]);
    unready.expect_ran([]);
}

impl Prometheus {
    fn with_rules() -> Self {
        let folder = Folder::new();
        folder.write("rules.yml", "groups: []");
        let global = json!({"evaluation_interval": "100ms"});
        Self::start(
            folder,
            &json!({"global": global, "rule_files": ["rules.yml"]}),
        )
    }

    /// Gives the series `errors` these values, by pod.
    fn record(&self, errors: &[(&str, f64)]) {
        let rule = |(pod, value): &(&str, f64)| json!({"record": "errors", "expr": format!("vector({value})"), "labels": {"pod": pod}});
        let group = json!({"name": "errors", "rules": Vec::from_iter(errors.iter().map(rule))});
        self.folder
            .write("rules.yml", json!({"groups": [group]}).to_string());
        self.program.signal(Signal::HUP);
        eventually("the values to be recorded", || {
            let (_status, answer) = get(self.port, "/api/v1/query?query=errors").unwrap();
            errors
                .iter()
                .all(|(_pod, value)| answer.contains(&format!(r#""{value}"]"#)))
        });
    }
}

#[test]
fn prometheus_passes_holds_and_rolls_back() {
    let prometheus = Prometheus::with_rules();
    let namespace = Namespace::new();
    let [pod] = start_pods(&namespace, ["web.0"]);
    let flag = format!("--prometheus=http://127.0.0.1:{}/", prometheus.port);
    let _controller = start_controller(&namespace, &pod.kubeconfig, &[&flag]);
    let health = |query: &str| json!({"health": {"deadline": "5m", "queries": [{"name": "errors", "query": query, "max": 0.5}]}});

    namespace.create("configrollouts", manifest("tuning", health("sum(errors")));
    let status = expect_status(&namespace, ROLLOUT, "Held NoData 0/1");
    assert_says(&status, "parse error");
    edit(&namespace, health("errors[1m]"));
    let status = expect_status(&namespace, ROLLOUT, "Held NoData 0/1");
    assert_says(&status, "instant vector");
    pod.expect_ran([]);

    // Were the dot in the canary's name not escaped, the other pod's errors would count.
    prometheus.record(&[("web-0", 9.0)]);
    let mut spec = health(r#"sum(errors{pod=~"{{ pods }}"}) + 0"#);
    // The rollout waits this long for data, but the pod must also apply the change within it.
    spec["health"]["deadline"] = json!("8s");
    edit(&namespace, spec);
    let status = expect_status(&namespace, ROLLOUT, "Held NoData 1/1");
    assert_says(&status, "the query errors has no data");
    assert_eq!(status["step"], 1);

    prometheus.record(&[("web-0", 9.0), ("web.0", 0.25)]);
    let status = expect_status(&namespace, ROLLOUT, "Complete Complete 1/1");
    assert_eq!(
        status["queries"],
        json!([{"name": "errors", "result": "0.25"}])
    );
    pod.expect_ran(["set info", "reload"]);

    prometheus.record(&[("web.0", 0.75)]);
    let mut spec = health("scalar(errors{pod=~`{{ pods }}`})");
    spec["config"] = level("debug");
    edit(&namespace, spec);
    let status = expect_status(&namespace, ROLLOUT, "RolledBack QueryFailed 0/1");
    assert_says(
        &status,
        "errors is 0.75, above its max of 0.5, with the change on web.0",
    );
    pod.expect_ran(["set debug", "reload", "set info", "reload"]);

    drop(prometheus);
    request(&namespace, "retry");
    let status = expect_status(&namespace, ROLLOUT, "Held NoData 0/1");
    assert_says(&status, "cannot connect");
}
