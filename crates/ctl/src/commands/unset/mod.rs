//! `unset`: deletes Generics or takes parameters out of them, and waits until each pod has undone them.

mod args;
mod dead_agents;
mod delete;
mod rollouts;
mod saved_values;
mod selection;
mod target;
mod trim;
mod undo;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, bail};
pub use args::Args;
use configurator_api::{
    Generic,
    report::GenericState,
    status::{PodResult, ReportingPod, describe_pods_in},
};
use configurator_cluster::index::Index;
use configurator_util::{
    console::{complain, print},
    text::pod_count,
};
use tokio::time::Instant;

use self::{selection::Selection, target::Known, trim::trim, undo::UndoTracker};
use super::{attach::start_successors, rollout::LiveRollouts};
use crate::{
    cluster::Cluster,
    consent::{Consent, Verdict},
    live_cluster::LiveCluster,
    notice::Notice,
    output::{
        escape::escape_for_terminal,
        progress::{gave_up, time_since},
    },
};

const FIELD_MANAGER: &str = "configurator-unset";
/// A sidecar reports a change within a quarter of a second of starting it. This leaves time for that report to arrive.
const REPORT_DELAY: Duration = Duration::from_secs(1);
/// The reason that a report gives beside a Generic whose undo may not restore the original.
const ORIGINAL_UNKNOWN: &str = "OriginalUnknown";

pub async fn run(args: Args) -> Result<()> {
    let mut connected = LiveCluster::connect(&args.cluster).await?;
    let scope = connected.cluster.scope();
    let mut rollouts = LiveRollouts::start(&connected.cluster.client, &scope).await;
    rollouts.warn_if_unlisted(&connected.live.index);

    let mut consent = Consent::new(args.change.yes);
    let selection = loop {
        let (selection, notices) = select(&args, &connected, &rollouts)?;
        match consent.review(&notices)? {
            Verdict::Proceed => break selection,
            Verdict::LookAgain => {
                connected.reload().await?;
                rollouts = LiveRollouts::start(&connected.cluster.client, &scope).await;
            }
            Verdict::Declined => {
                bail!("cancelled\nNothing was deleted. To remove only your own, add --mine.")
            }
        }
    };
    if selection.is_empty() {
        print(&format!("Nothing to unset {scope}.\n"))?;
        return Ok(());
    }
    let index = &connected.live.index;
    let mut caveats = unknown_originals(&selection, &index.all_pods());
    caveats.extend(saved_values::warning(
        &selection.to_change,
        index,
        &connected.cluster.namespace,
        &args.cluster,
    ));
    let trimmed = remove(&connected.cluster, &selection, connected.user.as_deref()).await?;

    let pods = connected.live.index.all_pods();
    let min_wait = min_wait(&selection.to_delete(), &pods);
    let mut undo = UndoTracker::new(
        selection.uids_to_delete(),
        selection.deleted_uids(),
        trimmed,
        &pods,
    );
    undo.follow(
        &selection.with_dead_agent,
        dead_agents::with_unreported_change(&selection, &pods),
    );

    // Only now, so that the new agents do not apply the Generics again.
    let began = Instant::now();
    let mut started = Ok(());
    if !selection.with_dead_agent.is_empty() {
        started = start_successors(
            &mut connected,
            &selection.with_dead_agent,
            args.wait.timeout,
        )
        .await;
    }
    let timeout = args.wait.timeout.saturating_sub(began.elapsed());

    let mut live = connected.live;
    live.wait_for_pods("Undone", min_wait, timeout, |index| {
        Ok(undo.results(&undoing_pods(index)))
    })
    .await?;

    let elapsed = time_since(began);
    let results = undo.results(&undoing_pods(&live.index));
    for caveat in caveats {
        complain(&format!("warning: {}", escape_for_terminal(&caveat)));
    }
    let status_command = args.cluster.command_line(&["status"]);
    dead_agents::conclude(&results, started, &args.cluster)?;
    dead_agents::require_certainty(&results, &args.cluster)?;
    conclude(
        &results,
        &elapsed,
        live.index.stale_reason(),
        status_command,
    )
}

/// An agent may leave as soon as it has undone all that it had.
fn undoing_pods(index: &Index) -> Vec<ReportingPod<'_>> {
    let mut pods = index.all_pods();
    pods.extend(index.pods_that_agents_left(None));
    pods
}

