//! State is compared: what restarts, outages and other writers do and do not cause.

use std::collections::BTreeMap;

use serde_json::json;

use super::fixture::*;
use crate::support::{Fault, Program, Relay, eventually, eventually_eq};

/// Flags under which mistaking a source that is not known for one that is absent would roll.
const CREATE_AND_DELETE: [&str; 3] = [
    "--reload-on-create",
    "--reload-on-delete",
    "--sync-after-restart",
];

fn start_through(relay: &Relay, fixture: &Fixture) -> Program {
    Program::start(
        fixture
            .command(&CREATE_AND_DELETE)
            .env("KUBECONFIG", relay.kubeconfig()),
    )
}

#[test]
fn changes_made_while_it_was_down_roll_once_and_a_restart_writes_nothing() {
    let fixture = Fixture::with_web();
    let reloader = fixture.start(&[]);
    fixture.expect_adopted(&["web"]);
    drop(reloader);
    fixture.set("configmaps/app", "2");
    fixture.set("secrets/db", "2");

    let reloader = fixture.start(&[]);
    fixture.expect_rolls(&[("web", 1)]);
    let rolled = fixture.deployment("web");
    let marks_of_rolled = marks(&rolled);
    assert_eq!(marks_of_rolled["app/STAKATER_APP_CONFIGMAP"], HASH_OF_2);
    assert!(marks_of_rolled.contains_key("app/STAKATER_DB_SECRET"));

    drop(reloader);
    let _reloader = fixture.start(&CREATE_AND_DELETE);
    fixture.catch_up();
    assert_eq!(fixture.deployment("web"), rolled);
}

#[test]
fn taking_over_from_reloader_or_adopting_a_workload_rolls_nothing() {
    let fixture = Fixture::new();
    let mut pod = pod_using(&["configmaps/app"]);
    pod["containers"][0]["env"] =
        json!([{"name": "STAKATER_APP_CONFIGMAP", "value": "an older hash"}]);
    fixture.deploy("inherited", json!({AUTO: "true"}), pod);
    fixture.deploy("late", json!({}), pod_using(&["configmaps/app"]));
    let specs = || ["inherited", "late"].map(|name| fixture.deployment(name)["spec"].clone());
    let before = specs();

    let _reloader = fixture.start(&CREATE_AND_DELETE);
    fixture.expect_adopted(&["inherited"]);
    fixture.annotate("deployments/late", json!({AUTO: "true"}));
    fixture.expect_adopted(&["late"]);
    fixture.catch_up();
    assert_eq!(specs(), before);

    fixture.set("configmaps/app", "2");
    eventually_eq(|| marks(&fixture.deployment("inherited")), marked_for_app());
}

#[test]
fn a_tool_that_strips_what_it_wrote_causes_no_loop() {
    let fixture = Fixture::with_web();
    let manifest = fixture.deployment("web");
    let sync = || {
        let stripped = json!({"metadata": {"annotations": {SEEN: null}}, "spec": manifest["spec"]});
        fixture.patch("deployments/web", stripped)
    };
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&["web"]);
    fixture.set("configmaps/app", "2");
    eventually_eq(|| marks(&fixture.deployment("web")), marked_for_app());

    sync();
    fixture.expect_adopted(&["web"]);
    let synced = sync();
    fixture.expect_rolls(&[("web", 1)]);
    assert_eq!(fixture.deployment("web"), synced);

    fixture.set("configmaps/app", "3");
    eventually_eq(|| fixture.count_events("web", "Reloaded"), 2);
}

