//! Asks the controller to promote, abort or retry a rollout.

use anyhow::{Result, anyhow, bail};
use configurator_api::rollout::{Phase, Reason, Request, StoredRollout};
use jiff::Timestamp;
use serde_json::json;

use super::lookup::find;
use crate::{clock, cluster::Cluster};

const FIELD_MANAGER: &str = "configurator-rollout";

/// Why nothing was written. It is displayed after the rollout's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "has changes that the controller has not seen yet; check it with `rollout status` first"
    )]
    NotObserved,
    #[error("is complete, so there is nothing to abort; roll out the old values, or unset it")]
    AlreadyComplete,
    #[error("needs no approval now: {0}")]
    NothingToPromote(String),
    #[error(
        "has been rolled back, so there is nothing to promote; to try again, use `rollout retry`: {0}"
    )]
    RolledBack(String),
    #[error("has not failed, so there is nothing to retry: {0}")]
    NothingToRetry(String),
    #[error("has expired; give it more time with `extend` first")]
    Expired,
}

/// Writes the request's annotation, and gives the rollout that it was written to.
pub async fn send(cluster: &Cluster, name: &str, request: Request) -> Result<StoredRollout> {
    let user = cluster.current_user().await;
    let first_seen = find(cluster, name).await?;
    let mut rollout = first_seen.clone();
    loop {
        // A second promote on top of one that is pending could approve the next step too.
        if rollout.is_pending(request) {
            return Ok(rollout);
        }
        check(request, &rollout).map_err(|refusal| anyhow!("{name} {refusal}"))?;

        let value = Request::value(&rollout.revision(), Timestamp::now(), user.as_deref());
        let patch = json!({"metadata": {
            "resourceVersion": rollout.metadata.resource_version,
            "annotations": {request.annotation(): value},
        }});
        let rollouts = cluster.rollouts().field_manager(FIELD_MANAGER);
        match rollouts.patch(name, &patch).await {
            // The controller writes to the same object.
            Err(error) if error.has_status(&[409]) => rollout = find(cluster, name).await?,
            Err(error) => return Err(error.into()),
            Ok(_) => return Ok(rollout),
        }

        let is_other_step = rollout.status.step != first_seen.status.step;
        if rollout.revision() != first_seen.revision()
            || (request == Request::Promote && is_other_step)
        {
            bail!("someone else has changed {name} meanwhile");
        }
    }
}

/// Refuses a request that the controller would silently ignore.
pub(super) fn check(request: Request, rollout: &StoredRollout) -> Result<(), Refusal> {
    let Some(status) = rollout.current_status() else {
        // Going back is always safe, but nobody should approve what they cannot see.
        return match request {
            Request::Abort => Ok(()),
            Request::Promote | Request::Retry => Err(Refusal::NotObserved),
        };
    };
    let has_failed = status.failure.is_some();
    let is_stable = status.stable_revision.as_ref() == Some(&status.revision);
    let waits_for_pods =
        status.has_reason(Reason::NoHealthyPods) || status.has_reason(Reason::AwaitingPods);
    let message = status.message.clone();
    match (request, status.phase) {
        (Request::Abort, _) if is_stable => Err(Refusal::AlreadyComplete),
        (Request::Abort, _) => Ok(()),
        (Request::Retry, _) if rollout.as_generic.has_expired(clock::now()) => {
            Err(Refusal::Expired)
        }
        (Request::Retry, _) if has_failed => Ok(()),
        (Request::Retry, _) => Err(Refusal::NothingToRetry(message)),
        (Request::Promote, Phase::Complete) => Err(Refusal::NothingToPromote(message)),
        (Request::Promote, Phase::RolledBack) => Err(Refusal::RolledBack(message)),
        (Request::Promote, _) if has_failed || waits_for_pods || step_needs_approval(rollout) => {
            Ok(())
        }
        (Request::Promote, _) => Err(Refusal::NothingToPromote(message)),
    }
}

fn step_needs_approval(rollout: &StoredRollout) -> bool {
    let status = &rollout.status;
    let (Ok(spec), Some(index)) = (&rollout.spec, status.step.checked_sub(1)) else {
        return false;
    };
    spec.steps.get(index).is_some_and(|step| step.approve) && !status.approved
}
