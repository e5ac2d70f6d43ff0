//! `offer` on a program of the owner's own, with real sidecars and the operator's commands.

use serde_json::{Value, json};

use super::{
    get::get,
    helpers::{Controller, assert_contains, assert_row, command, create_scripted_pod, run},
};
use crate::support::{
    Namespace, Program, TestPod, configurator, eventually, eventually_eq, finish, generic,
};

/// The program keeps each value in a file under `values`.
const CONFIG: &str = r#"
service: app
parameters:
  pool_size: {type: integer, get: ./get pool-size, set: 'echo {{ value }} > values/pool-size'}
settings:
  list: ./list
  each:
    get: ./get "$CONFIGURATOR_PARAMETER"
    set: echo "$CONFIGURATOR_VALUE" > "values/$CONFIGURATOR_PARAMETER"
  withhold: {it weakens durability: [fsync]}
offer: [all, fsyn]"#;
const GET: &str = r#"#!/bin/sh
echo "get $1" >> ran
cat "values/$1""#;
const LIST: &str = r#"#!/bin/sh
echo list >> ran
[ ! -e broken ] || { echo 'wrong password' >&2; exit 1; }
for name in $(ls values); do
  printf '%s\t%s\tvalue=%s\n' "$name" "$(cat "fields/$name")" "$(cat "values/$name")"
done"#;
const SETTINGS: [(&str, &str, &str); 6] = [
    (
        "work-mem",
        "4MB",
        "type=integer\tmin=64\tunit=kB\tsuffixes=kB,MB\tdescription=Memory for a sort",
    ),
    ("log.Mode", "off", "type=boolean"),
    ("workers", "2", "type=integer\tmin=1\tmax=8"),
    ("pool-size", "20", "type=integer"),
    ("fsync", "on", "type=boolean"),
    ("port", "80", "type=integer\trestart=true"),
];

fn new_pod(namespace: &Namespace, name: &str, config: &str) -> TestPod {
    let pod = TestPod::named(namespace, name, config);
    pod.script("get", GET);
    pod.script("list", LIST);
    for (name, value, fields) in SETTINGS {
        pod.write(&format!("values/{name}"), format!("{value}\n"));
        pod.write(&format!("fields/{name}"), fields);
    }
    pod
}

fn started(namespace: &Namespace, name: &str, config: &str) -> TestPod {
    let mut pod = new_pod(namespace, name, config);
    pod.start_sidecar();
    expect_offered(&pod, 3);
    pod
}

#[track_caller]
fn expect_offered(pod: &TestPod, count: usize) {
    eventually_eq(
        || pod.report()["services"][0]["offer"]["count"].clone(),
        count,
    );
}

#[test]
fn offered_settings_are_listed_searched_completed_and_read() {
    let namespace = Namespace::new();
    let pod = started(&namespace, "web-0", CONFIG);
    pod.await_ran(["list", "get pool-size"]);
    pod.expect_service(
        "Ready",
        "`offer` names fsyn, which the program does not have; did you mean `fsync`?",
    );
    assert!(!pod.report().to_string().contains("work-mem"));

    let table = get(&namespace, "app");
    for row in ["app work-mem 4MB", "app log.Mode off", "app pool_size 20"] {
        assert_row(&table, row);
    }
    assert_eq!(pod.ran(), ["list"]);

    let found = run(&namespace, "knobs SORT memory").ok();
    assert_row(&found, "app work-mem 64.. kB");
    assert_eq!(found.lines().count(), 2, "{found}");
    assert_contains(
        &run(&namespace, "knobs app fsy").stderr,
        "fsync is withheld",
    );
    assert_contains(
        &run(&namespace, "knobs apq").failed(),
        "did you mean `app`?",
    );

    let rights = json!([{"apiGroups": ["", "rtcfg.dvext.io"], "resources": ["*"], "verbs": ["list", "watch"]}]);
    let mut knobs = command(&namespace, "knobs");
    knobs.env("KUBECONFIG", namespace.account("viewer", rights));
    assert_row(&finish(&mut knobs, "").ok(), "app workers 1..8");

    for (typed, expected) in [
        ("wor", "work-mem=\nworkers=\n"),
        ("log.Mode=of", "log.Mode=off\n"),
    ] {
        let line = format!("configurator set -n {} app {typed}", namespace.name);
        let mut complete = configurator();
        complete.args(["__complete", "--", &line, typed]);
        complete.env("KUBECONFIG", &pod.kubeconfig);
        // It gives up after three seconds.
        eventually_eq(|| finish(&mut complete, "").stdout, expected);
    }
}

