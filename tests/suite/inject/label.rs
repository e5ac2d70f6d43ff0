//! The label `rtcfg.dvext.io/inject`. These tests need Kubernetes 1.34 or later.

use serde_json::{Value, json};

use super::{inject, objects, pod, restricted_namespace, restricted_spec};
use crate::support::{Folder, Namespace, eventually};

const LABEL: &str = "rtcfg.dvext.io/inject";

/// A namespace for which the chart's policies are in force.
pub struct Injecting(pub Namespace);

impl Injecting {
    pub fn new() -> Self {
        let namespace = restricted_namespace();
        let group = namespace
            .cluster
            .get("/apis/admissionregistration.k8s.io/v1");
        let is_stable = group.to_string().contains("mutatingadmissionpolicies");
        let manifests = include_str!("../../support/injection.yaml");
        let own_name = format!("configurator-inject-{}", namespace.name);
        let labels = json!({"kubernetes.io/metadata.name": namespace.name});

        let mut items =
            objects(&manifests.replace("configurator-inject\n", &format!("{own_name}\n")));
        for item in &mut items {
            if is_stable {
                item["apiVersion"] = json!("admissionregistration.k8s.io/v1");
            }
            if item["spec"]["policyName"].is_string() {
                item["spec"]["matchResources"] =
                    json!({"namespaceSelector": {"matchLabels": labels}});
            }
        }
        namespace.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));

        let injecting = Self(namespace);
        let good = labelled(restricted_spec(), &[]);
        let bad = labelled(restricted_spec(), &[("port", "0")]);
        eventually("both policies to be in force", || {
            let is_injected = |pod: Value| pod["spec"]["initContainers"].is_array();
            let is_by_policy = |error: kube::Error| error.to_string().contains("from 1 to 65535");
            injecting.admit(&good).is_ok_and(is_injected)
                && injecting.admit(&bad).is_err_and(is_by_policy)
        });
        injecting
    }

    /// The pod as it would be stored.
    fn admit(&self, pod: &Value) -> Result<Value, kube::Error> {
        let path = self.0.path("pods?dryRun=All");
        self.0.cluster.call("POST", &path, pod)
    }
}

fn labelled(spec: Value, annotations: &[(&str, &str)]) -> Value {
    let mut pod = pod(spec);
    pod["metadata"]["labels"] = json!({LABEL: "web-configurator"});
    for (name, value) in annotations {
        pod["metadata"]["annotations"][format!("{LABEL}-{name}")] = json!(value);
    }
    pod
}

