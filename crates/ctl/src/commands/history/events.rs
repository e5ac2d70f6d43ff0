//! Reads the Events that sidecars and the controller have recorded.

use std::pin::pin;

use configurator_api::history::{EVENT_ANNOTATION, EVENT_SOURCE, EventDetail};
use configurator_cluster::k8s::{ApiKind, Objects};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Event;
use kube::{Client, ResourceExt, api::ListParams};

use super::timeline::Record;
use crate::cluster::NamespaceScope;

const PAGE_SIZE: u32 = 500;

/// The Events of sidecars. The error says why they cannot be listed, and names the remedy.
pub async fn list(client: &Client, scope: &NamespaceScope) -> Result<Vec<Record>, String> {
    select(client, scope, &format!("source={EVENT_SOURCE}"), record).await
}

/// What `read` makes of the Events that match the field selector.
pub async fn select<T>(
    client: &Client,
    scope: &NamespaceScope,
    fields: &str,
    read: fn(&Event) -> Option<T>,
) -> Result<Vec<T>, String> {
    let events = Objects::<Event>::new(client, ApiKind::of::<Event>(), scope.namespace());
    let params = ListParams::default().fields(fields).limit(PAGE_SIZE);
    let mut pages = pin!(events.pages(params));
    let mut found = Vec::new();
    while let Some(page) = pages.try_next().await.map_err(|error| error.reason())? {
        found.extend(page.iter().filter_map(read));
    }
    Ok(found)
}

fn record(event: &Event) -> Option<Record> {
    let json = event.annotations().get(EVENT_ANNOTATION)?;
    let EventDetail { service, entry } = serde_json::from_str(json).ok()?;
    Some(Record {
        entry,
        namespace: event.namespace()?,
        service,
        pod: Some(event.source.as_ref()?.host.clone()?),
    })
}
