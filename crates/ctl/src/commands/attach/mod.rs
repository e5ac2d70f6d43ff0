//! `attach`: starts an agent, which is the sidecar as an ephemeral container, in running pods that have none.
//!
//! `plan` decides what each pod gets, and `choices` what its agent is like. `preflight` has the API server check all of
//! that before `launch` touches a pod, and `wait` follows the agents until they report.

mod args;
mod choices;
mod grant;
mod installation;
mod launch;
mod plan;
mod pods;
mod preflight;
mod session;
mod standing;
#[cfg(test)]
mod tests;
mod wait;

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use anyhow::{Error, Result, anyhow};
use configurator_api::generic::PodSelector;
use configurator_util::console::print;

pub use self::{
    args::{AgentFlags, Args},
    plan::Order,
    session::Session,
};
use self::{pods::WatchedPods, wait::Start};
use crate::{
    consent::Consent, flags::or_usage_error, live_cluster::LiveCluster, output::format::short_list,
};

/// Most of a call's time is the way to the API server and back, so many pods take little longer than one.
const MAX_CONCURRENT_PODS: usize = 32;

pub async fn run(args: Args) -> Result<()> {
    let words = or_usage_error(args.parse_words());
    let mut connected = LiveCluster::connect(&args.cluster).await?;
    let pods = args.target.resolve(&words, &connected.cluster).await;
    let order = Order {
        pods: &pods.map_err(refused)?,
        reach: args.target.reach(&words),
        flags: &args.agent,
        service: None,
        parameters: &[],
    };

    let mut session = Session::plan(&connected, &order).await.map_err(refused)?;
    session.check(&connected.cluster).await.map_err(refused)?;
    session.show_served()?;
    session.show_plan(&connected, args.dry_run)?;
    if args.dry_run {
        print("Nothing was changed (dry run).\n")?;
        return Ok(());
    }
    let confirmed = session.confirm_if_wide(&Consent::new(args.yes), args.yes);
    confirmed.map_err(refused)?;
    session.carry_out(&mut connected, args.wait.timeout).await
}

/// Starts a successor in each of these pods whose agent has died, and waits until it reports.
pub async fn start_successors(
    connected: &mut LiveCluster,
    pods: &[String],
    timeout: Duration,
) -> Result<()> {
    let selection = PodSelector {
        pod_names: Some(pods.into()),
        ..PodSelector::default()
    };
    let mut watched = WatchedPods::start(&connected.cluster, &selection).await?;
    let mut starts: Vec<Start> = watched.all().into_iter().map(Start::successor).collect();
    wait::for_agents(connected, &mut watched, &mut starts, timeout).await?;
    wait::conclude(&starts)
}

/// The error for a reason that was found before any pod was touched.
fn refused(reason: impl Display) -> Error {
    anyhow!("{reason}\nNothing was changed.")
}

/// A line for each reason, with the pods that it holds for.
fn by_reason<'a>(reasons: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let mut pods_by_reason = BTreeMap::<_, Vec<&str>>::new();
    for (pod, reason) in reasons {
        pods_by_reason.entry(reason).or_default().push(pod);
    }
    let line = |(reason, pods): (&str, Vec<&str>)| format!("{}: {reason}", short_list(&pods));
    pods_by_reason.into_iter().map(line).collect()
}
