//! Finds out whether the API server is refusing a workload's pods.
//!
//! Only some kinds have a condition for that. The others have Events, which stay for an hour after the cause is gone.

use configurator_cluster::k8s::ApiKind;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, LimitRange};
use kube::api::ListParams;
use serde_json::Value as Json;

use crate::{
    cluster::Cluster,
    commands::doctor::facts::{Fact, Owner, Rejection},
};

pub async fn rejection(cluster: &Cluster, owner: &Owner) -> Fact<Option<Rejection>> {
    let workload = &owner.manifest;
    let message = match condition(workload, "ReplicaFailure") {
        Some(failure) if failure["reason"] == "FailedCreate" => failure["message"].clone(),
        _ if lacks_pods(workload) => latest_failure(cluster, workload).await?,
        _ => Json::Null,
    };
    let Some(message) = message.as_str() else {
        return Ok(None);
    };
    Ok(Some(Rejection {
        message: message.to_owned(),
        limits: limits(cluster).await,
    }))
}

/// The workload's condition of that type, if it is true.
fn condition<'a>(workload: &'a Json, kind: &str) -> Option<&'a Json> {
    let mut conditions = workload["status"]["conditions"].as_array()?.iter();
    conditions.find(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// True also where the object does not tell, as a CronJob does not.
fn lacks_pods(workload: &Json) -> bool {
    let status = &workload["status"];
    if let Some(wanted) = workload["spec"]["replicas"].as_u64() {
        return status["replicas"].as_u64().unwrap_or(0) < wanted;
    }
    if let Some(wanted) = status["desiredNumberScheduled"].as_u64() {
        return status["currentNumberScheduled"].as_u64().unwrap_or(0) < wanted;
    }
    let has_ended = condition(workload, "Complete").or(condition(workload, "Failed"));
    workload["kind"] != "Pod" && has_ended.is_none()
}

/// The message of the last FailedCreate, or null if a pod has been created since.
async fn latest_failure(cluster: &Cluster, workload: &Json) -> Fact<Json> {
    let Some(failure) = latest_event(cluster, workload, "FailedCreate").await? else {
        return Ok(Json::Null);
    };
    let success = latest_event(cluster, workload, "SuccessfulCreate").await?;
    if success.is_some_and(|success| time_of(&success) > time_of(&failure)) {
        return Ok(Json::Null);
    }
    Ok(failure["message"].clone())
}

async fn latest_event(cluster: &Cluster, workload: &Json, reason: &str) -> Fact<Option<Json>> {
    let params = ListParams::default().fields(&format!("reason={reason}"));
    let events = list(cluster, ApiKind::of::<Event>(), &params).await?;
    let own = events.into_iter().filter(|event| is_about(event, workload));
    Ok(own.max_by_key(time_of))
}

/// Whether it is on the workload, or on a ReplicaSet or the like that the workload has made.
fn is_about(event: &Json, workload: &Json) -> bool {
    let object = &event["involvedObject"];
    let maker_of_pods = match workload["kind"].as_str() {
        Some("Deployment" | "Rollout") => "ReplicaSet",
        Some("DeploymentConfig") => "ReplicationController",
        Some("CronJob" | "ScaledJob") => "Job",
        _ => return object["uid"] == workload["metadata"]["uid"],
    };
    let name = object["name"].as_str().unwrap_or_default();
    let parent = name.rsplit_once('-').map(|(parent, _suffix)| parent);
    object["kind"] == maker_of_pods && parent == workload["metadata"]["name"].as_str()
}

fn time_of(event: &Json) -> Option<Timestamp> {
    let times = [
        &event["series"]["lastObservedTime"],
        &event["lastTimestamp"],
        &event["eventTime"],
    ];
    times.iter().find_map(|time| time.as_str()?.parse().ok())
}

async fn limits(cluster: &Cluster) -> Fact<Vec<Json>> {
    let ranges = list(cluster, ApiKind::of::<LimitRange>(), &ListParams::default()).await?;
    let lists = ranges
        .iter()
        .filter_map(|range| range["spec"]["limits"].as_array());
    Ok(lists.flatten().cloned().collect())
}

async fn list(cluster: &Cluster, kind: ApiKind, params: &ListParams) -> Fact<Vec<Json>> {
    let listed = cluster.objects(kind).list(params).await;
    let items = listed.map_err(|error| error.reason())?.items;
    Ok(items.into_iter().map(|item| item.data).collect())
}
