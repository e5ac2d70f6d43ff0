//! The owner's config under a Generic's values: what is said when it changes, and what `export` learns of it.

use configurator_api::{
    Blob,
    reading::{FileEdit, ReadingRequest, Readings},
};

use super::*;
use crate::readings::{ReadingTracker, Snapshot};

fn with_default(default: i64) -> String {
    format!(
        "service: app\nparameters: {{pool: {{type: integer, default: {default}, set: 'pool {{{{ value }}}}'}}}}"
    )
}

fn editing(format: &str, key: &str) -> String {
    format!(
        "service: app\nparameters: {{pool: {{type: string, edit: {{path: f, format: {format}, key: {key}}}}}}}"
    )
}

fn put_base(scenario: &mut Scenario, text: &str) {
    let base = CopyBase {
        content: Ok(Blob::new(text.into())),
        other_keys: Vec::new(),
        in_place: false,
    };
    scenario.inputs.bases.insert("f".into(), base);
}

fn redact(text: &str) -> String {
    text.replace("hunter2", "***")
}

/// Once all that is due has run, and the request is taken.
fn readings(scenario: &mut Scenario, request: &ReadingRequest) -> Readings {
    scenario.run();
    let Scenario { inputs, state, .. } = &*scenario;
    let (_, diff) = plan(inputs, state);
    let mut tracker = ReadingTracker::default();
    let snapshot = Snapshot::new(inputs, state, &diff, &redact);
    tracker.observe(snapshot, inputs.now, &redact);
    tracker.add_file_edits(request, |path| inputs.edited_files[path].clone(), &redact);
    let mut report = scenario.status().service;
    tracker.status().add_to(&mut report);
    report.readings.unwrap()
}

/// What the report says of `pool`, such as `Hidden 30`.
fn note(scenario: &mut Scenario) -> String {
    let reading = readings(scenario, &ReadingRequest::default())
        .values
        .remove(0);
    let change = reading.owner_change.unwrap_or_default();
    let words = format!("{} {}", change.reason, change.value.unwrap_or_default());
    words.trim().to_owned()
}

/// A pod that was there before the Generic, which sets `pool` to 50.
fn with_pool_set(mut scenario: Scenario) -> Scenario {
    scenario.run();
    scenario.set("g", json!({"pool": "50"})).run();
    scenario
}

#[test]
fn a_new_default_is_hidden_or_makes_the_generic_needless() {
    let mut scenario = with_pool_set(Scenario::new(&with_default(20)));
    assert_eq!(note(&mut scenario), "");
    assert_eq!(note(scenario.configure(&with_default(30))), "Hidden 30");
    assert_eq!(note(scenario.restart().list()), "Hidden 30");
    assert_eq!(note(scenario.configure(&with_default(20))), "");
    assert_eq!(
        note(scenario.restart().list().configure(&with_default(50))),
        "NotNeeded"
    );

    scenario.apply("weaker", json!({"pool": 9}), json!({"priority": -1}));
    assert_eq!(note(&mut scenario), "", "it keeps another Generic out");
    assert_eq!(note(scenario.set("g", json!({"pool": 60}))), "");
}

#[test]
fn a_new_pod_knows_the_owners_earlier_value_from_the_generic() {
    for (default, expected) in [(20, ""), (30, "Hidden 30"), (50, "NotNeeded")] {
        let mut scenario = Scenario::new(&with_default(default));
        scenario.set("g", json!({"pool": 50})).note("g", |notes| {
            notes.replaced.insert("pool".into(), "20".into());
        });
        assert_eq!(note(&mut scenario), expected);
    }
}

#[test]
fn a_restarted_program_may_have_another_value_of_its_own() {
    let config = "service: app\nprocess: {name: app}\nparameters: {pool: {type: integer, get: get, set: 'set {{ value }}'}}";
    let mut scenario = with_pool_set(Scenario::new(config));
    assert_eq!(note(scenario.start_process()), "");

    scenario.found_by_get = "30";
    assert_eq!(note(scenario.wait(600.0).start_process()), "Hidden 30");
}

#[test]
fn a_change_of_an_edited_keys_base_is_seen_and_no_secret_with_it() {
    let mut scenario = Scenario::new(&editing("properties", "pool"));
    scenario.put_file("pool=20\n");
    put_base(&mut scenario, "pool=20\n");
    let mut scenario = with_pool_set(scenario);
    let table = [
        ("other=1\npool=20\n", ""),
        ("pool=30\n", "Hidden 30"),
        ("other=1\n", "Hidden"),
        ("pool=hunter2\n", "Hidden"),
        ("pool=50\n", "NotNeeded"),
    ];
    for (base, expected) in table {
        put_base(scenario.wait(600.0), base);
        assert_eq!(note(&mut scenario), expected, "{base}");
    }
}

fn file_edit(format: &str, key: &str, text: &str) -> FileEdit {
    let mut scenario = Scenario::new(&editing(format, key));
    scenario.put_file(text);
    let request = ReadingRequest {
        values: serde_json::from_value(json!({"pool": "60"})).unwrap(),
        ..ReadingRequest::default()
    };
    readings(&mut with_pool_set(scenario), &request)
        .edits
        .remove(0)
}

#[test]
fn export_gets_the_lines_of_the_owners_file_and_not_of_the_edited_one() {
    let changed = file_edit("pgbouncer", "db.pool", "[db]\nword = x\npool = 20\n");
    assert_eq!(
        json!(changed.hunks),
        json!([{"after": 2, "removed": "pool = 20\n", "added": "pool = 60\n"}])
    );
    let added = file_edit("properties", "pool", "word=x\n");
    assert_eq!(
        json!(added.hunks),
        json!([{"after": 1, "removed": "", "added": "pool=60\n"}])
    );
}

#[test]
fn export_gets_no_line_that_may_hold_a_secret() {
    let table = [
        ("json", "pool", r#"{"word": "swordfish", "pool": "20"}"#),
        ("json", "pool", "{\n  \"word\": \"swordfish\"\n}\n"),
        ("yaml", "pool", "pool: a # was swordfish\n"),
        ("properties", "db.password", "db.password=swordfish\n"),
        ("properties", "pool", "pool=db://ann:swordfish@host\n"),
        ("properties", "pool", "pool=hunter2\n"),
    ];
    for (format, key, text) in table {
        let edit = file_edit(format, key, text);
        assert_eq!(edit.hunks, [], "{text}");
        assert!(edit.message.unwrap().contains("withheld"), "{text}");
    }
}

#[test]
fn the_stored_renewal_and_baseline_open() {
    let stored = include_str!("../../../../tests/fixtures/journal/v1.max-ttl.journal");
    let mut scenario = Scenario::new(&format!("{}\nmaxTTL: 1h", with_default(30)));
    scenario
        .wait(7000.0)
        .open(serde_json::from_str(stored).unwrap());
    scenario.inputs.generics = None;

    assert_eq!(note(&mut scenario), "Hidden 30");
    scenario.expect_states("g Applied");
}
