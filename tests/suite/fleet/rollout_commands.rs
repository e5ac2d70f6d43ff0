//! `set --steps` and `rollout`, and what `status` and `unset` make of rollouts, with real sidecars and the controller.

use serde_json::{Value, json};

use super::{
    helpers::{Controller, assert_contains, assert_row, command, documented_rules, run},
    web::WebPod,
};
use crate::support::{Namespace, Program, eventually, finish, rollout};

fn levels(pods: &[WebPod; 3]) -> Vec<String> {
    let mut levels: Vec<String> = pods.iter().map(WebPod::level).collect();
    levels.sort();
    levels
}

#[test]
fn set_in_steps_completes_goes_back_with_evidence_and_is_retried_and_unset() {
    let namespace = Namespace::new();
    let pods = WebPod::fleet::<3>(&namespace);
    let _controller = Controller::with_rollouts(&namespace);
    let set = |value: &str, more: &str| {
        let line = format!("set web level={value} -l app=web --steps 1,50% --bake 100ms{more}");
        run(&namespace, &line)
    };

    let dry_run = set("info", " --dry-run").ok();
    assert_row(&dry_run, "level warn info web-0,web-1,web-2");
    assert_eq!(namespace.get("configrollouts")["items"], json!([]));

    let first = set("info", " --reason tuning").ok();
    let name = first.split(['/', ' ']).nth(1).unwrap();
    assert_contains(&first, &format!("configrollout/{name} created"));
    assert_contains(&first, &format!("{name} is complete on 3 pods."));
    assert_eq!(levels(&pods), ["info"; 3]);
    let table = run(&namespace, "status").ok();
    assert_row(
        &table,
        &format!("{name} web level=info app=web 3/3 Complete"),
    );
    let details = run(&namespace, &format!("status {name}")).ok();
    assert_row(&details, "2. 50% of the pods, bake 100ms");
    assert_row(&details, "Reason: tuning");
    assert_row(&details, &format!("web level info {name}-"));
    let refusal = run(&namespace, &format!("rollout abort {name}")).failed();
    assert_contains(&refusal, "is complete, so there is nothing to abort");

    let guards = json!({"health": {"deadline": "5m"}});
    namespace.patch(&format!("configrollouts/{name}"), json!({"spec": guards}));
    for pod in &pods {
        pod.break_level("debug");
    }
    let failure = set("debug", "").failed();
    assert_contains(&failure, "is rolled back from step 1 of 3: web-");
    assert_contains(&failure, "the disk is full");
    assert_contains(
        &failure,
        &format!("To try again: configurator rollout retry {name}"),
    );
    assert_eq!(levels(&pods), ["info"; 3]);
    let status: Value = run(&namespace, "status -o json").ok().parse().unwrap();
    let rollout = &status["rollouts"][0];
    assert_eq!(rollout["spec"]["health"], guards["health"]);
    assert_contains(
        &failure,
        rollout["status"]["failure"]["pod"].as_str().unwrap(),
    );
    assert_contains(&run(&namespace, "status").ok(), "the disk is full");

    for pod in &pods {
        pod.repair_level("debug");
    }
    run(&namespace, &format!("rollout retry {name}")).ok();
    assert_eq!(levels(&pods), ["debug"; 3]);

    let unset = run(&namespace, &format!("unset {name}")).ok();
    assert_contains(&unset, &format!("configrollout/{name} deleted"));
    assert_eq!(levels(&pods), ["warn"; 3]);
    assert_eq!(namespace.get("generics")["items"], json!([]));
}

