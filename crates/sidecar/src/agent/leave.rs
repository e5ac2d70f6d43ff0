//! Decides when an idle agent leaves.
//!
//! It first empties its report, and only then lists the Generics. So whoever has made a Generic, and after that still
//! finds the agent's services in the report, knows that the agent will stay for it.

use std::{future::pending, pin::pin, time::Duration};

use configurator_api as api;
use configurator_api::{Generic, Keeper, agent::Setup};
use configurator_cluster::k8s::{CallError, Objects};
use futures::TryStreamExt;
use jiff::Timestamp;
use kube::{Client, api::ListParams};
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::Agent;
use crate::shared::Shared;

const REPORT_WAIT: Duration = Duration::from_secs(10);
const PAGE_SIZE: u32 = 100;

/// For a sidecar that is no agent, this never ends.
pub async fn until_idle(shared: &Shared) {
    let (Some(agent), Some(client)) = (&shared.options.agent, shared.options.client()) else {
        return pending().await;
    };
    loop {
        wait_out_idle_time(agent, shared).await;
        let services = Vec::from_iter(shared.status.borrow().services.keys().cloned());
        empty_report(shared).await;
        match has_generic(&client, &agent.setup, &services).await {
            Ok(false) => return,
            Ok(true) => info!("a Generic or a rollout needs the agent, so it stays"),
            Err(error) if shared.status.borrow().outages.is_up() => warn!("{error}"),
            // Its token may have expired, and nothing else would end it then.
            Err(error) => return warn!("{error}. Nothing is in effect, so the agent leaves"),
        }
        shared.status.send_modify(|store| store.is_leaving = false);
    }
}

/// Ends once the agent has been unneeded for its whole idle time. A `configurator get` starts that time anew.
async fn wait_out_idle_time(agent: &Agent, shared: &Shared) {
    loop {
        let mut services = agent.ledger.until_unneeded().await;
        let mut requests = shared.reading_requests.subscribe();
        tokio::select! {
            () = sleep(Duration::from_secs(agent.setup.idle_seconds.max(1))) => return,
            _ = services.changed() => {}
            _ = requests.recv() => {}
        }
    }
}

/// A sidecar has no right to delete its report, so the agent leaves one with no services. That goes with the pod.
pub async fn empty_report(shared: &Shared) {
    shared.status.send_modify(|store| store.is_leaving = true);
    if !shared.status.borrow().outages.is_up() {
        return;
    }
    let mut is_empty = shared.report_is_empty.subscribe();
    let written = timeout(REPORT_WAIT, is_empty.wait_for(|is_empty| *is_empty)).await;
    if written.is_err() {
        warn!("cannot empty the ConfigReport within {REPORT_WAIT:?}");
    }
}

/// Asks the API server itself, since the watch may be behind.
async fn has_generic(
    client: &Client,
    setup: &Setup,
    services: &[String],
) -> Result<bool, CallError> {
    let is_for_agent = |generic: Generic| {
        let service = generic.service.as_ref();
        service.is_ok_and(|name| services.contains(name))
            && may_reach(&generic, setup)
            && !generic.has_expired(Timestamp::now())
    };
    let generics = Objects::<Value>::new(client, api::generics(), Some(&setup.namespace));
    let mut pages = pin!(generics.pages(ListParams::default().limit(PAGE_SIZE)));
    while let Some(page) = pages.try_next().await? {
        let mut listed = page
            .iter()
            .filter_map(|object| Generic::from_json(&object.to_string()));
        if listed.any(is_for_agent) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A rollout's Generics name only the pods of its steps so far. If the other pods' agents left meanwhile, it would
/// complete without those pods.
fn may_reach(generic: &Generic, setup: &Setup) -> bool {
    let Ok(pods) = &generic.selector else {
        return false;
    };
    if generic.author.keeper == Some(Keeper::Rollout) {
        return pods.selector.matches(&setup.labels);
    }
    pods.matches(&setup.pod, &setup.labels)
}
