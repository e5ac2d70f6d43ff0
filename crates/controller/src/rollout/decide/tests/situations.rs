//! One rule at a time. Each pod's value is shown in the order of their names, such as `8 4 4`.

use configurator_api::{
    report::GenericState,
    rollout::{Phase, Request},
};
use configurator_cluster::index::Fate;
use serde_json::{Value, json};

use super::world::{Ailment, CRASHING, Objects, REFUSED, World, out_of_memory, workers};
use crate::rollout::model::CheckedRollout;

impl World {
    /// Four pods with 4 workers each, and then this edit, which asks for 8 unless it says otherwise.
    fn after_edit(fields: Value) -> Self {
        let mut world = Self::new(4, json!({"config": workers(4), "bake": "0s"}));
        world.expect("Complete", "4 4 4 4");
        world.edit(json!({"config": workers(8), "bake": "1m"}));
        world.edit(fields);
        world
    }

    /// Gives the message.
    #[track_caller]
    fn expect(&mut self, reason: &str, workers: &str) -> String {
        self.settle(&mut |_, _| {});
        let status = self.status();
        let found = (status.reason.as_str(), self.values("workers"));
        assert_eq!(found, (reason, workers.to_owned()), "{status:#?}");
        status.message.clone()
    }

    #[track_caller]
    fn expect_after(&mut self, seconds: u64, reason: &str, workers: &str) -> String {
        self.pass(seconds);
        self.expect(reason, workers)
    }
}

fn with_query() -> Value {
    json!({"health": {"queries": [{"name": "errors", "query": "errors{pod=~'{{ pods }}'}", "max": 0.5}]}})
}

#[test]
fn steps_add_pods_and_an_approval_comes_after_the_bake() {
    let zone_b = json!({"matchLabels": {"zone": "b"}});
    let steps =
        json!([{"pods": 1, "bake": "2m"}, {"pods": "30%", "approve": true}, {"selector": zone_b}]);
    let mut world = World::after_edit(json!({"steps": steps}));
    world.expect("Baking", "8 4 4 4");
    world.expect_after(119, "Baking", "8 4 4 4");
    world.request(Request::Promote);
    world.expect_after(1, "Baking", "8 8 4 4");
    world.expect_after(3600, "AwaitingApproval", "8 8 4 4");
    world.request(Request::Promote);
    world.expect("Baking", "8 8 4 8");
    world.expect_after(60, "Baking", "8 8 8 8");
    world.expect_after(60, "Complete", "8 8 8 8");

    let generics = Vec::from_iter(world.objects.generics.values());
    assert_eq!(generics.len(), 1);
    assert_eq!(generics[0].generic.priority, Ok(-100));
    assert_eq!(world.status().progress, "4/4");
}

#[test]
fn a_failed_revision_stays_back_until_it_is_retried() {
    let mut world = World::after_edit(json!({"config": workers(REFUSED)}));
    let message = world.expect("PodFailed", "4 4 4 4");
    assert_eq!(message, "rolled back at step 1 of 2: web-0: check exited 1");

    world.edit(json!({"config": workers(8)}));
    world.expect("Baking", "8 4 4 4");
    world.request(Request::Abort);
    world.expect_after(3600, "Aborted", "4 4 4 4");
    world.request(Request::Retry);
    world.expect("Baking", "8 4 4 4");
}

#[test]
fn other_values_with_the_stable_revisions_hash_take_every_step() {
    let mut world = World::after_edit(json!({}));
    let stable_hash = world.status().revision.clone();
    world.objects.rollout.revision.as_mut().unwrap().hash = stable_hash;
    world.expect("Baking", "8 4 4 4");
    world.request(Request::Abort);
    world.expect("Aborted", "4 4 4 4");
    world.request(Request::Retry);
    world.expect("Baking", "8 4 4 4");
    world.expect_after(60, "Baking", "8 8 8 8");
    world.expect_after(60, "Complete", "8 8 8 8");
}

#[test]
fn a_request_for_another_revision_does_nothing() {
    let mut world = World::after_edit(json!({}));
    world.request(Request::Abort);
    world.expect("Baking", "8 4 4 4");
}

#[test]
fn a_pod_that_was_unhealthy_before_is_neither_picked_nor_blamed() {
    let mut world = World::after_edit(json!({}));
    world.pod("web-0").unready = Some("unready".into());
    world.pod("web-1").restarts = 3;
    world.expect("Baking", "4 4 8 4");
    world.expect_after(60, "Baking", "8 8 8 8");
    world.pod("web-0").restarts = 1;
    world.expect_after(60, "Complete", "8 8 8 8");
}

