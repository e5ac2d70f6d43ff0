//! Parameters that edit one key of a file which is not ours.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
};

use crate::support::{Folder, TestPod, finish, generic};

const CONFIG: &str = "
service: app
parameters:
  pool_size: {type: integer, edit: {path: app.ini, format: ini, key: pool.size}}
  verbose: {edit: {path: app.ini, format: ini, key: pool.verbose}}
  trace: {enable: ./act enable, disable: ./act disable, reload: false}
check: '! grep -q 13 app.ini'
reload: ./act reload";

const INI: &str = "; The pool\r\n[pool]\r\nsize = 20\r\n;verbose = 0\r\nmode = session\r\n";

fn start() -> TestPod {
    let mut pod = TestPod::new(CONFIG);
    pod.write("app.ini", INI);
    pod.start_sidecar();
    pod
}

#[test]
fn only_the_key_changes_and_going_back_keeps_what_others_changed() {
    let mut pod = start();
    let path = pod.path("app.ini");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    chown(&path, Some(101), Some(102)).expect("this test needs root");

    pod.apply(generic("g").set("pool_size", 50).set("verbose", true));
    pod.expect_ran(["reload"]);
    let edited = pod.read("app.ini");
    assert_eq!(
        edited.replace("verbose = true\r\n", ""),
        INI.replace("20", "50")
    );
    assert!(edited.contains("\nverbose = true\r\n"), "{edited}");
    let metadata = path.metadata().unwrap();
    assert_eq!(
        (metadata.mode() & 0o777, metadata.uid(), metadata.gid()),
        (0o640, 101, 102)
    );

    pod.kill_sidecar();
    pod.write("app.ini", edited.replace("session", "transaction"));
    pod.delete("g");
    pod.start_sidecar();
    pod.expect_ran(["reload"]);
    assert_eq!(pod.read("app.ini"), INI.replace("session", "transaction"));
}

#[test]
fn services_that_edit_one_file_at_once_keep_each_others_keys() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let services = names.map(|name| {
        format!("{{service: {name}, parameters: {{size: {{type: integer, edit: {{path: app.ini, format: ini, key: pool.{name}}}}}}}}}")
    });
    let mut pod = TestPod::new(&services.join("\n---\n"));
    pod.write("app.ini", INI);
    for name in names {
        pod.apply(generic(name).service(name).set("size", 7));
    }

    pod.start_sidecar();

    for name in names {
        pod.expect_state(name, "Applied");
    }
    let edited = pod.read("app.ini");
    assert_eq!(edited.matches(" = 7").count(), names.len(), "{edited}");
    let log = pod.sidecar().log();
    assert!(!log.contains("not changed"), "{log}");
}

#[test]
fn an_edit_that_fails_the_check_is_rolled_back() {
    let pod = start();
    pod.apply(generic("g").set("pool_size", 13));
    assert!(pod.expect_state("g", "Failed").starts_with("check of app"));
    pod.delete("g");
    pod.expect_undone("g");
    assert_eq!((pod.read("app.ini").as_str(), pod.ran()), (INI, vec![]));
}

#[test]
fn an_edit_that_was_cut_short_is_undone() {
    let mut pod = start();
    pod.write("hold-reload", "");
    pod.apply(generic("g").set("verbose", true));
    pod.await_ran(["reload"]);
    pod.kill_sidecar();
    pod.remove("hold-reload");
    pod.delete("g");

    pod.start_sidecar();

    pod.expect_ran(["reload"]);
    assert_eq!(pod.read("app.ini"), INI);
}

