//! Who wins, and what runs for it.

use super::*;

#[test]
fn each_parameter_is_set_and_goes_back_in_its_own_way() {
    let table = [
        (
            json!({"trace": "true"}),
            "trace on, reload",
            "trace off, reload",
        ),
        (json!({"trace": "false"}), "trace off, reload", ""),
        (
            json!({"cache": false}),
            "cache off, flush",
            "cache on, flush",
        ),
        (json!({"cache": true}), "cache on, flush", ""),
        (
            json!({"level": "debug"}),
            "level debug, reload",
            "level warn, reload",
        ),
        (json!({"size": 3}), "get size, size 3", "size 7"),
        (json!({"size": "7"}), "get size, size 7", ""),
        (
            json!({"tag.b": "y", "tag.a": "x"}),
            "tag a x, tag b y",
            "untag a, untag b",
        ),
        (
            json!({"trace": true, "level": "info", "cache": false}),
            "cache off, level info, trace on, flush, reload",
            "cache on, level warn, trace off, flush, reload",
        ),
        (json!({}), "", ""),
    ];
    for (parameters, there, back) in table {
        Scenario::new(CONFIG)
            .expect("")
            .set("g", parameters)
            .expect(there)
            .expect_states("g Applied")
            .delete("g")
            .expect(back)
            .expect_states("");
    }
}

