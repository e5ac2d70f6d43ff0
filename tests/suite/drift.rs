//! Values that something else changes after they were set.

use crate::support::{
    Program, TestPod, eventually, eventually_eq, finish, free_port, generic, start_redis,
};

struct RedisPod {
    pod: TestPod,
    port: String,
    _redis: Program,
}

impl RedisPod {
    /// With `maxmemory` set to 512mb, which Redis spells in bytes.
    fn start(action: &str) -> Self {
        let port = free_port().to_string();
        let mut pod = TestPod::new(&format!(
            r"service: app
drift: {{every: 100ms, action: {action}}}
parameters:
  maxmemory:
    type: string
    get: {{run: ./act get && redis-cli -e -p {port} config get maxmemory, match: '\n(\d+)'}}
    set: ./act set && redis-cli -e -p {port} config set maxmemory {{{{ value }}}}"
        ));
        let redis = start_redis(&pod, &["--port", &port, "--maxmemory", "100000000"]);
        pod.start_sidecar();
        pod.apply(generic("g").set("maxmemory", "512mb"));
        pod.expect_state("g", "Applied");
        Self {
            pod,
            port,
            _redis: redis,
        }
    }

    fn config(&self, arguments: &[&str]) -> String {
        let mut command = self.pod.command("redis-cli");
        let output = finish(
            command.args(["-p", &self.port, "config"]).args(arguments),
            "",
        )
        .ok();
        output.lines().last().unwrap().to_owned()
    }

    fn maxmemory(&self) -> String {
        self.config(&["get", "maxmemory"])
    }
}

fn times_ran(pod: &TestPod, action: &str) -> usize {
    pod.lines("ran")
        .iter()
        .filter(|line| *line == action)
        .count()
}

/// Waits until this action of a drift check has run a few more times.
fn await_checks(pod: &TestPod, action: &str) {
    let before = times_ran(pod, action);
    eventually("some drift checks", || times_ran(pod, action) > before + 3);
}

#[test]
fn drift_is_reported_with_both_values_and_another_spelling_is_none() {
    let redis = RedisPod::start("report");
    let pod = &redis.pod;
    await_checks(pod, "get");
    pod.expect_metric(r#"configurator_drifts_total{service="app"} 0"#);

    redis.config(&["set", "maxmemory", "200000000"]);

    let both_values = r#"maxmemory is "200000000", and was set to "512mb""#;
    assert_eq!(
        pod.expect_state("g", "Failed"),
        format!("drifted: {both_values}")
    );
    assert_eq!(pod.entry("g")["reason"], "Drifted");
    pod.expect_metric(r#"configurator_drifted{service="app"} 1"#);
    eventually("the Event", || {
        let events = pod.namespace.events("g");
        events
            .iter()
            .any(|(reason, message)| reason.contains("Drifted") && message.contains(both_values))
    });
    let mut status = pod.configurator();
    status
        .env("KUBECONFIG", &pod.kubeconfig)
        .args(["status", "-n", &pod.namespace.name]);
    assert!(finish(&mut status, "").stdout.contains(both_values));
    await_checks(pod, "get");
    assert_eq!(redis.maxmemory(), "200000000");

    // Editing the Generic sets it again.
    pod.apply(generic("g").set("maxmemory", "512mb").spec("priority", 1));
    pod.expect_state("g", "Applied");
    assert_eq!(redis.maxmemory(), "536870912");
    pod.expect_metric(r#"configurator_drifted{service="app"} 0"#);
}

#[test]
fn a_repair_keeps_the_first_original_and_backs_off_in_a_fight() {
    let redis = RedisPod::start("repair");
    let pod = &redis.pod;

    eventually("the repairs to back off", || {
        // A repair fails if the value changes before its own `get`. The second `get` is a drift check's.
        let is_repaired = redis.maxmemory() == "536870912";
        if is_repaired && pod.read("ran").ends_with("get\nget\n") {
            redis.config(&["set", "maxmemory", "200000000"]);
        }
        pod.entry("g")
            .to_string()
            .contains("repairs are backing off")
    });
    // The report may already say Applied of a repair that the last round has undone.
    eventually_eq(|| redis.maxmemory(), "536870912");
    pod.expect_state("g", "Applied");

    pod.delete("g");
    pod.expect_undone("g");
    assert_eq!(redis.maxmemory(), "100000000");
}

const FILES: &str = "
service: app
drift: {every: 100ms, action: ACTION}
parameters:
  level: {type: string, default: warn}
  workers: {type: integer, edit: {path: app.conf, format: kv, key: workers}}
files: [{path: level, template: '{{ parameters.level }}'}]
reload: ./act reload
verify: {run: ./act verify, timeout: 5m}";

fn pod_with_files(config: &str) -> TestPod {
    let mut pod = TestPod::new(config);
    pod.write("app.conf", "workers = 2\n");
    pod.start_sidecar();
    pod.apply(generic("g").set("level", "debug").set("workers", 8));
    pod.expect_state("g", "Applied");
    pod
}

#[test]
fn files_and_keys_that_drift_are_left_alone_or_written_again() {
    for action in ["report", "repair"] {
        let pod = pod_with_files(&FILES.replace("ACTION", action));
        pod.write("level", "by hand");
        pod.write("app.conf", "workers = 3\nport = 80\n");

        if action == "repair" {
            pod.expect_file("level", "debug");
            pod.expect_file("app.conf", "workers = 8\nport = 80\n");
            pod.expect_service("Ready", "");
        } else {
            pod.expect_service("Failed", "level no longer holds what the sidecar wrote");
            let message = pod.expect_state("g", "Failed");
            assert_eq!(
                message,
                r#"drifted: workers in app.conf is "3", and was set to "8""#
            );
            await_checks(&pod, "verify");
            assert_eq!(
                [pod.read("level"), pod.read("app.conf")],
                ["by hand", "workers = 3\nport = 80\n"]
            );
        }
        pod.delete("g");
        pod.expect_file("app.conf", "workers = 2\nport = 80\n");
    }
}

#[test]
fn a_verify_that_begins_to_fail_is_drift() {
    let pod = pod_with_files(&FILES.replace("ACTION", "report").replace("5m", "3s"));
    pod.write("fail-verify", "");
    pod.expect_service("Failed", "drifted: verify of app exited 1");
    eventually("the Event on the pod", || {
        !pod.namespace.events("web-0").is_empty()
    });
    pod.remove("fail-verify");
    pod.expect_service("Ready", "");
}

#[test]
fn a_check_that_hangs_does_not_hold_up_an_undo() {
    let pod = pod_with_files(&FILES.replace("ACTION", "report"));
    pod.write("hold-verify", "");
    pod.take_ran();
    eventually("a check to hang", || {
        pod.lines("ran").last().is_some_and(|last| last == "verify")
    });

    pod.delete("g");

    pod.expect_file("level", "warn");
    pod.remove("hold-verify");
    pod.expect_undone("g");
}
