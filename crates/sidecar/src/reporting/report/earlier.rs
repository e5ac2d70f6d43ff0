//! The report that an earlier run of this pod's sidecar left. A restart must not wipe its histories, and if the journal is
//! lost, it is all that tells what is in effect.

use std::{collections::BTreeMap, time::Duration};

use configurator_api::{ConfigReport, history::History, report::Report};
use configurator_cluster::k8s::ApiBackoff;
use configurator_core::undo_record::ReportedValue;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Client;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::reports_in;
use crate::inputs::cache::OwnPod;

/// The first report waits for the answer, since it replaces the stored one. So do the Generics of a service with no journal.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// By service.
#[derive(Default)]
pub struct EarlierHistories(BTreeMap<String, History>);

#[derive(Deserialize)]
struct StoredObject {
    metadata: ObjectMeta,
    #[serde(default)]
    report: Value,
}

/// If the stored report cannot be read, the histories start afresh, and their `since` says so.
pub async fn read(client: &Client, own: &OwnPod) -> (EarlierHistories, Vec<ReportedValue>) {
    let report = fetch(client, own).await.unwrap_or_default();
    let values = ReportedValue::all_in(&report);
    let services = report.services.into_iter();
    let histories = services.filter_map(|service| Some((service.name, service.history?)));
    (EarlierHistories(histories.collect()), values)
}

async fn fetch(client: &Client, own: &OwnPod) -> Option<Report> {
    let Ok(stored) = timeout(MAX_WAIT, get_until_answered(client, own)).await else {
        warn!(
            "cannot read the pod's earlier ConfigReport within {MAX_WAIT:?}; going on without it"
        );
        return None;
    };
    let stored = stored?;
    // A StatefulSet's new pod finds the report of the old one.
    let owners = stored.metadata.owner_references?;
    owners.iter().find(|owner| owner.uid == own.uid)?;
    serde_json::from_value(stored.report).ok()
}

/// `None` if there is no report, or no right to read it.
async fn get_until_answered(client: &Client, own: &OwnPod) -> Option<StoredObject> {
    let reports = reports_in::<StoredObject>(client, Some(&own.pod.namespace));
    let mut backoff = ApiBackoff::default();
    loop {
        match reports.get(&own.pod.name).await {
            Ok(stored) => return Some(stored),
            Err(error) if error.has_status(&[403, 404]) => return None,
            Err(error) => {
                debug!("{error}");
                sleep(backoff.next_delay(error.retry_after())).await;
            }
        }
    }
}

impl EarlierHistories {
    pub fn prepend_to(&self, object: &mut ConfigReport) {
        for service in &mut object.report.services {
            if let (Some(history), Some(earlier)) =
                (&mut service.history, self.0.get(&service.name))
            {
                history.continue_from(earlier);
            }
        }
    }
}
