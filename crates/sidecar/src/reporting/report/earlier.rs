//! The histories in the report that an earlier run of this pod's sidecar left, so that a restart does not wipe them.

use std::time::Duration;

use configurator_api::{ConfigReport, history::History};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Client, ResourceExt};
use serde::Deserialize;

use super::reports_beside;

/// The first report waits for the answer.
const READ_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct EarlierHistories(Vec<StoredService>);

#[derive(Deserialize)]
struct StoredObject {
    metadata: ObjectMeta,
    report: StoredReport,
}

#[derive(Deserialize)]
struct StoredReport {
    services: Vec<StoredService>,
}

#[derive(Deserialize)]
struct StoredService {
    name: String,
    history: Option<History>,
}

impl EarlierHistories {
    /// If the stored report cannot be read, the histories start afresh, and their `since` says so.
    pub async fn read(client: &Client, ours: &ConfigReport) -> Self {
        let reports = reports_beside::<StoredObject>(client, ours).timeout(READ_TIMEOUT);
        match reports.get(&ours.name_any()).await {
            // A StatefulSet's new pod finds the report of the old one.
            Ok(stored) if stored.metadata.owner_references == ours.metadata.owner_references => {
                Self(stored.report.services)
            }
            _ => Self::default(),
        }
    }

    pub fn prepend_to(&self, object: &mut ConfigReport) {
        for service in &mut object.report.services {
            if let Some(stored) = self.0.iter().find(|stored| stored.name == service.name)
                && let (Some(history), Some(earlier)) = (&mut service.history, &stored.history)
            {
                history.continue_from(earlier);
            }
        }
    }
}
