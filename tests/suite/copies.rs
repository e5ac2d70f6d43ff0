//! Edits of a read-only file, which go into a copy: by `edit.from`, or by the `--copy` that `inject` arranges.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use serde_json::json;

use crate::support::{Folder, TestPod, eventually, eventually_eq, finish, generic, wrapped};

const CONFIG: &str = "
service: app
parameters:
  size: {type: integer, edit: {from: base/app.yaml, path: app/app.yaml, format: yaml, key: pool.size}}
  level: {type: string, edit: {from: base/app.yaml, path: app/app.yaml, format: yaml, key: log.level}}
check: ./act check
reload: ./act reload";

const SECOND_SERVICE: &str = "
---
service: other
parameters:
  port: {type: integer, edit: {from: base/app.yaml, path: app/app.yaml, format: yaml, key: port}}
reload: ./act reload-other";

const COPY: &str = "app/app.yaml";

fn yaml(size: u32, level: &str) -> String {
    format!("pool:\n  size: {size} # connections\nlog:\n  level: {level}\n")
}

/// Gives the folder `base` these files, with the mode 0440, by the steps that the kubelet takes.
fn update_volume(folder: &Folder, files: &[(&str, &str)]) {
    let old_version = fs::read_link(folder.path("base/..data"));
    let version = format!("..{}", fastrand::u64(..));
    for (name, content) in files {
        let path = format!("base/{version}/{name}");
        folder.write(&path, content);
        fs::set_permissions(folder.path(&path), fs::Permissions::from_mode(0o440)).unwrap();
    }
    symlink(&version, folder.path("base/..data_tmp")).unwrap();
    fs::rename(folder.path("base/..data_tmp"), folder.path("base/..data")).unwrap();
    for name in names_in(folder, "base/..data") {
        let link = folder.path(&format!("base/{name}"));
        if !link.is_symlink() {
            symlink(format!("..data/{name}"), link).unwrap();
        }
    }
    for name in names_in(folder, "base") {
        if !folder.has(&format!("base/{name}")) {
            folder.remove(&format!("base/{name}"));
        }
    }
    if let Ok(old_version) = old_version {
        fs::remove_dir_all(folder.path("base").join(old_version)).unwrap();
    }
}

