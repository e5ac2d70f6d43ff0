//! The reloader's metrics, under the names that Reloader gives them.

use std::time::Duration;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

use crate::kind::WorkloadId;

const BUCKET_SECONDS: [f64; 8] = [0.01, 0.05, 0.1, 0.5, 1., 5., 10., 30.];

type LabelPairs = Vec<(&'static str, String)>;
type Counters = Family<LabelPairs, Counter>;
type Gauges = Family<LabelPairs, Gauge>;
type Histograms = Family<LabelPairs, Histogram, fn() -> Histogram>;

/// The `type` label of `errors_total`.
#[derive(Clone, Copy)]
pub enum ErrorType {
    Watch,
    Source,
    Workload,
    Annotation,
    Webhook,
    Alert,
}

/// The `reason` label of `skipped_total`.
#[derive(Clone, Copy)]
pub enum SkipReason {
    NoDataChange,
    Suspended,
}

/// The `result` and `success` labels.
#[derive(Clone, Copy)]
pub enum Attempt {
    Succeeded,
    Failed,
}

impl Attempt {
    fn result_label(self) -> (&'static str, &'static str) {
        match self {
            Self::Succeeded => ("result", "success"),
            Self::Failed => ("result", "error"),
        }
    }

    fn success_label(self) -> (&'static str, &'static str) {
        match self {
            Self::Succeeded => ("success", "true"),
            Self::Failed => ("success", "false"),
        }
    }
}

pub struct ReloaderMetrics {
    pub registry: Registry,
    reloads: Counters,
    /// A gauge, because the name of a counter would have to end in `_total`.
    reloads_by_namespace: Option<Gauges>,
    actions: Counters,
    action_latency: Histograms,
    reconciles: Counters,
    reconcile_duration: Histograms,
    skipped: Counters,
    errors: Counters,
    retries: Counter,
    source_events: Counters,
}

impl ReloaderMetrics {
    pub fn new(count_by_namespace: bool) -> Self {
        let mut registry = Registry::with_prefix("reloader");
        let reloads: Counters = register(
            &mut registry,
            "reload_executed",
            "Attempts to roll a workload",
        );
        // An alert on the rate of failures would miss the first one if that began the series.
        for attempt in [Attempt::Succeeded, Attempt::Failed] {
            reloads
                .get_or_create(&labels(&[attempt.success_label()]))
                .inc_by(0);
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
        increment(&self.actions, &[kind, attempt.result_label()]);
        observe(&self.action_latency, &[kind], elapsed);
        increment(&self.reloads, &[attempt.success_label()]);
        if let Some(gauges) = &self.reloads_by_namespace {
            let namespace = ("namespace", workload.key.namespace.as_str());
            gauges
                .get_or_create(&labels(&[attempt.success_label(), namespace]))
                .inc();
        }
    }

    pub fn count_reconcile(&self, attempt: Attempt, elapsed: Duration) {
        increment(&self.reconciles, &[attempt.result_label()]);
        observe(&self.reconcile_duration, &[attempt.result_label()], elapsed);
    }

    pub fn count_skip(&self, reason: SkipReason) {
        let reason = match reason {
            SkipReason::NoDataChange => "no_data_change",
            SkipReason::Suspended => "suspended",
        };
        increment(&self.skipped, &[("reason", reason)]);
    }

    pub fn count_error(&self, error_type: ErrorType) {
        let error_type = match error_type {
            ErrorType::Watch => "watch",
            ErrorType::Source => "source",
            ErrorType::Workload => "workload",
            ErrorType::Annotation => "annotation",
            ErrorType::Webhook => "webhook",
            ErrorType::Alert => "alert",
        };
        increment(&self.errors, &[("type", error_type)]);
    }

    pub fn count_retry(&self) {
        self.retries.inc();
    }

    /// Counts what a watch reported of one source. `resource` is the plural of its kind.
    pub fn count_source_event(&self, resource: &str, existed: bool, exists: bool) {
        let event = match (existed, exists) {
            (_, false) => "delete",
            (false, true) => "add",
            (true, true) => "update",
        };
        increment(
            &self.source_events,
            &[("event_type", event), ("resource_type", resource)],
        );
    }
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn register_durations(registry: &mut Registry, name: &str, help: &str) -> Histograms {
    let histograms = Histograms::new_with_constructor(|| Histogram::new(BUCKET_SECONDS));
    registry.register(name, help, histograms.clone());
    histograms
}

fn increment(counters: &Counters, pairs: &[(&'static str, &str)]) {
    counters.get_or_create(&labels(pairs)).inc();
}

fn observe(histograms: &Histograms, pairs: &[(&'static str, &str)], elapsed: Duration) {
    histograms
        .get_or_create(&labels(pairs))
        .observe(elapsed.as_secs_f64());
}

fn labels(pairs: &[(&'static str, &str)]) -> LabelPairs {
    pairs
        .iter()
        .map(|&(name, value)| (name, value.to_owned()))
        .collect()
}
