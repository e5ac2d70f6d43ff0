//! Follows starting agents until each has reported or failed.
//!
//! An agent is up once its report is there, which is sooner than the kubelet says so. Only a failure is read from the Pod.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use configurator_api::{
    agent::{self, AgentState, Refusal},
    report::GenericState,
    status::{PodResult, ReportingPod},
};
use configurator_cluster::agent::{Succession, Token, start_successor};
use configurator_util::text::pod_count;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use tokio::time::Instant;

use super::{
    MAX_CONCURRENT_PODS, by_reason,
    launch::launch,
    pods::{WatchedPods, has_ended, key_of, name_of},
};
use crate::{cluster::Cluster, live_cluster::LiveCluster, output::progress::Progress};

/// How soon to ask again for a successor whose app was not running.
const APP_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The kubelet says this when many pods of its node pull at once, and then tries again.
const PULL_LIMIT: &str = "pull QPS exceeded";
/// The kubelet says this when its first read of a Secret or ConfigMap takes over a second, and then tries again.
const SLOW_READ: &str = "failed to sync ";

/// The start of one pod's agent.
pub struct Start {
    /// As it was last seen.
    pub pod: Pod,
    pub stage: Stage,
    /// The agent that this run has last started, or waits for.
    pub number: Option<u32>,
    has_changed_user: bool,
}

