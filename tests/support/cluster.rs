//! A real API server, and a namespace of it for each test.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use kube::{Client, Config, config::Kubeconfig};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{Finished, configurator, eventually, finish, repository};

pub struct Cluster {
    dir: PathBuf,
    client: Client,
    runtime: Runtime,
    /// Holds `dir`, for a cluster that this test started.
    scratch: Option<TempDir>,
}

impl Cluster {
    /// The cluster that `make test` started, with the CRDs installed.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> = LazyLock::new(|| {
            let dir = std::env::var_os("TEST_CLUSTER")
                .expect("these tests need a cluster: run them with `make test`");
            let cluster = Cluster::open(dir.into(), None);
            cluster.install_crds();
            cluster
        });
        Arc::clone(&SHARED)
    }

    /// A new cluster with no CRDs, for a test that would disturb others.
    pub fn private() -> Arc<Self> {
        Self::private_with(&[])
    }

    /// Like [`Self::private`], with these variables in the servers' environment, from which etcd reads its settings.
    pub fn private_with(environment: &[(&str, &str)]) -> Arc<Self> {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path().join("cluster");
        let mut up = cluster_script("up", &dir);
        finish(up.envs(environment.iter().copied()), "").ok();
        Self::open(dir, Some(scratch))
    }

    fn open(dir: PathBuf, scratch: Option<TempDir>) -> Arc<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let kubeconfig = Kubeconfig::read_from(dir.join("kubeconfig")).unwrap();
        let mut config = Config::try_from(kubeconfig).unwrap();
        // kube would take `HTTPS_PROXY` even for a server on loopback.
        config.proxy_url = None;
        let client = runtime.block_on(async { Client::try_from(config).unwrap() });
        Arc::new(Self {
            dir,
            client,
            runtime,
            scratch,
        })
    }

    pub fn install_crds(&self) {
        let crds = finish(configurator().arg("crd"), "").ok();
        self.kubectl(&["apply", "-f", "-"], &crds).ok();
        eventually("the CRDs to be served", || {
            let list = [
                "get",
                "generics,configreports,configrollouts",
                "--namespace=default",
            ];
            self.kubectl(&list, "").code == Some(0)
        });
    }

    pub fn restart_api(&self) {
        self.disturb("restart-api");
    }

    pub fn back_up_etcd(&self) {
        self.disturb("backup");
    }

    /// Goes back to the backup. The API server is down meanwhile.
    pub fn restore_etcd(&self) {
        self.disturb("restore");
    }

    fn disturb(&self, verb: &str) {
        assert!(self.scratch.is_some(), "{verb} needs a private cluster");
        finish(&mut cluster_script(verb, &self.dir), "").ok();
    }

    /// One of the cluster's certificates or keys, such as `ca.crt`.
    pub fn pki(&self, name: &str) -> PathBuf {
        self.dir.join("pki").join(name)
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    pub fn kubectl_command(&self) -> Command {
        let mut command = Command::new("kubectl");
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.dir.join("cache"));
        command
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Finished {
        finish(self.kubectl_command().args(args), input)
    }

    /// One call to the API, far cheaper than a run of kubectl. A PATCH is a merge patch.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value, kube::Error> {
        let content_type = if method == "PATCH" {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into()
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body)
            .unwrap();
        self.runtime.block_on(self.client.request(request))
    }

    /// The object or list at `path`, or null if there is none.
    pub fn get(&self, path: &str) -> Value {
        match self.call("GET", path, &Value::Null) {
            Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
            // A connection that was idle when the server restarted fails once.
            Err(kube::Error::Service(_)) => {
                self.call("GET", path, &Value::Null).unwrap_or_default()
            }
            answer => answer.unwrap(),
        }
    }

    pub fn namespace(self: &Arc<Self>) -> Namespace {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let name = format!("test-{}-{number}", std::process::id());
        let object = json!({"metadata": {"name": name}});
        self.call("POST", "/api/v1/namespaces", &object).unwrap();
        Namespace {
            cluster: Arc::clone(self),
            name,
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if self.scratch.is_some() {
            finish(&mut cluster_script("down", &self.dir), "");
        }
    }
}

fn cluster_script(verb: &str, dir: &Path) -> Command {
    let mut command = Command::new(repository("scripts/cluster"));
    command.arg(verb).arg(dir);
    command
}

#[derive(Clone)]
pub struct Namespace {
    pub cluster: Arc<Cluster>,
    pub name: String,
}

impl Namespace {
    /// A new namespace of the shared cluster.
    pub fn new() -> Self {
        Cluster::shared().namespace()
    }

