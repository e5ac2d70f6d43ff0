//! config/haproxy.yaml, against the `haproxy` on PATH, which is started with the sidecar's file as one more `-f`.

use std::{
    fs,
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::net::UnixStream,
};

use rustix::process::Signal;

use super::pod_with;
use crate::support::{Generic, Program, TestPod, eventually, eventually_eq, free_port, generic};

/// The status of a server that is in service and has no health check.
const IN_SERVICE: &str = "no check";

struct Haproxy {
    pod: TestPod,
    master: Program,
}

#[derive(Default)]
struct Setup<'a> {
    /// Edits to the shipped config.
    edits: &'a [(&'a str, &'a str)],
    /// Added to the end of HAProxy's own config.
    more_sections: &'a str,
    main_config_first: bool,
}

impl Haproxy {
    fn start() -> Self {
        Self::start_with(Setup::default())
    }

    fn start_with(setup: Setup) -> Self {
        let own_edits = [
            ("/run/configurator", "FOLDER/run"),
            ("/dev/shm", "FOLDER"),
            ("name: '^haproxy$'", "name: '^haproxy$'\n  cmdline: FOLDER"),
            // A parameter that causes a reload and changes no file.
            (
                "parameters:\n",
                "parameters:\n  nudge: {enable: 'true', disable: 'true'}\n",
            ),
        ];
        let mut pod = pod_with("config/haproxy.yaml", &[&own_edits, setup.edits].concat());
        pod.write("haproxy.cfg", main_config() + setup.more_sections);
        pod.start_sidecar();

        let mut command = pod.command("haproxy");
        command.args(["-W", "-db"]);
        let mut files = ["run/haproxy.cfg", "haproxy.cfg"];
        if setup.main_config_first {
            files.reverse();
        }
        for file in files {
            command.arg("-f").arg(pod.path(file));
        }
        let master = Program::start(&mut command);
        let haproxy = Self { pod, master };
        eventually("the socket", || haproxy.ask("show info").is_ok());
        // Until the sidecar has found the master, a change would only be staged.
        haproxy.pod.expect_service("Ready", "");
        haproxy
    }

    fn ask(&self, line: &str) -> io::Result<String> {
        let mut socket = UnixStream::connect(self.pod.path("run/haproxy.sock"))?;
        socket.write_all(format!("{line}\n").as_bytes())?;
        let mut answer = String::new();
        socket.read_to_string(&mut answer)?;
        Ok(answer)
    }

    /// The status of `web-1`, `web-2` and `spare`.
    fn statuses(&self) -> Vec<String> {
        const STATUS_COLUMN: usize = 17;
        let servers_of_app = self.ask("show stat app 4 -1").unwrap_or_default();
        let rows = servers_of_app.lines().filter(|row| row.starts_with("app,"));
        rows.map(|row| row.split(',').nth(STATUS_COLUMN).unwrap().to_owned())
            .collect()
    }

    fn maxconn(&self) -> u32 {
        self.info("Maxconn: ")
    }

    fn worker(&self) -> u32 {
        self.info("Pid: ")
    }

    /// Asks until a worker answers, which one that is being replaced may not.
    fn info(&self, label: &str) -> u32 {
        let mut value = None;
        eventually(label, || {
            let info = self.ask("show info").unwrap_or_default();
            value = info
                .lines()
                .find_map(|line| line.strip_prefix(label)?.parse().ok());
            value.is_some()
        });
        value.unwrap()
    }

    fn workers_started(&self) -> usize {
        self.master.log().matches("Loading success").count()
    }

    fn reloads_failed(&self) -> usize {
        let log = self.master.log();
        // The words changed in 3.1.
        log.matches("Loading failure").count() + log.matches("Failed to load worker").count()
    }

    #[track_caller]
    fn drain(&self, server: &str) {
        let parameter = format!("drain.app/{server}");
        self.pod.apply(for_haproxy("drain").set(&parameter, true));
        self.pod.expect_state("drain", "Applied");
    }

    #[track_caller]
    fn undo(&self, name: &str) {
        self.pod.delete(name);
        self.pod.expect_undone(name);
    }
}

/// Waits until the master catches USR2, since one that is still busy with the last reload drops it.
pub(super) fn reload_by_hand(master: &Program) {
    let path = format!("/proc/{}/status", master.pid());
    let usr2 = 1 << (Signal::USR2.as_raw() - 1);
    eventually("the master to catch USR2", || {
        let status = fs::read_to_string(&path).unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
        u64::from_str_radix(mask.unwrap().trim(), 16).unwrap() & usr2 != 0
    });
    master.signal(Signal::USR2);
}

