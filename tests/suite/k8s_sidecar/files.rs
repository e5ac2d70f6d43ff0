//! What happens to the folder besides the objects' changes: deletes by others, emptied subfolders, kills and a hang.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{ANNOTATION, Chart, Server, expect_ready};
use crate::{
    slow_volumes::{OWN_MOUNTS, expect_stall, hang_volume},
    support::{Program, eventually_eq, finish, wrapped},
};

#[test]
fn files_that_were_deleted_or_changed_are_written_again_and_the_app_is_told() {
    let chart = Chart::install();
    let grafana = Server::start();
    grafana.answer("/reload", 200, "");
    chart.config_map("map", json!({}), json!({"a": "1"}));
    chart.folder.write("script", "cat out/a >> ran");
    let sidecar = chart.start(&[
        ("WATCH_SERVER_TIMEOUT", "1"),
        ("SCRIPT", "script"),
        ("REQ_URL", &grafana.url("/reload")),
        ("REQ_SKIP_INIT", "true"),
    ]);
    expect_ready(&sidecar);

    // In one step, or the sidecar could write the file again before its folder is removed.
    fs::rename(chart.folder.path("out"), chart.folder.path("gone")).unwrap();
    eventually_eq(|| grafana.requests().len(), 1);
    assert_eq!(chart.files(), ["a=1"]);

    chart.folder.write("out/a", "edited");
    eventually_eq(|| grafana.requests().len(), 2);
    assert_eq!(chart.files(), ["a=1"]);
    assert_eq!(chart.folder.read("ran"), "111");
}

#[test]
fn a_key_takes_the_name_of_a_folder_that_was_emptied_also_by_an_earlier_sidecar() {
    let chart = Chart::install();
    chart.config_map("team", json!({ANNOTATION: "team/deep"}), json!({"a": "1"}));
    chart.config_map("ops", json!({ANNOTATION: "ops"}), json!({"b": "1"}));
    let sidecar = chart.start(&[]);
    chart.expect_files(["ops/b=1", "team/deep/a=1"]);
    chart.namespace.delete("configmap", "team");
    chart.namespace.delete("configmap", "ops");
    chart.expect_files([]);

    chart.config_map("keys", json!({}), json!({"team": "2"}));
    chart.expect_files(["team=2"]);

    drop(sidecar);
    chart.edit("keys", json!({"ops": "2"}));
    chart.list(&[]);
    assert_eq!(chart.files(), ["ops=2", "team=2"]);
}

#[test]
fn a_key_never_replaces_what_someone_else_put_at_or_below_its_name() {
    let chart = Chart::install();
    let names = ["theirs", "with-file", "with-folder"];
    fs::create_dir_all(chart.folder.path("out/theirs")).unwrap();
    for name in names {
        chart.config_map(name, json!({ANNOTATION: name}), json!({"a": "1"}));
    }
    let sidecar = chart.start(&[]);
    expect_ready(&sidecar);
    chart.folder.write("out/with-file/foreign", "stays");
    fs::create_dir(chart.folder.path("out/with-folder/foreign")).unwrap();
    for name in names {
        chart.namespace.delete("configmap", name);
    }
    chart.expect_files(["with-file/foreign=stays"]);

    for name in names {
        chart.config_map(name, json!({}), json!({name: "2"}));
        sidecar.expect_log(&format!("/{name}: cannot write"));
    }
    sidecar.expect_log("a folder has the file's name");
    chart.config_map("other", json!({}), json!({"other": "2"}));

    chart.expect_files(["other=2", "with-file/foreign=stays"]);
    assert!(chart.folder.path("out/theirs").is_dir());
    assert!(chart.folder.has("out/with-folder/foreign"));
}

#[test]
fn the_temporary_file_of_a_killed_sidecar_is_removed_by_the_next() {
    let chart = Chart::install();
    chart.config_map("map", json!({ANNOTATION: "team"}), json!({"a": "1"}));
    let kill_at_rename = ["strace", "-f", "--inject=/^rename:error=EIO:signal=KILL"];
    let list = chart.command(&[("METHOD", "LIST")]);
    finish(&mut wrapped(&kill_at_rename, &list), "");
    assert!(chart.files()[0].starts_with("team/..new-"));

    chart.namespace.delete("configmap", "map");
    chart.folder.write("out/..new-notes", "stays");
    chart.list(&[]);

    assert_eq!(chart.files(), ["..new-notes=stays"]);
}

#[test]
fn a_temporary_file_that_another_sidecar_keeps_making_is_left_to_it() {
    let chart = Chart::install();
    chart.config_map("map", json!({}), json!({"a": "1"}));
    let kill_at_rename = ["strace", "-f", "--inject=/^rename:error=EIO:signal=KILL"];
    let list = || chart.command(&[("METHOD", "LIST")]);
    finish(&mut wrapped(&kill_at_rename, &list()), "");
    let file = chart.files().remove(0);
    let temporary = chart.folder.path("out").join(file.trim_end_matches("=1"));
    chart.namespace.delete("configmap", "map");

    let mut made_at = Instant::now();
    let mut longest_life = Duration::ZERO;
    thread::scope(|scope| {
        let starting = scope.spawn(|| finish(&mut list(), "").ok());
        while !starting.is_finished() {
            let renamed = fs::rename(&temporary, chart.folder.path("out/theirs"));
            longest_life = longest_life.max(made_at.elapsed());
            // If this thread stalls for a second, the sidecar is right to take the file for a leftover.
            if longest_life < Duration::from_secs(1) {
                renamed.unwrap();
            }
            made_at = Instant::now();
            fs::write(&temporary, "1").unwrap();
            thread::sleep(Duration::from_millis(1));
        }
    });
}

#[test]
fn the_health_probe_answers_while_the_folder_hangs() {
    let chart = Chart::install();
    chart.config_map("map", json!({}), json!({"a": "1"}));
    let command = chart.command(&[("FOLDER", "volume")]);
    let mut sidecar = Program::start(&mut wrapped(&OWN_MOUNTS, &command));
    expect_ready(&sidecar);
    let _volume = hang_volume(&sidecar, &chart.folder);

    chart.edit("map", json!({"a": "2"}));
    expect_stall(&sidecar);

    expect_ready(&sidecar);
    assert!(sidecar.terminate().success());
}
