//! The reloader's metrics, under the names that Reloader gives them.

use std::time::Duration;

use configurator_cluster::runtime::admin::register;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use strum::IntoStaticStr;

use crate::kind::WorkloadId;

const BUCKET_SECONDS: [f64; 8] = [0.01, 0.05, 0.1, 0.5, 1., 5., 10., 30.];

type Label = (&'static str, &'static str);
type Counters<const N: usize> = Family<[Label; N], Counter>;
type Histograms = Family<[Label; 1], Histogram>;

/// The `type` label of `errors_total`.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ErrorType {
    Watch,
    Source,
    Workload,
    Annotation,
    Webhook,
    Alert,
}

/// The `reason` label of `skipped_total`.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SkipReason {
    NoDataChange,
    Suspended,
}

/// The `result` label.
#[derive(Clone, Copy, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Attempt {
    Success,
    Error,
}

impl Attempt {
    fn success_label(self) -> Label {
        match self {
            Self::Success => ("success", "true"),
            Self::Error => ("success", "false"),
        }
    }
}

pub struct ReloaderMetrics {
    pub registry: Registry,
    reloads: Counters<1>,
    /// A gauge, because the name of a counter would have to end in `_total`.
    reloads_by_namespace: Option<Family<[(&'static str, String); 2], Gauge>>,
    actions: Counters<2>,
    action_latency: Histograms,
    reconciles: Counters<1>,
    reconcile_duration: Histograms,
    skipped: Counters<1>,
    errors: Counters<1>,
    retries: Counter,
    source_events: Counters<2>,
}

impl ReloaderMetrics {
    pub fn new(count_by_namespace: bool) -> Self {
        let mut registry = Registry::with_prefix("reloader");
        let reloads: Counters<1> = register(
            &mut registry,
            "reload_executed",
            "Attempts to roll a workload",
        );
        // An alert on the rate of failures would miss the first one if that began the series.
        for attempt in [Attempt::Success, Attempt::Error] {
            reloads.get_or_create(&[attempt.success_label()]).inc_by(0);
        }
        let mut reloads_by_namespace = None;
        if count_by_namespace {
            let name = "reload_executed_total_by_namespace";
            reloads_by_namespace =
                Some(register(&mut registry, name, "Attempts to roll a workload"));
        }
        Self {
            reloads,
            reloads_by_namespace,
            actions: register(
                &mut registry,
                "action",
                "Attempts to roll a workload, by its kind",
            ),
            action_latency: register_durations(
                &mut registry,
                "action_latency_seconds",
                "How long an attempt to roll a workload took",
            ),
            reconciles: register(
                &mut registry,
                "reconcile",
                "Actions on a workload, including rolls",
            ),
            reconcile_duration: register_durations(
                &mut registry,
                "reconcile_duration_seconds",
                "How long an action on a workload took",
            ),
            skipped: register(&mut registry, "skipped", "Changes that rolled nothing"),
            errors: register(&mut registry, "errors", "Failures, by type"),
            retries: register(&mut registry, "retries", "Calls that were retried"),
            source_events: register(
                &mut registry,
                "events_received",
                "Changes to sources that a watch reported",
            ),
            registry,
        }
    }

    pub fn count_reload(&self, workload: &WorkloadId, attempt: Attempt, elapsed: Duration) {
        let kind = ("workload_kind", workload.kind.name());
        let result = ("result", attempt.into());
        self.actions.get_or_create(&[kind, result]).inc();
        let latency = self.action_latency.get_or_create(&[kind]);
        latency.observe(elapsed.as_secs_f64());
        self.reloads.get_or_create(&[attempt.success_label()]).inc();
        if let Some(gauges) = &self.reloads_by_namespace {
            let (name, value) = attempt.success_label();
            let success = (name, value.to_owned());
            let namespace = ("namespace", workload.key.namespace.clone());
            gauges.get_or_create(&[success, namespace]).inc();
        }
    }

    pub fn count_reconcile(&self, attempt: Attempt, elapsed: Duration) {
        let labels = [("result", attempt.into())];
        self.reconciles.get_or_create(&labels).inc();
        let duration = self.reconcile_duration.get_or_create(&labels);
        duration.observe(elapsed.as_secs_f64());
    }

    pub fn count_skip(&self, reason: SkipReason) {
        let labels = [("reason", reason.into())];
        self.skipped.get_or_create(&labels).inc();
    }

    pub fn count_error(&self, error_type: ErrorType) {
        let labels = [("type", error_type.into())];
        self.errors.get_or_create(&labels).inc();
    }

    pub fn count_retry(&self) {
        self.retries.inc();
    }

    /// Counts what a watch reported of one source. `resource` is the plural of its kind.
    pub fn count_source_event(&self, resource: &'static str, existed: bool, exists: bool) {
        let event = match (existed, exists) {
            (_, false) => "delete",
            (false, true) => "add",
            (true, true) => "update",
        };
        let labels = [("event_type", event), ("resource_type", resource)];
        self.source_events.get_or_create(&labels).inc();
    }
}

fn register_durations(registry: &mut Registry, name: &str, help: &str) -> Histograms {
    let histograms = Histograms::new_with_constructor(|| Histogram::new(BUCKET_SECONDS));
    registry.register(name, help, histograms.clone());
    histograms
}
