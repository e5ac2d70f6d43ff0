//! Tells which pods a rollout replaces, and whether it is over.

use configurator_api::WorkloadKind;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

/// The fields of a spec that say when a rollout is over.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutSpec {
    replicas: Option<i64>,
    update_strategy: UpdateStrategy,
    restart_at: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateStrategy {
    r#type: String,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    /// A number, but Argo writes it as a string.
    observed_generation: Value,
    #[serde(alias = "desiredNumberScheduled")]
    replicas: i64,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: i64,
    #[serde(alias = "numberAvailable")]
    available_replicas: i64,
    phase: String,
    restarted_at: Option<Timestamp>,
    /// A CronJob's running Jobs. A Job has a count here.
    active: Value,
}

/// Why a change to a pod template does not replace all pods now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RolloutLimit {
    PausedByUser,
    PausedByReloader,
    OnDelete,
    NoReplicas,
    /// A StatefulSet keeps the pods whose index is below its partition, and that is all of them.
    PartitionKeepsAll(i64),
    PartitionKeepsSome(i64),
}

impl RolloutSpec {
    pub fn limit(&self) -> Option<RolloutLimit> {
        let replicas = self.replicas.unwrap_or(1);
        let partition = self.update_strategy.rolling_update.partition;
        if self.is_on_delete() {
            Some(RolloutLimit::OnDelete)
        } else if replicas == 0 {
            Some(RolloutLimit::NoReplicas)
        } else if partition >= replicas {
            Some(RolloutLimit::PartitionKeepsAll(partition))
        } else if partition > 0 {
            Some(RolloutLimit::PartitionKeepsSome(partition))
        } else {
            None
        }
    }

    fn is_on_delete(&self) -> bool {
        self.update_strategy.r#type == "OnDelete"
    }
}

impl WorkloadStatus {
    pub fn has_running_jobs(&self) -> bool {
        self.active.as_array().is_some_and(|jobs| !jobs.is_empty())
    }

    /// Whether the pods have caught up with `spec`, which is that of the workload's `generation`.
    pub fn is_rolled_out(&self, kind: WorkloadKind, spec: &RolloutSpec, generation: i64) -> bool {
        let has_rollouts = !matches!(kind, WorkloadKind::CronJob | WorkloadKind::Job);
        if !has_rollouts || spec.is_on_delete() {
            return true;
        }
        if self.observed_generation() < Some(generation) {
            return false;
        }
        let wanted = match kind {
            WorkloadKind::Rollout => {
                return self.phase == "Healthy" && self.restarted_at >= spec.restart_at;
            }
            WorkloadKind::DaemonSet => self.replicas,
            _ => spec.replicas.unwrap_or(1),
        };
        let to_update = wanted.saturating_sub(spec.update_strategy.rolling_update.partition);
        self.updated_replicas >= to_update
            && self.replicas <= wanted
            && self.available_replicas >= wanted
    }

    fn observed_generation(&self) -> Option<i64> {
        match &self.observed_generation {
            Value::String(text) => text.parse().ok(),
            other => other.as_i64(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{WorkloadKind::*, *};

    #[test]
    fn a_rollout_is_over_when_only_new_pods_are_left_and_they_are_available() {
        let pods = |generation, all, updated, available| {
            json!({"observedGeneration": generation, "replicas": all, "updatedReplicas": updated,
                "availableReplicas": available})
        };
        let nodes = |updated| {
            json!({"observedGeneration": 2, "desiredNumberScheduled": 3, "updatedNumberScheduled": updated,
                "numberAvailable": 3})
        };
        let argo = |generation, phase| json!({"observedGeneration": generation, "phase": phase});
        let three = json!({"replicas": 3});
        let partitioned =
            json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
        let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
        let restarting = json!({"restartAt": "2027-01-01T00:00:00Z"});
        let table = [
            (Deployment, &three, pods(2, 3, 3, 3), true),
            (Deployment, &three, pods(1, 3, 3, 3), false),
            (Deployment, &three, pods(2, 4, 3, 3), false),
            (Deployment, &three, pods(2, 3, 3, 2), false),
            (StatefulSet, &three, pods(2, 3, 1, 3), false),
            (StatefulSet, &partitioned, pods(2, 3, 1, 3), true),
            (StatefulSet, &on_delete, pods(2, 1, 0, 1), true),
            (DaemonSet, &json!({}), nodes(3), true),
            (DaemonSet, &json!({}), nodes(2), false),
            (Rollout, &three, argo("2", "Healthy"), true),
            (Rollout, &three, argo("1", "Healthy"), false),
            (Rollout, &three, argo("2", "Progressing"), false),
            (Rollout, &restarting, argo("2", "Healthy"), false),
        ];
        for (kind, spec, status, is_over) in table {
            let parsed_spec = RolloutSpec::deserialize(spec).unwrap();
            let parsed_status = WorkloadStatus::deserialize(&status).unwrap();
            let rolled_out = parsed_status.is_rolled_out(kind, &parsed_spec, 2);
            assert_eq!(rolled_out, is_over, "{kind:?} {spec} {status}");
        }
    }
}
