//! Tells of each promote, abort and retry in an Event, which `history` still finds when the rollout is deleted.

use configurator_api::{
    ConfigRollout, mark,
    rollout::{REQUEST_EVENT_ANNOTATION, Request, RequestEvent, RolloutStatus},
};
use configurator_cluster::k8s::{
    ApiKind,
    events::{Events, Severity, object_reference},
};
use serde_json::json;
use tracing::info;

use super::model::CheckedRollout;

/// Announces the request that `status` has just taken up, if there is one.
pub fn announce(events: &Events, rollout: &CheckedRollout, status: &RolloutStatus) {
    let Some(record) = status.requests.last() else {
        return;
    };
    if rollout.status.requests.last() == Some(record) {
        return;
    }
    let mut reasons = Request::ALL.into_iter().map(Request::outcome);
    let Some(reason) = reasons.find(|reason| *reason == record.action) else {
        return;
    };
    let user = Some(record.by.as_str()).filter(|user| !user.is_empty());
    let message = mark::with_user(&format!("{reason} at {}", record.subject()), user);
    info!("ConfigRollout {}: {message}", rollout.key);

    let service = rollout.revision.as_ref().map(|revision| &revision.service);
    let detail = RequestEvent {
        rollout: rollout.key.name.clone(),
        service: service.cloned().unwrap_or_default(),
        record: record.clone(),
    };
    let annotation = (REQUEST_EVENT_ANNOTATION, json!(detail).to_string());
    let kind = ApiKind::of::<ConfigRollout>();
    let about = object_reference(kind, rollout.key.clone(), &rollout.uid);
    events.record_annotated(about, Severity::Normal, reason, &message, Some(annotation));
}
