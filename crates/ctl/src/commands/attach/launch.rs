//! Adds an agent's containers to a Pod that others write to as well.

use configurator_api::agent::{self, AttachError, NewAgent};
use configurator_cluster::{
    agent::{add_agent, read_pod},
    k8s::CallError,
};
use k8s_openapi::api::core::v1::Pod;

use super::{grant, pods::key_of};
use crate::cluster::Cluster;

/// The kubelet writes a pod's status a few times in a row at most.
const MAX_TRIES: usize = 10;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(transparent)]
    Unfit(#[from] AttachError),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("the pod has been deleted")]
    Deleted,
}

impl LaunchError {
    /// Whether a policy, a webhook or the API server's own checks have refused the containers.
    pub fn is_of_admission(&self) -> bool {
        matches!(self, Self::Call(error) if error.has_status(&[400, 403, 422]) && !grant::is_for_lack_of_right(error))
    }

    /// With the remedy.
    pub fn explain(self) -> String {
        let is_of_admission = self.is_of_admission();
        match self {
            Self::Call(error) if is_of_admission => format!(
                "the cluster does not admit the agent: {}. Ask for an exception to that policy, or use `configurator inject`",
                error.reason()
            ),
            Self::Call(error) => grant::explain(error).to_string(),
            other => other.to_string(),
        }
    }
}

/// Gives the number of the agent that `make` has made, or of one that someone else has started meanwhile.
pub async fn launch(
    cluster: &Cluster,
    pod: &Pod,
    make: impl Fn(&Pod) -> Result<NewAgent, AttachError>,
    dry_run: bool,
) -> Result<u32, LaunchError> {
    let mut latest = pod.clone();
    let mut tries = 0;
    loop {
        let agents = agent::agents(&latest);
        if let Some(live) = agents.iter().find(|agent| agent.state.is_live()) {
            return Ok(live.number);
        }
        let new = make(&latest)?;
        tries += 1;
        match add_agent(&cluster.client, &latest, &new, dry_run).await {
            Ok(()) => return Ok(new.number),
            Err(error) if error.is_stale() && tries < MAX_TRIES => {}
            Err(error) => return Err(error.into()),
        }
        let read = read_pod(&cluster.client, &key_of(pod)).await?;
        let same = read.filter(|read| read.metadata.uid == pod.metadata.uid);
        latest = same.ok_or(LaunchError::Deleted)?;
    }
}
