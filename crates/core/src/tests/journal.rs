//! Each journal that a release has stored opens whole, and undoes what it holds.

use configurator_api::{Blob, Item};

use super::*;

/// Nothing regenerates these files.
const VERSION_1: &str = include_str!("../../../../tests/fixtures/journal/v1.journal");
const VERSION_1_WITH_EXTRAS: &str =
    include_str!("../../../../tests/fixtures/journal/v1.extras.journal");
const VERSION_1_WITH_SHARED_FOLDER: &str =
    include_str!("../../../../tests/fixtures/journal/v1.shared-folder.journal");
const VERSION_1_WITH_REAPPLY: &str =
    include_str!("../../../../tests/fixtures/journal/v1.reapplied.journal");

const VERSION_1_WITH_BUDGET: &str =
    include_str!("../../../../tests/fixtures/journal/v1.budget.journal");
const VERSION_1_WITH_CONFIRMATIONS: &str =
    include_str!("../../../../tests/fixtures/journal/v1.confirmed.journal");

const VERSION_1_WITH_CRASHES: &str =
    include_str!("../../../../tests/fixtures/journal/v1.crashes.journal");

fn open(journal: &str) -> Scenario {
    let mut scenario = Scenario::new("service: app");
    scenario.open(journal.parse().unwrap());
    scenario.inputs.service = Arc::clone(scenario.state.service());
    scenario.inputs.process = scenario.state.applied.process.clone();
    scenario
}

fn stored_again(journal: &str) -> Value {
    open(journal).stored()
}

/// Checks all but the counters that become budgets, and gives those budgets.
#[track_caller]
fn expect_stored_as_it_was(journal: &str) -> Value {
    let mut before: Value = journal.parse().unwrap();
    for counter in [
        "failed_on_earlier_process",
        "fingerprinted",
        "known_failures",
        "last_disturbance",
        "restart_retry",
        "restart_tries",
    ] {
        before["extras"].as_object_mut().unwrap().remove(counter);
    }
    let mut after = stored_again(journal);
    let budgets = after["extras"].as_object_mut().unwrap().remove("budgets");
    assert_eq!(after, before);
    budgets.unwrap_or_default()
}

#[test]
fn version_1_opens_whole_and_is_stored_as_it_was() {
    let stored: Value = VERSION_1.parse().unwrap();
    assert_eq!(stored_again(VERSION_1)["state"], stored["state"]);
}

#[test]
fn version_1_with_extras_opens_whole_and_is_stored_as_it_was() {
    let budget = &expect_stored_as_it_was(VERSION_1_WITH_EXTRAS)[0];
    assert_eq!(budget["spent"], 1);
    // The app had just restarted, so what it refused before is to be tried again.
    assert_eq!(budget["fingerprints"], json!([]));
    assert_eq!(budget["not_before"], "2027-01-05T09:00:10Z");
}

#[test]
fn what_was_given_up_before_there_were_budgets_stays_given_up_until_a_restart() {
    for (stage, strikes) in [("Reload", 6), ("Verify", 2)] {
        let mut stored: Value = VERSION_1_WITH_EXTRAS.parse().unwrap();
        stored["extras"]["restart_retry"] = json!("NotEarned");
        let setback = &mut stored["state"]["setbacks"][0];
        setback["failure"]["stage"] = json!(stage);
        setback["strikes"] = json!(strikes);
        setback["retry"] = json!("Never");

        let budget = &expect_stored_as_it_was(&stored.to_string())[0];

        assert_eq!(budget["spent"], 6);
        let fingerprint = &stored["extras"]["known_failures"][0]["fingerprint"];
        assert_eq!(budget["fingerprints"], json!([fingerprint]));
    }
}

#[test]
fn a_budget_opens_whole_and_what_was_given_up_does_not_run_again() {
    let stored: Value = VERSION_1_WITH_BUDGET.parse().unwrap();
    assert_eq!(stored_again(VERSION_1_WITH_BUDGET), stored);

    let mut scenario = open(VERSION_1_WITH_BUDGET);
    scenario.inputs.generics = None;
    assert_eq!(scenario.expect("").exhaust_retries(), "");
    scenario.start_process().expect("");
    scenario.wait(10.0).expect("level bad, reload");
}

