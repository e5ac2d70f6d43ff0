//! Who is to blame for a failure, and what is tried again.

use super::*;

/// The seconds between its tries, until it is given up or has been tried twelve times more.
fn delays(scenario: &mut Scenario) -> Vec<f64> {
    let mut delays = Vec::new();
    while let Some(delay) = scenario.next_wake()
        && delays.len() < 12
    {
        if !scenario.wait(delay).run().is_empty() {
            delays.push(delay);
        }
    }
    delays
}

#[test]
fn the_kind_of_failure_chooses_the_retry() {
    let endless = [
        0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 51.2, 102.4, 204.8, 300.0,
    ];
    for (stage, expected) in [
        (Stage::Action, &endless[..]),
        (Stage::Check, &endless),
        (Stage::Reload, &endless[..5]),
    ] {
        let mut scenario = Scenario::new(CONFIG);
        scenario.failing = vec![("bad", stage)];
        scenario
            .set("g", json!({"level": "bad"}))
            .expect("level bad, reload!")
            .expect_states("g Failed");
        assert_eq!(delays(&mut scenario), expected, "{stage:?}");
        if stage.disturbs_app() {
            scenario.restart().list().expect("");
        }
        scenario
            .set("g", json!({"level": "bad", "trace": true}))
            .expect("level bad, trace on, reload!");
    }
}

#[test]
fn a_failed_verify_is_retried_once_when_it_passes_on_the_state_before() {
    let mut scenario = Scenario::new(&format!("{CONFIG}\nverify: verify"));
    scenario.failing = vec![("verify", Stage::Verify)];
    scenario
        .set("g", json!({"level": "bad"}))
        .expect("level bad, reload, verify!");
    scenario
        .wait(1.0)
        .expect("verify!")
        .wait(1.0)
        .expect("verify!");
    scenario.failing = vec![("bad", Stage::Verify)];
    scenario
        .wait(1.0)
        .expect("verify | level bad, reload, verify!");
    assert_eq!(scenario.exhaust_retries(), "");
    scenario
        .configure(&format!("{CONFIG}\nverify: mended"))
        .expect("level bad, reload, mended!");
}

#[test]
fn a_bad_input_never_keeps_a_good_one_out() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Action)];
    scenario.set("gone", json!({"trace": true})).run();
    scenario
        .delete("gone")
        .set("good", json!({"level": "good"}))
        .apply("bad", json!({"level": "bad"}), json!({"priority": 1}));
    scenario.expect("level bad, trace off, reload! | trace off, reload | level bad, reload! | level bad, reload! \
         | level good, reload");
    scenario.expect_states("bad Failed, good Applied");
    scenario
        .set("good", json!({"level": "better"}))
        .expect("level better, reload");
    scenario.wait(0.2).expect("level bad, reload!");
}

#[test]
fn only_a_process_that_was_starting_during_a_refused_change_is_reloaded_for_it() {
    let file = "files: [{path: f, template: '{{ parameters.level }}'}]";
    for (process, age, story) in [
        ("", 0, ""),
        ("process: {name: app}", 600 * 100, ""),
        ("process: {name: app}", 5 * 100, " | reload"),
        ("process: {name: app}", 0, " | reload"),
    ] {
        let mut scenario = Scenario::new(&format!(
            "{}\n{file}",
            CONFIG.replace("process: {name: app}", process)
        ));
        scenario.inputs.process = (!process.is_empty()).then(|| Process {
            started: scenario.inputs.ticks - age,
            ..Process::default()
        });
        scenario.failing = vec![("bad", Stage::Check)];
        scenario.run();
        scenario
            .set("g", json!({"level": "bad"}))
            .expect(&format!("f=bad, level bad, reload!{story}"));
    }
}

#[test]
fn a_bad_runner_up_does_not_block_an_undo() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Check)];
    scenario
        .apply("high", json!({"level": "high"}), json!({"priority": 1}))
        .set("low", json!({"level": "bad"}))
        .run();
    scenario
        .delete("high")
        .expect("level bad, reload! | level warn, reload | level bad, reload!")
        .expect_states("low Failed");
}

#[test]
fn going_back_is_never_given_up_and_stays_listed() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.set("g", json!({"trace": true})).run();
    scenario.failing = vec![("off", Stage::Reload)];
    scenario.delete("g").run();
    assert_eq!(delays(&mut scenario).len(), 12);
    scenario
        .expect_states("g Failed")
        .set("other", json!({"level": "x"}))
        .expect("level x, reload");
    scenario.failing.clear();
    scenario
        .wait(300.0)
        .expect("trace off, reload")
        .expect_states("other Applied");
}

#[test]
fn a_reapply_that_the_process_does_not_outlive_waits_for_one_that_stays_up() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.set("g", json!({"tag.a": "x"})).run();
    let reapplies = (0..10)
        .filter(|_| {
            (scenario.start_process().run() + &scenario.wait(4.0).run()).contains("tag a x")
        })
        .count();
    assert_eq!(reapplies, 2);
    scenario
        .expect_states("g Waiting")
        .set("g", json!({"tag.a": "x"}))
        .expect("tag a x")
        .expect_states("g Applied");
}

