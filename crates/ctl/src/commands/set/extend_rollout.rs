//! `extend` of a ConfigRollout: moves its expiry, which the controller hands on to its Generics.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use configurator_api::{
    report::GenericState,
    rollout::{Phase, Reason, StoredRollout, revision_in_name},
    status::{PodResult, ReportingPod, describe_pods_in},
};
use configurator_cluster::{index::Index, k8s::until_no_conflict};
use configurator_util::{console::print, text::pod_count};
use jiff::Timestamp;
use serde_json::json;

use super::{
    extend::{Args, later_expiry, stamp},
    refused,
};
use crate::{
    cluster::Cluster,
    commands::rollout::require_controller,
    consent::{Consent, Verdict},
    live_cluster::LiveCluster,
    notice::{Act, Viewpoint},
    output::format,
};

pub async fn run(
    args: Args,
    extra_time: Duration,
    mut connected: LiveCluster,
    rollout: StoredRollout,
) -> Result<()> {
    let name = rollout.name();
    ask_consent(&args, &mut connected, &rollout).await?;
    let viewpoint = connected.viewpoint(args.change.width());
    let has_expired = rollout.as_generic.has_expired(viewpoint.now);
    if rollout.status.phase == Phase::RolledBack && !has_expired {
        return Err(refused(format!(
            "{name} is rolled back, so no pod has its values; to keep other values for longer, set them with --steps and --for"
        )));
    }
    let pods = connected.live.index.all_pods();
    let expiry =
        later_expiry(&rollout.as_generic, extra_time, &pods, viewpoint.now).map_err(refused)?;
    require_controller(&connected.cluster, true)
        .await
        .map_err(refused)?;

    write(&connected.cluster, &rollout, expiry, &viewpoint).await?;
    let left = format::time_between(viewpoint.now, expiry);
    print(&format!(
        "configrollout/{name} extended, until {expiry} ({left} left)\n"
    ))?;

    let command = |verb| args.cluster.command_line(&["rollout", verb, name]);
    let status = &rollout.status;
    let outcome = if !has_expired {
        wait_for_pods(&args, &mut connected, &rollout, expiry).await?
    } else if status.failure.is_some() && !status.has_reason(Reason::Expired) {
        format!(
            "It had failed, and stays rolled back. To try again: {}",
            command("retry")
        )
    } else {
        format!(
            "It had expired, and starts again at its first step. To follow it: {}",
            command("status")
        )
    };
    print(&format!("{outcome}\n"))?;
    Ok(())
}

/// The write finds out whether the rollout has changed while the user was asked.
async fn ask_consent(
    args: &Args,
    connected: &mut LiveCluster,
    rollout: &StoredRollout,
) -> Result<()> {
    let viewpoint = connected.viewpoint(args.change.width());
    if viewpoint.owns(&rollout.as_generic) {
        return Ok(());
    }
    let notice = viewpoint.notice(Act::Extends, "ConfigRollout", &rollout.as_generic, &[], &[]);
    match Consent::new(args.change.yes).review(&[notice])? {
        Verdict::Proceed => Ok(()),
        Verdict::LookAgain => connected.reload().await,
        Verdict::Declined => Err(refused("cancelled")),
    }
}

async fn write(
    cluster: &Cluster,
    seen: &StoredRollout,
    expiry: Timestamp,
    viewpoint: &Viewpoint<'_>,
) -> Result<()> {
    let name = seen.name();
    let rollouts = cluster
        .rollouts()
        .field_manager("configurator-extend")
        .strict()
        .needing("get, update");
    let write_once = async || {
        let mut object = rollouts.get(name).await?;
        let metadata = &object.metadata;
        if metadata.uid != seen.metadata.uid || metadata.generation != seen.metadata.generation {
            return Ok(None);
        }
        stamp(&mut object.metadata, viewpoint);
        object.data["spec"]["expiresAt"] = json!(expiry);
        rollouts.replace(name, &object).await.map(Some)
    };
    let written = until_no_conflict(write_once).await?;
    written.ok_or_else(|| anyhow!("someone else has changed {name} meanwhile"))?;
    Ok(())
}

async fn wait_for_pods(
    args: &Args,
    connected: &mut LiveCluster,
    rollout: &StoredRollout,
    expiry: Timestamp,
) -> Result<String> {
    let live = &mut connected.live;
    let elapsed = live
        .wait_for_pods(
            "Applied",
            Duration::ZERO,
            args.wait.timeout,
            |index, changed| Ok(results(index, &changed.pods(index), rollout, expiry)),
        )
        .await?;
    let results = results(&live.index, &live.index.all_pods(), rollout, expiry);
    for state in [
        GenericState::Rejected,
        GenericState::Failed,
        GenericState::Waiting,
    ] {
        if let Some(pods) = describe_pods_in(state, &results) {
            let status = args.cluster.command_line(&["status", rollout.name()]);
            bail!("{}\nTo check: {status}", pods.trim_end());
        }
    }
    Ok(format!(
        "Extended on {} in {elapsed}.",
        pod_count(results.len())
    ))
}

/// The state of the new expiry on each pod that has the rollout's revision.
fn results<'a>(
    index: &Index,
    pods: &[ReportingPod<'a>],
    rollout: &StoredRollout,
    expiry: Timestamp,
) -> Vec<PodResult<'a>> {
    let revision = rollout.revision();
    let mut results = Vec::new();
    for generic in index.all_generics() {
        if !rollout.owns(generic)
            || revision_in_name(&generic.name, rollout.name()) != Some(&revision)
        {
            continue;
        }
        for mut result in pods.iter().filter_map(|pod| pod.result(generic)) {
            if generic.expiry != Ok(Some(expiry)) {
                result.state = GenericState::Waiting;
                result.message = "the controller has not passed the expiry on";
            }
            results.push(result);
        }
    }
    // Of two results on one pod, the later counts for the wait.
    results.sort_by_key(PodResult::is_waiting);
    results
}
