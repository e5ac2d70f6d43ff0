//! Keeps this pod's ConfigReport written.

mod catalogs;
mod earlier;
mod truncate;
mod writer;

use std::{sync::Arc, time::Duration};

use configurator_api::{ConfigReport, report::Report};
use configurator_cluster::k8s::{
    ApiBackoff, ApiKind, CallError, Objects, first_answer, heartbeat_renewals,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::Client;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tracing::{debug, info, warn};

use self::{catalogs::CatalogWriter, writer::ReportWriter};
use super::{status_store::StatusStore, turns::Turns};
use crate::{inputs::cache::OwnPod, journal::ReportedValues};

/// So that a stream of changes is not a stream of reports.
const MIN_WRITE_INTERVAL: Duration = Duration::from_millis(100);
/// A change and the reading after it then cost one write, not two.
const MAX_WAIT_FOR_READINGS: Duration = Duration::from_millis(100);

/// Writes the report whenever `status` changes it, or the stored one is no longer ours. Ends with `status`' sender.
pub async fn keep_written(
    client: Client,
    mut status: watch::Receiver<StatusStore>,
    reported: ReportedValues,
    is_empty: watch::Sender<bool>,
    turns: Arc<Turns>,
) {
    let own = status.wait_for(|status| status.pod.is_some()).await;
    let Some(own) = own.ok().and_then(|status| status.pod.clone()) else {
        return;
    };
    // The wait for the earlier report is limited, and an outage must not use it up.
    first_answer().await;
    let (earlier_histories, values) = Box::pin(earlier::read(&client, &own)).await;
    reported.publish(values);

    let mut writer = ReportWriter::new(client.clone());
    let mut catalog_writer = CatalogWriter::new(&client, &own);
    let mut retries = WriteRetries::default();
    let mut check_at = next_check();
    let mut renewals = heartbeat_renewals();
    let mut was_up = true;
    loop {
        // The server that is back may have been restored from a backup.
        let is_up = status.borrow().outages.is_up();
        if is_up && !was_up {
            check_at = Instant::now();
            renewals = heartbeat_renewals();
        }
        was_up = is_up;

        let has_readings = status.wait_for(|status| !status.awaits_readings());
        // Both errors end the wait, which is all that matters here.
        let _ = timeout(MAX_WAIT_FOR_READINGS, has_readings).await;
        turns.await_report().await;
        let mut wanted = config_report(&status.borrow_and_update());
        if let Some(report) = &mut wanted {
            earlier_histories.prepend_to(report);
            // First, so that whoever reads the report finds the catalogs that it names.
            let catalogs = status.borrow().catalogs();
            catalog_writer.store(catalogs).await;
        }
        if let Some(report) = wanted
            && !writer.has_written(&report)
        {
            let has_no_services = report.report.services.is_empty();
            // Boxed, so that the idle task does not hold room for a write.
            let delay = match Box::pin(writer.write(report)).await {
                Ok(()) => {
                    is_empty.send_replace(has_no_services);
                    retries.succeeded()
                }
                Err(error) => retries.failed(&error),
            };
            sleep(delay).await;
            continue;
        }
        let catalog_retry = catalog_writer.next_try();
        tokio::select! {
            () = sleep_until(catalog_retry.unwrap_or(check_at)), if catalog_retry.is_some() => {}
            changed = status.changed() => {
                if changed.is_err() {
                    return;
                }
            }
            () = sleep_until(check_at) => {
                // A watch that was renewed for its heartbeat has used up this minute's request.
                if heartbeat_renewals() == renewals {
                    writer.check_stored().await;
                }
                catalog_writer.check_stored().await;
                renewals = heartbeat_renewals();
                check_at = next_check();
            }
        }
    }
}

/// Has the API server judge both kinds of write, and store nothing.
pub async fn try_writing(client: &Client, own: &OwnPod) -> Result<(), CallError> {
    let report = ConfigReport::new(metadata_for(own), Report::default());
    let reports = reports_beside::<IgnoredAny>(client, &report).dry_run(true);
    let patch = json!(report);
    let (created, patched) = tokio::join!(
        reports.create(&report),
        reports.patch(&own.pod.name, &patch)
    );
    for result in [created, patched] {
        match result {
            // One of the two finds that the report exists, or that it does not.
            Err(error) if !error.is_stale() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// The reports in the namespace of `report`. An answer is not decoded as a whole `ConfigReport`, which would compile
/// each parameter's pattern once more.
fn reports_beside<T: DeserializeOwned>(client: &Client, report: &ConfigReport) -> Objects<T> {
    reports_in(client, report.metadata.namespace.as_deref())
}

fn reports_in<T: DeserializeOwned>(client: &Client, namespace: Option<&str>) -> Objects<T> {
    Objects::new(client, ApiKind::of::<ConfigReport>(), namespace).needing("get, create, patch")
}

/// An installed role may not allow a watch of the report, so the stored one is only checked now and then. With the
/// renewals of its watches, an idle sidecar then makes less than one request a minute.
fn next_check() -> Instant {
    Instant::now() + Duration::from_millis(fastrand::u64(65_000..80_000))
}

/// `None` until the pod has been read and every service has a status.
fn config_report(status: &StatusStore) -> Option<ConfigReport> {
    let metadata = metadata_for(status.pod.as_ref()?);
    let report = status.report(Instant::now().into_std())?;
    Some(ConfigReport::new(metadata, report))
}

fn metadata_for(own: &OwnPod) -> ObjectMeta {
    let owner = OwnerReference {
        api_version: "v1".to_owned(),
        kind: "Pod".to_owned(),
        name: own.pod.name.clone(),
        uid: own.uid.clone(),
        ..OwnerReference::default()
    };
    ObjectMeta {
        name: Some(own.pod.name.clone()),
        namespace: Some(own.pod.namespace.clone()),
        labels: Some(own.pod.labels.clone()),
        owner_references: Some(vec![owner]),
        ..ObjectMeta::default()
    }
}

/// Logs the start and the end of a run of failed writes, and gives the delay before the next write.
#[derive(Default)]
struct WriteRetries {
    backoff: ApiBackoff,
    is_failing: bool,
}

impl WriteRetries {
    fn succeeded(&mut self) -> Duration {
        if self.is_failing {
            info!("the ConfigReport is being written again");
        }
        *self = Self::default();
        MIN_WRITE_INTERVAL
    }

    fn failed(&mut self, error: &CallError) -> Duration {
        let reason = error.reason();
        if self.is_failing {
            debug!("cannot write the ConfigReport: {reason}");
        } else {
            warn!("cannot write the ConfigReport: {reason}. The sidecar still applies changes");
        }
        self.is_failing = true;
        self.backoff.next_delay(error.retry_after())
    }
}
