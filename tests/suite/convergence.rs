//! Inputs that arrive in an unlucky order, and apps that are slow or unwell: an old pod must end
//! where a new one would start.

use serde_json::json;

use crate::support::{
    Program, TestPod, config_map, eventually, eventually_eq, finish, free_port, generic, get,
    start_redis,
};

fn count(lines: &[String], wanted: &str) -> usize {
    lines.iter().filter(|line| *line == wanted).count()
}

/// Starts nginx on `port`, answering every request with `status`.
fn start_app(pod: &TestPod, port: u16, status: u16) -> Program {
    pod.configure_nginx(&format!(
        "access_log requests; server {{ listen 127.0.0.1:{port}; return {status}; }}"
    ));
    let nginx = pod.start_nginx();
    eventually("nginx to listen", || get(port, "/").is_ok());
    nginx
}

#[test]
fn files_are_in_place_at_readiness_though_the_app_listens_much_later() {
    let port = free_port();
    let mut pod = TestPod::new(&format!(
        "service: app
sources: {{boards: {{kind: ConfigMap, selector: board=1}}}}
files: [{{path: out, from: boards}}]
reload: {{http: {{url: 'http://127.0.0.1:{port}/reload', method: POST}}}}"
    ));
    pod.apply(config_map("a", json!({"a.json": "1"})));
    pod.launch(pod.sidecar_command("run").arg("-v=2"));

    eventually("readiness", || pod.page("/readyz").0 == 200);
    assert_eq!(pod.read("out/a.json"), "1");
    pod.expect_service("Waiting", "waiting for the app to answer: reload of app");
    assert_eq!(pod.report()["services"][0]["reason"], "WaitingForApp");

    pod.apply(config_map("b", json!({"b.json": "2"})));
    let tries = || pod.sidecar().log().matches("reload of app: POST").count();
    eventually("more tries than a refused reload gets", || tries() > 7);
    assert_eq!([pod.read("out/a.json"), pod.read("out/b.json")], ["1", "2"]);

    let _app = start_app(&pod, port, 200);
    pod.expect_service("Ready", "");
    // nginx logs a request after its answer, and before its one worker takes the next.
    get(port, "/").unwrap();
    assert_eq!(pod.read("requests").matches("POST /reload").count(), 1);
}

#[test]
fn a_change_that_waited_for_the_app_is_rolled_back_if_the_app_then_refuses_it() {
    let port = free_port();
    let mut pod = TestPod::new(&format!(
        "service: app
sources: {{map: {{kind: ConfigMap, name: map}}}}
files: [{{path: conf, template: '{{{{ sources.map.data.v }}}}'}}]
reload: {{http: {{url: 'http://127.0.0.1:{port}/reload'}}}}
verify: {{run: '! grep bad conf', timeout: 2s}}"
    ));
    pod.apply(config_map("map", json!({"v": "good"})));
    let mut app = start_app(&pod, port, 200);
    pod.start_sidecar();
    app.terminate();

    pod.apply(config_map("map", json!({"v": "bad"})));
    pod.expect_service("Waiting", "waiting for the app to answer");
    assert_eq!(pod.read("conf"), "bad");

    let _app = start_app(&pod, port, 200);
    pod.expect_service("Failed", "(given up)");
    assert_eq!(pod.read("conf"), "good");
}

#[test]
fn a_certificate_and_its_key_from_two_sources_rotate_together() {
    let mut pod = TestPod::new(
        "service: app
sources: {crt: {kind: Secret, name: crt}, key: {kind: Secret, name: key}}
files:
- {path: tls.crt, template: '{{ sources.crt.data.pem }}'}
- {path: tls.key, template: '{{ sources.key.data.pem }}'}
check: nginx -t -e stderr -p $PWD -c nginx.conf
reload: ./act reload",
    );
    let port = free_port();
    pod.configure_nginx(&format!(
        "access_log off; server {{ listen 127.0.0.1:{port} ssl; ssl_certificate tls.crt; ssl_certificate_key tls.key; }}"
    ));
    pod.certificate("old");
    pod.certificate("new");
    let put = |pod: &TestPod, secret: &str, file: &str| {
        let data = json!({"pem": pod.read(file)});
        pod.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret}, "stringData": data}));
    };
    put(&pod, "crt", "old.crt");
    put(&pod, "key", "old.key");
    pod.start_sidecar();
    pod.expect_ran(["reload"]);

    put(&pod, "crt", "new.crt");
    pod.expect_service("Failed", "check of app exited 1");
    put(&pod, "key", "new.key");

    pod.expect_service("Ready", "");
    assert_eq!(
        [pod.read("tls.crt"), pod.read("tls.key")],
        [pod.read("new.crt"), pod.read("new.key")]
    );
    pod.expect_ran(["reload"]);
}

