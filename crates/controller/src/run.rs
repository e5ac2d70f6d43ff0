//! Feeds one index from the cluster, and has the leader write statuses and run rollouts from it.

use std::{cell::RefCell, io, rc::Rc, time::Duration};

use configurator_api::controller_lease_name;
use configurator_cluster::{
    index::{Detail, Index, watches},
    k8s::{current_fault, lease},
    runtime::{
        Shutdown,
        admin::{self, Page},
    },
};
use futures::{
    StreamExt,
    future::{OptionFuture, join3},
    stream::select_all,
};
use kube::Client;
use prometheus_client::registry::Registry;

use crate::{
    agents::AgentController,
    rollout::{Prometheus, RolloutController},
    status::StatusController,
};

pub struct ControllerOptions {
    /// `None` for all.
    pub namespace: Option<String>,
    /// The admin server's address. `None` serves nothing.
    pub listen: Option<String>,
    /// How long after its expiry a Generic that `set` made is deleted. `None` deletes nothing.
    pub delete_expired_after: Option<Duration>,
    /// The namespaces in which an agent that dies before an undo gets a successor.
    pub reattach_in: Vec<String>,
    pub runs_rollouts: bool,
    pub prometheus: Option<Prometheus>,
    pub pod_name: String,
    pub lease_namespace: String,
}

/// Runs until the program is told to stop. It fails only if the admin server cannot start.
pub async fn run(client: Client, options: ControllerOptions, shutdown: Shutdown) -> io::Result<()> {
    let index = Rc::default();
    let mut registry = Registry::with_prefix("configurator");
    let rollouts = options.runs_rollouts.then(|| {
        RolloutController::new(
            client.clone(),
            Rc::clone(&index),
            options.prometheus,
            options.pod_name.clone(),
            &mut registry,
        )
    });
    let agents = AgentController::new(
        client.clone(),
        Rc::clone(&index),
        options.reattach_in,
        options.pod_name.clone(),
        &mut registry,
    );
    let status = StatusController::new(
        client.clone(),
        Rc::clone(&index),
        options.delete_expired_after,
        &mut registry,
    );
    let rollouts = rollouts.as_ref();
    if let Some(address) = &options.listen {
        admin::serve(address, move |path: &str| admin_page(path, &registry)).await?;
    }

    let namespace = options.namespace.as_deref();
    let lease_name = controller_lease_name(namespace);
    let lead = async || {
        let run_rollouts = OptionFuture::from(rollouts.map(RolloutController::lead));
        join3(status.lead(), agents.lead(), run_rollouts).await
    };
    let write_while_leading = lease::lead(
        client.clone(),
        &options.lease_namespace,
        &lease_name,
        &options.pod_name,
        lead,
        shutdown,
    );
    let observe_rollouts = rollouts.map(|rollouts| rollouts.observe(namespace));
    tokio::select! {
        Some(()) = OptionFuture::from(observe_rollouts) => {}
        () = feed_index(&client, namespace, &index, &status, &agents, rollouts) => {}
        _ = write_while_leading => {}
    }
    Ok(())
}

fn admin_page(path: &str, registry: &Registry) -> Option<Page> {
    match path {
        "/metrics" => Some(admin::metrics(registry)),
        "/livez" => Some(admin::probe(None)),
        "/readyz" => Some(admin::probe(current_fault())),
        _ => None,
    }
}

/// Watches the cluster for ever. A standby does too, so that its readiness is real and it takes over without a list.
async fn feed_index(
    client: &Client,
    namespace: Option<&str>,
    index: &RefCell<Index>,
    status: &StatusController,
    agents: &AgentController,
    rollouts: Option<&RolloutController>,
) {
    let detail = match rollouts {
        Some(_) => Detail::Rollouts,
        None => Detail::Status,
    };
    let mut updates = select_all(watches(client, namespace, detail));
    while let Some(update) = updates.next().await {
        let change = index.borrow_mut().apply(update);
        status.notice(&change);
        agents.notice(&change);
        if let Some(rollouts) = rollouts {
            rollouts.notice(&change);
        }
    }
}
