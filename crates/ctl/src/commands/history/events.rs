//! Reads the Events that sidecars have recorded.

use configurator_api::{
    Key,
    history::{Action, EVENT_ANNOTATION, EVENT_SOURCE, EventDetail, HistoryEntry},
};
use configurator_cluster::{
    index::Index,
    k8s::{ApiKind, explain_error, with_timeout},
};
use k8s_openapi::api::core::v1::Event;
use kube::{Api, Client, ResourceExt, api::ListParams};

use super::timeline::Record;
use crate::{call::CALL_TIMEOUT, cluster::NamespaceScope};

const PAGE_SIZE: u32 = 500;

/// The error says why the Events cannot be listed, and names the remedy.
pub async fn list(
    client: &Client,
    scope: &NamespaceScope,
    index: &Index,
) -> Result<Vec<Record>, String> {
    let events: Api<Event> = match scope.namespace() {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let mut params = ListParams::default()
        .fields(&format!("source={EVENT_SOURCE}"))
        .limit(PAGE_SIZE);
    let mut records = Vec::new();
    loop {
        let page = with_timeout(CALL_TIMEOUT, events.list(&params)).await;
        let page = page.map_err(|error| explain_error(&error, &ApiKind::of::<Event>(), "list"))?;
        records.extend(page.items.iter().filter_map(|event| record(event, index)));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(records);
        }
    }
}

fn record(event: &Event, index: &Index) -> Option<Record> {
    let EventDetail { service, entry } = match event.annotations().get(EVENT_ANNOTATION) {
        Some(json) => serde_json::from_str(json).ok()?,
        None => detail_of_older_event(event, index)?,
    };
    Some(Record {
        entry,
        namespace: event.namespace()?,
        service,
        pod: event.source.as_ref()?.host.clone()?,
    })
}

/// An older sidecar records neither values nor users. Its service is known only while the Generic exists.
fn detail_of_older_event(event: &Event, index: &Index) -> Option<EventDetail> {
    let action = match event.reason.as_deref()? {
        "Synced" => Action::Set,
        "Reverted" => Action::Undone,
        "Rejected" => Action::Rejected,
        "Failed" => Action::Failed,
        "Drifted" => Action::Drifted,
        _ => return None,
    };
    // What comes before the colon names the pod, and would keep the pods' rows apart.
    let cause = event.message.as_deref()?.split_once(": ");
    let mut entry = HistoryEntry {
        time: event.last_timestamp.as_ref()?.0,
        action: action.name(),
        message: cause
            .map(|(_pod, cause)| cause.to_owned())
            .unwrap_or_default(),
        ..HistoryEntry::default()
    };

    let about = &event.involved_object;
    let mut service = String::new();
    if about.kind.as_deref() == Some("Generic") {
        let key = Key {
            namespace: event.namespace()?,
            name: about.name.clone()?,
        };
        if let Some(stored) = index.generic(&key)
            && about.uid.as_ref() == Some(&stored.generic.uid)
        {
            service = stored.generic.service.clone().unwrap_or_default();
        }
        entry.generic = key.name;
    }
    Some(EventDetail { service, entry })
}
