//! The controller, under both policies.

use std::process::Command;

use kube::config::Kubeconfig;
use serde_json::json;

use super::{CONTROLLER, User, rights, rollout, set_by};
use crate::support::{APP, Program, TestPod, configurator, eventually_eq};

/// Sets up the chart's service account, with no right to a parameter but the one that the policy's manifest gives.
pub(super) fn controller_command(pod: &TestPod) -> Command {
    let namespace = &pod.namespace;
    let ours = [
        "generics",
        "generics/status",
        "configreports",
        "configrollouts",
        "configrollouts/status",
    ];
    let rules = json!([
        {"apiGroups": ["rtcfg.dvext.io"], "resources": ours, "verbs": ["*"]},
        {"apiGroups": ["", "coordination.k8s.io"], "resources": ["pods", "events", "leases"], "verbs": ["*"]},
    ]);
    namespace.account("controller", rules);
    let bind = format!("create rolebinding chart --role controller --user {CONTROLLER}");
    let bind: Vec<&str> = bind.split(' ').collect();
    namespace.kubectl(&bind, "").ok();

    let mut kubeconfig = json!(Kubeconfig::read_from(namespace.cluster.kubeconfig()).unwrap());
    kubeconfig["users"][0]["user"]["as"] = json!(CONTROLLER);
    pod.write("controller.kubeconfig", kubeconfig.to_string());
    let mut command = configurator();
    command.args(["controller", "--rollouts", "--namespace", &namespace.name]);
    command.env("KUBECONFIG", pod.path("controller.kubeconfig"));
    command.env("POD_NAMESPACE", &namespace.name);
    command
}

#[test]
fn it_carries_out_a_rollout_in_the_name_of_its_author() {
    let pod = TestPod::start(APP);
    let namespace = &pod.namespace;
    let dev = User::new(namespace, "dev", &["app:level"]);
    rights::enforce_for(&dev);
    set_by::enforce_for(&dev);
    let _controller = Program::start(&mut controller_command(&pod));

    let mut manifest = rollout("logs", json!({"level": "debug"}));
    manifest["metadata"]["annotations"] = json!({set_by::SET_BY: dev.name});
    let apply = "apply --field-manager=configurator-script -f -";
    dev.kubectl(apply, &manifest.to_string()).ok();
    let phase = || namespace.get("configrollouts/logs")["status"]["phase"].take();
    eventually_eq(phase, "Complete");
    let owned = namespace.get("generics")["items"][0].take();
    assert_eq!(owned["metadata"]["annotations"][set_by::SET_BY], dev.name);

    dev.kubectl("delete configrollout logs", "").ok();
    eventually_eq(|| namespace.get("generics")["items"].take(), json!([]));
}
