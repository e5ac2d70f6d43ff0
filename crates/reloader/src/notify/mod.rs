//! Reports what the reloader did: in the log, as Events, as alerts and in metrics.

mod alert;

use std::{
    fmt::Display,
    sync::{Arc, Once},
    time::Duration,
};

use configurator_cluster::k8s::events::{Events, Severity, object_reference};
use tokio::sync::mpsc;
use tracing::{debug, info, warn};

pub use self::alert::AlertSink;
use crate::{
    act::ActError,
    decide::{Hold, SourceChange, WorkloadAction},
    kind::WorkloadId,
    metrics::{Attempt, ErrorType, ReloaderMetrics, SkipReason},
    model::{AnnotationProblem, RolloutLimit, Workload},
};

pub struct Notifier {
    events: Events,
    alerts: Option<mpsc::Sender<String>>,
    pub(super) metrics: Arc<ReloaderMetrics>,
    patch_advice: Once,
}

impl Notifier {
    pub fn start(events: Events, sink: Option<AlertSink>, metrics: Arc<ReloaderMetrics>) -> Self {
        Self {
            events,
            alerts: sink.map(|sink| sink.start(Arc::clone(&metrics))),
            metrics,
            patch_advice: Once::new(),
        }
    }

    pub(super) fn bad_annotation(&self, workload: &Workload, problem: &AnnotationProblem) {
        self.metrics.count_error(ErrorType::Annotation);
        self.warn(workload, problem);
    }

    pub(super) fn held(&self, workload: &Workload, hold: &Hold) {
        let causes = describe(&hold.changes, "");
        let result = match hold.until {
            Some(time) => format!("held until its window opens at {time}"),
            None => "held until its reload-window annotation is corrected".to_owned(),
        };
        info!("{}: {result}: {causes}", workload.id);
        let message = format!("{causes}: {result}");
        self.record_event(workload, Severity::Normal, "ReloadHeld", &message);
    }

    pub(super) fn record_forbidden(&self, id: &WorkloadId) {
        self.patch_advice.call_once(|| {
warn!(
"{id} may not be patched, so Jobs and CronJobs miss changes that are made while the reloader is down; \
                 grant the rule {{apiGroups: [batch], resources: [jobs, cronjobs], verbs: [patch]}}"
);
});
    }

    pub(super) fn action_succeeded(
        &self,
        workload: &Workload,
        action: &WorkloadAction,
        elapsed: Duration,
    ) {
        let id = &workload.id;
        self.metrics.count_reconcile(Attempt::Succeeded, elapsed);
        let reloaded = |result: &str| {
            self.reloaded(workload, action.changes(), result, elapsed);
            self.send_alert(id, action.changes(), None);
        };
        match action {
            WorkloadAction::SaveRecord(_) => debug!("{id}: recorded its sources"),
            WorkloadAction::Resume(_) => info!("{id}: its pause is over"),
            WorkloadAction::RestoreJob => debug!("{id}: recreated the Job from this backup"),
            WorkloadAction::SkipSuspended(_) => {
                self.metrics.count_skip(SkipReason::Suspended);
                info!("{id}: a source changed, but no Job is started, since it is suspended");
            }
            WorkloadAction::CallWebhook(changes) => {
                info!("{id}: called the webhook: {}", describe(changes, ""));
            }
            WorkloadAction::Roll { pause: true, .. } => reloaded("paused to gather changes"),
            WorkloadAction::Roll { changes, .. } => match workload.rollout_limit {
                None => reloaded("rolled"),
                Some(limit) => {
                    let result = describe_limit(limit);
                    self.reloaded(workload, changes, &result, elapsed);
                    self.send_alert(id, changes, Some(&result));
                }
            },
            WorkloadAction::Restart { .. } => reloaded("restarted"),
            WorkloadAction::StartJob { .. } => reloaded("started a Job"),
            WorkloadAction::BackUpJob(_) => reloaded("recreated"),
        }
    }

    /// Counts a failure. It is for the caller to [`warn`](Self::warn) of it, since only that knows if it is a new one.
    pub(super) fn action_failed(
        &self,
        id: &WorkloadId,
        action: &WorkloadAction,
        error: &ActError,
        elapsed: Duration,
    ) {
        debug!("{id}: {error}");
        self.metrics.count_retry();
        if error.is_conflict() {
            return;
        }
        self.metrics.count_reconcile(Attempt::Failed, elapsed);
        if let WorkloadAction::CallWebhook(_) = action {
            self.metrics.count_error(ErrorType::Webhook);
            return;
        }
        self.metrics.count_error(ErrorType::Workload);
        if !action.changes().is_empty() {
            self.metrics.count_reload(id, Attempt::Failed, elapsed);
        }
    }

    pub(super) fn warn(&self, workload: &Workload, message: impl Display) {
        warn!("{}: {message}", workload.id);
        self.record_event(
            workload,
            Severity::Warning,
            "ReloadFail",
            &message.to_string(),
        );
    }

    fn reloaded(
        &self,
        workload: &Workload,
        changes: &[SourceChange],
        result: &str,
        elapsed: Duration,
    ) {
        let id = &workload.id;
        let causes = describe(changes, "");
        info!("{id}: {result}: {causes}");
        self.metrics.count_reload(id, Attempt::Succeeded, elapsed);
        self.record_event(
            workload,
            Severity::Normal,
            "Reloaded",
            &format!("{causes}: {result}"),
        );
    }

    fn record_event(
        &self,
        workload: &Workload,
        severity: Severity,
        reason: &'static str,
        message: &str,
    ) {
        let id = &workload.id;
        let object = object_reference(id.kind.resource().into(), id.key.clone(), &workload.uid);
        self.events.record(object, severity, reason, message);
    }

    fn send_alert(&self, id: &WorkloadId, changes: &[SourceChange], caveat: Option<&str>) {
        let Some(alerts) = &self.alerts else {
            return;
        };
        let mut text = format!(
            "Reloaded {} *{}* in namespace *{}*: {}",
            id.kind.name(),
            id.key.name,
            id.key.namespace,
            describe(changes, "*")
        );
        if let Some(caveat) = caveat {
            text = format!("{text}: {caveat}");
        }
        if alerts.try_send(text).is_err() {
            warn!("dropped the alert for {id}: the queue is full");
            self.metrics.count_error(ErrorType::Alert);
        }
    }
}

/// Says what becomes of the pods of a workload whose template was marked, and why.
fn describe_limit(limit: RolloutLimit) -> String {
    let reason = match limit {
        RolloutLimit::PausedByUser => "it is paused; resume it to roll",
        RolloutLimit::PausedByReloader => "it is paused until its pause period ends",
        RolloutLimit::OnDelete => {
            "its update strategy is OnDelete; delete the pods to replace them"
        }
        RolloutLimit::NoReplicas => "it is scaled to zero",
        RolloutLimit::PartitionKeepsAll(partition) => {
            &format!("its partition is {partition}; lower that to roll")
        }
        RolloutLimit::PartitionKeepsSome(partition) => {
            return format!("rolled, except the pods below its partition of {partition}");
        }
    };
    format!("its template is marked, but no pod is replaced, since {reason}")
}

/// Lists the changes, with `emphasis` on both sides of each name.
fn describe(changes: &[SourceChange], emphasis: &str) -> String {
    let mut phrases = Vec::new();
    for change in changes {
        let kind = change.source_type.name();
        let name = &change.name;
        let verb = match change.hash {
            Some(_) => "changed",
            None => "was deleted",
        };
        phrases.push(format!("{kind} {emphasis}{name}{emphasis} {verb}"));
    }
    phrases.join(", ")
}
