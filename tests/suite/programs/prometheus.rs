//! The recipe `prometheus`, against Prometheus and promtool.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::pod_with_recipe;
use crate::support::{
    Folder, Program, TestPod, eventually, eventually_eq, finish, free_port, get, repository,
};

const FAST: &str = "global: {evaluation_interval: 100ms}\n";

/// The sidecar sees no process, as in a pod without shareProcessNamespace.
fn start_prepared(rule_files: &str, verify_timeout: &str) -> (TestPod, Program, u16) {
    let port = free_port();
    let mut pod = pod_with_recipe(&format!(
        "recipe: prometheus
with: {{port: {port}, folder: FOLDER/rules, selector: 'team in (a, b)'}}
process: {{name: '^unseen$', optional: true}}
verify: {{run: verify_rules, timeout: {verify_timeout}}}"
    ));
    let root = pod.root().display();
    pod.write(
        "prometheus.yml",
        format!("{FAST}rule_files: ['{root}/{rule_files}']"),
    );
    let prometheus = start_prometheus(
        &pod,
        port,
        &["--config.file=prometheus.yml", "--web.enable-lifecycle"],
    );
    pod.start_sidecar();
    (pod, prometheus, port)
}

/// No drift check comes by the clock, so only the update of a copy can cause one.
fn unprepared_pod() -> TestPod {
    pod_with_recipe(
        "recipe: prometheus
with: {folder: FOLDER/rules, selector: team=a}
process: {name: '^prometheus$', cmdline: FOLDER, optional: true}
drift: {every: 1000h, action: repair}",
    )
}

fn start_prometheus(pod: &TestPod, port: u16, flags: &[&str]) -> Program {
    let mut command = pod.command("prometheus");
    command.arg("--storage.tsdb.path").arg(pod.path("data"));
    command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
    let prometheus = Program::start(command.args(flags));
    prometheus.expect_log("Server is ready");
    prometheus
}

fn loads(prometheus: &Program) -> usize {
    prometheus
        .log()
        .matches("Completed loading of configuration")
        .count()
}

fn create_alert(pod: &TestPod, name: &str, team: &str, expression: &str) {
    let rules = json!({"groups": [{"name": name, "rules": [{"alert": name, "expr": expression}]}]});
    let config_map = json!({
        "metadata": {"name": name, "labels": {"team": team}},
        "data": {"alerts.yaml": rules.to_string()},
    });
    pod.namespace.create("configmaps", config_map);
}

fn firing_alerts(port: u16, prefix: &str) -> Vec<String> {
    let (_status, body) = get(port, &format!("{prefix}/api/v1/alerts")).unwrap();
    let answer: Value = serde_json::from_str(&body).unwrap();
    let alerts = answer["data"]["alerts"].as_array().unwrap();
    let mut names: Vec<String> = alerts
        .iter()
        .map(|alert| alert["labels"]["alertname"].as_str().unwrap().to_owned())
        .collect();
    names.sort();
    names
}

#[test]
fn the_rules_of_labelled_config_maps_fire_until_they_go_and_a_bad_one_is_left_out() {
    let (pod, _prometheus, port) = start_prepared("rules/*", "30s");

    create_alert(&pod, "first", "a", "vector(1)");
    create_alert(&pod, "unselected", "c", "vector(1)");
    create_alert(&pod, "broken", "a", "vector(");
    create_alert(&pod, "second", "b", "vector(1)");
    eventually_eq(|| firing_alerts(port, ""), ["first", "second"]);
    pod.expect_service("Failed", "could not parse expression");

    for name in ["first", "broken", "second"] {
        pod.namespace.delete("configmap", name);
    }
    eventually_eq(|| firing_alerts(port, ""), [""; 0]);
    pod.expect_service("Ready", "");
}

#[test]
fn an_unseen_prometheus_that_does_not_read_the_folder_is_reported() {
    let (pod, _prometheus, _port) = start_prepared("elsewhere/*", "10s");

    create_alert(&pod, "first", "a", "vector(1)");

    pod.expect_service("Failed", "to its `rule_files`");
}

