//! `reapply`: has each pod run a Generic's actions again and retry what has failed, and waits for the outcome.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::{
    Generic, Key, reapply,
    report::{GenericState, ServiceState},
    status::{OverallState, PodResult, ReportingPod, Summary, describe_unreported},
};
use configurator_cluster::{
    index::Index,
    k8s::{CallError, until_no_conflict},
};
use configurator_util::{console::print, text::pod_count};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::{
    cluster::{Cluster, ClusterOptions},
    flags::{WaitFlags, or_usage_error},
    live_cluster::LiveCluster,
    live_index::LiveIndex,
    output::{escape::escape_for_terminal, progress::gave_up},
    subject::{CHANGE_USAGE, Known, Words, find_change},
    targets::TargetFlags,
};

const AFTER_HELP: &str = "\
Example:
  configurator reapply debug-checkout

Use it when someone has changed a value by hand, or after you have fixed what made a change fail.

Exit status:
  0  every pod has applied it again
  1  it failed or timed out; the last lines say which
  2  the command line is wrong";

/// Apply a Generic again on each pod, including the pods where it failed
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = format!("configurator reapply {CHANGE_USAGE} [OPTIONS]"))]
pub struct Args {
    /// The Generic, as `status` lists it; or the service, the parameters or the workload that it changes
    #[arg(value_name = "NAME", required_unless_present = "pods")]
    words: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    wait: WaitFlags,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub async fn run(args: Args) -> Result<()> {
    let words = or_usage_error(Words::parse_without_values(&args.words, &args.target));
    let connected = LiveCluster::connect(&args.cluster).await?;
    let (cluster, index) = (&connected.cluster, &connected.live.index);
    let known = Known {
        generics: index.all_generics(),
        ..Known::of_pods(index, cluster.scope())
    };
    let found = find_change(words, &args.target, &known, cluster, |_| true).await?;
    let key = cluster.key(&found.name);
    let mut generic = connected.generic(&key)?.clone();
    let LiveCluster {
        cluster,
        mut live,
        user,
    } = connected;
    refuse_if_idle(&generic, &live.index.results(&key.namespace, &generic))?;

    let request = reapply::new_request(reapply::Extent::All, Timestamp::now(), user.as_deref());
    write_request(&cluster, &key.name, &request).await?;
    generic.reapply = Some(request);

    let elapsed = wait_for_pods(&mut live, &key, &generic, args.wait.timeout).await?;
    if let Some(missing) = describe_unreported(&live.index.unreported(&key.namespace, &generic)) {
        print(&escape_for_terminal(&format!("{missing}.\n")))?;
    }
    conclude(&live.index, &generic, &elapsed)
}

fn refuse_if_idle(generic: &Generic, results: &[PodResult]) -> Result<()> {
    let summary = Summary::of(generic, results);
    let why = match summary.state {
        OverallState::Expired => "it has expired, and is undone".to_owned(),
        OverallState::NoPods => format!("it {}", summary.message),
        _ if generic.error().is_some() => summary.message,
        _ => return Ok(()),
    };
    bail!("{} has nothing to reapply: {why}", generic.name)
}

/// By an update and not a patch, so that it needs no right that `set` does not.
async fn write_request(cluster: &Cluster, name: &str, request: &str) -> Result<(), CallError> {
    let generics = cluster
        .generics()
        .field_manager("configurator-reapply")
        .needing("get, update");
    let write_once = async || {
        let mut object = generics.get(name).await?;
        let annotations = object.annotations_mut();
        annotations.insert(reapply::ANNOTATION.to_owned(), request.to_owned());
        generics.replace(name, &object).await?;
        Ok(())
    };
    until_no_conflict(write_once).await
}

/// Shows the pods until none is Waiting or the time is up, and gives the time that it took.
async fn wait_for_pods(
    live: &mut LiveIndex,
    key: &Key,
    generic: &Generic,
    timeout: Duration,
) -> Result<String> {
    let mut has_seen_request = false;
    live.wait_for_pods("Applied", Duration::ZERO, timeout, |index, changed| {
        let latest = index.generic(key).map(|stored| &stored.generic);
        let has_request = latest.is_some_and(|latest| latest.reapply == generic.reapply);
        let is_same_version = latest.is_some_and(|latest| latest.is_same_version(generic));
        if !is_same_version || (has_seen_request && !has_request) {
            bail!(
                "someone else has changed, reapplied or deleted {} meanwhile",
                key.name
            );
        }
        has_seen_request = has_request;
        Ok(results(&changed.pods(index), generic))
    })
    .await
}

pub(super) fn results<'a>(pods: &[ReportingPod<'a>], generic: &Generic) -> Vec<PodResult<'a>> {
    pods.iter()
        .filter_map(|&pod| result(pod, generic))
        .collect()
}

/// What a pod says of the Generic counts only once it has taken the request up.
fn result<'a>(pod: ReportingPod<'a>, generic: &Generic) -> Option<PodResult<'a>> {
    let reported = pod.result(generic)?;
    let Some(service) = pod.service(generic.service.as_ref().ok()?) else {
        return Some(reported);
    };
    let taken_up = pod.generic(&generic.uid).map(|entry| &entry.reapplied);
    let takes_requests = service.features.iter().any(|name| name == reapply::FEATURE);
    if generic.reapply.is_none() || !takes_requests || taken_up == Some(&generic.reapply) {
        return Some(reported);
    }
    let message = match service.state {
        ServiceState::Paused => service.message.as_str(),
        _ if reported.is_waiting() => reported.message,
        _ => "its sidecar has not answered the request yet",
    };
    Some(PodResult {
        state: GenericState::Waiting,
        reason: None,
        message,
        ..reported
    })
}

fn conclude(index: &Index, generic: &Generic, elapsed: &str) -> Result<()> {
    let results = results(&index.all_pods(), generic);
    let summary = Summary::of(generic, &results);
    let pods = pod_count(results.len());
    match summary.state {
        OverallState::Applied => print(&format!("Reapplied on {pods} in {elapsed}.\n"))?,
        OverallState::Expired => print(&format!("It has expired, and is undone on {pods}.\n"))?,
        OverallState::Waiting => {
            let gave_up = gave_up(elapsed, index.stale_reason());
            bail!(
                "{}\n{gave_up}. Pods will reapply it when they can.",
                summary.message
            );
        }
        _ => bail!(summary.message),
    }
    Ok(())
}
