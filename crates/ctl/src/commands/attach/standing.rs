//! What a pod already has in the way of a sidecar or an agent.

use configurator_api::{agent, status::ReportingPod};
use configurator_config::{Config, Role, Service};
use k8s_openapi::api::core::v1::{Container, Pod};

use crate::commands::{doctor::Sidecar, inject::INJECTED};

#[derive(Debug, PartialEq)]
pub enum Standing {
    /// It has neither. Any agent that it had has ended owing nothing.
    Bare,
    Sidecar {
        services: Vec<String>,
        offers_settings: bool,
    },
    /// It has a sidecar that is down, or cannot write its report.
    SilentSidecar,
    LiveAgent {
        number: u32,
        services: Vec<String>,
        has_reported: bool,
    },
    /// Its agent has died, and may owe an undo.
    Owing,
}

impl Standing {
    pub fn of(pod: &Pod, reporting: Option<ReportingPod>) -> Self {
        let author = reporting.and_then(|pod| pod.report?.agent);
        let agents = agent::agents(pod);
        match agent::current(&agents).map(|agent| (agent.number, &agent.state)) {
            Some((number, state)) if state.is_live() => Self::LiveAgent {
                number,
                services: services_of(pod, number),
                has_reported: author == Some(number),
            },
            Some((_, state)) if state.owes_undo() => Self::Owing,
            _ => match reporting {
                Some(reporting) if agents.is_empty() => {
                    let services = reporting.services();
                    Self::Sidecar {
                        services: services.iter().map(|it| it.name.clone()).collect(),
                        offers_settings: services.iter().any(|it| it.offer.is_some()),
                    }
                }
                _ if has_sidecar(pod) => Self::SilentSidecar,
                _ => Self::Bare,
            },
        }
    }
}

/// The first word of `--offer` that this agent's config does not cover.
pub fn not_offered_by_agent<'a>(pod: &Pod, number: u32, words: &'a [String]) -> Option<&'a str> {
    if words.is_empty() {
        return None;
    }
    let mut services = config_of(pod, number).services;
    services.retain(|service| service.settings.is_some());
    let is_missing = |word: &&String| services.iter().any(|service| !offers(service, word));
    words.iter().find(is_missing).map(String::as_str)
}

fn offers(service: &Service, word: &str) -> bool {
    let pattern = if word == "all" { "*" } else { word };
    if !pattern.contains('*') {
        return service.declares(word) || service.permits(word, None);
    }
    let mut offered = service.settings.iter().flat_map(|settings| &settings.offer);
    offered.any(|own| own == "*" || own == pattern)
}

/// By the config that this agent was given, since it may not have reported yet.
fn services_of(pod: &Pod, number: u32) -> Vec<String> {
    let services = config_of(pod, number).services.into_iter();
    services.map(|service| service.name.clone()).collect()
}

fn config_of(pod: &Pod, number: u32) -> Config {
    let setup = agent::setup_of(pod, number).unwrap_or_default();
    let mut config = Config::default();
    for (name, text) in &setup.config {
        // The agent would have refused a file that cannot be read, so it has none of its services.
        let _ = config.add_file(text, name.as_ref(), Role::ANY_AGENT);
    }
    config
}

fn has_sidecar(pod: &Pod) -> bool {
    let annotations = pod.metadata.annotations.as_ref();
    annotations.is_some_and(|annotations| annotations.contains_key(INJECTED))
        || agent::containers_of(pod).any(runs_sidecar)
}

fn runs_sidecar(container: &Container) -> bool {
    let is_script_for_it = |word: &String| {
        let starts = ["configurator run ", "configurator exec --config"];
        starts.iter().any(|start| word.contains(start))
    };
    let mut words = container.command.iter().chain(&container.args).flatten();
    Sidecar::in_container(container).is_some() || words.any(is_script_for_it)
}
