//! What the sidecar is started with.

use std::path::PathBuf;

use configurator_api::Labels;
use configurator_config::{Pod, Role};
use kube::Client;

use crate::{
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

    pub(super) fn pod_with(&self, labels: Labels) -> Pod {
        Pod {
            name: self.pod_name.clone(),
            namespace: self.namespace.clone(),
            labels,
        }
    }
}
