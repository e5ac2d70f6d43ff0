//! Which workloads a change rolls, and how they are marked.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::eventually_eq;

#[test]
fn each_annotation_chooses_its_sources() {
    let fixture = Fixture::new();
    fixture.add(
        "configmaps/marked",
        json!({"annotations": {"reloader.stakater.com/match": "true"}}),
    );
    fixture.add(
        "configmaps/ignored",
        json!({"annotations": {"reloader.stakater.com/ignore": "true"}}),
    );
    fixture.add("configmaps/still", json!({}));
    let auto = &json!({AUTO: "true"});
    let auto_in_capitals = &json!({AUTO: "True"});
    let auto_and_named = &json!({AUTO: "true", NAMED: "ignored"});
    let auto_maps = &json!({"configmap.reloader.stakater.com/auto": "true"});
    let auto_secrets = &json!({"secret.reloader.stakater.com/auto": "true"});
    let by_regex = &json!({NAMED: "other, a.*"});
    let by_part = &json!({NAMED: "ap,p+"});
    let by_secret_name = &json!({NAMED_SECRET: "db"});
    let all_but_app = &json!({AUTO: "true", EXCLUDE: "app"});
    let all_but_db = &json!({AUTO: "true", "secrets.exclude.reloader.stakater.com/reload": "db"});
    let search = &json!({"reloader.stakater.com/search": "true"});
    // The Deployment, its annotations, the source that it references, and how often it rolls.
    let table = [
        ("auto", auto_in_capitals, "configmaps/app", 1),
        ("auto-secret", auto, "secrets/db", 1),
        ("auto-still", auto, "configmaps/still", 0),
        ("auto-ignored", auto_and_named, "configmaps/ignored", 0),
        ("maps", auto_maps, "configmaps/app", 1),
        ("maps-only", auto_maps, "secrets/db", 0),
        ("secrets", auto_secrets, "secrets/db", 1),
        ("named", by_regex, "configmaps/still", 1),
        ("named-in-part", by_part, "configmaps/app", 0),
        ("named-secret", by_secret_name, "configmaps/still", 1),
        ("no-map", all_but_app, "configmaps/app", 0),
        ("no-secret", all_but_db, "secrets/db", 0),
        ("search", search, "configmaps/marked", 1),
        ("search-unmarked", search, "configmaps/app", 0),
    ];
    for (name, annotations, source, _) in table {
        fixture.deploy(name, annotations.clone(), pod_using(&[source]));
    }
    fixture.deploy("plain", json!({}), pod_using(&["configmaps/app"]));
    let mut on_template = workload("on-template", json!({}), pod_using(&["configmaps/app"]));
    on_template["spec"]["template"]["metadata"]["annotations"] = json!({AUTO: "true"});
    fixture.create("deployments", on_template);
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&[
        "auto",
        "auto-secret",
        "maps",
        "secrets",
        "named",
        "named-secret",
        "search",
        "on-template",
    ]);

    for source in [
        "configmaps/app",
        "configmaps/marked",
        "configmaps/ignored",
        "secrets/db",
    ] {
        fixture.set(source, "2");
    }

    let rolls = table
        .iter()
        .map(|&(name, .., rolls)| (name, rolls))
        .chain([("plain", 0), ("on-template", 1)]);
    fixture.expect_rolls(&rolls.collect::<Vec<_>>());
    assert_eq!(marks(&fixture.deployment("auto")), marked_for_app());
    let of_secret = marks(&fixture.deployment("secrets"))["app/STAKATER_DB_SECRET"].clone();
    assert_eq!(of_secret.len(), HASH_OF_2.len());
    assert_ne!(of_secret, HASH_OF_2, "a guess can be tested against it");
    assert_eq!(
        fixture.deployment("plain")["metadata"]["generation"],
        1,
        "it was not written to"
    );
}

#[test]
fn every_kind_of_reference_counts_and_marks_its_container() {
    let fixture = Fixture::new();
    let app = json!({"name": "app"});
    let mount = ("volumeMounts", json!([{"name": "v", "mountPath": "/v"}]));
    let variable = (
        "env",
        json!([{"name": "K", "valueFrom": {"configMapKeyRef": {"name": "app", "key": "k"}}}]),
    );
    let volume = json!({"configMap": app});
    let projected = json!({"projected": {"sources": [{"configMap": app}]}});
    let table = [
        (
            "volume",
            "containers",
            mount.clone(),
            volume.clone(),
            "user",
        ),
        ("projected", "containers", mount.clone(), projected, "user"),
        ("variable", "containers", variable, json!({}), "user"),
        ("init", "initContainers", mount, volume, "first"),
    ];
    for (name, list, (field, usage), mut volume, _) in table.clone() {
        volume["name"] = json!("v");
        let mut pod = json!({
            "containers": [{"name": "first", "image": "i"}],
            "initContainers": [],
            "volumes": [volume],
        });
        pod[list]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "user", "image": "i", field: usage}));
        fixture.deploy(name, json!({AUTO: "true"}), pod);
    }
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&table.clone().map(|(name, ..)| name));

    fixture.set("configmaps/app", "2");

    for (name, .., container) in table {
        let expected = json!({format!("{container}/STAKATER_APP_CONFIGMAP"): HASH_OF_2});
        eventually_eq(|| json!(marks(&fixture.deployment(name))), expected);
    }
}

