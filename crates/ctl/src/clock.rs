//! The cluster's time. A laptop's clock may be far from it, and pods go by the cluster's when a change expires.

use std::{sync::OnceLock, time::Duration};

use configurator_cluster::k8s::server;
use jiff::{SignedDuration, Timestamp};
use kube::Client;

/// The server gives its time only to the second, so a difference up to this is no sign of a wrong clock.
const TOLERANCE: Duration = Duration::from_secs(5);

/// How far the cluster is ahead of this machine.
static SKEW: OnceLock<SignedDuration> = OnceLock::new();

/// Asks the API server for its time. Without an answer, this machine's stands.
pub async fn synchronize(client: &Client) {
    if let Ok(Some(date)) = server::date(client).await {
        let skew = date.duration_since(Timestamp::now());
        if skew.unsigned_abs() > TOLERANCE {
            SKEW.get_or_init(|| skew);
        }
    }
}

pub fn now() -> Timestamp {
    let local = Timestamp::now();
    let skew = SKEW.get().copied().unwrap_or_default();
    local.checked_add(skew).unwrap_or(local)
}
