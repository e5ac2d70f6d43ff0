//! Connects to the operator's cluster.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use configurator_api as api;
use configurator_api::{Key, snapshot::SnapshotUpdate};
pub use configurator_cluster::k8s::NamespaceScope;
use configurator_cluster::{
    k8s,
    k8s::{ApiKind, ConnectError, Objects, Query, list_and_watch},
};
use futures::StreamExt;
use k8s_openapi::api::{authentication::v1::SelfSubjectReview, core::v1::Pod};
use kube::{Client, api::ListParams};

/// For a question whose answer a command can do without.
pub const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

/// kubectl's flags for finding a cluster. What is `None` is found as kubectl finds it.
#[derive(Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// The namespace [default: the context's namespace]
    #[arg(short, long, value_parser = api::name::namespace)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// The kubeconfig file [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

impl ClusterOptions {
    pub async fn connect(&self) -> Result<Cluster, ConnectError> {
        let client = k8s::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        let namespace = match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => client.default_namespace().to_owned(),
        };
        Ok(Cluster { client, namespace })
    }

    /// A command to suggest, spelt so that pasting it reaches the same cluster and namespace.
    pub fn command_line(&self, arguments: &[&str]) -> String {
        let mut words = if is_kubectl_plugin() {
            vec!["kubectl", "configurator"]
        } else {
            vec!["configurator"]
        };
        words.extend(arguments);
        if let Some(namespace) = &self.namespace {
            words.extend(["-n", namespace]);
        }
        if let Some(context) = &self.context {
            words.extend(["--context", context]);
        }
        let kubeconfig = self.kubeconfig.as_deref().map(Path::to_string_lossy);
        if let Some(kubeconfig) = &kubeconfig {
            words.extend(["--kubeconfig", kubeconfig]);
        }
        shell_words::join(words)
    }
}

fn is_kubectl_plugin() -> bool {
    let program = env::args_os().next().unwrap_or_default();
    // On Windows the name ends in `.exe`.
    Path::new(&program).file_stem() == Some("kubectl-configurator".as_ref())
}

pub struct Cluster {
    pub client: Client,
    pub namespace: String,
}

impl Cluster {
    /// Those in the operator's namespace.
    pub fn objects(&self, kind: impl Into<ApiKind>) -> Objects {
        Objects::new(&self.client, kind, Some(&self.namespace))
    }

    /// Strict, since a CRD that lacks `podNames` or `expiresAt` would drop them. The change would then go to every
    /// pod, and stay.
    pub fn generics(&self) -> Objects {
        self.objects(api::generics()).strict()
    }

    pub fn rollouts(&self) -> Objects {
        self.objects(ApiKind::of::<api::ConfigRollout>())
    }

    pub fn key(&self, name: &str) -> Key {
        Key {
            namespace: self.namespace.clone(),
            name: name.to_owned(),
        }
    }

    pub fn scope(&self) -> NamespaceScope {
        NamespaceScope::One(self.namespace.clone())
    }

    /// Lists once, and leaves out what cannot be decoded. The error names the remedy.
    pub async fn list<T: Send + 'static>(
        &self,
        query: Query,
        decode: fn(&str) -> Option<T>,
    ) -> Result<BTreeMap<Key, T>, String> {
        let client = self.client.clone();
        let mut updates = list_and_watch(client, query, move |_key, json| decode(json));
        match updates.next().await {
            Some(SnapshotUpdate::Listed(objects)) => Ok(objects),
            Some(SnapshotUpdate::Down(reason)) => Err(reason),
            _ => Err("the API server gave no list".to_owned()),
        }
    }

    /// Who the cluster takes the operator for, if it says.
    pub async fn current_user(&self) -> Option<String> {
        let kind = ApiKind::of::<SelfSubjectReview>();
        let reviews =
            Objects::<SelfSubjectReview>::new(&self.client, kind, None).timeout(LOOKUP_TIMEOUT);
        let answer = reviews.create(&SelfSubjectReview::default()).await;
        answer.ok()?.status?.user_info?.username
    }

    /// Whether the Pod is known to exist, live or not. This lists, since an operator need not have the right to get.
    pub async fn has_pod(&self, name: &str) -> bool {
        let pods: Objects = Objects::new(&self.client, ApiKind::of::<Pod>(), Some(&self.namespace));
        let params = ListParams::default().fields(&format!("metadata.name={name}"));
        let found = pods
            .metadata_only()
            .timeout(LOOKUP_TIMEOUT)
            .list(&params)
            .await;
        found.is_ok_and(|list| !list.items.is_empty())
    }
}
