//! The recipe `envoy`, against a small server that answers as the documentation of Envoy's `/logging` says.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use super::pod_with_recipe;
use crate::{
    fleet::get::get,
    support::{Generic, Program, TestPod, eventually_eq, generic, wrapped},
};

const LOGGERS: [(&str, &str); 3] = [("http", "warning"), ("main", "info"), ("misc", "error")];

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Current,
    /// It does not know `paths`, and answers 404 to whatever changes nothing.
    Old,
}

struct Admin {
    version: Version,
    levels: Mutex<BTreeMap<&'static str, String>>,
}

impl Admin {
    /// Starts the server, a process that stands for Envoy's, and a pod whose sidecar talks to them.
    fn start() -> (Arc<Self>, Program, TestPod) {
        let (admin, process, mut pod) = Self::without_sidecar(Version::Current);
        pod.start_sidecar();
        (admin, process, pod)
    }

    fn without_sidecar(version: Version) -> (Arc<Self>, Program, TestPod) {
        let levels = LOGGERS.map(|(name, level)| (name, level.to_owned()));
        let admin = Arc::new(Self {
            version,
            levels: Mutex::new(levels.into()),
        });
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Arc::clone(&admin);
        thread::spawn(move || server.serve(&listener));

        let pod = pod_with_recipe(&format!(
            "recipe: envoy\nwith: {{port: {port}}}\nprocess: {{name: '^envoy$', cmdline: FOLDER}}"
        ));
        let process = start_process(&pod, &[]);
        (admin, process, pod)
    }

    fn levels(&self) -> Vec<String> {
        self.levels.lock().unwrap().values().cloned().collect()
    }

    fn serve(&self, listener: &TcpListener) {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            // The sidecar hangs up on a reading when a change arrives.
            let Some(request_line) = head.first() else {
                continue;
            };
            let words: Vec<&str> = request_line.split(' ').collect();
            let (status, body) = self.answer(words[0], words[1]);
            let _ = write!(stream, "HTTP/1.0 {status} \r\n\r\n{body}");
        }
    }

    fn answer(&self, method: &str, target: &str) -> (u16, String) {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        if path != "/logging" {
            return (404, "invalid path".to_owned());
        }
        if method != "POST" {
            return (405, "POST required".to_owned());
        }
        let changes: Vec<(&str, &str)> = match query.strip_prefix("paths=") {
            Some(paths) if self.version == Version::Current => paths
                .split(',')
                .filter_map(|path| path.split_once(':'))
                .collect(),
            _ => query.split_once('=').into_iter().collect(),
        };
        let mut status = match self.version {
            Version::Current => 200,
            Version::Old => 404,
        };
        let mut listing = "active loggers:\n".to_owned();
        for (name, level) in self.levels.lock().unwrap().iter_mut() {
            for &(changed, new_level) in &changes {
                if changed == *name || changed == "level" {
                    new_level.clone_into(level);
                    status = 200;
                }
            }
            listing += &format!("  {name}: {level}\n");
        }
        (status, listing)
    }
}

fn start_process(pod: &TestPod, arguments: &[&str]) -> Program {
    pod.script("envoy", "#!/bin/sh\nsleep 600\n");
    Program::start(Command::new(pod.path("envoy")).args(arguments))
}

fn set(pod: &TestPod, name: &str, parameter: &str, level: &str) {
    pod.apply(for_envoy(name).set(parameter, level));
    pod.expect_state(name, "Applied");
}

fn unset(pod: &TestPod, name: &str) {
    pod.delete(name);
    pod.expect_undone(name);
}

fn for_envoy(name: &str) -> Generic {
    generic(name).service("envoy")
}

#[test]
fn each_level_is_set_and_goes_back_to_its_own() {
    let (admin, _process, pod) = Admin::start();

    let debug = for_envoy("debug")
        .set("logger.http", "debug")
        .set("logger.misc", "off");
    pod.apply(debug);
    pod.expect_state("debug", "Applied");
    assert_eq!(admin.levels(), ["debug", "info", "off"]);

    pod.delete("debug");
    pod.expect_undone("debug");
    assert_eq!(admin.levels(), ["warning", "info", "error"]);
}

#[test]
fn get_shows_the_level_that_a_logger_had_also_after_a_restart_of_the_sidecar() {
    let (_admin, _process, mut pod) = Admin::start();
    let now_and_original = |pod: &TestPod| {
        let answer = get(&pod.namespace, "envoy logger.http -o json");
        let answer: serde_json::Value = answer.parse().unwrap();
        ["value", "original"].map(|key| answer["values"][0][key].clone())
    };

    set(&pod, "one", "logger.http", "trace");
    assert_eq!(now_and_original(&pod), ["trace", "warning"]);

    pod.kill_sidecar();
    pod.start_sidecar();
    set(&pod, "one", "logger.http", "debug");
    assert_eq!(now_and_original(&pod), ["debug", "warning"]);
}

