//! Reads the Events that sidecars have recorded.

use configurator_api::history::{EVENT_ANNOTATION, EVENT_SOURCE, EventDetail};
use configurator_cluster::k8s::{ApiKind, Objects};
use k8s_openapi::api::core::v1::Event;
use kube::{Client, ResourceExt, api::ListParams};

use super::timeline::Record;
use crate::cluster::NamespaceScope;

const PAGE_SIZE: u32 = 500;

/// The error says why the Events cannot be listed, and names the remedy.
pub async fn list(client: &Client, scope: &NamespaceScope) -> Result<Vec<Record>, String> {
    let events = Objects::<Event>::new(client, ApiKind::of::<Event>(), scope.namespace());
    let mut params = ListParams::default()
        .fields(&format!("source={EVENT_SOURCE}"))
        .limit(PAGE_SIZE);
    let mut records = Vec::new();
    loop {
        let page = events.list(&params).await.map_err(|error| error.reason())?;
        records.extend(page.items.iter().filter_map(record));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(records);
        }
    }
}

fn record(event: &Event) -> Option<Record> {
    let json = event.annotations().get(EVENT_ANNOTATION)?;
    let EventDetail { service, entry } = serde_json::from_str(json).ok()?;
    Some(Record {
        entry,
        namespace: event.namespace()?,
        service,
        pod: event.source.as_ref()?.host.clone()?,
    })
}
