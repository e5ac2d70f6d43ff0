//! config/nginx.yaml, against an nginx whose config includes the sidecar's files.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use serde_json::json;

use super::pod_with;
use crate::support::{
    Generic, Program, TestPod, eventually, eventually_eq, finish, free_port, generic, get,
};

struct Nginx {
    pod: TestPod,
    server: Option<Program>,
    port: u16,
}

/// Two more parameters, which take values that nginx refuses. The shipped ones take none.
const UNGUARDED_PARAMETERS: [(&str, &str); 2] = [
    (
        "parameters:\n",
        "parameters:\n  keepalive: {type: string, default: 60s}\n  zone_key: {type: string, default: host}\n",
    ),
    (
        "      # log_level=",
        "      keepalive_timeout {{ parameters.keepalive }};\n      limit_req_zone ${{ parameters.zone_key }} zone=z:1m rate=1r/s;\n      # log_level=",
    ),
];

impl Nginx {
    /// With neither nginx nor the sidecar running.
    fn new(edits: &[(&str, &str)]) -> Self {
        let port = free_port();
        let own_edits = [
            ("/run/configurator", "FOLDER/run"),
            ("'master process'", "'master process .*FOLDER'"),
            ("env:\n", "env:\n  WITH_CONFIG: FOLDER/nginx.conf\n"),
        ];
        let pod = pod_with("config/nginx.yaml", &[&own_edits, edits].concat());
        let server =
            format!("server {{ listen 127.0.0.1:{port}; include run/server.conf; root www; }}");
        pod.configure_nginx(&format!("access_log off; include run/http.conf; {server}"));
        pod.write("www/index.html", "hello");
        Self {
            pod,
            server: None,
            port,
        }
    }

    fn start(edits: &[(&str, &str)]) -> Self {
        let mut nginx = Self::new(edits);
        nginx.pod.start_sidecar();
        nginx.start_server();
        nginx.expect_answer(200, "hello");
        nginx.pod.expect_service("Ready", "");
        nginx
    }

    fn start_server(&mut self) {
        self.server = Some(self.pod.start_nginx());
    }

    #[track_caller]
    fn expect_answer(&self, status: u16, body: &str) {
        eventually_eq(|| get(self.port, "/").ok(), Some((status, body.to_owned())));
    }

    fn log(&self) -> String {
        self.server.as_ref().unwrap().log()
    }

    fn has_open(&self, name: &str) -> bool {
        let pid = self.server.as_ref().unwrap().pid();
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
        descriptors
            .flatten()
            .any(|entry| fs::read_link(entry.path()).is_ok_and(|file| file.ends_with(name)))
    }

    fn reloads(&self) -> usize {
        self.log().matches("(SIGHUP) received").count()
    }
}

fn for_nginx(name: &str) -> Generic {
    generic(name).service("nginx")
}

/// Makes requests until `done` is set, and gives the answers.
fn request_until(port: u16, done: &AtomicBool) -> Vec<Option<(u16, String)>> {
    // A test that fails never sets `done`, and must still end.
    const MAX_REQUESTS: usize = 100_000;
    let mut answers = Vec::new();
    while !done.load(Ordering::Relaxed) && answers.len() < MAX_REQUESTS {
        answers.push(get(port, "/").ok());
        thread::sleep(Duration::from_millis(2));
    }
    answers
}

#[test]
fn each_shipped_parameter_works_and_goes_back() {
    let nginx = Nginx::start(&[]);
    let pod = &nginx.pod;
    pod.apply(
        for_nginx("down")
            .set("maintenance", true)
            .set("maintenance_message", "Back at 5; it's {{ fine }}"),
    );
    pod.expect_state("down", "Applied");
    nginx.expect_answer(503, "Back at 5; it's {{ fine }}\n");
    pod.delete("down");
    // Old workers answer beside the new ones for a moment, so no answer shows that a change is over.
    pod.expect_undone("down");
    nginx.expect_answer(200, "hello");

    pod.apply(
        for_nginx("slow")
            .set("rate_limit", 1)
            .set("log_level", "debug"),
    );
    pod.expect_state("slow", "Applied");
    eventually("a refusal", || get(nginx.port, "/").unwrap().0 == 429);
    assert!(nginx.log().contains("[debug]"));
    pod.delete("slow");
    pod.expect_undone("slow");
    eventually("no refusal", || {
        (0..20).all(|_| get(nginx.port, "/").unwrap().0 == 200)
    });
    assert_eq!(nginx.reloads(), 4);
}

#[test]
fn twenty_changes_fail_no_request() {
    let nginx = Nginx::start(&[]);
    let pod = &nginx.pod;
    let done = AtomicBool::new(false);
    pod.apply(for_nginx("limit"));

    let answers = thread::scope(|scope| {
        let load = scope.spawn(|| request_until(nginx.port, &done));
        for limit in 900_001..=900_020 {
            let edited = for_nginx("limit").set("rate_limit", limit);
            pod.namespace.patch("generics/limit", edited.0);
            pod.expect_state("limit", "Applied");
        }
        done.store(true, Ordering::Relaxed);
        load.join().unwrap()
    });

    assert!(answers.len() > 20);
    for answer in answers {
        assert_eq!(answer, Some((200, "hello".into())));
    }
    assert_eq!(nginx.reloads(), 20);
}

