//! The recipe `haproxy`, against a HAProxy that nobody has prepared for it.

use std::{collections::BTreeSet, fs};

use super::{haproxy::reload_by_hand, pod_with_recipe};
use crate::support::{Program, TestPod, eventually, eventually_eq, free_port, generic, get};

const RECIPE: &str = "
recipe: haproxy
with: {folder: FOLDER/run}
env: {SOCKET_DIR: FOLDER}
process: {name: '^haproxy$', cmdline: FOLDER, exclude: ' -c '}
drift: {every: 2s, action: repair}";

const GLOBAL: &str = "global\n  maxconn 300\n";
const BOTH: [&str; 2] = ["web-1", "web-2"];

struct Haproxy {
    pod: TestPod,
    process: Option<Program>,
    port: u16,
    /// All of the config but for its `global` section.
    proxies: String,
}

impl Haproxy {
    fn new() -> Self {
        let [port, first, second] = [(); 3].map(|()| free_port());
        let proxies = format!(
            "defaults
  mode http
  timeout connect 20s
  timeout client 20s
  timeout server 20s
frontend first
  bind 127.0.0.1:{first}
  http-request return content-type text/plain string web-1
frontend second
  bind 127.0.0.1:{second}
  http-request return content-type text/plain string web-2
listen app
  bind 127.0.0.1:{port}
  stats uri /stats
  stats show-desc
  balance roundrobin
  server web-1 127.0.0.1:{first}
  server web-2 127.0.0.1:{second}
"
        );
        Self {
            pod: pod_with_recipe(RECIPE),
            process: None,
            port,
            proxies,
        }
    }

    /// `FOLDER` stands for the pod's folder, here and in `start`.
    fn write_config(&self, name: &str, global: &str) -> String {
        let config = self.in_folder(global) + &self.proxies;
        self.pod.write(name, &config);
        config
    }

    fn in_folder(&self, text: &str) -> String {
        text.replace("FOLDER", self.pod.root().to_str().unwrap())
    }

    /// The folder `base` stands for a read-only mount, and `etc` is its copy.
    fn start_sidecar_with_copy(&mut self) {
        let mut sidecar = self.pod.sidecar_command("run");
        sidecar.arg(self.in_folder("--copy=FOLDER/base=FOLDER/etc"));
        self.pod.launch(&mut sidecar);
        self.pod.sidecar().expect_log(" ready\n");
    }

    fn start(&mut self, arguments: &str) {
        self.process = None;
        let mut command = self.pod.command("haproxy");
        command.args(self.in_folder(arguments).split(' '));
        self.process = Some(Program::start(&mut command));
        eventually("HAProxy", || self.maxconn().is_some());
    }

    fn reloads(&self) -> usize {
        let log = self.process.as_ref().unwrap().log();
        log.matches("Reloading HAProxy").count()
    }

    fn reload_by_hand(&self) {
        reload_by_hand(self.process.as_ref().unwrap());
    }

    /// As the statistics page shows it.
    fn maxconn(&self) -> Option<u32> {
        let (_status, page) = get(self.port, "/stats").ok()?;
        let (_, rest) = page.split_once("<b>maxconn = </b> ")?;
        rest.split(';').next()?.parse().ok()
    }

    /// Waits until exactly these servers take requests.
    #[track_caller]
    fn expect_servers<const N: usize>(&self, names: [&str; N]) {
        let answer = |_| get(self.port, "/").unwrap_or_default().1;
        let expected = BTreeSet::from(names.map(str::to_owned));
        eventually_eq(|| (0..6).map(answer).collect::<BTreeSet<_>>(), expected);
    }

    /// Gives the message.
    #[track_caller]
    fn set(&self, name: &str, parameter: &str, value: &str, state: &str) -> String {
        let manifest = generic(name).service("haproxy").set(parameter, value);
        self.pod.apply(manifest);
        self.pod.expect_state(name, state)
    }

