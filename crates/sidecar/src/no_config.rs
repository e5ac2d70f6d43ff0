//! The Events of a sidecar that waits for its first config.

use std::sync::Arc;

use configurator_cluster::k8s::events::Severity;

use crate::shared::Shared;

/// Records an Event on the pod for each new reason why the config cannot be used. Ends when there is a service.
pub async fn record_events(shared: Arc<Shared>) {
    let Some(events) = &shared.events else {
        return;
    };
    let mut status = shared.status.subscribe();
    let mut recorded = None;
    while status.changed().await.is_ok() {
        let store = status.borrow_and_update();
        if !store.services.is_empty() {
            return;
        }
        if let (Some(own), Some(error)) = (&store.pod, &store.config_error)
            && recorded != store.config_error
        {
            events.record(own.reference(), Severity::Warning, "InvalidConfig", error);
            recorded = Some(error.clone());
        }
    }
}
