//! The account and the rights that `inject` gives a workload, and the NetworkPolicies that it notices.

use serde_json::{Value, json};

use super::{inject, objects};
use crate::support::{Folder, Namespace, finish, repository};

const WITH_SOURCE: [&str; 2] = ["--config", "examples/dashboards/config.yaml"];
const WITHOUT_SOURCE: [&str; 2] = ["--recipe", "zap"];

/// Its pods have the account `default`.
fn deployment() -> Value {
    let labels = json!({"app": "web"});
    let spec = json!({"containers": [{"name": "app", "image": "app:1"}]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    })
}

fn default_account() -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": {"name": "default"},
        "imagePullSecrets": [{"name": "registry"}],
    })
}

fn beside_deployment(objects: &[Value]) -> String {
    let documents = objects.iter().cloned().chain([deployment()]);
    documents.map(|object| format!("---\n{object}\n")).collect()
}

fn bound_accounts(manifests: &str) -> Vec<Value> {
    let mut bindings = objects(manifests);
    bindings.retain(|object| object["kind"] == "RoleBinding");
    let account = |binding: &Value| binding["subjects"][0]["name"].clone();
    bindings.iter().map(account).collect()
}

fn account_in(namespace: &Namespace) -> Value {
    namespace.get("deployments/web")["spec"]["template"]["spec"]["serviceAccountName"].take()
}

fn export(namespace: &Namespace) -> String {
    let get = ["get", "deployment/web", "--output=yaml"];
    namespace.kubectl(&get, "").ok()
}

#[test]
fn a_source_moves_a_workload_off_default_until_the_sidecar_is_removed() {
    let namespace = Namespace::new();
    let original = beside_deployment(&[default_account()]);
    let without_source = inject(&WITHOUT_SOURCE, &original).ok();
    assert_eq!(bound_accounts(&without_source), ["default"]);

    let injected = inject(&WITH_SOURCE, &original).ok();
    assert_eq!(bound_accounts(&injected), ["web-configurator"; 2]);
    assert_eq!(inject(&WITH_SOURCE, &injected).ok(), injected);
    namespace.apply(&injected);
    namespace.apply(inject(&WITH_SOURCE, &export(&namespace)).ok());
    assert_eq!(account_in(&namespace), "web-configurator");
    assert_eq!(
        namespace.get("serviceaccounts/web-configurator")["imagePullSecrets"],
        default_account()["imagePullSecrets"]
    );

    let removed = inject(&["--remove"], &injected).ok();
    assert_eq!(objects(&removed), objects(&original));
    namespace.apply(removed);
    assert_eq!(account_in(&namespace), Value::Null);
}

#[test]
fn a_running_workload_of_default_is_refused_with_a_command_that_works() {
    let namespace = Namespace::new();
    namespace.apply(beside_deployment(&[default_account()]));
    let refusal = inject(&WITH_SOURCE, &export(&namespace)).failed();
    assert!(refusal.contains("add --service-account web\n"), "{refusal}");

    let folder = Folder::new();
    let mut shell = folder.command("bash");
    shell.args(["-o", "pipefail", "-c", refusal.lines().last().unwrap()]);
    shell.env("KUBECONFIG", namespace.cluster.kubeconfig());
    finish(shell.env("KUBECACHEDIR", folder.path("cache")), "").ok();
    let flags = [&WITH_SOURCE[..], &["--service-account=web"]].concat();
    let injected = inject(&flags, &export(&namespace)).ok();
    assert_eq!(bound_accounts(&injected), ["web"; 2]);
    namespace.apply(injected);
    assert_eq!(account_in(&namespace), "web");
    assert_eq!(
        namespace.get("serviceaccounts/web")["imagePullSecrets"],
        default_account()["imagePullSecrets"]
    );

    namespace.apply(inject(&["--remove"], &export(&namespace)).ok());
    assert_eq!(account_in(&namespace), Value::Null);
}

#[test]
fn what_cannot_follow_a_workload_to_another_account_is_named() {
    let mut with_identity = default_account();
    with_identity["metadata"]["annotations"] = json!({"cloud.example/role": "web"});
    let binding = json!({
        "kind": "ClusterRoleBinding",
        "metadata": {"name": "discovery"},
        "subjects": [{"kind": "ServiceAccount", "name": "default", "namespace": "shop"}],
    });
    for (object, words) in [
        (&with_identity, "the annotation cloud.example/role"),
        (&binding, "the binding `discovery`"),
    ] {
        let manifests = beside_deployment(std::slice::from_ref(object));
        let refusal = inject(&WITH_SOURCE, &manifests).failed();
        assert!(refusal.contains(words), "{refusal}");
    }
    let elsewhere = [&WITH_SOURCE[..], &["--namespace=other"]].concat();
    inject(&elsewhere, &beside_deployment(&[binding])).ok();
    let insisting = [&WITH_SOURCE[..], &["--service-account=default"]].concat();
    let refusal = inject(&insisting, &beside_deployment(&[])).failed();
    assert!(refusal.contains("another name"), "{refusal}");
}

#[test]
fn the_binding_of_the_last_release_is_pointed_out() {
    let path = repository("tests/fixtures/96b0652/injected.yaml");
    let again = inject(&["--recipe=zap", path.to_str().unwrap()], "");
    assert!(again.stderr.contains(" delete rolebinding "), "{again:?}");
    let mut bindings = objects(&again.stdout);
    bindings.retain(|object| object["kind"] == "RoleBinding");
    let roles: Vec<_> = bindings.iter().map(|it| &it["roleRef"]["name"]).collect();
    assert_eq!(roles, ["configurator-sidecar-minimal"]);

    let once_more = inject(&WITHOUT_SOURCE, &again.stdout);
    assert!(!once_more.stderr.contains("rolebinding"), "{once_more:?}");
}

#[test]
fn network_policies_that_bar_the_api_server_get_a_warning() {
    let allowing =
        |rule: Value| json!({"podSelector": {"matchLabels": {"app": "web"}}, "egress": [rule]});
    let deny_all = json!({"podSelector": {}, "policyTypes": ["Egress"]});
    let to_server =
        json!({"to": [{"ipBlock": {"cidr": "192.0.2.1/32"}}], "ports": [{"port": 6443}]});
    let of_others =
        json!({"podSelector": {"matchLabels": {"app": "db"}}, "policyTypes": ["Egress"]});
    let table = [
        (vec![deny_all.clone()], true),
        (
            vec![allowing(
                json!({"ports": [{"port": 53}, {"port": 443, "protocol": "UDP"}]}),
            )],
            true,
        ),
        (
            vec![allowing(json!({"to": [{"namespaceSelector": {}}]}))],
            true,
        ),
        (vec![allowing(json!({}))], false),
        (
            vec![allowing(
                json!({"ports": [{"port": 1000, "endPort": 9000}]}),
            )],
            false,
        ),
        (vec![deny_all, allowing(to_server)], false),
        (vec![json!({"podSelector": {}, "ingress": []})], false),
        (vec![of_others], false),
    ];
    for (specs, is_barred) in table {
        let policy = |spec| json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "tight"}, "spec": spec});
        let policies: Vec<_> = specs.iter().map(policy).collect();
        let finished = inject(&WITHOUT_SOURCE, &beside_deployment(&policies));
        let has_warning = finished.stderr.contains("the NetworkPolicy `tight`");
        assert_eq!(has_warning, is_barred, "{specs:?}");
        finished.ok();
    }
}
