//! Argo Rollouts and the Secrets Store CSI driver, as CRDs of the same shape.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::{eventually, eventually_eq};

const ARGO: &str = "argoproj.io/v1alpha1";
const CSI: &str = "secrets-store.csi.x-k8s.io/v1";

/// The objects of one custom kind in the test's namespace.
struct CustomApi<'a> {
    fixture: &'a Fixture,
    api_version: &'static str,
    kind: &'static str,
    path: String,
}

impl<'a> CustomApi<'a> {
    fn install(
        fixture: &'a Fixture,
        api_version: &'static str,
        kind: &'static str,
        plural: &str,
    ) -> Self {
        let (group, version) = api_version.split_once('/').unwrap();
        let any_object = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": any_object});
        let crd = json!({
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        fixture
            .cluster
            .call(
                "POST",
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
                &crd,
            )
            .unwrap();
        let path = format!("/apis/{api_version}/namespaces/{}/{plural}", fixture.name);
        eventually("the CRD to be served", || {
            fixture.cluster.call("GET", &path, &Value::Null).is_ok()
        });
        Self {
            fixture,
            api_version,
            kind,
            path,
        }
    }

    fn create(&self, mut object: Value) {
        object["apiVersion"] = json!(self.api_version);
        object["kind"] = json!(self.kind);
        self.fixture
            .cluster
            .call("POST", &self.path, &object)
            .unwrap();
    }

    fn call(&self, method: &str, name: &str, body: Value) -> Value {
        self.fixture
            .cluster
            .call(method, &format!("{}/{name}", self.path), &body)
            .unwrap()
    }

    fn get(&self, name: &str) -> Value {
        self.call("GET", name, Value::Null)
    }
}

#[test]
fn rollouts_are_pending_until_installed_and_then_roll_or_restart() {
    let fixture = Fixture::new();
    let reloader = fixture.start_with_rules(documented_rules(), &["--is-Argo-Rollouts=true"]);
    reloader.expect_log("the cluster has no kind Rollout");
    let rollouts = CustomApi::install(&fixture, ARGO, "Rollout", "rollouts");
    for strategy in ["rollout", "restart", "restrat"] {
        let annotations = json!({AUTO: "true", "reloader.stakater.com/rollout-strategy": strategy});
        rollouts.create(workload(
            strategy,
            annotations,
            pod_using(&["configmaps/app"]),
        ));
    }
    let by_reference =
        json!({"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
    rollouts.create(
        json!({"metadata": {"name": "ref", "annotations": {NAMED: "app"}}, "spec": by_reference}),
    );
    let table = [
        ("rollout", false),
        ("restrat", false),
        ("restart", true),
        ("ref", true),
    ];
    eventually("their adoption", || {
        table
            .iter()
            .all(|(name, _)| !record(&rollouts.get(name)).is_null())
    });

    fixture.set("configmaps/app", "2");

    for (name, restarts) in table {
        eventually_eq(|| fixture.count_events(name, "Reloaded"), 1);
        let rollout = rollouts.get(name);
        assert_eq!(rollout["spec"]["restartAt"].is_string(), restarts);
        assert_eq!(marks(&rollout) == marked_for_app(), !restarts);
    }
    fixture.expect_warning("restrat", "did you mean `restart`?");
}

#[test]
fn a_csi_rotation_rolls_once_and_pods_that_come_and_go_do_not() {
    let fixture = Fixture::new();
    let csi = json!({"driver": "secrets-store.csi.k8s.io", "volumeAttributes": {"secretProviderClass": "vault"}});
    let container =
        json!({"name": "app", "image": "app", "volumeMounts": [{"name": "v", "mountPath": "/v"}]});
    let pod = json!({"containers": [container], "volumes": [{"name": "v", "csi": csi}]});
    let table = [
        ("auto", json!({AUTO: "true"}), 1),
        (
            "typed",
            json!({"secretproviderclass.reloader.stakater.com/auto": "true"}),
            1,
        ),
        (
            "named",
            json!({"secretproviderclass.reloader.stakater.com/reload": "va.*"}),
            1,
        ),
        (
            "excluded",
            json!({AUTO: "true", "secretproviderclasses.exclude.reloader.stakater.com/reload": "vault"}),
            0,
        ),
    ];
    for (name, annotations, _) in &table {
        fixture.deploy(name, annotations.clone(), pod.clone());
    }
    let flags = [
        "--enable-csi-integration",
        "--reload-on-create",
        "--reload-on-delete",
    ];
    let reloader = fixture.start_with_rules(documented_rules(), &flags);
    reloader.expect_log("the cluster has no kind SecretProviderClassPodStatus");
    let classes = CustomApi::install(
        &fixture,
        CSI,
        "SecretProviderClass",
        "secretproviderclasses",
    );
    let statuses = CustomApi::install(
        &fixture,
        CSI,
        "SecretProviderClassPodStatus",
        "secretproviderclasspodstatuses",
    );
    let mounted = |pod: &str, version: &str| {
        let status = json!({"secretProviderClassName": "vault", "objects": [{"id": "db", "version": version}]});
        json!({"metadata": {"name": pod}, "status": status})
    };
    let pods = ["one", "two"];
    for pod in pods {
        statuses.create(mounted(pod, "6"));
    }
    classes.create(json!({"metadata": {"name": "vault"}}));
    // The class may be recorded before any of its mounts, and a rotation counts only against a recorded mount.
    let hash_of_6 = "1a97baefefda72878a7174385c62f9ae88b85cdf";
    for name in ["auto", "typed", "named"] {
        eventually(name, || {
            record(&fixture.deployment(name))
                .to_string()
                .contains(hash_of_6)
        });
    }
    let rolls = table.map(|(name, _, rolls)| (name, rolls));

    statuses.call("PATCH", "one", mounted("one", "7"));
    fixture.expect_rolls(&rolls);
    let expected = json!({"app/STAKATER_VAULT_SECRETPROVIDERCLASS": "f1fd56a3007d53b87b6f41573a0f997234aab18b"});
    assert_eq!(json!(marks(&fixture.deployment("auto"))), expected);

    statuses.call("PATCH", "two", mounted("two", "7"));
    statuses.create(mounted("three", "its own"));
    for pod in pods {
        statuses.call("DELETE", pod, Value::Null);
    }
    fixture.expect_rolls(&rolls);
}