#[test]
fn a_file_that_cannot_be_edited_is_left_alone_and_holds_only_its_own_keys() {
    let pod = start();
    pod.apply(generic("g").set("pool_size", 50).set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    let broken = format!("{}size = 60\r\n", pod.read("app.ini"));
    pod.write("app.ini", &broken);

    pod.delete("g");

    pod.expect_ran(["disable"]);
    let message = pod.expect_state("g", "Failed");
    assert!(
        message.starts_with("not undone: cannot edit app.ini: "),
        "{message}"
    );
    assert_eq!(pod.read("app.ini"), broken);

    pod.write("app.ini", INI.replace("20", "50"));
    pod.expect_undone("g");
    assert_eq!(pod.read("app.ini"), INI);
}

#[test]
fn a_file_that_does_not_exist_yet_is_edited_when_it_does_and_a_link_stays_a_link() {
    let pod = TestPod::start(CONFIG);
    pod.apply(generic("g").set("pool_size", 50));
    assert_eq!(
        pod.expect_state("g", "Failed"),
        "cannot edit app.ini: there is no such file"
    );

    pod.write("real/app.ini", INI);
    symlink("real/app.ini", pod.path("app.ini")).unwrap();

    pod.expect_state("g", "Applied");
    assert_eq!(pod.read("real/app.ini"), INI.replace("20", "50"));
    assert!(pod.path("app.ini").is_symlink());
}

#[test]
fn a_family_edits_a_key_for_each_member_and_a_config_that_drops_it_restores_them() {
    let original = "logging:\n  level:\n    root: INFO # the default\nport: 80\n";
    let mut pod = TestPod::new(
        "service: app
parameters:
  logger.*: {type: string, edit: {path: app.yaml, format: yaml, key: 'logging.level.{{ key }}'}}",
    );
    pod.write("app.yaml", original);
    pod.start_sidecar();
    pod.apply(
        generic("g")
            .set("logger.root", "WARN")
            .set("logger.com.shop", "DEBUG"),
    );
    pod.expect_state("g", "Applied");
    let edited: serde_json::Value = serde_saphyr::from_str(&pod.read("app.yaml")).unwrap();
    assert_eq!(
        edited["logging"]["level"],
        serde_json::json!({"root": "WARN", "com.shop": "DEBUG"})
    );

    pod.write("config.yaml", "service: app");

    pod.expect_file("app.yaml", original);
}

#[test]
fn plan_shows_the_diff_and_writes_nothing() {
    let folder = Folder::new();
    folder.write("config.yaml", CONFIG);
    folder.write("app.ini", INI);
    folder.write(
        "generics.yaml",
        generic("g").set("pool_size", 50).to_string(),
    );

    let plan = finish(
        folder
            .configurator()
            .args(["plan", "--config=config.yaml", "--generics=generics.yaml"]),
        "",
    )
    .ok();

    assert!(
        plan.contains("-size = 20\r\n+size = 50\r\n") && plan.ends_with("generic g: Applied\n"),
        "{plan}"
    );
    assert_eq!(folder.read("app.ini"), INI);
}

#[test]
fn a_config_whose_paths_or_keys_cannot_work_is_refused_with_the_cause() {
    let edit =
        |more: &str| format!("parameters:\n  p: {{type: string, edit: {{path: f, {more}}}}}");
    let table = [
        (edit("format: xml, key: a"), "unknown format `xml`"),
        (edit("format: json, key: a..b"), "write the key like"),
        (
            edit("format: json, key: '{{ value }}'"),
            "a key is not a template",
        ),
        (
            edit("format: json, key: a").replace("p:", "p.*:"),
            "the key of a family must hold {{ key }}",
        ),
        (
            edit("format: json, key: a").replace("type: string", "type: string, set: x"),
            "`set` cannot be used with `edit`",
        ),
        (
            edit("format: json, key: a") + "\nfiles: [{path: f, template: x}]",
            "cannot also `edit` it",
        ),
        (
            edit("format: kv, key: a") + "\n  q: {edit: {path: f, format: kv, key: a}}",
            "another parameter edits a in f",
        ),
        (
            "sources: {s: {path: ./f}}\nfiles: [{path: f, template: x}]".to_owned(),
            "both the source `s` and an output",
        ),
        (
            "files: [{path: f, template: x, owner: nginx}]".to_owned(),
            "the owner must be numeric",
        ),
        (
            "drift: {every: 0s}".to_owned(),
            "`every` must be at least 100ms",
        ),
    ];
    let folder = Folder::new();
    for (config, words) in table {
        folder.write("config.yaml", format!("service: app\n{config}"));
        let error = finish(folder.configurator().args(["check", "config.yaml"]), "").failed();
        assert!(
            error.contains(words) && error.contains("config.yaml:"),
            "{words}: {error}"
        );
    }

    folder.write(
        "config.yaml",
        "service: app\nsources: {s: {path: conf}}\nfiles: [{path: conf/f, template: x}]",
    );
    let checked = finish(folder.configurator().args(["check", "config.yaml"]), "");
    assert!(
        checked
            .stderr
            .contains("the source `s` overlaps the output conf/f"),
        "{checked:?}"
    );
    checked.ok();
}
