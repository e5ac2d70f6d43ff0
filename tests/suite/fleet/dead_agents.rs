//! An agent that dies before its undo: how that shows, and who starts another.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::helpers::{
    Controller, assert_contains, assert_row, command, create_generic, documented_rules,
    expect_status, run,
};
use crate::support::{
    Namespace, Program, ScriptedAgent, eventually, eventually_eq, finish, generic, rollout,
};

const DIED: &str = "its agent configurator-1 died (OOMKilled, exit code 137), so its changes may still be in effect";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

/// The pod `web-0`, whose agent has applied the Generic `debug`.
fn pod_with_change(namespace: &Namespace) -> ScriptedAgent {
    let agent = ScriptedAgent::attach(namespace, "web-0");
    agent.report(&[&create_generic(namespace, "debug", "debug")]);
    agent
}

fn json_of(namespace: &Namespace, line: &str) -> Value {
    serde_json::from_str(&run(namespace, &format!("{line} -o json")).stdout).unwrap()
}

/// An account with the rules of these blocks of the docs.
fn account(namespace: &Namespace, name: &str, titles: &[&str]) -> PathBuf {
    let mut rules = Vec::new();
    for title in titles {
        rules.extend(documented_rules(title).as_array().unwrap().clone());
    }
    namespace.account(name, json!(rules))
}

fn expect_event(namespace: &Namespace, pod: &str, reason: &str) {
    eventually(reason, || {
        namespace
            .events(pod)
            .iter()
            .any(|(found, _message)| found == reason)
    });
}

#[test]
fn a_death_shows_in_every_view_also_once_the_generic_has_expired_or_is_deleted() {
    let namespace = Namespace::new();
    let agent = pod_with_change(&namespace);
    let controller = Controller::start(&namespace);
    expect_status(&namespace, "debug", "Ready Applied 1/1");
    let attached = run(&namespace, "doctor web-0").ok();
    assert_row(
        &attached,
        "ok sidecar pod/web-0 has an agent in place of a sidecar",
    );
    assert_row(&attached, "ok pods no problem on 1 pod");
    let watch = Program::start(&mut command(&namespace, "status --watch"));
    watch.expect_log("Applied");

    agent.die_owing();

    watch.expect_log(DIED);
    let status = expect_status(&namespace, "debug", "Stalled Failed 0/1");
    assert_contains(&status["failures"].to_string(), DIED);
    assert_eq!(controller.metric("controller_dead_agents"), 1);
    assert_eq!(
        json_of(&namespace, "status")["generics"][0]["pods"][0]["reason"],
        "AgentDied"
    );
    let got = run(&namespace, "get web");
    assert_row(
        &got.stdout,
        "web level unknown info debug web-0 its agent has died",
    );
    assert_contains(&got.stderr, DIED);
    for line in ["doctor", "doctor web-0"] {
        let findings = run(&namespace, line).stdout;
        assert_row(&findings, &format!("problem agents web-0: {DIED}"));
        assert_row(&findings, "fix: configurator attach --pod web-0");
    }

    namespace.patch("generics/debug", json!({"spec": {"expiresAt": LONG_AGO}}));
    expect_status(&namespace, "debug", "Stalled Failed 0/1");
    assert_contains(&run(&namespace, "extend debug 1h --yes").failed(), DIED);
    namespace.delete("generic", "debug");
    let table = run(&namespace, "status").ok();
    assert_row(&table, "debug web level=debug (deleted) - Failed");
    assert_contains(&table, DIED);
    assert_contains(
        &run(&namespace, "set web level=info --pod web-0 --for 1h").failed(),
        DIED,
    );
    assert_eq!(
        agent.containers().len(),
        1,
        "the controller is not allowed here"
    );
}

