//! Pods that the API server refuses. No controller runs here, so the tests create the pods and report the failures.

use jiff::Timestamp;

use super::*;

const REFUSES: &str = "the API server refuses the pods of";

/// [`sound_spec`], whose app has resources and is `restricted`, and whose sidecar has and is neither.
fn spec_with_careful_app() -> Value {
    let mut spec = sound_spec();
    spec["containers"] = restricted_spec()["containers"].take();
    spec["containers"][0]["resources"] = json!({"limits": {"cpu": "500m", "memory": "256Mi"}});
    spec
}

/// Tries a pod from the workload's template, and gives the API server's refusal.
fn refusal(operator: &Operator, workload: &str) -> Option<String> {
    let namespace = &operator.namespace;
    let printed = namespace.kubectl(&["get", workload, "-o", "json"], "").ok();
    let mut spec = serde_json::from_str::<Value>(&printed).unwrap()["spec"].take();
    if spec["jobTemplate"].is_object() {
        spec = spec["jobTemplate"]["spec"].take();
    }
    let mut pod = spec["template"].take();
    pod["apiVersion"] = json!("v1");
    pod["kind"] = json!("Pod");
    pod["metadata"]["name"] = json!("web-0");
    let created = namespace.kubectl(&["create", "--dry-run=server", "-f", "-"], &pod.to_string());
    (created.code != Some(0)).then(|| created.stderr.trim().to_owned())
}

/// Admission follows a new policy after a moment.
fn await_refusal(operator: &Operator, workload: &str, words: &str) -> String {
    let mut message = String::new();
    eventually(&format!("a refusal with {words:?}"), || {
        message = refusal(operator, workload).unwrap_or_default();
        message.contains(words)
    });
    message
}

/// `later` is in seconds from now.
fn report(namespace: &Namespace, mut object: Value, reason: &str, message: &str, later: i64) {
    let time = Timestamp::from_second(Timestamp::now().as_second() + later).unwrap();
    object["namespace"] = json!(namespace.name);
    let event = json!({
        "metadata": {"generateName": "event-"}, "involvedObject": object,
        "reason": reason, "message": message, "lastTimestamp": time.to_string(),
    });
    namespace.create("events", event);
}

fn report_on_stateful_set(namespace: &Namespace, message: &str, later: i64) {
    let uid = namespace.get("statefulsets/web")["metadata"]["uid"].take();
    let object = json!({"kind": "StatefulSet", "name": "web", "uid": uid});
    report(namespace, object, "FailedCreate", message, later);
}

fn paste_fix_until_admitted(operator: &Operator, workload: &str) {
    let finding = operator.finding(Some(workload), REFUSES);
    operator.paste(
        finding["fix"]
            .as_str()
            .unwrap_or_else(|| panic!("{finding}")),
        "",
    );
    eventually_eq(|| json!(refusal(operator, workload)), Value::Null);
}

fn create_quota(namespace: &Namespace, hard: Value, used: Value) {
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": {"hard": hard}});
    namespace.apply(quota.to_string());
    count_quota(namespace, used);
}

/// As its controller does.
fn count_quota(namespace: &Namespace, used: Value) {
    let path = format!("/api/v1/namespaces/{}/resourcequotas/team", namespace.name);
    let quota = namespace.cluster.call("GET", &path, &Value::Null).unwrap();
    let status = json!({"status": {"hard": quota["spec"]["hard"], "used": used}});
    namespace
        .cluster
        .call("PATCH", &format!("{path}/status"), &status)
        .unwrap();
}

#[test]
fn a_quota_that_wants_limits_is_met_and_then_raised() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let target = "deployment/web";
    namespace.create("deployments", workload("web", spec_with_careful_app()));
    let fail_with = |words: &str| {
        let message = await_refusal(&operator, target, words);
        let condition = json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message});
        namespace.patch(
            "deployments/web/status",
            json!({"status": {"conditions": [condition]}}),
        );
    };

    create_quota(
        &namespace,
        json!({"limits.cpu": "2"}),
        json!({"limits.cpu": "0"}),
    );
    fail_with("must specify limits.cpu for: configurator");
    paste_fix_until_admitted(&operator, target);

    let used = json!({"limits.cpu": "1400m"});
    count_quota(&namespace, used.clone());
    fail_with("exceeded quota");
    let finding = operator.finding(Some(target), "raise it by 1 pod");
    operator.paste(finding["fix"].as_str().unwrap(), "");
    count_quota(&namespace, used);
    eventually_eq(|| json!(refusal(&operator, target)), Value::Null);
}