#[test]
fn a_newer_record_is_left_alone_and_a_damaged_one_written_anew() {
    let fixture = Fixture::new();
    fixture.deploy(
        "newer",
        json!({NAMED: "app", SEEN: r#"{"v": 2}"#}),
        pod_using(&[]),
    );
    fixture.deploy(
        "damaged",
        json!({NAMED: "app", SEEN: r#"{"v": 1, "#}),
        pod_using(&[]),
    );
    let newer = fixture.deployment("newer");
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&["damaged"]);

    fixture.set("configmaps/app", "2");

    fixture.expect_rolls(&[("newer", 0), ("damaged", 1)]);
    assert_eq!(fixture.deployment("newer"), newer);
    fixture.expect_warning("newer", "it has version 2, from a newer configurator");
    fixture.expect_warning("damaged", "it is damaged");
}

#[test]
fn half_a_list_a_403_and_an_outage_roll_nothing_and_lose_nothing() {
    for (fault, words) in [
        (Fault::HalfLists, "end of file"),
        (Fault::Status(403), "answered 403"),
        (Fault::Unreachable, "is unreachable"),
    ] {
        let fixture = Fixture::with_web();
        fixture.add("configmaps/other", json!({}));
        fixture.deploy("changed", json!({NAMED: "other"}), pod_using(&[]));
        let relay = Relay::start(&fixture.cluster);
        let reloader = start_through(&relay, &fixture);
        eventually_eq(|| reloader.log().matches("recorded its sources").count(), 2);

        relay.set(fault);
        for kind in ["watch ConfigMaps", "watch Secrets"] {
            eventually(words, || {
                reloader
                    .log()
                    .lines()
                    .any(|line| line.contains(kind) && line.contains(words))
            });
        }
        fixture.set("configmaps/other", "2");
        relay.set(Fault::None);

        fixture.expect_rolls(&[("web", 0), ("changed", 1)]);
    }
}

#[test]
fn secrets_that_it_may_not_read_roll_nothing_and_hold_up_nothing() {
    for (verbs, words) in [
        (json!(["get"]), "cannot watch Secrets"),
        (json!(["list", "watch"]), "cannot get Secret"),
    ] {
        let fixture = Fixture::with_web();
        let reloader = fixture.start(&[]);
        fixture.expect_adopted(&["web"]);
        let secrets = || record(&fixture.deployment("web"))["sources"]["secret"].clone();
        let before = secrets();
        drop(reloader);
        let mut rules = documented_rules();
        rules[0]["resources"] = json!(["configmaps"]);
        rules
            .as_array_mut()
            .unwrap()
            .push(json!({"apiGroups": [""], "resources": ["secrets"], "verbs": verbs}));

        let reloader = fixture.start_with_rules(rules, &CREATE_AND_DELETE);
        reloader.expect_log(words);
        fixture.set("configmaps/app", "2");

        eventually_eq(|| marks(&fixture.deployment("web")), marked_for_app());
        assert_eq!(secrets(), before);
    }
}

#[test]
fn a_patch_that_is_refused_is_reported_and_tried_again() {
    let fixture = Fixture::with_web();
    let reloader = fixture.start(&[]);
    fixture.expect_adopted(&["web"]);
    drop(reloader);
    let mut rules = documented_rules();
    rules[1]["verbs"] = json!(["get", "list", "watch"]);
    fixture.set("configmaps/app", "2");

    let reloader = fixture.start_with_rules(rules, &[]);
    fixture.expect_warning("web", "resources: [deployments], verbs: [patch]");
    assert!(metric(&reloader, r#"reload_executed_total{success="false"}"#) > 0.0);
    fixture.grant(documented_rules());

    eventually_eq(|| marks(&fixture.deployment("web")), marked_for_app());
}

#[test]
fn a_conflict_is_retried_and_the_other_write_kept() {
    let fixture = Fixture::with_web();
    let reloader = fixture.start(&[]);
    fixture.expect_adopted(&["web"]);

    // Writes until one lands between the reloader's decision and its patch.
    let mut writes = 0;
    let mut before = BTreeMap::new();
    eventually("a conflict", || {
        before = marks(&fixture.deployment("web"));
        fixture.set("configmaps/app", &format!("after {writes}"));
        let start = std::time::Instant::now();
        while start.elapsed().as_millis() < 700 {
            writes += 1;
            fixture.patch(
                "deployments/web",
                json!({"spec": {"template": {"spec": {"hostname": format!("h{writes}")}}}}),
            );
        }
        metric(&reloader, "retries_total") > 0.0
    });

    eventually("the roll", || marks(&fixture.deployment("web")) != before);
    assert_eq!(
        fixture.deployment("web")["spec"]["template"]["spec"]["hostname"],
        format!("h{writes}")
    );
    assert_eq!(fixture.count_events("web", "ReloadFail"), 0);
}

#[test]
fn only_followed_sources_are_fetched_and_no_content_is_shown() {
    let fixture = Fixture::with_web();
    fixture.add("secrets/unused", json!({}));
    let large = "hunter2".repeat(50_000);
    fixture.set("secrets/unused", &large);
    let relay = Relay::start(&fixture.cluster);
    let reloader = start_through(&relay, &fixture);
    fixture.expect_adopted(&["web"]);

    fixture.set_key("secrets/unused", "other", "2");
    fixture.set("secrets/db", "hunter2");

    eventually_eq(|| fixture.count_events("web", "Reloaded"), 1);
    assert_eq!(relay.count(&["secrets/db"]), 2);
    assert_eq!(relay.count(&["secrets/unused"]), 0);
    assert!(
        relay.bytes() < large.len(),
        "a list or a watch brought the content of a Secret that nobody follows"
    );
    let shown = format!(
        "{} {} {:?}",
        reloader.log(),
        fixture.deployment("web"),
        fixture.events("web")
    );
    assert!(
        !shown.contains("hunter2") && !shown.contains("aHVudGVyMg"),
        "{shown}"
    );
}

#[test]
fn a_secret_made_again_rolls_only_if_it_differs() {
    let fixture = Fixture::with_web();
    let _reloader = fixture.start(&[]);
    fixture.expect_adopted(&["web"]);

    for (value, rolls) in [("1", 0), ("2", 1)] {
        fixture.remove("secrets/db");
        fixture.create(
            "secrets",
            json!({"metadata": {"name": "db"}, "stringData": {"k": value}}),
        );
        fixture.expect_rolls(&[("web", rolls)]);
    }
}
