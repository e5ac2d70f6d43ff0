//! Reads one object, as a fact.

use configurator_cluster::k8s::{ApiKind, Objects};
use serde_json::Value as Json;

use crate::{cluster::Cluster, commands::doctor::facts::Fact};

/// `None` if there is no such object.
pub async fn get(
    cluster: &Cluster,
    kind: &ApiKind,
    namespace: Option<&str>,
    name: &str,
) -> Fact<Option<Json>> {
    let objects = Objects::new(&cluster.client, kind.clone(), namespace);
    objects.get_opt(name).await.map_err(|error| error.reason())
}
