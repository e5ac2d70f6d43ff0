//! The histories in the report that an earlier run of this pod's sidecar left, so that a restart does not wipe them.

use std::time::Duration;

use configurator_api::{ConfigReport, history::History};
use configurator_cluster::k8s::with_timeout;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Api, Client, ResourceExt, api::GetParams, core::Request};
use serde::Deserialize;

/// The first report waits for the answer.
const READ_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct EarlierHistories(Vec<StoredService>);

/// Decoding a whole report would compile each parameter's pattern once more.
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
        match with_timeout(READ_TIMEOUT, get(client, ours)).await {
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

async fn get(client: &Client, ours: &ConfigReport) -> kube::Result<StoredObject> {
    let namespace = ours.namespace().unwrap_or_default();
    let reports = Api::<ConfigReport>::namespaced(client.clone(), &namespace);
    let request = Request::new(reports.resource_url())
        .get(&ours.name_any(), &GetParams::default())
        .map_err(kube::Error::BuildRequest)?;
    client.request(request).await
}