#[test]
fn a_renamed_key_and_the_template_that_follows_it_pass_together() {
    let config = "service: app
sources: {map: {kind: ConfigMap, name: map}}
files: [{path: conf, template: '{{ sources.map.data.old }}'}]";
    for restarts in [false, true] {
        let mut pod = TestPod::new(config);
        pod.apply(config_map("map", json!({"old": "1"})));
        pod.start_sidecar();
        pod.namespace
            .patch("configmaps/map", json!({"data": {"old": null, "new": "2"}}));
        pod.expect_service("Failed", "conf cannot be rendered");
        if restarts {
            pod.kill_sidecar();
            pod.start_sidecar();
        }

        pod.write("config.yaml", config.replace("data.old", "data.new"));

        pod.expect_file("conf", "2");
        pod.expect_service("Ready", "");
    }
}

#[test]
fn a_generic_is_applied_when_the_value_or_the_label_that_it_needs_arrives() {
    let pod = TestPod::start(
        "service: app
parameters: {sample: {default: false}, zonal: {default: false}, collector.*: {type: string}}
files:
- {path: tracing, template: '{{ parameters.collector.main if parameters.sample else \"off\" }}'}
- {path: zone, template: '{{ pod.labels.zone if parameters.zonal else \"any\" }}'}",
    );
    pod.apply(generic("sample").set("sample", true));
    pod.apply(generic("zonal").set("zonal", true));
    pod.expect_state("sample", "Rejected");
    pod.expect_state("zonal", "Rejected");
    assert_eq!(pod.entry("zonal")["reason"], "RenderFailed");

    pod.apply(generic("collector").set("collector.main", "otel:4317"));
    pod.expect_state("sample", "Applied");
    pod.set_metadata(json!({"labels": {"zone": "a"}}));
    pod.expect_state("zonal", "Applied");
    assert_eq!([pod.read("tracing"), pod.read("zone")], ["otel:4317", "a"]);

    // What it needs can also go again.
    pod.delete("collector");
    pod.expect_undone("collector");
    pod.expect_state("sample", "Rejected");
    assert_eq!([pod.read("tracing"), pod.read("zone")], ["off", "a"]);
}

#[test]
fn a_parameter_is_undone_when_an_edit_drops_it_with_the_source_of_its_undo() {
    let mut pod = TestPod::new(
        "service: app
sources: {admin: {kind: ConfigMap, name: admin}}
parameters: {trace: {enable: ./act enable, disable: './act disable {{ sources.admin.data.token }}'}}",
    );
    pod.apply(config_map("admin", json!({"token": "t1"})));
    pod.start_sidecar();
    pod.apply(generic("g").set("trace", true));
    pod.expect_ran(["enable"]);

    pod.write(
        "config.yaml",
        "service: app\nfiles: [{path: conf, template: new}]",
    );

    pod.expect_ran(["disable t1"]);
    pod.expect_service("Ready", "");
    assert_eq!(pod.read("conf"), "new");
}

