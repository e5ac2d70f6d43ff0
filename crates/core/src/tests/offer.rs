//! Offered settings: what waits for the program's list, and what never does.

use configurator_config::Listing;

use super::*;
use crate::undo_record::{Place, Records};

const CONFIG: &str = "
service: app
process: {name: app}
settings:
  list: list
  each: {get: 'get {{ key }}', set: 'set {{ key }} {{ value }}'}
offer: all";
const LIST: &str = "size\ttype=integer\tmax=10\nlog.Mode\ttype=boolean\nfile\ttype=string";

impl Scenario {
    fn lists(&mut self, output: &str) -> &mut Self {
        self.settings = Some(Arc::new(Listing::parse(output).unwrap().settings));
        self
    }
}

fn with_size_set(config: &str) -> Scenario {
    let mut pod = Scenario::new(config);
    pod.lists(LIST)
        .set("a", json!({"size": 9}))
        .expect("get size, set size 9");
    pod
}

fn lasting() -> String {
    CONFIG.replace("each: {", "each: {lasting: true, ")
}

/// A pod that finds the record of one that had set `size`, and a program that still has that value.
fn next_pod(config: &str) -> Scenario {
    let records: Records = with_size_set(&lasting()).state.held_records();
    let mut pod = Scenario::new(config);
    pod.inputs.records = records;
    pod.inputs.generics_of_other_pods = Some(Vec::new());
    pod.found_by_get = "9";
    pod
}

#[test]
fn a_generic_waits_for_the_list_and_is_then_judged_by_it() {
    let mut pod = Scenario::new(CONFIG);
    pod.set("a", json!({"log.Mode": "on"}))
        .set("b", json!({"size": 11}))
        .set("c", json!({"file": "x"}))
        .expect("")
        .expect_states("a Waiting, b Waiting, c Waiting");
    pod.lists(LIST)
        .expect("get log.Mode, set log.Mode on")
        .expect_states("a Applied, b Rejected, c Rejected");
}

#[test]
fn the_report_has_only_the_settings_that_generics_name() {
    let mut pod = with_size_set(CONFIG);
    let service = pod.status().service;
    assert_eq!(service.parameters.len(), 1);
    assert_eq!(service.offer.unwrap().count, Some(2));

    pod.delete("a").expect("set size 7");
    assert_eq!(pod.status().service.parameters, []);
}

#[test]
fn a_sidecar_with_no_list_keeps_a_value_sets_it_again_and_undoes_it() {
    let mut pod = with_size_set(CONFIG);
    pod.restart().list().expect("").expect_states("a Applied");
    pod.stop_process().expect("");
    pod.start_process().expect("get size, set size 9");
    pod.set("a", json!({"size": 9, "log.Mode": "on"}))
        .expect("")
        .expect_states("a Waiting");
    pod.delete("a").expect("set size 7").expect_states("");
}

#[test]
fn narrowing_the_offer_undoes_only_what_it_drops() {
    let mut pod = with_size_set(CONFIG);
    pod.restart().list();
    pod.configure(&CONFIG.replace("all", "[size]")).expect("");
    pod.configure(&CONFIG.replace("all", "['log*']"))
        .expect("set size 7")
        .expect_states("a Rejected");

    let mut pod = with_size_set(CONFIG);
    pod.configure("{service: app, process: {name: app}}")
        .expect("set size 7");
}

#[test]
fn a_new_list_undoes_nothing_unless_it_withholds_the_setting() {
    let mut pod = with_size_set(CONFIG);
    for list in ["size\ttype=integer\tmax=5", "size\ttype=real", "other\t"] {
        pod.lists(list).expect("").expect_states("a Applied");
    }
    pod.lists("size\ttype=integer")
        .set("a", json!({"size": 99}))
        .expect("set size 99");
    pod.lists("size\ttype=string")
        .expect("set size 7")
        .expect_states("a Rejected");
}

#[test]
fn a_new_pod_undoes_a_recorded_setting_with_no_list_and_no_offer() {
    for config in [lasting(), lasting().replace("offer: all", "")] {
        let mut pod = next_pod(&config);
        assert!(pod.inputs.records.contains_key(&Place::App));
        pod.expect("get size, set size 7");
        assert!(pod.state.is_clear());
    }
}

#[test]
fn a_new_pod_keeps_a_recorded_setting_that_is_still_wanted() {
    let mut pod = next_pod(&lasting());
    pod.set("a", json!({"size": 9}))
        .expect("get size, set size 9")
        .expect_states("a Applied");
    pod.lists(LIST).expect("");
    pod.delete("a").expect("set size 7");
}

#[test]
fn the_stored_record_and_journal_of_a_setting_are_undone() {
    let record = include_str!("../../../../tests/fixtures/undo-record/v1.setting.json");
    let mut pod = next_pod(&lasting().replace("offer: all", ""));
    pod.inputs.records = [(Place::App, serde_json::from_str(record).unwrap())].into();
    pod.expect("get size, set size 7");

    let journal = include_str!("../../../../tests/fixtures/journal/v1.offer.journal");
    let mut pod = Scenario::new(CONFIG);
    pod.open(serde_json::from_str(journal).unwrap());
    pod.inputs.generics = None;
    pod.expect("").expect_states("a Applied");
    pod.list().expect("set size 7");
}

#[test]
fn max_ttl_holds_for_a_setting() {
    let mut pod = Scenario::new(&format!("{CONFIG}\nmaxTTL: 1h"));
    pod.lists(LIST).set("a", json!({"size": 9})).expect("");
    assert_eq!(
        pod.status().generics[0].reason.as_deref(),
        Some("OverMaxTTL")
    );
}

#[test]
fn a_setting_is_a_key_in_a_file() {
    let mut pod = Scenario::new(
        "
service: app
settings: {list: list, each: {edit: {path: f, format: ini, key: 'app.{{ key }}'}}}
offer: all",
    );
    pod.put_file("[app]\nsize = 1\n").lists(LIST);
    pod.set("a", json!({"size": 9}))
        .expect("f=[app]\nsize = 9\n");
    pod.restart().delete("a").expect("f=[app]\nsize = 1\n");
}
