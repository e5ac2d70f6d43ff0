//! The opt-in admission policies on Generics and ConfigRollouts, as the chart's manifests have them.

mod approval;
mod controller;
mod rights;
mod set_by;

use std::{path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::support::{Finished, Namespace, configurator, eventually, finish};

const CONTROLLER: &str = "system:serviceaccount:configurator:configurator-controller";

/// Installs a policy for this namespace alone, and waits until it refuses `user` the object `refused`.
fn install_policy(manifests: &str, name: &str, user: &User, refused: impl ToString) {
    let namespace = &user.namespace;
    let own_name = format!("{name}-{}", namespace.name);
    let manifests = manifests.replace(name, &own_name);
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(&manifests).unwrap();
    let labels = json!({"kubernetes.io/metadata.name": namespace.name});
    for document in &mut documents {
        if document["kind"] == "ValidatingAdmissionPolicyBinding" {
            document["spec"]["matchResources"] =
                json!({"namespaceSelector": {"matchLabels": labels}});
        }
    }
    // Tests that run at once share the policy's roles, which a server-side apply creates without a race.
    let list = json!({"apiVersion": "v1", "kind": "List", "items": documents});
    let apply = ["apply", "--server-side", "-f", "-"];
    namespace.kubectl(&apply, &list.to_string()).ok();
    eventually("the policy to be enforced", || {
        let answer = user.kubectl("create --dry-run=server -f -", &refused.to_string());
        answer.stderr.contains(&own_name)
    });
}

/// Waits until `user` may write Generics. The API server learns of a new Role or binding by a watch.
fn await_role(namespace: &Namespace, user: &str) {
    let attributes = json!({"verb": "create", "namespace": namespace.name, "group": "rtcfg.dvext.io", "resource": "generics"});
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    eventually("the role to hold", || {
        let answer = namespace.cluster.call("POST", path, &review).unwrap();
        answer["status"]["allowed"] == true
    });
}

/// Someone who may write Generics and ConfigRollouts in one namespace.
struct User {
    name: String,
    namespace: Namespace,
    kubeconfig: PathBuf,
}

impl User {
    /// `parameters` are the `resourceNames` of the user's right to set parameters.
    fn new(namespace: &Namespace, account: &str, parameters: &[&str]) -> Self {
        let group = ["rtcfg.dvext.io"];
        let verbs = [
            "get", "list", "watch", "create", "update", "patch", "delete",
        ];
        let kinds = ["generics", "configrollouts", "configreports"];
        let mut rules = vec![
            json!({"apiGroups": group, "resources": kinds, "verbs": verbs}),
            json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}),
        ];
        if !parameters.is_empty() {
            rules.push(json!({"apiGroups": group, "resources": ["parameters"], "resourceNames": parameters, "verbs": ["set"]}));
        }
        let name = format!("system:serviceaccount:{}:{account}", namespace.name);
        let kubeconfig = namespace.account(account, json!(rules));
        await_role(namespace, &name);
        Self {
            name,
            namespace: namespace.clone(),
            kubeconfig,
        }
    }

    /// Gives this user's Role to another, such as the controller.
    fn share_role_with(&self, user: &str) {
        let (_prefix, role) = self.name.rsplit_once(':').unwrap();
        let args = ["create", "rolebinding", "shared", "--role", role];
        let args = [&args[..], &["--user", user]].concat();
        self.namespace.kubectl(&args, "").ok();
        await_role(&self.namespace, user);
    }

    fn kubectl(&self, line: &str, input: &str) -> Finished {
        kubectl_as(&self.namespace, &self.name, line, input)
    }

    fn apply(&self, manifest: impl ToString) -> Finished {
        self.kubectl("apply -f -", &manifest.to_string())
    }

    fn patch(&self, object: &str, patch: Value) -> Finished {
        let line = format!("patch {object} --type=merge --patch-file=/dev/stdin");
        self.kubectl(&line, &patch.to_string())
    }

    fn run(&self, line: &str) -> Finished {
        self.run_with(configurator(), line)
    }

    fn run_with(&self, mut program: Command, line: &str) -> Finished {
        program.env("KUBECONFIG", &self.kubeconfig);
        finish(program.args(line.split(' ')), "")
    }
}

fn kubectl_as(namespace: &Namespace, user: &str, line: &str, input: &str) -> Finished {
    let mut args = vec!["--as", user];
    args.extend(line.split(' '));
    namespace.kubectl(&args, input)
}

fn rollout(name: &str, parameters: Value) -> Value {
    json!({
        "apiVersion": "rtcfg.dvext.io/v1alpha1",
        "kind": "ConfigRollout",
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": {}},
            "service": "app",
            "config": {"parameters": parameters},
            "steps": [{"pods": 1}],
            "bake": "0s",
        },
    })
}

#[track_caller]
fn assert_refused(answer: Finished, words: &str) {
    let error = answer.failed();
    assert!(error.contains(words), "no {words:?} in:\n{error}");
}
