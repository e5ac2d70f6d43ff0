//! The configs in config/ and examples/, each against its real program.

mod app_as_pid_1;
mod envoy;
mod haproxy;
mod haproxy_shapes;
mod jvm;
mod logback;
mod mysql;
mod mysql_login;
mod mysql_server;
mod nginx;
mod nginx_example;
mod nginx_shapes;
mod offer;
mod pgbouncer;
mod postgresql;
mod postgresql_shapes;
mod prometheus;
mod redis;
mod redis_shapes;
mod s6;
mod spring;
mod sweep;
mod zap;

use std::fs;

use crate::support::{NOBODY, TestPod, repository, unprivileged};

/// A pod with a config that names a recipe, and no sidecar yet. `FOLDER` stands for the pod's folder.
fn pod_with_recipe(config: &str) -> TestPod {
    let pod = TestPod::new("");
    let config = config.replace("FOLDER", pod.root().to_str().unwrap());
    pod.write("config.yaml", config);
    pod
}

/// A pod with a shipped config, and no sidecar yet. See [`adapt`] for the edits.
fn pod_with(config: &str, edits: &[(&str, &str)]) -> TestPod {
    let pod = TestPod::new("");
    pod.write("config.yaml", adapt(&pod, config, edits));
    pod
}

/// A shipped file, edited to keep its paths and ports apart from other tests. `FOLDER` stands for the pod's folder.
fn adapt(pod: &TestPod, file: &str, edits: &[(&str, &str)]) -> String {
    let mut text = fs::read_to_string(repository(file)).unwrap();
    for (from, to) in edits {
        assert!(text.contains(from), "{file} has no {from}");
        text = text.replace(from, to);
    }
    text.replace("FOLDER", pod.root().to_str().unwrap())
}
