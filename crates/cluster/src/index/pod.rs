//! The part of each Pod that the index keeps.

use configurator_api::{
    Labels,
    agent::agents_in,
    report::{GenericReport, Report, ServiceReport, ServiceState},
    status::EndedAgent,
};
use configurator_util::text::abridged;
use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, PodCondition, PodStatus,
};
use serde::Deserialize;

use super::objects::{Detail, PartialObject, decode};

/// A pod that is live, or that has crashed for good.
#[derive(Debug, PartialEq)]
pub struct IndexedPod {
    pub(super) uid: Box<str>,
    pub(super) labels: Labels,
    /// The kind and name of what made it, such as `StatefulSet/db`.
    pub(super) workload: Option<Box<str>>,
    pub(super) phase: Phase,
    /// `None` for a pod that is [`HEALTHY`], so that most pods take no memory for it.
    health: Option<Box<PodHealth>>,
    pub(super) ended_agent: Option<Box<EndedAgent>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(super) enum Phase {
    Pending,
    Succeeded,
    Failed,
    #[default]
    #[serde(other)]
    Running,
}

/// A pod's health as its kubelet tells it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodHealth {
    /// Why it is not ready, if Kubernetes says that it is not.
    pub unready: Option<String>,
    /// Of all its containers together.
    pub restarts: u32,
    /// Such as `container app restarted (Error, exit code 1)`.
    pub last_restart: Option<String>,
}

/// A pod as a rollout sees it.
#[derive(Clone, Copy, Debug)]
pub struct RolloutPod<'a> {
    pub name: &'a str,
    pub uid: &'a str,
    pub labels: &'a Labels,
    pub health: &'a PodHealth,
    /// `None` if it has none that can be read.
    pub report: Option<&'a Report>,
}

impl<'a> RolloutPod<'a> {
    pub fn service(self, name: &str) -> Option<&'a ServiceReport> {
        let services = &self.report?.services;
        services.iter().find(|service| service.name == name)
    }

    /// What to say of the pod, if its agent has died before an undo and no other is starting.
    pub fn dead_agent(self) -> Option<&'a str> {
        let service = self.report?.services.first()?;
        let is_dead = service.has_dead_agent() && service.state == ServiceState::Failed;
        is_dead.then_some(service.message.as_str())
    }

    pub fn generics(self) -> &'a [GenericReport] {
        self.report.map_or(&[], |report| &report.generics)
    }
}

static HEALTHY: PodHealth = PodHealth {
    unready: None,
    restarts: 0,
    last_restart: None,
};

impl IndexedPod {
    /// `None` for a pod that has ended or is terminating. The pods of a lost node stay terminating until it returns.
    ///
    /// Rollouts also keep a pod that has failed, unless it was evicted.
    pub(super) fn from_json(json: &str, detail: Detail) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Outline {
            phase: Phase,
            ephemeral_container_statuses: Vec<ContainerStatus>,
        }

        let PartialObject {
            metadata, status, ..
        } = serde_json::from_str(json).ok()?;
        let outline: Outline = decode(status).unwrap_or_default();
        let phase = outline.phase;
        if metadata.deletion_timestamp.is_some() || phase == Phase::Succeeded {
            return None;
        }
        let mut health = PodHealth::default();
        if detail == Detail::Rollouts {
            let status: PodStatus = decode(status).unwrap_or_default();
            if phase == Phase::Failed && is_disrupted(&status) {
                return None;
            }
            health = PodHealth::of(phase, &status);
        } else if phase == Phase::Failed {
            return None;
        }
        Some(Self {
            workload: metadata.workload().map(String::into_boxed_str),
            uid: metadata.uid.into(),
            labels: metadata.labels,
            phase,
            health: (health != HEALTHY).then(|| Box::new(health)),
            ended_agent: ended_agent(&outline.ephemeral_container_statuses),
        })
    }

    /// Whether it counts in a Generic's status.
    pub(super) fn is_live(&self) -> bool {
        self.phase != Phase::Failed
    }

    /// Whether the two are equal but for their health.
    pub(super) fn is_same_for_status(&self, other: &Self) -> bool {
        self.uid == other.uid
            && self.labels == other.labels
            && self.workload == other.workload
            && self.phase == other.phase
            && self.ended_agent == other.ended_agent
    }

    /// Known only with [`Detail::Rollouts`].
    pub(super) fn health(&self) -> &PodHealth {
        self.health.as_deref().unwrap_or(&HEALTHY)
    }
}