#[test]
fn a_value_that_fails_the_check_never_arrives_while_a_good_one_of_the_same_instant_does() {
    let nginx = Nginx::start(&UNGUARDED_PARAMETERS);
    let pod = &nginx.pod;
    // Holding the pod makes the two arrive in one change.
    pod.set_metadata(json!({"annotations": {"rtcfg.dvext.io/mode": "paused"}}));
    pod.expect_service("Paused", "");
    pod.apply(for_nginx("bad").set("keepalive", "soon"));
    pod.apply(for_nginx("good").set("maintenance", "true"));
    pod.expect_state("good", "Waiting");
    pod.set_metadata(json!({"annotations": null}));

    let message = pod.expect_state("bad", "Failed");
    assert!(message.starts_with("check of nginx exited 1"), "{message}");
    assert!(
        message.contains("\"keepalive_timeout\" directive invalid value"),
        "{message}"
    );
    pod.expect_state("good", "Applied");
    nginx.expect_answer(503, "Down for maintenance\n");
    assert_eq!(nginx.reloads(), 1);
    assert!(!nginx.log().contains("emerg"));
}

#[test]
fn a_new_pod_starts_with_the_good_generics_and_without_the_bad() {
    let mut nginx = Nginx::new(&UNGUARDED_PARAMETERS);
    nginx.pod.apply(for_nginx("bad").set("keepalive", "soon"));
    nginx.pod.apply(
        for_nginx("good")
            .set("maintenance", "true")
            .set("log_level", "debug"),
    );
    nginx.pod.start_sidecar();
    nginx.pod.expect_state("bad", "Failed");
    assert_eq!(
        nginx.pod.expect_state("good", "Waiting"),
        "waiting for the process"
    );

    // Whatever nginx serves now, it has read at its start.
    nginx.pod.kill_sidecar();
    nginx.start_server();
    eventually("a first answer", || {
        let Ok((status, _body)) = get(nginx.port, "/") else {
            return false;
        };
        assert_eq!(status, 503);
        true
    });
    nginx.server.as_ref().unwrap().expect_log("[debug]");
    nginx.pod.start_sidecar();
    nginx.pod.expect_state("good", "Applied");
    nginx.pod.expect_state("bad", "Failed");
}

#[test]
fn a_change_that_nginx_refuses_on_hup_is_rolled_back() {
    let short_verify = [("timeout: 15s", "timeout: 5s")];
    let nginx = Nginx::start(&[&UNGUARDED_PARAMETERS[..], &short_verify].concat());
    let pod = &nginx.pod;
    let before = pod.read("run/http.conf");
    pod.apply(for_nginx("key").set("zone_key", "uri"));
    assert!(
        pod.expect_state("key", "Failed")
            .contains("nginx has not loaded the new config")
    );
    eventually("its one retry", || {
        pod.entry("key")["message"]
            .as_str()
            .unwrap()
            .ends_with("(given up)")
    });
    assert_eq!(pod.read("run/http.conf"), before);
    assert_eq!(nginx.log().matches("while previously it used").count(), 2);
    nginx.expect_answer(200, "hello");
}

#[test]
fn good_then_bad_then_the_same_good_ends_applied() {
    let nginx = Nginx::start(&UNGUARDED_PARAMETERS);
    let pod = &nginx.pod;
    for (value, state) in [("5s", "Applied"), ("soon", "Failed"), ("5s", "Applied")] {
        pod.apply(for_nginx("keepalive").set("keepalive", value));
        pod.expect_state("keepalive", state);
    }
    assert!(pod.read("run/http.conf").contains("keepalive_timeout 5s"));
    assert_eq!(nginx.reloads(), 1);
}

#[test]
fn a_hup_never_kills_an_nginx_that_is_still_starting() {
    let mut nginx = Nginx::new(&[
        ("'master process .*FOLDER'", "'nginx.conf -p FOLDER'"),
        ("check:", "#"),
        ("enable: require_possible", "enable: 'true'"),
        // nginx may lose a HUP that comes before its workers, so the recipe's own steps still follow.
        ("steps: [", "steps: [{signal: HUP}, "),
    ]);
    nginx
        .pod
        .launch(nginx.pod.sidecar_command("run").arg("-v=2"));
    nginx.pod.sidecar().expect_log(" ready\n");
    // nginx reads its config before it installs handlers, and opening this pipe holds it there.
    let conf = nginx.pod.read("nginx.conf");
    nginx
        .pod
        .write("nginx.conf", format!("{conf} include gate;"));
    finish(nginx.pod.command("mkfifo").arg("gate"), "").ok();
    nginx.start_server();
    eventually("nginx to open its config", || nginx.has_open("nginx.conf"));
    let pod = &nginx.pod;
    eventually("nginx to be found", || {
        pod.report()["services"][0]["pid"].is_i64()
    });
    pod.apply(for_nginx("down").set("maintenance", true));
    pod.sidecar().expect_log("reload of nginx: signal HUP");
    // After a second the reload is left pending, and the message says why.
    let message = pod.expect_state("down", "Waiting");
    assert!(
        message == "in progress" || message.contains("does not handle HUP"),
        "{message}"
    );

    pod.write("nginx.conf", conf);
    fs::write(pod.path("gate"), "").unwrap();
    pod.expect_state("down", "Applied");
    nginx.expect_answer(503, "Down for maintenance\n");
    assert!(nginx.server.as_mut().unwrap().is_running());
}
