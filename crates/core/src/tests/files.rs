//! Files, and the sources that they are made of.

use super::*;

const FILES: &str = "
service: app
process: {name: app}
parameters: {level: {type: string, default: warn}}
files: [{path: conf, template: '{{ parameters.level }}'}]
check: check
reload: reload
verify: verify";

const SOURCES: &str = "
service: app
parameters: {level: {type: string, default: warn}, trace: {enable: trace on, disable: trace off, reload: false}}
sources:
  tls: {kind: ConfigMap, name: tls}
  boards: {kind: ConfigMap, selector: board}
files:
- {path: tls, from: tls}
- {path: boards, from: boards}
- {path: conf, template: '{{ parameters.level }} {{ sources.tls.data.crt }}'}
reload: reload";

#[test]
fn a_file_is_written_only_when_it_differs_from_the_disk() {
    let mut scenario = Scenario::new(FILES);
    scenario
        .expect("conf=warn, check, reload, verify")
        .set("g", json!({"level": "warn"}))
        .expect("")
        .expect_states("g Applied");
    scenario.inputs.disk.clear();
    scenario
        .expect("conf=warn, check, reload, verify")
        .restart()
        .list()
        .expect("");
}

#[test]
fn an_agent_writes_a_file_only_for_a_value_and_then_gives_back_what_it_found() {
    let original = ExistingFile {
        content: configurator_api::Blob::new(b"own".to_vec()),
        mode: 0o644,
        owner: configurator_config::FileOwner {
            uid: None,
            gid: None,
        },
    };
    for (found, undo) in [(None, "rm conf"), (Some(original), "conf=own")] {
        let mut scenario = Scenario::new(FILES);
        scenario.inputs.found_files = Some(FoundFiles::new());
        scenario.expect("");
        assert_eq!(scenario.status().not_ready, [""; 0]);
        scenario
            .set("g", json!({"level": "debug"}))
            .expect("conf=debug, check, reload, verify");
        scenario.inputs.found_files = Some([("conf".into(), found)].into());
        scenario
            .delete("g")
            .expect(&format!("{undo}, check, reload, verify"))
            .expect("");
    }
}

#[test]
fn without_a_process_files_are_written_and_checked_and_the_rest_waits() {
    for (ticks_later, rest) in [(1, "verify"), (0, "check, reload, verify")] {
        let mut scenario = Scenario::new(FILES);
        scenario.inputs.process = None;
        scenario
            .set("g", json!({"level": "debug"}))
            .expect("conf=debug, check")
            .expect_states("g Waiting");
        assert_eq!(scenario.status().not_ready, [""; 0]);
        scenario.inputs.process = Some(Process {
            started: scenario.inputs.ticks + ticks_later,
            ..Process::default()
        });
        scenario.expect(rest).expect_states("g Applied");
    }
}

#[test]
fn ignorance_writes_only_what_is_missing_and_only_when_time_is_up() {
    let mut scenario = Scenario::new(FILES);
    scenario.inputs.generics = None;
    assert_eq!(
        scenario.expect("").status().not_ready,
        ["first list of Generics"]
    );
    scenario.inputs.sync_timed_out = true;
    scenario.inputs.disk.insert("conf".into(), <_>::default());
    scenario.expect("").inputs.disk.clear();
    assert_eq!(
        scenario
            .expect("conf=warn, check, reload, verify")
            .status()
            .not_ready,
        [""; 0]
    );
}

#[test]
fn a_pause_does_not_hold_the_first_write_of_a_file() {
    let mut scenario = Scenario::new(FILES);
    scenario.inputs.process = None;
    scenario
        .mode("paused")
        .set("g", json!({"level": "debug"}))
        .expect("conf=warn, check");
    scenario.inputs.disk.insert("conf".into(), <_>::default());
    scenario.expect("");
}

#[test]
fn the_revision_follows_the_files_and_is_salted_if_there_is_a_secret() {
    let revision = |kind: &str, level: &str, salt: &[u8]| {
        let mut scenario = Scenario::new(&format!(
            "{}\nsources: {{s: {{kind: {kind}, name: s}}}}",
            FILES.replace("verify: verify", "verify: '{{ revision }}'")
        ));
        scenario.state.applied.salt = configurator_util::digest::Digest::of(salt);
        scenario
            .set("g", json!({"level": level}))
            .run()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        revision("ConfigMap", "a", b"1"),
        revision("ConfigMap", "a", b"2")
    );
    assert_ne!(
        revision("ConfigMap", "a", b"1"),
        revision("ConfigMap", "b", b"1")
    );
    assert_ne!(revision("Secret", "a", b"1"), revision("Secret", "a", b"2"));
}

