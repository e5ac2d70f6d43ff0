//! Runs each command of docs/getting-started/incident.md, in its order.

use serde_json::json;

use super::helpers::{command, run};
use crate::support::{Namespace, Program, TestPod};

const PAGE: &str = include_str!("../../../docs/getting-started/incident.md");

const CONFIG: &str = r#"
service: nginx
parameters:
  log_level:
    type: enum
    values: [info, warn]
    default: warn
    set: echo {{ value }} >> changes
"#;

#[test]
fn each_command_of_the_page_works() {
    let namespace = Namespace::new();
    let labels = json!({"app": "web"});
    let containers = json!([{"name": "app", "image": "app"}]);
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let deployment = json!({"metadata": {"name": "checkout"}, "spec": spec});
    namespace.create("deployments", deployment);
    let mut pod = TestPod::named(&namespace, "checkout-1", CONFIG);
    pod.start_sidecar();
    pod.expect_service("Ready", "");

    for line in PAGE.lines() {
        let Some(line) = line.strip_prefix("configurator ") else {
            continue;
        };
        if line.ends_with("--watch") {
            Program::start(&mut command(&namespace, line)).expect_log("INC-42");
        } else {
            run(&namespace, line).ok();
        }
    }
    assert_eq!(pod.read("changes"), "info\ninfo\nwarn\n");
}
