//! Makes the agent's client, and finds out whether the API server will let it work.

use std::{env, path::Path, time::Duration};

use configurator_api as api;
use configurator_api::agent::{CA_VARIABLE, Refusal, TOKEN_VARIABLE};
use configurator_cluster::k8s::{
    ApiKind, CallError, GivenToken, Objects, Query, connect_agent, connect_daemon,
    is_watch_forbidden,
};
use kube::{Client, api::ListParams};
use serde::de::IgnoredAny;
use tokio::time::{Instant, sleep};

use super::{Agent, Refused};
use crate::{options::failing_client, reporting::report};

/// A RoleBinding that `attach` has just made takes a moment to count.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_millis(100);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// Always gives a client, since an expiry needs none that works. An agent that owes an undo does not wait to be sure.
pub(super) async fn connect(
    agent: &Agent,
    kubeconfig: Option<&Path>,
    owes_undo: bool,
) -> (Client, Result<(), Refused>) {
    let connected = match kubeconfig {
        Some(path) => connect_daemon(Some(path)).await,
        None => connect_agent(given_token()).await,
    };
    match connected {
        Ok(client) if owes_undo => (client, Ok(())),
        Ok(client) => {
            let access = check_patiently(&client, agent).await;
            (client, access)
        }
        Err(error) => {
            let refused = Refused {
                cause: Refusal::NoServer,
                message: error.to_string(),
            };
            (failing_client(&error), Err(refused))
        }
    }
}

fn given_token() -> Option<GivenToken> {
    Some(GivenToken {
        token: env::var(TOKEN_VARIABLE).ok()?,
        ca: env::var(CA_VARIABLE).unwrap_or_default(),
    })
}

async fn check_patiently(client: &Client, agent: &Agent) -> Result<(), Refused> {
    let mut access = check(client, agent).await;
    // It counts from here, so that one slow call does not end the agent.
    let deadline = Instant::now() + PATIENCE;
    while access.is_err() && Instant::now() < deadline {
        sleep(RETRY_DELAY).await;
        access = check(client, agent).await;
    }
    access
}

async fn check(client: &Client, agent: &Agent) -> Result<(), Refused> {
    let namespace = Some(agent.setup.namespace.as_str());
    let generics = Objects::<IgnoredAny>::new(client, api::generics(), namespace)
        .needing("list, watch")
        .timeout(CALL_TIMEOUT);
    let first_page = ListParams::default().limit(1);
    let query = Query::new(ApiKind::from(api::generics()), namespace);
    let own_pod = agent.own_pod();
    let other_rights = async {
        Ok(tokio::join!(
            is_watch_forbidden(client, &query),
            report::try_writing(client, &own_pod)
        ))
    };
    // A list that fails says the most, and ends the wait for the other calls.
    let (_, (may_not_watch, written)) = tokio::try_join!(generics.list(&first_page), other_rights)?;
    if may_not_watch {
        return Err(Refused {
            cause: Refusal::NoRight,
            message: "the pod's service account may not watch Generics; bind the role configurator-sidecar to it".to_owned(),
        });
    }
    Ok(written?)
}

impl From<CallError> for Refused {
    fn from(error: CallError) -> Self {
        let cause = if error.has_status(&[401, 403]) {
            Refusal::NoRight
        } else if error.has_status(&[400, 404, 422]) {
            Refusal::Unusable
        } else {
            Refusal::NoServer
        };
        let message = error.to_string();
        Self { cause, message }
    }
}
