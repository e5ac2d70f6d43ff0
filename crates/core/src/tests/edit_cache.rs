//! How often a file in which keys are edited is parsed.

use std::path::Path;

use super::*;

const EDITS: &str = "
service: app
parameters:
  key.*: {type: integer, edit: {path: f, format: json, key: '{{ key }}'}}
  trace: {enable: trace on, disable: trace off}";

/// Runs all that is due, and tells how often the file was parsed for it.
fn parses(scenario: &mut Scenario) -> usize {
    let before = scenario.inputs.edit_cache.misses();
    scenario.run();
    scenario.status();
    scenario.inputs.edit_cache.misses() - before
}

#[test]
fn a_file_is_parsed_once_for_a_change_of_it_and_never_for_anything_else() {
    let mut scenario = Scenario::new(EDITS);
    scenario.put_file(r#"{"a": 0}"#);
    assert_eq!(parses(&mut scenario), 0);

    scenario.set("keys", json!({"key.a": 1, "key.b": 2, "key.c": 3}));
    assert_eq!(parses(&mut scenario), 1);
    assert_eq!(parses(scenario.label("new", "label")), 0);
    assert_eq!(parses(scenario.set("trace", json!({"trace": true}))), 0);
    assert_eq!(parses(scenario.set("more", json!({"key.d": 4}))), 1);
    assert_eq!(parses(scenario.delete("keys")), 1);

    scenario.put_file(r#"{"d": 4, "other": 1}"#);
    assert_eq!(parses(&mut scenario), 1);
    assert_eq!(parses(scenario.delete("more")), 1);
    let file = scenario.inputs.edited_files[Path::new("f")].as_ref();
    assert_eq!(file.unwrap().content.bytes(), br#"{"other": 1}"#);
}