/// A pod with all that the sidecar copies, skips or comes after. Its app is its second container.
fn crowded_spec() -> Value {
    let mut spec = restricted_spec();
    let mut app = spec["containers"][0].clone();
    let other = |name: &str| json!({"name": name, "image": "other", "securityContext": app["securityContext"]});
    let (proxy, fill) = (other("proxy"), other("fill"));
    app["imagePullPolicy"] = json!("Always");
    app["envFrom"] = json!([{"secretRef": {"name": "passwords"}}]);
    app["env"] = json!([
        {"name": "POD_NAME", "value": "own"},
        {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
    ]);
    app["volumeMounts"] = json!([
        {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"},
        {"name": "files", "mountPath": "/etc/app/a.conf", "subPath": "a.conf", "readOnly": true},
        {"name": "scratch", "mountPath": "/etc/pgbouncer/", "readOnly": true, "recursiveReadOnly": "IfPossible"},
    ]);
    spec["containers"] = json!([proxy, app]);
    spec["initContainers"] = json!([fill]);
    spec["shareProcessNamespace"] = json!(true);
    spec["volumes"] = json!([
        {"name": "token", "secret": {"secretName": "token"}},
        {"name": "files", "configMap": {"name": "files"}},
        {"name": "scratch", "emptyDir": {}},
    ]);
    spec
}

#[test]
fn the_label_and_the_filter_give_the_same_pod() {
    let namespace = Injecting::new();
    let assert_same = |spec: Value, flags: &str, annotations: &[(&str, &str)]| {
        let by_label = namespace
            .admit(&labelled(spec.clone(), annotations))
            .unwrap();

        // It has the label too, which must then add nothing.
        let flags: Vec<&str> = flags.split(' ').collect();
        let filtered = inject(&flags, &labelled(spec, annotations).to_string()).ok();
        let mut by_filter = namespace.admit(objects(&filtered).last().unwrap()).unwrap();
        let annotations = by_filter["metadata"]["annotations"]
            .as_object_mut()
            .unwrap();
        annotations.remove("rtcfg.dvext.io/injected-with").unwrap();

        assert_eq!(by_label["spec"], by_filter["spec"], "{flags:?}");
        assert_eq!(
            by_label["metadata"]["annotations"],
            by_filter["metadata"]["annotations"]
        );
    };

    assert_same(restricted_spec(), "--config config/nginx.yaml", &[]);
    assert_same(restricted_spec(), "--recipe nginx", &[]);
    assert_same(
        crowded_spec(),
        "--recipe nginx --run-from configurator --container app",
        &[("run-from", "configurator"), ("container", "app")],
    );
    assert_same(
        restricted_spec(),
        "--config examples/nginx-tls/config.yaml",
        &[("in-memory", "true")],
    );
    assert_same(restricted_spec(), "--recipe redis", &[("folders", "")]);
    assert_same(
        restricted_spec(),
        "--recipe logback --image own:2 --port 9000 --requests cpu=1,memory=1Gi --limits cpu=1",
        &[
            ("run-from", "configurator"),
            ("share-processes", "false"),
            ("image", "own:2"),
            ("port", "9000"),
            ("requests", "cpu=1, memory=1Gi"),
            ("limits", "cpu=1"),
        ],
    );
    assert_same(
        crowded_spec(),
        "--recipe pgbouncer --recipe postgresql --recipe haproxy --container app",
        &[
            ("container", "app"),
            ("folders", "/run/configurator"),
            ("edits", "/etc/pgbouncer/pgbouncer.ini"),
        ],
    );

    let folder = Folder::new();
    let edit = |path: &str| json!({"edit": {"path": path, "format": "kv", "key": "a"}});
    let assert_same_for = |config: Value, folders: &str, edits: &str| {
        folder.write("config.yaml", config.to_string());
        let mut spec = crowded_spec();
        let mounts = &mut spec["containers"][1]["volumeMounts"];
        let secret = json!({"name": "token", "mountPath": "/etc/app"});
        mounts.as_array_mut().unwrap().push(secret);
        let config = folder.path("config.yaml");
        assert_same(
            spec,
            &format!("--config {} --container app", config.display()),
            &[
                ("container", "app"),
                ("run-from", "configurator"),
                ("share-processes", "false"),
                ("folders", folders),
                ("edits", edits),
            ],
        );
    };
    let by_sub_path = json!({"a": edit("/etc/app/a.conf")});
    assert_same_for(
        json!({"service": "app", "parameters": by_sub_path}),
        "",
        "/etc/app/a.conf",
    );
    let three = json!({"a": edit("/etc/app/sub/b.conf"), "b": edit("/etc/app/a.conf"), "c": edit("/etc/pgbouncer/c.conf")});
    assert_same_for(
        json!({"service": "app", "parameters": three, "files": [{"path": "/etc/pgbouncer/d", "template": "d"}]}),
        "/etc/pgbouncer",
        "/etc/app/sub/b.conf, /etc/app/a.conf, /etc/pgbouncer/c.conf",
    );
}

#[test]
fn a_pod_that_cannot_work_is_refused_with_the_reason() {
    let namespace = Injecting::new();
    let refusal = |pod: Value| namespace.admit(&pod).unwrap_err().to_string();
    let changed = |pointer: &str, value: Value| {
        let mut spec = crowded_spec();
        spec["containers"][0]["ports"] = json!([]);
        *spec.pointer_mut(pointer).unwrap() = value;
        labelled(spec, &[("container", "app")])
    };
    let annotated = |name, value| labelled(crowded_spec(), &[("container", "app"), (name, value)]);
    let mut unnamed = labelled(restricted_spec(), &[]);
    unnamed["metadata"]["labels"][LABEL] = json!("true");

    let table = [
        (unnamed, "must be the name of the ConfigMap"),
        (annotated("container", "ap"), "no container ap"),
        (annotated("run-from", "own"), "must be app or configurator"),
        (annotated("share-processes", "no"), "must be true or false"),
        (annotated("port", "http"), "from 1 to 65535"),
        (annotated("limits", "memory=64MB"), "must be written as"),
        (annotated("folders", "run"), "must be absolute"),
        (annotated("folders", "/etc/app/a.conf"), "cannot be written"),
        (
            annotated("edits", "/etc/a.conf"),
            "on none of the app's mounts",
        ),
        (
            changed("/initContainers/0/name", json!("configurator")),
            "is taken",
        ),
        (
            changed("/containers/0/ports", json!([{"containerPort": 9797}])),
            "port 9797 is taken",
        ),
        (
            changed(
                "/containers/1/volumeMounts/2/mountPath",
                json!("/configurator"),
            ),
            "mounts a path",
        ),
    ];
    for (pod, reason) in table {
        let refusal = refusal(pod);
        assert!(refusal.contains(reason), "{refusal}");
    }

    let mut turned_off = labelled(restricted_spec(), &[]);
    turned_off["metadata"]["labels"][LABEL] = json!("false");
    assert_eq!(
        namespace.admit(&turned_off).unwrap()["spec"]["initContainers"],
        Value::Null
    );

    // Pod Security would refuse this one first.
    let path = format!("/api/v1/namespaces/{}", namespace.0.name);
    let unrestricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}});
    namespace
        .0
        .cluster
        .call("PATCH", &path, &unrestricted)
        .unwrap();
    let mut spec = restricted_spec();
    spec["hostPID"] = json!(true);
    eventually("hostPID to be refused by the policy", || {
        refusal(labelled(spec.clone(), &[])).contains("with hostPID the sidecar")
    });
}
