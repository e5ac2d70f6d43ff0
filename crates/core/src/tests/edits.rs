//! Edits of the config, and of the pod's labels, while things are in effect.

use super::*;

fn with_source(object: &str, more: &str) -> String {
    let file = "{path: f, template: '{{ parameters.level }} {{ sources.s.data.v }}'}";
    format!(
        "service: app\nparameters: {{level: {{type: string, default: warn}}}}\nsources: {{s: {{kind: ConfigMap, name: {object}}}}}\nfiles: [{file}]\n{more}"
    )
}

fn version(text: &str) -> [(&'static str, Value); 1] {
    [("s", json!({"v": text}))]
}

#[test]
fn an_edit_waits_for_a_source_that_it_needs_and_the_old_config_goes_on() {
    let mut scenario = Scenario::new(&with_source("old", ""));
    scenario
        .source("s", &version("1"))
        .set("g", json!({"level": "debug"}))
        .expect("f=debug 1");
    scenario
        .configure(&with_source("new", "reload: reload {{ sources.s.data.v }}"))
        .expect("")
        .source("s", &[])
        .expect("");
    assert!(scenario.status().service.message.ends_with(
        "no ConfigMap new; the edited config is not in effect until its sources are available"
    ));
    scenario.delete("g").expect("f=warn 1");
    scenario
        .source("s", &version("not plain"))
        .expect("")
        .source("s", &version("2"))
        .expect("f=warn 2, reload 2");
}

#[test]
fn under_a_config_that_failed_the_old_sources_still_flow() {
    let mut scenario = Scenario::new(&with_source("old", ""));
    scenario.failing = vec![("bad", Stage::Check)];
    scenario.source("s", &version("1")).run();
    scenario
        .configure(&with_source("new", ""))
        .source("s", &version("bad"))
        .run();
    scenario
        .configure(&with_source("old", ""))
        .source("s", &version("2"))
        .configure(&with_source("new", ""))
        .expect("f=warn 2 | f=warn bad!");
}

#[test]
fn an_edit_does_not_lose_the_way_back() {
    let table = [
        (
            "env: {F: flag}\nparameters: {p: {type: integer, set: set, unset: unset}}",
            "",
            "unset F=flag",
        ),
        (
            "parameters: {p: {type: integer, default: 1, set: 'set {{ value }}'}}",
            "parameters: {p: {type: integer, get: get, set: 'set {{ value }}'}}",
            "set 1",
        ),
        (
            "parameters: {p: {type: integer, default: 1}}\nfiles: [{path: f, template: '{{ parameters.p }}'}]",
            "",
            "f=1",
        ),
    ];
    for (before, after, first) in table {
        let mut scenario = Scenario::new(&format!("service: app\n{before}"));
        scenario.set("g", json!({"p": 9})).run();
        let story = scenario.configure(&format!("service: app\n{after}")).run();
        assert_eq!(story.split(" | ").next(), Some(first));
    }
}

#[test]
fn a_file_that_has_moved_to_another_service_is_left_to_it() {
    let mut scenario = Scenario::new(&with_source("s", ""));
    scenario
        .source("s", &version("1"))
        .set("g", json!({"level": "debug"}))
        .run();
    scenario.inputs.foreign_paths.insert("f".into());
    scenario.delete("g").expect("").expect_states("");
}

#[test]
fn a_label_that_a_template_needs_can_go_without_blocking_the_undo() {
    let mut scenario = Scenario::new(&format!(
        "{CONFIG}\nfiles: [{{path: f, template: '{{{{ parameters.level }}}} {{{{ pod.labels.app }}}}'}}]"
    ));
    scenario
        .apply(
            "g",
            json!({"level": "debug"}),
            json!({"selector": {"matchLabels": {"app": "web"}}}),
        )
        .run();
    scenario.inputs.pod = Some(Default::default());
    scenario
        .expect("f=warn web, level warn, reload")
        .expect_states("");
    assert!(
        scenario
            .status()
            .service
            .message
            .starts_with("the files still have the pod's earlier labels")
    );
    scenario.inputs.pod = Some((
        Arc::new(Pod {
            labels: [("app".into(), "db".into())].into(),
            ..Pod::default()
        }),
        Mode::Normal,
    ));
    scenario.expect("f=warn db, reload");
}
