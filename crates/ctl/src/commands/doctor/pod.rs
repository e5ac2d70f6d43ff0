//! What the checks ask of a pod and its containers.

use configurator_api::agent::{Agent, agents_in};
use k8s_openapi::{
    api::core::v1::{Container, PodSpec, PodStatus, Volume, VolumeMount},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::commands::inject::{DEFAULT_CONTAINER, INJECT_LABEL, READ_ONLY_VOLUMES};

/// A pod, or a workload's template for one. Unlike in k8s-openapi's `Pod`, no part is optional.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: ObjectMeta,
    pub spec: PodSpec,
    status: PodStatus,
}

impl Pod {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.metadata.annotations.as_ref()?.get(key)?)
    }

    pub fn asks_for_injection(&self) -> bool {
        let labels = self.metadata.labels.as_ref();
        let value = labels.and_then(|labels| labels.get(INJECT_LABEL));
        value.is_some_and(|value| value != "false")
    }

    pub fn is_live(&self) -> bool {
        let has_ended = matches!(self.phase(), "Succeeded" | "Failed");
        !has_ended && self.metadata.deletion_timestamp.is_none()
    }

    pub fn phase(&self) -> &str {
        self.status.phase.as_deref().unwrap_or_default()
    }

    /// The kubelet's reason why the container does not run, such as `CrashLoopBackOff`.
    pub fn why_not_running(&self, container: &str) -> Option<&str> {
        let lists = [
            &self.status.init_container_statuses,
            &self.status.container_statuses,
        ];
        let mut statuses = lists.into_iter().flatten().flatten();
        let state = statuses
            .find(|status| status.name == container)?
            .state
            .as_ref()?;
        match &state.waiting {
            Some(waiting) => waiting.reason.as_deref(),
            None => state.terminated.as_ref()?.reason.as_deref(),
        }
    }

    /// All the agents that it has had, oldest first.
    pub fn agents(&self) -> Vec<Agent> {
        let containers = self.spec.ephemeral_containers.iter().flatten();
        let names = containers.map(|container| container.name.as_str());
        let statuses = self.status.ephemeral_container_statuses.as_deref();
        agents_in(names, statuses.unwrap_or_default())
    }

    pub fn live_agent(&self) -> Option<Agent> {
        self.agents()
            .into_iter()
            .find(|agent| agent.state.is_live())
    }

    pub fn service_account(&self) -> &str {
        match self.spec.service_account_name.as_deref() {
            None | Some("") => "default",
            Some(name) => name,
        }
    }

    fn init_containers(&self) -> impl Iterator<Item = &Container> {
        self.spec.init_containers.iter().flatten()
    }

    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers().chain(&self.spec.containers)
    }

    /// The containers that run beside the one of that name. The one that is most likely the app comes first.
    pub fn containers_beside(&self, name: &str) -> Vec<&Container> {
        let app = self
            .annotation("rtcfg.dvext.io/inject-container")
            .or(self.annotation(DEFAULT_CONTAINER));
        let native_sidecars = self.init_containers().filter(|init| restarts_always(init));
        let mut others: Vec<_> = self.spec.containers.iter().chain(native_sidecars).collect();
        others.retain(|container| container.name != name);
        others.sort_by_key(|container| Some(container.name.as_str()) != app);
        others
    }

    /// The key of the list that holds the container.
    pub fn list_of(&self, container: &Container) -> &'static str {
        if self
            .init_containers()
            .any(|init| init.name == container.name)
        {
            "initContainers"
        } else {
            "containers"
        }
    }

    /// A patch of the pod's spec that sets one field in each of these containers.
    pub fn set_in(&self, containers: &[&Container], field: &str, value: &Json) -> Json {
        let mut patch = json!({});
        for container in containers {
            let entry = json!({"name": container.name, field: value});
            match &mut patch[self.list_of(container)] {
                Json::Array(entries) => entries.push(entry),
                absent => *absent = json!([entry]),
            }
        }
        patch
    }

    pub fn volume_of(&self, mount: &VolumeMount) -> Option<&Volume> {
        let mut volumes = self.spec.volumes.iter().flatten();
        volumes.find(|volume| volume.name == mount.name)
    }

    /// Whether the mount's volume is of a kind that can be written at all.
    pub fn is_writable(&self, mount: &VolumeMount) -> bool {
        let volume = json!(self.volume_of(mount));
        READ_ONLY_VOLUMES.iter().all(|kind| volume[kind].is_null())
    }
}

pub fn restarts_always(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

pub fn has_variable(container: &Container, name: &str) -> bool {
    let mut variables = container.env.iter().flatten();
    variables.any(|variable| variable.name == name)
}

pub fn has_our_image(container: &Container) -> bool {
    image_name(container) == "configurator"
}

/// `redis` of `registry.example:5000/library/redis:7@sha256:…`.
pub fn image_name(container: &Container) -> &str {
    let image = container.image.as_deref().unwrap_or_default();
    let last_part = image.rsplit('/').next().unwrap_or_default();
    last_part.split([':', '@']).next().unwrap_or_default()
}
