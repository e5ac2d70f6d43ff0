//! Holds each CRD to its struct. The API server drops a field that the schema lacks, or refuses the write.
//!
//! The examples name every field and use no `..Default::default()`, so a new field does not compile until it is here.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::{
    Resource,
    apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, ObjectMeta, Time},
};
use kube_core::TypeMeta;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_value, json};
use strum::IntoEnumIterator;

use crate::{
    CRDS, ConfigReport, ConfigRollout, GenericObject, Scalar, Selector, history,
    history::{History, HistoryEntry},
    object::{GenericConfig, GenericSpec},
    offer::{Catalog, Offer},
    reading::{FileEdit, Hunk, OwnerChange, ParameterKey, Reading, Readings},
    report::{
        GenericReport, GenericState, InEffect, Leftover, Report, ServiceReport, ServiceState,
    },
    status::{GenericStatus, PodFailure, Unreported},
};

const TIME: Timestamp = Timestamp::UNIX_EPOCH;

#[test]
fn the_generic_crd_declares_the_fields_of_its_struct() {
    let mut schema = schema_of::<GenericObject>();
    // `spec.selector` is declared only so that it can be refused.
    let spec = schema["properties"]["spec"]["properties"].as_object_mut();
    spec.unwrap().remove("selector").unwrap();

    assert_matches_schema(&full_generic(), &schema);
}

#[test]
fn the_report_crd_declares_the_fields_of_its_struct() {
    assert_matches_schema(&full_report(), &schema_of::<ConfigReport>());
}

#[test]
fn the_report_crd_lists_the_states_of_the_enums() {
    let schema = schema_of::<ConfigReport>();
    let states = |list: &str| {
        let entry = &schema["properties"]["report"]["properties"][list]["items"];
        entry["properties"]["state"]["enum"].clone()
    };
    assert_eq!(
        states("generics"),
        json!(Vec::from_iter(GenericState::iter()))
    );

    use ServiceState::*;
    assert_eq!(states("services"), json!([Ready, Waiting, Paused, Failed]));
}

#[test]
fn the_objects_of_v1alpha1_open_whole() {
    assert_opens_whole(include_str!("../../../tests/fixtures/api/v1alpha1.yaml"));
    assert_opens_whole(include_str!(
        "../../../tests/fixtures/api/v1alpha1.history.yaml"
    ));
    assert_opens_whole(include_str!(
        "../../../tests/fixtures/api/v1alpha1.readings.yaml"
    ));
}

#[test]
fn a_stored_catalog_opens_whole_and_has_its_digest() {
    let fixture = include_str!("../../../tests/fixtures/api/v1alpha1.offer.yaml");
    let stored: Vec<Value> = serde_saphyr::from_multiple(fixture).unwrap();
    for report in &stored {
        assert_eq!(&rewritten::<ConfigReport>(report), report);
    }

    let json = stored[1]["report"]["catalogs"][0].as_str().unwrap();
    let catalog: Value = json.parse().unwrap();
    assert_eq!(rewritten::<Catalog>(&catalog), catalog);
    let offer = &stored[0]["report"]["services"][0]["offer"];
    assert_eq!(offer["digest"], Catalog::digest_of(json));
}

#[test]
fn all_that_release_0_1_0_wrote_to_the_cluster_opens_whole() {
    let fixture = include_str!("../../../tests/fixtures/96b0652/objects.json");
    let list: Value = fixture.parse().unwrap();

    for object in list["items"].as_array().unwrap() {
        match object["kind"].as_str().unwrap() {
            "Generic" => assert_eq!(&rewritten::<GenericObject>(object), object),
            "ConfigReport" => assert_eq!(&rewritten::<ConfigReport>(object), object),
            "ConfigRollout" => assert_eq!(&rewritten::<ConfigRollout>(object), object),
            _ if object["source"]["component"] == history::EVENT_SOURCE => {
                let annotation = &object["metadata"]["annotations"][history::EVENT_ANNOTATION];
                let detail: Value = annotation.as_str().unwrap().parse().unwrap();
                assert_eq!(rewritten::<history::EventDetail>(&detail), detail);
            }
            _ => assert_eq!(object["involvedObject"]["kind"], "ConfigRollout"),
        }
    }
}

fn rewritten<T: Serialize + DeserializeOwned>(stored: &Value) -> Value {
    let mut written = json!(T::deserialize(stored).unwrap());
    remove_nulls(&mut written);
    written
}

/// A status is written as a merge patch, so the API server stores none of its nulls.
fn remove_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(remove_nulls);
    }
}

