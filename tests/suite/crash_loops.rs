//! Real apps that a change crashes, and apps that start while a refused value is in their file.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Program, TestPod, config_map, eventually, eventually_eq, free_port, generic, get,
};

/// It loads its file at its start and at a HUP, and exits when told to by the file `crash`, if it has loaded `fatal`.
/// It does not start while the file `hold-start` exists.
const SERVER: &str = r#"#!/bin/bash
load() { value=$(cat conf); echo "$value" >> loaded; }
trap load HUP
while [ -e hold-start ]; do sleep 0.02; done
load
until [[ $value = *fatal* && -e crash ]]; do sleep 0.02; done
exit 7
"#;

const SERVICE: &str = "
service: app
process: {cmdline: '^/bin/bash ./NAME$'}
parameters: {level: {type: string, default: warn}}
files: [{path: conf, template: '{{ parameters.level }}'}]
reload: {signal: HUP}";

fn pod_with_server(config: &str) -> TestPod {
    let pod = TestPod::new("");
    pod.script(&pod.namespace.name, SERVER);
    pod.write("config.yaml", config.replace("NAME", &pod.namespace.name));
    pod
}

fn start_server(pod: &TestPod) -> Program {
    let server = Program::start(&mut pod.command(&format!("./{}", pod.namespace.name)));
    eventually_eq(|| pod.report()["services"][0]["pid"].clone(), server.pid());
    server
}

#[track_caller]
fn expect_loaded(pod: &TestPod, value: &str) {
    eventually_eq(|| pod.lines("loaded").pop().unwrap_or_default(), value);
}

/// Lets the server crash, and starts it again, as a supervisor does, until it is no longer given `fatal`.
fn crash_until_rolled_back(pod: &TestPod, mut server: Program) -> Program {
    // On a slow machine the exits are not quick, and it then takes three.
    for _ in 0..3 {
        pod.write("crash", "");
        assert_eq!(server.wait().code(), Some(7));
        pod.remove("crash");
        expect_exit_to_be_seen(pod);
        pod.remove("loaded");
        server = start_server(pod);
        eventually("the server to load its file", || {
            !pod.read("loaded").is_empty()
        });
        if !pod.read("loaded").contains("fatal") {
            return server;
        }
    }
    panic!("the app still starts with {}", pod.read("conf"));
}

fn expect_exit_to_be_seen(pod: &TestPod) {
    eventually("the exit to be seen", || {
        pod.report()["services"][0]["pid"].is_null()
    });
    pod.catch_up();
}

#[test]
fn a_value_in_a_template_or_a_key_that_crashes_the_app_is_rolled_back_also_after_a_restart() {
    let edited_key = "
service: app
process: {cmdline: '^/bin/bash ./NAME$'}
parameters: {level: {type: string, edit: {path: conf, format: kv, key: level}}}
reload: {signal: HUP}";
    for (config, own_value) in [(SERVICE, "warn"), (edited_key, "level = warn")] {
        let mut pod = pod_with_server(config);
        pod.write("conf", own_value);
        pod.start_sidecar();
        let server = start_server(&pod);
        pod.apply(generic("g").set("level", "fatal"));
        pod.expect_state("g", "Applied");
        pod.kill_sidecar();
        pod.start_sidecar();

        let _server = crash_until_rolled_back(&pod, server);

        expect_loaded(&pod, own_value);
        let message = pod.expect_state("g", "Failed");
        assert!(message.contains("since the app exited"), "{message}");
        assert_eq!(pod.entry("g")["reason"], "AppCrashed");
        pod.kill_sidecar();
        pod.start_sidecar();
        pod.catch_up();
        assert_eq!(pod.read("conf"), own_value);
    }
}

#[test]
fn a_version_of_a_source_that_crashes_the_app_is_rolled_back() {
    let mut pod = pod_with_server(
        "service: app
process: {cmdline: '^/bin/bash ./NAME$'}
sources: {s: {kind: ConfigMap, name: s}}
parameters: {trace: {enable: 'true', disable: 'true'}}
files: [{path: conf, template: '{{ sources.s.data.level }}'}]
reload: {signal: HUP}",
    );
    pod.apply(config_map("s", json!({"level": "first"})));
    pod.start_sidecar();
    let server = start_server(&pod);
    expect_loaded(&pod, "first");
    pod.apply(config_map("s", json!({"level": "fatal"})));
    expect_loaded(&pod, "fatal");

    let _server = crash_until_rolled_back(&pod, server);
    pod.kill_sidecar();
    pod.start_sidecar();

    pod.catch_up();
    pod.expect_service("Failed", "the latest version of the source s: rolled back");
    assert_eq!(pod.read("conf"), "first");
    pod.apply(config_map("s", json!({"level": "third"})));
    expect_loaded(&pod, "third");
}

