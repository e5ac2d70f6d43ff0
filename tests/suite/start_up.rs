//! What a new pod's app waits for when the API server is out of reach, slow or unwilling.

use std::{net::TcpListener, time::Duration};

use serde_json::json;

use crate::support::{Fault, Relay, TestPod, config_map, eventually_eq, generic};

const CONFIG: &str = "
service: app
parameters:
  level: {type: enum, values: [debug, warn], default: warn}
sources:
  site: {kind: ConfigMap, name: site}
  rules: {kind: ConfigMap, selector: rule=1}
files:
  - {path: level.conf, template: '{{ parameters.level }}'}
  - {path: site, from: site}
  - {path: rules, from: rules}
";
const GIVES_UP: &str = "the API server is unreachable, so the app starts";

/// A pod with a Generic and an object for each source.
fn pod_with_objects() -> TestPod {
    let pod = TestPod::new(CONFIG);
    pod.apply(generic("g").set("level", "debug"));
    pod.apply(config_map("site", json!({"index": "site"})));
    let mut rule = config_map("rule", json!({"a": "rule"}));
    rule["metadata"]["labels"] = json!({"rule": "1"});
    pod.apply(rule);
    pod
}

#[test]
fn behind_a_proxy_that_starts_with_the_app_the_files_follow_and_old_ones_stay() {
    let mut pod = pod_with_objects();
    let relay = Relay::start(&pod.namespace.cluster);
    pod.kubeconfig = relay.kubeconfig().into();
    relay.set(Fault::Unreachable);
    pod.start_sidecar();
    pod.sidecar().expect_log(GIVES_UP);
    assert_eq!(pod.read("level.conf"), "warn");
    assert!(!pod.has("rules/a"));

    relay.set(Fault::None);
    let files = [
        ("level.conf", "debug"),
        ("site/index", "site"),
        ("rules/a", "rule"),
    ];
    for (name, text) in files {
        pod.expect_file(name, text);
    }

    // As after a restart of the node, which keeps the pod's volumes.
    pod.kill_sidecar();
    relay.set(Fault::Unreachable);
    pod.start_sidecar();
    for (name, text) in files {
        assert_eq!(pod.read(name), text);
    }
}

#[test]
fn a_server_that_never_answers_the_handshake_is_given_up() {
    let mut pod = TestPod::new(CONFIG);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", silent.local_addr().unwrap());
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
        "users": [{"name": "a", "user": {}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    });
    pod.write("kubeconfig", kubeconfig.to_string());
    pod.kubeconfig = pod.path("kubeconfig");
    pod.start_sidecar();
    pod.sidecar().expect_log(GIVES_UP);
    assert_eq!(pod.read("level.conf"), "warn");
}

#[test]
fn a_slow_server_is_waited_for() {
    let mut pod = pod_with_objects();
    let relay = Relay::start(&pod.namespace.cluster);
    pod.kubeconfig = relay.kubeconfig().into();
    relay.throttle_once(&["generics", "limit="], Duration::from_secs(6));
    pod.start_sidecar();
    assert_eq!(pod.read("level.conf"), "debug");
    assert!(!pod.sidecar().log().contains(GIVES_UP));
    relay.expect_throttles_obeyed();
}

#[test]
fn of_sources_that_may_not_be_read_only_a_named_one_holds_the_app_back() {
    let mut pod = TestPod::new(CONFIG);
    let rule = |resources| json!({"apiGroups": ["*"], "resources": resources, "verbs": ["*"]});
    let own = rule(json!(["pods", "generics", "configreports"]));
    pod.kubeconfig = pod.namespace.account("web", json!([own]));
    pod.launch(pod.sidecar_command("run").arg("--sync-timeout=5s"));
    let waits_for_site = (503, "waiting for: the source site, for site\n".to_owned());
    eventually_eq(|| pod.page("/readyz"), waits_for_site);

    let mut site = rule(json!(["configmaps"]));
    site["resourceNames"] = json!(["site"]);
    pod.namespace.account("web", json!([own, site]));
    pod.apply(config_map("site", json!({"index": "site"})));
    eventually_eq(|| pod.page("/readyz").0, 200);
}
