//! `unset`: deletes Generics or takes parameters out of them, and waits until each pod has undone them.

mod args;
mod choose;
mod confine;
mod dead_agents;
mod delete;
mod rollouts;
mod saved_values;
mod selection;
mod target;
mod trim;
mod uncovered;
mod undo;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Error, Result, anyhow, bail};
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

use self::{choose::choose, selection::Selection, trim::trim, undo::UndoTracker};
use super::{attach::start_successors, rollout::LiveRollouts};
use crate::{
    cluster::Cluster,
    consent::{Consent, Verdict},
    flags::or_usage_error,
    live_cluster::LiveCluster,
    live_index::Changed,
    notice::Viewpoint,
    output::{
        escape::escape_for_terminal,
        format::Width,
        progress::{gave_up, time_since},
    },
    subject::Known,
};

const FIELD_MANAGER: &str = "configurator-unset";
/// A sidecar reports a change within a quarter of a second of starting it. This leaves time for that report to arrive.
const REPORT_DELAY: Duration = Duration::from_secs(1);
/// The reason that a report gives beside a Generic whose undo may not restore the original.
const ORIGINAL_UNKNOWN: &str = "OriginalUnknown";

pub async fn run(args: Args) -> Result<()> {
    let words = or_usage_error(args.parse_words());
    let mut connected = LiveCluster::connect(&args.cluster).await?;
    let target = args
        .target
        .resolve_if_given(&words.target, &connected.cluster)
        .await
        .map_err(refused)?;
    let scope = connected.cluster.scope();
    let mut rollouts = LiveRollouts::start(&connected.cluster.client, &scope).await;
    rollouts.warn_if_unlisted(&connected.live.index);

    let mut consent = Consent::new(args.change.yes || args.dry_run);
    let selection = loop {
        let known = Known::of(&connected.live.index, &rollouts, scope.clone());
        known
            .load_catalogs_for(&words.names, &connected.live, &connected.cluster.client)
            .await;
        let (selection, notices) = choose(
            &args,
            &words,
            target.clone(),
            known,
            &connected.viewpoint(args.change.width()),
        )
        .map_err(refused)?;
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
    let user = connected.user.as_deref();
    let trimmed = remove(&connected.cluster, &selection, user, args.dry_run).await?;
    if args.dry_run {
        tell_what_remains(
            &caveats,
            &selection,
            index,
            &connected.viewpoint(args.change.width()),
        );
        return conclude_dry_run(&selection, index, args.change.width());
    }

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

    let live = &mut connected.live;
    live.wait_for_pods("Undone", min_wait, timeout, |index, changed| {
        Ok(undo.results(&undoing_pods(index, changed)))
    })
    .await?;

    let elapsed = time_since(began);
    let index = &connected.live.index;
    let results = undo.results(&undoing_pods(index, &Changed::All));
    tell_what_remains(
        &caveats,
        &selection,
        index,
        &connected.viewpoint(args.change.width()),
    );
    let status_command = args.cluster.command_line(&["status"]);
    dead_agents::conclude(&results, started, &args.cluster)?;
    dead_agents::require_certainty(&results, &args.cluster)?;
    conclude(&results, &elapsed, index.stale_reason(), status_command)
}

/// An agent may leave as soon as it has undone all that it had.
fn undoing_pods<'a>(index: &'a Index, changed: &Changed) -> Vec<ReportingPod<'a>> {
    let mut pods = changed.pods(index);
    pods.extend(changed.pods_that_agents_left(index));
    pods
}

/// The error for a reason that was found before anything was removed.
fn refused(reason: Error) -> Error {
    anyhow!("{reason}\nNothing was deleted.")
}

/// Says why a pod may not go back to its original value.
fn tell_what_remains(
    caveats: &BTreeSet<String>,
    selection: &Selection,
    index: &Index,
    viewpoint: &Viewpoint,
) {
    for caveat in caveats {
        complain(&format!("warning: {}", escape_for_terminal(caveat)));
    }
    for notice in uncovered::notices(selection, index, viewpoint) {
        complain(&notice.text);
    }
}

fn conclude_dry_run(selection: &Selection, index: &Index, width: Width) -> Result<()> {
    if !selection.with_dead_agent.is_empty() {
        let pods = width.list(&selection.with_dead_agent);
        print(&format!("Would start a new agent in {pods}.\n"))?;
    }
    let mut names = Vec::new();
    for pod in index.all_pods() {
        if selection
            .to_change
            .iter()
            .any(|generic| pod.result(generic).is_some())
        {
            names.push(pod.name);
        }
    }
    if !names.is_empty() {
        print(&format!(
            "Would be undone on {}: {}.\n",
            pod_count(names.len()),
            width.list(&names)
        ))?;
    }
    print("Nothing was changed (dry run).\n")?;
    Ok(())
}

/// Deletes and edits, with a line for each. Gives the Generics that stay without the parameters.
async fn remove(
    cluster: &Cluster,
    selection: &Selection,
    user: Option<&str>,
    dry_run: bool,
) -> Result<Vec<Generic>> {
    let remark = if dry_run { " (dry run)" } else { "" };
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
        delete::rollout(cluster, rollout, &selection.to_change, user, dry_run).await?;
        print(&format!("configrollout/{name} deleted{remark}\n"))?;
    }
    for generic in &selection.to_change {
        let name = &generic.name;
        if selection.goes_whole(generic) {
            delete::generic(cluster, generic, user, dry_run).await?;
            print(&format!("generic/{name} deleted{remark}\n"))?;
        } else {
            trimmed.push(trim(cluster, generic, &selection.parameters, user, dry_run).await?);
            let mut dropped = selection.parameters.clone();
            dropped.retain(|parameter| generic.sets(parameter));
            let dropped = escape_for_terminal(&dropped.join(", "));
            print(&format!(
                "generic/{name} updated; it no longer sets {dropped}{remark}\n"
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
