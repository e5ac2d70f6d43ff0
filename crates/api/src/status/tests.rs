use serde_json::{Value, from_value, json};

use super::{GenericState::*, *};
use crate::{Labels, generic::PodSelector, report::Report};

/// Generation 2 of the uid `u`, for the service `web`.
fn generic(selector: Value) -> Generic {
    let object = json!({
        "metadata": {"name": "g", "uid": "u", "generation": 2, "creationTimestamp": "2027-01-05T09:00:00Z"},
        "selector": selector,
        "spec": {"service": "web", "ttl": "1h"},
    });
    Generic::from_json(&object.to_string()).unwrap()
}

fn for_shop() -> Generic {
    generic(json!({"matchLabels": {"app": "shop"}}))
}

fn app_label(app: &str) -> Labels {
    Labels::from([("app".into(), app.into())])
}

/// The pods `a`, `b` and `c` in these states, each with the message `why`.
fn results(states: &[GenericState]) -> Vec<PodResult<'static>> {
    let pods = states.iter().zip(["a", "b", "c"]);
    pods.map(|(&state, pod)| PodResult {
        pod,
        state,
        reason: None,
        message: "why",
    })
    .collect()
}

fn tally(states: &[GenericState]) -> Tally {
    Tally::of(&results(states), &[])
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A report's entry for a Generic.
fn entry(uid: &str, generation: i64, state: GenericState) -> Value {
    json!({"name": "g", "uid": uid, "generation": generation, "state": state})
}

/// The state of [`for_shop`] on a pod of that app, which reports that service and those entries.
fn state_on(app: &str, service: &str, entries: &[Value]) -> Option<GenericState> {
    let report = json!({"services": [{"name": service, "state": "Ready"}], "generics": entries});
    let pod = ReportingPod {
        name: "a",
        labels: &app_label(app),
        report: Some(&from_value(report).unwrap()),
    };
    pod.result(&for_shop()).map(|result| result.state)
}

#[test]
fn a_pod_counts_by_what_it_says_of_this_uid_and_generation() {
    for state in [Applied, Failed] {
        assert_eq!(
            state_on("shop", "web", &[entry("u", 2, state)]),
            Some(state)
        );
    }
}

#[test]
fn a_pod_waits_until_it_reports_on_this_uid_and_generation() {
    let table = [
        ("it says nothing", vec![]),
        ("it applied the one before", vec![entry("u", 1, Applied)]),
        ("it failed the one before", vec![entry("u", 1, Failed)]),
        ("it is ahead of our copy", vec![entry("u", 3, Applied)]),
        ("it applied a namesake", vec![entry("old", 2, Applied)]),
    ];
    for (case, entries) in table {
        assert_eq!(state_on("shop", "web", &entries), Some(Waiting), "{case}");
    }
}

#[test]
fn a_pod_does_not_count_unless_it_is_selected_and_has_the_service() {
    assert_eq!(state_on("blog", "web", &[]), None);
    assert_eq!(state_on("shop", "db", &[]), None);
}

#[test]
fn a_relabelled_pod_counts_until_it_has_undone_the_generic() {
    let not_undone = entry("u", 2, Applied);
    assert_eq!(state_on("blog", "web", &[not_undone]), Some(Waiting));
    let undo_failed = entry("u", 1, Failed);
    assert_eq!(state_on("blog", "web", &[undo_failed]), Some(Failed));
}

#[test]
fn an_unreadable_report_holds_only_what_selects_its_pod() {
    for (app, expected) in [("shop", Some(Waiting)), ("blog", None)] {
        let pod = ReportingPod {
            name: "a",
            labels: &app_label(app),
            report: None,
        };
        assert_eq!(pod.result(&for_shop()).map(|result| result.state), expected);
    }
}

#[test]
fn the_worst_result_decides_the_one_true_condition() {
    let table: [(&[_], _, _); 8] = [
        (&[Applied, Applied], READY, "Applied on 2 of 2 pods"),
        (
            &[Applied, Overridden],
            READY,
            "Overridden on 1 of 2 pods; b: why",
        ),
        (&[Expired], READY, "Expired on 1 of 1 pod"),
        (
            &[Applied, Waiting, Waiting],
            RECONCILING,
            "Waiting on 2 of 3 pods; b: why",
        ),
        (
            &[Expired, Waiting],
            RECONCILING,
            "Waiting on 1 of 2 pods; b: why",
        ),
        (
            &[],
            RECONCILING,
            "reaches no pod: none that it selects reports the service web",
        ),
        (
            &[Waiting, Applied, Failed],
            STALLED,
            "Failed on 1 of 3 pods; c: why",
        ),
        (
            &[Failed, Rejected],
            STALLED,
            "Rejected on 1 of 2 pods; b: why",
        ),
    ];
    for (states, type_, message) in table {
        let status = GenericStatus::default().next(&for_shop(), &tally(states), at(0));

        let true_conditions: Vec<_> = status
            .conditions
            .iter()
            .filter(|condition| condition.status == "True" && condition.type_ != APPLIED)
            .map(|condition| (condition.type_.as_str(), condition.message.as_str()))
            .collect();
        assert_eq!(true_conditions, [(type_, message)]);
        assert_eq!(
            status.applied + status.waiting + status.overridden + status.expired + status.failed,
            states.len()
        );
    }
}

#[test]
fn an_invalid_generic_is_rejected_even_with_no_pod_to_reject_it() {
    let summary = Summary::of(&generic(json!({"matchLabels": {"a b": "c"}})), &[]);
    assert_eq!(summary.state, OverallState::Rejected);
    assert_eq!(summary.message, r#"selector: "a b" is not a label key"#);
}

#[test]
fn a_status_stays_small_and_keeps_both_ends_of_a_message() {
    let message = format!("check exited 1: {}no such file", "é".repeat(2000));
    let mut tally = Tally::default();
    for number in 0..500 {
        tally.insert(PodResult {
            pod: &format!("web-{number}"),
            state: Failed,
            reason: None,
            message: &message,
        });
    }
    let status = GenericStatus::default().next(&for_shop(), &tally, at(0));

    assert_eq!(status.failed, 500);
    assert_eq!(status.failures.len(), 10);
    let kept = &status.failures[0].message;
    assert!(kept.starts_with("check exited 1"), "{kept}");
    assert!(kept.ends_with("no such file"), "{kept}");
    assert!(json!(status).to_string().len() < 16 * 1024);
}

#[test]
fn time_alone_changes_nothing_and_a_transition_is_dated_once() {
    let first = GenericStatus::default().next(&for_shop(), &tally(&[Waiting]), at(1));
    let stored: GenericStatus = from_value(json!(first)).unwrap();
    assert_eq!(stored.next(&for_shop(), &tally(&[Waiting]), at(2)), first);

    let ready = stored.next(&for_shop(), &tally(&[Applied]), at(3));
    let dates: Vec<_> = ready
        .conditions
        .iter()
        .map(|condition| condition.last_transition_time.0)
        .collect();
    assert_eq!(dates, [at(3), at(3), at(1), at(3)]);
}

#[test]
fn applied_is_true_only_if_it_is_in_effect_on_every_selected_pod() {
    let silent = UnreportedPod {
        pod: "z",
        reason: Silence::NoReport,
        message: "",
    };
    let table: [(&[_], &[_], _); 5] = [
        (&[Applied, Applied], &[], "True Applied"),
        (&[Applied, Applied], &[silent], "False Unreported"),
        (&[Applied, Overridden], &[], "False Overridden"),
        (&[Expired], &[silent], "False Expired"),
        (&[], &[], "False NoPods"),
    ];
    for (states, unreported, expected) in table {
        let status = GenericStatus::default().next(
            &for_shop(),
            &Tally::of(&results(states), unreported),
            at(0),
        );
        let applied = &status.conditions[3];
        assert_eq!(applied.type_, APPLIED);
        assert_eq!(format!("{} {}", applied.status, applied.reason), expected);
    }
}

#[test]
fn only_pods_that_should_have_the_service_are_unreported() {
    let report_of = |service: &str| -> Report {
        from_value(json!({"services": [{"name": service, "state": "Ready"}]})).unwrap()
    };
    let (web, cache) = (report_of("web"), report_of("cache"));
    let labels = app_label("shop");
    let pod = |name, workload, report| Candidate {
        name,
        labels: &labels,
        workload: Some(workload),
        is_pending: false,
        reporting: Option::map(report, |report| ReportingPod {
            name,
            labels: &labels,
            report: Some(report),
        }),
    };
    let pods = [
        pod("web-0", "web", Some(&web)),
        pod("web-bare", "web", None),
        pod("web-old-config", "web", Some(&cache)),
        pod("cache-0", "cache", Some(&cache)),
        pod("db-bare", "db", None),
    ];
    let table: [(_, &[_], &[&str]); 4] = [
        ("", &[], &["web-bare", "web-old-config"]),
        ("app=shop", &[], &["web-bare", "web-old-config", "db-bare"]),
        ("app=blog", &[], &[]),
        ("", &["web-0", "cache-0"], &["cache-0"]),
    ];
    for (selector, names, expected) in table {
        let selection = PodSelector {
            selector: selector.parse().unwrap(),
            pod_names: (!names.is_empty())
                .then(|| names.iter().map(|name: &&str| name.to_string()).collect()),
        };
        let unreported = unreported_pods(&pods, "web", &selection);
        let found: Vec<_> = unreported.iter().map(|silent| silent.pod).collect();
        assert_eq!(found, expected, "{selector} {names:?}");
    }
}
