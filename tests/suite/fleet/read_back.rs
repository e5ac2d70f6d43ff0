//! Applied and Undone are what the program says, and not what an action does.

use serde_json::json;

use super::{
    helpers::{assert_contains, run},
    redis_pod::RedisPod,
};
use crate::support::{TestPod, eventually, generic};

/// The program's value is the file `live`, and `WAY` is how the parameter gets there.
const CONFIG: &str = "
service: app
parameters:
  level: {type: string, WAY}
";

fn pod_with(way: &str, more: &str) -> TestPod {
    let mut pod = TestPod::new(&(CONFIG.replace("WAY", way) + more));
    pod.write("live", "info");
    pod.write("app.conf", "level = info\n");
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    pod
}

fn live(pod: &TestPod) -> String {
    pod.read("live").trim().to_owned()
}

#[test]
fn a_value_that_the_program_clamps_is_rolled_back() {
    let redis = RedisPod::start();
    redis.apply(generic("g").set("hz", 1000));

    let message = redis.expect_state("g", "Failed");
    assert_contains(&message, r#"did not take "1000" for hz: it has "500""#);
    assert_eq!(redis.entry("g")["reason"], "VerifyFailed");

    redis.run("unset g").ok();
    assert_eq!(redis.ask("config get hz"), "10");
}

#[test]
fn a_value_that_the_program_ignores_is_given_up_after_two_tries() {
    let pod = pod_with(
        "get: {run: cat live, timeout: 2s}, set: './act set {{ value }}'",
        "",
    );
    pod.apply(generic("g").set("level", "debug"));

    pod.expect_ran(["set debug", "set info", "set debug", "set info"]);
    assert_eq!(
        pod.expect_state("g", "Failed"),
        r#"the program did not take "debug" for level: it has "info" (given up)"#
    );
}

#[test]
fn a_program_may_be_late_and_have_a_spelling_of_its_own() {
    // It takes a value up only after it has been asked for it twice, and calls debug FINE.
    let pod = pod_with(
        "get: 'cat live; [ ! -e next ] || mv next live; [ ! -e wanted ] || mv wanted next', \
         set: 'echo {{ value }} | sed s/debug/FINE/ >wanted'",
        "",
    );

    let said = run(&pod.namespace, "set app level=debug --all --name g").ok();
    assert_eq!(live(&pod), "FINE");
    let guess = r#"the program has "FINE" for level, which is taken to mean "debug""#;
    assert_contains(&said, guess);
    assert_contains(&run(&pod.namespace, "status").ok(), guess);
    run(&pod.namespace, "unset g").ok();
    assert_eq!(live(&pod), "info");
}

#[test]
fn a_reading_that_fails_confirms_neither_a_value_nor_its_undo() {
    let pod = pod_with(
        "default: info, set: './act set {{ value }} && echo {{ value }} >live', \
         effective: {run: 'test ! -e locked && cat live', timeout: 2s}",
        "",
    );
    run(&pod.namespace, "set app level=debug --all --name g").ok();
    pod.write("locked", "");

    let error = run(&pod.namespace, "unset g").failed();
    assert_contains(&error, "not undone: level cannot be confirmed");
    pod.remove("locked");
    pod.expect_undone("g");
    pod.expect_ran(["set debug", "set info"]);

    pod.write("locked", "");
    let error = run(&pod.namespace, "set app level=debug --all --name g").failed();
    assert_contains(&error, "level cannot be confirmed");
    // A retry may already have followed the rollback.
    assert_eq!(pod.ran()[..2], ["set debug", "set info"]);
    pod.remove("locked");
    pod.expect_state("g", "Applied");
}

#[test]
fn an_edit_and_its_undo_count_once_the_program_has_loaded_them() {
    let pod = pod_with(
        "edit: {path: app.conf, format: kv, key: level}, effective: {run: cat live, timeout: 2s}",
        "reload: test -e deaf || cut -d ' ' -f 3 app.conf >live",
    );
    run(&pod.namespace, "set app level=debug --all --name g").ok();
    pod.write("deaf", "");

    let error = run(&pod.namespace, "unset g").failed();
    assert_contains(&error, r#"it has "debug", and had "info""#);
    pod.remove("deaf");
    pod.expect_undone("g");
    assert_eq!(live(&pod), "info");

    pod.write("deaf", "");
    let error = run(&pod.namespace, "set app level=trace --all --name g").failed();
    assert_contains(&error, r#"did not take "trace" for level: it has "info""#);
    run(&pod.namespace, "unset g").ok();
    assert_eq!(pod.read("app.conf"), "level = info\n");
}

#[test]
fn what_the_program_has_is_withheld_if_the_service_has_a_secret() {
    let pod = pod_with(
        "get: cat live, set: 'echo {{ value }} | sed s/5/31337/ >live'",
        "sources: {login: {kind: Secret, name: login, optional: true}}",
    );
    pod.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}));
    pod.apply(generic("g").set("level", "5"));

    assert_contains(&pod.expect_state("g", "Failed"), "details withheld");
    assert!(!pod.report().to_string().contains("\"31337"));
    assert!(!pod.sidecar().log().contains("\"31337"));
}

#[test]
fn a_quiet_client_that_gets_no_answer_is_waiting_for_the_app() {
    let table = [
        (
            "curl -sf --unix-socket absent.sock http://localhost/",
            "Waiting",
        ),
        ("curl() { return 52; }; curl", "Waiting"),
        ("wget() { return 4; }; wget", "Waiting"),
        ("curl() { return 22; }; curl", "Failed"),
        ("exit 7", "Failed"),
    ];
    for (get, state) in table {
        let pod = TestPod::start(&CONFIG.replace("WAY", &format!("get: '{get}', set: 'true'")));
        pod.apply(generic("g").set("level", "debug"));

        let has_tried = || {
            pod.entry("g")["message"]
                .to_string()
                .contains("get of level exited")
        };
        eventually("`get` to fail", has_tried);
        pod.expect_state("g", state);
    }
}
