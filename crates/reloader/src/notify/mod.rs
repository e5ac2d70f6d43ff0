//! Reports what the reloader did: in the log, as Events, as alerts and in metrics.

mod alert;

use std::{
    sync::{Arc, Once},
    time::Duration,
};

use configurator_cluster::k8s::events::{Events, Severity, object_reference};
use tokio::sync::mpsc;
use tracing::{debug, info, warn};

pub use self::alert::AlertSink;
use crate::{
    act::ActError,
    decide::{ActionKind, Hold, SourceChange, WorkloadAction},
    kind::WorkloadId,
    metrics::{Attempt, ErrorType, ReloaderMetrics, SkipReason},
    model::{RolloutLimit, Workload},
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

    pub(super) fn bad_annotation(&self, workload: &Workload, problem: &str) {
        self.metrics.count_error(ErrorType::Annotation);
        self.warn(workload, problem);
    }

    pub(super) fn held(&self, workload: &Workload, hold: &Hold) {
        let mut result = match hold.until {
            Some(time) => format!("held until its window opens at {time}"),
            None => "held until its reload-window annotation is corrected".to_owned(),
        };
        if let Some(freeze) = &hold.freeze {
            result += &format!("; {freeze}");
        }
        self.announce(workload, "ReloadHeld", &hold.changes, &result);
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
        self.metrics.count_reconcile(Attempt::Success, elapsed);
        let reloaded = |result: &str, caveat: Option<&str>| {
            self.metrics.count_reload(id, Attempt::Success, elapsed);
            self.announce(workload, "Reloaded", &action.changes, result);
            self.send_alert(id, &action.changes, caveat);
        };
        match action.kind {
            ActionKind::SaveRecord => debug!("{id}: recorded its sources"),
            ActionKind::Resume => info!("{id}: its pause is over"),
            ActionKind::RestoreJob => debug!("{id}: recreated the Job from this backup"),
            ActionKind::SkipSuspended => {
                self.metrics.count_skip(SkipReason::Suspended);
                info!("{id}: a source changed, but no Job is started, since it is suspended");
            }
            ActionKind::CallWebhook => {
                info!(
                    "{id}: called the webhook: {}",
                    describe(&action.changes, "")
                );
            }
            ActionKind::Roll { pause: true } => reloaded("paused to gather changes", None),
            ActionKind::Roll { pause: false } => {
                let caveat = workload.rollout_limit.map(describe_limit);
                reloaded(caveat.as_deref().unwrap_or("rolled"), caveat.as_deref());
            }
            ActionKind::Restart => reloaded("restarted", None),
            ActionKind::StartJob => reloaded("started a Job", None),
            ActionKind::BackUpJob => reloaded("recreated", None),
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
        self.metrics.count_reconcile(Attempt::Error, elapsed);
        if action.kind == ActionKind::CallWebhook {
            self.metrics.count_error(ErrorType::Webhook);
            return;
        }
        self.metrics.count_error(ErrorType::Workload);
        if !action.changes.is_empty() && action.kind != ActionKind::SkipSuspended {
            self.metrics.count_reload(id, Attempt::Error, elapsed);
        }
    }

    pub(super) fn warn(&self, workload: &Workload, message: &str) {
        warn!("{}: {message}", workload.id);
        self.record_event(workload, Severity::Warning, "ReloadFail", message);
    }

    /// Says in the log and in an Event what has come of `changes`.
    fn announce(
        &self,
        workload: &Workload,
        reason: &'static str,
        changes: &[SourceChange],
        result: &str,
    ) {
        let causes = describe(changes, "");
        info!("{}: {result}: {causes}", workload.id);
        let message = format!("{causes}: {result}");
        self.record_event(workload, Severity::Normal, reason, &message);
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
