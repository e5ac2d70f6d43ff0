//! A pod with a real Redis that has a redis.conf of its own, and a config that does nothing about that file.

use std::ops::Deref;

use super::helpers::run;
use crate::support::{Finished, Program, TestPod, eventually, finish, free_port};

/// Each action that changes Redis leaves a line in `ran`.
const CONFIG: &str = r"
service: app
process: {name: '^redis-server$', cmdline: ':PORT$'}
parameters:
  maxmemory:
    type: string
    get: &get {run: redis-cli -e -p PORT config get $CONFIGURATOR_PARAMETER, match: '\n(\w+)'}
    set: &set ./act set $CONFIGURATOR_PARAMETER && redis-cli -e -p PORT config set $CONFIGURATOR_PARAMETER {{ value }}
  hz: {type: integer, default: 77, get: *get, set: *set}
  loglevel: {type: string, get: *get, set: *set, reapply: never}
  activerehashing:
    get: *get
    enable: redis-cli -e -p PORT config set activerehashing yes
    disable: redis-cli -e -p PORT config set activerehashing no
";

pub struct RedisPod {
    pod: TestPod,
    port: String,
    redis: Option<Program>,
}

impl Deref for RedisPod {
    type Target = TestPod;

    fn deref(&self) -> &TestPod {
        &self.pod
    }
}

impl RedisPod {
    /// Its own `maxmemory` is 100000000.
    pub fn start() -> Self {
        let port = free_port().to_string();
        let pod = TestPod::new(&CONFIG.replace("PORT", &port));
        let mut this = Self {
            pod,
            port,
            redis: None,
        };
        this.write_conf("maxmemory 100000000");
        this.restart_redis();
        this.pod.start_sidecar();
        this.expect_service("Ready", "");
        this
    }

    pub fn write_conf(&self, line: &str) {
        let conf = format!("bind 127.0.0.1\nport {}\nsave \"\"\n{line}\n", self.port);
        self.write("redis.conf", conf);
    }

    pub fn restart_redis(&mut self) {
        self.redis = None;
        let redis = Program::start(self.command("redis-server").arg("redis.conf"));
        redis.expect_log("eady to accept connections");
        self.redis = Some(redis);
    }

    /// Waits until the sidecar has done all that it does for the present process.
    pub fn await_sidecar(&self) {
        let pid = self.redis.as_ref().unwrap().pid();
        eventually("the sidecar to be done with this Redis", || {
            let report = self.report();
            let text = report.to_string();
            let is_busy = text.contains("\"Waiting\"") || text.contains("\"NotRead\"");
            report["services"][0]["pid"] == pid && !is_busy
        });
        self.catch_up();
    }

    pub fn restart_sidecar(&mut self) {
        self.pod.kill_sidecar();
        self.pod.start_sidecar();
    }

    pub fn restart_sidecar_without_journal(&mut self) {
        self.pod.kill_sidecar();
        std::fs::remove_dir_all(self.path("state")).unwrap();
        self.pod.start_sidecar();
    }

    /// The last line of the answer.
    pub fn ask(&self, words: &str) -> String {
        let mut command = self.command("redis-cli");
        command
            .args(["-e", "-p", &self.port])
            .args(words.split(' '));
        let answer = finish(&mut command, "").ok();
        answer.lines().last().unwrap().to_owned()
    }

    pub fn maxmemory(&self) -> String {
        self.ask("config get maxmemory")
    }

    pub fn run(&self, line: &str) -> Finished {
        run(&self.namespace, line)
    }
}
