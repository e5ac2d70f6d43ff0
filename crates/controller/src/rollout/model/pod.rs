//! A pod's health as its kubelet tells it, and its report.

use configurator_api::{
    Labels,
    report::{GenericReport, Report, ServiceReport},
};
use configurator_cluster::index::OwnedReport;
use configurator_util::text::abridged;
use serde::Deserialize;

/// A live pod, with its report if it has one that can be read.
#[derive(Clone, Copy, Debug)]
pub struct Pod<'a> {
    pub name: &'a str,
    pub live: &'a LivePod,
    pub report: Option<&'a Report>,
}

impl<'a> Pod<'a> {
    pub fn service(self, name: &str) -> Option<&'a ServiceReport> {
        let services = &self.report?.services;
        services.iter().find(|service| service.name == name)
    }

    pub fn generics(self) -> &'a [GenericReport] {
        self.report.map_or(&[], |report| &report.generics)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LivePod {
    pub uid: String,
    pub labels: Labels,
    /// Why it is not ready, if Kubernetes says that it is not.
    pub unready: Option<String>,
    /// Of all its containers together.
    pub restarts: u32,
    /// Such as `container app restarted (Error, exit code 1)`.
    pub last_restart: Option<String>,
}

impl LivePod {
    /// `None` for a pod that has finished or is being taken away. One that has crashed for good stays, as unready.
    /// Were it replaced like the others, a bad value would end one pod after another.
    pub fn from_json(json: &str) -> Option<Self> {
        let PartialPod { metadata, status } = serde_json::from_str(json).ok()?;
        let disruption = status.condition("DisruptionTarget");
        let is_evicted = status.phase == "Failed" && disruption.is_some_and(Condition::is_true);
        if metadata.deletion_timestamp.is_some() || status.phase == "Succeeded" || is_evicted {
            return None;
        }
        let counts = status.containers().map(|container| container.restart_count);
        Some(Self {
            uid: metadata.uid,
            labels: metadata.labels,
            unready: status.why_unready(),
            restarts: counts.fold(0, u32::saturating_add),
            last_restart: status.last_restart(),
        })
    }
}

/// Keeps only what a rollout reads, since the controller holds every report of the cluster.
pub fn slim_report(json: &str) -> Option<OwnedReport> {
    let mut owned = OwnedReport::from_json(json)?;
    if let Some(report) = &mut owned.report {
        for service in &mut report.services {
            service.message = String::new();
            service.in_effect = Vec::new();
            service.history = None;
            for parameter in &mut service.parameters {
                parameter.description = String::new();
            }
        }
        for generic in &mut report.generics {
            generic.message = abridged(&generic.message);
        }
    }
    Some(owned)
}

#[derive(Deserialize)]
struct PartialPod {
    metadata: PartialMetadata,
    #[serde(default)]
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PartialMetadata {
    uid: String,
    labels: Labels,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    phase: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    status: String,
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    restart_count: u32,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    terminated: Option<Termination>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Termination {
    reason: Option<String>,
    exit_code: i32,
    /// In UTC, so that it sorts as text.
    finished_at: Option<String>,
}

impl Condition {
    fn is_true(&self) -> bool {
        self.status == "True"
    }
}

impl PodStatus {
    fn condition(&self, name: &str) -> Option<&Condition> {
        let mut conditions = self.conditions.iter();
        conditions.find(|condition| condition.r#type == name)
    }

    fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        let init_containers = self.init_container_statuses.iter();
        init_containers.chain(&self.container_statuses)
    }

    fn why_unready(&self) -> Option<String> {
        if self.phase == "Failed" {
            return Some("the pod has failed".to_owned());
        }
        let ready = self.condition("Ready")?;
        if ready.is_true() {
            None
        } else if ready.message.is_empty() {
            Some("the pod turned unready".to_owned())
        } else {
            let message = abridged(&ready.message);
            Some(format!("the pod turned unready: {message}"))
        }
    }

    fn last_restart(&self) -> Option<String> {
        let container = self
            .containers()
            .filter(|container| container.restart_count > 0)
            .max_by_key(|container| Some(&container.last_state.terminated.as_ref()?.finished_at))?;
        let name = &container.name;
        let Some(end) = &container.last_state.terminated else {
            return Some(format!("container {name} restarted"));
        };
        let reason = end.reason.as_deref().unwrap_or("Terminated");
        let code = end.exit_code;
        Some(format!(
            "container {name} restarted ({reason}, exit code {code})"
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(status: Value) -> Option<LivePod> {
        LivePod::from_json(&json!({"metadata": {"uid": "1"}, "status": status}).to_string())
    }

    #[test]
    fn the_latest_restart_is_the_evidence() {
        let container = |name, count, time| {
            let end = json!({"reason": "OOMKilled", "exitCode": 137, "finishedAt": time});
            json!({"name": name, "restartCount": count, "lastState": {"terminated": end}})
        };
        let status = json!({
            "initContainerStatuses": [container("proxy", 1, "2027-01-05T10:00:09Z")],
            "containerStatuses": [container("app", 2, "2027-01-05T10:00:00Z")],
        });
        let pod = pod(status).unwrap();
        assert_eq!(pod.restarts, 3);
        assert_eq!(
            pod.last_restart.unwrap(),
            "container proxy restarted (OOMKilled, exit code 137)"
        );
    }

    #[test]
    fn a_pod_that_crashed_for_good_is_unready_and_an_evicted_one_is_gone() {
        assert!(pod(json!({"phase": "Failed"})).unwrap().unready.is_some());
        let evicted = json!([{"type": "DisruptionTarget", "status": "True"}]);
        assert_eq!(pod(json!({"phase": "Failed", "conditions": evicted})), None);
    }
}
