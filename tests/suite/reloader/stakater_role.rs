//! With the role of Reloader's chart, which has no `watch` on workloads and no `patch` on Jobs and CronJobs.

use serde_json::{Value, json};

use super::{
    fixture::*,
    jobs::{job, job_names},
};
use crate::support::{Program, eventually};

const WATCH_ADVICE: &str = "the role has no `watch` on workloads";

fn stakater_rules() -> Value {
    let apps = ["deployments", "daemonsets", "statefulsets"];
    json!([
        {"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["list", "get", "watch"]},
        {"apiGroups": ["apps"], "resources": apps, "verbs": ["list", "get", "update", "patch"]},
        {"apiGroups": ["batch"], "resources": ["cronjobs"], "verbs": ["list", "get"]},
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create", "delete", "list", "get"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create", "patch"]},
    ])
}

#[test]
fn each_change_rolls_once_and_the_advice_is_given_once() {
    let fixture = Fixture::with_web();
    fixture.create(
        "statefulsets",
        workload("set", json!({NAMED: "app"}), pod_using(&[])),
    );
    let reloader = fixture.start_with_rules(stakater_rules(), &[]);
    fixture.expect_adopted(&["web", "statefulsets/set"]);

    for (value, rolls) in [("first", 1), ("2", 2)] {
        // This leaves the reloader's copy behind, as a controller's status updates do.
        fixture.annotate("deployments/web", json!({"note": value}));
        fixture.set("configmaps/app", value);
        fixture.expect_rolls(&[("web", rolls), ("set", rolls)]);
    }

    assert_eq!(marks(&fixture.deployment("web")), marked_for_app());
    assert_eq!(fixture.count_events("web", "ReloadFail"), 0);
    assert_eq!(reloader.log().matches(WATCH_ADVICE).count(), 1);
}

#[test]
fn a_workload_that_came_or_opted_in_since_the_last_list_misses_no_edit() {
    let fixture = Fixture::with_web();
    fixture.deploy("opts-in", json!({}), pod_using(&["configmaps/app"]));
    let _reloader = fixture.start_with_rules(stakater_rules(), &[]);
    fixture.expect_rolls(&[("web", 0)]);

    fixture.deploy("new", json!({AUTO: "true"}), pod_using(&["configmaps/app"]));
    fixture.deploy(
        "unrelated",
        json!({AUTO: "true"}),
        pod_using(&["secrets/db"]),
    );
    fixture.annotate("deployments/opts-in", json!({AUTO: "true"}));
    fixture.annotate("deployments/web", json!({AUTO: "false"}));
    fixture.set("configmaps/app", "2");

    fixture.expect_rolls(&[("new", 1), ("opts-in", 1), ("unrelated", 0), ("web", 0)]);
}

#[test]
fn cronjobs_run_and_jobs_are_recreated_without_a_stored_record() {
    let fixture = Fixture::new();
    let spec = json!({"schedule": "0 0 1 1 *", "jobTemplate": job("report")});
    fixture.create(
        "cronjobs",
        json!({"metadata": {"name": "report"}, "spec": spec}),
    );
    fixture.create("jobs", job("migrate"));

    // The second process sees the same history as the first, and must still give its Job another name.
    for runs in 1..=2 {
        fixture.set("configmaps/app", "1");
        let old_uid = fixture.get("jobs/migrate")["metadata"]["uid"].clone();
        let reloader = fixture.start_with_rules(stakater_rules(), &[]);
        fixture.catch_up();

        fixture.set("configmaps/app", "2");

        fixture.expect_rolls(&[("report", runs), ("migrate", runs)]);
        // The count alone is also right while the backup stands in for the deleted Job.
        eventually("the Job to replace its backup", || {
            let names = job_names(&fixture);
            names.len() == 1 + runs && names[0] == "migrate"
        });
        assert_ne!(fixture.get("jobs/migrate")["metadata"]["uid"], old_uid);
        assert_eq!(reloader.log().matches("may not be patched").count(), 1);
    }
    assert_eq!(fixture.count_events("report", "ReloadFail"), 0);
    assert_eq!(fixture.count_events("migrate", "ReloadFail"), 0);
}

#[test]
fn cluster_wide_an_edit_in_one_namespace_leaves_the_others_followed() {
    let fixtures = [Fixture::with_web(), Fixture::with_web()];
    let name = &fixtures[0].name;
    let kubeconfig = fixtures[0].grant(json!([]));
    let mut rules = stakater_rules();
    let for_namespaces =
        json!({"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]});
    rules.as_array_mut().unwrap().push(for_namespaces);
    fixtures[0].apply(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": name},
        "rules": rules,
    }));
    let role = format!("--clusterrole={name}");
    let account = format!("--serviceaccount={name}:reloader");
    fixtures[0]
        .kubectl(&["create", "clusterrolebinding", name, &role, &account], "")
        .ok();
    fixtures[0].expect_right("list", "configmaps");
    for fixture in &fixtures {
        fixture.set_labels(json!({"team": name}));
    }
    let mut command =
        fixtures[0].cluster_wide_command(&[&format!(r#"--namespace-selector="team={name}""#)]);
    let _reloader = Program::start(command.env("KUBECONFIG", kubeconfig));
    for fixture in &fixtures {
        fixture.expect_adopted(&["web"]);
    }

    for fixture in &fixtures {
        fixture.set("configmaps/app", "2");
        fixture.expect_rolls(&[("web", 1)]);
    }
}

#[test]
fn it_goes_back_to_watching_once_that_is_granted() {
    let fixture = Fixture::with_web();
    let reloader = fixture.start_with_rules(stakater_rules(), &[]);
    reloader.expect_log(WATCH_ADVICE);
    fixture.grant(documented_rules());

    eventually("a watch", || {
        reloader.log().contains("Deployments are now watched")
    });
    fixture.deploy("later", json!({NAMED: "app"}), pod_using(&[]));

    fixture.expect_adopted(&["later"]);
}
