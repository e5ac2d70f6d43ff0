//! What admitted a pod admits it with the sidecar, in the same QoS class.

use serde_json::{Value, json};

use super::{
    inject,
    label::{Injecting, with_recipe},
    objects, pod,
};
use crate::support::{Namespace, eventually};

fn spec(resources: Value) -> Value {
    json!({"serviceAccountName": "web", "containers": [{"name": "app", "image": "app:1", "resources": resources}]})
}

fn sized(requests: [&str; 2], limits: [&str; 2]) -> Value {
    let both = |[cpu, memory]: [&str; 2]| json!({"cpu": cpu, "memory": memory});
    spec(json!({"requests": both(requests), "limits": both(limits)}))
}

fn admit(namespace: &Namespace, pod: &Value) -> Result<Value, kube::Error> {
    let path = namespace.path("pods?dryRun=All");
    namespace.cluster.call("POST", &path, pod)
}

/// Gives the sidecar's resources.
#[track_caller]
fn assert_still_admitted(namespace: &Namespace, spec: Value) -> Value {
    let original = pod(spec);
    let before = admit(namespace, &original).unwrap();
    let injected = inject(&["--recipe", "redis"], &original.to_string()).ok();
    let mut after = admit(namespace, objects(&injected).last().unwrap()).unwrap();
    assert!(before["status"]["qosClass"].is_string());
    assert_eq!(after["status"]["qosClass"], before["status"]["qosClass"]);
    after["spec"]["initContainers"][1]["resources"].take()
}

/// Creates a LimitRange, and waits until it refuses a container of 3 CPUs.
fn limit_containers(namespace: &Namespace, mut limits: Value) {
    limits["type"] = json!("Container");
    limits["max"] = json!({"cpu": "2", "memory": "1Gi"});
    let range = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "range"}, "spec": {"limits": [limits]}});
    namespace.apply(range);
    let too_large = pod(sized(["3", "1Gi"], ["3", "1Gi"]));
    eventually("the LimitRange to hold", || {
        admit(namespace, &too_large).is_err_and(|error| error.to_string().contains("maximum cpu"))
    });
}

#[test]
fn a_quota_and_a_limit_range_still_admit_the_pod() {
    let namespace = Namespace::new();
    let hard = json!({"limits.cpu": "4", "limits.memory": "4Gi", "requests.cpu": "4", "requests.memory": "4Gi"});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "quota"}, "spec": {"hard": hard}});
    namespace.apply(quota);
    // No controller counts what is used here.
    let used = json!({"limits.cpu": "0", "limits.memory": "0", "requests.cpu": "0", "requests.memory": "0"});
    let path = format!(
        "/api/v1/namespaces/{}/resourcequotas/quota/status",
        namespace.name
    );
    let status = json!({"status": {"hard": hard, "used": used}});
    namespace.cluster.call("PATCH", &path, &status).unwrap();
    eventually("the quota to hold", || {
        let answer = admit(&namespace, &pod(spec(json!({}))));
        answer.is_err_and(|error| error.to_string().contains("must specify limits.cpu"))
    });
    let shapes = [
        sized(["100m", "128Mi"], ["150m", "192Mi"]),
        sized(["0.5", "1e9"], ["1", "1e9"]),
        spec(json!({"limits": {"cpu": 2, "memory": "1Gi"}})),
    ];
    for shape in shapes.clone() {
        assert_still_admitted(&namespace, shape);
    }

    let limits = json!({"min": {"cpu": "50m", "memory": "64Mi"}, "maxLimitRequestRatio": {"cpu": "2", "memory": "1.5"}});
    limit_containers(&namespace, limits);
    for shape in shapes {
        assert_still_admitted(&namespace, shape);
    }
    assert_still_admitted(&namespace, spec(json!({})));
}

#[test]
fn the_label_sizes_the_sidecar_as_inject_does_and_both_fit_any_limit_range() {
    let injecting = Injecting::within(Namespace::new());
    let namespace = &injecting.0;
    let of_pod = |resources: Value| {
        let mut spec = spec(json!({"requests": {"cpu": "20m", "memory": "32Mi"}}));
        spec["resources"] = resources;
        spec
    };
    let exactly = json!({"cpu": "20m", "memory": "32Mi"});
    let table = [
        (spec(json!({})), json!({})),
        (
            spec(json!({"requests": {"cpu": 1}})),
            json!({"requests": {"cpu": "10m"}}),
        ),
        (
            sized(["2", "1Gi"], ["2", "1Gi"]),
            json!({"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "100m", "memory": "64Mi"}}),
        ),
        (
            sized(["30m", "16Mi"], ["4", "32Mi"]),
            json!({"requests": {"cpu": "30m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "64Mi"}}),
        ),
        (
            spec(json!({"limits": {"ephemeral-storage": "10Mi"}})),
            json!({"requests": {"ephemeral-storage": "128Mi"}, "limits": {"ephemeral-storage": "128Mi"}}),
        ),
        (
            of_pod(json!({"requests": exactly, "limits": exactly})),
            json!({}),
        ),
        (of_pod(json!({"limits": {"memory": "48Mi"}})), json!({})),
    ];
    for (spec, expected) in table {
        assert_eq!(assert_still_admitted(namespace, spec.clone()), expected);
        injecting.assert_same(
            &with_recipe("prometheus", spec.clone(), &[]),
            "--recipe prometheus",
        );
        let given = [("requests", "cpu=0"), ("limits", "memory=24Mi")];
        if spec["resources"].is_null() {
            let pod = with_recipe("redis", spec, &given);
            injecting.assert_same(&pod, "--recipe redis --requests cpu=0 --limits memory=24Mi");
        }
    }

    // No sidecar could have guessed these.
    let limits =
        json!({"min": {"cpu": "250m", "memory": "256Mi"}, "maxLimitRequestRatio": {"cpu": "2"}});
    limit_containers(namespace, limits);
    let large = sized(["500m", "512Mi"], ["1", "1Gi"]);
    let by_label = with_recipe("redis", large.clone(), &[]);
    eventually("the sidecar to be fitted", || {
        injecting.admit(&by_label).is_ok()
    });
    let least = json!({"cpu": "250m", "memory": "256Mi"});
    assert_eq!(
        assert_still_admitted(namespace, large),
        json!({"requests": least, "limits": least})
    );
    injecting.assert_same(&by_label, "--recipe redis");

    // The app has only the LimitRange's defaults.
    let defaulted = injecting
        .admit(&with_recipe("redis", spec(json!({})), &[]))
        .unwrap();
    let fitted = &defaulted["spec"]["initContainers"][1]["resources"];
    assert_eq!(fitted["requests"], least);
    assert_eq!(assert_still_admitted(namespace, spec(json!({}))), *fitted);
}

#[test]
fn a_limit_ranges_defaults_do_not_push_the_sidecar_over_the_pods_own_resources() {
    let injecting = Injecting::within(Namespace::new());
    let namespace = &injecting.0;
    limit_containers(namespace, json!({}));

    let mut full = sized(["200m", "128Mi"], ["200m", "128Mi"]);
    full["resources"] = full["containers"][0]["resources"].clone();
    let by_label = with_recipe("redis", full.clone(), &[]);
    eventually("the sidecar to be fitted", || {
        injecting.admit(&by_label).is_ok()
    });
    assert_eq!(
        assert_still_admitted(namespace, full),
        json!({"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "100m", "memory": "128Mi"}})
    );
}
