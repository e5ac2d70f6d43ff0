//! The owner's limit on how long a parameter may be set.

use super::*;

const UNLIMITED: &str = "
service: app
parameters:
  size: {type: integer, default: 1, set: 'size {{ value }}'}
  level: {type: string, default: warn, set: 'level {{ value }}'}";

fn limited() -> String {
    UNLIMITED.replace("default: warn", "default: warn, maxTTL: 1h")
}

fn debug_for(ttl: &str) -> Scenario {
    let mut scenario = Scenario::new(&limited());
    scenario
        .apply("g", json!({"level": "debug"}), json!({"ttl": ttl}))
        .expect("level debug");
    scenario
}

#[test]
fn a_generic_beyond_the_limit_is_rejected_and_stays_so() {
    let too_long = [
        json!({}),
        json!({"ttl": "1h1s"}),
        json!({"expiresAt": "2027-01-05T11:00:00Z"}),
    ];
    for fields in too_long {
        let mut scenario = Scenario::new(&limited());
        scenario
            .set("other", json!({"size": 2}))
            .apply("g", json!({"level": "debug"}), fields)
            .expect("size 2")
            .expect_states("g Rejected, other Applied");
        let report = scenario.status().generics.remove(0);
        assert_eq!(report.reason.unwrap(), "OverMaxTTL");
        assert!(report.message.starts_with("level has a maxTTL of 1h"));

        // By now it has less than the limit left.
        scenario.wait(3600.5).expect("");
    }
}

#[test]
fn an_edit_that_removes_the_expiry_does_not_keep_the_value() {
    // Each is refused, so the pod keeps the version before it.
    for parameters in [json!({"level": "debug"}), json!({"size": "many"})] {
        let mut scenario = debug_for("1h");
        scenario
            .wait(600.0)
            .set("g", parameters)
            .expect("")
            .expect_states("g Rejected");
        let status = scenario.status();
        let end = "2027-01-05T10:00:00Z";
        assert_eq!(status.service.in_effect[0].expiry, end.parse().ok());
        assert!(status.generics[0].message.ends_with(end));

        scenario.restart().expect("");
        assert_eq!(scenario.next_wake(), Some(3000.0));
        scenario
            .wait(3000.0)
            .expect("level warn")
            .expect_states("g Rejected");
        scenario.list().expect("");
    }
}

#[test]
fn a_generic_that_drops_the_limited_parameter_may_stay() {
    let mut scenario = debug_for("1h");
    scenario.set("g", json!({"size": 2})).run();
    scenario.wait(7200.0).expect("").expect_states("g Applied");
}

#[test]
fn a_new_limit_ends_a_generic_that_is_older() {
    let mut scenario = Scenario::new(UNLIMITED);
    scenario.set("old", json!({"level": "debug"})).run();
    scenario
        .wait(7200.0)
        .configure(&limited())
        .expect("level warn")
        .expect_states("old Rejected");
}

#[test]
fn an_undo_that_fails_at_the_limit_is_not_hidden_by_the_rejection() {
    let mut scenario = debug_for("1h");
    scenario.failing = vec![("level warn", Stage::Action)];
    scenario.set("g", json!({"level": "debug"})).run();
    scenario.wait(3600.0).run();
    scenario.expect_states("g Failed");
}

#[test]
fn a_renewal_counts_also_after_a_restart_without_the_api_server() {
    let mut scenario = debug_for("1h");
    let until = json!({"expiresAt": "2027-01-05T10:50:00Z"});
    scenario
        .wait(3000.0)
        .apply("g", json!({"level": "debug"}), until)
        .note("g", |notes| {
            notes.renewed = "2027-01-05T09:50:00Z".parse().ok();
        })
        .expect("")
        .expect_states("g Applied");

    scenario.restart().wait(3599.0).expect("");
    scenario.expect_states("g Applied");
    scenario
        .wait(1.0)
        .expect("level warn")
        .expect_states("g Expired");
}

/// A full-length `set`, by a clock that says `minute` past 09:00 when the pod's says 09:00.
fn set_at(minute: u32) -> Scenario {
    let mut scenario = Scenario::new(&limited());
    let until = json!({"expiresAt": format!("2027-01-05T10:{minute:02}:00Z")});
    scenario
        .apply("g", json!({"level": "debug"}), until)
        .note("g", |notes| {
            notes.renewed = format!("2027-01-05T09:{minute:02}:00Z").parse().ok();
        });
    scenario
}

#[test]
fn a_pod_whose_clock_is_a_little_behind_takes_a_full_length_set() {
    set_at(4).expect("level debug").expect_states("g Applied");
}

#[test]
fn a_pod_whose_clock_is_far_behind_says_so_and_wakes_when_it_has_caught_up() {
    let mut scenario = set_at(20);
    scenario.expect("").expect_states("g Rejected");
    let report = scenario.status().generics.remove(0);
    assert!(report.message.ends_with("check its node's clock"));

    assert_eq!(scenario.next_wake(), Some(900.0));
    scenario.wait(900.0).expect("level debug");
}