impl PodHealth {
    fn of(phase: Phase, status: &PodStatus) -> Self {
        let counts = containers(status).map(|container| container.restart_count.unsigned_abs());
        Self {
            unready: why_unready(phase, status),
            restarts: counts.fold(0, u32::saturating_add),
            last_restart: last_restart(status),
        }
    }
}

/// The pod's spec is not decoded, so an agent counts from when the kubelet lists it.
fn ended_agent(statuses: &[ContainerStatus]) -> Option<Box<EndedAgent>> {
    let names = statuses.iter().map(|status| status.name.as_str());
    EndedAgent::among(&agents_in(names, statuses)).map(Box::new)
}

fn is_disrupted(status: &PodStatus) -> bool {
    condition(status, "DisruptionTarget").is_some_and(|disruption| disruption.status == "True")
}

fn why_unready(phase: Phase, status: &PodStatus) -> Option<String> {
    if phase == Phase::Failed {
        return Some("the pod has failed".to_owned());
    }
    let ready = condition(status, "Ready")?;
    if ready.status == "True" {
        return None;
    }
    Some(match &ready.message {
        Some(message) => format!("the pod turned unready: {}", abridged(message)),
        None => "the pod turned unready".to_owned(),
    })
}

fn last_restart(status: &PodStatus) -> Option<String> {
    let container = containers(status)
        .filter(|container| container.restart_count > 0)
        .max_by_key(|container| last_exit(container).map(|exit| &exit.finished_at))?;
    let name = &container.name;
    let Some(exit) = last_exit(container) else {
        return Some(format!("container {name} restarted"));
    };
    let reason = exit.reason.as_deref().unwrap_or("Terminated");
    let code = exit.exit_code;
    Some(format!(
        "container {name} restarted ({reason}, exit code {code})"
    ))
}

fn condition<'a>(status: &'a PodStatus, name: &str) -> Option<&'a PodCondition> {
    let mut conditions = status.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == name)
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    let lists = [&status.init_container_statuses, &status.container_statuses];
    lists.into_iter().flatten().flatten()
}

fn last_exit(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.last_state.as_ref()?.terminated.as_ref()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(status: &Value, detail: Detail) -> Option<IndexedPod> {
        let pod = json!({"metadata": {"uid": "1"}, "status": status});
        IndexedPod::from_json(&pod.to_string(), detail)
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
        let health = pod(&status, Detail::Rollouts).unwrap().health.unwrap();
        assert_eq!(health.restarts, 3);
        assert_eq!(
            health.last_restart.unwrap(),
            "container proxy restarted (OOMKilled, exit code 137)"
        );
        assert_eq!(pod(&status, Detail::Status).unwrap().health, None);
    }

    #[test]
    fn a_pod_that_crashed_for_good_is_unready_and_an_evicted_one_is_gone() {
        let crashed = json!({"phase": "Failed"});
        let kept = pod(&crashed, Detail::Rollouts).unwrap();
        assert!(kept.health().unready.is_some() && !kept.is_live());
        assert_eq!(pod(&crashed, Detail::Status), None);

        let disrupted = json!([{"type": "DisruptionTarget", "status": "True"}]);
        let evicted = json!({"phase": "Failed", "conditions": disrupted});
        assert_eq!(pod(&evicted, Detail::Rollouts), None);
    }
}