fn assert_opens_whole(fixture: &str) {
    let stored: Vec<Value> = serde_saphyr::from_multiple(fixture).unwrap();

    let generic: GenericObject = from_value(stored[0].clone()).unwrap();
    assert_eq!(json!(generic), stored[0]);
    let report: ConfigReport = from_value(stored[1].clone()).unwrap();
    assert_eq!(json!(report), stored[1]);
}

#[test]
fn the_rollouts_of_v1alpha1_open_whole_and_have_the_fields_of_the_crd() {
    let fixtures = [
        include_str!("../../../tests/fixtures/api/rollout-v1alpha1.yaml"),
        include_str!("../../../tests/fixtures/api/rollout-v1alpha1.requests.yaml"),
        include_str!("../../../tests/fixtures/api/rollout-v1alpha1.expiry.yaml"),
    ];
    let stored = fixtures.map(|fixture| serde_saphyr::from_str::<Value>(fixture).unwrap());
    for rollout in &stored {
        assert_eq!(&rewritten::<ConfigRollout>(rollout), rollout);
    }

    let schema = schema_of::<ConfigRollout>();
    assert_values_match("", &stored.each_ref(), &schema);
    let phase = &schema["properties"]["status"]["properties"]["phase"];
    assert_eq!(
        phase["enum"],
        json!(Vec::from_iter(super::rollout::Phase::iter()))
    );
}

fn schema_of<K: Resource>() -> Value {
    let crds: Vec<Value> = serde_saphyr::from_multiple(CRDS).unwrap();
    let mut specs = crds.iter().map(|crd| &crd["spec"]);
    let spec = specs.find(|spec| spec["names"]["kind"] == K::KIND).unwrap();
    assert_eq!(spec["group"], K::GROUP);
    assert_eq!(spec["names"]["plural"], K::URL_PATH_SEGMENT);
    assert_eq!(spec["versions"][0]["name"], K::VERSION);
    spec["versions"][0]["schema"]["openAPIV3Schema"].clone()
}

fn assert_matches_schema<K: Serialize + DeserializeOwned>(object: &K, schema: &Value) {
    let written = json!(object);
    assert_values_match("", &[&written], schema);
    assert_eq!(json!(from_value::<K>(written.clone()).unwrap()), written);
}

/// `values` are all that the example holds at `path`. Between them they must use every field of `schema`, and no other.
fn assert_values_match(path: &str, values: &[&Value], schema: &Value) {
    assert!(!values.is_empty(), "{path} is only in the CRD");
    for value in values {
        assert_value_allowed(path, value, schema);
    }
    if let Some(item_schema) = schema.get("items") {
        let lists = values.iter().filter_map(|value| value.as_array());
        let items: Vec<_> = lists.flatten().collect();
        assert_values_match(&format!("{path}[]"), &items, item_schema);
    }
    let mappings: Vec<_> = values
        .iter()
        .filter_map(|value| value.as_object())
        .collect();
    if let Some(entry_schema) = schema.get("additionalProperties") {
        let entries: Vec<_> = mappings.iter().flat_map(|map| map.values()).collect();
        assert_values_match(&format!("{path}.*"), &entries, entry_schema);
    } else if let Some(declared) = schema["properties"].as_object() {
        let used: BTreeSet<_> = mappings.iter().flat_map(|map| map.keys()).collect();
        assert_eq!(used, declared.keys().collect(), "the fields of {path}");
        for (name, field_schema) in declared {
            let fields: Vec<_> = mappings.iter().filter_map(|map| map.get(name)).collect();
            assert_values_match(&format!("{path}.{name}"), &fields, field_schema);
        }
    }
}

fn assert_value_allowed(path: &str, value: &Value, schema: &Value) {
    let json_type = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    if let Some(declared) = schema.get("type") {
        assert_eq!(declared, json_type, "the type of {path}");
    }
    if let Some(allowed) = schema["enum"].as_array() {
        assert!(allowed.contains(value), "{path} does not allow {value}");
    }
    for name in schema["required"].as_array().into_iter().flatten() {
        let field = value.get(name.as_str().unwrap());
        assert!(field.is_some(), "{path} requires {name}");
    }
}