#[test]
fn a_config_that_fails_is_not_in_effect_and_holds_nothing_up() {
    let config = |text: &str| {
        format!("{CONFIG}\nfiles: [{{path: f, template: '{text} {{{{ parameters.level }}}}'}}]")
    };
    let mut scenario = Scenario::new(&config("old"));
    scenario.failing = vec![("bad", Stage::Write)];
    scenario
        .expect("f=old warn, reload")
        .configure(&config("bad"))
        .expect("f=bad warn, reload!");
    scenario
        .set("g", json!({"level": "x"}))
        .expect("f=old x, level x, reload | f=bad x, reload!");
    assert!(
        scenario
            .status()
            .service
            .message
            .starts_with("the edited config is not in effect")
    );
}

#[test]
fn undos_that_keep_failing_take_turns_with_what_is_new() {
    let mut scenario = Scenario::new(CONFIG);
    scenario
        .set("a", json!({"tag.a": "x"}))
        .set("b", json!({"tag.b": "x"}))
        .run();
    scenario.failing = vec![("untag", Stage::Action)];
    scenario.delete("a").delete("b").run();
    scenario
        .wait(1.0)
        .set("new", json!({"size": 1}))
        .expect("untag a! | get size, size 1 | untag b!");
}

#[test]
fn a_runner_up_that_took_over_without_a_process_must_still_pass() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Verify)];
    scenario
        .apply("high", json!({"level": "high"}), json!({"priority": 1}))
        .set("low", json!({"level": "bad"}))
        .run();
    scenario.inputs.process = None;
    scenario.delete("high").expect("").start_process();
    scenario
        .expect("level bad, reload! | level warn, reload | level bad, reload!")
        .expect_states("low Failed");
}

#[test]
fn a_failing_edit_that_frees_a_parameter_is_retried_no_more_than_others() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Reload)];
    scenario
        .set("a", json!({"trace": false}))
        .set("b", json!({"trace": true}))
        .run();
    scenario.set("b", json!({"level": "bad"})).run();
    assert_eq!(scenario.wait(1.0).run().matches('!').count(), 1);
}

#[test]
fn a_failed_action_is_still_retried_after_a_time_in_which_it_could_not_be_rendered() {
    let mut scenario = Scenario::new(
        "service: app
sources: {s: {kind: ConfigMap, name: s}}
parameters: {trace: {enable: 'trace on {{ sources.s.data.key }}', disable: trace off}}",
    );
    scenario.failing = vec![("trace on", Stage::Action)];
    scenario
        .source("s", &[("s", json!({"key": "k"}))])
        .expect("")
        .set("g", json!({"trace": true}))
        .expect("trace on k!");
    scenario
        .source("s", &[("s", json!({}))])
        .expect("")
        .expect_states("g Rejected");

    scenario.failing.clear();
    scenario
        .source("s", &[("s", json!({"key": "k"}))])
        .expect("trace on k");
}

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

#[test]
fn a_step_of_the_wall_clock_changes_no_wait() {
    let mut scenario = Scenario::new(&format!("{CONFIG}\ndebounce: 5s"));
    scenario.failing = vec![("bad", Stage::Action)];
    scenario.set("g", json!({"level": "bad"})).run();

    scenario.inputs.now.wall += YEAR;
    scenario.wait(4.0).expect("");
    scenario.inputs.now.wall -= 2 * YEAR;
    scenario.wait(1.0).expect("level bad, reload!");
}

#[test]
fn a_step_of_the_wall_clock_while_the_sidecar_is_down_lengthens_no_wait_beyond_the_longest() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Action)];
    scenario.set("g", json!({"level": "bad"})).run();
    let stored = scenario.stored();

    scenario.inputs.now.wall -= YEAR;
    scenario.open(stored).expect("");

    assert_eq!(scenario.next_wake(), Some(300.0));
}

#[test]
fn drift_is_repaired_again_after_the_wall_clock_has_stepped_back() {
    let mut scenario = Scenario::new(
        "service: app
drift: {every: 1m, action: repair}
files: [{path: conf, template: good}]",
    );
    scenario.expect("conf=good");
    for _ in 0..2 {
        scenario
            .state
            .schedule_drift_check(scenario.inputs.now.instant, 0.5);
        scenario.inputs.disk.insert("conf".into(), <_>::default());
        scenario.wait(60.0).expect("");

        let (_, diff) = plan(&scenario.inputs, &scenario.state);
        scenario
            .state
            .record_drift_check(&<_>::default(), &scenario.inputs, &diff, 0.5);

        scenario.expect("conf=good");
        scenario.inputs.now.wall -= YEAR;
    }
}
