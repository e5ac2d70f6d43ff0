//! What the commands make of each state of a rollout.

use std::time::Duration;

use configurator_api::rollout::StoredRollout;
use serde_json::{Value, json};

use super::{ending::Ending, follow::Goal, request::Refusal, standing::Standing, *};
use crate::cluster::ClusterOptions;

const NOW: &str = "2027-01-05T10:00:00Z";

/// At the first of its three steps, which needs approval, unless `status` says otherwise.
fn rollout(status: Value) -> StoredRollout {
    let mut object = json!({
        "metadata": {"name": "tuning", "uid": "u", "generation": 2, "creationTimestamp": NOW},
        "spec": {
            "selector": {"matchLabels": {"app": "web"}},
            "service": "web",
            "config": {"parameters": {"level": "info"}},
            "steps": [{"pods": 1, "approve": true}, {"selector": {"matchLabels": {"zone": "a"}}, "bake": "5m"}],
        },
        "status": {"observedGeneration": 2, "revision": "new", "step": 1, "steps": 3, "totalPods": 9},
    });
    for (key, value) in status.as_object().unwrap() {
        object["status"][key] = value.clone();
    }
    StoredRollout::from_json(&object.to_string()).unwrap()
}

fn failed(phase: &str, updated_pods: usize) -> StoredRollout {
    let failure =
        json!({"reason": "PodRestarted", "pod": "web-3", "message": "it restarted", "time": NOW});
    rollout(json!({"phase": phase, "failure": failure, "updatedPods": updated_pods}))
}

fn last_words(rollout: &StoredRollout) -> String {
    let cluster = ClusterOptions {
        namespace: None,
        context: None,
        kubeconfig: None,
    };
    let ending = Ending {
        rollout,
        elapsed: "30s".to_owned(),
        stale_reason: None,
        cluster: &cluster,
    };
    ending.conclude(false).unwrap_err().to_string()
}

#[test]
fn only_a_request_that_would_do_something_is_sent() {
    // Whether promote, abort and retry are sent.
    let table = [
        (rollout(json!({})), [true, true, false]),
        (rollout(json!({"approved": true})), [false, true, false]),
        (rollout(json!({"step": 2})), [false, true, false]),
        (
            rollout(json!({"observedGeneration": 1})),
            [false, true, false],
        ),
        (
            rollout(json!({"phase": "Complete", "step": 3, "stableRevision": "new"})),
            [false, false, false],
        ),
        (
            rollout(json!({"step": 2, "reason": "NoHealthyPods"})),
            [true, true, false],
        ),
        (
            rollout(json!({"step": 3, "phase": "Held", "reason": "AwaitingPods"})),
            [true, true, false],
        ),
        (failed("Held", 1), [true, true, true]),
        (failed("RolledBack", 0), [false, true, true]),
    ];
    for (rollout, expected) in table {
        let requests = [Request::Promote, Request::Abort, Request::Retry];
        let sent = requests.map(|request| request::check(request, &rollout).is_ok());
        assert_eq!(sent, expected, "{:?}", rollout.status);
    }
}

#[test]
fn a_status_does_not_count_until_the_controller_has_seen_the_request() {
    let mut rollout = failed("RolledBack", 0);
    let ask = |rollout: &mut StoredRollout, value: &str| {
        let annotation = (Request::Retry.annotation().to_owned(), value.to_owned());
        rollout.metadata.annotations = Some([annotation].into());
    };
    ask(&mut rollout, "another-revision");
    assert_eq!(Standing::of(&rollout), Standing::RolledBack);

    let value = format!("{}/1", rollout.revision());
    ask(&mut rollout, &value);
    assert_eq!(Standing::of(&rollout), Standing::Unseen);
    assert_eq!(
        request::check(Request::Promote, &rollout),
        Err(Refusal::NotObserved)
    );

    rollout.status.handled.retry = Some(value);
    assert_eq!(Standing::of(&rollout), Standing::RolledBack);
}

#[test]
fn a_command_waits_for_what_may_pass_by_itself_and_not_for_ever() {
    // Whether it has ended at once, and after an hour.
    let table = [
        (
            rollout(json!({"phase": "Held", "reason": "NoData"})),
            [false, false],
        ),
        (
            rollout(json!({"phase": "Held", "reason": "Conflict"})),
            [true, true],
        ),
        (rollout(json!({"phase": "AwaitingWindow"})), [false, false]),
        (rollout(json!({"observedGeneration": -1})), [false, true]),
        (failed("RolledBack", 1), [false, true]),
        (failed("Held", 1), [true, true]),
    ];
    for (rollout, expected) in table {
        let standing = Standing::of(&rollout);
        let has_ended =
            [0, 3600].map(|seconds| Goal::Complete.ends_at(standing, Duration::from_secs(seconds)));
        assert_eq!(has_ended, expected, "{standing:?}");
    }
}

#[test]
fn the_last_words_give_the_evidence_and_the_next_command() {
    assert_eq!(
        last_words(&failed("Held", 1)),
        "tuning is held at step 1 of 3, with the change still on 1 pod: web-3: it restarted\n\
         To continue: configurator rollout promote tuning\n\
         To roll back: configurator rollout abort tuning"
    );
    let without_controller = rollout(
        json!({"observedGeneration": 1, "generics": ["canary"], "stableGeneric": "stable"}),
    );
    let words = last_words(&without_controller);
    assert!(
        words.ends_with("To roll back without the controller: configurator unset canary"),
        "{words}"
    );
}

#[test]
fn the_details_count_down_and_notice_a_controller_that_is_gone() {
    let baking = rollout(json!({"updatedPods": 1, "bakeEndsAt": NOW}));
    let at = |time: &str| show::details(&baking, time.parse().unwrap());

    let early = at("2027-01-05T09:59:15Z");
    for words in [
        "1. 1 pod, bake 60s, then approval",
        "2. the pods with zone=a, bake 5m",
        "3. all pods, bake 60s",
        "on 1 of 9 pods, the bake ends in 45s",
    ] {
        assert!(early.contains(words), "{early}");
    }
    assert!(at("2027-01-05T10:00:05Z").contains("on 1 of 9 pods\n"));
    assert!(at("2027-01-05T10:02:00Z").contains("overdue by 2m; is the controller running?"));
}
