//! Rights for each parameter.

use serde_json::{Value, json};

use super::{CONTROLLER, User, assert_refused, install_policy, kubectl_as, rollout};
use crate::support::{Generic, Namespace, TestPod, generic, released_configurator};

const CONFIG: &str = "
service: app
parameters:
  level: {type: enum, values: [debug, warn], default: warn, set: ./act set}
  trace: {enable: ./act enable, disable: ./act disable}
  logger.*: {enable: ./act enable, disable: ./act disable}
  drain.*: {enable: ./act enable, disable: ./act disable}
";

const MAY_NOT_DRAIN: &str = "may not set app:drain.web-3";

fn developer(namespace: &Namespace) -> User {
    User::new(namespace, "dev", &["app:level", "app:logger.*", "own:*"])
}

pub(super) fn enforce_for(developer: &User) {
    let manifests = include_str!("../../../deploy/manifests/parameter-rights.yaml");
    let name = "configurator-parameter-rights";
    install_policy(manifests, name, developer, drain());
}

fn drain() -> Generic {
    generic("drain").set("drain.web-3", true)
}

fn loggers(name: &str, count: usize) -> Generic {
    let mut manifest = generic(name);
    for number in 0..count {
        manifest = manifest.set(&format!("logger.com.example.{number}"), true);
    }
    manifest
}

#[test]
fn a_write_needs_the_right_to_each_parameter_before_and_after() {
    let namespace = Namespace::new();
    let dev = developer(&namespace);
    enforce_for(&dev);

    let logs = generic("logs").set("level", "debug");
    dev.apply(&logs).ok();
    let rule = r#"resources: [parameters], resourceNames: ["app:drain.web-3"], verbs: [set]}"#;
    assert_refused(dev.apply(logs.clone().set("drain.web-3", true)), rule);
    let elsewhere = logs.clone().service("other");
    assert_refused(dev.apply(elsewhere), "may not set other:level");
    assert_refused(dev.apply(logs.clone().set("level.x", 1)), "app:level.x");
    dev.apply(logs.service("own").set("anything", 1)).ok();
    dev.apply(generic("empty").spec("config", json!({}))).ok();

    // The dearest write that is allowed asks about each parameter twice.
    dev.apply(loggers("most", 12)).ok();
    dev.patch("generic most", json!({"spec": {"priority": 1}}))
        .ok();
    assert_refused(dev.apply(loggers("last", 11).set("z", 1)), "app:z;");
    assert_refused(dev.apply(loggers("more", 13)), "over the limit of 12");
    dev.apply(loggers("all", 256).service("own")).ok();
    dev.kubectl("delete generic logs most all", "").ok();

    namespace.apply(drain());
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"});
    for patch in [
        json!({"spec": {"config": {"parameters": {"drain.web-3": null, "level": "debug"}}}}),
        json!({"spec": {"config": null}}),
        json!({"spec": {"service": "own"}}),
        json!({"spec": {"ttl": "1s"}}),
        json!({"selector": {"matchLabels": {"a": "b"}}}),
        json!({"metadata": {"annotations": {"rtcfg.dvext.io/reapply": "1"}}}),
        json!({"metadata": {"ownerReferences": [owner]}}),
    ] {
        assert_refused(dev.patch("generic drain", patch), MAY_NOT_DRAIN);
    }
    assert_refused(dev.kubectl("delete generic drain", ""), MAY_NOT_DRAIN);
    // As a storage migration does.
    dev.patch("generic drain", json!({})).ok();

    dev.share_role_with(CONTROLLER);
    for user in [
        CONTROLLER,
        "system:serviceaccount:kube-system:generic-garbage-collector",
        "system:serviceaccount:kube-system:namespace-controller",
    ] {
        let delete = "delete generic drain --dry-run=server";
        kubectl_as(&namespace, user, delete, "").ok();
    }

    let finalizers = |list: Value| json!({"metadata": {"finalizers": list}});
    namespace.patch("generics/drain", finalizers(json!(["example.com/keep"])));
    namespace
        .kubectl(&["delete", "generic", "drain", "--wait=false"], "")
        .ok();
    let more = json!({"spec": {"config": {"parameters": {"trace": true}}}});
    assert_refused(dev.patch("generic drain", more), MAY_NOT_DRAIN);
    dev.patch("generic drain", finalizers(Value::Null)).ok();
}

