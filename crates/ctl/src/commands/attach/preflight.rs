//! Has the API server check every write of a plan, rights and admission included, before any is made.

use anyhow::{Result, bail};
use configurator_api::agent::{self, Choices};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;

use super::{
    MAX_CONCURRENT_PODS,
    grant::Grant,
    launch::{LaunchError, launch},
    plan::{Attachment, Plan, Step},
    pods::name_of,
};
use crate::cluster::Cluster;

/// It may change an agent's choices to those that the cluster admits.
pub async fn check(cluster: &Cluster, plan: &mut Plan) -> Result<()> {
    // Rights hold for the whole namespace, so the pod that needs the most speaks for all.
    let needs_token = |attachment: &Attachment| attachment.choices.token_secret.is_some();
    let neediest = plan
        .attachments()
        .max_by_key(|(_pod, attachment)| needs_token(attachment))
        .map(|(pod, attachment)| (pod.clone(), needs_token(attachment)));
    let rights = async {
        match &neediest {
            Some((pod, needs_token)) => check_grant(cluster, pod, *needs_token).await,
            None => Ok(()),
        }
    };
    let (containers, rights) = tokio::join!(check_containers(cluster, plan), rights);
    containers.and(rights)
}

async fn check_grant(cluster: &Cluster, pod: &Pod, needs_token: bool) -> Result<()> {
    let mut grant = Grant::default();
    let (made, deleted) = tokio::join!(
        grant.make(cluster, pod, needs_token, true),
        Grant::check_right_to_delete(cluster, pod, needs_token),
    );
    made.and(deleted)
}

async fn check_containers(cluster: &Cluster, plan: &mut Plan) -> Result<()> {
    let check_step = async |(pod, step): &mut (Pod, Step)| {
        let checked = match step {
            Step::Attach(attachment) => admit(cluster, pod, &mut attachment.choices).await,
            Step::StartSuccessor => launch(cluster, pod, agent::successor, true).await,
            Step::Served(_) | Step::Await(_) | Step::Leave(..) => return None,
        };
        Some((name_of(pod).to_owned(), checked.err()?.explain()))
    };
    let checks = stream::iter(&mut plan.steps).map(check_step);
    let answers: Vec<_> = checks.buffered(MAX_CONCURRENT_PODS).collect().await;
    let mut refusals = answers.into_iter().flatten();

    // The others most likely differ only by the pod's name in the API server's answer.
    let Some((pod, reason)) = refusals.next() else {
        return Ok(());
    };
    match refusals.count() {
        0 => bail!("cannot attach to {pod}: {reason}"),
        others => {
            bail!("cannot attach to {pod}: {reason}\nIt is refused for {others} more of the pods.")
        }
    }
}

/// An agent from the app's image copies its program into its own root, unless the cluster wants every root read-only.
async fn admit(cluster: &Cluster, pod: &Pod, choices: &mut Choices) -> Result<u32, LaunchError> {
    let dry_run = async |choices: &Choices| {
        launch(cluster, pod, |pod| agent::first(pod, choices), true).await
    };
    let refusal = match dry_run(choices).await {
        Err(refusal) if refusal.is_of_admission() => refusal,
        answer => return answer,
    };
    choices.read_only_root = true;
    dry_run(choices).await.map_err(|_| refusal)
}