fn main_config() -> String {
    let front = free_port();
    let back = free_port();
    format!(
        "
global
  maxconn 3000
  description The shop
defaults
  mode http
  timeout connect 1s
  timeout client 1s
  timeout server 1s
listen app
  bind 127.0.0.1:{front}
  server web-1 127.0.0.1:{back}
  server web-2 127.0.0.1:{back}
  server spare 127.0.0.1:{back} disabled
"
    )
}

fn for_haproxy(name: &str) -> Generic {
    generic(name).service("haproxy")
}

#[test]
fn a_drain_outlasts_the_reloads_that_another_parameter_causes() {
    // Enough backends that a worker takes a while to read them, during which the old worker still answers.
    let backends: String = (0..1500)
        .map(|n| format!("backend b{n}\n  server s 127.0.0.1:1\n"))
        .collect();
    let haproxy = Haproxy::start_with(Setup {
        more_sections: &backends,
        ..Setup::default()
    });
    let pod = &haproxy.pod;
    let web_2_drained = [IN_SERVICE, "DRAIN", "MAINT"];
    haproxy.drain("web-2");
    assert_eq!(haproxy.statuses(), web_2_drained);

    for maxconn in [3001, 3002, 3003] {
        pod.apply(for_haproxy("limit").set("maxconn", maxconn));
        pod.expect_state("limit", "Applied");
        pod.expect_state("drain", "Applied");
        assert_eq!(haproxy.maxconn(), maxconn);
        assert_eq!(haproxy.statuses(), web_2_drained);
    }
    haproxy.undo("limit");
    // As in a rollback, the revision stays the same, so `verify` passes on the old worker too.
    for (workers, value) in [(5, true), (6, false)] {
        pod.apply(for_haproxy("nudge").set("nudge", value));
        pod.expect_state("nudge", "Applied");
        pod.expect_state("drain", "Applied");
        eventually_eq(|| haproxy.workers_started(), workers);
        assert_eq!(haproxy.statuses(), web_2_drained);
    }

    haproxy.undo("drain");
    assert_eq!(haproxy.statuses(), [IN_SERVICE, IN_SERVICE, "MAINT"]);
}

#[test]
fn a_drain_and_its_undo_leave_a_disabled_server_disabled() {
    let haproxy = Haproxy::start();
    haproxy.drain("spare");
    assert_eq!(haproxy.statuses(), [IN_SERVICE, IN_SERVICE, "MAINT"]);
    haproxy.undo("drain");
    assert_eq!(haproxy.statuses(), [IN_SERVICE, IN_SERVICE, "MAINT"]);
}

#[test]
fn an_undo_leaves_what_someone_else_has_set() {
    let haproxy = Haproxy::start();
    haproxy.ask("set server app/web-1 state drain").unwrap();
    haproxy.drain("web-1");
    haproxy.undo("drain");
    assert_eq!(haproxy.statuses(), ["DRAIN", IN_SERVICE, "MAINT"]);

    haproxy.drain("web-2");
    haproxy.ask("set server app/web-2 state maint").unwrap();
    haproxy.undo("drain");
    assert_eq!(haproxy.statuses(), ["DRAIN", "MAINT", "MAINT"]);
}

#[test]
fn the_connection_limit_is_haproxys_own_unless_a_generic_sets_it() {
    let haproxy = Haproxy::start();
    assert_eq!(haproxy.maxconn(), 3000);

    haproxy.pod.apply(for_haproxy("limit").set("maxconn", 100));
    haproxy.pod.expect_state("limit", "Applied");
    assert_eq!(haproxy.maxconn(), 100);

    haproxy.undo("limit");
    assert_eq!(haproxy.maxconn(), 3000);
}

#[test]
fn the_connection_limit_is_raised_whichever_file_is_first() {
    for main_config_first in [false, true] {
        let haproxy = Haproxy::start_with(Setup {
            main_config_first,
            ..Setup::default()
        });
        haproxy.pod.apply(for_haproxy("limit").set("maxconn", 3001));
        haproxy.pod.expect_state("limit", "Applied");
        assert_eq!(haproxy.maxconn(), 3001);

        haproxy.undo("limit");
        assert_eq!(haproxy.maxconn(), 3000);
    }
}

