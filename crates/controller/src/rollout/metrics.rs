//! The metrics of rollouts. Only the leader has those of single rollouts.

use configurator_api::{
    Key,
    rollout::{Phase, RolloutStatus},
};
use configurator_cluster::runtime::admin::register;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use strum::IntoEnumIterator;

type LabelSet<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    phase: Family<LabelSet<3>, Gauge>,
    pods: Family<LabelSet<2>, Gauge>,
    updated_pods: Family<LabelSet<2>, Gauge>,
    failures: Family<LabelSet<1>, Counter>,
    queries: Family<LabelSet<1>, Counter>,
    pub api_errors: Counter,
    pub watches_up: Gauge,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("rollout");
        Self {
            phase: register(registry, "phase", "Whether the rollout is in this phase"),
            pods: register(registry, "pods", "The pods that the rollout is for"),
            updated_pods: register(registry, "updated_pods", "The pods that have its revision"),
            failures: register(
                registry,
                "failures",
                "Rollouts that were rolled back or held by a failure",
            ),
            queries: register(registry, "queries", "Queries to Prometheus"),
            api_errors: register(
                registry,
                "api_errors",
                "Calls to the API server that failed",
            ),
            watches_up: register(
                registry,
                "watches_up",
                "Whether all watches for rollouts are current",
            ),
        }
    }

    pub fn show(&self, key: &Key, status: &RolloutStatus) {
        for phase in Phase::iter() {
            let is_current = phase == status.phase;
            self.phase
                .get_or_create(&phase_labels(key, phase))
                .set(is_current.into());
        }
        self.pods
            .get_or_create(&labels(key))
            .set(status.total_pods as i64);
        self.updated_pods
            .get_or_create(&labels(key))
            .set(status.updated_pods as i64);
    }

    pub fn forget(&self, key: &Key) {
        for phase in Phase::iter() {
            self.phase.remove(&phase_labels(key, phase));
        }
        self.pods.remove(&labels(key));
        self.updated_pods.remove(&labels(key));
    }

    pub fn count_failure(&self, reason: &str) {
        self.failures
            .get_or_create(&[("reason", reason.to_owned())])
            .inc();
    }

    pub fn count_query(&self, is_answered: bool) {
        let result = if is_answered { "ok" } else { "error" };
        self.queries
            .get_or_create(&[("result", result.to_owned())])
            .inc();
    }
}

/// Not `namespace`, which Prometheus gives to the controller's own pod.
fn labels(key: &Key) -> LabelSet<2> {
    [
        ("rollout_namespace", key.namespace.clone()),
        ("rollout", key.name.clone()),
    ]
}

fn phase_labels(key: &Key, phase: Phase) -> LabelSet<3> {
    let [namespace, name] = labels(key);
    [namespace, name, ("phase", phase.to_string())]
}
