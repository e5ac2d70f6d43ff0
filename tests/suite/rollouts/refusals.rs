//! Bad input: what the API server refuses, and what stalls with its reason and changes nothing.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::{
    APP, Namespace, TestPod, configurator, eventually, finish, released_configurator, repository,
};

#[test]
fn the_api_server_refuses_what_it_can_and_keeps_what_was_stored() {
    let namespace = Namespace::new();
    let call = |method, resource, body| {
        namespace
            .cluster
            .call(method, &namespace.path(resource), &body)
    };
    let window = |day, from, to| json!({"windows": [{"days": [day], "from": from, "to": to}]});
    let table = [
        (
            json!({"steps": [{"pods": 0}]}),
            "greater than or equal to 1",
        ),
        (json!({"steps": [{"pods": "0%"}]}), "spec.steps[0].pods"),
        (json!({"steps": [{"pods": "150%"}]}), "spec.steps[0].pods"),
        (json!({"steps": [{"pod": 1}]}), "either pods"),
        (
            json!({"steps": [{"selector": {"matchLabels": {}}}]}),
            "write pods: 100%",
        ),
        (json!({"steps": []}), "at least 1"),
        (
            json!({"selector": {"matchLabel": {"app": "web"}}}),
            "check the spelling",
        ),
        (json!({"bake": "5"}), "such as 30s"),
        (
            json!({"health": {"queries": [{"name": "a", "query": "up"}]}}),
            "needs min or max",
        ),
        (window("Mo", "09:00", "16:00"), "write Mon"),
        (window("Mon", "9am", "16:00"), "write a time"),
        (window("Mon", "09:00", "09:00"), "a whole day"),
    ];
    for (spec, words) in table {
        let error = call("POST", "configrollouts", manifest("bad", spec)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    let long_name = manifest(&"a".repeat(64), json!({}));
    let error = call("POST", "configrollouts", long_name).unwrap_err();
    assert!(error.to_string().contains("63"), "{error}");

    let fixture = std::fs::read_to_string(repository("tests/fixtures/api/rollout-v1alpha1.yaml"));
    let fixture: Value = serde_saphyr::from_str(&fixture.unwrap()).unwrap();
    let created = namespace.create("configrollouts", fixture.clone());
    assert_eq!(created["status"]["observedGeneration"], -1);
    assert_eq!(created["status"]["reason"], "AwaitingController");
    let stored = namespace.patch(
        "configrollouts/stored/status",
        json!({"status": fixture["status"]}),
    );
    assert_eq!(
        (&stored["spec"], &stored["status"]),
        (&fixture["spec"], &fixture["status"])
    );
    for spec in [
        json!({"service": "other"}),
        json!({"selector": {"matchLabels": {"a": "b"}}}),
    ] {
        let error = call("PATCH", "configrollouts/stored", json!({"spec": spec})).unwrap_err();
        assert!(error.to_string().contains("cannot be changed"), "{error}");
    }
}

#[test]
fn the_rest_stalls_with_its_reason_and_changes_nothing() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let grant_all_but = |resource: &str, verb: &str| {
        let mut rules = documented_rules();
        rules.retain(|rule| {
            let has = |key: &str, word: &str| rule[key].as_array().unwrap().contains(&json!(word));
            !(has("resources", resource) && has("verbs", verb))
        });
        namespace.account("controller", json!(rules))
    };
    let controller = start_controller(namespace, &grant_all_but("configrollouts", "list"), &[]);
    eventually("the remedy in /readyz", || {
        let (status, why) = page(&controller, "/readyz");
        status == 503 && why.contains("resources: [configrollouts]")
    });

    grant_all_but("generics", "create");
    namespace.create("configrollouts", manifest("tuning", json!({})));
    let status = expect_status(namespace, ROLLOUT, "Held WriteRefused 0/1");
    assert_says(&status, "resources: [generics], verbs: [create]");
    grant_all_but("nothing", "nothing");
    expect_status(namespace, ROLLOUT, "Complete Complete 1/1");
    pod.expect_ran(["set info", "reload"]);

    let query = json!({"name": "up", "query": "up", "min": 1});
    let window = json!({"from": "09:00", "to": "16:00", "timeZone": "Europe/Berlim"});
    let table = [
        (
            json!({"config": level("debug")}),
            "Held Conflict 0/1",
            "tuning also sets level on web-0",
        ),
        (
            json!({"health": {"queries": [query]}}),
            "Held NoPrometheus 0/1",
            "--prometheus",
        ),
        (
            json!({"windows": [window]}),
            "Held InvalidSpec 0/1",
            "Europe/Berlim",
        ),
        (
            json!({"config": {"parameters": {"level": [1]}}}),
            "Held InvalidSpec 0/0",
            "quote it",
        ),
        (
            json!({"config": {"parameters": {"levl": "a"}}}),
            "RolledBack PodRejected 0/1",
            "did you mean `level`",
        ),
    ];
    for (number, (spec, summary, words)) in table.into_iter().enumerate() {
        namespace.create("configrollouts", manifest(&format!("bad-{number}"), spec));
        let status = expect_status(namespace, &format!("configrollouts/bad-{number}"), summary);
        assert_says(&status, words);
        assert_eq!(status["conditions"][2]["type"], "Stalled");
        assert_eq!(status["conditions"][2]["status"], "True");
    }
    pod.expect_ran([]);
}

#[test]
fn the_last_releases_controller_runs_set_in_steps_and_cannot_make_an_expiry_permanent() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let controller = launch_controller(released_configurator(), namespace, &pod.kubeconfig, &[]);
    eventually("the controller", || page(&controller, "/readyz").0 == 200);
    let mut set = configurator();
    set.args("set app level=info --all --steps 1 --bake 0 --name tuning".split(' '));
    set.args(["-n", &namespace.name])
        .env("KUBECONFIG", namespace.cluster.kubeconfig());
    finish(&mut set, "").ok();
    pod.expect_ran(["set info", "reload"]);

    edit(
        namespace,
        json!({"config": level("debug"), "expiresAt": "2099-01-01T00:00:00Z"}),
    );

    controller.expect_log("this controller is too old for spec.expiresAt");
    assert_eq!(generics(namespace).len(), 1);
    pod.expect_ran([]);
}

#[test]
fn a_bad_prometheus_url_is_refused_without_its_password() {
    let flags = [
        "controller",
        "--rollouts",
        "--prometheus=me:secret@prometheus:9090",
    ];
    let error = finish(configurator().args(flags), "").failed();
    assert!(
        error.contains("http://") && !error.contains("secret"),
        "{error}"
    );
}
