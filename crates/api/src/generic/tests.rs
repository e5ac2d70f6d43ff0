use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Generic;

/// Reads `object` with its metadata filled in, and its service unless it has one.
fn read(mut object: Value) -> Generic {
    object["metadata"] = json!({
        "name": "g",
        "uid": "1",
        "generation": 1,
        "creationTimestamp": "2027-01-05T09:00:00Z",
    });
    let spec = &mut object["spec"];
    if (spec.is_null() || spec.is_object()) && spec.get("service").is_none() {
        spec["service"] = json!("web");
    }
    Generic::from_json(&object.to_string()).unwrap()
}

fn with_parameters(parameters: Value) -> Value {
    json!({"spec": {"config": {"parameters": parameters}}})
}

#[test]
fn the_earlier_of_ttl_and_expires_at_counts() {
    let expiry = |ttl| {
        let generic = read(json!({"spec": {"ttl": ttl, "expiresAt": "2027-01-05T10:00:00Z"}}));
        generic.expiry.unwrap().unwrap().to_string()
    };
    assert_eq!(expiry("15m"), "2027-01-05T09:15:00Z");
    assert_eq!(expiry("2h"), "2027-01-05T10:00:00Z");
}

#[test]
fn each_error_is_named() {
    let many: BTreeMap<_, _> = (0..257).map(|n| (format!("p{n}"), true)).collect();
    let large = "x".repeat(64 * 1024 + 1);
    let table = [
        (json!({"selector": {}}), "needs matchLabels"),
        (
            json!({"selector": {"matchExpressions": []}}),
            "needs matchLabels",
        ),
        (
            json!({"selector": {"matchExpressions": [{"key": "a", "operator": "NotIn"}]}}),
            "at least one value",
        ),
        (
            json!({"selector": {"matchExpressions": [{"operator": "Exists"}]}}),
            "selector.matchExpressions[0].key is missing",
        ),
        (json!({"spec": {"selector": {}}}), "top level"),
        (json!({"spec": {"service": null}}), "service is missing"),
        (json!({"spec": {"podNames": []}}), "podNames is empty"),
        (
            json!({"spec": {"ttl": "2d"}}),
            "spec.ttl: \"2d\" is not a duration, since days are no unit here; write 48h",
        ),
        (with_parameters(json!({"ratio": 1.1})), "quote it"),
        (with_parameters(json!(many)), "limit of 256"),
        (with_parameters(json!({"a": large})), "limit of 64 KiB"),
    ];
    for (object, words) in table {
        let generic = read(object);
        let error = generic.error().expect(words);
        assert!(error.contains(words), "{words}: {error}");
    }
}

#[test]
fn a_wrong_type_is_described_in_the_words_of_yaml() {
    let table = [
        (
            "spec: {priority: '10'}",
            r#"spec.priority: expected an integer, not the text "10"; remove the quotes"#,
        ),
        (
            "spec: {priority: high}",
            r#"spec.priority: expected an integer, not the text "high""#,
        ),
        (
            "spec: {priority: 1.5}",
            "spec.priority: expected an integer, not the number 1.5",
        ),
        (
            "spec: {priority: 9223372036854775808}",
            "spec.priority: expected an integer, not the number 9223372036854775808; it does not fit in 64 bits",
        ),
        ("spec: [web]", "spec: expected a mapping, not a list"),
        (
            "spec: {service: 8080}",
            "spec.service: expected text, not the number 8080; quote it",
        ),
        (
            "spec: {service: {name: web}}",
            "spec.service: expected text, not a mapping",
        ),
        (
            "spec: {podNames: web-0}",
            r#"spec.podNames: expected a list, not the text "web-0""#,
        ),
        (
            "spec: {podNames: [web-0, 1]}",
            "spec.podNames[1]: expected text, not the number 1; quote it",
        ),
        (
            "spec: {ttl: 60}",
            "spec.ttl: expected a duration such as 15m or 1h30m, not the number 60",
        ),
        (
            "spec: {expiresAt: tomorrow}",
            r#"spec.expiresAt: expected a time with its zone, such as 2027-01-05T10:00:00Z, not the text "tomorrow""#,
        ),
        (
            "spec: {config: true}",
            "spec.config: expected a mapping, not the boolean true",
        ),
        (
            "spec: {config: {parameters: [a]}}",
            "spec.config.parameters: expected a mapping, not a list",
        ),
        (
            "selector: app=web",
            r#"selector: expected a mapping, not the text "app=web""#,
        ),
        (
            "selector: {matchLabels: {canary: true}}",
            r#"selector.matchLabels["canary"]: expected text, not the boolean true; quote it"#,
        ),
        (
            "selector: {matchLabels: {app: null}}",
            r#"selector.matchLabels["app"]: expected text, not an empty value"#,
        ),
        (
            "selector: {matchExpressions: {key: a}}",
            "selector.matchExpressions: expected a list, not a mapping",
        ),
        (
            "selector: {matchExpressions: [{key: a, operator: In, values: b}]}",
            r#"selector.matchExpressions[0].values: expected a list, not the text "b""#,
        ),
    ];
    for (yaml, message) in table {
        let generic = read(serde_saphyr::from_str(yaml).unwrap());
        assert_eq!(generic.error(), Some(message), "{yaml}");
    }
}

#[test]
fn an_error_in_one_part_leaves_the_others_readable() {
    let generic = read(json!({"spec": {"ttl": "1m", "config": {"parameters": {"a": [1]}}}}));
    assert!(generic.parameters.is_err());
    assert!(generic.selector.is_ok());
    assert!(generic.expiry.unwrap().is_some());
}
