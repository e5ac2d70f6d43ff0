//! The policy that keeps the author of a rollout from approving it.

use serde_json::{Value, json};

use super::{
    User, assert_refused, controller::controller_command, install_policy, rollout, set_by,
    set_by::SET_BY,
};
use crate::support::{APP, Namespace, Program, TestPod, eventually_eq};

const LOGS: &str = "configrollout logs";
const PROMOTE: &str = "rtcfg.dvext.io/promote";
const NOT_YOURSELF: &str = "someone else must promote it";
const NAME_YOURSELF: &str = "must name whoever sets its values";
const KEEP_THE_AUTHOR: &str = "may change only with the values";
const KEEP_THE_STEPS: &str = "a step with approve must stay";

fn needing_approval(author: Option<&str>) -> Value {
    let mut manifest = rollout("logs", json!({"level": "debug"}));
    manifest["spec"]["steps"] = json!([{"pods": 1}, {"pods": "50%", "approve": true}]);
    if let Some(author) = author {
        manifest["metadata"]["annotations"] = json!({SET_BY: author});
    }
    manifest
}

fn enforce_for(user: &User) {
    let manifests = include_str!("../../../deploy/manifests/approval-policy.yaml");
    let unsigned = needing_approval(None);
    install_policy(manifests, "configurator-approval", user, unsigned);
}

fn edit(annotations: Value, spec: Value) -> Value {
    json!({"metadata": {"annotations": annotations}, "spec": spec})
}

fn level(value: &str) -> Value {
    json!({"config": {"parameters": {"level": value}}})
}

#[test]
fn no_edit_lets_the_author_approve() {
    let namespace = Namespace::new();
    let [ann, bob] = ["ann", "bob"].map(|name| User::new(&namespace, name, &[]));
    enforce_for(&ann);
    assert_refused(ann.apply(needing_approval(Some(&bob.name))), NAME_YOURSELF);
    ann.apply(needing_approval(Some(&ann.name))).ok();

    let annotate = |annotations| edit(annotations, json!({}));
    let steps = |steps| edit(json!({}), json!({"steps": steps}));
    let approval = json!({"pods": "50%", "approve": true});
    let everywhere = json!({"matchExpressions": [{"key": "x", "operator": "DoesNotExist"}]});
    #[rustfmt::skip]
    let table = [
        (&ann, annotate(json!({PROMOTE: "any"})), NOT_YOURSELF),
        (&ann, annotate(json!({PROMOTE: "any", SET_BY: bob.name})), NOT_YOURSELF),
        (&ann, annotate(json!({SET_BY: bob.name})), KEEP_THE_AUTHOR),
        (&ann, annotate(json!({SET_BY: null})), KEEP_THE_AUTHOR),
        (&ann, edit(json!({SET_BY: bob.name}), level("info")), NAME_YOURSELF),
        (&ann, steps(json!([{"pods": 1}])), KEEP_THE_STEPS),
        (&ann, steps(json!([{"pods": 1}, {"pods": "50%"}])), KEEP_THE_STEPS),
        (&ann, steps(json!([{"pods": "100%"}, approval])), KEEP_THE_STEPS),
        (&ann, steps(json!([{"pods": 1}, {"pods": "100%"}, approval])), KEEP_THE_STEPS),
        (&ann, steps(json!([{"selector": everywhere}, approval])), KEEP_THE_STEPS),
        (&bob, steps(json!([{"pods": 1}])), KEEP_THE_STEPS),
        (&bob, annotate(json!({SET_BY: bob.name})), KEEP_THE_AUTHOR),
        (&bob, edit(json!({}), level("info")), NAME_YOURSELF),
        (&bob, edit(json!({}), json!({"priority": 5})), NAME_YOURSELF),
        (&bob, edit(json!({SET_BY: bob.name, PROMOTE: "any"}), level("info")), NOT_YOURSELF),
    ];
    for (user, patch, refusal) in table {
        assert_refused(user.patch(LOGS, patch), refusal);
    }
    let approve = r#"{"status": {"approved": true}}"#;
    let line = format!("patch {LOGS} --subresource=status --type=merge -p");
    let as_admin: Vec<&str> = line.split(' ').chain([approve]).collect();
    assert_refused(namespace.kubectl(&as_admin, ""), "only the controller");

    // An edit of the pace leaves the author as she is. An edit of the values makes a new one.
    let slower = json!([{"pods": 1, "bake": "5m"}, approval, {"pods": "80%"}]);
    bob.patch(LOGS, steps(slower)).ok();
    bob.patch(LOGS, annotate(json!({PROMOTE: "1"}))).ok();
    ann.patch(LOGS, annotate(json!({"rtcfg.dvext.io/abort": "1"})))
        .ok();
    bob.patch(LOGS, edit(json!({SET_BY: bob.name}), level("info")))
        .ok();
    let promote = annotate(json!({PROMOTE: "2"}));
    assert_refused(bob.patch(LOGS, promote.clone()), NOT_YOURSELF);
    ann.patch(LOGS, promote).ok();

    // More time takes no new approval, so it must come from someone else.
    let until = |time: Value| edit(json!({}), json!({"expiresAt": time}));
    bob.patch(LOGS, until(json!("2999-01-01T00:00:00Z"))).ok();
    for later in [json!("2999-01-01T00:00:00-01:00"), Value::Null] {
        assert_refused(bob.patch(LOGS, until(later)), "someone else must extend it");
    }
    ann.patch(LOGS, until(json!("2999-06-01T00:00:00Z"))).ok();

    // A false author cannot be slipped in before the step that needs approval.
    let mut free = rollout("free", json!({"level": "debug"}));
    free["metadata"]["annotations"] = json!({SET_BY: bob.name});
    ann.apply(free).ok();
    let answer = ann.patch("configrollout free", steps(json!([approval])));
    assert_refused(answer, NAME_YOURSELF);
}

#[test]
fn a_colleague_promotes_and_a_later_value_needs_its_own_approval() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let [ann, bob] = ["ann", "bob"].map(|name| User::new(namespace, name, &[]));
    enforce_for(&ann);
    set_by::enforce_for(&ann);
    let mut command = controller_command(&pod);
    let mut controller = Program::start(&mut command);
    let expect = |generation: i64, phase: &str| {
        let standing = || {
            let status = namespace.get("configrollouts/logs")["status"].take();
            json!([status["observedGeneration"], status["phase"]])
        };
        eventually_eq(standing, json!([generation, phase]));
    };

    ann.apply(needing_approval(Some(&ann.name))).ok();
    expect(1, "AwaitingApproval");
    assert_refused(ann.run("rollout promote logs"), NOT_YOURSELF);

    // The approval is still on its way to the controller when the value changes.
    assert!(controller.terminate().success());
    let approved = namespace.get("configrollouts/logs")["status"]["revision"].take();
    bob.patch(LOGS, edit(json!({PROMOTE: approved}), json!({})))
        .ok();
    ann.patch(LOGS, edit(json!({}), level("info"))).ok();
    let _controller = Program::start(&mut command);
    expect(2, "AwaitingApproval");

    bob.run("rollout promote logs").ok();
    expect(2, "Complete");
    ann.patch(LOGS, edit(json!({}), level("debug"))).ok();
    expect(3, "AwaitingApproval");
    ann.run("rollout abort logs").ok();
}
