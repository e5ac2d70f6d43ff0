//! A rollout from its creation to its deletion, over sidecars of the last release.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::{APP, Namespace, TestPod, eventually, eventually_eq};

fn start_released_pod(namespace: &Namespace, name: &str) -> TestPod {
    let mut pod = TestPod::named(namespace, name, APP);
    pod.start_released_sidecar();
    eventually("its report", || !pod.report().is_null());
    pod
}

fn event_reasons(namespace: &Namespace) -> String {
    let events = namespace.events("tuning").into_iter();
    Vec::from_iter(events.map(|(reason, _message)| reason)).join(" ")
}

#[test]
fn released_sidecars_get_a_revision_step_by_step_and_a_bad_one_stops_at_the_first() {
    let namespace = Namespace::new();
    let account = documented_account(&namespace);
    let mut controller = start_controller(&namespace, &account, &[]);
    let [canary, other] = ["web-0", "web-1"].map(|name| start_released_pod(&namespace, name));

    namespace.apply(manifest("tuning", json!({})));
    let wait = ["wait", "--for=condition=Ready", ROLLOUT, "--timeout=45s"];
    namespace.kubectl(&wait, "").ok();
    canary.expect_ran(["set info", "reload"]);
    other.expect_ran(["set info", "reload"]);

    // A step waits for its approval, through a restart of the controller. A new pod gets the stable value meanwhile.
    let steps = json!([{"pods": 1, "approve": true}, {"pods": "60%"}]);
    edit(
        &namespace,
        json!({"config": level("debug"), "steps": steps}),
    );
    expect_status(&namespace, ROLLOUT, "AwaitingApproval AwaitingApproval 1/2");
    canary.expect_ran(["set debug", "reload"]);
    eventually("the Event, which a controller that stops may drop", || {
        event_reasons(&namespace).contains("AwaitingApproval")
    });
    assert!(controller.terminate().success());
    let newcomer = start_released_pod(&namespace, "web-2");
    newcomer.expect_ran(["set info", "reload"]);
    let controller = start_controller(&namespace, &account, &[]);
    expect_status(&namespace, ROLLOUT, "AwaitingApproval AwaitingApproval 1/3");
    other.expect_ran([]);

    // Widening runs nothing on the pods that have it already.
    request(&namespace, "promote");
    let status = expect_status(&namespace, ROLLOUT, "Complete Complete 3/3");
    assert_eq!(status["stableRevision"], status["revision"]);
    let priority = |generic: &Value| generic["spec"]["priority"].clone();
    eventually_eq(
        || Vec::from_iter(generics(&namespace).iter().map(priority)),
        [-100],
    );
    canary.expect_ran([]);
    other.expect_ran(["set debug", "reload"]);
    newcomer.expect_ran(["set debug", "reload"]);

    canary.write("fail-enable", "");
    edit(
        &namespace,
        json!({"config": {"parameters": {"trace": true}}}),
    );
    let status = expect_status(&namespace, ROLLOUT, "RolledBack PodFailed 0/3");
    assert_eq!(status["failure"]["pod"], "web-0");
    assert_says(&status, "enable was told to fail");
    other.expect_ran([]);
    let table = namespace.kubectl(&["get", ROLLOUT], "").ok();
    assert!(
        table.contains("RolledBack") && table.contains("0/3"),
        "{table}"
    );

    eventually_eq(
        || event_reasons(&namespace),
        "StepStarted StepStarted Complete StepStarted AwaitingApproval Promoted StepStarted StepStarted Complete \
         StepStarted RolledBack",
    );
    let (_status, metrics) = page(&controller, "/metrics");
    let labels = format!(r#"rollout_namespace="{}",rollout="tuning""#, namespace.name);
    for series in [
        format!(r#"configurator_rollout_phase{{{labels},phase="RolledBack"}} 1"#),
        format!("configurator_rollout_pods{{{labels}}} 3"),
        r#"configurator_rollout_failures_total{reason="PodFailed"} 1"#.to_owned(),
    ] {
        assert!(metrics.contains(&series), "no {series} in {metrics}");
    }

    // A Git revert is Complete at once. Deleting its Generics is an abort, and is not repaired.
    edit(
        &namespace,
        json!({"config": {"parameters": {"trace": null}}}),
    );
    expect_status(&namespace, ROLLOUT, "Complete Complete 3/3");
    namespace.kubectl(&["delete", "generics", "--all"], "").ok();
    expect_status(&namespace, ROLLOUT, "RolledBack GenericDeleted 0/3");
    other.expect_ran(["set warn", "reload"]);

    // No garbage collector runs here, so it is the controller that deletes the Generics of a deleted rollout.
    canary.take_ran();
    request(&namespace, "retry");
    expect_status(&namespace, ROLLOUT, "AwaitingApproval AwaitingApproval 1/3");
    canary.take_ran();
    namespace.delete("configrollout", "tuning");
    canary.expect_ran(["set warn", "reload"]);
    assert_eq!(generics(&namespace), [Value::Null; 0]);
    eventually("its metrics to go", || {
        !page(&controller, "/metrics").1.contains("tuning")
    });
}

#[test]
fn its_generics_name_its_author_at_every_step() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let _controller = start_controller(namespace, &pod.kubeconfig, &[]);
    let mut rollout = manifest("tuning", json!({}));
    rollout["metadata"]["annotations"] =
        json!({"rtcfg.dvext.io/set-by": "ann", "rtcfg.dvext.io/reason": "INC-7"});
    let create = ["create", "--field-manager=configurator-script", "-f", "-"];
    namespace.kubectl(&create, &rollout.to_string()).ok();
    expect_status(namespace, ROLLOUT, "Complete Complete 1/1");

    let metadata = &generics(namespace)[0]["metadata"];
    assert_eq!(metadata["labels"]["rtcfg.dvext.io/rollout"], "tuning");
    let annotations = &metadata["annotations"];
    assert_eq!(annotations["rtcfg.dvext.io/set-by"], "ann");
    assert_eq!(annotations["rtcfg.dvext.io/reason"], "INC-7");
    let version = format!("{}/2", metadata["uid"].as_str().unwrap());
    assert_eq!(annotations["rtcfg.dvext.io/signed-version"], version);
}
