//! How often a bad value may disturb the app, whatever else happens.

use super::*;

/// Any change of `size` makes a change of `level` write something else.
const ONE_FILE: &str = "
service: app
process: {name: app}
parameters:
  level: {type: string, default: warn}
  size: {type: integer, default: 1}
files: [{path: conf, template: '{{ parameters.level }} {{ parameters.size }}'}]
reload: reload";

fn with_bad_value(stage: Stage) -> Scenario {
    let mut scenario = Scenario::new(ONE_FILE);
    scenario.run();
    scenario.failing = vec![("bad", stage)];
    scenario.set("bad", json!({"level": "bad"}));
    scenario
}

fn failed_tries(scenario: &mut Scenario) -> usize {
    scenario.run().matches('!').count()
}

#[test]
fn retries_changes_and_restarts_all_spend_the_one_budget() {
    for (stage, expected) in [(Stage::Reload, 10), (Stage::Verify, 4)] {
        let mut scenario = with_bad_value(stage);
        let mut tries = 0;
        for second in 0..3000 {
            match second % 300 {
                50 => scenario.set("good", json!({"size": second})),
                150 => scenario.start_process(),
                250 => scenario.restart().list(),
                _ => &mut scenario,
            };
            tries += failed_tries(scenario.wait(1.0));
        }
        assert_eq!(tries, expected, "{stage:?}");
        scenario.expect_states("bad Failed, good Applied");
    }
}

#[test]
fn an_empty_budget_allows_one_try_an_hour() {
    let mut scenario = with_bad_value(Stage::Reload);
    let mut tries_by_hour = [failed_tries(&mut scenario), 0, 0];
    for minute in 0..180 {
        scenario.set("good", json!({"size": minute}));
        tries_by_hour[minute / 60] += failed_tries(scenario.wait(60.0));
    }
    assert_eq!(tries_by_hour, [10, 1, 1]);
}

#[test]
fn an_empty_budget_ignores_a_restart_within_the_hour_and_not_a_later_one() {
    let mut scenario = with_bad_value(Stage::Verify);
    scenario.run();
    scenario.exhaust_retries();
    scenario.start_process().run();
    scenario.exhaust_retries();
    scenario.start_process().run();
    scenario.wait(80.0).expect("conf=bad 1, reload!");
    scenario.failing.clear();

    scenario.wait(3599.0).start_process().expect("");
    assert_eq!(scenario.exhaust_retries(), "");

    scenario.start_process().expect("");
    scenario.wait(10.0).expect("conf=bad 1, reload");
}

#[test]
fn inputs_that_pass_check_only_together_have_a_budget_too() {
    let mut scenario = Scenario::new(&format!("{ONE_FILE}\ncheck: check"));
    scenario.run();
    scenario.failing = vec![
        ("conf=bad 1", Stage::Check),
        ("conf=warn 2", Stage::Check),
        ("conf=bad 2", Stage::Reload),
    ];
    scenario.set("a", json!({"level": "bad"})).run();
    scenario.set("b", json!({"size": 2}));

    let mut reloads = 0;
    for _ in 0..1000 {
        let changes = scenario.wait(10.0).run();
        reloads += changes.matches("conf=bad 2, check, reload!").count();
    }
    assert_eq!(reloads, 6);

    scenario.failing.pop();
    scenario.start_process().run();
    scenario.wait(10.0).run();
    scenario.expect_states("a Applied, b Applied");
}

#[test]
fn an_action_is_retried_until_it_works_even_if_other_changes_have_emptied_its_budget() {
    let mut scenario = with_bad_value(Stage::Action);
    for size in 0..30 {
        scenario.wait(10.0).set("good", json!({"size": size})).run();
    }
    scenario.failing.clear();
    scenario.wait(300.0).run();
    scenario.expect_states("bad Applied, good Applied");
}

#[test]
fn a_new_process_does_not_wait_for_the_longest_backoff() {
    let mut scenario = with_bad_value(Stage::Action);
    for _ in 0..20 {
        scenario.wait(300.0).run();
    }
    scenario.failing.clear();
    scenario.start_process().expect("");
    scenario.wait(10.0).expect("conf=bad 1, reload");
}