#[test]
fn a_missing_source_holds_only_what_uses_it_and_never_an_undo() {
    let mut scenario = Scenario::new(SOURCES);
    scenario
        .source("tls", &[])
        .set("a", json!({"level": "debug"}))
        .set("b", json!({"trace": true}));
    scenario
        .expect("trace on")
        .expect_states("a Waiting, b Applied");
    assert_eq!(
        scenario.status().not_ready,
        [
            "the source boards, for boards",
            "the source tls, for conf",
            "the source tls, for tls"
        ]
    );
    scenario
        .source("tls", &[("tls", json!({"crt": "1"}))])
        .expect(r#"tls=["crt"], conf=debug 1, reload"#);
    scenario
        .source("tls", &[])
        .expect("")
        .restart()
        .delete("a")
        .expect("conf=warn 1, reload");
}

#[test]
fn a_folder_has_the_oldest_of_two_and_loses_only_what_went() {
    let mut scenario = Scenario::new(SOURCES);
    let (old, new) = (
        ("z", json!({"a": "old"})),
        ("new", json!({"a": "new", "b": "new", "..": "out"})),
    );
    scenario
        .source("boards", &[old, new.clone()])
        .expect("boards/a=old, boards/b=new, reload");
    let message = scenario.status().service.message;
    assert!(
        message.contains("left out a of new: its name clashes with a file of z")
            && message.contains("not a path within"),
        "{message}"
    );
    scenario
        .source("boards", &[new])
        .expect("boards/a=new, reload");
    scenario
        .restart()
        .expect("")
        .source("boards", &[])
        .expect("rm boards/a, rm boards/b, reload");
}

#[test]
fn one_bad_object_does_not_hold_back_the_others_even_across_a_restart() {
    let mut scenario = Scenario::new(&format!("{SOURCES}\ncheck: check"));
    scenario.failing = vec![("bad", Stage::Check)];
    let objects = |a: &str, b: &str| {
        [
            ("a", json!({"a": a})),
            ("b", json!({"b": b})),
            ("c", json!({"c": "1"})),
        ]
    };
    scenario.source("boards", &objects("1", "1")).run();
    scenario
        .source("boards", &objects("bad", "2"))
        .expect("boards/a=bad, boards/b=2, check, reload! | try boards/a=bad, check! | try boards/b=2, check \
         | boards/b=2, check, reload | try boards/a=bad, check!");
    let story = scenario
        .restart()
        .source("boards", &objects("bad", "3"))
        .run();
    assert!(
        story.contains("| boards/b=3, check, reload") && !story.contains("rm"),
        "{story}"
    );
    assert!(
        scenario
            .status()
            .service
            .message
            .starts_with("source boards, a: bad failed")
    );
}

#[test]
fn a_template_is_never_given_half_of_a_list() {
    let template = "{% for it in sources.all %}{{ it.data.v }}{% endfor %}";
    let mut scenario = Scenario::new(&format!(
        "service: app\nsources: {{all: {{kind: ConfigMap, selector: a}}}}\nfiles: [{{path: f, template: '{template}'}}]"
    ));
    scenario.failing = vec![("bad", Stage::Check)];
    scenario
        .source(
            "all",
            &[("a", json!({"v": "1"})), ("b", json!({"v": "bad"}))],
        )
        .expect("f=1bad!");
}

#[test]
fn a_path_source_is_an_output_itself() {
    let mut scenario = Scenario::new(
        "service: app\nsources: {mounted: {path: /etc/app}}\ncheck: check\nreload: reload",
    );
    let content = |text: &str| [("", json!({"file": text}))];
    scenario
        .source("mounted", &content("1"))
        .expect("")
        .source("mounted", &content("2"))
        .expect("check, reload");
    scenario
        .restart()
        .source("mounted", &content("2"))
        .expect("");
    scenario
        .restart()
        .source("mounted", &content("3"))
        .expect("check, reload");
}

#[test]
fn a_path_source_that_is_put_back_after_a_refused_reload_is_reloaded() {
    let mut scenario =
        Scenario::new("service: app\nsources: {mounted: {path: /etc/app}}\nreload: reload");
    let content = |text: &str| [("", json!({"file": text}))];
    scenario.source("mounted", &content("good")).run();
    scenario.failing = vec![("reload", Stage::Verify)];
    scenario
        .source("mounted", &content("bad"))
        .expect("reload!")
        .failing
        .clear();
    scenario
        .source("mounted", &content("good"))
        .expect("reload")
        .expect("");
}

#[test]
fn a_source_is_not_taken_while_its_file_cannot_be_made() {
    let file = "{path: f, template: '{{ process.pid }} {{ sources.s.data.v }}'}";
    let mut scenario = Scenario::new(&format!(
        "service: app\nprocess: {{name: a}}\nsources: {{s: {{kind: ConfigMap, name: s}}}}\nfiles: [{file}]"
    ));
    scenario.failing = vec![("bad", Stage::Check)];
    scenario
        .source("s", &[("s", json!({"v": "good"}))])
        .expect("f=7 good")
        .inputs
        .process = None;
    scenario
        .source("s", &[("s", json!({"v": "bad"}))])
        .expect("")
        .start_process()
        .expect("f=8 bad! | f=8 good | f=8 bad!");
}

#[test]
fn files_that_never_stay_as_written_are_repaired_ever_more_rarely() {
    let mut scenario = Scenario::new(FILES);
    let repairs = (0..600).filter(|_| {
        scenario.inputs.disk.clear();
        !scenario.wait(0.1).run().is_empty()
    });
    assert_eq!(repairs.count(), 10);
    scenario.inputs.disk.clear();
    assert!(
        scenario
            .status()
            .service
            .message
            .contains("keeps changing the files")
    );
}