    #[track_caller]
    fn drain_and_limit(&self, maxconn: u32) {
        self.set("drain", "drain.app/web-1", "true", "Applied");
        self.set("limit", "maxconn", &maxconn.to_string(), "Applied");
        self.expect_drained_with(maxconn);
    }

    #[track_caller]
    fn expect_drained_with(&self, maxconn: u32) {
        eventually_eq(|| self.maxconn(), Some(maxconn));
        self.expect_servers(["web-2"]);
    }

    #[track_caller]
    fn undo_both(&self, own_maxconn: u32) {
        for name in ["drain", "limit"] {
            self.pod.delete(name);
            self.pod.expect_undone(name);
        }
        eventually_eq(|| self.maxconn(), Some(own_maxconn));
        self.expect_servers(BOTH);
    }
}

#[test]
fn the_owners_socket_or_master_cli_is_used_with_no_reload_and_no_edit() {
    let tcp = format!(
        "  stats socket ipv4@127.0.0.1:{} level admin\n",
        free_port()
    );
    let table = [
        (
            "  stats socket FOLDER/user.sock\n  stats socket \"FOLDER/admin.sock\" level admin # ours\n",
            "-db",
        ),
        (tcp.as_str(), "-W -db"),
        ("", "-W -db -S FOLDER/master.sock,mode,600"),
    ];
    for (sockets, flags) in table {
        let mut haproxy = Haproxy::new();
        let config = haproxy.write_config("haproxy.cfg", &format!("{GLOBAL}{sockets}"));
        haproxy.start(&format!("{flags} -f FOLDER/haproxy.cfg"));
        haproxy.pod.start_sidecar();

        haproxy.drain_and_limit(100);
        assert_eq!(haproxy.pod.read("haproxy.cfg"), config);
        haproxy.undo_both(300);
        assert_eq!(haproxy.reloads(), 0);
    }
}

#[test]
fn a_writable_config_has_a_socket_only_while_something_is_set() {
    let mut haproxy = Haproxy::new();
    haproxy.pod.write("conf.d/0-global.cfg", GLOBAL);
    haproxy.pod.write("conf.d/0-unread.txt", "not a config");
    let proxies = haproxy.write_config("proxies.cfg", "");
    haproxy.start("-W -db -f conf.d -f FOLDER/proxies.cfg");
    haproxy.pod.start_sidecar();
    haproxy.pod.catch_up();
    assert_eq!(haproxy.pod.read("conf.d/0-global.cfg"), GLOBAL);
    assert_eq!(haproxy.reloads(), 0);

    haproxy.drain_and_limit(400);

    // The owner replaces the file, so the socket goes too.
    let global = GLOBAL.replace("300", "350");
    haproxy.pod.kill_sidecar();
    haproxy.pod.write("conf.d/0-global.cfg", &global);
    haproxy.reload_by_hand();
    eventually_eq(|| haproxy.maxconn(), Some(350));
    haproxy.pod.start_sidecar();
    haproxy.expect_drained_with(400);

    haproxy.undo_both(350);
    assert_eq!(haproxy.pod.read("conf.d/0-global.cfg"), global);
    assert_eq!(haproxy.pod.read("proxies.cfg"), proxies);
}

#[test]
fn a_haproxy_that_cannot_reload_starts_with_a_socket_in_the_copy_also_after_an_update() {
    const ARGUMENTS: &str = "-db -f FOLDER/etc/haproxy.cfg";
    const SPOE: &str = "[waf]\nspoe-agent waf\n  use-backend waf\n";
    let mut haproxy = Haproxy::new();
    haproxy.write_config("base/haproxy.cfg", GLOBAL);
    haproxy.pod.write("base/spoe.cfg", SPOE);
    haproxy.start_sidecar_with_copy();
    haproxy.start(ARGUMENTS);
    haproxy.expect_servers(BOTH);
    assert_eq!(haproxy.pod.read("etc/spoe.cfg"), SPOE);

    haproxy.drain_and_limit(100);
    let message = haproxy.set("more", "maxconn", "301", "Failed");
    assert!(message.contains("master-worker mode"), "{message}");
    haproxy.pod.delete("more");
    haproxy.pod.expect_undone("more");
    haproxy.expect_drained_with(100);

    haproxy.process = None;
    haproxy.write_config("base/haproxy.cfg", &GLOBAL.replace("300", "350"));
    eventually("the update", || {
        haproxy.pod.read("etc/haproxy.cfg").contains("maxconn 350")
    });
    haproxy.start(ARGUMENTS);
    haproxy.expect_drained_with(100);
    haproxy.undo_both(350);
}