#[test]
fn a_rollout_is_held_to_the_same_rights() {
    let namespace = Namespace::new();
    let dev = developer(&namespace);
    enforce_for(&dev);
    let request = |verb: &str| json!({"metadata": {"annotations": {format!("rtcfg.dvext.io/{verb}"): "5c1f09ab"}}});

    dev.apply(rollout("logs", json!({"level": "debug"}))).ok();
    dev.patch("configrollout logs", request("promote")).ok();
    let drain = rollout("drain", json!({"drain.web-3": true}));
    assert_refused(dev.apply(&drain), MAY_NOT_DRAIN);

    namespace.create("configrollouts", drain);
    for verb in ["promote", "abort", "retry"] {
        let answer = dev.patch("configrollout drain", request(verb));
        assert_refused(answer, MAY_NOT_DRAIN);
    }
    let delete = || dev.kubectl("delete configrollout drain", "");
    assert_refused(delete(), MAY_NOT_DRAIN);

    // The stable revision still drains, until the one that does not is complete.
    let set_dropped = |dropped: Value| {
        let status = json!({"status": {"droppedParameters": dropped}});
        namespace.patch("configrollouts/drain/status", status);
    };
    namespace.patch("configrollouts/drain", json!({"spec": {"config": null}}));
    set_dropped(json!([{"name": "drain.web-3"}]));
    assert_refused(delete(), MAY_NOT_DRAIN);
    set_dropped(Value::Null);
    delete().ok();
}

/// The parameter and the last cell of each row, which is the mark for a knob with no description.
fn marks(table: &str) -> Vec<String> {
    let rows = table.lines().skip(1).map(|line| {
        let cells: Vec<&str> = line.split_whitespace().collect();
        format!("{} {}", cells[1], cells[cells.len() - 1])
    });
    rows.collect()
}

#[test]
fn set_names_the_missing_rule_and_knobs_marks_what_may_be_set() {
    let pod = TestPod::start(CONFIG);
    let namespace = &pod.namespace;
    let dev = developer(namespace);
    pod.expect_service("Ready", "");

    // Without the policy, rights to parameters mean nothing.
    dev.run("set app drain.web-3=true --all --name drain").ok();
    for line in ["knobs", "knobs -o json"] {
        let released = dev.run_with(released_configurator(), line).ok();
        assert_eq!(dev.run(line).ok(), released);
    }

    enforce_for(&dev);
    let table = dev.run("knobs").ok();
    assert!(table.contains("MAY-SET"), "{table}");
    assert_eq!(
        marks(&table),
        ["drain.* no", "level yes", "logger.* yes", "trace no"]
    );
    let listed: Value = serde_json::from_str(&dev.run("knobs -o json").ok()).unwrap();
    assert_eq!(listed["knobs"][0]["maySet"], false);
    assert_eq!(listed["knobs"][1]["maySet"], true);
    let owner = User::new(namespace, "owner", &["app:*"]);
    assert!(!owner.run("knobs").ok().contains(" no"));

    let refused = dev.run("set app level=debug trace=true drain.web-4=true --all");
    assert_eq!(refused.code, Some(1));
    let rule = r#"resourceNames: ["app:drain.web-4","app:trace"], verbs: [set]}"#;
    assert_refused(refused, &format!("{rule}\nNothing was set."));
    // Replacing a Generic undoes what it sets.
    let replace = "set app level=debug --all --name drain";
    assert_refused(dev.run(replace), &format!("you {MAY_NOT_DRAIN}"));
    assert_refused(
        dev.run_with(released_configurator(), replace),
        MAY_NOT_DRAIN,
    );
    assert_refused(dev.run("unset drain"), MAY_NOT_DRAIN);
    assert_refused(dev.run("reapply drain"), MAY_NOT_DRAIN);
    assert_eq!(
        namespace.get("generics")["items"].as_array().unwrap().len(),
        1
    );

    dev.run("set app level=debug logger.com.example=true --all")
        .ok();
    owner.run("unset drain").ok();
}

#[test]
fn get_needs_no_right_to_a_parameter() {
    let mut pod = TestPod::new(
        "service: app\nparameters: {size: {type: integer, get: cat size, set: 'true'}}",
    );
    pod.write("size", "7");
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    let dev = developer(&pod.namespace);
    enforce_for(&dev);
    pod.write("size", "8");

    let table = dev.run("get app size --timeout 40s").ok();

    assert!(table.contains("size        8"), "{table}");
    assert_eq!(pod.namespace.get("generics")["items"], json!([]));
}
