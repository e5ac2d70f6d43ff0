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

#[test]
fn version_1_opens_whole_and_is_stored_as_it_was() {
    let stored: Value = VERSION_1.parse().unwrap();
    assert_eq!(stored_again(VERSION_1)["state"], stored["state"]);
}

#[test]
fn version_1_with_extras_opens_whole_and_is_stored_as_it_was() {
    let stored: Value = VERSION_1_WITH_EXTRAS.parse().unwrap();
    assert_eq!(stored_again(VERSION_1_WITH_EXTRAS), stored);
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
fn what_was_given_up_in_a_journal_without_extras_does_not_run_again() {
    let mut scenario = Scenario::new(CONFIG);
    scenario.failing = vec![("bad", Stage::Reload)];
    scenario.set("g", json!({"level": "bad"})).run();
    while let Some(delay) = scenario.next_wake() {
        scenario.wait(delay).run();
    }
    let mut stored = scenario.stored();
    stored.as_object_mut().unwrap().remove("extras");

    scenario
        .open(stored)
        .expect("")
        .set("other", json!({"size": 1}))
        .expect("get size, size 1");
}

#[test]
fn a_shared_folder_opens_whole_and_is_stored_as_it_was() {
    let stored: Value = VERSION_1_WITH_SHARED_FOLDER.parse().unwrap();
    assert_eq!(stored_again(VERSION_1_WITH_SHARED_FOLDER), stored);
}

#[test]
fn a_request_to_reapply_opens_whole_and_is_stored_as_it_was() {
    let stored: Value = VERSION_1_WITH_REAPPLY.parse().unwrap();
    assert_eq!(stored_again(VERSION_1_WITH_REAPPLY), stored);
}
