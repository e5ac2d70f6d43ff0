//! What the API server makes of Generics under our CRD.

use serde_json::Value;

use crate::support::{APP, Namespace, TestPod, repository};

fn manifest(fields: &str) -> String {
    format!("apiVersion: rtcfg.dvext.io/v1alpha1\nkind: Generic\nmetadata: {{name: g}}\n{fields}")
}

#[test]
fn mistakes_that_would_widen_a_generic_are_refused_with_what_to_write() {
    let namespace = Namespace::new();
    let table = [
        ("selector: {}\nspec: {service: s}", "write matchLabels: {}"),
        (
            "selector: {matchLabel: {app: a}}\nspec: {service: s}",
            "check the spelling",
        ),
        (
            "selector: {matchExpressions: []}\nspec: {service: s}",
            "write matchLabels: {}",
        ),
        (
            "selector: {matchExpressions: [{key: a, operator: NotIn}]}\nspec: {service: s}",
            "at least one value",
        ),
        (
            "spec: {service: s, selector: {matchLabels: {app: a}}}",
            "top level, beside spec",
        ),
        ("spec: {service: s, podNames: []}", "name a pod"),
        ("spec: {service: s, ttl: 2d}", "24h for 1d"),
    ];
    for (fields, words) in table {
        // Without kubectl's own check, as Helm and client libraries send it.
        let error = namespace
            .kubectl(
                &["create", "--validate=false", "-f", "-"],
                &manifest(fields),
            )
            .failed();
        assert!(error.contains(words), "{fields}: {error}");
    }
}

#[test]
fn values_keep_their_types_and_show_in_kubectl_get() {
    let namespace = Namespace::new();
    namespace.apply(manifest(
        "selector: {matchLabels: {}}\nspec: {service: web, config: {parameters: {a: true, b: 2, c: x}}}",
    ));
    let table = namespace
        .kubectl(&["get", "generics", "-o", "wide"], "")
        .ok();
    assert!(table.contains("web"), "{table}");
    assert!(table.contains(r#"{"a":true,"b":2,"c":"x"}"#), "{table}");
}

#[test]
fn what_v1alpha1_stored_is_kept_whole_and_still_applies() {
    let pod = TestPod::start(APP);
    let fixture = std::fs::read_to_string(repository("tests/fixtures/api/v1alpha1.yaml")).unwrap();
    pod.apply(&fixture);
    let objects: Vec<Value> = serde_saphyr::from_multiple(&fixture).unwrap();
    for (object, plural) in objects.iter().zip(["generics", "configreports"]) {
        let stored = pod.namespace.get(&format!("{plural}/stored"));
        for field in ["selector", "spec", "report"] {
            assert_eq!(stored[field], object[field]);
        }
    }
    pod.expect_ran(["set debug", "enable", "reload"]);
}