/// Otherwise each file and source would seem changed after an upgrade, and be reloaded for.
#[test]
fn version_1_digests_are_still_made_the_same_way() {
    let blob = Blob::new(b"warn".into());
    assert_eq!(
        json!(blob.digest.with_mode(0o644)),
        "3452f8406607a1086d28c785e5c24bef"
    );
    let item = Item::from_files([("level".into(), blob)].into());
    assert_eq!(json!(item.version), "b3600bfad268845ffb142f78550ffe89");
}

#[test]
fn version_1_is_undone() {
    let mut scenario = open(VERSION_1);
    let changes = scenario.run();
    for undo in [
        "./act disable",
        "./act set warn",
        "./act size 7",
        "conf=warn 1",
        "signal HUP",
    ] {
        assert!(changes.contains(undo), "{undo}: {changes}");
    }
    assert!(scenario.state.is_clear());
}

#[test]
fn what_was_given_up_in_a_journal_without_extras_is_left_alone_for_an_hour() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Reload)];
    scenario.set("g", json!({"level": "bad"})).run();
    scenario.exhaust_retries();
    let mut stored = scenario.stored();
    stored.as_object_mut().unwrap().remove("extras");

    scenario
        .open(stored)
        .expect("")
        .set("other", json!({"size": 1}))
        .expect("get size, size 1");
    assert_eq!(scenario.next_wake(), Some(3600.0));
}

#[test]
fn a_shared_folder_opens_whole_and_is_stored_as_it_was() {
    expect_stored_as_it_was(VERSION_1_WITH_SHARED_FOLDER);
}

#[test]
fn a_request_to_reapply_opens_whole_and_is_stored_as_it_was() {
    expect_stored_as_it_was(VERSION_1_WITH_REAPPLY);
}

#[test]
fn edited_keys_and_the_inputs_before_a_reload_are_stored_as_they_were() {
    let mut stored: Value = VERSION_1_WITH_BUDGET.parse().unwrap();
    let key = |name: &str, way_back: Value| {
        let edit = json!({"path": "/app.ini", "format": "ini", "key": [name], "in_place": false});
        json!({"edit": edit, "value": 2, "owner": "uid", "way_back": way_back})
    };
    let absent = json!({"state": {"absent": {"kept_parents": 0}}});
    stored["extras"]["edited_keys"] = json!([
        key("a", json!({"Original": absent})),
        key("b", json!({"Default": 1})),
        key("c", json!("Unknown")),
    ]);
    stored["extras"]["before_reload"] = json!({
        "service": stored["state"]["service"],
        "pod": stored["state"]["pod"],
        "sources": {"gone": {}},
    });

    assert_eq!(stored_again(&stored.to_string()), stored);
}

#[test]
fn what_is_to_be_confirmed_or_undone_again_opens_whole() {
    let stored: Value = VERSION_1_WITH_CONFIRMATIONS.parse().unwrap();
    assert_eq!(stored_again(VERSION_1_WITH_CONFIRMATIONS), stored);

    let mut scenario = open(VERSION_1_WITH_CONFIRMATIONS);
    scenario.inputs.generics = None;
    scenario.expect("").found_by_get = "3";
    scenario
        .start_process()
        .expect("get edited, get saved, set edited 2, set saved 7");
}

#[test]
fn what_crashed_the_app_and_what_it_may_have_read_open_whole() {
    let stored: Value = VERSION_1_WITH_CRASHES.parse().unwrap();
    assert_eq!(stored_again(VERSION_1_WITH_CRASHES), stored);

    let status = open(VERSION_1_WITH_CRASHES).status();
    assert_eq!(status.generics[0].reason.as_deref(), Some("AppCrashed"));
    assert_eq!(status.service.reason.as_deref(), Some("RestartNeeded"));
}