#[test]
fn a_generic_reaches_only_the_pods_that_it_selects() {
    let table = [
        (json!({}), true),
        (json!({"selector": {"matchLabels": {}}}), true),
        (json!({"selector": {"matchLabels": {"app": "db"}}}), false),
        (
            json!({"selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}}),
            true,
        ),
        (
            json!({"selector": {"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}}),
            false,
        ),
        (json!({"podNames": ["web-0"]}), true),
        (json!({"podNames": ["web-1"]}), false),
        (
            json!({"podNames": ["web-0"], "selector": {"matchLabels": {"app": "db"}}}),
            false,
        ),
    ];
    for (more, reaches) in table {
        let story = Scenario::new(CONFIG)
            .apply("g", json!({"trace": true}), more.clone())
            .run();
        assert_eq!(!story.is_empty(), reaches, "{more}");
    }
}

#[test]
fn priority_wins_then_age_then_name_and_the_runner_up_takes_over_directly() {
    let mut scenario = Scenario::new(CONFIG);
    scenario
        .apply("high", json!({"level": "high"}), json!({"priority": 1}))
        .expect("level high, reload");
    scenario
        .wait(1.0)
        .set("z", json!({"level": "old", "trace": true}))
        .expect("trace on, reload");
    scenario
        .wait(1.0)
        .set("a", json!({"level": "first"}))
        .set("b", json!({"level": "last"}))
        .expect("");
    scenario.expect_states("a Overridden, b Overridden, high Applied, z Overridden");
    scenario
        .delete("high")
        .expect("level last, reload")
        .delete("b")
        .expect("level first, reload");
    scenario
        .set("z", json!({"level": "first", "trace": true}))
        .expect("")
        .expect_states("a Applied, z Applied");
    scenario.delete("a").expect("");
    assert_eq!(scenario.status().service.in_effect[0].generic, "z");
}

#[test]
fn a_rejected_edit_keeps_what_was_applied_but_not_its_reach_or_expiry() {
    let table = [
        (
            json!({"trace": true, "levle": "x"}),
            "did you mean `level`?",
        ),
        (
            json!({"trace": false, "size": "big"}),
            "size: \"big\" is not an integer",
        ),
        (json!({"level": false}), "quote it"),
        (json!({"tag.a": "x y"}), "$CONFIGURATOR_VALUE"),
        (json!({"tag.a": "x\0"}), "cannot be rendered"),
    ];
    for (parameters, words) in table {
        let mut scenario = Scenario::new(CONFIG);
        scenario.set("g", json!({"trace": true})).run();
        scenario
            .set("g", parameters.clone())
            .expect("")
            .expect_states("g Rejected");
        assert!(
            scenario.status().generics[0].message.contains(words),
            "{:?}",
            scenario.status().generics
        );
        assert_eq!(scenario.next_wake(), None);
        scenario
            .apply("g", parameters, json!({"ttl": "1s"}))
            .wait(1.0)
            .expect("trace off, reload")
            .expect_states("g Expired");
    }
}

#[test]
fn an_illegal_selector_keeps_the_reach_before_it() {
    let mut scenario = Scenario::new(CONFIG);
    let illegal = json!({"selector": {"matchLabels": {"a b": "c"}}});
    scenario
        .apply(
            "g",
            json!({"trace": true}),
            json!({"selector": {"matchLabels": {"app": "web"}}}),
        )
        .run();
    scenario
        .apply("g", json!({"trace": false}), illegal.clone())
        .apply("new", json!({"level": "x"}), illegal);
    scenario
        .expect("")
        .expect_states("g Rejected, new Rejected");
    scenario.inputs.pod = Some(Default::default());
    scenario.expect("trace off, reload");
}

#[test]
fn a_generic_of_the_same_name_is_another_generic() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.set("g", json!({"trace": true})).run();
    scenario
        .delete("g")
        .wait(1.0)
        .set("g", json!({"unknown": 1}))
        .expect("trace off, reload")
        .expect_states("g Rejected");
}

#[test]
fn expiry_needs_no_cluster_and_a_clock_that_steps_back_revives_nothing() {
    let mut scenario = Scenario::new(CONFIG);
    scenario
        .apply("g", json!({"trace": true}), json!({"ttl": "15m"}))
        .run();
    assert_eq!(scenario.next_wake(), Some(900.0));
    scenario
        .restart()
        .wait(899.0)
        .expect("")
        .wait(1.0)
        .expect("trace off, reload");
    scenario.inputs.now.wall -= Duration::from_secs(600);
    scenario
        .restart()
        .list()
        .expect("")
        .expect_states("g Expired");
    scenario
        .apply("g", json!({"trace": true}), json!({"ttl": "1h"}))
        .expect("trace on, reload");
}

#[test]
fn an_earlier_generation_is_followed_as_after_a_restore_of_etcd() {
    let mut scenario = Scenario::new(CONFIG);
    let backup = scenario
        .set("g", json!({"level": "a"}))
        .inputs
        .generics
        .clone();
    scenario
        .set("g", json!({"level": "b"}))
        .expect("level b, reload");
    scenario.inputs.generics = backup;
    scenario
        .expect("level a, reload")
        .expect_states("g Applied");
}

#[test]
fn paused_holds_everything_and_defaults_ignores_generics() {
    let mut scenario = Scenario::new(CONFIG);
    scenario
        .apply("a", json!({"trace": true}), json!({"ttl": "1s"}))
        .run();
    for annotation in ["Paused", "pasued"] {
        scenario
            .mode(annotation)
            .set("b", json!({"level": "x"}))
            .wait(2.0)
            .expect("")
            .expect_states("a Waiting, b Waiting");
    }
    scenario.mode("").expect("level x, trace off, reload");
    scenario
        .mode("defaults")
        .expect("level warn, reload")
        .expect_states("a Expired, b Overridden");
}

#[test]
fn what_lives_in_the_process_is_set_again_when_it_is_lost() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.set("g", json!({"size": 3, "tag.a": "x"})).run();
    scenario
        .set("other", json!({"trace": true}))
        .expect("trace on, reload | tag a x");
    scenario.inputs.process = None;
    scenario
        .expect("")
        .expect_states("g Waiting, other Applied");
    scenario.start_process().expect("get size, size 3, tag a x");
    scenario.state.forget_processes();
    scenario.expect("get size, size 3, tag a x, trace on, reload | tag a x");
}

#[test]
fn a_parameter_that_leaves_the_config_is_undone_as_it_was_done() {
    let mut scenario = Scenario::new(CONFIG);
    scenario
        .set("g", json!({"trace": true, "level": "debug"}))
        .run();
    scenario
        .restart()
        .list()
        .configure(&CONFIG.replace("trace: {enable: trace on, disable: trace off}", ""));
    scenario
        .expect("trace off, reload")
        .expect_states("g Rejected");
    scenario
        .configure(CONFIG)
        .expect("trace on, reload")
        .expect_states("g Applied");
    scenario
        .configure(&CONFIG.replace("trace off", "mended"))
        .expect("")
        .delete("g")
        .expect("level warn, mended, reload");
}

#[test]
fn debounce_lets_the_first_change_go_and_folds_the_rest() {
    let mut scenario = Scenario::new(&format!("{CONFIG}\ndebounce: 5s"));
    scenario
        .set("g", json!({"level": "a"}))
        .expect("level a, reload");
    scenario
        .wait(1.0)
        .set("g", json!({"level": "b"}))
        .expect("")
        .wait(1.0)
        .set("g", json!({"level": "c"}))
        .expect("");
    assert_eq!(scenario.next_wake(), Some(3.0));
    scenario.wait(3.0).expect("level c, reload");
}

#[test]
fn debounce_holds_neither_the_search_for_a_bad_input_nor_a_reapply() {
    let mut scenario = Scenario::new(&format!("{CONFIG}\ndebounce: 5s"));
    scenario.failing = vec![("bad", Stage::Action)];
    scenario
        .set("z", json!({"level": "bad"}))
        .set("a", json!({"tag.a": "x"}));
    scenario.expect("level bad, tag a x, reload! | level bad, reload! | tag a x");
    scenario
        .set("b", json!({"trace": true}))
        .start_process()
        .expect("tag a x");
}

#[test]
fn hooks_that_read_their_parameter_from_the_environment_run_for_each() {
    let config = "service: app\nparameters: {d.*: {enable: e, disable: d, reload: r $CONFIGURATOR_KEY, verify: v}}";
    Scenario::new(config)
        .set("g", json!({"d.a": true, "d.b": true}))
        .expect("e, e, r $CONFIGURATOR_KEY, r $CONFIGURATOR_KEY, v, v");
}

#[test]
fn a_value_is_rejected_if_its_undo_or_the_env_could_not_be_rendered() {
    let table = [
        (
            "parameters: {p: {type: integer, set: s, unset: u, reload: 'r {{ value }}'}}",
            "reload of p cannot be rendered",
        ),
        (
            "parameters: {p: {type: integer, default: 1}}\nenv: {V: '{{ \"x\" * parameters.p }}'}\ncheck: c",
            "limit of 128 KiB",
        ),
    ];
    for (config, words) in table {
        let mut scenario = Scenario::new(&format!("service: app\n{config}"));
        scenario
            .set("g", json!({"p": 200_000}))
            .expect("")
            .expect_states("g Rejected");
        assert!(scenario.status().generics[0].message.contains(words));
    }
}

#[test]
fn a_get_that_prints_nothing_has_not_found_a_zero_of_an_earlier_pod() {
    let config =
        "service: app\nparameters: {limit: {type: integer, get: get, set: set, unset: unset}}";
    let mut scenario = Scenario::new(config);
    scenario.found_by_get = "";
    scenario.set("g", json!({"limit": 0})).expect("get, set");
    assert_eq!(scenario.status().service.message, "");
    scenario.delete("g").expect("unset");
}

#[test]
fn an_undo_is_remembered_only_if_a_new_process_had_our_value_and_the_undo_does_not_last() {
    let restart: fn(&mut Scenario) = |scenario| {
        scenario.start_process();
    };
    let add_peer: fn(&mut Scenario) = |scenario| {
        let process = scenario.inputs.process.as_mut().unwrap();
        process.pids = vec![7, 9];
        process.peers.push(configurator_config::Peer {
            pid: 9,
            started: 2,
            is_lasting: true,
        });
    };
    let table = [
        (false, restart, true),
        (true, restart, false),
        (false, add_peer, false),
    ];
    for (lasting, event, is_remembered) in table {
        let config = CONFIG.replace(
            "get: get size,",
            &format!("get: get size, lasting: {lasting},"),
        );
        let mut scenario = Scenario::new(&config);
        scenario.set("g", json!({"size": 3})).run();
        scenario.found_by_get = "3";
        event(&mut scenario);
        scenario
            .expect("get size, size 3")
            .delete("g")
            .expect("size 7");

        let message = scenario.status().service.message;
        assert_eq!(message.contains("has saved"), is_remembered, "{message}");
        let after_restart = scenario.wait(600.0).start_process().run();
        assert_eq!(after_restart.contains("size 7"), is_remembered);
    }
}
