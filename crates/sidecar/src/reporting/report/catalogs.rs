//! Stores the catalogs of offered settings in a second ConfigReport of the pod's, which a change does not touch.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow, ensure};
use configurator_api::{
    ConfigReport,
    offer::{CATALOG_LABEL, catalog_object_name},
    report::Report,
};
use configurator_cluster::k8s::Objects;
use configurator_util::time::Backoff;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Client, ResourceExt};
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;
use tracing::warn;

use super::{metadata_for, reports_in};
use crate::inputs::cache::OwnPod;

const BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(200),
    max: Duration::from_secs(60),
};

pub struct CatalogWriter {
    client: Client,
    metadata: ObjectMeta,
    stored: Vec<Arc<str>>,
    failures: u32,
    retry_at: Option<Instant>,
}

impl CatalogWriter {
    pub fn new(client: &Client, own: &OwnPod) -> Self {
        let metadata = ObjectMeta {
            name: Some(catalog_object_name(&own.uid)),
            labels: Some([(CATALOG_LABEL.to_owned(), "true".to_owned())].into()),
            ..metadata_for(own)
        };
        Self {
            client: client.clone(),
            metadata,
            stored: Vec::new(),
            failures: 0,
            retry_at: None,
        }
    }

    /// A failure holds up no report: without the catalog, the command line leaves it to the sidecar to check a setting.
    pub async fn store(&mut self, catalogs: Vec<Arc<str>>) {
        if catalogs == self.stored || self.next_try().is_some() {
            return;
        }
        // Boxed, so that the idle task does not hold room for a write.
        match Box::pin(self.write(&catalogs)).await {
            Ok(()) => {
                self.stored = catalogs;
                self.failures = 0;
            }
            Err(error) => {
                if self.failures == 0 {
                    warn!(
                        "cannot store the list of offered settings, so `knobs` will lack them: {error}; \
                         the CRDs and the admission policy may be older than this sidecar"
                    );
                }
                self.failures = self.failures.saturating_add(1);
                self.retry_at = Some(Instant::now() + BACKOFF.delay(self.failures));
            }
        }
    }

    /// When to call [`Self::store`] again after a failure.
    pub fn next_try(&self) -> Option<Instant> {
        self.retry_at.filter(|time| *time > Instant::now())
    }

    /// Forgets the last write if the object has since been deleted.
    pub async fn check_stored(&mut self) {
        if self.stored.is_empty() {
            return;
        }
        let reports = self.reports::<IgnoredAny>().metadata_only();
        let name = self.metadata.name.as_deref().unwrap_or_default();
        if let Ok(None) = reports.get_cached(name).await {
            self.stored.clear();
        }
    }

    async fn write(&self, catalogs: &[Arc<str>]) -> Result<()> {
        let report = Report {
            catalogs: catalogs.iter().map(|json| (**json).to_owned()).collect(),
            ..Report::default()
        };
        let object = ConfigReport::new(self.metadata.clone(), report);
        let reports = self.reports::<ConfigReport>();
        let result = match reports.create(&object).await {
            Err(error) if error.has_status(&[409]) => {
                let patch = json!({"report": {"catalogs": object.report.catalogs}});
                reports.patch(&object.name_any(), &patch).await
            }
            result => result,
        };
        let stored = result.map_err(|error| anyhow!(error.reason()))?;
        ensure!(
            stored.report.catalogs == object.report.catalogs,
            "the API server has dropped it"
        );
        Ok(())
    }

    fn reports<T: serde::de::DeserializeOwned>(&self) -> Objects<T> {
        reports_in(&self.client, self.metadata.namespace.as_deref())
    }
}
