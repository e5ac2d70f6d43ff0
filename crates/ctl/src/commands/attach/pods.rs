//! The selected Pods, whole and kept up to date. The index holds too little of a Pod to attach to it.

use anyhow::{Result, bail};
use configurator_api::{
    Key,
    generic::PodSelector,
    snapshot::{Snapshot, SnapshotUpdate},
};
use configurator_cluster::k8s::{ApiKind, Query, list_and_watch};
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::Pod;

use crate::cluster::Cluster;

pub struct WatchedPods {
    pods: Snapshot<Pod>,
    updates: BoxStream<'static, SnapshotUpdate<Pod>>,
}

impl WatchedPods {
    pub async fn start(cluster: &Cluster, selection: &PodSelector) -> Result<Self> {
        let all = Query::new(ApiKind::of::<Pod>(), Some(&cluster.namespace));
        let names = selection.pod_names.clone();
        let query = match names.as_deref() {
            Some([only]) => all.named(only),
            // A pod that is named and lacks the labels is a mistake to be told of.
            Some(_) => all,
            None => all.selecting(&selection.selector),
        };
        let decode = move |key: &Key, json: &str| {
            if names
                .as_ref()
                .is_some_and(|names| !names.contains(&key.name))
            {
                return None;
            }
            let mut pod: Pod = serde_json::from_str(json).ok()?;
            pod.metadata.managed_fields = None;
            Some(pod)
        };

        let mut updates = list_and_watch(cluster.client.clone(), query, decode);
        let mut pods = Snapshot::default();
        if let Some(list) = updates.next().await {
            pods.update(list);
        }
        if let Some(reason) = pods.stale_reason() {
            bail!("{reason}");
        }
        Ok(Self { pods, updates })
    }

    pub fn all(&self) -> Vec<&Pod> {
        let pods = self.pods.in_namespace(None);
        pods.map(|(_key, pod)| pod).collect()
    }

    pub fn get(&self, key: &Key) -> Option<&Pod> {
        self.pods.get(key)
    }

    /// Takes in updates until it is dropped.
    pub async fn follow(&mut self) {
        while let Some(update) = self.updates.next().await {
            self.pods.update(update);
        }
    }
}

pub fn name_of(pod: &Pod) -> &str {
    pod.metadata.name.as_deref().unwrap_or_default()
}

pub fn key_of(pod: &Pod) -> Key {
    Key {
        namespace: pod.metadata.namespace.clone().unwrap_or_default(),
        name: name_of(pod).to_owned(),
    }
}

pub fn phase_of(pod: &Pod) -> &str {
    let status = pod.status.as_ref();
    let phase = status.and_then(|status| status.phase.as_deref());
    phase.unwrap_or("Pending")
}

pub fn has_ended(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_some() || matches!(phase_of(pod), "Succeeded" | "Failed")
}
