//! The report that an earlier run of this pod's sidecar left. A restart must not wipe its histories, and if the journal is
//! lost, it is all that tells what is in effect.

use std::{collections::BTreeMap, time::Duration};

use configurator_api::{ConfigReport, history::History, report::Report};
use configurator_core::undo_record::ReportedValue;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Client;
use serde::Deserialize;
use serde_json::Value;

use super::reports_in;
use crate::inputs::cache::OwnPod;

/// The first report waits for the answer.
const READ_TIMEOUT: Duration = Duration::from_secs(2);

/// By service.
#[derive(Default)]
pub struct EarlierHistories(BTreeMap<String, History>);

#[derive(Deserialize)]
struct StoredObject {
    metadata: ObjectMeta,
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
    let reports = reports_in::<StoredObject>(client, Some(&own.pod.namespace));
    let mut stored = reports
        .timeout(READ_TIMEOUT)
        .get(&own.pod.name)
        .await
        .ok()?;
    // A StatefulSet's new pod finds the report of the old one.
    let owners = stored.metadata.owner_references?;
    owners.iter().find(|owner| owner.uid == own.uid)?;
    // Decoding the parameters would compile each pattern once more.
    for service in stored.report.get_mut("services")?.as_array_mut()? {
        service.as_object_mut()?.remove("parameters");
    }
    serde_json::from_value(stored.report).ok()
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
