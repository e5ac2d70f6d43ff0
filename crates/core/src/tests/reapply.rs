//! An operator asks for a Generic's actions to be run again.

use super::*;

#[test]
fn each_request_runs_the_actions_once_and_keeps_the_way_back() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.set("other", json!({"trace": true})).run();
    scenario.set("g", json!({"size": 9})).run();

    scenario.reapply("g", "first").expect("size 9").expect("");
    scenario.restart().expect("").list().expect("");
    scenario.restart().reapply("g", "second").expect("size 9");
    scenario.delete("g").expect("size 7");
}

#[test]
fn a_request_retries_what_was_given_up() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Reload)];
    scenario.set("g", json!({"level": "bad"})).run();
    scenario.exhaust_retries();
    scenario.failing.clear();
    scenario.expect("").expect_states("g Failed");

    scenario
        .reapply("g", "mended")
        .expect("level bad, reload")
        .expect_states("g Applied");
}

#[test]
fn a_request_waits_while_the_pod_is_paused() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.set("g", json!({"trace": true})).run();
    scenario.mode("paused").reapply("g", "now").expect("");
    assert_eq!(scenario.status().generics[0].reapplied, None);

    scenario.mode("").expect("trace on, reload");
    assert_eq!(
        scenario.status().generics[0].reapplied.as_deref(),
        Some("now")
    );
}

#[test]
fn a_request_that_a_generic_comes_with_asks_nothing_more() {
    Scenario::new(CONFIG)
        .set("g", json!({"trace": true}))
        .reapply("g", "before this pod")
        .expect("trace on, reload");
}
