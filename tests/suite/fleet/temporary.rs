//! A temporary change stays temporary: through a second `set`, and under the owner's `maxTTL`.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::helpers::{Controller, assert_contains, assert_row, command, expect_status, run};
use crate::support::{Folder, Namespace, Program, TestPod, eventually_eq, finish, generic};

const CONFIG: &str = "
service: web
parameters:
  level: {type: string, default: warn, set: 'printf {{ value }} > level'}
  pool: {type: integer, default: 10, set: 'printf {{ value }} > pool'}
";

fn start(config: &str) -> TestPod {
    let pod = TestPod::start(config);
    pod.expect_service("Ready", "");
    pod
}

fn expiry_and_reason(namespace: &Namespace, name: &str) -> [Value; 2] {
    let stored = namespace.get(&format!("generics/{name}"));
    let reason = &stored["metadata"]["annotations"]["rtcfg.dvext.io/reason"];
    [stored["spec"]["expiresAt"].clone(), reason.clone()]
}

#[test]
fn a_handover_keeps_the_expiry_and_the_reason() {
    let pod = start(CONFIG);
    let namespace = &pod.namespace;
    let set = |words: &str| run(namespace, &format!("set web {words}")).ok();
    set("level=debug --all --name first --for 1h --reason INC-42");
    let first = expiry_and_reason(namespace, "first");

    let said = set("level=info --all --name first");
    assert_contains(&said, "kept the earlier expiry");
    assert_contains(&said, "kept the reason \"INC-42\"");
    assert_eq!(expiry_and_reason(namespace, "first"), first);

    let said = set("level=info --pod web-0 --name narrower");
    assert_contains(&said, "kept the expiry of first, which it overrides");
    assert_eq!(expiry_and_reason(namespace, "narrower")[0], first[0]);

    let said = set("level=info pool=20 --all --name wider");
    assert_contains(&said, "until it is unset; it sets more than narrower");

    set("level=info --all --name first --for never");
    assert_eq!(
        expiry_and_reason(namespace, "first"),
        [Value::Null, json!("INC-42")]
    );
}

#[test]
fn of_two_sets_at_once_the_one_without_an_end_never_removes_the_others() {
    let pod = start(CONFIG);
    let namespace = &pod.namespace;
    let lines = [
        "set web level=debug --all --name both --for 1h",
        "set web level=info --all --name both",
    ];
    for mut set in lines.map(|line| Program::start(&mut command(namespace, line))) {
        // The earlier one fails if it sees the later one's change.
        set.wait();
        set.expect_log("generic/both");
    }

    let [expiry, _reason] = expiry_and_reason(namespace, "both");
    assert!(expiry.is_string());
}

#[test]
fn set_and_extend_keep_to_the_max_ttl_and_any_other_generic_is_rejected() {
    let pod = start(&CONFIG.replace("default: warn", "default: warn, maxTTL: 2h"));
    let namespace = &pod.namespace;
    assert_row(&run(namespace, "knobs").ok(), "web level text warn 2h 1");
    for too_long in ["3h", "never"] {
        let line = format!("set web level=debug --all --for {too_long}");
        assert_contains(&run(namespace, &line).failed(), "level has a maxTTL of 2h");
    }

    let _controller = Controller::start(namespace);
    pod.apply(generic("g").service("web").set("level", "debug"));
    assert_contains(&pod.expect_state("g", "Rejected"), "has no expiry");
    expect_status(namespace, "g", "Stalled Rejected 0/1");
    assert!(!pod.has("level"));

    // The full limit counts from now, though the Generic is older.
    let said = run(namespace, "set web level=debug --all --name g").ok();
    assert_contains(&said, "level has a maxTTL of 2h");
    assert_eq!(pod.read("level"), "debug");
    let [expiry, _reason] = expiry_and_reason(namespace, "g");
    let expiry: Timestamp = expiry.as_str().unwrap().parse().unwrap();
    assert!(expiry > Timestamp::now() + SignedDuration::from_mins(110));
    assert_contains(&run(namespace, "extend g 1h").failed(), "can be added now");

    namespace.patch("generics/g", json!({"spec": {"ttl": "1ms"}}));
    pod.expect_state("g", "Expired");
    run(namespace, "extend g 2h").ok();
    assert_eq!(pod.read("level"), "debug");
}

#[test]
fn a_rollout_keeps_to_the_max_ttl_and_its_generic_is_renewed_with_it() {
    let pod = start(&CONFIG.replace("default: warn", "default: warn, maxTTL: 2h"));
    let namespace = &pod.namespace;
    let _controller = Controller::with_rollouts(namespace);
    let set = |more: &str| {
        run(
            namespace,
            &format!("set web level=debug --all --name r --steps 1 --bake 0{more}"),
        )
    };

    assert_contains(&set(" --for 3h").failed(), "level has a maxTTL of 2h");
    assert_contains(&set("").ok(), "level has a maxTTL of 2h");
    assert_eq!(pod.read("level"), "debug");
    assert_contains(&run(namespace, "extend r 1h").failed(), "can be added now");

    set(" --for 1h").ok();
    run(namespace, "extend r 1h").ok();
    let renewed =
        |object: &Value| object["metadata"]["annotations"]["rtcfg.dvext.io/renewed-at"].clone();
    let of_rollout = renewed(&namespace.get("configrollouts/r"));
    assert!(of_rollout.is_string());
    assert_eq!(renewed(&namespace.get("generics")["items"][0]), of_rollout);
}

#[test]
fn a_new_max_ttl_ends_a_generic_that_is_in_effect() {
    let mut pod = start(CONFIG);
    run(&pod.namespace, "set web level=debug --all --name old").ok();

    pod.kill_sidecar();
    pod.write("config.yaml", format!("{CONFIG}maxTTL: 1s\n"));
    pod.start_sidecar();

    eventually_eq(|| pod.read("level"), "warn");
    assert_contains(&pod.expect_state("old", "Rejected"), "maxTTL of 1s");
}

#[test]
fn check_and_plan_know_of_the_max_ttl() {
    let folder = Folder::new();
    folder.write("config.yaml", format!("{CONFIG}maxTTL: 1d\n"));
    let run = |line: &str| finish(folder.configurator().args(line.split(' ')), "");
    assert_contains(&run("check config.yaml").ok(), "for at most 24h");

    for (ttl, code, verdict) in [("24h", 0, "Applied"), ("25h", 1, "Rejected: level has")] {
        let manifest = generic("g").service("web").set("level", "debug");
        folder.write("g.yaml", manifest.spec("ttl", ttl).to_string());
        let plan = run("plan --config config.yaml --generics g.yaml");
        assert_contains(&plan.stdout, verdict);
        assert_eq!(plan.code, Some(code));
    }
}
