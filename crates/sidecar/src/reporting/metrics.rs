//! The sidecar's metrics.

use std::time::Duration;

use configurator_api::report::GenericState;
use configurator_cluster::runtime::{admin, admin::Page};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use strum::IntoEnumIterator;

use super::status_store::StatusStore;
use crate::inputs::watches::Watches;

const DURATION_BUCKETS: [f64; 10] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0];

type LabelSet<const N: usize> = [(&'static str, String); N];

/// The metrics that are counted as changes happen.
#[derive(Clone)]
pub struct Metrics {
    changes: Family<LabelSet<2>, Counter>,
    durations: Family<LabelSet<1>, Histogram>,
    drifts: Family<LabelSet<1>, Counter>,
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
    pub fn init_counters(&self, service: &str) {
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
    pub fn count_change(&self, service: &str, succeeded: bool, duration: Duration) {
        self.change_counter(service, succeeded).inc();
        self.durations
            .get_or_create(&[("service", service.to_owned())])
            .observe(duration.as_secs_f64());
    }

    pub fn page(&self, store: &StatusStore, watches: &Watches) -> Page {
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
            "drifts",
            "Times that a parameter, a key or a file was found to have drifted",
            self.drifts.clone(),
        );
        register_status(&mut registry, store);
        register_watches(&mut registry, store, watches);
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

/// The gauges are read anew at each scrape.
fn register_status(registry: &mut Registry, store: &StatusStore) {
    let generics = gauges(registry, "generics", "Generics that reach the pod");
    let process_up = gauges(
        registry,
        "process_up",
        "Whether the service's process is found",
    );
    let drifted = gauges(
        registry,
        "drifted",
        "Parameters, keys and files that differ from what was set",
    );
    let unreadable = gauges(
        registry,
        "parameters_unreadable",
        "Parameters whose value cannot be read from the program or its file",
    );
    let left_out = gauges(
        registry,
        "source_objects_left_out",
        "Source objects that are wholly or partly left out",
    );

    let in_state =
        |state: GenericState| generics.get_or_create_owned(&[("state", state.to_string())]);
    for state in GenericState::iter() {
        in_state(state).set(0);
    }
    for entry in store.services.values().flatten() {
        let status = &entry.status;
        for generic in &status.generics {
            in_state(generic.state).inc();
        }
        let service = [("service", status.service.name.clone())];
        drifted.get_or_create(&service).set(status.drifted as i64);
        unreadable
            .get_or_create(&service)
            .set(status.readings.unreadable as i64);
        left_out
            .get_or_create(&service)
            .set(status.left_out.len() as i64);
        if entry.has_process {
            let is_found = status.service.pid.is_some();
            process_up.get_or_create(&service).set(is_found.into());
        }
    }
}

fn register_watches(registry: &mut Registry, store: &StatusStore, of_sources: &Watches) {
    let watch_up = gauges(
        registry,
        "watch_up",
        "Whether all watches of a kind are working",
    );
    let mut watches = of_sources.health();
    watches.extend(
        store
            .watches
            .iter()
            .map(|&(kind, is_up)| (kind.to_owned(), is_up)),
    );
    // A kind is up only if every watch of it is, so those that are down come last.
    watches.sort_by_key(|(_, is_up)| !is_up);
    for (kind, is_up) in watches {
        watch_up.get_or_create(&[("kind", kind)]).set(is_up.into());
    }
}

fn gauges(registry: &mut Registry, name: &str, help: &str) -> Family<LabelSet<1>, Gauge> {
    let family = Family::<LabelSet<1>, Gauge>::default();
    registry.register(name, help, family.clone());
    family
}
