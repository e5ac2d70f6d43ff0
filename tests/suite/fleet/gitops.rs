//! What `kubectl wait`, Flux's rules and the shipped Argo CD health checks make of Generics and ConfigRollouts.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{
    helpers::{Controller, create_generic, run},
    web::WebPod,
};
use crate::support::{Cluster, Folder, Namespace, eventually_eq, finish, repository, rollout};

/// A namespace whose `argocd-cm` is patched as the docs say.
struct GitOps {
    namespace: Namespace,
    argo_cd_settings: Value,
}

impl GitOps {
    fn new() -> Self {
        let namespace = Namespace::new();
        let settings = json!({"metadata": {"name": "argocd-cm"}, "data": {"url": "kept"}});
        namespace.create("configmaps", settings);
        let patch = repository("deploy/argocd/health.yaml");
        let command = ["patch", "configmap", "argocd-cm", "--patch-file"];
        namespace
            .kubectl(&[&command[..], &[patch.to_str().unwrap()]].concat(), "")
            .ok();
        let argo_cd_settings = namespace.get("configmaps/argocd-cm")["data"].take();
        assert_eq!(argo_cd_settings["url"], "kept");
        Self {
            namespace,
            argo_cd_settings,
        }
    }

    /// Waits until the object's reason is this one, and then expects these verdicts of Flux and Argo CD.
    #[track_caller]
    fn expect(&self, resource: &str, reason: &str, verdicts: [&str; 2]) -> String {
        let mut object = Value::Null;
        let current_reason = || {
            object = self.namespace.get(resource);
            let ready = condition(&object, "Ready");
            if ready["observedGeneration"] == object["metadata"]["generation"] {
                ready["reason"].clone()
            } else {
                json!("Unseen")
            }
        };
        eventually_eq(current_reason, reason);
        let (health, message) = self.argo_cd_health(&object);
        assert_eq!([kstatus(&object), &health], verdicts, "{object}");
        message
    }

    /// Runs the script with no more of Lua's libraries than Argo CD gives it.
    fn argo_cd_health(&self, object: &Value) -> (String, String) {
        let kind = object["kind"].as_str().unwrap();
        let key = format!("resource.customizations.health.rtcfg.dvext.io_{kind}");
        let program = format!(
            "local check = assert(loadstring({}))
             local health = setfenv(check, {{obj = {}, ipairs = ipairs, pairs = pairs, table = table}})()
             io.write(health.status, ' ', health.message)",
            to_lua(&self.argo_cd_settings[key]),
            to_lua(object),
        );
        let output = finish(Command::new("lua5.1").arg("-"), &program).ok();
        let (health, message) = output.split_once(' ').unwrap();
        (health.to_owned(), message.to_owned())
    }

    fn kubectl_finds_ready(&self, resource: &str) -> bool {
        let wait = ["wait", resource, "--for=condition=Ready", "--timeout=0"];
        let finished = self.namespace.kubectl(&wait, "");
        assert!(
            finished.code == Some(0) || finished.stderr.contains("condition"),
            "{finished:?}"
        );
        finished.code == Some(0)
    }
}

fn to_lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(text) => {
            let escapes: String = text.bytes().map(|byte| format!("\\{byte}")).collect();
            format!("'{escapes}'")
        }
        Value::Array(items) => table(items.iter().map(to_lua).collect()),
        Value::Object(fields) => {
            let entry = |(key, value)| format!("[{}]={}", to_lua(&json!(key)), to_lua(value));
            table(fields.iter().map(entry).collect())
        }
    }
}

fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    conditions
        .find(|condition| condition["type"] == type_)
        .unwrap_or(&Value::Null)
}

/// The rules that Flux applies to a kind that it does not know.
fn kstatus(object: &Value) -> &'static str {
    let observed = &object["status"]["observedGeneration"];
    let is_behind = !observed.is_null() && *observed != object["metadata"]["generation"];
    if is_behind || condition(object, "Reconciling")["status"] == "True" {
        "InProgress"
    } else if condition(object, "Stalled")["status"] == "True" {
        "Failed"
    } else if condition(object, "Ready")["status"] == "False" {
        "InProgress"
    } else {
        "Current"
    }
}

const IN_PROGRESS: [&str; 2] = ["InProgress", "Progressing"];
const SUSPENDED: [&str; 2] = ["InProgress", "Suspended"];
const FAILED: [&str; 2] = ["Failed", "Degraded"];
const HEALTHY: [&str; 2] = ["Current", "Healthy"];