#[derive(Debug, PartialEq)]
pub enum Stage {
    /// A successor is to be asked for at that time, with what there is to say meanwhile.
    NeedsSuccessor(Instant, &'static str),
    /// The agent could not become the app's user, as whom the next one can start.
    NeedsOtherUser,
    /// With what it is waiting for.
    Starting(&'static str),
    /// With the name of the agent's container.
    Up(String),
    /// The pod needs no successor after all.
    NotNeeded,
    Failed(String),
}

const NOT_STARTED: &str = "the kubelet has not started the agent yet; it may be pulling the image";

impl Start {
    /// `launched` is the agent's number, or why there is none.
    pub fn new(pod: &Pod, launched: Result<u32, String>) -> Self {
        let mut start = Self::successor(pod);
        start.note_launch(launched);
        start
    }

    pub fn successor(pod: &Pod) -> Self {
        Self {
            pod: pod.clone(),
            stage: Stage::NeedsSuccessor(Instant::now(), "its agent has died"),
            number: None,
            has_changed_user: false,
        }
    }

    fn note_launch(&mut self, launched: Result<u32, String>) {
        self.stage = match launched {
            Ok(number) => {
                self.number = Some(number);
                Stage::Starting(NOT_STARTED)
            }
            Err(reason) => Stage::Failed(reason),
        };
    }

    /// Takes in the Pod as it is now, and its report.
    pub fn observe(&mut self, latest: Option<&Pod>, reporting: Option<ReportingPod>) {
        let (Stage::Starting(_), Some(number)) = (&self.stage, self.number) else {
            return;
        };
        let latest = latest.filter(|latest| latest.metadata.uid == self.pod.metadata.uid);
        let Some(pod) = latest.filter(|pod| !has_ended(pod)) else {
            self.stage = Stage::Failed("the pod has ended, or is no longer selected".to_owned());
            return;
        };
        if pod.metadata.resource_version != self.pod.metadata.resource_version {
            self.pod = pod.clone();
        }
        self.stage = match judge(pod, number, reporting) {
            Stage::NeedsOtherUser if self.has_changed_user => Stage::Failed(
                "the agent cannot become the app's user; try --run-from app".to_owned(),
            ),
            stage => stage,
        };
    }

    /// Starts another agent, if its stage calls for one.
    async fn act(&mut self, cluster: &Cluster) {
        match self.stage {
            Stage::NeedsOtherUser => {
                self.has_changed_user = true;
                let launched = launch(cluster, &self.pod, agent::successor, false).await;
                self.note_launch(launched.map_err(|error| error.explain()));
            }
            Stage::NeedsSuccessor(due, _) if due <= Instant::now() => {
                match start_successor(&cluster.client, &key_of(&self.pod), Token::Renew).await {
                    Ok(Succession::Started(number) | Succession::AlreadyLive(number)) => {
                        self.note_launch(Ok(number));
                    }
                    Ok(Succession::AppNotRunning) => {
                        let why = "its agent needs the app, which is not running";
                        self.stage = Stage::NeedsSuccessor(Instant::now() + APP_POLL_INTERVAL, why);
                    }
                    Ok(Succession::NotNeeded) => self.stage = Stage::NotNeeded,
                    Err(error) => self.stage = Stage::Failed(error.to_string()),
                }
            }
            _ => {}
        }
    }

    fn result(&self) -> Option<PodResult<'_>> {
        let (state, message) = match &self.stage {
            Stage::NeedsSuccessor(_, why) | Stage::Starting(why) => (GenericState::Waiting, *why),
            Stage::NeedsOtherUser => (GenericState::Waiting, "starting again, as the app's user"),
            Stage::Up(container) => (GenericState::Applied, container.as_str()),
            // The error at the end has the reason.
            Stage::Failed(_) => (GenericState::Failed, ""),
            Stage::NotNeeded => return None,
        };
        Some(PodResult {
            pod: name_of(&self.pod),
            state,
            reason: None,
            message,
        })
    }
}

/// How far the agent of that number has come.
fn judge(pod: &Pod, number: u32, reporting: Option<ReportingPod>) -> Stage {
    let agents = agent::agents(pod);
    let state_of = |number| {
        let agent = agents.iter().find(|agent| agent.number == number);
        // The watch may not have brought our own write yet.
        agent.map_or(&AgentState::Starting, |agent| &agent.state)
    };
    match reporting.and_then(|pod| pod.report).map(|it| it.agent) {
        // An earlier agent that could not be pulled may have come first after all.
        Some(Some(author)) if state_of(author).is_live() => {
            return Stage::Up(agent::name_of(author));
        }
        Some(None) => {
            return Stage::Failed(
                "the cluster's ConfigReport CRD is too old; run `configurator crd | kubectl apply -f -`".to_owned(),
            );
        }
        _ => {}
    }

    let reason = match state_of(number) {
        AgentState::Starting => return Stage::Starting(NOT_STARTED),
        AgentState::Running => return Stage::Starting("the agent runs, and has not reported yet"),
        AgentState::CannotPull { message } if message.contains(PULL_LIMIT) => {
            return Stage::Starting("the node is busy pulling images");
        }
        AgentState::CannotStart { message } if message.contains(SLOW_READ) => {
            return Stage::Starting("the kubelet has not been able to read a Secret or ConfigMap");
        }
        AgentState::Refused { cause, message } => match cause {
            Refusal::WrongUser => return Stage::NeedsOtherUser,
            Refusal::AnotherAgent if agents.iter().any(|agent| agent.state.is_live()) => {
                return Stage::Starting("another agent has come first, and has not reported yet");
            }
            Refusal::NoServer => format!(
                "the agent cannot reach the API server; check the pod's NetworkPolicies and its mesh: {message}"
            ),
            _ => format!("the agent cannot work: {message}"),
        },
        AgentState::CannotPull { message } => format!(
            "the node cannot pull the agent's image; give --image one that it can pull with the pod's imagePullSecrets: {message}"
        ),
        AgentState::CannotStart { message } => format!(
            "the agent cannot start; if the app's image has no shell, try --run-from configurator: {message}"
        ),
        AgentState::Died { message, .. } => format!(
            "the agent has died ({message}); see `kubectl logs POD -c {}`",
            agent::name_of(number)
        ),
        AgentState::Left => {
            "the agent has just left, since it was idle; run the command again".to_owned()
        }
    };
    Stage::Failed(reason)
}

/// Shows the pods until none is waiting or the time is up, and gives the time that it took.
pub async fn for_agents(
    connected: &mut LiveCluster,
    watched: &mut WatchedPods,
    starts: &mut [Start],
    timeout: Duration,
) -> Result<String> {
    let LiveCluster { cluster, live, .. } = connected;
    let deadline = Instant::now() + timeout;
    let mut progress = Progress::start("Attached");
    loop {
        let reports = live.index.all_pods().into_iter();
        let reports: BTreeMap<&str, ReportingPod> = reports.map(|pod| (pod.name, pod)).collect();
        for start in starts.iter_mut() {
            let key = key_of(&start.pod);
            start.observe(watched.get(&key), reports.get(key.name.as_str()).copied());
        }
        stream::iter(starts.iter_mut())
            .for_each_concurrent(MAX_CONCURRENT_PODS, |start| start.act(cluster))
            .await;

        let results: Vec<PodResult> = starts.iter().filter_map(Start::result).collect();
        progress.forget_all();
        progress.show(&results, live.index.stale_reason())?;
        if progress.is_settled() || Instant::now() >= deadline {
            return Ok(progress.finish());
        }
        tokio::select! {
            _ = live.advance(deadline) => {}
            () = watched.follow() => {}
        }
    }
}

/// Fails unless every agent is up.
pub fn conclude(starts: &[Start]) -> Result<()> {
    let mut reasons = Vec::new();
    for start in starts {
        let reason = match (&start.stage, start.result()) {
            (Stage::Failed(reason), _) => reason.clone(),
            (_, Some(result)) if result.is_waiting() => {
                format!("{}. The time is up; --timeout gives more", result.message)
            }
            _ => continue,
        };
        reasons.push((name_of(&start.pod), reason));
    }
    if reasons.is_empty() {
        return Ok(());
    }
    let lines = by_reason(reasons.iter().map(|(pod, reason)| (*pod, reason.as_str())));
    bail!(
        "the agent has not started in {}\n  {}",
        pod_count(reasons.len()),
        lines.join("\n  ")
    )
}