#[test]
fn a_prometheus_with_no_lifecycle_flag_and_no_rule_files_changes_only_while_there_are_rules() {
    let mut pod = unprepared_pod();
    let port = free_port();
    pod.write("etc/own.yml", FAST);
    let flags = [
        "--config.file",
        "etc/own.yml",
        "--web.external-url=http://example.com/prom/",
    ];
    let prometheus = start_prometheus(&pod, port, &flags);
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    assert_eq!(pod.read("etc/own.yml"), FAST);
    assert_eq!(loads(&prometheus), 1);

    create_alert(&pod, "first", "a", "vector(1)");
    eventually_eq(|| firing_alerts(port, "/prom"), ["first"]);

    pod.namespace.delete("configmap", "first");
    eventually_eq(|| firing_alerts(port, "/prom"), [""; 0]);
    assert_eq!(pod.read("etc/own.yml"), FAST);

    pod.write("etc/own.yml", format!("{FAST}no_such_key: 1\n"));
    create_alert(&pod, "second", "a", "vector(1)");
    pod.expect_service("Failed", "Prometheus has not reloaded");
}

#[test]
fn prometheus_starts_with_the_rules_and_keeps_them_when_its_read_only_config_is_updated() {
    let mut pod = unprepared_pod();
    let port = free_port();
    pod.write(
        "base/prometheus.yml",
        format!("{FAST}rule_files:\n- none.yml\n"),
    );
    create_alert(&pod, "first", "a", "vector(1)");
    let mut sidecar = pod.sidecar_command("run");
    sidecar.arg(format!("--copy=base={}", pod.path("etc").display()));
    pod.launch(&mut sidecar);
    pod.sidecar().expect_log(" ready\n");
    let prometheus = start_prometheus(&pod, port, &["--config.file=etc/prometheus.yml"]);
    eventually_eq(|| firing_alerts(port, ""), ["first"]);
    pod.expect_service("Ready", "");

    let own =
        json!({"groups": [{"name": "own", "rules": [{"alert": "own", "expr": "vector(1)"}]}]});
    pod.write("base/own.yml", own.to_string());
    pod.write(
        "base/prometheus.yml",
        format!("{FAST}rule_files: [own.yml]\n"),
    );
    eventually("the update, with our entry", || {
        let config = pod.read("etc/prometheus.yml");
        pod.has("etc/own.yml") && config.contains("own.yml") && config.contains("rules/?*")
    });
    prometheus.signal(Signal::HUP);
    eventually_eq(|| firing_alerts(port, ""), ["first", "own"]);
}

#[test]
fn the_folder_joins_rule_files_however_that_is_written_and_leaves_no_trace() {
    let table = [
        "",
        "{}",
        "# a comment\n---\nglobal:\n  scrape_interval: 1m",
        "rule_files:\n- x*\nglobal: {}\n",
        "rule_files: # mine\n\n    # first\n    - x*\n",
        "  global: {}\n  rule_files:\n  - x*\n",
        "rule_files:\n  # - x*\nglobal: {}\n",
        "global: {}\r\nrule_files:\r\n- x*\r\n",
        "rule_files:",
        "rule_files: null\n",
        "rule_files: []\n",
        "'rule_files':\n  [x*,\n   y*]\n",
        "{\n  \"global\": {},\n  \"rule_files\": [\"x*\"]\n}",
        "{\"global\":{}}",
    ];
    let folder = Folder::new();
    folder.write("rules/ours", "groups: []");
    let run = |script: &str| {
        let mut shell = folder.command("sh");
        shell.args(["-ec", &format!(". \"$0\"; {script}")]);
        shell.arg(repository("config/functions/prometheus-config.sh"));
        finish(shell.env("RULES", folder.path("rules")), "")
    };
    for config in table {
        folder.write("own.yml", config);
        let checked = run("with_entry own.yml >new.yml; promtool check config new.yml").ok();
        assert!(
            checked.contains("1 rule files found"),
            "{config:?}: {checked}"
        );
        assert_eq!(run("without_entry new.yml").ok(), config);
    }

    folder.write("own.yml", "rule_files: *elsewhere\n");
    run("with_entry own.yml").failed();
}