#[test]
fn a_deleted_canary_is_replaced_and_bakes_again() {
    let mut world = World::after_edit(json!({}));
    world.expect("Baking", "8 4 4 4");
    world.pass(59);
    world.delete_pod("web-0");
    world.create_pod(4);
    world.expect("Baking", "8 4 4 4");
    world.expect_after(59, "Baking", "8 4 4 4");
    world.expect_after(1, "Baking", "8 8 8 8");
}

#[test]
fn a_pod_that_starts_in_the_last_step_is_blamed_only_for_what_follows() {
    let mut world = World::after_edit(json!({}));
    world.expect("Baking", "8 4 4 4");
    world.expect_after(60, "Baking", "8 8 8 8");
    let bake_end = world.status().bake_ends_at;
    world.create_pod(3);
    world.pod("web-3").unready = Some("starting".into());
    world.expect_after(10, "Baking", "8 8 8 8");
    assert_eq!(world.status().bake_ends_at, bake_end);

    world.pod("web-3").unready = None;
    world.expect("Baking", "8 8 8 8");
    world.pod("web-3").unready = Some("unready".into());
    world.expect("PodUnready", "4 4 4 4");
}

#[test]
fn a_pod_that_joins_has_until_the_deadline_to_start() {
    let joined = |health: Value| {
        let mut world = World::after_edit(health);
        world.expect("Baking", "8 4 4 4");
        world.expect_after(60, "Baking", "8 8 8 8");
        world.create_pod(3);
        world.afflict("web-3", Some(Ailment::Starting));
        world.expect("Baking", "8 8 8 -");
        world
    };
    let mut slow = joined(json!({}));
    slow.expect_after(60, "AwaitingPods", "8 8 8 -");
    assert_eq!(slow.status().phase, Phase::Progressing);
    slow.expect_after(60, "AwaitingPods", "8 8 8 -");
    assert_eq!(slow.status().phase, Phase::Held);
    slow.afflict("web-3", None);
    slow.expect("Complete", "8 8 8 8");

    let mut crashing = joined(json!({}));
    crashing.pod("web-3").restarts = 2;
    crashing.expect_after(119, "AwaitingPods", "8 8 8 -");
    crashing.expect_after(1, "PodRestarted", "4 4 4 -");

    let mut started_without_it = joined(json!({}));
    started_without_it.pod("web-3").unready = None;
    started_without_it.expect_after(120, "PodFailed", "4 4 4 -");

    let mut tolerated = joined(json!({"health": {"maxUnhealthy": 1}}));
    let message = tolerated.expect_after(60, "Complete", "8 8 8 -");
    assert!(message.contains("except on web-3"), "{message}");
}

#[test]
fn lost_pods_add_up_across_a_restart_of_the_controller() {
    let tolerant = json!({"steps": [{"pods": 3}], "health": {"maxUnhealthy": 1}});
    let mut world = World::after_edit(tolerant);
    world.expect("Baking", "8 8 8 4");
    world.set_fate("web-0", out_of_memory());
    world.create_pod(0);
    world.expect("Baking", "8 8 8 4");
    world.restart_controller();
    world.set_fate("web-1", Fate::ShutDown);
    world.create_pod(1);
    world.expect("Baking", "8 8 8 4");

    world.pod("web-2").restarts = 1;
    world.create_pod(2);
    let message = world.expect("PodRestarted", "4 4 4 4");
    assert!(message.ends_with("2 pods are unhealthy"), "{message}");
}

#[test]
fn the_last_step_bakes_again_if_a_pod_went_unseen() {
    let mut world = World::after_edit(json!({}));
    world.expect("Baking", "8 4 4 4");
    world.expect_after(60, "Baking", "8 8 8 8");
    world.create_pod(3);
    world.restart_controller();
    world.expect_after(3600, "Baking", "8 8 8 8");
    world.expect_after(60, "Complete", "8 8 8 8");
}

#[test]
fn a_promote_for_unhealthy_pods_approves_no_step() {
    let mut world = World::after_edit(json!({"steps": [{"pods": 1, "approve": true}]}));
    for number in 0..4 {
        world.afflict(&format!("web-{number}"), Some(Ailment::ChokingOn(4)));
    }
    world.expect("NoHealthyPods", "4 4 4 4");
    world.request(Request::Promote);
    world.expect("Baking", "8 4 4 4");
    world.expect_after(60, "AwaitingApproval", "8 4 4 4");
}