/// What is to go, and what to say of it first.
fn select(
    args: &Args,
    connected: &LiveCluster,
    rollouts: &LiveRollouts,
) -> Result<(Selection, Vec<Notice>)> {
    let index = &connected.live.index;
    let viewpoint = connected.viewpoint(args.change.width());
    let mut known = Known {
        generics: index.all_generics(),
        pods: index.all_pods(),
    };
    let target = args.target();
    let rollouts = known.add_rollouts(rollouts, &target);
    let target = target.resolve(&known, &connected.cluster.scope())?;
    let mut selection = Selection::of(&target, &known);
    selection.defer_to_rollouts(&rollouts, &target);
    if args.mine {
        if viewpoint.user.is_none() {
            bail!(
                "the cluster does not say who you are, which --mine needs; see `kubectl auth whoami`"
            );
        }
        selection.keep_only_own(&viewpoint);
    }
    let notices = selection.notices(&rollouts, &known.pods, &viewpoint);
    selection.expand_rollouts(&rollouts, &known);
    selection.with_dead_agent = dead_agents::concerned(&selection, &target, args.mine, &known.pods);
    Ok((selection, notices))
}

/// Deletes and edits, with a line for each. Gives the Generics that stay without the parameters.
async fn remove(
    cluster: &Cluster,
    selection: &Selection,
    user: Option<&str>,
) -> Result<Vec<Generic>> {
    for name in selection.already_deleted.values() {
        let name = escape_for_terminal(name);
        print(&format!("generic/{name} is already deleted\n"))?;
    }
    let mut trimmed = Vec::new();
    for generic in selection.already_trimmed.values() {
        print(&format!("generic/{} is already updated\n", generic.name))?;
        trimmed.push(generic.clone());
    }

    for rollout in &selection.rollouts {
        let name = rollout.name();
        delete::rollout(cluster, rollout, &selection.to_change, user).await?;
        print(&format!("configrollout/{name} deleted\n"))?;
    }
    for generic in &selection.to_change {
        let name = &generic.name;
        if selection.goes_whole(generic) {
            delete::generic(cluster, generic, user).await?;
            print(&format!("generic/{name} deleted\n"))?;
        } else {
            trimmed.push(trim(cluster, generic, &selection.parameters, user).await?);
            let mut dropped = selection.parameters.clone();
            dropped.retain(|parameter| generic.sets(parameter));
            let dropped = escape_for_terminal(&dropped.join(", "));
            print(&format!(
                "generic/{name} updated; it no longer sets {dropped}\n"
            ))?;
        }
    }
    Ok(trimmed)
}

/// What pods say of the values that they cannot restore for certain. They no longer say it once the undo is done.
fn unknown_originals(selection: &Selection, pods: &[ReportingPod]) -> BTreeSet<String> {
    let mut messages = BTreeSet::new();
    for generic in &selection.to_change {
        for entry in pods.iter().filter_map(|pod| pod.generic(&generic.uid)) {
            let is_named = |parameter: &String| entry.message.contains(parameter.as_str());
            let is_undone =
                selection.goes_whole(generic) || selection.parameters.iter().any(is_named);
            if is_undone
                && entry.state == GenericState::Applied
                && entry.reason.as_deref() == Some(ORIGINAL_UNKNOWN)
            {
                messages.insert(entry.message.clone());
            }
        }
    }
    messages
}

/// A selected pod that has not reported on a Generic yet may be applying it this moment, so its report is awaited.
fn min_wait(deleted: &[&Generic], pods: &[ReportingPod]) -> Duration {
    for generic in deleted {
        for pod in pods {
            if pod.result(generic).is_some() && pod.generic(&generic.uid).is_none() {
                return REPORT_DELAY;
            }
        }
    }
    Duration::ZERO
}

fn conclude(
    results: &[PodResult],
    elapsed: &str,
    stale_reason: Option<&str>,
    status_command: String,
) -> Result<()> {
    if let Some(pods) = describe_pods_in(GenericState::Failed, results) {
        let pods = pods.trim_end();
        bail!("undo: {pods}\nThe sidecar keeps trying. To check: {status_command}");
    }
    if let Some(pods) = describe_pods_in(GenericState::Waiting, results) {
        let pods = pods.trim_end();
        let gave_up = gave_up(elapsed, stale_reason);
        bail!(
            "undo: {pods}\n{gave_up}. Pods will undo it when they can. To check: {status_command}"
        );
    }
    if results.is_empty() {
        print("No pod reports anything to undo.\n")?;
    } else {
        let pods = pod_count(results.len());
        print(&format!("Undone on {pods} in {elapsed}.\n"))?;
    }
    Ok(())
}
