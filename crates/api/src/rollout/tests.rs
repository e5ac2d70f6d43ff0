use jiff::Timestamp;
use serde_json::{Value, from_value, json};

use super::*;

fn revision(parameters: Value, more: Value) -> String {
    let mut spec = json!({"selector": {}, "service": "web", "steps": [], "config": {"parameters": parameters}});
    for (key, value) in more.as_object().unwrap() {
        spec[key] = value.clone();
    }
    from_value::<RolloutSpec>(spec).unwrap().revision()
}

#[test]
fn a_revision_stands_for_the_parameters_and_their_priority() {
    let eight = revision(json!({"workers": 8}), json!({}));
    assert_eq!(eight, "52bc1633");

    let same = json!({"priority": -100, "bake": "5m", "steps": [{"pods": 1}]});
    assert_eq!(revision(json!({"workers": "8"}), same), eight);
    assert_ne!(revision(json!({"workers": 9}), json!({})), eight);
    assert_ne!(
        revision(json!({"workers": 8}), json!({"priority": 1})),
        eight
    );
}

#[test]
fn a_step_is_a_number_or_a_share_of_pods() {
    let written = |text: &str| json!(text.parse::<Step>().unwrap());
    assert_eq!(written("3"), json!({"pods": 3}));
    assert_eq!(written(" 10 % "), json!({"pods": "10%"}));

    for (text, words) in [
        ("0", "reaches no pod"),
        ("0%", "reaches no pod"),
        ("150%", "at most 100%"),
        ("-1", "not a number of pods"),
        ("2.5%", "not a number of pods"),
        ("99999999999", "not a number of pods"),
        ("", "not a number of pods"),
    ] {
        let error = text.parse::<Step>().unwrap_err().to_string();
        assert!(error.contains(words), "{text}: {error}");
    }
}

#[test]
fn a_share_of_a_pod_is_rounded() {
    assert_eq!(PodCount::Percent(10).rounded_up(11), 2);
    assert_eq!(PodCount::Percent(10).rounded_down(19), 1);
    assert_eq!(PodCount::Pods(5).rounded_up(3), 3);
}

#[test]
fn a_generics_name_tells_its_rollout_and_revision() {
    let name = generic_name("web-pool", "uid", "5c1f09ab", 1, 0);
    assert_eq!(revision_in_name(&name, "web-pool"), Some("5c1f09ab"));
    assert_eq!(revision_in_name(&name, "web"), None);
    assert_ne!(name, generic_name("web-pool", "uid", "5c1f09ab", 2, 0));
}

#[test]
fn a_request_names_its_revision() {
    let value = Request::value("5c1f09ab", Timestamp::UNIX_EPOCH, Some("a/b"));
    assert_eq!(Request::revision_in(&value), "5c1f09ab");
    assert_eq!(Request::revision_in("5c1f09ab"), "5c1f09ab");
}