#[test]
fn a_change_that_was_never_reported_is_owed_all_the_same() {
    let namespace = Namespace::new();
    let agents = ["silent", "slow"].map(|name| ScriptedAgent::attach(&namespace, name));
    agents[1].report(&[]);
    run(
        &namespace,
        "set web level=debug --pod slow --for 1h --name late --timeout 1ms",
    )
    .failed();
    namespace.patch(
        "generics/late",
        json!({"spec": {"podNames": null, "expiresAt": LONG_AGO}}),
    );
    agents.iter().for_each(ScriptedAgent::die_owing);

    let kubeconfig = namespace.cluster.kubeconfig();
    let _controller = Controller::launch(&namespace, &kubeconfig, &["--delete-expired-after=1s"]);
    expect_status(&namespace, "late", "Stalled Failed 0/2");

    namespace.delete("generic", "late");
    let table = run(&namespace, "status").ok();
    assert_row(&table, &format!("(unknown) silent Failed {DIED}"));
    assert_row(&table, &format!("web slow Failed {DIED}"));
    assert_contains(
        &run(&namespace, "unset --service web --timeout 1s").failed(),
        "not undone on silent",
    );
    for agent in &agents {
        assert_eq!(agent.containers().len(), 2);
    }
}

#[test]
fn an_agent_that_owed_nothing_leaves_a_pod_with_no_sidecar_whatever_its_report_says() {
    for end in [ScriptedAgent::leave, ScriptedAgent::die_owing_nothing] {
        let namespace = Namespace::new();
        let agent = pod_with_change(&namespace);
        let controller = Controller::start(&namespace);
        expect_status(&namespace, "debug", "Ready Applied 1/1");

        end(&agent);

        expect_status(&namespace, "debug", "Reconciling NoPods 0/0");
        assert_eq!(controller.metric("controller_dead_agents"), 0);
        assert_row(
            &run(&namespace, "status").ok(),
            "debug web-0 Unreported it has no sidecar",
        );
        let findings = run(&namespace, "doctor web-0").stdout;
        assert_row(&findings, "problem sidecar pod/web-0 has no sidecar");
        assert_contains(&findings, "`configurator attach pod/web-0");

        namespace.patch("generics/debug", json!({"spec": {"expiresAt": LONG_AGO}}));
        let status = expect_status(&namespace, "debug", "Ready Expired 0/1");
        assert_eq!(status["unreported"], Value::Null);
    }
}

#[test]
fn unset_starts_a_successor_and_waits_for_its_undo_or_says_which_right_is_missing() {
    let namespace = Namespace::new();
    namespace.create("serviceaccounts", json!({"metadata": {"name": "app"}}));
    let agent = pod_with_change(&namespace);
    let generic = namespace.get("generics/debug");
    agent.die_owing();

    let mut unset = command(&namespace, "unset debug --yes");
    unset.env(
        "KUBECONFIG",
        account(&namespace, "operator", &["An operator"]),
    );
    let error = finish(&mut unset, "").failed();
    assert_contains(&error, "not undone on web-0");
    assert_contains(
        &error,
        "resources: [pods/ephemeralcontainers], verbs: [patch]",
    );

    let mut unset = Program::start(&mut command(&namespace, "unset debug"));
    agent.start_next();
    let secrets = namespace.get("secrets");
    assert_eq!(
        secrets["items"][0]["metadata"]["ownerReferences"][0]["name"],
        "web-0"
    );
    assert_contains(
        &run(&namespace, "status").ok(),
        "configurator-2 is taking over",
    );
    agent.report(&[&generic]);
    unset.expect_log("not undone yet");

    agent.leave();
    assert!(unset.wait().success());
    assert_contains(&unset.log(), "Undone on 1 pod");
}

