//! The calls that start an agent in a running pod, for `attach`, `unset` and the controller.

use configurator_api::{
    Key,
    agent::{self, AgentState, AttachError, NewAgent, TOKEN_KEY, TOKEN_SECONDS},
};
use jiff::Timestamp;
use k8s_openapi::api::{
    authentication::v1::TokenRequest,
    core::v1::{Pod, Secret, ServiceAccount},
};
use kube::{Client, ResourceExt, api::ListParams, core::PartialObjectMeta};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tracing::debug;

use crate::k8s::{ApiKind, CallError, Objects};

/// The kubelet writes a pod's status a few times in a row at most.
const MAX_TRIES: usize = 10;

pub struct StoredToken {
    pub secret_uid: String,
    /// The API server may grant less time than it was asked for.
    pub expires_at: Option<Timestamp>,
}

/// What becomes of the token of an agent whose pod mounts none.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    /// If that is refused, the successor has the old one.
    Renew,
    /// The successor uses the old one. The controller has no right to issue tokens.
    Keep,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Succession {
    /// With the new agent's number.
    Started(u32),
    /// Someone else was quicker.
    AlreadyLive(u32),
    /// The agent needs the app's process, so it can start only once that runs again.
    AppNotRunning,
    /// The pod is gone, or its last agent has ended owing nothing.
    NotNeeded,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Attach(#[from] AttachError),
    #[error("the pod has been deleted")]
    PodDeleted,
}

/// Gives the number of the agent that `make` has made, or of one that someone else has started meanwhile.
pub async fn start_agent(
    client: &Client,
    pod: &Pod,
    make: impl Fn(&Pod) -> Result<NewAgent, AttachError>,
    dry_run: bool,
) -> Result<u32, StartError> {
    let live_agent = |pod: &Pod| {
        let mut agents = agent::agents(pod).into_iter();
        Some(agents.find(|agent| agent.state.is_live())?.number)
    };
    match add_unless(client, pod, live_agent, make, dry_run).await? {
        Addition::Added(number) | Addition::Skipped(number) => Ok(number),
    }
}

enum Addition<Why> {
    /// With the new agent's number.
    Added(u32),
    Skipped(Why),
}

/// Adds an agent unless `why_not` gives a reason. Others write to the pod too, so after a conflict it is read again.
async fn add_unless<Why>(
    client: &Client,
    pod: &Pod,
    why_not: impl Fn(&Pod) -> Option<Why>,
    make: impl Fn(&Pod) -> Result<NewAgent, AttachError>,
    dry_run: bool,
) -> Result<Addition<Why>, StartError> {
    let pods = beside::<IgnoredAny>(client, pod, ApiKind::of::<Pod>()).dry_run(dry_run);
    let key = Key {
        namespace: pod.namespace().unwrap_or_default(),
        name: pod.name_any(),
    };
    let mut latest = pod.clone();
    let mut tries = 0;
    loop {
        if let Some(why) = why_not(&latest) {
            return Ok(Addition::Skipped(why));
        }
        let new = make(&latest)?;
        tries += 1;
        match pods
            .patch_ephemeral_containers(&key.name, &new.patch())
            .await
        {
            Ok(_) => return Ok(Addition::Added(new.number)),
            Err(error) if error.is_stale() && tries < MAX_TRIES => {}
            Err(error) => return Err(error.into()),
        }
        latest = match read_pod(client, &key).await? {
            Some(read) if read.metadata.uid == pod.metadata.uid => read,
            _ => return Err(StartError::PodDeleted),
        };
    }
}

/// Reads it by a list, since neither an operator nor the controller has the right to get.
async fn read_pod(client: &Client, key: &Key) -> Result<Option<Pod>, CallError> {
    let pods = Objects::<Pod>::new(client, ApiKind::of::<Pod>(), Some(&key.namespace));
    let named = ListParams::default().fields(&format!("metadata.name={}", key.name));
    Ok(pods.list(&named).await?.items.pop())
}

/// The name of an agent's RoleBinding and Secret. It has the uid, since a StatefulSet's next pod has the same name.
pub fn grant_name(pod: &Pod) -> String {
    format!("configurator-agent-{}", pod.uid().unwrap_or_default())
}

pub fn reference_to(pod: &Pod) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "name": pod.name_any(), "uid": pod.uid()})
}