#[test]
fn a_limit_that_the_owner_has_since_put_into_the_config_stays_after_the_undo() {
    let mut haproxy = Haproxy::new();
    haproxy.write_config("base/haproxy.cfg", GLOBAL);
    haproxy.start_sidecar_with_copy();
    haproxy.start("-W -db -f FOLDER/etc/haproxy.cfg");
    haproxy.drain_and_limit(400);
    assert_eq!(haproxy.reloads(), 1);
    assert!(!haproxy.pod.read("etc/haproxy.cfg").contains("maxconn 400"));

    haproxy.write_config(
        "base/haproxy.cfg",
        "global\n  maxconn 400\n  description updated\n",
    );
    eventually("the update", || {
        haproxy.pod.read("etc/haproxy.cfg").contains("updated")
    });
    haproxy.reload_by_hand();
    eventually("the new worker", || {
        get(haproxy.port, "/stats").is_ok_and(|(_status, page)| page.contains("updated"))
    });
    haproxy.expect_drained_with(400);
    haproxy.undo_both(400);
}

#[test]
fn a_haproxy_with_no_socket_and_no_way_to_get_one_is_left_alone_and_told_what_it_lacks() {
    let mut haproxy = Haproxy::new();
    let config = haproxy.write_config("haproxy.cfg", GLOBAL);
    haproxy.start("-db -f FOLDER/haproxy.cfg");
    haproxy.pod.start_sidecar();

    for (parameter, value) in [("drain.app/web-1", "true"), ("maxconn", "100")] {
        let message = haproxy.set("try", parameter, value, "Failed");
        assert!(message.contains("add `stats socket"), "{message}");
        haproxy.pod.delete("try");
        haproxy.pod.expect_undone("try");
    }
    haproxy.expect_servers(BOTH);
    assert_eq!(haproxy.pod.read("haproxy.cfg"), config);
}

#[test]
fn an_agent_closes_the_socket_that_it_has_opened() {
    let mut haproxy = Haproxy::new();
    let recipe = RECIPE.replace("with: {folder: FOLDER/run}\n", "");
    haproxy.pod.write("config.yaml", haproxy.in_folder(&recipe));
    let config = haproxy.write_config("haproxy.cfg", GLOBAL);
    let mut command = haproxy.pod.command("haproxy");
    command
        .args(["-W", "-db", "-f"])
        .arg(haproxy.pod.path("haproxy.cfg"));
    haproxy.process = Some(Program::start(
        &mut haproxy.pod.in_app_container(1, &command),
    ));
    eventually("HAProxy", || haproxy.maxconn().is_some());
    haproxy
        .pod
        .launch(&mut haproxy.pod.targeted_agent_command());
    haproxy.pod.catch_up();
    assert_eq!(haproxy.reloads(), 0);
    let socket = haproxy.in_folder("FOLDER/configurator-haproxy");
    let is_listening = || {
        let sockets = fs::read_to_string("/proc/net/unix").unwrap();
        let mut lines = sockets.lines();
        lines.any(|line| line.contains(" 00010000 ") && line.contains(&socket))
    };

    haproxy.drain_and_limit(100);
    eventually("the socket to open", is_listening);
    haproxy.undo_both(300);

    // The old worker holds it until it has stopped.
    eventually("the socket to close", || !is_listening());
    assert_eq!(haproxy.pod.read("haproxy.cfg"), config);
    let mut entries = fs::read_dir(haproxy.pod.root()).unwrap().flatten();
    assert!(!entries.any(|entry| entry.path().to_string_lossy().starts_with(&socket)));
}