    pub fn kubectl(&self, args: &[&str], input: &str) -> Finished {
        self.cluster
            .kubectl(&[&["--namespace", &self.name], args].concat(), input)
    }

    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        self.kubectl(&["apply", "-f", "-"], &manifest.to_string())
            .ok();
    }

    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.kubectl(&["delete", kind, name], "").ok();
    }

    /// The API path of `resource`, which is a plural and perhaps a name: `pods/web-0`.
    pub fn path(&self, resource: &str) -> String {
        let root = match resource.split(['/', '?']).next().unwrap() {
            "generics" | "configreports" | "configrollouts" => "apis/rtcfg.dvext.io/v1alpha1",
            "deployments" | "statefulsets" | "daemonsets" => "apis/apps/v1",
            "jobs" | "cronjobs" => "apis/batch/v1",
            "leases" => "apis/coordination.k8s.io/v1",
            "roles" => "apis/rbac.authorization.k8s.io/v1",
            _ => "api/v1",
        };
        format!("/{root}/namespaces/{}/{resource}", self.name)
    }

    pub fn get(&self, resource: &str) -> Value {
        self.cluster.get(&self.path(resource))
    }

    #[track_caller]
    pub fn create(&self, plural: &str, object: Value) -> Value {
        self.cluster
            .call("POST", &self.path(plural), &object)
            .unwrap()
    }

    #[track_caller]
    pub fn patch(&self, resource: &str, patch: Value) -> Value {
        self.cluster
            .call("PATCH", &self.path(resource), &patch)
            .unwrap()
    }

    /// A Pod object. No node runs it: the test starts its processes.
    #[track_caller]
    pub fn create_pod(&self, name: &str, labels: Value) -> Value {
        let spec = json!({"containers": [{"name": "app", "image": "app"}]});
        self.create(
            "pods",
            json!({"metadata": {"name": name, "labels": labels}, "spec": spec}),
        )
    }

    /// The ConfigMap `app`, and the Deployment `web`, which a reloader is to roll for it. Waits until one has seen them.
    pub fn create_reloaded_deployment(&self) {
        self.create(
            "configmaps",
            json!({"metadata": {"name": "app"}, "data": {"k": "first"}}),
        );
        let labels = json!({"app": "reloaded"});
        let annotations = json!({"configmap.reloader.stakater.com/reload": "app"});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "app"}]}});
        let deployment = json!({
            "metadata": {"name": "web", "annotations": annotations},
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        });
        self.create("deployments", deployment);
        eventually("the reloader to record the Deployment's sources", || {
            let annotations = self.get("deployments/web")["metadata"]["annotations"].take();
            annotations["rtcfg.dvext.io/reloader-seen"].is_string()
        });
    }

    /// The reason and message of each Event about the object of that name, oldest first.
    pub fn events(&self, name: &str) -> Vec<(String, String)> {
        let list = self.get(&format!("events?fieldSelector=involvedObject.name={name}"));
        let mut events = list["items"].as_array().unwrap().clone();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        events.sort_by_key(|event| {
            let version = text(&event["metadata"]["resourceVersion"]);
            version.parse::<u64>().unwrap()
        });
        events
            .iter()
            .map(|event| (text(&event["reason"]), text(&event["message"])))
            .collect()
    }

    /// A kubeconfig for the service account `name`, which may do in this namespace only what `rules` say.
    /// Calling it again replaces the rules. They are in effect when it returns.
    pub fn account(&self, name: &str, rules: Value) -> PathBuf {
        let metadata = json!({"name": name});
        let rbac = "rbac.authorization.k8s.io";
        self.apply(json!({"apiVersion": "v1", "kind": "List", "items": [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
            {"apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata, "rules": rules},
            {"apiVersion": format!("{rbac}/v1"), "kind": "RoleBinding", "metadata": metadata,
             "roleRef": {"apiGroup": rbac, "kind": "Role", "name": name},
             "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.name}]},
        ]}));
        self.await_role(name);
        self.kubeconfig_with_token(name, json!({}))
    }

    /// Waits until the account has every rule of its Role. The authorizer reads Roles and bindings from caches that lag.
    fn await_role(&self, account: &str) {
        let role = self.get(&format!("roles/{account}"));
        let wanted = role["rules"].as_array().cloned().unwrap_or_default();
        let as_account = format!("--as=system:serviceaccount:{}:{account}", self.name);
        let create_review = [
            "create",
            "--raw=/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
            "--filename=-",
            &as_account,
        ];
        let review = json!({"spec": {"namespace": self.name}}).to_string();
        eventually(&format!("the rules of {account} to take effect"), || {
            let answer = self.cluster.kubectl(&create_review, &review).ok();
            let answer: Value = serde_json::from_str(&answer).unwrap();
            let granted = answer["status"]["resourceRules"].as_array().unwrap();
            wanted.iter().all(|rule| granted.contains(rule))
        });
    }

    /// Like the kubeconfig of [`Self::account`], with the token that the kubelet would mount in `pod`.
    pub fn kubeconfig_of_pod(&self, account: &str, pod: &str) -> PathBuf {
        let bound_to = json!({"apiVersion": "v1", "kind": "Pod", "name": pod});
        self.kubeconfig_with_token(account, json!({"boundObjectRef": bound_to}))
    }

    fn kubeconfig_with_token(&self, account: &str, token_spec: Value) -> PathBuf {
        let token_path = format!("serviceaccounts/{account}/token");
        let token = self.create(&token_path, json!({"spec": token_spec}));
        let mut kubeconfig = json!(Kubeconfig::read_from(self.cluster.kubeconfig()).unwrap());
        kubeconfig["users"][0]["user"] = json!({"token": token["status"]["token"]});
        kubeconfig["contexts"][0]["context"]["namespace"] = json!(self.name);
        let pod = token_spec["boundObjectRef"]["name"]
            .as_str()
            .unwrap_or_default();
        let file_name = format!("{}-{account}-{pod}.kubeconfig", self.name);
        let path = self.cluster.dir.join(file_name);
        // A program that was given the account's earlier kubeconfig may be reading it.
        let draft = path.with_extension("draft");
        fs::write(&draft, kubeconfig.to_string()).unwrap();
        fs::rename(draft, &path).unwrap();
        path
    }
}