pub fn service_account_of(pod: &Pod) -> &str {
    let spec = pod.spec.as_ref();
    let account = spec.and_then(|spec| spec.service_account_name.as_deref());
    account.unwrap_or("default")
}

/// Puts a token of the pod's own account into a Secret. Both end with the pod.
pub async fn store_token(
    client: &Client,
    pod: &Pod,
    dry_run: bool,
) -> Result<StoredToken, CallError> {
    let owner = reference_to(pod);
    let request = json!({"spec": {"boundObjectRef": owner, "expirationSeconds": TOKEN_SECONDS}});
    let issued = beside::<TokenRequest>(client, pod, ApiKind::of::<ServiceAccount>())
        .dry_run(dry_run)
        .create_token(service_account_of(pod), &request)
        .await?;
    let issued = json!(issued.status);

    let name = grant_name(pod);
    let secret = json!({
        "metadata": {"name": name, "ownerReferences": [owner]},
        "stringData": {TOKEN_KEY: issued["token"]},
    });
    let secrets = beside::<PartialObjectMeta>(client, pod, ApiKind::of::<Secret>())
        .metadata_only()
        .dry_run(dry_run);
    let stored = match secrets.create(&secret).await {
        Err(error) if error.is_stale() => secrets.replace(&name, &secret).await?,
        created => created?,
    };
    let expiry = issued["expirationTimestamp"].as_str();
    Ok(StoredToken {
        secret_uid: stored.uid().unwrap_or_default(),
        expires_at: expiry.and_then(|time| time.parse().ok()),
    })
}

/// Starts the pod's last agent again. What runs is taken from the pod's ephemeral containers alone, so it is what
/// someone with the right to add one has run there before.
pub async fn start_successor(
    client: &Client,
    key: &Key,
    token: Token,
) -> Result<Succession, StartError> {
    let Some(pod) = read_pod(client, key).await? else {
        return Ok(Succession::NotNeeded);
    };
    if token == Token::Renew && why_no_successor(&pod).is_none() {
        renew_token(client, &pod).await;
    }
    match add_unless(client, &pod, why_no_successor, agent::successor, false).await {
        Ok(Addition::Added(number)) => Ok(Succession::Started(number)),
        Ok(Addition::Skipped(outcome)) => Ok(outcome),
        Err(StartError::PodDeleted) => Ok(Succession::NotNeeded),
        Err(error) => Err(error),
    }
}

fn why_no_successor(pod: &Pod) -> Option<Succession> {
    let agents = agent::agents(pod);
    let Some(current) = agent::current(&agents) else {
        return Some(Succession::NotNeeded);
    };
    if current.state.is_live() {
        return Some(Succession::AlreadyLive(current.number));
    }
    // An agent that has refused since may need a successor of its own, which runs as another user.
    let is_last = Some(current) == agents.last();
    let is_settled = is_last
        && matches!(
            current.state,
            AgentState::Left | AgentState::Died { owes: false, .. }
        );
    if is_settled || pod.metadata.deletion_timestamp.is_some() {
        return Some(Succession::NotNeeded);
    }
    let setup = agent::setup_of(pod, current.number)?;
    if setup.target && !is_running(pod, &setup.app) {
        return Some(Succession::AppNotRunning);
    }
    None
}

fn is_running(pod: &Pod, container: &str) -> bool {
    let Some(status) = &pod.status else {
        return false;
    };
    let lists = [&status.init_container_statuses, &status.container_statuses];
    let mut statuses = lists.into_iter().flatten().flatten();
    let found = statuses.find(|status| status.name == container);
    let state = found.and_then(|status| status.state.as_ref());
    state.is_some_and(|state| state.running.is_some())
}

async fn renew_token(client: &Client, pod: &Pod) {
    if agent::mounts_token(pod) {
        return;
    }
    if let Err(error) = store_token(client, pod, false).await {
        debug!("the successor keeps the old token: {error}");
    }
}

/// The objects of that kind in the pod's namespace.
fn beside<T: DeserializeOwned>(client: &Client, pod: &Pod, kind: ApiKind) -> Objects<T> {
    Objects::new(client, kind, pod.metadata.namespace.as_deref())
}