fn names_in(folder: &Folder, name: &str) -> Vec<String> {
    let entries = fs::read_dir(folder.path(name)).unwrap().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

fn mode_of(folder: &Folder, name: &str) -> u32 {
    folder.path(name).metadata().unwrap().mode() & 0o777
}

fn start_with_size_50(config: &str) -> TestPod {
    let mut pod = TestPod::new(config);
    update_volume(&pod, &[("app.yaml", &yaml(20, "info"))]);
    pod.start_sidecar();
    pod.apply(generic("g").set("size", 50));
    pod.expect_ran(["check", "reload"]);
    assert_eq!(pod.read(COPY), yaml(50, "info"));
    pod
}

/// Starts the sidecar with `--copy`, in a mount namespace that `script` has prepared.
fn start_with_copy(pod: &mut TestPod, copy: &str, script: &str) {
    let mut sidecar = pod.sidecar_command("run");
    sidecar.args(["--wait-for-config", "--copy", copy]);
    let script = format!("{script}; exec \"$@\"");
    // Without these capabilities root is bound by a file's mode, as any other user is.
    let words = [
        "unshare",
        "--mount",
        "sh",
        "-ec",
        &script,
        "sh",
        "setpriv",
        "--bounding-set=-dac_override,-dac_read_search",
    ];
    pod.launch(&mut wrapped(&words, &sidecar));
    pod.sidecar().expect_log(" ready\n");
}

fn without_from() -> String {
    CONFIG.replace("from: base/app.yaml, ", "")
}

#[test]
fn the_copy_is_there_when_the_sidecar_is_ready_though_the_api_server_is_down() {
    let mut pod = TestPod::new(CONFIG);
    update_volume(&pod, &[("app.yaml", &yaml(20, "info"))]);
    let mut command = pod.sidecar_command("run");
    command
        .arg("--wait-for-config")
        .env("KUBECONFIG", "missing");

    pod.launch(&mut command);

    pod.sidecar().expect_log(" ready\n");
    assert_eq!(pod.read(COPY), yaml(20, "info"));
    assert_eq!(mode_of(&pod, COPY), 0o440);
    assert_eq!(pod.ran(), [""; 0]);
}

#[test]
fn an_update_of_the_base_keeps_the_keys_and_runs_nothing_and_an_undo_gives_the_new_base() {
    let pod = start_with_size_50(CONFIG);

    update_volume(&pod, &[("app.yaml", &yaml(30, "warn"))]);
    pod.expect_file(COPY, &yaml(50, "warn"));
    fs::write(pod.path("base/app.yaml"), yaml(40, "error")).unwrap();
    pod.expect_file(COPY, &yaml(50, "error"));
    pod.expect_ran([]);
    pod.expect_state("g", "Applied");

    pod.delete("g");
    pod.expect_ran(["check", "reload"]);
    assert_eq!(pod.read(COPY), yaml(40, "error"));
    assert_eq!(mode_of(&pod, COPY), 0o440);
}

#[test]
fn a_base_that_does_not_take_a_key_arrives_and_fails_only_that_keys_generic() {
    let pod = start_with_size_50(CONFIG);

    update_volume(&pod, &[("app.yaml", "pool: [1]\nlog:\n  level: info\n")]);
    pod.expect_file(COPY, "pool: [1]\nlog:\n  level: info\n");
    let message = pod.expect_state("g", "Failed");
    assert!(
        message.starts_with("size is not in effect: cannot edit"),
        "{message}"
    );
    pod.expect_ran([]);
    pod.apply(generic("level").set("level", "debug"));
    pod.expect_ran(["check", "reload"]);
    pod.expect_state("level", "Applied");

    // The app may have loaded the file without the key, so putting it back is a change of ours.
    update_volume(&pod, &[("app.yaml", &yaml(30, "info"))]);
    pod.expect_state("g", "Applied");
    pod.expect_ran(["check", "reload"]);
    assert_eq!(pod.read(COPY), yaml(50, "debug"));
}

#[test]
fn a_key_is_left_out_also_while_paused_and_comes_back_with_its_own_reload() {
    let config = CONFIG.replace("\nreload: ./act reload", "");
    let pod = start_with_size_50(&config.replace("integer,", "integer, reload: ./act reload,"));
    let set_mode = |mode| pod.set_metadata(json!({"annotations": {"rtcfg.dvext.io/mode": mode}}));
    set_mode("paused");
    pod.expect_service("Paused", "");

    update_volume(&pod, &[("app.yaml", "pool: [1]\n")]);
    pod.expect_state("g", "Failed");
    set_mode("");
    pod.expect_ran([]);

    update_volume(&pod, &[("app.yaml", &yaml(30, "info"))]);
    pod.expect_ran(["check", "reload"]);
    pod.expect_state("g", "Applied");
}

#[test]
fn the_undo_of_a_key_that_is_left_out_reloads_the_app_which_still_has_its_value() {
    let own_reload = CONFIG
        .replace("\nreload: ./act reload", "")
        .replace("integer,", "integer, reload: ./act reload,");
    for config in [CONFIG, &own_reload] {
        let pod = start_with_size_50(config);
        update_volume(&pod, &[("app.yaml", "pool: [1]\n")]);
        pod.expect_state("g", "Failed");
        pod.expect_ran([]);

        pod.delete("g");

        pod.expect_undone("g");
        pod.expect_ran(["check", "reload"]);
        assert_eq!(pod.read(COPY), "pool: [1]\n");
    }
}

#[test]
fn a_value_that_the_base_has_just_got_is_still_loaded() {
    let pod = start_with_size_50(CONFIG);
    update_volume(&pod, &[("app.yaml", &yaml(20, "warn"))]);
    pod.expect_file(COPY, &yaml(50, "warn"));

    pod.apply(generic("level").set("level", "warn"));

    pod.expect_ran(["check", "reload"]);
}

#[test]
fn a_base_that_does_not_parse_arrives_and_takes_no_new_key() {
    let pod = start_with_size_50(CONFIG);

    update_volume(&pod, &[("app.yaml", "pool: {")]);

    pod.expect_file(COPY, "pool: {");
    pod.expect_state("g", "Failed");
    pod.apply(generic("new").set("level", "debug"));
    pod.expect_state("new", "Failed");
    pod.expect_ran([]);
    pod.delete("g");
    pod.expect_undone("g");
    assert_eq!(pod.read(COPY), "pool: {");
}

#[test]
fn a_base_that_goes_takes_its_copy_along_and_comes_back_with_the_keys() {
    let pod = start_with_size_50(CONFIG);

    update_volume(&pod, &[("other", "")]);
    let message = pod.expect_state("g", "Failed");
    assert!(message.contains("base/app.yaml is missing"), "{message}");
    assert!(!pod.has(COPY));

    update_volume(&pod, &[("app.yaml", &yaml(30, "warn"))]);
    pod.expect_state("g", "Applied");
    assert_eq!(pod.read(COPY), yaml(50, "warn"));
}

#[test]
fn services_share_a_copy_also_when_its_base_changes_while_the_sidecar_is_down() {
    let mut pod = start_with_size_50(&format!("{CONFIG}{SECOND_SERVICE}"));
    pod.apply(generic("port").service("other").set("port", 81));
    pod.expect_state("port", "Applied");
    pod.expect_ran(["reload-other"]);

    pod.kill_sidecar();
    update_volume(&pod, &[("app.yaml", &yaml(30, "warn"))]);
    pod.start_sidecar();

    assert_eq!(pod.read(COPY), yaml(50, "warn") + "port: 81\n");
    pod.expect_ran([]);
    pod.delete("g");
    pod.expect_ran(["check", "reload"]);
    assert_eq!(pod.read(COPY), yaml(30, "warn") + "port: 81\n");
}

#[test]
fn a_rollback_does_not_lose_an_update_of_the_base_that_came_meanwhile() {
    let pod = start_with_size_50(CONFIG);
    pod.write("hold-check", "");
    pod.write("fail-check", "");
    pod.apply(generic("bad").set("level", "debug"));
    pod.await_ran(["check"]);

    update_volume(&pod, &[("app.yaml", &yaml(30, "warn"))]);
    pod.remove("hold-check");

    pod.expect_state("bad", "Failed");
    pod.delete("bad");
    pod.expect_undone("bad");
    pod.expect_file(COPY, &yaml(50, "warn"));
}

#[test]
fn a_copy_that_someone_has_changed_is_drift() {
    let pod = start_with_size_50(&format!(
        "{CONFIG}\ndrift: {{every: 100ms, action: repair}}"
    ));

    pod.write(COPY, yaml(50, "by-hand"));

    pod.expect_file(COPY, &yaml(50, "info"));
}

#[test]
fn a_copied_folder_follows_its_base_without_a_config_and_leaves_other_mounts_alone() {
    let mut pod = TestPod::new("not a config");
    let first = yaml(20, "info");
    update_volume(
        &pod,
        &[("app.yaml", &first), ("conf.d/a", "a"), ("old", "old")],
    );
    pod.write("certificates/tls.key", "key");
    let nest = "mkdir -p 'app/my tls'; mount --bind certificates 'app/my tls'";
    start_with_copy(&mut pod, "base=app", nest);
    assert_eq!([pod.read(COPY), pod.read("app/conf.d/a")], [&first, "a"]);

    update_volume(
        &pod,
        &[("app.yaml", &first), ("conf.d/b", "b"), ("old", "newer")],
    );
    pod.expect_file("app/old", "newer");
    assert_eq!(names_in(&pod, "app/conf.d"), ["b"]);

    pod.write("config.yaml", without_from());
    pod.apply(generic("g").set("size", 50));
    pod.expect_state("g", "Applied");
    pod.expect_ran(["check", "reload"]);

    update_volume(&pod, &[("app.yaml", &yaml(30, "warn")), ("new", "new")]);
    let mut names = names_in(&pod, "base");
    names.push("my tls".to_owned());
    names.sort();
    eventually_eq(|| names_in(&pod, "app"), names);
    assert_eq!(
        [pod.read(COPY), pod.read("app/new")],
        [&yaml(50, "warn"), "new"]
    );
    assert_eq!(mode_of(&pod, "app/new"), 0o440);
    assert_eq!(pod.read("certificates/tls.key"), "key");
    pod.expect_ran([]);

    // An app that watches the folder sees only what happens to its top.
    let link_inode = || pod.path(COPY).symlink_metadata().unwrap().ino();
    let _keeps_the_inode = fs::hard_link(pod.path(COPY), pod.path("old-link"));
    let old_inode = link_inode();
    pod.delete("g");
    pod.expect_ran(["check", "reload"]);
    assert_eq!(pod.read(COPY), yaml(30, "warn"));
    assert_ne!(link_inode(), old_inode);
}

#[test]
fn a_copied_file_stays_the_same_file_whatever_its_mode() {
    let mut pod = TestPod::new(&without_from());
    update_volume(&pod, &[("app.yaml", &yaml(2000, "info"))]);
    finish(
        pod.configurator().args(["copy", "base/app.yaml=volume/0"]),
        "",
    )
    .ok();
    pod.write(COPY, "");
    let mount = "mount --bind volume/0 app/app.yaml";
    start_with_copy(&mut pod, "base/app.yaml=app/app.yaml", mount);

    pod.apply(generic("g").set("size", 50));
    pod.expect_ran(["check", "reload"]);
    assert_eq!(pod.read("volume/0"), yaml(50, "info"));
    update_volume(&pod, &[("app.yaml", &yaml(30, "warn"))]);
    pod.expect_file("volume/0", &yaml(50, "warn"));

    pod.write("fail-check", "");
    pod.apply(generic("bad").set("level", "a-long-value"));
    pod.expect_state("bad", "Failed");
    pod.delete("bad");
    pod.expect_undone("bad");
    assert_eq!(pod.read("volume/0"), yaml(50, "warn"));
    assert_eq!(mode_of(&pod, "volume/0"), 0o440);
}

#[test]
fn what_is_too_large_to_copy_is_linked() {
    let folder = Folder::new();
    folder.write("base/small", "small");
    let large = fs::File::create(folder.path("base/large")).unwrap();
    large.set_len(1 << 30).unwrap();

    finish(folder.configurator().args(["copy", "base=app"]), "").ok();

    assert!(!folder.path("app/small").is_symlink() && folder.path("app/large").is_symlink());
    assert_eq!(folder.path("app/large").metadata().unwrap().len(), 1 << 30);
    let error = finish(folder.configurator().args(["copy", "base=."]), "").failed();
    assert!(error.contains("a copy cannot be its base"), "{error}");
}

#[test]
fn an_edit_on_a_read_only_mount_names_the_ways_to_a_copy() {
    let mut pod = TestPod::new(&without_from());
    pod.write(COPY, yaml(20, "info"));
    pod.write("base/other", "");
    start_with_copy(&mut pod, "base=unused", "mount --bind -o ro app app");

    pod.apply(generic("g").set("size", 50));

    let message = pod.expect_state("g", "Failed");
    for remedy in [
        "configurator inject",
        "rtcfg.dvext.io/inject-edits",
        "`from`",
    ] {
        assert!(message.contains(remedy), "{message}");
    }
}

#[test]
fn plan_shows_the_diff_to_the_base_and_fails_if_the_edit_would() {
    let folder = Folder::new();
    folder.write("generics.yaml", generic("g").set("size", 50).to_string());
    let plan = |config: &str| {
        folder.write("config.yaml", config);
        let args = ["plan", "--config=config.yaml", "--generics=generics.yaml"];
        finish(folder.configurator().args(args), "")
    };

    folder.write("base/app.yaml", yaml(20, "info"));
    let printed = plan(CONFIG).ok();
    assert!(
        printed.contains("--- base/app.yaml\n+++ app/app.yaml\n"),
        "{printed}"
    );
    assert!(
        printed.contains(" pool:\n-  size: 20 # connections\n+  size: 50"),
        "{printed}"
    );
    assert!(!folder.has(COPY));

    folder.write("base/app.yaml", "pool: {");
    for config in [CONFIG, &without_from()] {
        let finished = plan(config);
        assert!(
            finished.stdout.contains("generic g: Failed"),
            "{finished:?}"
        );
        assert_eq!(finished.code, Some(1));
    }
}

#[test]
fn edits_that_disagree_about_a_copy_are_refused() {
    let table = [
        (
            CONFIG.replace("base/", "app/"),
            "cannot be a copy of itself",
        ),
        (
            CONFIG.replacen("base/", "other/", 1),
            "need the same `from`",
        ),
        (
            without_from() + SECOND_SERVICE,
            "the edits of all services need the same `from`",
        ),
    ];
    let folder = Folder::new();
    for (config, words) in table {
        folder.write("config.yaml", config);
        let error = finish(folder.configurator().args(["check", "config.yaml"]), "").failed();
        assert!(error.contains(words), "{words}: {error}");
    }
}

#[test]
fn a_file_is_not_read_while_it_stays_the_same_nor_once_for_each_key() {
    const FILE_BYTES: usize = 500_000;
    let mut pod = TestPod::new(
        "{service: app, parameters: {key.*: {type: integer, edit: {path: app.ini, format: ini, key: 'a.{{ key }}'}}}}",
    );
    pod.write("app.ini", format!("; {}\n[a]\n", "x".repeat(FILE_BYTES)));
    pod.start_sidecar();
    pod.catch_up();
    let reads_so_far = || {
        let counters = fs::read_to_string(format!("/proc/{}/io", pod.sidecar().pid())).unwrap();
        let bytes_read: usize = counters.split_whitespace().nth(1).unwrap().parse().unwrap();
        bytes_read as f64 / FILE_BYTES as f64
    };

    let before_change = reads_so_far();
    let keys = (0..20).fold(generic("g"), |keys, number| {
        keys.set(&format!("key.k{number}"), 1)
    });
    pod.apply(keys.selecting(json!({"app": "web"})));
    pod.expect_state("g", "Applied");
    pod.catch_up();
    // To see that nobody else has just changed it, for the backup, and in its new version.
    let reads = (reads_so_far() - before_change).round();
    assert!(reads <= 3.0, "{reads} reads");

    let before_label = reads_so_far();
    pod.set_metadata(json!({"labels": {"new": "label"}}));
    pod.apply(generic("labelled").selecting(json!({"new": "label"})));
    eventually("the label to be seen", || {
        pod.entry("labelled")["state"] == "Applied"
    });
    assert_eq!((reads_so_far() - before_label).round(), 0.0);
}