#[test]
fn set_checks_a_setting_before_it_writes_and_the_undo_restores_it() {
    let namespace = Namespace::new();
    let pod = started(&namespace, "web-0", &format!("{CONFIG}\nmaxTTL: 2h"));
    let set = |words: &str| {
        let mut set = command(&namespace, &format!("set app {words} --all --name g"));
        finish(set.env("KUBECACHEDIR", pod.path("cache")), "")
    };
    for (words, refusal) in [
        ("wrkers=4", "did you mean `workers`?"),
        ("workers=9", "is not an integer from 1 to 8"),
        ("work-mem=1kB", "is not an integer of at least 64"),
        ("port=81", "port changes only with a restart"),
        ("fsync=off", "withheld, since it weakens durability"),
        ("pool-size=5", "the same setting as `pool_size`"),
        ("workers=4 --for 3h", "maxTTL of 2h"),
    ] {
        assert_contains(&set(words).failed(), refusal);
    }
    assert_eq!(namespace.get("generics")["items"], json!([]));

    // From here on only the cache has the catalog, until the sidecar's next check.
    let catalogs = ["delete", "configreports", "-l", "rtcfg.dvext.io/catalog"];
    assert_contains(&namespace.kubectl(&catalogs, "").ok(), "settings-");
    assert_contains(&set("workers=9").failed(), "Nothing was set");
    eventually("the dry run to show the program's value", || {
        let preview = set("work-mem=64MB --dry-run").ok();
        preview.contains(" 4MB ")
    });

    set("work-mem=64mb log.Mode=true").ok();
    assert_eq!(pod.read("values/log.Mode"), "on\n");
    assert_eq!(pod.read("values/work-mem"), "64MB\n");
    assert_row(&get(&namespace, "app work-mem"), "app work-mem 64MB 4MB g");
    assert_contains(&run(&namespace, "export g").ok(), "log.Mode");
    eventually("the history", || {
        run(&namespace, "history").ok().contains("log.Mode off")
    });

    run(&namespace, "unset g").ok();
    assert_eq!(pod.read("values/work-mem"), "4MB\n");
    assert_eq!(pod.read("values/log.Mode"), "off\n");
}

#[test]
fn a_setting_is_rolled_out_and_its_drift_repaired() {
    let namespace = Namespace::new();
    let config = format!("{CONFIG}\ndrift: {{every: 500ms, action: repair}}");
    let pods = ["web-0", "web-1"].map(|name| started(&namespace, name, &config));
    let _controller = Controller::with_rollouts(&namespace);

    run(
        &namespace,
        "set app workers=4 -l app=web --steps 1 --bake 100ms",
    )
    .ok();
    for pod in &pods {
        assert_eq!(pod.read("values/workers"), "4\n");
    }
    pods[1].write("values/workers", "7\n");
    pods[1].expect_file("values/workers", "4\n");
}

#[test]
fn only_a_new_value_waits_for_a_list_that_fails() {
    let mut pod = new_pod(&Namespace::new(), "web-0", CONFIG);
    pod.write("broken", "");
    pod.apply(generic("g").set("workers", 4));
    pod.start_sidecar();
    pod.expect_service("Ready", "cannot list its settings");
    assert_contains(&pod.expect_state("g", "Waiting"), "to list its settings");
    pod.remove("broken");
    pod.expect_state("g", "Applied");

    pod.write("broken", "");
    pod.start_sidecar();
    pod.expect_service("Ready", "wrong password");
    pod.expect_state("g", "Applied");

    // Now the report is all that is left.
    pod.kill_sidecar();
    pod.remove("state/app.journal");
    pod.start_sidecar();
    pod.sidecar().expect_log("the journal is lost");
    pod.catch_up();
    pod.expect_state("g", "Applied");
    assert_eq!(pod.read("values/workers"), "4\n");

    pod.delete("g");
    pod.expect_file("values/workers", "2\n");
}

