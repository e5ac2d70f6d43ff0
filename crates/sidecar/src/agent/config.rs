//! Reads the config that an agent was given, and fits it to an agent that cannot see the app's process.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use configurator_api::agent::Setup;
use configurator_config::{Absence, Config, DriftAction, DriftPolicy, Parameter, Reapply, Service};

use crate::attached;

/// How often the values in effect are asked for, which is the only way to notice a restart.
const POLL_INTERVAL: Duration = Duration::from_secs(5);

pub(super) fn load(setup: &Setup, state_dir: &Path) -> Result<Config> {
    let mut config = Config::default();
    for (name, text) in &setup.config {
        let file = Path::new(name);
        config
            .add_file(text, file, attached::role(state_dir))
            .map_err(|error| error.in_file(file))?;
    }
    if config.services.is_empty() {
        bail!("the agent was given no config");
    }
    if !setup.target {
        // Nobody else has the services yet.
        for service in config.services.iter_mut().filter_map(Arc::get_mut) {
            poll_in_place_of_process(service);
        }
    }
    Ok(config)
}

fn poll_in_place_of_process(service: &mut Service) {
    if service.process.take().is_none() {
        return;
    }
    service.absence = Absence::Proceed;
    // A value that is never set again after a restart must not be set again over someone else's change.
    let is_never_set_again = |parameter: &Arc<Parameter>| parameter.reapply == Reapply::Never;
    let action = if service.definitions().any(is_never_set_again) {
        DriftAction::Report
    } else {
        DriftAction::Repair
    };
    service.drift.get_or_insert(DriftPolicy {
        every: POLL_INTERVAL,
        action,
    });
    service.derived = Default::default();
}