#[test]
fn after_a_crash_loop_the_process_that_stays_up_gets_its_drain() {
    let mut pod = TestPod::new("");
    let marker = format!(
        "601.{}",
        pod.namespace
            .name
            .replace(|c: char| !c.is_ascii_digit(), "")
    );
    pod.write(
        "config.yaml",
        format!(
            "service: app
process: {{cmdline: '^sleep {marker}$'}}
parameters: {{drain: {{enable: './act drain {{{{ process.pid }}}}', disable: 'true'}}}}"
        ),
    );
    pod.start_sidecar();
    pod.apply(generic("g").set("drain", true));
    let start_app = || {
        let app = Program::start(pod.command("sleep").arg(&marker));
        eventually_eq(|| pod.report()["services"][0]["pid"].clone(), app.pid());
        app
    };
    let mut messages = String::new();
    for _ in 0..14 {
        let app = start_app();
        eventually("the drain, or that it is kept out", || {
            let entry = pod.entry("g").to_string();
            messages += &entry;
            pod.ran().contains(&format!("drain {}", app.pid())) || entry.contains("rolled back")
        });
    }
    assert!(messages.contains("CrashAfterReapply"), "{messages}");
    assert!(messages.contains("the change was not the cause"));

    let healthy = start_app();

    pod.expect_state("g", "Applied");
    assert_eq!(pod.ran().last(), Some(&format!("drain {}", healthy.pid())));
}

#[test]
fn one_bad_generic_among_a_hundred_costs_few_reloads_and_holds_no_undo() {
    let mut pod = TestPod::start(
        "service: app
parameters: {rule.*: {type: string}, trace: {enable: ./act enable, disable: ./act disable, reload: false}}
files: [{path: rules, template: '{{ parameters.rule }}'}]
check: ./act check && ! grep -q bad rules
reload: ./act reload
---
service: witness
parameters: {seen: {enable: touch seen, disable: rm seen}}",
    );
    pod.apply(generic("trace").set("trace", true));
    pod.expect_state("trace", "Applied");
    pod.kill_sidecar();
    pod.take_ran();
    for number in 0..100 {
        let value = if number == 37 { "bad" } else { "ok" };
        pod.namespace.create(
            "generics",
            generic(&format!("g{number}"))
                .set(&format!("rule.{number}"), value)
                .0,
        );
    }

    // The delete arrives while the first check of the hundred is running.
    pod.write("hold-check", "");
    pod.launch(&mut pod.sidecar_command("run"));
    pod.await_ran(["check"]);
    pod.delete("trace");
    // One watch feeds both services, so whoever has seen this Generic has seen the delete.
    pod.apply(generic("after").service("witness").set("seen", true));
    eventually("the delete to be seen", || pod.has("seen"));
    pod.remove("hold-check");

    pod.expect_state("g37", "Failed");
    pod.expect_state("g99", "Applied");
    pod.expect_undone("trace");
    let ran = pod.ran();
    assert_eq!(count(&ran, "reload"), 1, "{ran:?}");
    let position = |wanted: &str| ran.iter().position(|line| line == wanted).unwrap();
    assert!(position("disable") < position("reload"), "{ran:?}");
    assert_eq!(
        pod.report()["services"][0]["inEffect"]
            .as_array()
            .unwrap()
            .len(),
        99
    );
}

#[test]
fn a_check_that_fails_once_during_an_undo_takes_no_other_generic_out() {
    let pod = TestPod::start(
        "service: app
parameters: {level: {type: string, default: warn}, drain: {enable: ./act enable, disable: ./act disable, reload: false}}
files: [{path: conf, template: '{{ parameters.level }}'}]
check: '! rm fail-once'
reload: 'true'",
    );
    pod.apply(generic("level").set("level", "debug"));
    pod.apply(generic("drain").set("drain", true));
    pod.expect_ran(["enable"]);

    pod.write("fail-once", "");
    pod.delete("level");

    pod.expect_undone("level");
    pod.expect_ran([]);
    assert!(!pod.has("fail-once"));
}

#[test]
fn a_change_with_two_reloads_is_applied_once_the_second_can_be_delivered() {
    let port = free_port();
    let pod = TestPod::start(&format!(
        "service: app
parameters:
  a: {{enable: 'true', disable: 'true', reload: 'true'}}
  b: {{enable: 'true', disable: 'true'}}
reload: {{http: {{url: 'http://127.0.0.1:{port}/'}}}}"
    ));
    pod.apply(generic("g").set("a", true).set("b", true));
    pod.expect_state("g", "Failed");
    pod.expect_service("Waiting", "waiting for the app to answer");

    let _app = start_app(&pod, port, 200);

    pod.expect_state("g", "Applied");
}

