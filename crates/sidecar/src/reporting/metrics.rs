//! The sidecar's metrics.

use std::{collections::BTreeMap, time::Duration};

use configurator_cluster::runtime::{admin, admin::Page};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

const DURATION_BUCKETS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];

type LabelSet<const N: usize> = [(&'static str, String); N];

/// The metrics that are counted as changes happen.
#[derive(Clone)]
pub struct Metrics {
    changes: Family<LabelSet<2>, Counter>,
    durations: Family<LabelSet<1>, Histogram>,
    drifts: Family<LabelSet<1>, Counter>,
}

/// The gauges, which are read anew at each scrape.
#[derive(Default)]
pub struct Readings {
    /// The number of Generics, by state.
    pub generics: BTreeMap<String, i64>,
    /// 1 if the process is found, by service.
    pub processes: BTreeMap<String, i64>,
    /// The number of things that have drifted, by service.
    pub drifted: BTreeMap<String, i64>,
    /// The number of source objects that are left out, by service.
    pub left_out: BTreeMap<String, i64>,
    /// 1 if all watches are current, by kind.
    pub watches: BTreeMap<String, i64>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            changes: Family::default(),
            drifts: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(DURATION_BUCKETS)),
        }
    }
}

impl Metrics {
    /// Starts a service's counters at zero, so that its first failure shows as an increase.
    pub fn introduce(&self, service: &str) {
        for succeeded in [true, false] {
            self.change_counter(service, succeeded).inc_by(0);
        }
        self.drift_counter(service).inc_by(0);
    }

    /// Records one thing that was found to have drifted.
    pub fn count_drift(&self, service: &str) {
        self.drift_counter(service).inc();
    }

    /// Records one change of a service.
    pub fn count(&self, service: &str, succeeded: bool, duration: Duration) {
        self.change_counter(service, succeeded).inc();
        self.durations
            .get_or_create(&[("service", service.to_owned())])
            .observe(duration.as_secs_f64());
    }

    pub fn page(&self, readings: Readings) -> Page {
        let mut registry = Registry::with_prefix("configurator");
        registry.register(
            "changes",
            "Changes that were carried out",
            self.changes.clone(),
        );
        registry.register(
            "change_duration_seconds",
            "How long a change took, including any rollback",
            self.durations.clone(),
        );
        registry.register(
            "generics",
            "Generics that reach the pod",
            gauges("state", readings.generics),
        );
        registry.register(
            "process_up",
            "Whether the service's process is found",
            gauges("service", readings.processes),
        );
        registry.register(
            "watch_up",
            "Whether all watches of a kind are working",
            gauges("kind", readings.watches),
        );
        registry.register(
            "drifts",
            "Times that a parameter, a key or a file was found to have drifted",
            self.drifts.clone(),
        );
        registry.register(
            "drifted",
            "Parameters, keys and files that differ from what was set",
            gauges("service", readings.drifted),
        );
        registry.register(
            "source_objects_left_out",
            "Source objects that are wholly or partly left out",
            gauges("service", readings.left_out),
        );
        admin::metrics(&registry)
    }

    fn drift_counter(&self, service: &str) -> Counter {
        self.drifts
            .get_or_create_owned(&[("service", service.to_owned())])
    }

    fn change_counter(&self, service: &str, succeeded: bool) -> Counter {
        let result = if succeeded { "success" } else { "failure" };
        let labels = [
            ("service", service.to_owned()),
            ("result", result.to_owned()),
        ];
        self.changes.get_or_create_owned(&labels)
    }
}

/// One gauge for each value of `label`.
fn gauges(label: &'static str, values: BTreeMap<String, i64>) -> Family<LabelSet<1>, Gauge> {
    let family = Family::<LabelSet<1>, Gauge>::default();
    for (label_value, value) in values {
        family.get_or_create(&[(label, label_value)]).set(value);
    }
    family
}
