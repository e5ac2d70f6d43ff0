//! A value is changed by hand, and then someone asks for it again.

use super::{
    helpers::{assert_contains, run},
    redis_pod::RedisPod,
};
use crate::support::{APP, TestPod};

const SIXTY_FOUR_MB: &str = "67108864";

#[test]
fn the_same_set_restores_a_lost_value_and_leaves_a_kept_one_alone() {
    let redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all").ok();
    redis.run("set app maxmemory=64mb --all").ok();
    assert_eq!(redis.take_ran(), ["set maxmemory"]);

    // To Redis, 64m is another number of bytes.
    for (by_hand, flags) in [("1gb", ""), ("64m", ""), ("1gb", " --for 1h")] {
        redis.ask(&format!("config set maxmemory {by_hand}"));
        redis
            .run(&format!("set app maxmemory=64mb --all{flags}"))
            .ok();
        assert_eq!(redis.maxmemory(), SIXTY_FOUR_MB);
    }

    redis.run("unset app maxmemory").ok();
    assert_eq!(redis.maxmemory(), "100000000");
}

#[test]
fn a_lost_value_is_restored_for_any_generic_that_asks_for_it() {
    let redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name a").ok();
    for line in [
        "set app maxmemory=64mb hz=20 --all --name a",
        "set app maxmemory=64mb hz=30 --all --name a",
        "set app maxmemory=64mb --all --name b --priority 1",
        "set app maxmemory=64mb --all --name weak --priority -1",
        "unset b",
    ] {
        redis.ask("config set maxmemory 1gb");
        redis.run(line).ok();
        redis.expect_state("a", "Applied");
        assert_eq!(redis.maxmemory(), SIXTY_FOUR_MB, "{line}");
    }
}

#[test]
fn an_undo_restores_an_original_that_equals_the_value_set() {
    let redis = RedisPod::start();
    redis.run("set app maxmemory=100000000 --all --name g").ok();
    redis.ask("config set maxmemory 1gb");
    redis.run("unset g").ok();
    assert_eq!(redis.maxmemory(), "100000000");
}

#[test]
fn the_same_set_restores_files_and_keys_and_reloads_only_for_that() {
    for drift in ["", "drift: {every: 1h, action: report}"] {
        let pod = TestPod::start(&format!(
            "service: app
parameters:
  level: {{type: string, default: warn}}
  workers: {{type: integer, edit: {{path: app.conf, format: kv, key: workers}}}}
  trace: {{default: false, enable: ./act enable, disable: ./act disable, reload: false}}
files: [{{path: level, template: '{{{{ parameters.level }}}}'}}]
reload: ./act reload
{drift}"
        ));
        pod.write("app.conf", "workers = 2\n");
        pod.expect_service("Ready", "");
        let set = "set app level=debug workers=8 --all --name g";
        run(&pod.namespace, set).ok();
        pod.take_ran();
        run(&pod.namespace, set).ok();
        assert_eq!(pod.take_ran(), [""; 0]);

        let takeover = set.replace("--name g", "--name h --priority 1");
        for line in [set, &format!("{set} trace=true"), &takeover] {
            pod.write("level", "by hand");
            pod.write("app.conf", "workers = 3\n");
            run(&pod.namespace, line).ok();
            let files = [pod.read("level"), pod.read("app.conf")];
            assert_eq!(files, ["debug", "workers = 8\n"], "{line} {drift}");
            assert!(pod.take_ran().contains(&"reload".to_owned()));
        }

        run(&pod.namespace, "unset g").ok();
        run(&pod.namespace, "unset h").ok();
        // Without `drift`, what someone wrote into the file is taken for its owner's new value.
        let own = if drift.is_empty() { 3 } else { 2 };
        assert_eq!(pod.read("app.conf"), format!("workers = {own}\n"));
    }
}

#[test]
fn the_same_set_runs_the_action_of_a_value_that_cannot_be_read() {
    let pod = TestPod::start(APP);
    pod.expect_service("Ready", "");
    run(&pod.namespace, "set app level=debug --all").ok();
    pod.take_ran();

    run(&pod.namespace, "set app level=debug --all").ok();
    assert_eq!(pod.take_ran(), ["set debug", "reload"]);

    pod.write("fail-set", "");
    let error = run(&pod.namespace, "set app level=debug --all").failed();
    assert_contains(&error, "set was told to fail");
}

#[test]
fn a_generic_does_not_stay_applied_once_get_has_seen_its_value_gone() {
    let redis = RedisPod::start();
    redis.run("set app maxmemory=64mb --all --name g").ok();

    redis.ask("config set maxmemory 1gb");
    redis.run("get app");
    assert_eq!(
        redis.expect_state("g", "Failed"),
        r#"drifted: maxmemory is "1073741824", and was set to "64mb""#
    );
    assert_eq!(redis.maxmemory(), "1073741824");

    redis.ask("config set maxmemory 64mb");
    redis.run("get app");
    redis.expect_state("g", "Applied");
}

#[test]
fn get_reports_a_key_that_was_changed_by_hand_and_does_not_repair_it() {
    let mut pod = TestPod::new(
        "service: app
parameters: {workers: {type: integer, edit: {path: app.conf, format: kv, key: workers}}}",
    );
    pod.write("app.conf", "workers = 2\n");
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    run(&pod.namespace, "set app workers=8 --all --name g").ok();

    pod.write("app.conf", "workers = 3\n");
    run(&pod.namespace, "get app");
    assert_contains(
        &pod.expect_state("g", "Failed"),
        r#"is "3", and was set to "8""#,
    );
    assert_eq!(pod.read("app.conf"), "workers = 3\n");

    run(&pod.namespace, "set app workers=8 --all --name g").ok();
    assert_eq!(pod.read("app.conf"), "workers = 8\n");
}
