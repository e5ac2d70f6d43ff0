//! Inputs that arrive in an unlucky order, and an app that is slow or unwell.

use super::*;

const IN_FILES: &str = "
service: app
process: {name: app}
parameters:
  level: {type: string, default: warn}
  size: {type: integer, default: 1}
  rule.*: {type: string}
  drain: {enable: drain on, disable: drain off, reload: false}
files:
- {path: level, template: '{{ parameters.level }}'}
- {path: size, template: '{{ parameters.size }}'}
- {path: rules, template: '{{ parameters.rule | items | map(\"last\") | join }}'}
check: check
reload: reload";

fn started(config: &str) -> Scenario {
    let mut scenario = Scenario::new(config);
    scenario.run();
    scenario
}

fn reason(scenario: &Scenario) -> String {
    scenario.status().generics[0].reason.clone().unwrap()
}

#[test]
fn a_reload_that_is_not_delivered_waits_without_limit_and_keeps_its_files() {
    let mut scenario = started(IN_FILES);
    scenario.failing = vec![("reload", Stage::Delivery)];
    scenario
        .set("g", json!({"level": "debug"}))
        .expect("level=debug, check, reload...");
    for _ in 0..50 {
        scenario
            .wait(2.0)
            .expect("reload...")
            .expect_states("g Waiting");
    }
    assert_eq!(reason(&scenario), "WaitingForApp");
    assert_eq!(scenario.status().not_ready, [""; 0]);

    scenario
        .set("other", json!({"drain": true}))
        .expect("drain on, check");
    scenario.expect_states("g Waiting, other Applied");

    scenario.failing.clear();
    scenario
        .wait(2.0)
        .expect("reload")
        .expect_states("g Applied, other Applied");
}

#[test]
fn one_bad_generic_among_a_hundred_costs_one_reload() {
    let mut scenario = started(IN_FILES);
    scenario.failing = vec![("bad", Stage::Check)];
    for number in 0..100 {
        let value = if number == 37 { "bad" } else { "ok" };
        scenario.set(
            &format!("g{number}"),
            json!({format!("rule.{number}"): value}),
        );
    }

    let changes = scenario.run();

    let reloads = changes
        .split(" | ")
        .filter(|change| change.ends_with("reload"))
        .count();
    assert_eq!(reloads, 1, "{changes}");
    assert!(changes.matches("check").count() <= 18, "{changes}");
    assert_eq!(scenario.status().in_effect.len(), 99);
}

#[test]
fn what_failed_check_is_tried_after_each_change_without_its_live_actions() {
    let mut scenario = started(IN_FILES);
    scenario.failing = vec![("bad", Stage::Check)];
    scenario
        .set("bad", json!({"level": "bad", "drain": true}))
        .expect("level=bad, drain on, check, reload!");
    scenario
        .set("good", json!({"size": 2}))
        .expect("size=2, check, reload | try level=bad, check!");
}

#[test]
fn what_the_app_refused_is_tried_again_only_when_it_renders_differently() {
    let config = IN_FILES.replace(
        "'{{ parameters.level }}'",
        "'{{ parameters.level }} {{ pod.labels.app }} {{ revision[:0] }}'",
    );
    let mut scenario = started(&config);
    scenario.failing = vec![("bad web", Stage::Reload)];
    scenario.set("bad", json!({"level": "bad"})).run();
    scenario.exhaust_retries();

    scenario
        .set("good", json!({"size": 2}))
        .expect("size=2, check, reload");
    scenario
        .restart()
        .list()
        .expect("")
        .expect_states("bad Failed, good Applied");

    scenario.label("app", "db").run();
    scenario.expect_states("bad Applied, good Applied");
}

#[test]
fn a_generic_that_needs_another_s_value_follows_it_in_and_out() {
    let template = "'{{ parameters.level }}{{ parameters.rule.base if parameters.level == \"derived\" else \"\" }}'";
    let mut scenario = started(&IN_FILES.replace("'{{ parameters.level }}'", template));
    scenario
        .set("a", json!({"level": "derived"}))
        .set("c", json!({"drain": true}))
        .run();
    scenario.expect_states("a Rejected, c Applied");

    scenario.set("b", json!({"rule.base": "x"})).run();
    scenario.expect_states("a Applied, b Applied, c Applied");

    let changes = scenario.delete("b").run();
    assert!(
        changes.ends_with("level=warn, rules=, check, reload") && !changes.contains("drain"),
        "{changes}"
    );
    scenario.expect_states("a Rejected, c Applied");
}

#[test]
fn an_edited_config_and_a_generic_that_only_it_takes_pass_together() {
    let edited = "service: app\nparameters: {n: {type: integer}}\nfiles: [{path: f, template: '{{ parameters.n + 1 }}'}]";
    let mut scenario = started("service: app");
    scenario.configure(edited).expect("");
    scenario
        .set("g", json!({"n": 1}))
        .expect("f=2")
        .expect_states("g Applied");
}

