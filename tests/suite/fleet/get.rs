//! `get`, and the readings that `knobs` and `set --dry-run` share with it.

use std::thread;

use serde_json::{Value, json};

use super::helpers::{Controller, assert_contains, assert_row, command, run};
use crate::support::{
    Namespace, Program, TestPod, eventually, eventually_eq, finish, generic, start_redis,
};

pub const REDIS: &str = r"
service: redis
parameters:
  maxmemory:
    type: string
    get: {run: redis-cli -e -s redis.sock config get maxmemory, match: '\n(\d+)'}
    set: redis-cli -e -s redis.sock config set maxmemory {{ value }}";

/// Each value is in a file of its name.
const FILES: &str = "
service: app
parameters:
  pool: {type: integer, get: cat pool, set: 'echo {{ value }} > pool'}
  logger.*: {type: string, key: '[a-z]+', get: 'cat logger-{{ key }}', set: 'echo {{ value }} > logger-{{ key }}'}";

pub fn start_redis_on_socket(pod: &TestPod, arguments: &[&str]) -> Program {
    start_redis(
        pod,
        &[&["--port", "0", "--unixsocket", "redis.sock"], arguments].concat(),
    )
}

/// With time enough for a slow machine.
pub fn get(namespace: &Namespace, words: &str) -> String {
    run(namespace, format!("get --timeout 40s {words}").trim_end()).ok()
}

fn get_json(namespace: &Namespace, words: &str) -> Vec<Value> {
    let answer: Value = get(namespace, &format!("{words} -o json")).parse().unwrap();
    answer["values"].as_array().unwrap().clone()
}

/// Waits until the report has this reading, without asking for one.
#[track_caller]
pub fn expect_reading(pod: &TestPod, name: &str, value: &str) {
    let reading = || {
        let report = pod.report();
        let mut readings = report["services"][0]["readings"]["values"]
            .as_array()?
            .iter();
        Some(readings.find(|reading| reading["name"] == name)?["value"].clone())
    };
    eventually_eq(reading, Some(json!(value)));
}

fn pod_with_files(namespace: &Namespace, name: &str) -> TestPod {
    let mut pod = TestPod::named(namespace, name, FILES);
    pod.write("pool", "20\n");
    pod.write("logger-http", "info\n");
    pod.write("logger-router", "warn\n");
    pod.start_sidecar();
    expect_reading(&pod, "pool", "20");
    pod
}

#[test]
fn a_redis_that_was_changed_by_hand_stands_out() {
    let namespace = Namespace::new();
    let fleet = ["cache-0", "cache-1", "cache-2"].map(|name| {
        let mut pod = TestPod::named(&namespace, name, REDIS);
        let redis = start_redis_on_socket(&pod, &["--maxmemory", "5000000"]);
        pod.start_sidecar();
        expect_reading(&pod, "maxmemory", "5000000");
        (pod, redis)
    });
    assert_row(
        &get(&namespace, ""),
        "redis maxmemory 5000000 - - cache-0,cache-1,cache-2",
    );

    run(&namespace, "set redis maxmemory=64mb --all --name limit").ok();
    let mut by_hand = fleet[1].0.command("redis-cli");
    by_hand.args(["-s", "redis.sock", "config", "set", "maxmemory", "1gb"]);
    finish(&mut by_hand, "").ok();

    let table = get(&namespace, "redis maxmemory -l app=web");
    assert_row(
        &table,
        "redis maxmemory 67108864 5000000 limit cache-0,cache-2",
    );
    assert_row(
        &table,
        "! redis maxmemory 1073741824 5000000 limit cache-1 differs from its Generic, which set \"64mb\"; differs from other pods",
    );
    let values = get_json(&namespace, "redis");
    for field in ["differsFromGeneric", "differsFromOtherPods"] {
        let flags = Vec::from_iter(values.iter().map(|value| &value[field]));
        assert_eq!(flags, [false, true, false]);
    }
    let dry_run = run(
        &namespace,
        "set redis maxmemory=2gb --all --name limit --dry-run",
    );
    assert_row(&dry_run.ok(), "maxmemory 1073741824 2gb cache-1");
    assert_contains(
        &run(&namespace, "knobs").ok(),
        "1073741824 on 1, 67108864 on 2",
    );

    run(&namespace, "unset limit").ok();
    expect_reading(&fleet[1].0, "maxmemory", "5000000");
}

#[test]
fn members_of_a_family_are_read_if_set_or_named_and_typos_are_refused() {
    let namespace = Namespace::new();
    let _pods = ["web-0", "web-1"].map(|name| pod_with_files(&namespace, name));
    assert_row(
        &get(&namespace, "app"),
        "app logger.* unknown - - web-0,web-1 no member is set",
    );

    run(
        &namespace,
        "set app logger.http=debug pod/web-0 --name loud",
    )
    .ok();

    let table = get(&namespace, "app");
    assert_row(&table, "! app logger.http debug info loud web-0");
    assert_row(&table, "! app logger.http info - - web-1");
    let table = get(&namespace, "app logger.router logger.gone --pod web-1");
    assert_row(&table, "app logger.router warn - - web-1");
    assert_row(
        &table,
        "app logger.gone unknown - - web-1 reading of logger.gone exited 1",
    );
    for (line, words) in [
        ("get ap", "did you mean `app`?"),
        ("get app pol", "did you mean `pool`?"),
        (
            "get app logger.A",
            "the key \"A\" is not text matching [a-z]+",
        ),
        ("get pod/wbe-0", "did you mean `web-0`?"),
        ("get app -l app=wbe", "did you mean `app=web`?"),
    ] {
        assert_contains(&run(&namespace, line).failed(), words);
    }
}

