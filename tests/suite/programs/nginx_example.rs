//! examples/nginx: its config, its nginx.conf and the command of its container, together.

use std::fs;

use serde_json::Value;

use super::{adapt, pod_with};
use crate::support::{
    Program, TestPod, eventually, eventually_eq, finish, free_port, generic, get, repository,
};

struct Example {
    pod: TestPod,
    nginx: Program,
    port: u16,
}

impl Example {
    fn start() -> Self {
        let port = free_port();
        let config_edits = [
            ("/run/configurator", "FOLDER/run"),
            ("'master process'", "'master process .*FOLDER'"),
        ];
        let mut pod = pod_with("examples/nginx/config.yaml", &config_edits);
        let conf_edits = [
            ("/run/configurator", "FOLDER/run"),
            ("/tmp/", "FOLDER/"),
            ("listen 8080", &format!("listen 127.0.0.1:{port}")),
        ];
        let conf = adapt(&pod, "examples/nginx/nginx.conf", &conf_edits);
        pod.write("nginx.conf", conf);
        pod.start_sidecar();

        // Debian's nginx is built with the debug log, so it stands in for the image's `nginx-debug`.
        let link = r#"ln -s "$(command -v nginx)" nginx-debug"#;
        finish(pod.command("sh").args(["-c", link]), "").ok();
        let words = container_command();
        assert_eq!(words[0], "nginx-debug");
        let mut command = pod.command("./nginx-debug");
        command
            .args(&words[1..])
            .arg("-c")
            .arg(pod.path("nginx.conf"));
        let nginx = Program::start(&mut command);

        let example = Self { pod, nginx, port };
        example.expect_answer(200, "Hello\n");
        example
    }

    #[track_caller]
    fn expect_answer(&self, status: u16, body: &str) {
        eventually_eq(|| get(self.port, "/").ok(), Some((status, body.to_owned())));
    }

    fn refusals_in(&self, requests: usize) -> usize {
        let statuses = (0..requests).map(|_| get(self.port, "/").unwrap().0);
        statuses.filter(|&status| status == 429).count()
    }
}

fn container_command() -> Vec<String> {
    let manifest = fs::read_to_string(repository("examples/nginx/deployment.yaml")).unwrap();
    let deployment: Value = serde_saphyr::from_str(&manifest).unwrap();
    let command = &deployment["spec"]["template"]["spec"]["containers"][0]["command"];
    serde_json::from_value(command.clone()).unwrap()
}

#[test]
fn the_rate_limit_refuses_requests_until_it_is_undone() {
    let example = Example::start();
    assert_eq!(example.refusals_in(50), 0);

    let limit = generic("limit").service("nginx").set("rate_limit", 1);
    example.pod.apply(limit);
    example.pod.expect_state("limit", "Applied");
    eventually("most requests to be refused", || {
        example.refusals_in(50) > 40
    });

    example.pod.delete("limit");
    eventually_eq(|| example.refusals_in(50), 0);
}

#[test]
fn the_debug_log_is_turned_on_in_nginx_debug() {
    let example = Example::start();
    assert!(!example.nginx.log().contains("[debug]"));

    let debug = generic("debug").service("nginx").set("log_level", "debug");
    example.pod.apply(debug);
    example.pod.expect_state("debug", "Applied");

    example.expect_answer(200, "Hello\n");
    example.nginx.expect_log("[debug]");
}

#[test]
fn the_maintenance_page_comes_and_goes() {
    let example = Example::start();
    let edits = [
        (", namespace: example-nginx", ""),
        ("app: nginx", "app: web"),
    ];
    let maintenance = adapt(&example.pod, "examples/nginx/maintenance.yaml", &edits);

    example.pod.apply(maintenance);
    example.expect_answer(503, "Back soon\n");

    example.pod.delete("maintenance");
    example.expect_answer(200, "Hello\n");
}