#[test]
fn more_time_disturbs_no_step_and_an_expired_value_starts_again() {
    let mut world = World::after_edit(json!({}));
    world.expire_in(100);
    world.expect("Baking", "8 4 4 4");
    world.expect_after(60, "Baking", "8 8 8 8");
    world.expire_in(100);
    world.expect("Baking", "8 8 8 8");
    world.expect_after(60, "Complete", "8 8 8 8");
    world.expire_in(100);
    world.expect("Complete", "8 8 8 8");
    world.expect_after(99, "Complete", "8 8 8 8");
    world.expect_after(1, "Expired", "- - - -");
    assert_eq!(world.status().phase, Phase::Complete);

    world.expire_in(100);
    world.expect("Baking", "8 - - -");
    world.expect_after(100, "Expired", "- - - -");
    assert_eq!(world.status().phase, Phase::RolledBack);
    world.expire_in(100);
    world.expect("Baking", "8 - - -");
}

#[test]
fn a_revision_that_does_not_complete_leaves_the_stable_ones_expiry_alone() {
    let mut world = World::after_edit(json!({}));
    world.expire_in(30);
    world.expect("Baking", "8 4 4 4");
    world.expect_after(3600, "Expired", "4 4 4 4");

    world.edit(json!({"config": workers(4)}));
    world.expire_in(30);
    world.expect("Complete", "4 4 4 4");
    world.edit(json!({"config": workers(REFUSED), "expiresAt": null}));
    world.expect("PodFailed", "4 4 4 4");
    world.expect_after(30, "PodFailed", "- - - -");
}

#[test]
fn a_rollout_whose_expiry_an_older_crd_hides_is_left_alone() {
    let mut world = World::after_edit(json!({}));
    world.expire_in(100);
    world.expect("Baking", "8 4 4 4");
    let mut spec = world.spec.clone();
    spec["expiresAt"].take();
    let rollout = &world.objects.rollout;
    let read = |generation: i64| {
        let metadata = json!({
            "name": "tuning", "uid": "u", "generation": generation, "resourceVersion": "1",
            "creationTimestamp": world.now,
        });
        let object = json!({"metadata": metadata, "spec": spec, "status": rollout.status});
        CheckedRollout::from_json(&rollout.key, &object.to_string())
    };
    assert!(read(rollout.generation).is_none());
    assert!(read(rollout.generation + 1).is_some());
}

#[test]
fn some_unhealthy_pods_may_be_tolerated_but_never_all() {
    let tolerant = json!({"steps": [{"pods": 3}], "health": {"maxUnhealthy": 1}});
    let mut world = World::after_edit(tolerant);
    world.stuck.push("web-0".into());
    world.expect("Applying", "4 8 8 4");
    world.expect_after(120, "Baking", "4 8 8 4");
    world.stuck.clear();
    world.expect("Baking", "8 8 8 4");
    world.pod("web-1").restarts = 1;
    world.pod("web-2").restarts = 1;
    let message = world.expect("PodRestarted", "4 4 4 4");
    assert!(message.ends_with("2 pods are unhealthy"), "{message}");

    world.edit(json!({"steps": [{"pods": 1}], "config": workers(CRASHING)}));
    world.expect("PodRestarted", "4 4 4 4");
}

#[test]
fn a_silent_canary_fails_at_the_deadline() {
    let mut world = World::after_edit(json!({}));
    world.stuck.push("web-0".into());
    world.expect("Applying", "4 4 4 4");
    world.expect_after(119, "Applying", "4 4 4 4");
    world.expect_after(1, "DeadlineExceeded", "4 4 4 4");
}

#[test]
fn hold_leaves_the_change_until_someone_decides() {
    let mut world = World::after_edit(json!({"onFailure": "Hold"}));
    world.expect("Baking", "8 4 4 4");
    world.pod("web-0").restarts = 1;
    world.expect_after(3600, "PodRestarted", "8 4 4 4");
    assert_eq!(world.status().phase, Phase::Held);
    world.request(Request::Promote);
    world.expect("Baking", "8 4 4 4");
    world.expect_after(60, "Baking", "8 8 8 8");
}

#[test]
fn a_canary_on_which_another_generic_wins_proves_nothing() {
    let mut world = World::after_edit(json!({}));
    world.expect("Baking", "8 4 4 4");
    world.stuck.push("web-0".into());
    for entry in &mut world.objects.pods.get_mut("web-0").unwrap().report.generics {
        entry.state = GenericState::Overridden;
    }
    world.expect_after(3600, "Overridden", "8 4 4 4");
    world.stuck.clear();
    world.expect("Baking", "8 4 4 4");
}

#[test]
fn a_step_that_matches_no_pod_is_not_skipped() {
    let steps = json!([{"pods": 1}, {"selector": {"matchLabels": {"zone": "c"}}}]);
    let mut world = World::after_edit(json!({"steps": steps}));
    world.expect("Baking", "8 4 4 4");
    world.expect_after(60, "NoPods", "8 4 4 4");
    let message = world.expect_after(3600, "NoPods", "8 4 4 4");
    assert_eq!(message, "step 2 of 3: no healthy pod matches zone=c");
}