#[test]
fn a_rollout_is_healthy_only_when_its_latest_edit_is_complete() {
    const ROLLOUT: &str = "configrollouts/tuning";
    let gitops = GitOps::new();
    let namespace = &gitops.namespace;
    let pods = WebPod::fleet::<2>(namespace);
    let edit = |spec: Value| namespace.patch(ROLLOUT, json!({"spec": spec}));
    let setting = |level| json!({"config": {"parameters": {"level": level}}});
    let spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "service": "web",
        "config": {"parameters": {"level": "info"}},
        "steps": [{"pods": 1, "approve": true}],
        "bake": "1h",
    });
    namespace.create("configrollouts", rollout("tuning", spec));
    gitops.expect(ROLLOUT, "Unseen", IN_PROGRESS);

    let mut controller = Controller::with_rollouts(namespace);
    gitops.expect(ROLLOUT, "Baking", IN_PROGRESS);
    let in_two_days =
        (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48)).strftime("%a");
    let window = json!({"days": [in_two_days.to_string()], "from": "09:00", "to": "10:00", "timeZone": "Mars/Olympus"});
    edit(json!({"bake": "100ms", "windows": [window]}));
    let message = gitops.expect(ROLLOUT, "InvalidSpec", FAILED);
    assert!(message.contains("not a known time zone"), "{message}");
    edit(
        json!({"windows": [{"days": window["days"], "from": "09:00", "to": "10:00", "timeZone": "Europe/Berlin"}]}),
    );
    gitops.expect(ROLLOUT, "AwaitingWindow", SUSPENDED);
    edit(json!({"windows": null}));
    gitops.expect(ROLLOUT, "AwaitingApproval", SUSPENDED);
    assert!(!gitops.kubectl_finds_ready(ROLLOUT));
    run(namespace, "rollout promote tuning").ok();
    gitops.expect(ROLLOUT, "Complete", HEALTHY);
    assert!(gitops.kubectl_finds_ready(ROLLOUT));

    controller.program.terminate();
    for pod in &pods {
        pod.break_level("debug");
    }
    edit(setting("debug"));
    gitops.expect(ROLLOUT, "Unseen", IN_PROGRESS);
    assert!(
        !gitops.kubectl_finds_ready(ROLLOUT),
        "Ready is of the last edit"
    );

    let _controller = Controller::with_rollouts(namespace);
    let message = gitops.expect(ROLLOUT, "PodFailed", FAILED);
    assert!(message.contains("the disk is full"), "{message}");
    assert!(!gitops.kubectl_finds_ready(ROLLOUT));

    edit(setting("info"));
    gitops.expect(ROLLOUT, "Complete", HEALTHY);
}

#[test]
fn the_documented_generic_stays_healthy_under_a_set_and_cannot_override_it() {
    let gitops = GitOps::new();
    let namespace = &gitops.namespace;
    let [pod] = WebPod::fleet(namespace);
    let page = fs::read_to_string(repository("docs/guides/gitops.md")).unwrap();
    let block = page
        .split("```yaml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let commit = |name: &str| {
        let mut generic: Value = serde_saphyr::from_str(block).unwrap();
        generic["metadata"]["name"] = json!(name);
        generic["selector"]["matchLabels"]["app"] = json!("web");
        generic["spec"]["service"] = json!("web");
        generic["spec"]["config"]["parameters"] = json!({"level": "info"});
        namespace.create("generics", generic);
    };

    pod.hold();
    commit("settings");
    gitops.expect("generics/settings", "Unseen", IN_PROGRESS);
    let _controller = Controller::start(namespace);
    gitops.expect("generics/settings", "Waiting", IN_PROGRESS);
    pod.release();
    gitops.expect("generics/settings", "Applied", HEALTHY);

    run(namespace, "set web level=debug --all --name incident").ok();
    // The last name wins among Generics of the same second, so only the priority holds this one back.
    commit("settings-renamed");
    gitops.expect("generics/settings-renamed", "Overridden", HEALTHY);
    assert_eq!(pod.level(), "debug");

    create_generic(namespace, "typo", "verbose");
    let message = gitops.expect("generics/typo", "Rejected", FAILED);
    assert!(message.contains("verbose"), "{message}");
}

#[test]
fn kustomize_adds_the_health_checks_whether_or_not_argocd_cm_has_a_namespace() {
    let folder = Folder::new();
    for name in ["health.yaml", "kustomization.yaml"] {
        let text = fs::read(repository("deploy/argocd").join(name)).unwrap();
        folder.write(&format!("configurator/{name}"), text);
    }
    let docs = include_str!("../../../docs/guides/gitops.md");
    let blocks = docs.split("```yaml\n").skip(1);
    let blocks = blocks.map(|block| block.split("```").next().unwrap());
    let ways: Vec<&str> = blocks
        .filter(|block| block.starts_with("components:") || block.starts_with("patches:"))
        .collect();
    assert_eq!(ways.len(), 2);

    let cluster = Cluster::shared();
    for way in ways {
        for namespace in [json!("argocd"), Value::Null] {
            let mut metadata = json!({"name": "argocd-cm"});
            if !namespace.is_null() {
                metadata["namespace"] = namespace.clone();
            }
            let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"url": "kept"}});
            folder.write("settings.yaml", settings.to_string());
            folder.write(
                "kustomization.yaml",
                format!("resources: [settings.yaml]\n{way}"),
            );

            let built = cluster.kubectl(&["kustomize", folder.root().to_str().unwrap()], "");

            let built: Value = serde_saphyr::from_str(&built.ok()).unwrap();
            assert_eq!(built["metadata"]["namespace"], namespace);
            assert_eq!(built["data"]["url"], "kept");
            for kind in ["Generic", "ConfigRollout"] {
                let key = format!("resource.customizations.health.rtcfg.dvext.io_{kind}");
                assert!(built["data"][key].is_string(), "{built}");
            }
        }
    }
}
