//! `reapply`, in a fleet where one pod still has the last release's sidecar.

use serde_json::json;

use super::helpers::{assert_contains, assert_row, run};
use crate::support::{Namespace, TestPod};

const CONFIG: &str = r#"
service: web
parameters:
  level: {type: enum, values: [debug, warn], default: warn, set: './act set {{ value }}', reload: false}
  workers: {type: integer, default: 2}
files:
  - {path: conf, template: 'workers {{ parameters.workers }}'}
reload: ./act reload
"#;

#[test]
fn reapply_runs_the_actions_again_also_on_the_last_release() {
    let namespace = Namespace::new();
    let only_reports_drift = format!("{CONFIG}drift: {{every: 1h, action: report}}");
    let mut pod = TestPod::named(&namespace, "web-0", &only_reports_drift);
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    run(&namespace, "set web level=debug workers=8 --all --name g").ok();
    pod.take_ran();

    pod.write("conf", "changed by hand");
    assert_contains(&run(&namespace, "reapply g").ok(), "Reapplied on 1 pod");
    assert_eq!(pod.take_ran(), ["set debug", "reload"]);
    assert_eq!(pod.read("conf").trim(), "workers 8");
    assert_eq!(namespace.get("generics/g")["metadata"]["generation"], 1);

    pod.write("fail-set", "");
    assert_contains(
        &run(&namespace, "reapply g").failed(),
        "Failed on 1 of 1 pod; web-0",
    );
    pod.remove("fail-set");
    run(&namespace, "reapply g").ok();

    let mut old = TestPod::named(&namespace, "web-1", CONFIG);
    old.start_released_sidecar();
    old.expect_state("g", "Applied");
    old.take_ran();
    assert_contains(&run(&namespace, "reapply g").ok(), "Reapplied on 2 pods");
    assert_eq!(old.take_ran(), ["set debug", "reload"]);

    pod.set_metadata(json!({"annotations": {"rtcfg.dvext.io/mode": "paused"}}));
    pod.expect_service("Paused", "");
    assert_contains(
        &run(&namespace, "reapply g --timeout 100ms").failed(),
        "is set to paused",
    );
    old.expect_ran(["set debug", "reload"]);
    assert_row(
        &run(&namespace, "status").ok(),
        "g web level=debug,workers=8 all 2/2 Applied",
    );
    assert_contains(&run(&namespace, "reapply h").failed(), "no Generic \"h\"");
}