#[test]
fn a_parameter_that_is_dropped_with_its_source_is_undone_with_that_source() {
    let config = "
service: app
process: {name: app}
sources: {s: {kind: ConfigMap, name: s}}
parameters: {trace: {enable: trace on, disable: 'trace off {{ sources.s.data.key }}'}}";
    for process_is_down in [false, true] {
        let mut scenario = Scenario::new(config);
        scenario
            .source("s", &[("s", json!({"key": "k1"}))])
            .set("g", json!({"trace": true}))
            .expect("trace on");
        scenario.configure("service: app\nprocess: {name: app}");
        if process_is_down {
            scenario
                .stop_process()
                .expect("")
                .restart()
                .list()
                .start_process();
        }
        scenario.expect("trace off k1").expect_states("g Rejected");
        assert_eq!(scenario.status().service.message, "");
    }
}

#[test]
fn a_key_that_an_undo_needs_is_kept_until_that_undo_has_run() {
    let mut scenario = Scenario::new(
        "service: app
sources: {s: {kind: ConfigMap, name: s}}
parameters: {trace: {enable: trace on, disable: 'trace off {{ sources.s.data.key }}'}}",
    );
    scenario
        .source("s", &[("s", json!({"key": "k1"}))])
        .set("g", json!({"trace": true}))
        .run();
    scenario.source("s", &[("s", json!({}))]).expect("");
    assert!(
        scenario
            .status()
            .service
            .message
            .contains("disable of trace cannot be rendered")
    );

    scenario.delete("g").expect("trace off k1");
    assert_eq!(scenario.status().service.message, "");
}

#[test]
fn after_a_crash_loop_the_process_that_stays_up_gets_its_value() {
    for crashes in 1..=14 {
        let mut scenario = Scenario::new(CONFIG);
        scenario.set("g", json!({"tag.a": "x"})).run();
        for _ in 0..crashes {
            scenario.start_process().run();
            scenario.wait(4.0).run();
        }
        scenario.exhaust_retries();
        scenario.expect_states("g Applied");
    }
}

#[test]
fn a_value_that_crashes_even_a_healthy_process_stays_given_up() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.set("g", json!({"tag.a": "x"})).run();
    let mut reapplies = 0;
    scenario.start_process();
    for _ in 0..1000 {
        if scenario.run().contains("tag a x") {
            reapplies += 1;
            // The kubelet waits before it starts the container again.
            scenario.stop_process().run();
            scenario.wait(30.0).start_process();
        }
        scenario.wait(1.0);
    }
    assert_eq!(reapplies, 3);
    assert_eq!(reason(&scenario), "CrashAfterReapply");
}

#[test]
fn a_value_that_crashes_the_app_does_not_take_another_generic_with_it() {
    for (older, newer) in [("good", "bad"), ("bad", "good")] {
        for seconds_to_crash in [0.0, 1.0, 8.0] {
            let mut scenario = Scenario::new(CONFIG);
            for name in [older, newer] {
                let parameters = json!({format!("tag.{name}"): "x"});
                scenario.set(name, parameters).run();
                scenario.wait(60.0);
            }

            let mut crashes = 0;
            scenario.start_process();
            for _ in 0..1000 {
                if scenario.run().contains("tag bad x") {
                    crashes += 1;
                    scenario.wait(seconds_to_crash).stop_process().run();
                    scenario.wait(1.0).start_process();
                } else {
                    scenario.wait(1.0);
                }
            }

            assert_eq!(crashes, 3);
            scenario.expect_states("bad Failed, good Applied");
        }
    }
}

#[test]
fn what_the_app_refused_gets_one_try_on_a_new_process_that_has_stayed_up() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Reload)];
    scenario.set("g", json!({"level": "bad"})).run();
    scenario.exhaust_retries();

    scenario.wait(60.0).start_process().expect("");
    scenario.wait(10.0).expect("level bad, reload!");
    assert_eq!(scenario.exhaust_retries(), "");

    scenario.failing.clear();
    scenario.wait(60.0).start_process().expect("");
    // The last try did not help, so this process must stay up for longer.
    scenario
        .restart()
        .list()
        .wait(19.0)
        .expect("")
        .wait(1.0)
        .expect("level bad, reload")
        .expect_states("g Applied");
}

#[test]
fn an_undo_leaves_a_successor_s_own_value_alone_and_takes_ours_back() {
    for (found, undo) in [("9", "get size"), ("3", "get size, size 7")] {
        let mut scenario = Scenario::new(CONFIG);
        scenario.set("g", json!({"size": 3})).run();
        scenario.stop_process().delete("g").expect("");
        scenario.found_by_get = found;
        scenario.start_process().expect(undo).expect_states("");
    }
}