#[test]
fn unset_does_not_say_undone_of_an_unreported_change_whose_journal_is_lost() {
    let namespace = Namespace::new();
    namespace.create("serviceaccounts", json!({"metadata": {"name": "app"}}));
    let [reported, kept, lost] =
        ["reported", "kept", "lost"].map(|name| ScriptedAgent::attach(&namespace, name));
    reported.report(&[&create_generic(&namespace, "debug", "debug")]);
    kept.report(&[]);
    lost.report(&[]);
    for agent in [&reported, &kept, &lost] {
        agent.die_owing();
    }

    let mut unset = Program::start(&mut command(&namespace, "unset debug --yes"));
    for (agent, name) in [(&reported, "reported"), (&lost, "lost")] {
        agent.start_next();
        let report = json!({"report": {"journalLost": true}});
        namespace.patch(&format!("configreports/{name}"), report);
        agent.report(&[]);
    }
    kept.start_next();
    kept.report(&[]);

    assert!(!unset.wait().success());
    assert_contains(&unset.log(), "may not be undone on lost: ");
    assert_row(&unset.log(), "kept Undone");
    assert_row(&unset.log(), "reported Undone");
}

#[test]
fn unset_warns_that_a_replaced_pod_may_have_a_saved_value() {
    let namespace = Namespace::new();
    namespace.create_pod("db-0", json!({"app": "db"}));
    let unset = |service: &str, parameter: &str| {
        let manifest = generic(service)
            .service(service)
            .selecting(json!({"app": "db"}))
            .set(parameter, "64MB");
        namespace.create("generics", manifest.0);
        run(&namespace, &format!("unset --service {service} --yes")).stderr
    };

    let warning = unset("postgresql", "work_mem");
    assert_contains(&warning, "no sidecar or agent runs in db-0");
    assert_contains(&warning, "configurator attach --pod db-0");
    assert!(!unset("redis", "maxmemory").contains("no sidecar"));
}

#[test]
fn the_controller_starts_the_same_agent_again_once_the_app_runs_and_not_for_ever() {
    let namespace = Namespace::new();
    let agent = pod_with_change(&namespace);
    let rules = ["The controller", "The controller's Lease", "To reattach"];
    let kubeconfig = account(&namespace, "controller", &rules);
    let controller =
        Controller::launch(&namespace, &kubeconfig, &["--reattach-in", &namespace.name]);

    agent.set_app_running(false);
    agent.die_owing();
    expect_status(&namespace, "debug", "Stalled Failed 0/1");
    assert_eq!(agent.containers().len(), 1);

    agent.set_app_running(true);
    agent.start_next();
    expect_event(&namespace, "web-0", "Reattached");
    let containers = json!(agent.containers());
    for field in [
        "image",
        "command",
        "args",
        "securityContext",
        "volumeMounts",
    ] {
        assert_eq!(containers[1][field], containers[0][field], "{field}");
    }
    expect_status(&namespace, "debug", "Reconciling Waiting 0/1");
    agent.report(&[&namespace.get("generics/debug")]);
    expect_status(&namespace, "debug", "Ready Applied 1/1");
    eventually_eq(|| controller.metric("controller_dead_agents"), 0);

    agent.set_app_running(false);
    agent.die_owing();
    agent.fail_again(7);
    agent.set_app_running(true);
    expect_event(&namespace, "web-0", "ReattachGivenUp");
    assert_eq!(controller.metric("controller_agents_started"), 1);
}

#[test]
fn a_rollout_stops_for_an_agent_that_dies_before_it_reports() {
    let namespace = Namespace::new();
    let agent = ScriptedAgent::attach(&namespace, "web-0");
    agent.report(&[]);
    let _controller = Controller::with_rollouts(&namespace);
    let spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "service": "web",
        "config": {"parameters": {"level": "debug"}},
        "steps": [{"pods": 1}],
    });
    namespace.create("configrollouts", rollout("tuning", spec));
    eventually("the rollout's Generic", || {
        !namespace.get("generics")["items"][0].is_null()
    });

    agent.die_owing();

    let status = || namespace.get("configrollouts/tuning")["status"].take();
    eventually_eq(|| status()["phase"].take(), "RolledBack");
    assert_contains(&status().to_string(), DIED);
}
