//! The admission policy that keeps a sidecar to its own report.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{APP, Finished, Namespace, TestPod, eventually, generic};

const REFUSAL: &str = "may write only the ConfigReport of its own pod";

/// Installs the shipped policy for this namespace alone.
fn install_policy(namespace: &Namespace) {
    let manifests = include_str!("../../deploy/manifests/admission-policy.yaml");
    let manifests = manifests.replace("configurator-own-report", &namespace.name);
    let documents: Vec<Value> = serde_saphyr::from_multiple(&manifests).unwrap();
    let [policy, mut binding] = documents.try_into().unwrap();
    let labels = json!({"kubernetes.io/metadata.name": namespace.name});
    binding["spec"]["matchResources"] = json!({"namespaceSelector": {"matchLabels": labels}});
    namespace.apply(policy);
    namespace.apply(binding);
}

fn kubectl_as(namespace: &Namespace, kubeconfig: &Path, line: &str, input: &Value) -> Finished {
    let mut args = vec!["--kubeconfig", kubeconfig.to_str().unwrap()];
    args.extend(line.split(' '));
    namespace.kubectl(&args, &input.to_string())
}

#[test]
fn another_account_may_write_a_report_back_unchanged_and_no_more() {
    let settings = r#"{list: 'printf "a\ttype=integer"', each: {set: 'true', unset: 'true'}}"#;
    let mut pod = TestPod::new(&format!("{APP}settings: {settings}\noffer: all"));
    let namespace = pod.namespace.clone();
    let all_rights =
        json!([{"apiGroups": ["", "rtcfg.dvext.io"], "resources": ["*"], "verbs": ["*"]}]);
    let migrator = namespace.account("migrator", all_rights.clone());
    let migrate = |line: &str, input: &Value| kubectl_as(&namespace, &migrator, line, input);
    install_policy(&namespace);
    let new = json!({"apiVersion": "rtcfg.dvext.io/v1alpha1", "kind": "ConfigReport", "metadata": {"name": "web-0"}});
    eventually("the policy to be enforced", || {
        migrate("create --dry-run=server -f -", &new)
            .stderr
            .contains(REFUSAL)
    });

    let spec =
        json!({"serviceAccountName": "sidecar", "containers": [{"name": "app", "image": "app"}]});
    namespace.account("sidecar", all_rights);
    namespace.delete("pod", "web-0");
    namespace.create("pods", json!({"metadata": {"name": "web-0"}, "spec": spec}));
    pod.kubeconfig = namespace.kubeconfig_of_pod("sidecar", "web-0");
    pod.start_sidecar();
    pod.apply(generic("g").set("trace", true));
    pod.expect_state("g", "Applied");
    let uid = namespace.get("pods/web-0")["metadata"]["uid"].take();
    let catalog = format!("configreports/settings-{}", uid.as_str().unwrap());
    eventually("the pod's catalog", || !namespace.get(&catalog).is_null());
    pod.kill_sidecar();

    // Storage migrators use each of these three.
    let stored = namespace.get("configreports/web-0");
    let mut identity = new;
    identity["metadata"]["uid"] = stored["metadata"]["uid"].clone();
    identity["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
    migrate("replace -f -", &stored).ok();
    migrate(
        "apply --server-side --field-manager=migrator -f -",
        &identity,
    )
    .ok();
    migrate("patch configreport web-0 --type=merge -p {}", &Value::Null).ok();

    for change in [
        json!({"report": {"generics": []}}),
        json!({"metadata": {"labels": {"a": "b"}}}),
        json!({"metadata": {"finalizers": ["example.com/keep"]}}),
    ] {
        let patch = format!("patch configreport web-0 --type=merge -p {change}");
        let error = migrate(&patch, &Value::Null).failed();
        assert!(error.contains(REFUSAL), "{error}");
    }
}
