//! `configurator inject`

use std::fs;

use serde_json::{Deserializer, Value, json};

use super::{inject, objects, pod, restricted_namespace, restricted_spec};
use crate::support::{Namespace, eventually};

const REDIS: [&str; 2] = ["--recipe", "redis"];

/// What YAML readers disagree on, in a workload, which is written anew.
const AWKWARD: &str = r#"
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    mode: '0755'
    switch: 'on'
    'n': "1.10"
    date: "2026-01-01"
    empty: ''
    tagged: !!str 12
    binary: !!binary aGk=
    folded: >-
      one
      two
    kept: |+
      one

    indented: |2
        one
      two
    escapes: "tab\t\u0085\u2028 é \U0001F600 \\ \" #"
    twice: first
    twice: second
spec:
  hostNetwork: no
  volumes:
    - {name: files, configMap: {name: files, defaultMode: 0755}}
  containers:
    - &app
      name: app
      image: app:1
      args: [--a=b, 'yes', "- x", 1.2.3, '{{ x }}', a b,
      ]
      resources: {limits: {cpu: 0.5, memory: 1e9}}
    - workingDir: /before
      <<: [{workingDir: /first}, {workingDir: /second}, *app]
      name: other
"#;

fn as_kubectl_reads(namespace: &Namespace, manifests: &str) -> Vec<Value> {
    let args = [
        "create",
        "--dry-run=client",
        "--validate=false",
        "--output=json",
        "--filename=-",
    ];
    let printed = namespace.kubectl(&args, manifests).ok();
    let values = Deserializer::from_str(&printed).into_iter();
    values.map(Result::unwrap).collect()
}

#[test]
fn kubectl_reads_each_value_as_it_did_before() {
    let namespace = Namespace::new();
    let injected = inject(&REDIS, AWKWARD).ok();
    let removed = inject(&["--remove"], &injected).ok();
    assert_ne!(removed, AWKWARD);
    assert_eq!(
        as_kubectl_reads(&namespace, &removed),
        as_kubectl_reads(&namespace, AWKWARD)
    );
}

#[test]
fn every_kind_gets_the_sidecar_and_stays_restricted() {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": restricted_spec()});
    let replicated = json!({"selector": {"matchLabels": labels}, "template": template});
    let mut job = json!({"template": template});
    job["template"]["spec"]["restartPolicy"] = json!("Never");
    let kinds = [
        ("v1", "Pod", restricted_spec()),
        ("v1", "ReplicationController", json!({"template": template})),
        ("apps/v1", "Deployment", replicated.clone()),
        ("apps/v1", "StatefulSet", replicated.clone()),
        ("apps/v1", "DaemonSet", replicated.clone()),
        ("apps/v1", "ReplicaSet", replicated),
        ("batch/v1", "Job", job.clone()),
        (
            "batch/v1",
            "CronJob",
            json!({"schedule": "@daily", "jobTemplate": {"spec": job}}),
        ),
    ];
    let items = kinds.map(|(api_version, kind, spec)| {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": kind.to_lowercase()}, "spec": spec})
    });
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});

    let injected = inject(&["--recipe", "nginx"], &list.to_string()).ok();
    assert_eq!(injected.matches("--wait-for-config").count(), items.len());
    assert_eq!(inject(&["--recipe", "nginx"], &injected).ok(), injected);
    assert_eq!(objects(&inject(&["--remove"], &injected).ok()), [list]);

    // A template that breaks the level gets a warning.
    let create = [
        "create",
        "--dry-run=server",
        "--warnings-as-errors",
        "--filename=-",
    ];
    restricted_namespace().kubectl(&create, &injected).ok();
}

#[test]
fn the_account_may_read_the_sources_and_no_more() {
    let (own, other) = (Namespace::new(), Namespace::new());
    let config = json!({"service": "app", "reload": "true", "sources": {
        "tls": {"kind": "Secret", "name": "web-tls"},
        "rules": {"kind": "ConfigMap", "selector": "rule=1", "namespaces": [other.name]},
        "ingresses": {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "selector": "", "namespaces": "all"},
        "nodes": {"kind": "Node", "selector": ""},
    }});
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, config.to_string()).unwrap();
    let mut pod = pod(restricted_spec());
    pod["metadata"]["namespace"] = json!(own.name);

    let injected = inject(
        &["--config", file.path().to_str().unwrap()],
        &pod.to_string(),
    )
    .ok();
    own.cluster
        .kubectl(&["create", "--filename=-"], &injected)
        .ok();

    let may_watch = |namespace: &str, group: &str, resource: &str, name: &str| {
        let attributes = json!({"verb": "watch", "namespace": namespace, "group": group, "resource": resource, "name": name});
        let user = format!("system:serviceaccount:{}:web", own.name);
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        own.cluster.call("POST", path, &review).unwrap()["status"]["allowed"] == true
    };
    eventually("the rights to hold", || {
        may_watch(&own.name, "", "secrets", "web-tls")
            && may_watch(&other.name, "", "configmaps", "")
            && may_watch("", "networking.k8s.io", "ingresses", "")
            && may_watch("", "", "nodes", "")
    });
    assert!(!may_watch(&own.name, "", "secrets", ""));
    assert!(!may_watch(&other.name, "", "secrets", "web-tls"));
    assert!(!may_watch(&own.name, "", "configmaps", ""));
}

#[test]
fn one_refused_workload_leaves_no_output() {
    let good = "apiVersion: v1\nkind: Pod\nmetadata: {name: good}\nspec:\n  containers: [{name: app, image: app}]\n";
    let bad = good.replace("good", "bad") + "  hostPID: True\n";
    let finished = inject(&REDIS, &format!("{good}---\n{bad}"));
    assert_eq!(finished.stdout, "");
    let error = finished.failed();
    assert!(
        error.starts_with("error: stdin:7: pod/bad: with hostPID"),
        "{error}"
    );
}

#[test]
fn files_work_as_they_are_saved() {
    let clean = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers: [{name: app, image: app}]\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf_16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let expected = inject(&REDIS, clean).ok();
    for bytes in [windows.as_bytes(), &utf_16, clean.trim_end().as_bytes()] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("pod.yml"), bytes).unwrap();
        let args = ["--recipe", "redis", folder.path().to_str().unwrap()];
        assert_eq!(inject(&args, "").ok(), expected);
    }
}

#[test]
fn bad_flags_are_named() {
    let table: [(&[&str], &str); 7] = [
        (&["--with", "port"], "KEY=VALUE"),
        (&["--recipe", "reddis"], "did you mean `redis`?"),
        (&["--recipe", "redis", "--remove"], "cannot be used with"),
        (
            &["--recipe", "redis", "--limits", "memory=64MB"],
            "not a quantity",
        ),
        (
            &[
                "--recipe",
                "redis",
                "--requests=memory=16Mi",
                "--limits=memory=8Mi",
            ],
            "memory in --requests is over",
        ),
        (
            &["--recipe", "redis", "no-such.yaml"],
            "no-such.yaml: No such file",
        ),
        (
            &["--recipe", "redis", "/dev/zero"],
            "over the limit of 32 MiB",
        ),
    ];
    for (args, words) in table {
        let error = inject(args, "").failed();
        assert!(error.contains(words), "{error}");
    }
}
