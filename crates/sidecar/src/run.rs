//! Starts the sidecar's parts.

use std::sync::Arc;

use anyhow::Result;
use configurator_api::history::EVENT_SOURCE;
use configurator_cluster::{k8s::events::Events, runtime};
use configurator_config::Config;
use tracing::info;

use crate::{
    agent,
    journal::{Journal, StateDir},
    manager::Manager,
    no_config,
    options::Options,
    reporting::{admin, report},
    shared::Shared,
    threads,
};

/// Runs until `stop` ends. Only an agent undoes anything when it stops. `config` is `None` if the files cannot be used yet.
pub async fn run(
    options: Options,
    config: Option<Config>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let state_dir = StateDir::open(&options)?;
    let start_events = |client| Events::start(client, EVENT_SOURCE, options.pod_name.clone());
    let events = options.client().map(start_events);
    let shared = Arc::new(Shared::new(options, state_dir, events));
    let config = match config {
        Some(config) => config,
        None => {
            tokio::spawn(no_config::record_events(Arc::clone(&shared)));
            config_of_journals(&shared.state_dir)?
        }
    };
    shared
        .copies
        .start(&shared.options.copies, &config, &shared.state_dir)?;
    let manager = Manager::start(Arc::clone(&shared), config)?;
    if let Some(address) = shared.options.listen.clone() {
        let shared = Arc::clone(&shared);
        let routes = move |path: &str| admin::page(path, &shared);
        threads::start_probes(async move { runtime::admin::serve(&address, routes).await })
            .await??;
    }
    if let Some(client) = shared.options.client() {
        tokio::spawn(report::keep_written(
            client,
            shared.status.subscribe(),
            shared.reported_values.clone(),
            shared.report_is_empty.clone(),
            Arc::clone(&shared.turns),
        ));
    }
    let stop = async {
        tokio::select! {
            () = stop => {}
            () = Box::pin(agent::until_idle(&shared)) => {}
        }
    };
    manager.run(stop).await?;
    if let Some(agent) = &shared.options.agent
        && agent.ledger.is_clear()
    {
        agent::empty_report(&shared).await;
    }
    Ok(())
}

/// The services as they were before a restart. Without them, each would seem to have left the config, and be undone.
fn config_of_journals(state_dir: &StateDir) -> Result<Config> {
    let mut config = Config::default();
    for name in state_dir.services() {
        if let (_, Some(state)) = Journal::open(state_dir, &name, None)? {
            info!(
                service = name,
                "continuing with the config that the journal holds"
            );
            config.services.push(Arc::clone(state.service()));
        }
    }
    Ok(config)
}