#[test]
fn an_upgraded_program_is_asked_again_and_owes_no_undo_of_what_it_has_dropped() {
    let mut pod = new_pod(&Namespace::new(), "web-0", "");
    let marker = pod.path("config.yaml");
    let process = format!("process: {{name: ^tail$, cmdline: '{}'}}", marker.display());
    pod.write("config.yaml", format!("{CONFIG}\n{process}"));
    let start_app = |pod: &TestPod| Program::start(pod.command("tail").arg("-f").arg(&marker));
    let app = start_app(&pod);
    pod.start_sidecar();
    pod.apply(generic("g").set("workers", 4));
    pod.expect_state("g", "Applied");

    drop(app);
    pod.expect_service("Waiting", "process");
    pod.remove("values/workers");
    let _upgraded = start_app(&pod);
    expect_offered(&pod, 2);
    pod.expect_state("g", "Failed");

    pod.delete("g");
    pod.expect_undone("g");
    assert!(!pod.has("values/workers"));
}

#[test]
fn the_last_release_undoes_a_setting_after_a_downgrade() {
    let mut pod = started(&Namespace::new(), "web-0", CONFIG);
    pod.apply(generic("g").set("work-mem", "64MB"));
    pod.expect_state("g", "Applied");

    pod.kill_sidecar();
    pod.write("config.yaml", CONFIG.split("settings:").next().unwrap());
    pod.start_released_sidecar();

    pod.expect_file("values/work-mem", "4MB\n");
    pod.expect_state("g", "Rejected");
}

#[test]
fn without_offer_nothing_is_listed() {
    let config = CONFIG.replace("offer: [all, fsyn]", "");
    let mut pod = new_pod(&Namespace::new(), "web-0", &config);
    pod.start_sidecar();
    pod.await_ran(["get pool-size"]);

    assert_eq!(get(&pod.namespace, "app").lines().count(), 2);
    assert_eq!(pod.ran(), ["get pool-size"]);
    assert_eq!(pod.report()["services"][0]["offer"], Value::Null);
}

#[test]
fn get_of_a_family_shows_the_members_that_the_program_lists() {
    let config = r#"
service: app
parameters: {log.*: {type: string, get: ./get "$CONFIGURATOR_PARAMETER", set: 'true'}}
settings: {list: 'test "$CONFIGURATOR_ASKED" && ./list'}"#;
    let mut pod = new_pod(&Namespace::new(), "web-0", config);
    pod.start_sidecar();
    pod.expect_ran([]);

    let table = get(&pod.namespace, "app");
    assert_row(&table, "app log.Mode off");
    assert_eq!(table.lines().count(), 2, "{table}");

    pod.write("broken", "");
    assert_contains(&get(&pod.namespace, "app"), "wrong password");
}

#[test]
fn plan_and_check_need_no_program() {
    let pod = new_pod(&Namespace::new(), "web-0", CONFIG);
    let plan = |name: &str| {
        pod.write("generic.yaml", generic("g").set(name, "4").to_string());
        finish(
            pod.configurator()
                .args(["plan", "--config=config.yaml", "--generics=generic.yaml"]),
            "",
        )
    };
    let preview = plan("workers").ok();
    assert_contains(&preview, "set of workers");
    assert_contains(&preview, "workers is not checked");
    assert_contains(&plan("fsync").stdout, "Rejected: fsync is withheld");

    let summary = finish(pod.configurator().args(["check", "config.yaml"]), "").ok();
    assert_contains(&summary, "offer *, fsyn");
    assert_eq!(pod.ran(), [""; 0]);
}

#[test]
fn an_offered_setting_leads_to_its_service() {
    let namespace = Namespace::new();
    let pod = started(&namespace, "web-0", CONFIG);
    create_scripted_pod(&namespace, "other");

    for (line, words) in [
        ("set wokers=4 --all", "did you mean `workers`?"),
        ("set port=81 --all", "restart"),
        ("unset app wokers", "did you mean `workers`?"),
    ] {
        assert_contains(&run(&namespace, line).failed(), words);
    }
    run(&namespace, "set workers=4 --all").ok();
    assert_eq!(pod.read("values/workers").trim(), "4");
    run(&namespace, "unset workers --all").ok();
    assert_eq!(pod.read("values/workers").trim(), "2");
}
