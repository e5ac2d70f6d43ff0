//! Dated freezes among a rollout's windows.

use serde_json::{Value, json};

use super::fixture::{ROLLOUT, assert_says, edit, expect_status, manifest, start_controller};
use crate::support::{APP, Namespace, Program, TestPod, released_configurator};

fn frozen(from: &str, to: &str) -> Value {
    json!({"windows": [{"freeze": "holidays", "from": from, "to": to, "timeZone": "Europe/Berlin"}]})
}

#[test]
fn a_freeze_holds_a_rollout_even_under_the_released_controller() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    pod.expect_service("Ready", "");
    namespace.apply(manifest("tuning", frozen("2020-12-23T18:00", "2999-01-02")));

    let mut released = released_configurator();
    released.args(["controller", "--rollouts", "--namespace", &namespace.name]);
    released.env("KUBECONFIG", &pod.kubeconfig);
    let mut released = Program::start(released.env("POD_NAMESPACE", &namespace.name));
    expect_status(namespace, ROLLOUT, "Held InvalidSpec 0/1");
    assert!(released.terminate().success());

    let _controller = start_controller(namespace, &pod.kubeconfig, &[]);
    let status = expect_status(namespace, ROLLOUT, "AwaitingWindow AwaitingWindow 0/1");
    let words = "the freeze \"holidays\" ends at 2999-01-02T23:00:00Z";
    assert_says(&status, words);
    assert_eq!(status["windowOpensAt"], "2999-01-02T23:00:00Z");
    pod.expect_ran([]);

    edit(namespace, frozen("2020-12-23", "2020-12-23"));
    expect_status(namespace, ROLLOUT, "Complete Complete 1/1");
}

#[test]
fn the_crd_refuses_a_malformed_freeze() {
    let namespace = Namespace::new();
    let nameless = json!({"windows": [{"from": "2027-12-23", "to": "2028-01-02"}]});
    let table = [
        (nameless, "give it a name"),
        (frozen("09:00", "16:00"), "a freeze has dates"),
        (frozen("23.12.2027", "2028-01-02"), "a date such as"),
        (frozen("2027-12-23", "2027-01-02"), "check the years"),
    ];
    for (spec, words) in table {
        let path = namespace.path("configrollouts");
        let answer = namespace
            .cluster
            .call("POST", &path, &manifest("bad", spec));
        let error = answer.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
