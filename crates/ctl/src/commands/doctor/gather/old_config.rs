//! Finds the pods that an edit of their service config has not reached, and whose errors may therefore be out of date.

use std::collections::BTreeMap;

use configurator_api::{generic::PodSelector, status::Candidate};
use futures::future::join_all;
use serde::Deserialize;
use tokio::time::timeout;

use super::subject::{config, read_pod};
use crate::{
    cluster::{Cluster, LOOKUP_TIMEOUT},
    commands::doctor::{
        config_files::{ConfigFault, ConfigPath},
        pod::Pod,
        sidecar::Sidecar,
    },
    output::format::short_list,
};

/// Each takes a few calls, while the user waits for an error.
const MAX_GROUPS: usize = 8;

/// `error`, and a line for the selected pods whose ConfigMap is ahead of them, if the user may read that.
pub async fn explain_old_config(
    error: anyhow::Error,
    target: &PodSelector,
    pods: &[Candidate<'_>],
    cluster: &Cluster,
) -> anyhow::Error {
    // The pods of one workload that have the same config have it from the same place.
    let mut groups = BTreeMap::<_, Vec<&str>>::new();
    for pod in pods
        .iter()
        .filter(|pod| target.matches(pod.name, pod.labels))
    {
        if let Some(report) = pod.reporting.and_then(|pod| pod.report)
            && let Some(hash) = &report.config_hash
            && report.agent.is_none()
        {
            let workload = pod.workload.unwrap_or(pod.name);
            groups.entry((workload, hash)).or_default().push(pod.name);
        }
    }

    let lookups = groups
        .iter()
        .take(MAX_GROUPS)
        .map(async |((_workload, hash), names)| {
            let cause = timeout(LOOKUP_TIMEOUT, why_behind(cluster, names[0], hash)).await;
            Some((cause.ok()??, names))
        });
    let mut pods_by_cause = BTreeMap::<String, Vec<&str>>::new();
    for (cause, names) in join_all(lookups).await.into_iter().flatten() {
        pods_by_cause.entry(cause).or_default().extend(names);
    }

    let mut text = error.to_string();
    for (cause, names) in pods_by_cause {
        let verb = if names.len() == 1 { "has" } else { "have" };
        text += &format!(
            "\n{} still {verb} the old config: {cause}",
            short_list(&names)
        );
    }
    anyhow::Error::msg(text)
}

/// `None` if the pod is up to date, or that cannot be told.
async fn why_behind(cluster: &Cluster, name: &str, hash_in_use: &str) -> Option<String> {
    let pod = Pod::deserialize(read_pod(cluster, name).await.ok()?).ok()?;
    let sidecar = Sidecar::find(&pod)?;
    let paths = ConfigPath::all_of(&sidecar, &pod).ok()?;
    match config(cluster, &sidecar, &pod).await {
        Ok(latest) if latest.short_hash() != hash_in_use => {}
        Err(ConfigFault::Invalid { config_map, error }) => {
            return Some(format!("the ConfigMap {config_map} does not load: {error}"));
        }
        _ => return None,
    }

    let mut names: Vec<&str> = paths.iter().map(ConfigPath::config_map).collect();
    names.dedup();
    let outlook = if paths.iter().any(|path| path.is_sub_path) {
        "a subPath mount never follows that. Restart the pod"
    } else {
        "the kubelet takes about a minute to pass that on. Try again then"
    };
    Some(format!(
        "the ConfigMap {} was edited, and {outlook}.",
        names.join(" or ")
    ))
}