#[test]
fn a_limit_range_gets_a_sidecar_that_fits_unless_the_app_is_the_cause() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let target = "statefulset/web";
    let mut spec = spec_with_careful_app();
    spec["initContainers"][0]["resources"] =
        json!({"requests": {"cpu": "5m", "memory": "16Mi"}, "limits": {"memory": "64Mi"}});
    namespace.create("statefulsets", workload("web", spec));
    let limit = |limits: Value| {
        let range = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "team"}, "spec": {"limits": limits}});
        namespace.apply(range.to_string());
    };

    limit(json!([
        {"type": "Container", "min": {"cpu": "50m", "memory": "100Mi"}, "maxLimitRequestRatio": {"cpu": "1.5"}},
        {"type": "Pod", "max": {"cpu": "600m"}},
    ]));
    report_on_stateful_set(
        &namespace,
        &await_refusal(&operator, target, "minimum cpu"),
        0,
    );
    paste_fix_until_admitted(&operator, target);

    limit(json!([{"type": "Container", "max": {"cpu": "400m"}}]));
    report_on_stateful_set(
        &namespace,
        &await_refusal(&operator, target, "maximum cpu"),
        1,
    );
    let finding = operator.finding(Some(target), "Change the app's resources");
    operator.paste(finding["see"].as_str().unwrap(), "");

    // The Events stay when the pod is there.
    namespace.patch(
        "statefulsets/web/status",
        json!({"status": {"replicas": 1}}),
    );
    assert!(
        !operator
            .findings(Some(target))
            .iter()
            .any(|it| says(it, REFUSES))
    );
}

#[test]
fn a_sidecar_that_breaks_pod_security_gets_the_context_of_the_app() {
    let namespace = crate::inject::restricted_namespace();
    let operator = Operator::new(&namespace);
    let target = "cronjob/web";
    let mut spec = spec_with_careful_app();
    spec["restartPolicy"] = json!("Never");
    spec["initContainers"][0]["securityContext"] = json!({"capabilities": {"add": ["KILL"]}});
    let spec = json!({"schedule": "@daily", "jobTemplate": {"spec": {"template": {"spec": spec}}}});
    namespace.create(
        "cronjobs",
        json!({"metadata": {"name": "web"}, "spec": spec}),
    );
    let is_refused = || {
        operator
            .findings(Some(target))
            .iter()
            .any(|it| says(it, REFUSES))
    };
    let job = |name: &str| json!({"kind": "Job", "name": name});

    let message = await_refusal(&operator, target, "violates PodSecurity");
    report(&namespace, job("web-other-1"), "FailedCreate", &message, 0);
    assert!(!is_refused());
    report(&namespace, job("web-1"), "FailedCreate", &message, 0);
    paste_fix_until_admitted(&operator, target);
    report(
        &namespace,
        job("web-2"),
        "SuccessfulCreate",
        "Created pod",
        1,
    );
    assert!(!is_refused());
}

#[test]
fn a_sidecar_from_the_label_is_sized_by_annotations() {
    let Injecting(namespace) = Injecting::new();
    let operator = Operator::new(&namespace);
    let target = "statefulset/web";
    let mut spec = restricted_spec();
    spec["containers"][0]["resources"] = json!({"limits": {"cpu": "500m", "memory": "256Mi"}});
    let mut set = workload("web", spec);
    set["spec"]["template"]["metadata"]["labels"]["rtcfg.dvext.io/inject"] = json!("conf");
    namespace.create("statefulsets", set);
    // The policy meets a LimitRange's bounds for containers by itself.
    let limits = json!([{"type": "Pod", "max": {"cpu": "550m"}}]);
    let range = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "team"}, "spec": {"limits": limits}});
    namespace.apply(range.to_string());

    report_on_stateful_set(
        &namespace,
        &await_refusal(&operator, target, "maximum cpu"),
        0,
    );
    paste_fix_until_admitted(&operator, target);
}
