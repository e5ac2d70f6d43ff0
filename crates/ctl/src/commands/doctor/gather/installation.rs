//! Reads what the manifests or the chart install.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Error, Result};
use configurator_api as api;
use configurator_api::{Key, Selector, controller_lease_name};
use configurator_cluster::k8s::{ApiKind, Query, server};
use configurator_util::time::after;
use jiff::Timestamp;
use k8s_openapi::api::{
    apps::v1::Deployment, coordination::v1 as coordination, rbac::v1::ClusterRole,
};
use serde_json::Value as Json;

use super::read;
use crate::{
    cluster::Cluster,
    commands::doctor::facts::{ControllerDeployment, Fact, Installation, Lease},
};

const OUR_LABEL: &str = "app.kubernetes.io/name=configurator";

pub async fn installation(cluster: &Cluster) -> Result<Installation> {
    let now = server::time(&cluster.client).await.map_err(Error::msg)?;
    let (schemas, roles, leases, controllers, has_injection_policy) = tokio::join!(
        schemas(cluster),
        roles(cluster),
        leases(cluster),
        controllers(cluster),
        has_injection_policy(cluster),
    );
    Ok(Installation {
        now,
        schemas,
        roles,
        leases,
        controllers,
        has_injection_policy,
    })
}

/// From the OpenAPI document, which anyone may read, while the CRDs themselves take a cluster-wide right.
async fn schemas(cluster: &Cluster) -> Fact<BTreeMap<String, Json>> {
    let document = server::openapi(&cluster.client).await?;
    let mut schemas = BTreeMap::new();
    for (_name, schema) in document["components"]["schemas"]
        .as_object()
        .into_iter()
        .flatten()
    {
        let identity = &schema["x-kubernetes-group-version-kind"][0];
        if identity["group"] == api::GROUP
            && let Some(kind) = identity["kind"].as_str()
        {
            schemas.insert(kind.to_owned(), schema.clone());
        }
    }

    // The document lags behind a new CRD by some seconds, and discovery does not.
    for resource in server::discover(&cluster.client, &api::generics().into()).await? {
        let kind = resource.kind;
        if !schemas.contains_key(&kind) {
            return Err(format!(
                "{kind} is installed, but the API server has not published its schema yet; try again in a moment"
            ));
        }
    }
    Ok(schemas)
}

async fn roles(cluster: &Cluster) -> Fact<BTreeMap<String, Json>> {
    let roles = list_labelled(cluster, ApiKind::of::<ClusterRole>(), OUR_LABEL).await?;
    Ok(roles
        .into_iter()
        .map(|(key, role)| (key.name, role))
        .collect())
}

async fn leases(cluster: &Cluster) -> Fact<Vec<Lease>> {
    let kind = ApiKind::of::<coordination::Lease>();
    let mut leases = Vec::new();
    for watched in [None, Some(cluster.namespace.as_str())] {
        let query = Query::new(kind.clone(), None).named(&controller_lease_name(watched));
        for (key, lease) in cluster.list(query, as_json).await? {
            let held_until = held_until(&lease["spec"]);
            leases.push(Lease { key, held_until });
        }
    }
    Ok(leases)
}

fn held_until(spec: &Json) -> Option<Timestamp> {
    if spec["holderIdentity"].as_str()?.is_empty() {
        return None;
    }
    let renewed = spec["renewTime"].as_str()?.parse().ok()?;
    let duration = Duration::from_secs(spec["leaseDurationSeconds"].as_u64()?);
    Some(after(renewed, duration))
}

async fn controllers(cluster: &Cluster) -> Fact<Vec<ControllerDeployment>> {
    let kind = ApiKind::of::<Deployment>();
    let labels = format!("{OUR_LABEL},app.kubernetes.io/component=controller");
    let mut controllers = Vec::new();
    for (key, deployment) in list_labelled(cluster, kind, &labels).await? {
        let spec = &deployment["spec"];
        let image = spec["template"]["spec"]["containers"][0]["image"].as_str();
        controllers.push(ControllerDeployment {
            key,
            replicas: spec["replicas"].as_u64().unwrap_or(1),
            image: image.map(str::to_owned),
        });
    }
    Ok(controllers)
}

async fn has_injection_policy(cluster: &Cluster) -> Fact<bool> {
    for version in ["v1", "v1beta1"] {
        let kind = ApiKind::new(
            &format!("admissionregistration.k8s.io/{version}"),
            "MutatingAdmissionPolicyBinding",
            "mutatingadmissionpolicybindings",
        );
        if read::get(cluster, &kind, None, "configurator-inject")
            .await?
            .is_some()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn list_labelled(
    cluster: &Cluster,
    kind: ApiKind,
    labels: &str,
) -> Fact<BTreeMap<Key, Json>> {
    let selector = labels
        .parse::<Selector>()
        .map_err(|error| error.to_string())?;
    let query = Query::new(kind, None).selecting(&selector);
    cluster.list(query, as_json).await
}

fn as_json(json: &str) -> Option<Json> {
    serde_json::from_str(json).ok()
}