#[test]
fn a_window_delays_steps_and_never_the_way_back() {
    let windows = json!([{"days": ["Mon"], "from": "11:00", "to": "11:01"}]);
    let mut world = World::after_edit(json!({"windows": windows}));
    world.expect("AwaitingWindow", "4 4 4 4");
    world.expect_after(3600, "Baking", "8 4 4 4");
    let message = world.expect_after(60, "AwaitingWindow", "8 4 4 4");
    assert!(
        message.ends_with("opens at 2027-01-11T11:00:00Z"),
        "{message}"
    );

    world.stuck.push("web-0".into());
    world.edit(json!({"config": workers(4)}));
    world.expect("Reverting", "8 4 4 4");
    world.stuck.clear();
    world.expect("Complete", "4 4 4 4");
}

#[test]
fn a_dropped_parameter_is_staged_at_its_default_or_announced() {
    let both = json!({"parameters": {"workers": 4, "level": "debug"}});
    let mut world = World::new(2, json!({"config": both, "bake": "0s"}));
    world.expect("Complete", "4 4");

    world.edit(json!({"config": {}, "bake": "1m"}));
    let message = world.expect("Baking", "4 4");
    assert!(
        message.contains("workers will be unset on all pods at once"),
        "{message}"
    );
    assert_eq!(world.values("level"), "warn debug");
    world.expect_after(60, "Baking", "4 4");
    world.expect_after(60, "Complete", "- -");
    assert_eq!(world.values("level"), "- -");
}

#[test]
fn deleted_generics_are_an_abort() {
    let mut world = World::after_edit(json!({}));
    world.expect("Baking", "8 4 4 4");
    world.objects.generics.clear();
    world.expect_after(3600, "GenericDeleted", "- - - -");
    assert_eq!(world.status().stable_revision, None);
}

#[test]
fn only_data_from_after_the_bake_passes_a_step() {
    let mut world = World::after_edit(with_query());
    world.expect("NoPrometheus", "4 4 4 4");
    world.answer = Some(Err("parse error".into()));
    world.expect("NoData", "4 4 4 4");
    world.answer = Some(Ok(vec![0.1]));
    world.expect_after(5, "Baking", "8 4 4 4");
    world.expect_after(59, "Baking", "8 4 4 4");

    world.answer = Some(Ok(vec![f64::NAN]));
    world.expect_after(1, "Baking", "8 4 4 4");
    world.expect_after(120, "NoData", "8 4 4 4");
    world.answer = Some(Ok(vec![0.1]));
    world.expect_after(5, "Baking", "8 8 8 8");
    world.answer = Some(Ok(vec![0.1, 0.7]));
    let message = world.expect_after(5, "QueryFailed", "4 4 4 4");
    assert!(
        message.contains("errors is 0.7, above its max of 0.5"),
        "{message}"
    );
}

#[test]
fn a_bad_spec_changes_nothing_and_names_its_place() {
    let table = [
        (
            json!({"windows": [{"from": "9:00", "to": "17:00", "timeZone": "Mars/Olympus"}]}),
            "spec.windows: window 1",
        ),
        (
            json!({"config": {"parameters": {"workers": 1.5}}}),
            r#""workers": "1.5" is not a string"#,
        ),
        (
            json!({"steps": [{"selector": {"matchLabels": {"a b": "c"}}}]}),
            "spec.steps[0].selector",
        ),
        (json!({"bake": "9999999h"}), "spec.bake"),
        (
            json!({"health": {"deadline": "0s"}}),
            "spec.health.deadline",
        ),
    ];
    for (fields, words) in table {
        let message = World::after_edit(fields).expect("InvalidSpec", "4 4 4 4");
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn of_two_rollouts_for_a_parameter_the_one_that_has_set_it_goes_on() {
    let world = World::after_edit(json!({}));
    let mut older = world.objects.clone();
    older.rollout.uid = "older".into();
    older.rollout.key.name = "older".into();
    older.rollout.status = Default::default();
    let reason = |world: &World, this: &Objects, other: &CheckedRollout| {
        world
            .decide(this, &world.objects.generics, &[other])
            .status
            .reason
    };
    assert_eq!(reason(&world, &older, &world.objects.rollout), "Conflict");
    assert_eq!(reason(&world, &world.objects, &older.rollout), "Applying");

    let fresh = World::new(4, json!({"config": workers(8)}));
    older.pods = fresh.objects.pods.clone();
    assert_eq!(reason(&fresh, &older, &fresh.objects.rollout), "Applying");
    assert_eq!(reason(&fresh, &fresh.objects, &older.rollout), "Conflict");
}
