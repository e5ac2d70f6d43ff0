//! `configurator inject` and the label, as kubectl and the API server see them. tests/e2e runs their pods.

mod admission;
mod filter;
pub mod label;
mod ready;
mod rights;
mod seed;

use serde_json::{Value, json};

use crate::support::{Finished, Namespace, configurator, finish, repository};

fn inject(args: &[&str], manifests: &str) -> Finished {
    let mut command = configurator();
    command.current_dir(repository(""));
    command.env_remove("CONFIGURATOR_IMAGE");
    finish(command.arg("inject").args(args), manifests)
}

fn objects(manifests: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifests).unwrap()
}

/// A namespace that admits only pods of the `restricted` Pod Security level.
pub fn restricted_namespace() -> Namespace {
    let namespace = Namespace::new();
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let path = format!("/api/v1/namespaces/{}", namespace.name);
    let patch = json!({"metadata": {"labels": labels}});
    namespace.cluster.call("PATCH", &path, &patch).unwrap();
    namespace
}

/// It meets the `restricted` level by its container's settings alone, which the sidecar cannot inherit from the pod.
pub fn restricted_spec() -> Value {
    let security = json!({
        "runAsNonRoot": true,
        "runAsUser": 101,
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    let app = json!({"name": "app", "image": "app:1", "securityContext": security});
    json!({"serviceAccountName": "web", "containers": [app]})
}

fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
}
