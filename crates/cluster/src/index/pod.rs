//! The part of each Pod that the index keeps.

use configurator_api::{
    Labels,
    agent::agents_in,
    report::{GenericReport, Report, ServiceReport, ServiceState},
    status::EndedAgent,
};
use k8s_openapi::api::core::v1::ContainerStatus;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    health::{HEALTHY, PodHealth},
    objects::{Detail, PartialObject, decode},
};

/// A pod that is live, or that has failed.
#[derive(Clone, Debug, PartialEq)]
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

impl Phase {
    fn is_live(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }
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
        let service = self.report?.service_of_dead_agent()?;
        (service.state == ServiceState::Failed).then_some(service.message.as_str())
    }

    pub fn generics(self) -> &'a [GenericReport] {
        self.report.map_or(&[], |report| &report.generics)
    }
}

impl IndexedPod {
    /// `None` for a pod that has ended or is terminating. The pods of a lost node stay terminating until it returns.
    ///
    /// Rollouts also keep a pod that has failed or was evicted.
    pub(super) fn from_json(json: &str, detail: Detail) -> Option<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Outline {
            phase: Phase,
            ephemeral_container_statuses: Vec<ContainerStatus>,
        }

        let PartialObject {
            metadata,
            spec,
            status,
            ..
        } = serde_json::from_str(json).ok()?;
        let outline: Outline = decode(status).unwrap_or_default();
        let phase = outline.phase;
        let health = match detail {
            Detail::Rollouts => {
                // The spec is large, and matters for no other phase.
                let restarts_always = phase == Phase::Succeeded && restarts_always(spec);
                PodHealth::of(&decode(status).unwrap_or_default(), restarts_always)
            }
            Detail::Status | Detail::Commands => PodHealth::default(),
        };
        let is_wanted = phase.is_live() || health.fate.has_ended();
        if metadata.deletion_timestamp.is_some() || !is_wanted {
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
        self.phase.is_live()
    }

    /// Known only with [`Detail::Rollouts`].
    pub(super) fn health(&self) -> &PodHealth {
        self.health.as_deref().unwrap_or(&HEALTHY)
    }
}

fn restarts_always(spec: Option<&RawValue>) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Outline {
        restart_policy: String,
    }

    decode::<Outline>(spec).is_some_and(|outline| outline.restart_policy == "Always")
}

/// The pod's containers are not decoded, so an agent counts from when the kubelet lists it.
fn ended_agent(statuses: &[ContainerStatus]) -> Option<Box<EndedAgent>> {
    let names = statuses.iter().map(|status| status.name.as_str());
    EndedAgent::among(&agents_in(names, statuses)).map(Box::new)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::index::Fate;

    fn pod(status: &Value, detail: Detail) -> Option<IndexedPod> {
        let pod = json!({"metadata": {"uid": "1"}, "status": status});
        IndexedPod::from_json(&pod.to_string(), detail)
    }

    #[test]
    fn only_rollouts_keep_a_pod_that_has_ended_badly() {
        let evicted = json!({"phase": "Succeeded", "reason": "Evicted"});
        for status in [json!({"phase": "Failed"}), evicted] {
            let kept = pod(&status, Detail::Rollouts).unwrap();
            assert!(kept.health().fate.has_ended() && !kept.is_live());
            assert_eq!(pod(&status, Detail::Status), None);
        }
        assert_eq!(pod(&json!({"phase": "Succeeded"}), Detail::Rollouts), None);
    }

    #[test]
    fn a_pod_that_succeeds_was_evicted_unless_it_may_end_by_itself() {
        let fate = |policy: &str| {
            let spec = json!({"restartPolicy": policy});
            let pod = json!({"metadata": {}, "spec": spec, "status": {"phase": "Succeeded"}});
            let kept = IndexedPod::from_json(&pod.to_string(), Detail::Rollouts)?;
            Some(kept.health().fate.clone())
        };
        assert!(matches!(fate("Always"), Some(Fate::Evicted(_))));
        assert_eq!(fate("OnFailure"), None);
        assert_eq!(fate("Never"), None);
    }
}