#[test]
fn an_old_envoy_that_lists_its_loggers_with_404_gets_each_level() {
    let (admin, _process, mut pod) = Admin::without_sidecar(Version::Old);
    pod.start_sidecar();

    set(&pod, "one", "logger.http", "trace");
    set(&pod, "all", "log_level", "debug");
    assert_eq!(admin.levels(), ["trace", "debug", "debug"]);

    unset(&pod, "all");
    unset(&pod, "one");
    assert_eq!(admin.levels(), ["warning", "info", "error"]);
}

/// As from Configurator's own image, with `readOnlyRootFilesystem`.
#[test]
fn the_sidecar_needs_only_busybox_and_no_writable_root() {
    let (admin, _process, mut pod) = Admin::without_sidecar(Version::Current);
    pod.install_busybox("bin");
    let script = format!(
        r#"mount --bind . "$PWD"; cd "$PWD"; mount -o remount,bind,ro /; PATH={} exec "$@""#,
        pod.path("bin").display()
    );
    let read_only = ["unshare", "--mount", "sh", "-ec", &script, "sh"];
    pod.launch(&mut wrapped(&read_only, &pod.sidecar_command("run")));

    set(&pod, "one", "logger.http", "trace");
    assert_eq!(admin.levels(), ["trace", "info", "error"]);

    unset(&pod, "one");
    assert_eq!(admin.levels(), ["warning", "info", "error"]);
}

#[test]
fn a_name_that_is_no_loggers_changes_nothing() {
    let (admin, _process, pod) = Admin::start();

    pod.apply(for_envoy("all").set("logger.level", "trace"));

    let message = pod.expect_state("all", "Failed");
    assert!(message.starts_with("get of logger.level"), "{message}");
    assert_eq!(admin.levels(), ["warning", "info", "error"]);
}

#[test]
fn a_loggers_level_wins_over_that_of_all_in_any_order() {
    let (admin, _process, mut pod) = Admin::start();

    set(&pod, "all", "log_level", "debug");
    assert_eq!(admin.levels(), ["debug", "debug", "debug"]);
    set(&pod, "one", "logger.http", "trace");
    assert_eq!(admin.levels(), ["trace", "debug", "debug"]);
    unset(&pod, "all");
    assert_eq!(admin.levels(), ["trace", "info", "error"]);

    set(&pod, "all", "log_level", "off");
    assert_eq!(admin.levels(), ["trace", "off", "off"]);
    unset(&pod, "one");
    assert_eq!(admin.levels(), ["off", "off", "off"]);

    pod.kill_sidecar();
    pod.start_sidecar();
    unset(&pod, "all");
    assert_eq!(admin.levels(), ["warning", "info", "error"]);
}

#[test]
fn a_level_that_is_also_the_loggers_own_or_that_of_all_is_undone() {
    let (admin, _process, pod) = Admin::start();

    set(&pod, "own", "logger.http", "warning");
    set(&pod, "all", "log_level", "debug");
    set(&pod, "same", "logger.misc", "debug");
    assert_eq!(admin.levels(), ["warning", "debug", "debug"]);

    unset(&pod, "own");
    unset(&pod, "same");
    assert_eq!(admin.levels(), ["debug", "debug", "debug"]);
    unset(&pod, "all");
    assert_eq!(admin.levels(), ["warning", "info", "error"]);
}

#[test]
fn a_new_envoy_gets_the_level_and_goes_back_to_its_own() {
    let (admin, process, pod) = Admin::start();
    set(&pod, "all", "log_level", "debug");

    drop(process);
    pod.expect_state("all", "Waiting");
    for level in admin.levels.lock().unwrap().values_mut() {
        "critical".clone_into(level);
    }
    let _process = start_process(&pod, &[]);
    pod.expect_state("all", "Applied");
    assert_eq!(admin.levels(), ["debug", "debug", "debug"]);

    unset(&pod, "all");
    assert_eq!(admin.levels(), ["critical", "critical", "critical"]);
}

#[test]
fn istios_proxy_is_known_by_its_command_line() {
    // Tests cannot share that port, so nothing here may connect to it.
    let mut pod = pod_with_recipe(
        "recipe: envoy
process: {name: '^envoy$', cmdline: FOLDER}
remove: [log_level, logger.*]
parameters:
  note_port: {default: false, enable: admin_port >port, disable: rm port}",
    );
    let _process = start_process(&pod, &["-c", "etc/istio/proxy/envoy-rev.json"]);
    pod.start_sidecar();

    pod.apply(for_envoy("note").set("note_port", true));

    pod.expect_file("port", "15000\n");
}

#[test]
fn an_agent_with_no_target_sets_a_level_again_that_envoy_has_lost() {
    let (admin, _process, mut pod) = Admin::without_sidecar(Version::Current);
    pod.start_agent(serde_json::json!({}));

    set(&pod, "one", "logger.http", "trace");
    let mut levels = admin.levels.lock().unwrap();
    assert_eq!(
        levels.insert("http", "warning".to_owned()).unwrap(),
        "trace"
    );
    drop(levels);
    eventually_eq(|| admin.levels(), ["trace", "info", "error"]);

    unset(&pod, "one");
    assert_eq!(admin.levels(), ["warning", "info", "error"]);
}