#[test]
fn an_operator_with_the_documented_rights_promotes_aborts_and_overrides_a_rollout() {
    let namespace = Namespace::new();
    let pods = WebPod::fleet::<3>(&namespace);
    let rollout_rules = documented_rules("An operator of rollouts");
    let mut rules = rollout_rules.as_array().unwrap().clone();
    let older_rules = documented_rules("An operator");
    rules.extend(older_rules.as_array().unwrap().clone());
    let operator = namespace.account("operator", json!(rules));
    let older_operator = namespace.account("older", older_rules);
    let run_as = |account, line| finish(command(&namespace, line).env("KUBECONFIG", account), "");
    let run = |line| run_as(&operator, line);
    let spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "service": "web",
        "config": {"parameters": {"level": "info"}},
        "steps": [{"pods": 1, "approve": true}, {"pods": 2, "approve": true}],
        "bake": "100ms",
    });
    namespace.create("configrollouts", rollout("tuning", spec));

    let unanswered = run("rollout status tuning --timeout 0").failed();
    assert_contains(
        &unanswered,
        "no controller has answered; check that the controller runs with --rollouts",
    );
    assert_contains(&run("rollout promote tuning").failed(), "has not seen yet");
    assert_contains(
        &run("rollout retry tunign").failed(),
        "did you mean `tuning`?",
    );

    let _controller = Controller::with_rollouts(&namespace);
    let mut follower = Program::start(&mut command(&namespace, "rollout status tuning"));
    follower.expect_log("AwaitingApproval");
    assert_eq!(levels(&pods), ["", "", "info"]);
    assert_contains(&run("rollout retry tuning").failed(), "has not failed");
    let older = run_as(&older_operator, "status");
    assert_contains(&older.stderr, "warning: ConfigRollouts cannot be listed");
    assert_contains(&older.ok(), "tuning-");

    let promoted = run("rollout promote tuning").ok();
    assert_contains(&promoted, "tuning waits for approval after step 2 of 3.");
    assert_eq!(levels(&pods), ["", "info", "info"]);

    run("rollout abort tuning").ok();
    assert_eq!(levels(&pods), ["", "warn", "warn"]);
    assert_eq!(follower.wait().code(), Some(1));
    assert_contains(
        &follower.log(),
        "tuning is rolled back from step 2 of 3: it was aborted",
    );

    run("rollout retry tuning").ok();
    run("set web level=debug -l app=web").ok();
    run("unset --mine").ok();
    eventually("the rollout's value to return", || {
        levels(&pods) == ["info", "warn", "warn"]
    });

    let unset = run("unset --service web");
    assert_contains(&unset.stderr, "(ConfigRollout tuning on web-");
    unset.ok();
    assert_eq!(levels(&pods), ["warn"; 3]);
    assert_eq!(namespace.get("configrollouts")["items"], json!([]));
}

#[test]
fn a_temporary_rollout_keeps_its_expiry_is_extended_and_expires_without_the_controller() {
    let namespace = Namespace::new();
    let pods = WebPod::fleet::<3>(&namespace);
    let mut controller = Controller::with_rollouts(&namespace);
    let set = |more: &str| {
        run(
            &namespace,
            &format!("set web -l app=web --name debug --steps 1 {more}"),
        )
    };
    let expiry = || namespace.get("configrollouts/debug")["spec"]["expiresAt"].clone();
    let await_generics_with = |expiry: &Value| {
        eventually("one Generic, with the expiry", || {
            let generics = &namespace.get("generics")["items"];
            generics[0]["spec"]["expiresAt"] == *expiry && generics[1].is_null()
        });
    };

    assert_contains(&set("level=info --for 1m").failed(), "2 steps bake for 2m");
    assert_contains(
        &set("level=info --bake 0 --for 1h").ok(),
        "complete on 3 pods, until",
    );
    let first = expiry();
    assert_contains(&set("level=debug --bake 0").ok(), "kept the earlier expiry");
    await_generics_with(&first);

    assert_contains(
        &run(&namespace, "extend debug 1h").ok(),
        "Extended on 3 pods",
    );
    assert_ne!(expiry(), first);
    await_generics_with(&expiry());
    assert_row(&run(&namespace, "status debug").ok(), "Expires:");
    assert_eq!(levels(&pods), ["debug"; 3]);

    let soon = json!(jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 3).unwrap());
    namespace.patch("configrollouts/debug", json!({"spec": {"expiresAt": soon}}));
    await_generics_with(&soon);
    controller.program.terminate();
    eventually("the expiry", || levels(&pods) == ["warn"; 3]);
    assert_contains(&run(&namespace, "rollout status debug").ok(), "has expired");
    assert_contains(&run(&namespace, "status").ok(), "it expired at");

    let _controller = Controller::with_rollouts(&namespace);
    assert_contains(&run(&namespace, "extend debug 1h").ok(), "starts again");
    run(&namespace, "rollout status debug").ok();
    assert_eq!(levels(&pods), ["debug"; 3]);
    assert_contains(
        &set("level=debug --bake 0 --for never").ok(),
        "until it is unset",
    );
    await_generics_with(&Value::Null);
}

#[test]
fn steps_that_make_no_sense_are_refused_before_any_call() {
    let table = [
        ("--steps 0", "a step of 0 reaches no pod"),
        ("--steps 1,150%", "\"150%\" is more than all pods"),
        ("--steps 1,,2", "\"\" is not a number of pods"),
        ("--steps 1 --bake soon", "\"soon\" is not a duration"),
        ("--bake 1m", "--steps"),
        ("--steps 1 --pod web-0", "cannot be used with"),
        ("--steps 1 pod/web-0", "a rollout picks its own pods"),
    ];
    for (flags, words) in table {
        let mut set = crate::support::configurator();
        set.args(["set", "web", "level=info", "-l", "app=web"]);
        let refused = finish(set.args(flags.split(' ')), "");
        assert_eq!(refused.code, Some(2), "{flags}");
        assert_contains(&refused.stderr, words);
    }
}
