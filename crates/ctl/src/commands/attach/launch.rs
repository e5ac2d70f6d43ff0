//! Adds an agent's containers to a Pod, and says what to do if the cluster refuses them.

use configurator_api::agent::{AttachError, NewAgent};
use configurator_cluster::agent::{StartError, start_agent};
use k8s_openapi::api::core::v1::Pod;

use super::grant;
use crate::cluster::Cluster;

pub struct LaunchError(StartError);

impl LaunchError {
    /// Whether a policy, a webhook or the API server's own checks have refused the containers.
    pub fn is_of_admission(&self) -> bool {
        let StartError::Call(error) = &self.0 else {
            return false;
        };
        error.has_status(&[400, 403, 422]) && !grant::is_for_lack_of_right(error)
    }

    /// The cause and the remedy.
    pub fn explain(self) -> String {
        let is_of_admission = self.is_of_admission();
        match self.0 {
            StartError::Call(error) if is_of_admission => format!(
                "the cluster does not admit the agent: {}. Ask for an exception to that policy, or use `configurator inject`",
                error.reason()
            ),
            StartError::Call(error) => grant::explain(error).to_string(),
            other => other.to_string(),
        }
    }
}

/// Gives the number of the pod's agent.
pub async fn launch(
    cluster: &Cluster,
    pod: &Pod,
    make: impl Fn(&Pod) -> Result<NewAgent, AttachError>,
    dry_run: bool,
) -> Result<u32, LaunchError> {
    let started = start_agent(&cluster.client, pod, make, dry_run).await;
    started.map_err(LaunchError)
}