#[test]
fn a_change_applies_after_reloads_have_failed_on_a_port_that_was_taken() {
    let haproxy = Haproxy::start();
    let pod = &haproxy.pod;
    haproxy.drain("web-1");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let config = pod.read("haproxy.cfg");
    pod.write(
        "haproxy.cfg",
        format!("{config}listen more\n  bind {address}\n"),
    );
    // After the second failure, the socket of HAProxy 3.2 refuses connections.
    for failures in 1..=2 {
        reload_by_hand(&haproxy.master);
        eventually_eq(|| haproxy.reloads_failed(), failures);
    }
    drop(taken);

    pod.apply(for_haproxy("nudge").set("nudge", true));
    pod.expect_state("nudge", "Applied");
    pod.expect_state("drain", "Applied");
    assert_eq!(haproxy.statuses(), ["DRAIN", IN_SERVICE, "MAINT"]);
}

#[test]
fn a_server_that_does_not_exist_fails_and_a_chained_command_is_rejected() {
    let haproxy = Haproxy::start();
    let pod = &haproxy.pod;
    for (server, answer) in [
        ("app/web-9", "No such server."),
        ("api/web-1", "No such backend."),
    ] {
        pod.apply(for_haproxy("typo").set(&format!("drain.{server}"), true));
        let message = pod.expect_state("typo", "Failed");
        assert!(message.contains(answer), "{message}");
        haproxy.undo("typo");
    }

    let chained = "drain.app/web-1 state drain; shutdown frontend app";
    pod.apply(for_haproxy("chain").set(chained, true));
    let message = pod.expect_state("chain", "Rejected");
    assert!(message.contains("is not text matching"), "{message}");
    assert_eq!(haproxy.statuses(), [IN_SERVICE, IN_SERVICE, "MAINT"]);
}

#[test]
fn our_reload_keeps_what_others_have_set_and_a_full_haproxy_is_undone() {
    let haproxy = Haproxy::start();
    haproxy.ask("set server app/web-1 state drain").unwrap();
    haproxy.ask("set server app/web-2 state maint").unwrap();
    haproxy.ask("set server app/spare state ready").unwrap();
    haproxy.ask("set server app/spare weight 7").unwrap();

    for maxconn in [3001, 1] {
        haproxy
            .pod
            .apply(for_haproxy("limit").set("maxconn", maxconn));
        haproxy.pod.expect_state("limit", "Applied");
    }
    let config = haproxy.pod.read("haproxy.cfg");
    let front = config.lines().find_map(|line| line.strip_prefix("  bind "));
    let _clients = [(); 3].map(|()| TcpStream::connect(front.unwrap()).unwrap());
    haproxy.undo("limit");

    assert_eq!(haproxy.maxconn(), 3000);
    assert_eq!(haproxy.statuses(), ["DRAIN", "MAINT", IN_SERVICE]);
    assert!(
        haproxy
            .ask("get weight app/spare")
            .unwrap()
            .starts_with("7 ")
    );
}

#[test]
fn a_drain_is_set_again_after_someone_elses_reload() {
    let haproxy = Haproxy::start_with(Setup {
        edits: &[("every: 10s", "every: 300ms")],
        ..Setup::default()
    });
    haproxy.drain("web-1");
    let worker = haproxy.worker();

    reload_by_hand(&haproxy.master);

    eventually("a new worker", || haproxy.worker() != worker);
    eventually_eq(|| haproxy.statuses(), ["DRAIN", IN_SERVICE, "MAINT"]);
}

#[test]
fn a_drain_that_was_saved_in_the_state_file_does_not_come_back() {
    let haproxy = Haproxy::start_with(Setup {
        more_sections: "  load-server-state-from-file global\nglobal\n  server-state-file servers\n",
        ..Setup::default()
    });
    haproxy.ask("set server app/web-2 state drain").unwrap();
    haproxy.drain("web-1");
    let saved = haproxy.ask("show servers state").unwrap();
    haproxy.pod.write("servers", saved);
    haproxy.undo("drain");
    let worker = haproxy.worker();

    reload_by_hand(&haproxy.master);

    eventually("a new worker", || haproxy.worker() != worker);
    eventually_eq(|| haproxy.statuses(), [IN_SERVICE, "DRAIN", "MAINT"]);
}