#[test]
fn a_parameter_that_only_env_reads_has_an_effect_or_is_not_applied() {
    let config = "
service: app
env: {F: '{{ parameters.mode }}'}
parameters: {mode: {type: string, default: a}, trace: {enable: trace on, disable: trace off, reload: false}}";
    let mut scenario = Scenario::new(&format!("{config}\nreload: reload"));
    scenario
        .set("g", json!({"mode": "b"}))
        .expect("reload F=b")
        .expect_states("g Applied");
    scenario.delete("g").expect("reload F=a");

    let mut scenario = Scenario::new(config);
    scenario
        .set("g", json!({"mode": "b"}))
        .expect("")
        .expect_states("g Waiting");
    assert_eq!(reason(&scenario), "NoEffect");
    scenario
        .set("trace", json!({"trace": true}))
        .expect("trace on F=b")
        .expect_states("g Applied, trace Applied");
    scenario.delete("g").expect("trace on F=a");
}

#[test]
fn a_path_source_that_each_reload_edits_is_read_ever_more_rarely() {
    let mut scenario =
        Scenario::new("service: app\nsources: {mounted: {path: /etc/app}}\nreload: reload");
    let mut reloads = 0;
    let edit = |scenario: &mut Scenario, version: u32| {
        scenario.source("mounted", &[("", json!({"file": version.to_string()}))]);
    };
    edit(&mut scenario, 1000);
    scenario.run();
    edit(&mut scenario, reloads);
    for _ in 0..600 {
        if !scenario.wait(0.1).run().is_empty() {
            reloads += 1;
            edit(&mut scenario, reloads);
        }
    }
    assert_eq!(reloads, 17);
    assert_eq!(scenario.status().service.reason.unwrap(), "FeedbackLoop");

    // An edit by someone else ends the wait.
    edit(&mut scenario, 2000);
    scenario.expect("reload");
}

#[test]
fn tries_after_restarts_end_if_each_leaves_the_app_to_its_liveness_probe() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Reload)];
    scenario.set("g", json!({"level": "bad"})).run();
    scenario.exhaust_retries();

    let mut tries = 0;
    scenario.wait(30.0).start_process();
    for _ in 0..2000 {
        if !scenario.wait(10.0).run().is_empty() {
            tries += 1;
            scenario.wait(30.0).start_process();
        }
    }
    assert_eq!(tries, 4);
}

#[test]
fn a_value_that_only_a_waiting_change_has_written_is_not_applied() {
    let mut scenario = started(IN_FILES);
    scenario.failing = vec![("reload", Stage::Delivery)];
    scenario.set("a", json!({"level": "bad"})).run();
    scenario
        .apply("a", json!({"level": "bad"}), json!({"priority": 1}))
        .expect("");
    scenario
        .apply("b", json!({"level": "bad"}), json!({"priority": 2}))
        .expect("");
    scenario.expect_states("a Waiting, b Waiting");
}

#[test]
fn a_config_that_waits_for_the_app_is_rolled_back_after_a_restart_too() {
    let mut scenario = started(IN_FILES);
    scenario.failing = vec![("reload", Stage::Delivery)];
    scenario
        .configure(&IN_FILES.replace("'{{ parameters.size }}'", "'bad {{ parameters.size }}'"))
        .run();

    scenario.restart().list().failing = vec![("reload", Stage::Reload)];

    let changes = scenario.run();
    assert!(changes.contains("size=1, check, reload"), "{changes}");
}

#[test]
fn a_drain_that_was_staged_is_not_lifted_when_the_app_answers() {
    let mut scenario = started(&format!("{IN_FILES}\nverify: verify\ndebounce: 8s"));
    scenario.failing = vec![("reload", Stage::Delivery)];
    scenario
        .set("g", json!({"level": "debug", "drain": true}))
        .run();
    scenario.failing.clear();
    scenario
        .wait(1.0)
        .expect("reload, verify")
        .wait(8.0)
        .expect("verify")
        .expect_states("g Applied");
}

#[test]
fn what_the_app_refused_does_not_reach_it_at_each_change_of_the_same_file() {
    let template = "'{{ parameters.level }} {{ parameters.size }}'";
    let mut scenario = started(&IN_FILES.replace("'{{ parameters.level }}'", template));
    scenario.failing = vec![("level=bad", Stage::Reload)];
    scenario.set("bad", json!({"level": "bad"})).run();
    scenario.exhaust_retries();

    let mut refused = 0;
    for size in 2..22 {
        refused += scenario
            .wait(1.0)
            .set("good", json!({"size": size}))
            .run()
            .matches('!')
            .count();
    }
    assert_eq!(refused, 1);

    scenario.failing.clear();
    scenario.wait(30.0).run();
    scenario.expect_states("bad Applied, good Applied");
}

#[test]
fn an_undo_takes_out_the_runner_up_of_a_generic_that_needs_it() {
    let template = "'{{ parameters.rule.base if parameters.level != \"warn\" else \"\" }}'";
    let mut scenario = started(&IN_FILES.replace("'{{ parameters.level }}'", template));
    scenario
        .set("base", json!({"rule.base": "x"}))
        .set("drain", json!({"drain": true}));
    scenario
        .set("a", json!({"level": "a"}))
        .set("b", json!({"level": "b"}))
        .run();

    let changes = scenario.delete("base").run();

    assert!(!changes.contains("drain"), "{changes}");
    scenario.expect_states("a Rejected, b Rejected, drain Applied");
}
