//! What the sidecar is started with.

use std::{future::ready, io, path::PathBuf, sync::Arc};

use configurator_api::Labels;
use configurator_cluster::k8s::ConnectError;
use configurator_config::{Pod, Role};
use kube::Client;

use crate::{
    agent::{Agent, Standing},
    copies::CopyPaths,
    process::{Child, Spawner},
    start_up::SyncTimeouts,
};

pub struct Options {
    pub config_paths: Vec<PathBuf>,
    pub namespace: String,
    pub pod_name: String,
    /// The downward API's files, which replace the watch of the pod.
    pub pod_info: Option<PathBuf>,
    pub backend: Backend,
    pub state_dir: Option<PathBuf>,
    pub copies: Vec<CopyPaths>,
    pub listen: Option<String>,
    pub sync_timeouts: SyncTimeouts,
    /// Whether the pod is to start even if the sidecar cannot work. `/readyz` then says why it cannot.
    pub wait_for_config: bool,
    pub spawner: Spawner,
    /// Under `exec`.
    pub child: Option<Child>,
    /// In an ephemeral container.
    pub agent: Option<Arc<Agent>>,
}

/// Where the Generics and the pod's labels come from.
pub enum Backend {
    Cluster(Client),
    Folder(PathBuf, Labels),
}

impl Options {
    pub(super) fn client(&self) -> Option<Client> {
        match &self.backend {
            Backend::Cluster(client) => Some(client.clone()),
            Backend::Folder(..) => None,
        }
    }

    pub(super) fn role(&self) -> Role {
        match self.child {
            Some(_) => Role::Parent,
            None => Role::Sidecar,
        }
    }

    /// Only an agent keeps track of that. `None` is for a service that has left.
    pub(super) fn record_standing(&self, service: &str, standing: Option<Standing>) {
        if let Some(agent) = &self.agent {
            agent.ledger.record(service, standing);
        }
    }

    pub(super) fn pod_with(&self, labels: Labels) -> Pod {
        Pod {
            name: self.pod_name.clone(),
            namespace: self.namespace.clone(),
            labels,
        }
    }
}

/// A client whose every call fails with `cause`, so that the log and `/readyz` show it as they show any outage.
pub fn failing_client(cause: &ConnectError) -> Client {
    let cause = cause.to_string();
    let service = tower::service_fn(move |_request| {
        let answer: io::Result<http::Response<String>> = Err(io::Error::other(cause.clone()));
        ready(answer)
    });
    Client::new(service, "default")
}
