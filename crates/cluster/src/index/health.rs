//! A pod's health as its kubelet tells it, and how the pods that are gone were last.

use std::collections::{BTreeMap, VecDeque};

use configurator_util::text::abridged;
use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, PodCondition, PodStatus,
};

/// A rollout looks its pods up within a moment of their going. This outlasts a change of leader in a busy cluster.
const MAX_DEPARTED_PODS: usize = 4096;

/// Stands in for the kubelet's message, which only its Event has if the containers exit 0.
const UNEXPLAINED_EVICTION: &str =
    "it is probably over a storage limit; the pod's Events give the cause";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodHealth {
    /// Why it is not ready, if Kubernetes says that it is not.
    pub unready: Option<String>,
    /// Of all its containers together.
    pub restarts: u32,
    /// Such as `container app restarted (Error, exit code 1)`.
    pub last_restart: Option<String>,
    pub fate: Fate,
}

/// Whether a pod is on its way out, and whose doing that is.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fate {
    #[default]
    Running,
    /// Its node does not answer, or it is about to be drained or preempted. It may still run.
    Disrupted,
    /// The kubelet is stopping its containers, and will say why once they have stopped.
    Stopping,
    /// Ended for a cause outside it, such as the shutdown of its node.
    ShutDown,
    /// Ended by the kubelet for the memory, disk or process ids in use, with the kubelet's message.
    Evicted(String),
    /// Its containers have failed, and are not restarted.
    Crashed,
}

pub(super) static HEALTHY: PodHealth = PodHealth {
    unready: None,
    restarts: 0,
    last_restart: None,
    fate: Fate::Running,
};

impl PodHealth {
    /// `restarts_always` is whether the pod's `restartPolicy` is `Always`.
    pub(super) fn of(status: &PodStatus, restarts_always: bool) -> Self {
        let counts = containers(status).map(|container| container.restart_count.unsigned_abs());
        Self {
            unready: why_unready(status),
            restarts: counts.fold(0, u32::saturating_add),
            last_restart: last_restart(status),
            fate: Fate::of(status, restarts_always),
        }
    }
}

impl Fate {
    fn of(status: &PodStatus, restarts_always: bool) -> Self {
        let disruption = condition(status, "DisruptionTarget").filter(|found| is_true(found));
        if let Some(message) = eviction_message(status, disruption) {
            return Self::Evicted(abridged(message));
        }
        // The kubelet gives a reason only if it was not the containers that ended the pod.
        let has_outside_cause = disruption.is_some() || status.reason.is_some();
        match status.phase.as_deref() {
            Some("Failed" | "Succeeded") if has_outside_cause => return Self::ShutDown,
            Some("Failed") => return Self::Crashed,
            // The kubelet drops the reason `Evicted` if the containers exit 0. But such a pod never ends by itself.
            Some("Succeeded") if restarts_always => {
                return Self::Evicted(UNEXPLAINED_EVICTION.to_owned());
            }
            _ => {}
        }
        if disruption.is_some() {
            return Self::Disrupted;
        }
        let Some(unready) = condition(status, "Ready").filter(|found| !is_true(found)) else {
            return Self::Running;
        };
        let are_containers_ready = condition(status, "ContainersReady").is_some_and(is_true);
        match unready.reason.as_deref() {
            Some("PodFailed" | "PodCompleted") => Self::Stopping,
            Some("ReadinessGatesNotReady") => Self::Running,
            // The node controller turns only Ready off, for the pods of a node that is lost or shutting down.
            _ if are_containers_ready => Self::Disrupted,
            _ => Self::Running,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Self::ShutDown | Self::Evicted(_) | Self::Crashed)
    }
}

/// An eviction for the node's pressure and a node's shutdown have the same condition. One for a storage limit has none.
fn eviction_message<'a>(
    status: &'a PodStatus,
    disruption: Option<&'a PodCondition>,
) -> Option<&'a str> {
    if status.reason.as_deref() == Some("Evicted") {
        let message = status.message.as_deref().unwrap_or_default();
        // A node that is under pressure already gives the same reason to a pod that it does not admit.
        return (!message.starts_with("Pod was rejected")).then_some(message);
    }
    let message = disruption?.message.as_deref()?;
    message.contains("low on resource").then_some(message)
}

