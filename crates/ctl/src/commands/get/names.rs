//! Works out which parameters to read, and refuses a name that no selected pod knows.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use configurator_api::{
    generic::PodSelector,
    parameter::ParameterError,
    reading::{ALL_SETTINGS, LISTS_MEMBERS, MAX_NAMES, ParameterNames},
    report::ServiceReport,
    status::{Candidate, ReportingPod},
};

use crate::{cluster::NamespaceScope, not_found::no_services, subject::Subject, targets::select};

/// A family stands for the members that are set on any of the pods, so that the pods can be compared. If none is set,
/// or the program can list its members, it keeps its own name. [`ALL_SETTINGS`] stands for the offered settings.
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

/// Replaces each name that stands for many by those of them which the pods have read.
pub fn expand(names: &mut ParameterNames, pods: &[ReportingPod]) {
    for (service, names) in names {
        let reports = Vec::from_iter(pods.iter().filter_map(|pod| pod.service(service)));
        if names.remove(ALL_SETTINGS) {
            let offering = reports.iter().filter(|report| report.offer.is_some());
            names.extend(offering.copied().flat_map(read_names).cloned());
        }
        for family in names.clone() {
            let Some(prefix) = family.strip_suffix('*') else {
                continue;
            };
            let listing = reports.iter().filter(|report| lists_members(report));
            let mut members = Vec::from_iter(listing.copied().flat_map(read_names));
            members.retain(|name| name.starts_with(prefix));
            if !members.is_empty() {
                // A reading under the family's own name tells why its list has failed, and puts the name back.
                names.remove(&family);
                names.extend(members.into_iter().cloned());
            }
        }
    }
}

fn read_names(service: &ServiceReport) -> impl Iterator<Item = &String> {
    let readings = service.readings.iter().flat_map(|it| &it.values);
    readings.map(|reading| &reading.name)
}

fn lists_members(service: &ServiceReport) -> bool {
    service.features.iter().any(|it| it == LISTS_MEMBERS)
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
    let mut names = BTreeSet::new();
    if wanted.is_empty() {
        wanted.clone_from(&offered);
        if services.iter().any(|service| service.offer.is_some()) {
            names.insert(ALL_SETTINGS.to_owned());
        }
    }

    for name in wanted {
        if !offered.contains(name) {
            require_member(services, name)?;
        }
        let members = match name.strip_suffix('*') {
            Some(prefix) if offered.contains(name) => changed_members(services, prefix),
            _ => Vec::new(),
        };
        if members.is_empty() || services.iter().any(|service| lists_members(service)) {
            names.insert(name.clone());
        }
        names.extend(members.into_iter().cloned());
    }
    Ok(names)
}

fn require_member(services: &[&ServiceReport], name: &str) -> Result<()> {
    let mut result = Ok(());
    for service in services {
        match service.schema(name) {
            Ok(_) | Err(ParameterError::NotListedYet { .. }) => return Ok(()),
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