fn full_generic() -> GenericObject {
    let selector: Selector = "app=web,tier!=canary".parse().unwrap();
    GenericObject {
        types: TypeMeta::resource::<GenericObject>(),
        metadata: ObjectMeta::default(),
        selector: Some(LabelSelector::from(&selector)),
        spec: GenericSpec {
            service: "nginx".into(),
            config: GenericConfig {
                parameters: BTreeMap::from([("trace".into(), Scalar::Boolean(true))]),
            },
            pod_names: Some(vec!["web-0".into()]),
            priority: Some(10),
            ttl: Some("15m".into()),
            expires_at: Some(TIME),
        },
        status: Some(GenericStatus {
            observed_generation: 1,
            seen_by: 1,
            applied: 0,
            waiting: 0,
            overridden: 0,
            expired: 0,
            failed: 1,
            progress: "0/1".into(),
            expires_at: Some(TIME),
            failures: vec![PodFailure {
                pod: "web-0".into(),
                state: GenericState::Failed,
                message: "check exited 1".into(),
            }],
            unreported: Some(Unreported {
                count: 1,
                pods: vec!["web-1".into()],
            }),
            conditions: vec![Condition {
                type_: "Stalled".into(),
                status: "True".into(),
                reason: "Failed".into(),
                message: "Failed on 1 of 1 pod".into(),
                observed_generation: Some(1),
                last_transition_time: Time(TIME),
            }],
        }),
    }
}

fn full_report() -> ConfigReport {
    let one_parameter_of_each_type = json!([
        {"name": "trace", "type": "boolean", "default": false, "description": "Trace each request"},
        {"name": "workers", "type": "integer", "min": 1, "max": 64, "maxTTL": "1h"},
        {"name": "level", "type": "enum", "values": ["debug", "warn"]},
        {"name": "tag.*", "type": "string", "key": "[a-z]+", "pattern": "[a-z]+"},
        {"name": "delay", "type": "string", "range": {"min": 0.5, "max": 9.5, "unit": "s", "suffixes": ["ms"], "real": true}},
    ]);
    let service = ServiceReport {
        name: "nginx".into(),
        pid: Some(7),
        state: ServiceState::Waiting,
        reason: Some("SourceMissing".into()),
        message: "waiting for the source tls".into(),
        parameters: from_value(one_parameter_of_each_type).unwrap(),
        offer: Some(Offer {
            digest: Some("0123".into()),
            count: Some(200),
            max_ttl: "1h".parse().ok(),
            catalog: Default::default(),
        }),
        in_effect: vec![InEffect {
            name: "level".into(),
            value: "debug".into(),
            generic: "debug".into(),
            since: TIME,
            expiry: Some(TIME),
        }],
        features: vec!["Reapply".into()],
        readings: Some(Readings {
            values: vec![Reading {
                name: "level".into(),
                value: Some("info".into()),
                file: Some("/etc/app.ini".into()),
                time: Some(TIME),
                reason: Some("ReadFailed".into()),
                message: Some("get of level exited 1".into()),
                generic: Some("debug".into()),
                original: Some("warn".into()),
                differs: true,
                owner_change: Some(OwnerChange {
                    reason: "Hidden".into(),
                    value: Some("error".into()),
                }),
            }],
            answered: vec!["reading-x7k2p".into()],
            edits: vec![FileEdit {
                request: "reading-x7k2p".into(),
                path: "/etc/app.ini".into(),
                format: "ini".into(),
                keys: vec![ParameterKey {
                    parameter: "level".into(),
                    key: vec!["level".into()],
                }],
                hunks: vec![Hunk {
                    after: 2,
                    removed: "level = warn\n".into(),
                    added: "level = debug\n".into(),
                }],
                message: Some("withheld".into()),
            }],
        }),
        history: Some(History {
            since: TIME,
            truncated: true,
            entries: vec![HistoryEntry {
                time: TIME,
                action: "Failed".into(),
                generic: "debug".into(),
                generation: 1,
                change: "level=debug".into(),
                by: "ann".into(),
                reason: "INC-42".into(),
                message: "check exited 1".into(),
            }],
        }),
    };
    let generic = GenericReport {
        name: "debug".into(),
        uid: "1".into(),
        generation: 1,
        state: GenericState::Failed,
        reason: Some("CheckFailed".into()),
        message: "check exited 1".into(),
        reapplied: Some("2027-01-05T09:00:00Z by bob".into()),
        leftover: Some(Box::new(Leftover {
            service: "nginx".into(),
            values: BTreeMap::from([("level".into(), "debug".into())]),
        })),
    };
    ConfigReport {
        types: TypeMeta::resource::<ConfigReport>(),
        metadata: ObjectMeta::default(),
        report: Report {
            services: vec![service],
            generics: vec![generic],
            omitted_generics: Some(1),
            agent: Some(1),
            journal_lost: true,
            config_hash: Some("5c1f".into()),
            catalogs: vec!["{}".into()],
        },
    }
}
