//! What an undo goes back to: after the program has saved our value, for a boolean, and when nothing has changed.

use super::{
    get::get,
    helpers::{assert_contains, run},
    redis_pod::RedisPod,
};
use crate::support::{APP, TestPod, eventually_eq, finish};

#[test]
fn a_value_that_the_program_has_saved_is_not_its_original_and_does_not_come_back() {
    let mut redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name g").ok();
    // Sentinel sends this at a failover.
    redis.ask("config rewrite");
    redis.restart_redis();
    redis.await_sidecar();
    redis.run("unset g").ok();
    assert_eq!(redis.maxmemory(), "100000000");
    redis.expect_service("Ready", "the program has saved the value");

    redis.restart_sidecar();
    for _ in 0..2 {
        redis.restart_redis();
        eventually_eq(|| redis.maxmemory(), "100000000");
        redis.await_sidecar();
    }

    // Once the owner has cleaned the file, even our number is the owner's own.
    for own in ["5000000", "67108864"] {
        redis.write_conf(&format!("maxmemory {own}"));
        redis.restart_redis();
        redis.await_sidecar();
        assert_eq!(redis.maxmemory(), own);
    }
}

#[test]
fn an_earlier_value_that_the_program_has_saved_is_not_its_original_either() {
    let mut redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name g").ok();
    redis.ask("config rewrite");
    redis.run("set app maxmemory=128mb --all --name g").ok();
    redis.restart_sidecar();
    redis.restart_redis();
    eventually_eq(|| redis.maxmemory(), "134217728");

    redis.run("unset g").ok();
    assert_eq!(redis.maxmemory(), "100000000");
}

#[test]
fn an_owner_who_adopts_an_undone_value_keeps_it() {
    let mut redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name g").ok();
    redis.run("unset g").ok();
    redis.write_conf("maxmemory 64mb");
    redis.restart_redis();
    redis.await_sidecar();
    assert_eq!(redis.maxmemory(), "67108864");
}

#[test]
fn a_lasting_value_that_a_restart_has_lost_is_not_applied() {
    let mut redis = RedisPod::start();
    let set = "set app loglevel=verbose --all --name g";
    redis.run(set).ok();
    redis.restart_redis();
    let lost = r#"drifted: loglevel is "notice", and was set to "verbose""#;
    assert_eq!(redis.expect_state("g", "Failed"), lost);
    redis.restart_sidecar();
    redis.catch_up();
    assert_eq!(redis.expect_state("g", "Failed"), lost);

    redis.run(set).ok();
    redis.ask("config rewrite");
    redis.take_ran();
    redis.restart_redis();
    redis.await_sidecar();
    redis.expect_state("g", "Applied");
    assert_eq!(redis.take_ran(), [""; 0]);

    redis.run("unset g").ok();
    assert_eq!(redis.ask("config get loglevel"), "notice");
}

#[test]
fn get_wins_over_a_default_and_restores_a_boolean_that_was_on() {
    let redis = RedisPod::start();
    let values = || ["activerehashing", "hz"].map(|name| redis.ask(&format!("config get {name}")));
    for (switch, printed) in [("true", "yes"), ("false", "no")] {
        let said = redis
            .run(&format!(
                "set app activerehashing={switch} hz=20 --all --name g"
            ))
            .ok();
        assert!(!said.contains("not known"), "{said}");
        assert_eq!(values(), [printed, "20"]);
        redis.run("unset g").ok();
        assert_eq!(values(), ["yes", "10"]);
    }
}

#[test]
fn a_boolean_without_get_or_default_is_turned_off_and_everyone_is_told() {
    let pod = TestPod::start(APP);
    pod.expect_service("Ready", "");
    let unknown = "the original value of trace is not known";

    assert_contains(
        &run(&pod.namespace, "set app trace=true --all --name g").ok(),
        unknown,
    );
    assert_eq!(pod.entry("g")["reason"], "OriginalUnknown");
    assert_contains(&run(&pod.namespace, "unset g").stderr, unknown);
    pod.expect_ran(["enable", "reload", "disable", "reload"]);

    let checked = finish(pod.configurator().args(["check", "config.yaml"]), "");
    assert_contains(
        &(checked.stdout + &checked.stderr),
        "add `get` to read its original value",
    );
}

#[test]
fn a_set_that_changed_nothing_owes_no_undo() {
    let redis = RedisPod::start();
    redis.ask("acl setuser default -config|set");

    assert_contains(
        &redis.run("set app maxmemory=64mb --all --name g").failed(),
        "NOPERM",
    );

    redis.run("unset g").ok();
    redis.expect_undone("g");
    redis.expect_service("Ready", "");
}

#[test]
fn an_undo_that_fails_is_owed_until_the_program_has_its_original() {
    let redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name g").ok();
    redis.write("fail-set", "");

    assert_contains(&redis.run("unset g").failed(), "not undone");

    redis.ask("config set maxmemory 100000000");
    redis.expect_undone("g");
}

#[test]
fn an_undone_value_that_a_restart_brings_back_is_reported_and_left_alone() {
    let back = "hz was undone, but the program has restarted with that value";
    let mut redis = RedisPod::start();
    redis.run("set app hz=50 --all --name g").ok();
    redis.ask("config rewrite");
    redis.run("unset g").ok();
    redis.restart_sidecar();
    redis.restart_redis();

    redis.expect_service("Ready", back);
    assert_contains(&redis.run("status").ok(), back);
    assert_contains(&get(&redis.namespace, "app hz"), back);
    assert_eq!(redis.ask("config get hz"), "50");

    redis.write_conf("");
    redis.restart_redis();
    redis.await_sidecar();
    assert!(!redis.run("status").ok().contains(back));
}

#[test]
fn a_lost_journal_is_no_sign_that_the_program_has_saved_a_value() {
    let mut redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name g").ok();
    let original = || {
        let readings = redis.report()["services"][0]["readings"].to_string();
        readings.contains(r#""original":"100000000""#)
    };
    eventually_eq(original, true);
    redis.restart_sidecar_without_journal();
    redis.run("unset g").ok();
    assert_eq!(redis.maxmemory(), "100000000");

    redis.write_conf("maxmemory 64mb");
    redis.restart_redis();
    redis.await_sidecar();
    assert_eq!(redis.maxmemory(), "67108864");
}

#[test]
fn a_drifted_value_is_not_listed_as_in_effect_and_can_be_unset() {
    let redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name g").ok();
    assert_contains(&redis.run("status").ok(), "IN EFFECT");

    redis.ask("config set maxmemory 1gb");
    get(&redis.namespace, "app");
    // The report that answers `get` may precede the one with the drift.
    redis.expect_state("g", "Failed");

    assert!(!redis.run("status").stdout.contains("IN EFFECT"));
    redis.run("unset g").ok();
    assert_eq!(redis.maxmemory(), "100000000");
}

#[test]
fn a_set_that_changed_nothing_owes_no_undo_without_get_either() {
    let pod = TestPod::start(
        "service: app
parameters:
  log: {type: enum, values: [all, none], effective: echo none, set: exit 1, unset: exit 1}",
    );
    pod.expect_service("Ready", "");

    run(&pod.namespace, "set app log=all --all --name g").failed();

    run(&pod.namespace, "unset g").ok();
}