#[test]
fn deployments_statefulsets_and_daemonsets_roll_with_the_documented_rights() {
    let fixture = Fixture::new();
    let workloads = ["deployments/web", "statefulsets/web", "daemonsets/web"];
    let reloader = fixture.start_with_rules(documented_rules(), &[]);
    reloader.expect_log("following 0 workloads");
    for resource in workloads {
        fixture.create(
            resource.trim_end_matches("/web"),
            workload("web", json!({AUTO: "true"}), pod_using(&["configmaps/app"])),
        );
    }
    fixture.expect_adopted(&workloads);

    fixture.set("configmaps/app", "2");

    for resource in workloads {
        eventually_eq(|| marks(&fixture.get(resource)), marked_for_app());
    }
    let event = (
        "Reloaded".to_owned(),
        "ConfigMap app changed: rolled".to_owned(),
    );
    eventually_eq(|| fixture.events("web"), vec![event; 3]);
}

#[test]
fn the_annotations_strategy_marks_the_template_and_no_container() {
    let fixture = Fixture::new();
    fixture.deploy("web", json!({AUTO: "true"}), pod_using(&["configmaps/app"]));
    let _reloader = fixture.start(&["--reload-strategy=annotations"]);
    fixture.expect_adopted(&["web"]);
    let start = jiff::Timestamp::now().as_second();

    fixture.set("configmaps/app", "2");

    eventually_eq(|| fixture.count_events("web", "Reloaded"), 1);
    let web = fixture.deployment("web");
    let annotations = &web["spec"]["template"]["metadata"]["annotations"];
    let annotation = annotations["reloader.stakater.com/last-reloaded-from"].as_str();
    let reloaded_from: Value = annotation.unwrap().parse().unwrap();
    let observed_at = reloaded_from["observedAt"].as_i64().unwrap();
    let expected = json!({
        "type": "CONFIGMAP",
        "name": "app",
        "namespace": fixture.name,
        "hash": HASH_OF_2,
        "containerRefs": ["app"],
        "observedAt": observed_at,
    });
    assert_eq!(reloaded_from, expected);
    assert!(observed_at >= start);
    assert!(marks(&web).is_empty());
}

#[test]
fn under_auto_a_key_that_is_not_used_rolls_nothing() {
    let fixture = Fixture::new();
    let env = json!([{"name": "K", "valueFrom": {"secretKeyRef": {"name": "db", "key": "k"}}}]);
    let pod = json!({"containers": [{"name": "app", "image": "app", "env": env}]});
    fixture.deploy("auto", json!({AUTO: "true"}), pod.clone());
    fixture.deploy("named", json!({NAMED_SECRET: "db"}), pod);
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&["auto", "named"]);

    fixture.set_key("secrets/db", "other", "2");
    fixture.expect_rolls(&[("auto", 0), ("named", 1)]);

    fixture.set("secrets/db", "2");
    eventually_eq(|| fixture.count_events("auto", "Reloaded"), 1);
}

#[test]
fn a_bad_annotation_is_one_warning_and_the_rest_goes_on() {
    let fixture = Fixture::new();
    let period = "deployment.reloader.stakater.com/pause-period";
    fixture.deploy(
        "web",
        json!({NAMED: "app-(,app", period: "2 days"}),
        pod_using(&[]),
    );
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&["web"]);

    fixture.set("configmaps/app", "2");

    fixture.expect_rolls(&[("web", 1)]);
    fixture.expect_warning(
        "web",
        r#"configmap.reloader.stakater.com/reload: "app-(" is not a regex: unclosed group"#,
    );
    fixture.expect_warning("web", r#"pause-period: "2 days" is not a duration"#);
    assert_eq!(fixture.count_events("web", "ReloadFail"), 2);
    assert!(fixture.deployment("web")["spec"]["paused"].is_null());
}

#[test]
fn regexes_are_read_as_reloader_reads_them() {
    let fixture = Fixture::new();
    fixture.add("configmaps/app-conf", json!({}));
    let table = [
        ("suffix", "*-conf", 1),
        ("left-alternative", "app|other", 1),
        ("right-alternative", "other|conf", 1),
        ("grouped", "(app|other)", 0),
        ("quoted", r"\Qapp-\E\pL+", 1),
        ("octal", r"app\055conf", 1),
        ("brace", "app-conf{x}", 0),
        ("rust-syntax", "app-[a-z&&[^x]]+", 1),
    ];
    for (name, pattern, _) in table {
        fixture.deploy(name, json!({NAMED: pattern}), pod_using(&[]));
    }
    let reloader = fixture.start(&[]);
    fixture.expect_adopted(&table.map(|(name, ..)| name));

    fixture.set("configmaps/app-conf", "2");

    fixture.expect_rolls(&table.map(|(name, _, rolls)| (name, rolls)));
    assert!(!reloader.log().contains("not a regex"));
}

#[test]
fn an_exclusion_on_the_pod_template_counts_only_beside_the_other_annotations() {
    let fixture = Fixture::new();
    let table = [
        ("apart", json!({AUTO: "true"}), json!({EXCLUDE: "app"})),
        ("together", json!({}), json!({AUTO: "true", EXCLUDE: "app"})),
    ];
    for (name, on_workload, on_template) in table {
        let mut deployment = workload(name, on_workload, pod_using(&["configmaps/app"]));
        deployment["spec"]["template"]["metadata"]["annotations"] = on_template;
        fixture.create("deployments", deployment);
    }
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&["apart", "together"]);

    fixture.set("configmaps/app", "2");

    fixture.expect_rolls(&[("apart", 1), ("together", 0)]);
    fixture.expect_warning("apart", "it has no effect on the pod template");
}