#[test]
fn get_repairs_nothing_and_records_only_the_drift() {
    let mut pod = TestPod::new(
        "
service: app
parameters:
  pool: {type: integer, edit: {path: app.ini, format: ini, key: db.pool}}
  login: {type: string, edit: {path: app.ini, format: ini, key: db.password}}
  level: {type: enum, values: [info, warn], default: warn}
files: [{path: level, template: '{{ parameters.level }}'}]
reload: ./act reload",
    );
    pod.write("app.ini", "[db]\npool = 20\npassword = swordfish\n");
    pod.start_sidecar();
    let namespace = &pod.namespace;
    pod.apply(generic("wide").set("pool", 50));
    expect_reading(&pod, "pool", "50");
    pod.take_ran();
    pod.write("app.ini", "[db]\npool = 7\npassword = swordfish\n");

    let table = get(namespace, "");

    // The original becomes 7 too, as soon as the loop has looked at the file.
    assert_row(&table, "! app pool 7");
    assert_contains(&table, "differs from its Generic, which set \"50\"");
    assert_row(&table, "app login unknown - - web-0 withheld");
    assert_row(
        &table,
        "app level unknown - - web-0 the sidecar wrote \"warn\"; not read from the program",
    );
    assert_row(&get(namespace, "app pool"), "! app pool 7");
    assert_eq!(pod.ran(), [""; 0]);
    assert_eq!(
        namespace.get("generics")["items"].as_array().unwrap().len(),
        1
    );
    pod.expect_state("wide", "Failed");
    let report = pod.report();
    let entries = report["services"][0]["history"]["entries"]
        .as_array()
        .unwrap();
    let actions: Vec<_> = entries.iter().map(|entry| &entry["action"]).collect();
    assert_eq!(actions, ["Set", "Drifted"]);
    assert!(!pod.report().to_string().contains("swordfish"));
}

#[test]
fn several_gets_at_once_are_all_answered_also_by_a_paused_pod() {
    let namespace = Namespace::new();
    let pod = pod_with_files(&namespace, "web-0");
    let _controller = Controller::start(&namespace);
    pod.set_metadata(json!({"annotations": {"rtcfg.dvext.io/mode": "paused"}}));
    pod.expect_service("Paused", "paused");
    pod.write("pool", "21\n");

    thread::scope(|scope| {
        for (name, expected) in [
            ("pool", "21"),
            ("logger.http", "info"),
            ("logger.router", "warn"),
        ] {
            let namespace = &namespace;
            scope.spawn(move || {
                let value = &get_json(namespace, &format!("app {name}"))[0];
                assert_eq!(
                    [&value["value"], &value["fresh"]],
                    [&json!(expected), &json!(true)]
                );
            });
        }
    });
}

#[test]
fn a_viewer_gets_the_last_reading_with_its_age() {
    let namespace = Namespace::new();
    let pod = pod_with_files(&namespace, "web-0");
    pod.write("pool", "21\n");
    let rules = json!([{"apiGroups": ["", "rtcfg.dvext.io"], "resources": ["*"], "verbs": ["list", "watch"]}]);
    let mut as_viewer = command(&namespace, "get app pool");
    as_viewer.env("KUBECONFIG", namespace.account("viewer", rules));
    eventually("the role to count", || {
        !finish(&mut as_viewer, "").stdout.is_empty()
    });

    let answer = finish(&mut as_viewer, "");

    assert_eq!(answer.stderr, "");
    let table = answer.ok();
    assert_row(&table, "app pool 20 - - web-0");
    assert_contains(&table, "s ago");
    assert_contains(&table, "These are the last readings.");
}

#[test]
fn a_sidecar_that_is_down_or_of_the_last_release_shows_as_such() {
    let namespace = Namespace::new();
    let mut down = pod_with_files(&namespace, "web-0");
    down.kill_sidecar();
    let mut old = TestPod::named(&namespace, "web-1", FILES);
    old.start_released_sidecar();
    old.expect_service("Ready", "");

    let table = run(&namespace, "get app pool --timeout 100ms").ok();

    assert_row(&table, "app pool 20 - - web-0");
    assert_contains(&table, "ago   no answer: its sidecar is down or busy");
    assert_row(
        &table,
        "app pool unknown - - web-1 - its sidecar is too old",
    );
    old.catch_up();
    assert!(!old.report().to_string().contains("reading"));
    assert!(!old.sidecar().log().contains("reading-"));
}

#[test]
fn a_reading_that_hangs_holds_up_neither_readiness_nor_a_change() {
    let mut pod = TestPod::new(
        "
service: app
timeout: 10m
parameters:
  level: {type: string, default: warn, effective: ./act read, set: 'true'}
  trace: {enable: 'true', disable: 'true'}",
    );
    pod.write("hold-read", "");
    pod.start_sidecar();
    pod.await_ran(["read"]);

    pod.apply(generic("trace").set("trace", true));

    pod.expect_state("trace", "Applied");
}

#[test]
fn the_answer_that_confirms_a_change_is_its_reading() {
    let mut pod = TestPod::new(
        "
service: app
parameters:
  pool: {type: integer, get: ./act get && cat pool, set: 'echo {{ value }} > pool && ./act set'}",
    );
    pod.write("pool", "20");
    pod.start_sidecar();
    expect_reading(&pod, "pool", "20");
    pod.take_ran();

    pod.apply(generic("wide").set("pool", 50));

    pod.expect_state("wide", "Applied");
    assert_eq!(
        pod.report()["services"][0]["readings"]["values"][0]["value"],
        "50"
    );
    pod.expect_ran(["get", "set", "get"]);
}