fn why_unready(status: &PodStatus) -> Option<String> {
    let ready = condition(status, "Ready")?;
    if is_true(ready) {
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

fn is_true(condition: &PodCondition) -> bool {
    condition.status == "True"
}

fn containers(status: &PodStatus) -> impl Iterator<Item = &ContainerStatus> {
    let lists = [&status.init_container_statuses, &status.container_statuses];
    lists.into_iter().flatten().flatten()
}

fn last_exit(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.last_state.as_ref()?.terminated.as_ref()
}

/// The last health of the pods that were seen to go. A StatefulSet deletes an evicted pod before a rollout has looked.
#[derive(Clone, Default)]
pub struct DepartedPods {
    by_uid: BTreeMap<Box<str>, Box<PodHealth>>,
    oldest_first: VecDeque<Box<str>>,
}

impl DepartedPods {
    pub fn record(&mut self, uid: &str, health: &PodHealth) {
        self.by_uid.insert(uid.into(), Box::new(health.clone()));
        self.oldest_first.push_back(uid.into());
        if self.oldest_first.len() > MAX_DEPARTED_PODS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_uid.remove(&oldest);
        }
    }

    /// `None` if it went while nobody watched.
    pub fn last_health(&self, uid: &str) -> Option<&PodHealth> {
        self.by_uid.get(uid).map(Box::as_ref)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn health(status: Value) -> PodHealth {
        PodHealth::of(&from_value(status).unwrap(), true)
    }

    #[test]
    fn the_latest_restart_is_the_evidence() {
        let container = |name, count, time| {
            let end = json!({"reason": "OOMKilled", "exitCode": 137, "finishedAt": time});
            json!({"name": name, "restartCount": count, "lastState": {"terminated": end}})
        };
        let health = health(json!({
            "initContainerStatuses": [container("proxy", 1, "2027-01-05T10:00:09Z")],
            "containerStatuses": [container("app", 2, "2027-01-05T10:00:00Z")],
        }));
        assert_eq!(health.restarts, 3);
        assert_eq!(
            health.last_restart.unwrap(),
            "container proxy restarted (OOMKilled, exit code 137)"
        );
    }

    #[test]
    fn an_eviction_for_resources_is_told_from_every_other_end() {
        let memory = "The node was low on resource: memory.";
        let storage = "Usage of EmptyDir volume \"logs\" exceeds the limit \"1Gi\".";
        let shutdown = "Pod was terminated in response to imminent node shutdown.";
        let rejection = "Pod was rejected: The node had condition: [DiskPressure].";
        let disruption = |reason, message| json!([{"type": "DisruptionTarget", "status": "True", "reason": reason, "message": message}]);
        let by_kubelet = |message| disruption("TerminationByKubelet", message);
        let failed = |reason: Option<&str>, message, conditions| json!({"phase": "Failed", "reason": reason, "message": message, "conditions": conditions});
        let succeeded = |conditions| json!({"phase": "Succeeded", "conditions": conditions});
        let running = |conditions| json!({"phase": "Running", "conditions": conditions});
        let unready = |reason: Option<&str>, containers| {
            running(json!([
                {"type": "Ready", "status": "False", "reason": reason},
                {"type": "ContainersReady", "status": containers},
            ]))
        };
        let evicted = |message: &str| Fate::Evicted(message.to_owned());
        let table = [
            (
                failed(Some("Evicted"), memory, by_kubelet(memory)),
                evicted(memory),
            ),
            (failed(None, "", by_kubelet(memory)), evicted(memory)),
            (
                failed(Some("Evicted"), storage, json!([])),
                evicted(storage),
            ),
            (
                failed(Some("Evicted"), rejection, json!([])),
                Fate::ShutDown,
            ),
            (
                failed(Some("Terminated"), shutdown, by_kubelet(shutdown)),
                Fate::ShutDown,
            ),
            (failed(Some("Preempting"), "", json!([])), Fate::ShutDown),
            (failed(Some("NodeAffinity"), "", json!([])), Fate::ShutDown),
            (
                failed(None, "", disruption("DeletionByPodGC", "")),
                Fate::ShutDown,
            ),
            (failed(None, "", json!([])), Fate::Crashed),
            (succeeded(by_kubelet(memory)), evicted(memory)),
            (succeeded(json!([])), evicted(UNEXPLAINED_EVICTION)),
            (succeeded(by_kubelet(shutdown)), Fate::ShutDown),
            (
                running(disruption("EvictionByEvictionAPI", "")),
                Fate::Disrupted,
            ),
            (
                running(disruption("PreemptionByScheduler", "")),
                Fate::Disrupted,
            ),
            (unready(None, "True"), Fate::Disrupted),
            (unready(Some("PodFailed"), "False"), Fate::Stopping),
            (unready(Some("ContainersNotReady"), "False"), Fate::Running),
            (
                unready(Some("ReadinessGatesNotReady"), "True"),
                Fate::Running,
            ),
        ];
        for (status, fate) in table {
            assert_eq!(health(status.clone()).fate, fate, "{status}");
        }
    }

    #[test]
    fn only_the_latest_departures_are_kept() {
        let mut departed = DepartedPods::default();
        for uid in 0..=MAX_DEPARTED_PODS {
            departed.record(&uid.to_string(), &HEALTHY);
        }
        assert_eq!(departed.last_health("0"), None);
        assert_eq!(departed.last_health("1"), Some(&HEALTHY));
    }
}
