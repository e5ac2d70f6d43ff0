//! Folders that several sources share, and services that have no parameters.

use super::*;

const SHARED: &str = "
service: app
sources:
  maps: {kind: ConfigMap, selector: board}
  secrets: {kind: Secret, selector: board}
files: [{path: out, from: maps}, {path: out, from: secrets}]
check: check
reload: reload";

#[test]
fn sources_share_a_folder_and_the_oldest_object_of_all_wins_a_name() {
    let mut scenario = Scenario::new(SHARED);
    let first = ("first", json!({"a": "map"}));
    scenario
        .source("maps", &[first.clone(), ("young", json!({"b": "map"}))])
        .source("secrets", &[("old", json!({"b": "c2VjcmV0"}))])
        .expect("out/a=map, out/b=c2VjcmV0, check, reload");
    let message = scenario.status().service.message;
    assert!(message.contains("left out b of young: its name clashes with a file of old"));

    scenario
        .source("secrets", &[])
        .expect("out/b=map, check, reload")
        .source("maps", &[first])
        .expect("rm out/b, check, reload");
}

#[test]
fn a_missing_source_keeps_its_files_and_does_not_hold_back_the_others() {
    let mut scenario = Scenario::new(SHARED);
    scenario
        .source("maps", &[("same-name", json!({"a": "1"}))])
        .expect("out/a=1, check, reload");
    assert_eq!(scenario.status().not_ready, ["the source secrets, for out"]);
    scenario
        .source("secrets", &[("same-name", json!({"b": "2"}))])
        .expect("out/b=2, check, reload");

    scenario.restart().expect("");
    assert_eq!(scenario.status().not_ready, [""; 0]);
    scenario
        .source("maps", &[])
        .expect("rm out/a, check, reload")
        .source("secrets", &[])
        .expect("rm out/b, check, reload");

    scenario.restart().expect("");
    assert_eq!(scenario.status().not_ready, [""; 0]);
}

#[test]
fn a_bad_object_of_one_source_does_not_hold_back_the_rest_of_the_folder() {
    let mut scenario = Scenario::new(SHARED);
    scenario.failing = vec![("bad", Stage::Check)];
    scenario
        .source(
            "maps",
            &[("a", json!({"a": "bad"})), ("b", json!({"b": "1"}))],
        )
        .source("secrets", &[("c", json!({"c": "2"}))])
        .run();
    let mut files: Vec<_> = scenario.inputs.disk.keys().collect();
    files.sort();
    assert_eq!(files, ["out/b", "out/c"]);
}

#[test]
fn without_parameters_only_a_template_that_reads_the_pod_waits_for_the_cluster() {
    let unsynced = |template: &str| {
        let config = format!("service: app\nfiles: [{{path: conf, template: '{template}'}}]");
        let mut scenario = Scenario::new(&config);
        scenario.inputs.generics = None;
        scenario.inputs.pod = None;
        scenario
    };
    let mut scenario = unsynced("{{ revision | length > 0 }}");
    assert_eq!(scenario.expect("conf=true").status().not_ready, [""; 0]);
    assert_eq!(scenario.status().service.message, "");

    let mut scenario = unsynced("{{ pod.labels | length }}");
    assert_eq!(
        scenario.expect("").status().not_ready,
        ["first read of the pod"]
    );
    scenario.inputs.pod = Some(Default::default());
    assert_eq!(scenario.expect("conf=0").status().not_ready, [""; 0]);
}
