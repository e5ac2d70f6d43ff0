//! Works out which parameters to read, and refuses a name that no selected pod knows.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use configurator_api::{
    ParameterSchema,
    generic::PodSelector,
    reading::{MAX_NAMES, ParameterNames},
    report::ServiceReport,
    status::{Candidate, ReportingPod},
};

use crate::{cluster::NamespaceScope, not_found::no_services, subject::Subject, targets::select};

/// A family stands for the members that are set on any of the pods, so that the pods can be compared. If none is set,
/// it keeps its own name.
pub fn to_read(
    subject: &Subject,
    target: &PodSelector,
    pods: &[Candidate],
    scope: &NamespaceScope,
) -> Result<ParameterNames> {
    let mut names = ParameterNames::new();
    let selected = match &subject.service {
        Some(service) => select(service, target, pods, scope)?,
        None => select_with_any_service(target, pods, scope)?,
    };
    let mut services: Vec<&ServiceReport> =
        selected.iter().flat_map(|pod| pod.services()).collect();
    services.retain(|service| {
        subject
            .service
            .as_ref()
            .is_none_or(|name| *name == service.name)
    });
    services.sort_by_key(|service| &service.name);

    for namesakes in services.chunk_by(|a, b| a.name == b.name) {
        let service = &namesakes[0].name;
        let of_service = names_in(namesakes, &subject.parameters)?;
        if of_service.len() > MAX_NAMES {
            bail!(
                "{} parameters of {service} are over the limit of {MAX_NAMES} for one `get`; name fewer",
                of_service.len()
            );
        }
        if !of_service.is_empty() {
            names.insert(service.clone(), of_service);
        }
    }
    Ok(names)
}

fn select_with_any_service<'a>(
    target: &PodSelector,
    pods: &[Candidate<'a>],
    scope: &NamespaceScope,
) -> Result<Vec<ReportingPod<'a>>> {
    let reporting: Vec<ReportingPod> = pods.iter().filter_map(|pod| pod.reporting).collect();
    let mut selected = reporting.clone();
    selected.retain(|pod| target.matches(pod.name, pod.labels));
    let mut named = target.pod_names.iter().flatten();
    let has_every_named = named.all(|name| selected.iter().any(|pod| pod.name == name));
    if has_every_named && !selected.is_empty() {
        return Ok(selected);
    }
    // The error for one service says what is wrong with the target.
    match selected
        .iter()
        .chain(&reporting)
        .find_map(|pod| pod.services().first())
    {
        Some(service) => select(&service.name, target, pods, scope),
        None => Err(no_services(scope)),
    }
}

/// `services` are one service on each of its pods, which during a rollout may offer different parameters.
fn names_in(services: &[&ServiceReport], asked: &[String]) -> Result<BTreeSet<String>> {
    let schemas = services.iter().flat_map(|service| &service.parameters);
    let offered: BTreeSet<&String> = schemas.map(|schema| &schema.name).collect();
    let mut wanted: BTreeSet<&String> = asked.iter().collect();
    if wanted.is_empty() {
        wanted.clone_from(&offered);
    }

    let mut names = BTreeSet::new();
    for name in wanted {
        if !offered.contains(name) {
            require_member(services, name)?;
        }
        let members = match name.strip_suffix('*') {
            Some(prefix) if offered.contains(name) => changed_members(services, prefix),
            _ => Vec::new(),
        };
        if members.is_empty() {
            names.insert(name.clone());
        }
        names.extend(members.into_iter().cloned());
    }
    Ok(names)
}

fn require_member(services: &[&ServiceReport], name: &str) -> Result<()> {
    let mut result = Ok(());
    for service in services {
        match ParameterSchema::find(&service.parameters, |schema| schema, name) {
            Ok(_) => return Ok(()),
            Err(error) => result = Err(error.into()),
        }
    }
    result
}

fn changed_members<'a>(services: &[&'a ServiceReport], prefix: &str) -> Vec<&'a String> {
    let mut members = Vec::new();
    for service in services {
        members.extend(service.in_effect.iter().map(|set| &set.name));
        // One whose undo has failed is no longer listed as in effect.
        let readings = service
            .readings
            .iter()
            .flat_map(|readings| &readings.values);
        let changed = readings.filter(|reading| reading.generic.is_some());
        members.extend(changed.map(|reading| &reading.name));
    }
    members.retain(|name| name.starts_with(prefix));
    members
}
