//! Finds out whether a controller runs the rollouts of a namespace now.
//!
//! Nothing that can be read says so. A user may have no rights where the controller and its Lease are, and a status stays
//! when its controller goes. So this makes a ConfigRollout that sets nothing, waits for its status, and deletes it.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::{
    ConfigRollout,
    rollout::{PROBE_SERVICE, StoredRollout},
};
use configurator_cluster::k8s::{CallError, Objects};
use configurator_util::{console::complain, time::after};
use k8s_openapi::Resource;
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::ending::ENABLE_ROLLOUTS;
use crate::{clock, cluster::Cluster};

/// Probes carry this label. They select pods by it too, and so select none.
const LABEL: &str = "rtcfg.dvext.io/probe";
const PATIENCE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A probe of this age was left by a command that was interrupted.
const ABANDONED_AFTER: Duration = Duration::from_secs(300);

/// Fails unless a controller answers. `with_expiry` asks for one that keeps to an expiry, and a CRD that stores it.
pub async fn require_controller(cluster: &Cluster, with_expiry: bool) -> Result<()> {
    let rollouts = cluster
        .rollouts()
        .field_manager("configurator-probe")
        .strict()
        .needing("get, list, create, delete");
    let probe = match rollouts.create(&manifest(with_expiry)).await {
        Err(error) if error.answer_contains("strict decoding error") => bail!(
            "the cluster's ConfigRollout CRD is too old for an expiry; run `configurator crd | kubectl apply -f -`"
        ),
        created => created?,
    };
    let answer = timeout(PATIENCE, await_status(&rollouts, &probe.name_any())).await;
    if let Err(error) = delete_probes(&rollouts, &probe).await {
        complain(&format!("warning: {error}"));
    }

    let scope = cluster.scope();
    match answer {
        Ok(answer) => Ok(answer?),
        // The CRD refuses an older controller's status, so that one is silent too.
        Err(_) if with_expiry => bail!(
            "no controller runs rollouts with an expiry {scope}; {ENABLE_ROLLOUTS}, and is as new as this command"
        ),
        Err(_) => bail!("no controller runs rollouts {scope}; {ENABLE_ROLLOUTS}"),
    }
}

fn manifest(with_expiry: bool) -> Value {
    let mut probe = json!({
        "apiVersion": ConfigRollout::API_VERSION,
        "kind": ConfigRollout::KIND,
        "metadata": {"generateName": "probe-", "labels": {LABEL: "true"}},
        "spec": {
            "selector": {"matchLabels": {LABEL: "true"}},
            "service": PROBE_SERVICE,
            "steps": [{"pods": 1}],
        },
    });
    if with_expiry {
        probe["spec"]["expiresAt"] = json!(after(clock::now(), ABANDONED_AFTER));
    }
    probe
}

async fn await_status(rollouts: &Objects, name: &str) -> Result<(), CallError> {
    loop {
        let probe = StoredRollout::from_object(rollouts.get(name).await?);
        if probe.is_some_and(|probe| probe.current_status().is_some()) {
            return Ok(());
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Deletes this command's probe, and those that are abandoned.
async fn delete_probes(rollouts: &Objects, own: &DynamicObject) -> Result<(), CallError> {
    let listed = rollouts.list(&ListParams::default().labels(LABEL)).await?;
    for probe in listed.into_iter().filter_map(StoredRollout::from_object) {
        let is_abandoned = after(probe.as_generic.created, ABANDONED_AFTER) < clock::now();
        let is_own = probe.metadata.uid == own.metadata.uid;
        if probe.is_probe() && (is_own || is_abandoned) {
            rollouts.delete(probe.name(), probe.uid(), None).await?;
        }
    }
    Ok(())
}
