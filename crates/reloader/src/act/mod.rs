//! Carries out an action on a workload.

mod error;
mod job;
mod json;
mod mark;

use configurator_api::WorkloadKind;
use configurator_cluster::k8s::Objects;
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};

pub use self::error::ActError;
use self::{json::value_at, mark::mark_template};
use crate::{
    decide::{ActionKind, WorkloadAction},
    model::{RECORD_ANNOTATION, Workload},
    options::ReloaderOptions,
    webhook::JSON,
};

/// The same as Reloader's, so that a GitOps tool which was told to ignore that manager's fields ignores ours.
const FIELD_MANAGER: &str = "Reloader";
/// What Reloader sends.
const WEBHOOK_BODY: &str = r#"{"webhook":"update successful"}"#;

/// What an action that succeeded did to the workload's own object.
#[derive(Clone, Copy, PartialEq)]
pub enum WorkloadWrite {
    /// The object is newer than the cached one, or is gone.
    Changed,
    Unchanged,
    /// The record of a Job or CronJob could not be written. Reloader's role does not allow that.
    Forbidden,
}

pub async fn act(
    client: &Client,
    options: &ReloaderOptions,
    workload: &Workload,
    action: &WorkloadAction,
) -> Result<WorkloadWrite, ActError> {
    let key = &workload.id.key;
    let target = ActionTarget {
        workloads: workloads_in(client, workload.id.kind, &key.namespace),
        workload,
        action,
        options,
        now: Timestamp::now(),
    };
    match action.kind {
        ActionKind::SaveRecord | ActionKind::SkipSuspended => target.save().await,
        ActionKind::Roll { pause } => target.roll(pause).await,
        ActionKind::Restart => target.restart().await,
        ActionKind::Resume => target.resume().await,
        ActionKind::StartJob => {
            let cron_job = target.get_marked().await?;
            job::start(client, workload, &cron_job, &action.record).await?;
            Ok(WorkloadWrite::Unchanged)
        }
        ActionKind::BackUpJob => {
            let original = target.get_marked().await?;
            job::back_up(client, key, &original).await?;
            Ok(WorkloadWrite::Unchanged)
        }
        ActionKind::RestoreJob => {
            let backup = target.get().await?;
            job::restore(client, key, &backup).await?;
            Ok(WorkloadWrite::Changed)
        }
        ActionKind::CallWebhook => {
            if let Some(webhook) = &options.webhook {
                webhook.post(JSON, WEBHOOK_BODY).await?;
            }
            Ok(WorkloadWrite::Unchanged)
        }
    }
}

fn workloads_in(client: &Client, kind: WorkloadKind, namespace: &str) -> Objects<Value> {
    Objects::new(client, kind.resource(), Some(namespace)).field_manager(FIELD_MANAGER)
}

/// The workload of an action. A decision holds only for the version that it was made for, so each call checks that.
struct ActionTarget<'a> {
    workloads: Objects<Value>,
    workload: &'a Workload,
    action: &'a WorkloadAction,
    options: &'a ReloaderOptions,
    now: Timestamp,
}

impl ActionTarget<'_> {
    async fn save(&self) -> Result<WorkloadWrite, ActError> {
        // Only these two can be reloaded without `patch`, and the history in memory can stand in for their record.
        let is_optional = matches!(
            self.workload.id.kind,
            WorkloadKind::Job | WorkloadKind::CronJob
        );
        match self.patch(json!({})).await {
            Err(ActError::Api(error)) if is_optional && error.has_status(&[403]) => {
                Ok(WorkloadWrite::Forbidden)
            }
            result => result,
        }
    }

    async fn roll(&self, pause: bool) -> Result<WorkloadWrite, ActError> {
        let marked = self.get_marked().await?;
        let mut patch = json!({"spec": {"template": marked["spec"]["template"]}});
        if pause {
            let paused_at = &self.options.annotations.paused_at;
            patch["metadata"] = json!({"annotations": {paused_at: self.now_in_rfc_3339()}});
            patch["spec"]["paused"] = json!(true);
        }
        self.patch(patch).await
    }

    async fn restart(&self) -> Result<WorkloadWrite, ActError> {
        let patch = json!({"spec": {"restartAt": self.now_in_rfc_3339()}});
        self.patch(patch).await
    }

    async fn resume(&self) -> Result<WorkloadWrite, ActError> {
        let paused_at = &self.options.annotations.paused_at;
        let patch = json!({
            "metadata": {"annotations": {paused_at: null}},
            "spec": {"paused": null},
        });
        self.patch(patch).await
    }

    async fn get(&self) -> Result<Value, ActError> {
        let object = self.workloads.get(&self.workload.id.key.name).await?;
        if !self.is_cached_version(&object) {
            return Err(ActError::WorkloadChanged(self.workload.id.clone()));
        }
        Ok(object)
    }

    /// The whole object, with the changes marked in its pod template.
    async fn get_marked(&self) -> Result<Value, ActError> {
        let mut object = self.get().await?;
        let template = value_at(&mut object, self.workload.id.kind.template_path());
        let namespace = &self.workload.id.key.namespace;
        mark_template(
            template,
            &self.action.changes,
            self.options.strategy,
            namespace,
            self.now,
        );
        Ok(object)
    }

    /// Sends `patch` together with the record, so that a crash cannot come between the two.
    async fn patch(&self, mut patch: Value) -> Result<WorkloadWrite, ActError> {
        let metadata = value_at(&mut patch, &["metadata"]);
        let record = self.action.record.to_json();
        *value_at(metadata, &["annotations", RECORD_ANNOTATION]) = json!(record);
        *value_at(metadata, &["resourceVersion"]) = json!(self.workload.resource_version);
        let name = &self.workload.id.key.name;
        let patched = self.workloads.patch(name, &patch).await?;
        if self.is_cached_version(&patched) {
            Ok(WorkloadWrite::Unchanged)
        } else {
            Ok(WorkloadWrite::Changed)
        }
    }

    fn is_cached_version(&self, object: &Value) -> bool {
        object["metadata"]["resourceVersion"] == self.workload.resource_version
    }

    fn now_in_rfc_3339(&self) -> String {
        self.now.strftime("%FT%TZ").to_string()
    }
}
