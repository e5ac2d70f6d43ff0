//! The fields of a pod that the checks read. k8s-openapi's whole `Pod` would add much to every sidecar's binary.

use std::collections::BTreeMap;

use configurator_api::Labels;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::commands::inject::{
    DEFAULT_CONTAINER, READ_ONLY_VOLUMES,
    paths::{is_within, segments},
};

pub const INJECT_LABEL: &str = "rtcfg.dvext.io/inject";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PodTemplate {
    pub metadata: Metadata,
    pub spec: PodSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub owner_references: Vec<OwnerReference>,
    pub deletion_timestamp: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub controller: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub volumes: Vec<Volume>,
    service_account_name: String,
    pub automount_service_account_token: Option<bool>,
    pub share_process_namespace: bool,
    #[serde(rename = "hostPID")]
    pub host_pid: bool,
    pub host_network: bool,
    pub hostname: String,
    pub security_context: SecurityContext,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub env: Vec<Variable>,
    pub restart_policy: String,
    pub volume_mounts: Vec<Mount>,
    pub security_context: SecurityContext,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    pub run_as_user: Option<i64>,
    pub read_only_root_filesystem: bool,
    pub capabilities: Capabilities,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    pub add: Vec<String>,
    pub drop: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub name: String,
    pub mount_path: String,
    pub sub_path: String,
    pub read_only: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Volume {
    pub name: String,
    /// Has one key, the kind of volume.
    #[serde(flatten)]
    pub source: BTreeMap<String, Json>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ContainerStatus {
    pub name: String,
    pub state: Json,
}

impl Pod {
    pub fn template(&self) -> PodTemplate {
        PodTemplate {
            metadata: self.metadata.clone(),
            spec: self.spec.clone(),
        }
    }

    pub fn is_live(&self) -> bool {
        let has_ended = matches!(self.status.phase.as_str(), "Succeeded" | "Failed");
        !has_ended && self.metadata.deletion_timestamp.is_none()
    }

    /// The kubelet's reason why the container does not run, such as `CrashLoopBackOff`.
    pub fn why_not_running(&self, container: &str) -> Option<&str> {
        let status = &self.status;
        let mut statuses = status
            .init_container_statuses
            .iter()
            .chain(&status.container_statuses);
        let state = &statuses.find(|status| status.name == container)?.state;
        let waiting = state["waiting"]["reason"].as_str();
        waiting.or(state["terminated"]["reason"].as_str())
    }
}

impl Metadata {
    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    pub fn asks_for_injection(&self) -> bool {
        let value = self.labels.get(INJECT_LABEL);
        value.is_some_and(|value| value != "false")
    }
}

impl PodTemplate {
    /// The containers that run beside the one of that name. The one that is most likely the app comes first.
    pub fn containers_beside(&self, name: &str) -> Vec<&Container> {
        let annotations = &self.metadata.annotations;
        let app = annotations
            .get("rtcfg.dvext.io/inject-container")
            .or(annotations.get(DEFAULT_CONTAINER));
        let init_containers = self.spec.init_containers.iter();
        let native_sidecars = init_containers.filter(|init| init.restart_policy == "Always");
        let mut others: Vec<_> = self.spec.containers.iter().chain(native_sidecars).collect();
        others.retain(|container| container.name != name);
        others.sort_by_key(|container| Some(&container.name) != app);
        others
    }
}

impl PodSpec {
    pub fn service_account(&self) -> &str {
        match self.service_account_name.as_str() {
            "" => "default",
            name => name,
        }
    }

    /// The key of the list that holds the container.
    pub fn list_of(&self, container: &Container) -> &'static str {
        let mut init_containers = self.init_containers.iter();
        if init_containers.any(|init| init.name == container.name) {
            "initContainers"
        } else {
            "containers"
        }
    }

    pub fn volume_of(&self, mount: &Mount) -> Option<&Volume> {
        self.volumes.iter().find(|volume| volume.name == mount.name)
    }

    /// Whether the mount's volume is of a kind that can be written at all.
    pub fn is_writable(&self, mount: &Mount) -> bool {
        self.volume_of(mount).is_none_or(|volume| {
            let mut kinds = volume.source.keys();
            !kinds.any(|kind| READ_ONLY_VOLUMES.contains(&kind.as_str()))
        })
    }
}

impl Container {
    /// The innermost mount that holds the path.
    pub fn mount_of(&self, path: &str) -> Option<&Mount> {
        let mounts = self.volume_mounts.iter();
        let holders = mounts.filter(|mount| is_within(path, &mount.mount_path));
        holders.max_by_key(|mount| segments(&mount.mount_path).len())
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.env.iter().any(|variable| variable.name == name)
    }

    pub fn has_our_image(&self) -> bool {
        self.image_name() == "configurator"
    }

    /// `redis` of `registry.example:5000/library/redis:7@sha256:…`.
    pub fn image_name(&self) -> &str {
        let last_part = self.image.rsplit('/').next().unwrap_or_default();
        last_part.split([':', '@']).next().unwrap_or_default()
    }
}
