//! The calls that store a ConfigReport. They need only `get`, `create` and `patch`.
//!
//! A report is written by a merge patch and not by server-side apply. Apply refuses a field that the installed CRD
//! does not declare, and Helm does not upgrade CRDs. Its body is also parsed as YAML, which refuses control characters
//! that a command may well print.

use configurator_api::ConfigReport;
use configurator_cluster::k8s::{CallError, Objects};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Client, ResourceExt, core::PartialObjectMeta};
use serde_json::{Value, json};

use super::{
    reports_beside,
    truncate::{stored_size, truncate},
};

const FIELD_MANAGER: &str = "configurator";
/// etcd takes 1.5 MiB by default. The rest is left for what the server adds.
const MAX_REPORT_BYTES: usize = 1024 * 1024;
/// A server that refuses a report this small has some other fault.
const MIN_SIZE_LIMIT: usize = 16 * 1024;

pub struct ReportWriter {
    client: Client,
    /// Falls below [`MAX_REPORT_BYTES`] if this cluster turns out to store less.
    size_limit: usize,
    /// `None` if it is not known what the server holds.
    last_write: Option<LastWrite>,
}

struct LastWrite {
    /// As it was before any cut.
    report: ConfigReport,
    resource_version: Option<String>,
}

impl ReportWriter {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            size_limit: MAX_REPORT_BYTES,
            last_write: None,
        }
    }

    pub fn has_written(&self, report: &ConfigReport) -> bool {
        self.last_write
            .as_ref()
            .is_some_and(|last| last.report == *report)
    }

    /// Stores as much of `report` as the cluster has room for.
    pub async fn write(&mut self, report: ConfigReport) -> Result<(), CallError> {
        // A write that fails may have gone through all the same.
        self.last_write = None;
        let stored = loop {
            let truncated = truncate(&report, self.size_limit);
            match self.store(&truncated).await {
                Err(error) if is_too_large(&error) => {
                    let half = stored_size(&truncated).min(self.size_limit) / 2;
                    if half < MIN_SIZE_LIMIT {
                        return Err(error);
                    }
                    self.size_limit = half;
                }
                result => break result?,
            }
        };
        self.last_write = Some(LastWrite {
            report,
            resource_version: stored.metadata.resource_version,
        });
        Ok(())
    }

    /// Forgets the last write if the stored report has since been deleted, edited or restored from a backup.
    pub async fn check_stored(&mut self) {
        let Some(last) = &self.last_write else {
            return;
        };
        let reports = self.reports(&last.report);
        let Ok(stored) = reports.get_cached(&last.report.name_any()).await else {
            return;
        };
        let stored_version = stored.and_then(|stored| stored.metadata.resource_version);
        if stored_version != last.resource_version {
            self.last_write = None;
        }
    }

    async fn store(&self, report: &ConfigReport) -> Result<PartialObjectMeta, CallError> {
        let reports = self.reports(report);
        let name = report.name_any();
        let patched = reports.patch(&name, &merge_patch(report)).await;
        let stored = match patched {
            Err(error) if error.has_status(&[404]) => return reports.create(report).await,
            result => result?,
        };
        let mut removals = serde_json::Map::new();
        for label in labels_written_by_sidecars(&stored.metadata) {
            if !report.labels().contains_key(label) {
                removals.insert(label.to_owned(), Value::Null);
            }
        }
        if removals.is_empty() {
            return Ok(stored);
        }
        let patch = json!({"metadata": {"labels": removals}});
        reports.patch(&name, &patch).await
    }

    fn reports(&self, report: &ConfigReport) -> Objects<PartialObjectMeta> {
        reports_beside(&self.client, report)
            .field_manager(FIELD_MANAGER)
            .metadata_only()
    }
}

/// A merge patch replaces lists whole, but keeps any key that it does not name.
fn merge_patch(report: &ConfigReport) -> Value {
    let mut patch = json!(report);
    if report.report.omitted_generics.is_none() {
        patch["report"]["omittedGenerics"] = Value::Null;
    }
    if report.report.agent.is_none() {
        patch["report"]["agent"] = Value::Null;
    }
    if !report.report.journal_lost {
        patch["report"]["journalLost"] = Value::Null;
    }
    patch
}

/// The labels that this sidecar or an earlier one put on the report. Anyone else's are left alone.
fn labels_written_by_sidecars(stored: &ObjectMeta) -> Vec<&str> {
    let mut labels = Vec::new();
    for entry in stored.managed_fields.iter().flatten() {
        if entry.manager.as_deref() == Some(FIELD_MANAGER)
            && let Some(fields) = &entry.fields_v1
            && let Some(owned) = fields.0["f:metadata"]["f:labels"].as_object()
        {
            labels.extend(owned.keys().filter_map(|key| key.strip_prefix("f:")));
        }
    }
    labels
}

/// The API server and proxies answer 413. The refusals of etcd and of its client come through as a 500.
fn is_too_large(error: &CallError) -> bool {
    error.has_status(&[413])
        || error.answer_contains("request is too large")
        || error.answer_contains("message larger than max")
}
