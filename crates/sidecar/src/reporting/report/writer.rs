//! The calls that store a ConfigReport. They need only `get`, `create` and `patch`.
//!
//! A report is written by a merge patch and not by server-side apply. Apply refuses a field that the installed CRD
//! does not declare, and Helm does not upgrade CRDs. Its body is also parsed as YAML, which refuses control characters
//! that a command may well print.

use configurator_api::ConfigReport;
use configurator_cluster::k8s::{CALL_TIMEOUT, has_status, with_timeout};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{
    Api, Client, ResourceExt,
    api::{GetParams, Patch, PatchParams, PostParams},
    core::{PartialObjectMeta, Request},
};
use serde_json::{Value, json};

use super::truncate::{stored_size, truncate};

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
    pub async fn write(&mut self, report: ConfigReport) -> kube::Result<()> {
        // A write that fails may have gone through all the same.
        self.last_write = None;
        let stored = loop {
            let truncated = truncate(&report, self.size_limit);
            match with_timeout(CALL_TIMEOUT, self.store(&truncated)).await {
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
            resource_version: stored.resource_version,
        });
        Ok(())
    }

    /// Forgets the last write if the stored report has since been deleted, edited or restored from a backup.
    pub async fn check_stored(&mut self) {
        let Some(last) = &self.last_write else {
            return;
        };
        let api = self.api_for(&last.report);
        let name = last.report.name_any();
        let from_cache = GetParams::any();
        let get = api.get_metadata_opt_with(&name, &from_cache);
        let Ok(stored) = with_timeout(CALL_TIMEOUT, get).await else {
            return;
        };
        let stored_version = stored.and_then(|stored| stored.metadata.resource_version);
        if stored_version != last.resource_version {
            self.last_write = None;
        }
    }

    async fn store(&self, report: &ConfigReport) -> kube::Result<ObjectMeta> {
        let stored = match self.patch(report, &merge_patch(report)?).await {
            Err(error) if has_status(&error, &[404]) => return self.create(report).await,
            result => result?,
        };
        let mut removals = serde_json::Map::new();
        for label in labels_written_by_sidecars(&stored) {
            if !report.labels().contains_key(label) {
                removals.insert(label.to_owned(), Value::Null);
            }
        }
        if removals.is_empty() {
            return Ok(stored);
        }
        self.patch(report, &json!({"metadata": {"labels": removals}}))
            .await
    }

    async fn patch(&self, report: &ConfigReport, patch: &Value) -> kube::Result<ObjectMeta> {
        // The server drops a field that the CRD does not declare, and need not warn of each.
        let params = PatchParams::apply(FIELD_MANAGER).validation_ignore();
        let stored = self
            .api_for(report)
            .patch_metadata(&report.name_any(), &params, &Patch::Merge(patch))
            .await?;
        Ok(stored.metadata)
    }

    /// `Api::create` would decode the answer whole, and so compile each parameter's pattern once more.
    async fn create(&self, report: &ConfigReport) -> kube::Result<ObjectMeta> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.to_owned()),
            ..PostParams::default()
        };
        let body = serde_json::to_vec(report).map_err(kube::Error::SerdeError)?;
        let request = Request::new(self.api_for(report).resource_url())
            .create(&params, body)
            .map_err(kube::Error::BuildRequest)?;
        let stored: PartialObjectMeta<ConfigReport> = self.client.request(request).await?;
        Ok(stored.metadata)
    }

    fn api_for(&self, report: &ConfigReport) -> Api<ConfigReport> {
        Api::namespaced(self.client.clone(), &report.namespace().unwrap_or_default())
    }
}

/// A merge patch replaces lists whole, but keeps any key that it does not name.
fn merge_patch(report: &ConfigReport) -> kube::Result<Value> {
    let mut patch = serde_json::to_value(report).map_err(kube::Error::SerdeError)?;
    if report.report.omitted_generics.is_none() {
        patch["report"]["omittedGenerics"] = Value::Null;
    }
    Ok(patch)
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
fn is_too_large(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else {
        return false;
    };
    status.code == 413
        || status.message.contains("request is too large")
        || status.message.contains("message larger than max")
}
