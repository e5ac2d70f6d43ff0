//! The policy that holds `set-by` to the real user.

use serde_json::{Value, json};

use super::{CONTROLLER, User, assert_refused, install_policy, kubectl_as};
use crate::support::{APP, Generic, Namespace, TestPod, generic, released_configurator};

pub(super) const SET_BY: &str = "rtcfg.dvext.io/set-by";
const EXTENDED_BY: &str = "rtcfg.dvext.io/extended-by";
const SIGNED_VERSION: &str = "rtcfg.dvext.io/signed-version";
const NOT_YOUR_NAME: &str = "must be your own name";
const NOT_THEIR_CHANGE: &str = "would pass for that of the user";

fn set_by(name: &str, user: &str) -> Generic {
    let mut manifest = generic(name).set("level", "info");
    manifest.0["metadata"]["annotations"] = json!({SET_BY: user});
    manifest
}

pub(super) fn enforce_for(user: &User) {
    let manifests = include_str!("../../../deploy/manifests/set-by-policy.yaml");
    install_policy(manifests, "configurator-set-by", user, set_by("g", "eve"));
}

/// The `signed-version` of the Generic `g` after that many more edits.
fn version_after(namespace: &Namespace, edits: i64) -> String {
    let metadata = namespace.get("generics/g")["metadata"].take();
    let generation = metadata["generation"].as_i64().unwrap() + edits;
    format!("{}/{generation}", metadata["uid"].as_str().unwrap())
}

fn annotated(annotations: Value, spec: Value) -> Value {
    json!({"metadata": {"annotations": annotations}, "spec": spec})
}

#[test]
fn nobody_can_put_a_change_in_the_name_of_another() {
    let namespace = Namespace::new();
    let ann = User::new(&namespace, "ann", &[]);
    let bob = User::new(&namespace, "bob", &[]);
    enforce_for(&bob);
    ann.apply(set_by("g", &ann.name)).ok();

    let next = version_after(&namespace, 1);
    let moved_on = json!({SIGNED_VERSION: next});
    let extended = json!({SIGNED_VERSION: next, EXTENDED_BY: bob.name});
    let debug = json!({"config": {"parameters": {"level": "debug"}}});
    let later = json!({"ttl": "1h"});
    let mut narrowed = annotated(extended.clone(), later.clone());
    narrowed["selector"] = json!({"matchLabels": {"a": "b"}});
    let nothing = json!({});
    let reapply = |user: &str| {
        annotated(
            json!({"rtcfg.dvext.io/reapply": format!("now by {user}")}),
            json!({}),
        )
    };
    bob.patch("generic g", reapply(&bob.name)).ok();
    for (patch, refusal) in [
        (reapply(&ann.name), NOT_YOUR_NAME),
        (
            annotated(json!({"rtcfg.dvext.io/deleting": "now by eve"}), json!({})),
            "deleting must be your own name",
        ),
        (
            annotated(json!({SET_BY: "eve"}), nothing.clone()),
            NOT_YOUR_NAME,
        ),
        (
            annotated(json!({EXTENDED_BY: "eve"}), later.clone()),
            NOT_YOUR_NAME,
        ),
        (
            annotated(json!({"rtcfg.dvext.io/reason": "x"}), nothing.clone()),
            NOT_THEIR_CHANGE,
        ),
        (annotated(moved_on, later.clone()), NOT_THEIR_CHANGE),
        (annotated(extended.clone(), debug.clone()), NOT_THEIR_CHANGE),
        (
            annotated(extended.clone(), json!({"config": null})),
            NOT_THEIR_CHANGE,
        ),
        (narrowed, NOT_THEIR_CHANGE),
    ] {
        assert_refused(bob.patch("generic g", patch), refusal);
    }
    bob.kubectl("label generic g team=a", "").ok();
    bob.patch("generic g", annotated(extended, later)).ok();

    // A plain edit, as by a GitOps tool, leaves the signature behind. It cannot be revived.
    bob.patch("generic g", json!({"spec": debug})).ok();
    let revived = json!({SIGNED_VERSION: version_after(&namespace, 0)});
    let answer = bob.patch("generic g", annotated(revived, nothing));
    assert_refused(answer, NOT_THEIR_CHANGE);
    bob.apply(generic("from-git").set("level", "info")).ok();

    bob.share_role_with(CONTROLLER);
    let owned = set_by("owned", &ann.name).to_string();
    kubectl_as(&namespace, CONTROLLER, "create -f -", &owned).ok();
}

#[test]
fn the_commands_of_today_and_of_the_release_pass() {
    let pod = TestPod::start(APP);
    let ann = User::new(&pod.namespace, "ann", &[]);
    let bob = User::new(&pod.namespace, "bob", &[]);
    enforce_for(&bob);
    pod.expect_service("Ready", "");

    let set =
        |value: &str| format!("set app level={value} --all --name g --for 1h --reason {value}");
    ann.run_with(released_configurator(), &set("info")).ok();
    bob.run_with(released_configurator(), &set("debug")).ok();
    ann.run(&set("info")).ok();
    bob.run("extend g 1h").ok();
    bob.run("reapply g").ok();
    let status = bob.run("status g").ok();
    assert!(status.contains(&ann.name), "{status}");
    bob.run(&set("info")).ok();
    ann.run("extend g 1h").ok();
    bob.run("extend g 1h").ok();
    ann.run_with(released_configurator(), &set("debug")).ok();
    for remover in [&ann, &bob] {
        ann.run("set app level=debug trace=true --all --name g")
            .ok();
        remover.run("unset app trace").ok();
    }
    bob.run("unset g").ok();
}
