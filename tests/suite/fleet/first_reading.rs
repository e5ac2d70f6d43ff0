//! What the sidecar finds out before anyone sets a value, and how that reaches the operator.

use serde_json::Value;

use super::{
    get::{REDIS, expect_reading, get, start_redis_on_socket},
    helpers::{assert_contains, assert_row, run},
};
use crate::support::{TestPod, finish, generic};

fn doctors_finding(pod: &TestPod, line: &str) -> Option<Value> {
    let answer: Value = run(&pod.namespace, line).stdout.parse().unwrap();
    let mut findings = answer["findings"].as_array().unwrap().iter();
    findings
        .find(|finding| finding["check"] == "readings")
        .cloned()
}

#[test]
fn a_wrong_password_shows_everywhere_and_clears_by_itself() {
    let mut pod = TestPod::new(REDIS);
    let _redis = start_redis_on_socket(&pod, &["--requirepass", "the-new-one"]);
    pod.launch(
        pod.sidecar_command("run")
            .env("REDISCLI_AUTH", "the-old-one"),
    );
    let namespace = &pod.namespace;

    pod.expect_service("Ready", "WRONGPASS");
    assert_eq!(pod.report()["services"][0]["reason"], "ReadFailed");
    pod.expect_metric(r#"configurator_parameters_unreadable{service="redis"} 1"#);
    assert_row(
        &run(namespace, "status").ok(),
        "redis web-0 Ready cannot read its values",
    );
    assert_contains(&run(namespace, "knobs").stderr, "WRONGPASS");
    assert_row(
        &get(namespace, ""),
        "redis maxmemory unknown - - web-0 reading of maxmemory exited 1",
    );
    for line in ["doctor -o json", "doctor web-0 -o json"] {
        let finding = doctors_finding(&pod, line).unwrap();
        assert_eq!(finding["level"], "problem");
        assert_contains(&finding["message"].to_string(), "WRONGPASS");
    }

    let mut fix = pod.command("redis-cli");
    fix.args([
        "-s",
        "redis.sock",
        "config",
        "set",
        "requirepass",
        "the-old-one",
    ]);
    finish(fix.env("REDISCLI_AUTH", "the-new-one"), "").ok();

    expect_reading(&pod, "maxmemory", "0");
    pod.expect_metric(r#"configurator_parameters_unreadable{service="redis"} 0"#);
    assert_eq!(doctors_finding(&pod, "doctor -o json"), None);
}

#[test]
fn an_app_that_is_still_starting_is_waited_for_also_by_a_change() {
    let pod = TestPod::start(REDIS);
    pod.expect_service("Waiting", "waiting for the app to answer");
    pod.apply(generic("limit").service("redis").set("maxmemory", "64mb"));
    pod.expect_state("limit", "Waiting");
    assert_eq!(doctors_finding(&pod, "doctor -o json"), None);

    let _redis = start_redis_on_socket(&pod, &[]);

    pod.expect_state("limit", "Applied");
    pod.expect_service("Ready", "");
    expect_reading(&pod, "maxmemory", "67108864");
    assert!(!pod.report().to_string().contains("Failed"));
    pod.expect_metric(r#"configurator_changes_total{service="redis",result="failure"} 0"#);
}

#[test]
fn a_reading_that_fails_fails_no_change_and_shows_no_secret() {
    let mut pod = TestPod::new(
        r#"
service: app
parameters:
  trace: {enable: 'true', disable: 'true'}
  size: {type: integer, effective: {run: cat app.conf, match: 'size (\d+)'}, set: 'true', default: 1}
  url: {type: string, get: 'echo "db:$DB_PASSWORD"', set: 'true'}
  user: {type: string, get: 'echo "no login with $DB_PASSWORD" >&2; exit 1', set: 'true'}"#,
    );
    pod.write("app.conf", "login swordfish\n");
    pod.launch(
        pod.sidecar_command("run")
            .env("DB_PASSWORD", "correct-horse"),
    );
    pod.expect_service("Ready", "did not print what `match` expects");

    let set = run(&pod.namespace, "set app trace=true --all");

    assert_contains(&set.stderr, "warning: app on web-0: cannot read its values");
    set.ok();
    assert_contains(&get(&pod.namespace, ""), "no login with ***");
    let told = pod.report().to_string() + &pod.sidecar().log();
    assert!(
        !told.contains("swordfish") && !told.contains("correct-horse"),
        "{told}"
    );
}

#[test]
fn what_has_no_effect_in_the_config_reaches_set_and_status() {
    let pod = TestPod::start(
        "
service: other
parameters: {trace: {default: false, enable: 'true', disable: 'true'}}
---
service: app
parameters:
  level: {type: string, default: warn, set: 'true', unset: 'true'}",
    );
    pod.expect_service("Ready", "`unset` never runs");
    let namespace = &pod.namespace;

    for line in [
        "set app level=debug --all --dry-run",
        "set app level=debug --all",
    ] {
        assert_contains(&run(namespace, line).stderr, "`unset` never runs");
    }
    assert_eq!(run(namespace, "set other trace=true --all").stderr, "");
    assert_row(
        &run(namespace, "status").ok(),
        "app web-0 Ready config.yaml:7: `unset` never runs",
    );
    let status: Value = run(namespace, "status -o json").ok().parse().unwrap();
    assert_eq!(status["warnings"][0]["pod"], "web-0");
}