#[test]
fn a_successor_with_a_value_of_its_own_is_left_alone() {
    let port = free_port().to_string();
    let mut pod = TestPod::new(&format!(
        r"service: app
process: {{name: '^redis-server$', cmdline: ':{port}'}}
parameters:
  samples:
    type: integer
    get: {{run: redis-cli -e -p {port} config get maxmemory-samples, match: '\n(\d+)'}}
    set: redis-cli -e -p {port} config set maxmemory-samples {{{{ value }}}}"
    ));
    let first = start_redis(&pod, &["--port", &port, "--maxmemory-samples", "5"]);
    pod.start_sidecar();
    pod.apply(generic("g").set("samples", 20));
    pod.expect_state("g", "Applied");

    drop(first);
    pod.delete("g");
    eventually("the undo to wait", || {
        pod.entry("g")["message"] == "to be undone: waiting for the process"
    });
    let _successor = start_redis(&pod, &["--port", &port, "--maxmemory-samples", "9"]);

    pod.expect_undone("g");
    let mut ask = pod.command("redis-cli");
    let answer = finish(
        ask.args(["-p", &port, "config", "get", "maxmemory-samples"]),
        "",
    )
    .ok();
    assert_eq!(answer, "maxmemory-samples\n9\n");
}

#[test]
fn a_parameter_that_only_env_reads_has_an_effect_or_is_not_called_applied() {
    let config = "service: app\nenv: {MODE: '{{ parameters.mode }}'}\nparameters: {mode: {type: string, default: a}}";
    let pod = TestPod::start(&format!("{config}\nreload: ./act reload $MODE"));
    pod.apply(generic("g").set("mode", "b"));
    pod.expect_ran(["reload b"]);
    pod.expect_state("g", "Applied");
    pod.delete("g");
    pod.expect_ran(["reload a"]);

    let pod = TestPod::start(&format!("{config}\ncheck: 'true'"));
    pod.apply(generic("g").set("mode", "b"));
    eventually_eq(|| pod.entry("g")["reason"].clone(), "NoEffect");
    assert!(
        pod.expect_state("g", "Waiting")
            .starts_with("mode has no effect: only env reads it")
    );
}

#[test]
fn a_service_that_feeds_its_own_source_backs_off_and_says_so() {
    let mut pod = TestPod::new(
        "service: app\nsources: {conf: {path: conf}}\nreload: date +%N > conf/stamp; ./act reload",
    );
    pod.write("conf/app.conf", "1");
    pod.start_sidecar();

    pod.write("conf/app.conf", "2");

    // The service is Ready for a moment after each backoff, so all is read from one report.
    let mut service = json!(null);
    eventually("the feedback loop to be reported", || {
        service = pod.report()["services"][0].clone();
        service["state"] == "Failed"
    });
    assert_eq!(service["reason"], "FeedbackLoop");
    let message = service["message"].to_string();
    assert!(
        message.contains("each change writes into the path source that caused it"),
        "{message}"
    );
    assert!(pod.ran().len() < 20, "{:?}", pod.ran());
}

#[test]
fn a_template_over_a_limit_is_blamed_and_not_its_source() {
    let mut pod = TestPod::new(
        "service: app
sources: {map: {kind: ConfigMap, name: map}}
files: [{path: conf, template: '{{ sources.map.data.v * 99000000 }}'}]",
    );
    pod.apply(config_map("map", json!({"v": "x"})));
    pod.launch(&mut pod.sidecar_command("run"));
    pod.expect_service("Failed", "limit");
    let message = pod.report()["services"][0]["message"].to_string();
    assert!(
        message.starts_with("\"conf cannot be rendered"),
        "{message}"
    );
}

#[test]
fn the_first_change_is_rolled_back_with_the_source_that_came_with_it() {
    let mut pod = TestPod::new(
        "service: app
sources: {login: {path: password}}
parameters:
  trace:
    enable: touch trace; ./act enable
    disable: rm -f trace; ./act disable-{{ sources.login.data.password }}
reload: ./act reload-{{ sources.login.data.password }}
verify: {run: test ! -e trace, timeout: 1s}",
    );
    pod.write("password", "secret");
    pod.apply(generic("g").set("trace", true));

    pod.start_sidecar();

    pod.expect_state("g", "Failed");
    let rolled_back = ["enable", "reload-secret", "disable-secret", "reload-secret"];
    assert_eq!(pod.ran()[..4], rolled_back);
}
