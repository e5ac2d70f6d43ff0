//! How long a new pod's app is held back for the API server.

use std::{future::pending, time::Duration};

use configurator_cluster::k8s::is_server_reachable;
use tokio::time::sleep;
use tracing::warn;

use crate::shared::Shared;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct SyncTimeouts {
    /// For the first lists.
    pub lists: Duration,
    /// For a server that cannot be reached at all.
    pub unreachable: Duration,
}

impl SyncTimeouts {
    /// Four seconds let a lost SYN be sent twice more, while a network plugin opens the way for the new pod.
    pub const DEFAULT: Self = Self {
        lists: Duration::from_secs(30),
        unreachable: Duration::from_secs(4),
    };

    pub fn both(timeout: Duration) -> Self {
        Self {
            lists: timeout,
            unreachable: timeout,
        }
    }
}

/// Ends when the app has waited long enough for a server that cannot be reached. Never ends if the app starts before.
pub async fn server_stays_unreachable(shared: &Shared) {
    // Checks are counted and not the clock's time, so that a sidecar which gets no CPU does not blame the server.
    let mut unreachable_for = Duration::ZERO;
    while shared.options.client().is_some() && !shared.status.borrow().is_ready() {
        sleep(CHECK_INTERVAL).await;
        if is_server_reachable() {
            continue;
        }
        unreachable_for += CHECK_INTERVAL;
        if unreachable_for >= shared.options.sync_timeouts.unreachable {
            warn!(
                "the API server is unreachable, so the app starts without its Generics and sources, which follow later; if this lasts, check the pod's NetworkPolicies"
            );
            return;
        }
    }
    pending().await
}
