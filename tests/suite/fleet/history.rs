//! Who changed what: the author in `status`, Events, the log and `history`.

use serde_json::{Value, json};

use super::helpers::{assert_contains, command, documented_rules, run};
use crate::support::{
    Namespace, TestPod, eventually, eventually_eq, finish, generic, released_configurator,
};

const DB: &str = r#"
service: db
parameters:
  pool: {type: integer, get: cat pool, set: 'test {{ value }} -lt 1000 && printf {{ value }} > pool'}
drift: {every: 1s, action: report}
"#;

fn db_pod(namespace: &Namespace, name: &str, config: &str) -> TestPod {
    let mut pod = TestPod::named(namespace, name, config);
    pod.write("pool", "10");
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    pod
}

fn json_of(namespace: &Namespace, line: &str) -> Value {
    serde_json::from_str(&run(namespace, &format!("{line} -o json")).ok()).unwrap()
}

/// Each row as `ACTION CHANGE BY REASON PODS`, with a service account's short name.
fn rows(history: &Value) -> Vec<String> {
    let describe = |entry: &Value| {
        let text = |field: &str| entry[field].as_str().unwrap_or("-");
        let by = text("by").rsplit(':').next().unwrap();
        let pods = entry["pods"].as_array().unwrap().len();
        format!(
            "{} {} {by} {} {pods}",
            text("action"),
            text("change"),
            text("reason")
        )
    };
    history["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn history_tells_an_incident_from_events_alone_and_from_reports_alone() {
    let namespace = Namespace::new();
    let mut pods = ["db-0", "db-1"].map(|name| db_pod(&namespace, name, DB));
    let [ann, bob] =
        ["ann", "bob"].map(|name| namespace.account(name, documented_rules("An operator")));
    let run_as = |account, line| finish(command(&namespace, line).env("KUBECONFIG", account), "");

    run_as(
        &ann,
        "set db pool=50 --all --name pool --reason INC-42 --for 1h",
    )
    .ok();
    run_as(&bob, "extend pool 2h").ok();
    run_as(&bob, "set db pool=5000 --all --name huge").failed();
    run_as(&bob, "unset huge").ok();
    pods[0].write("pool", "11");
    pods[0].expect_state("pool", "Failed");
    run_as(&bob, "reapply pool").ok();
    let patch = r#"{"spec": {"ttl": "1h", "config": {"parameters": {"pool": 70}}}}"#;
    namespace
        .kubectl(&["patch", "generic/pool", "--type=merge", "-p", patch], "")
        .ok();
    for pod in &pods {
        pod.expect_state("pool", "Applied");
    }
    namespace.patch("generics/pool", json!({"spec": {"ttl": "1ms"}}));
    for pod in &pods {
        pod.expect_state("pool", "Expired");
    }
    run_as(&ann, "unset pool").ok();

    let incident = [
        "Set pool 10 → 50 ann INC-42 2",
        "Extended pool=50 bob - 2",
        "Failed pool=5000 bob - 2",
        "Drifted - - - 1",
        "Reapplied pool=50 bob - 2",
        "Set pool 50 → 70 kubectl-patch - 2",
        "Expired pool 70 → 10 - - 2",
    ];
    assert_eq!(rows(&json_of(&namespace, "history db")), incident);
    let table = run_as(&bob, "history").ok();
    assert_contains(&table, "db-0,db-1");
    assert_contains(&table, "The live pods' reports go back to");
    assert_contains(&table, "Events, which also cover deleted pods, go back to");
    assert_contains(&run(&namespace, "history bd").failed(), "db");

    let user = format!("system:serviceaccount:{}:ann", namespace.name);
    let note = format!("Generation 1 is in effect on db-0: pool 10 → 50, by {user} (INC-42)");
    // A sidecar writes its Events in order, and loses those that are still queued when it is killed.
    eventually("each pod's last Event", || {
        let events = namespace.events("pool");
        let undos = events.iter().filter(|(reason, _note)| reason == "Reverted");
        undos.count() == pods.len()
    });
    assert!(
        namespace
            .events("pool")
            .contains(&("Synced".to_owned(), note))
    );
    pods[0].sidecar().expect_log(&format!(
        r#"change="pool 10 → 50" by="{user}" reason="INC-42""#
    ));

    // The role of the last release cannot list Events. The reports keep their tails across a restart.
    pods[0].kill_sidecar();
    pods[0].start_sidecar();
    pods[0].apply(generic("marker").service("db"));
    pods[0].expect_state("marker", "Applied");
    let rule = json!({"apiGroups": ["", "rtcfg.dvext.io"], "resources": ["generics", "configreports", "pods"], "verbs": ["list"]});
    let old_role = namespace.account("old", json!([rule]));
    let from_reports: Value =
        serde_json::from_str(&run_as(&old_role, "history -o json").ok()).unwrap();
    assert_eq!(rows(&from_reports)[..incident.len()], incident);
    assert_contains(
        from_reports["reach"]["eventsError"].as_str().unwrap(),
        "resources: [events], verbs: [list]",
    );

    for pod in &mut pods {
        pod.kill_sidecar();
        namespace.delete("configreport", &pod.name);
    }
    assert_eq!(
        rows(&json_of(&namespace, "history db"))[..incident.len()],
        incident
    );
}

#[test]
fn status_never_names_a_user_after_someone_elses_edit() {
    let namespace = Namespace::new();
    let _pod = db_pod(&namespace, "db-0", DB);
    let [ann, bob] =
        ["ann", "bob"].map(|name| namespace.account(name, documented_rules("An operator")));
    let run_as =
        |account, line| finish(command(&namespace, line).env("KUBECONFIG", account), "").ok();
    let patch = |patch| {
        namespace
            .kubectl(&["patch", "generic/g", "--type=merge", "-p", patch], "")
            .ok()
    };
    let set_by = || {
        let status = json_of(&namespace, "status g");
        let user = status["generics"][0]["spec"]["setBy"]
            .as_str()
            .unwrap_or("nobody");
        user.rsplit(':').next().unwrap().to_owned()
    };

    let mut released = released_configurator();
    released.args([
        "set",
        "db",
        "pool=20",
        "--all",
        "--name=g",
        "--for=1h",
        "-n",
        &namespace.name,
    ]);
    finish(released.env("KUBECONFIG", &ann), "").ok();
    assert_eq!(set_by(), "ann");
    patch(r#"{"spec": {"expiresAt": null}}"#);
    assert_eq!(
        set_by(),
        "nobody",
        "a removal leaves no trace but the generation"
    );

    run_as(&bob, "set db pool=30 --all --name g");
    assert_eq!(set_by(), "bob");
    run_as(&ann, "set db pool=30 --all --name g");
    assert_eq!(
        set_by(),
        "ann",
        "a set that changes nothing keeps the generation"
    );
    run_as(&bob, "reapply g");
    patch(r#"{"metadata": {"labels": {"team": "db"}}}"#);
    assert_eq!(set_by(), "ann");

    patch(r#"{"spec": {"config": {"parameters": {"pool": 40}}}}"#);
    assert_eq!(set_by(), "nobody");
    assert_contains(
        &run(&namespace, "status g").ok(),
        "an unknown user, with kubectl-patch",
    );
}

#[test]
fn what_get_found_stays_out_of_the_history_of_a_service_with_a_secret() {
    let namespace = Namespace::new();
    let config = format!(
        "{DB}sources:\n  key: {{kind: Secret, name: key}}\nfiles:\n  - {{path: keys, from: key}}\n"
    );
    namespace.create(
        "secrets",
        json!({"metadata": {"name": "key"}, "stringData": {"k": "v"}}),
    );
    let pod = db_pod(&namespace, "db-0", &config);
    pod.write("pool", "918273645");

    run(&namespace, "set db pool=50 --all --name g").ok();
    eventually("the Event", || !namespace.events("g").is_empty());
    eventually_eq(
        || rows(&json_of(&namespace, "history")),
        ["Set pool (original) → 50 admin - 1"],
    );
    let everything = format!(
        "{} {} {}",
        pod.report(),
        namespace.get("events"),
        pod.sidecar().log()
    );
    assert!(!everything.contains("918273645"), "{everything}");
}
