//! A namespace with workloads and sources, and a reloader that is confined to it.

use std::{collections::BTreeMap, ops::Deref, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{
    fleet::helpers,
    support::{Namespace, Program, configurator, eventually, eventually_eq, get},
};

pub const AUTO: &str = "reloader.stakater.com/auto";
pub const NAMED: &str = "configmap.reloader.stakater.com/reload";
pub const NAMED_SECRET: &str = "secret.reloader.stakater.com/reload";
pub const EXCLUDE: &str = "configmaps.exclude.reloader.stakater.com/reload";
pub const SEEN: &str = "rtcfg.dvext.io/reloader-seen";
/// What `sha1sum` makes of `k=2`.
pub const HASH_OF_2: &str = "e5eb05bb23136deb5962f9004ae449e74f7e0547";

pub struct Fixture(Namespace);

impl Deref for Fixture {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

/// A pod that takes its environment from these sources, each written as `configmaps/app`.
pub fn pod_using(sources: &[&str]) -> Value {
    let mut env_from = Vec::new();
    for source in sources {
        env_from.push(match source.split_once('/').unwrap() {
            ("configmaps", name) => json!({"configMapRef": {"name": name}}),
            (_, name) => json!({"secretRef": {"name": name}}),
        });
    }
    json!({"containers": [{"name": "app", "image": "app", "envFrom": env_from}]})
}

/// The rules that the documentation asks for.
pub fn documented_rules() -> Value {
    helpers::documented_rules("The reloader")
}

/// The value of a series, or 0.
pub fn metric(reloader: &Program, series: &str) -> f64 {
    let (_, page) = get(reloader.port_after("listening on 127.0.0.1:"), "/metrics").unwrap();
    let prefix = format!("reloader_{series} ");
    let value = page.lines().find_map(|line| line.strip_prefix(&prefix));
    value.map_or(0.0, |value| value.parse().unwrap())
}

impl Fixture {
    /// With the ConfigMap `app` and the Secret `db`, in which `k` is 1.
    pub fn new() -> Self {
        let fixture = Self(Namespace::new());
        fixture.add("configmaps/app", json!({}));
        fixture.add("secrets/db", json!({}));
        fixture
    }

    /// Like [`Self::new`], and with the Deployment `web`, which follows both.
    pub fn with_web() -> Self {
        let fixture = Self::new();
        fixture.deploy(
            "web",
            json!({AUTO: "true"}),
            pod_using(&["configmaps/app", "secrets/db"]),
        );
        fixture
    }

    /// A reloader for all namespaces, which the test must confine.
    pub fn cluster_wide_command(&self, flags: &[&str]) -> Command {
        let mut command = configurator();
        command
            .args(["reloader", "--listen=127.0.0.1:0", "--log-level=trace"])
            .args(flags);
        command
            .env("KUBECONFIG", self.cluster.kubeconfig())
            .env_remove("KUBERNETES_NAMESPACE");
        command.env_remove("ALERT_ON_RELOAD");
        command
    }

    pub fn command(&self, flags: &[&str]) -> Command {
        self.cluster_wide_command(&[&["--namespaces", &self.name], flags].concat())
    }

    pub fn start(&self, flags: &[&str]) -> Program {
        Program::start(&mut self.command(flags))
    }

    pub fn start_with_rules(&self, rules: Value, flags: &[&str]) -> Program {
        let kubeconfig = self.grant(rules);
        self.expect_right("create", "events");
        Program::start(self.command(flags).env("KUBECONFIG", kubeconfig))
    }

    pub fn grant(&self, rules: Value) -> PathBuf {
        self.account("reloader", rules)
    }

    /// Waits until the account of [`Self::grant`] has this right. A reloader that starts before its role counts may
    /// be refused one list and not another, and then adopts a workload with only some of its sources.
    #[track_caller]
    pub fn expect_right(&self, verb: &str, resource: &str) {
        let review = json!({"spec": {
            "user": format!("system:serviceaccount:{}:reloader", self.name),
            "resourceAttributes": {"namespace": self.name, "verb": verb, "resource": resource},
        }});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        eventually("the role to be in effect", || {
            self.cluster.call("POST", path, &review).unwrap()["status"]["allowed"] == true
        });
    }

    /// Makes a source in which `k` is 1.
    pub fn add(&self, source: &str, mut metadata: Value) {
        let (plural, name) = source.split_once('/').unwrap();
        metadata["name"] = json!(name);
        self.create(
            plural,
            json!({"metadata": metadata, data_field(source): {"k": "1"}}),
        );
    }

    pub fn set(&self, source: &str, value: &str) {
        self.set_key(source, "k", value);
    }

    pub fn set_key(&self, source: &str, key: &str, value: &str) {
        self.patch(source, json!({data_field(source): {key: value}}));
    }

    pub fn remove(&self, resource: &str) {
        self.cluster
            .call("DELETE", &self.path(resource), &Value::Null)
            .unwrap();
    }

    pub fn annotate(&self, resource: &str, annotations: Value) {
        self.patch(resource, json!({"metadata": {"annotations": annotations}}));
    }

    /// Labels the Namespace itself.
    pub fn set_labels(&self, labels: Value) {
        let path = format!("/api/v1/namespaces/{}", self.name);
        let patch = json!({"metadata": {"labels": labels}});
        self.cluster.call("PATCH", &path, &patch).unwrap();
    }

    pub fn deploy(&self, name: &str, annotations: Value, pod: Value) {
        self.create("deployments", workload(name, annotations, pod));
    }

    pub fn deployment(&self, name: &str) -> Value {
        self.get(&format!("deployments/{name}"))
    }

    /// Waits until each workload carries a record. A bare name is a Deployment's.
    #[track_caller]
    pub fn expect_adopted(&self, workloads: &[&str]) {
        for name in workloads {
            let resource = if name.contains('/') {
                name.to_string()
            } else {
                format!("deployments/{name}")
            };
            eventually(&format!("a record on {resource}"), || {
                !record(&self.get(&resource)).is_null()
            });
        }
    }

    pub fn count_events(&self, name: &str, reason: &str) -> usize {
        self.event_messages(name, reason).len()
    }

    /// The messages of the Events with this reason about the object of that name, oldest first.
    pub fn event_messages(&self, name: &str, reason: &str) -> Vec<String> {
        let mut events = self.events(name);
        events.retain(|(event_reason, _)| event_reason == reason);
        events.into_iter().map(|(_, message)| message).collect()
    }

    #[track_caller]
    pub fn expect_warning(&self, name: &str, words: &str) {
        let warned = || {
            let warnings = self.event_messages(name, "ReloadFail");
            warnings.iter().any(|message| message.contains(words))
        };
        eventually(
            &format!("a Warning about {name} that says {words:?}"),
            warned,
        );
    }

    /// Waits for that many rolls of each, and then shows that no more were on their way.
    #[track_caller]
    pub fn expect_rolls(&self, expected: &[(&str, usize)]) {
        let rolls = || {
            expected
                .iter()
                .map(|&(name, _)| (name, self.count_events(name, "Reloaded")))
                .collect::<Vec<_>>()
        };
        eventually_eq(rolls, expected);
        self.catch_up();
        assert_eq!(rolls(), expected);
        for &(name, count) in expected {
            if count == 0 {
                assert_eq!(marks(&self.deployment(name)), BTreeMap::new(), "{name}");
            }
        }
    }

    /// Has another workload rolled twice. By the second time, the reloader has acted on all that came before the first.
    #[track_caller]
    pub fn catch_up(&self) {
        let sources = ["configmaps/sentinel", "secrets/sentinel"];
        if self.deployment("sentinel").is_null() {
            for source in sources {
                self.add(source, json!({"labels": {"reload": "yes"}}));
            }
            self.deploy(
                "sentinel",
                json!({NAMED: "sentinel", NAMED_SECRET: "sentinel"}),
                pod_using(&[]),
            );
        }
        let digests = || record(&self.deployment("sentinel"))["sources"].to_string();
        eventually("the sentinel to be adopted", || {
            digests().contains("digest") && !digests().contains("absent")
        });
        let before = self.count_events("sentinel", "Reloaded");
        for round in before..before + 2 {
            for source in sources {
                self.set(source, &format!("round {round}"));
            }
            eventually("the sentinel to roll", || {
                self.count_events("sentinel", "Reloaded") > round
            });
        }
    }
}

fn data_field(source: &str) -> &'static str {
    if source.starts_with("secrets/") {
        "stringData"
    } else {
        "data"
    }
}

/// A Deployment, StatefulSet, DaemonSet or Rollout.
pub fn workload(name: &str, annotations: Value, pod: Value) -> Value {
    let labels = json!({"app": name});
    json!({
        "metadata": {"name": name, "annotations": annotations},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

pub fn record(workload: &Value) -> Value {
    workload["metadata"]["annotations"][SEEN]
        .as_str()
        .and_then(|text| text.parse().ok())
        .unwrap_or_default()
}

/// The `STAKATER_` variables of a workload, by `container/variable`.
pub fn marks(workload: &Value) -> BTreeMap<String, String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut marks = BTreeMap::new();
    for container in list(&workload["spec"]["template"]["spec"]["containers"]) {
        let container_name = text(&container["name"]);
        for variable in list(&container["env"]) {
            let name = text(&variable["name"]);
            if name.starts_with("STAKATER_") {
                marks.insert(format!("{container_name}/{name}"), text(&variable["value"]));
            }
        }
    }
    marks
}

/// What [`marks`] gives once `k` in the ConfigMap `app` has become 2.
pub fn marked_for_app() -> BTreeMap<String, String> {
    [(
        "app/STAKATER_APP_CONFIGMAP".to_owned(),
        HASH_OF_2.to_owned(),
    )]
    .into()
}