#[test]
fn under_exec_a_child_that_dies_at_once_gets_its_own_env_and_the_report_has_its_status() {
    let mut pod = TestPod::new(
        "service: app
parameters: {level: {type: string, default: warn}}
env: {LEVEL: '{{ parameters.level }}'}",
    );
    pod.apply(generic("g").set("level", "fatal"));
    let child = r#"echo "$LEVEL" >> loaded; [ "$LEVEL" != fatal ] || exit 7; exec sleep 600"#;

    let mut command = pod.sidecar_command("exec");
    pod.sidecar =
        Some(Program::start(command.args(["--", "sh", "-c", child])).stopped_by(Signal::TERM));

    let message = pod.expect_state("g", "Failed");
    assert!(message.contains("(exit status: 7)"), "{message}");
    expect_loaded(&pod, "warn");
}

/// A new pod whose nginx passes `check` with a port that is taken, and is started until it comes up. `ROOT` stands
/// for the pod's folder.
fn nginx_that_could_not_bind(cmdline: &str, verify_timeout: &str) -> (TestPod, Program) {
    let mut pod = TestPod::new("");
    let own_port = free_port();
    let root = pod.root().display();
    let cmdline = cmdline.replace("ROOT", &root.to_string());
    let config = format!(
        "service: app
process: {{name: '^nginx$', cmdline: '{cmdline}'}}
parameters: {{port: {{type: integer, default: {own_port}}}}}
files: [{{path: site.conf, template: 'server {{ listen 127.0.0.1:{{{{ parameters.port }}}}; return 200 up; }}'}}]
check: [nginx, -e, stderr, -p, '{root}', -c, nginx.conf, -t]
reload: {{signal: HUP}}
verify: {{run: 'grep -q :{own_port} site.conf', timeout: {verify_timeout}}}"
    );
    pod.write("config.yaml", config);
    pod.configure_nginx("access_log off; include site.conf;");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    pod.apply(generic("g").set("port", taken.local_addr().unwrap().port()));
    pod.start_sidecar();

    let mut failed_starts = 0;
    let nginx = loop {
        let mut nginx = pod.start_nginx();
        eventually("nginx to answer or to exit", || {
            get(own_port, "/").is_ok() || !nginx.is_running()
        });
        if nginx.is_running() {
            break nginx;
        }
        assert!(nginx.log().contains("Address already in use"));
        failed_starts += 1;
        assert!(failed_starts < 10, "it still starts with the value");
    };
    (pod, nginx)
}

#[test]
fn nginx_that_passes_its_check_and_cannot_bind_starts_with_its_own_values_on_a_new_pod() {
    let (pod, _nginx) = nginx_that_could_not_bind("master process .*ROOT", "100ms");

    pod.expect_state("g", "Failed");
    pod.sidecar()
        .expect_log("the app failed to come up 2 times");
}

#[test]
fn nginx_that_is_seen_before_it_fails_to_bind_does_not_wait_for_the_end_of_verify() {
    let (pod, _nginx) = nginx_that_could_not_bind("nginx.conf -p ROOT", "10m");

    pod.sidecar().expect_log("rolled back, since the app");
}

/// The server starts while `check` is busy with a value that it will refuse.
fn pod_whose_server_read_a_refused_value(config: &str) -> (TestPod, Program) {
    let mut pod = pod_with_server(&format!(
        "{config}\ncheck: ./act check && ! grep refused conf"
    ));
    pod.start_sidecar();
    pod.write("hold-check", "");
    pod.take_ran();
    pod.apply(generic("g").set("level", "refused"));
    pod.await_ran(["check"]);

    let server = Program::start(&mut pod.command(&format!("./{}", pod.namespace.name)));
    expect_loaded(&pod, "refused");
    (pod, server)
}

#[test]
fn an_app_that_read_a_refused_value_is_reloaded_also_after_the_sidecar_was_killed() {
    for is_killed in [false, true] {
        let (mut pod, _server) = pod_whose_server_read_a_refused_value(SERVICE);
        if is_killed {
            pod.kill_sidecar();
        }

        pod.remove("hold-check");
        if is_killed {
            pod.start_sidecar();
        }

        pod.expect_state("g", "Failed");
        expect_loaded(&pod, "warn");
    }
}

#[test]
fn an_app_that_was_found_before_it_read_a_refused_value_is_reloaded() {
    let mut pod = pod_with_server(&format!(
        "{SERVICE}\ncheck: ./act check && ! grep refused conf"
    ));
    pod.start_sidecar();
    pod.write("hold-start", "");
    let _server = start_server(&pod);
    // The `check` that is held must be the Generic's, and not one for the new process.
    pod.catch_up();
    pod.write("hold-check", "");
    pod.take_ran();
    pod.apply(generic("g").set("level", "refused"));
    pod.await_ran(["check"]);
    pod.remove("hold-start");
    expect_loaded(&pod, "refused");

    pod.remove("hold-check");

    expect_loaded(&pod, "warn");
}

#[test]
fn with_no_reload_a_refused_value_is_not_undone_until_the_app_restarts() {
    let config = SERVICE.replace("reload: {signal: HUP}", "");
    let (pod, server) = pod_whose_server_read_a_refused_value(&config);
    pod.remove("hold-check");
    pod.expect_service("Failed", "restart the app");

    pod.delete("g");
    eventually("the undo to be refused", || {
        pod.entry("g")["reason"] == "RestartNeeded"
    });

    drop(server);
    let _server = start_server(&pod);
    pod.expect_undone("g");
    expect_loaded(&pod, "warn");
}
