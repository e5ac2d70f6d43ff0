//! Checks a request against the pods' reports, before anything is written.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow, bail};
use configurator_api::{
    Generic, ParameterSchema,
    status::{Candidate, ReportingPod, describe_unreported, unreported_pods},
};
use configurator_util::text::{pod_count, suggest};

use super::request::SetRequest;
use crate::{cluster::NamespaceScope, not_found::require_service};

/// It has a type of its own, since the caller can ask the cluster whether the pod has ended.
#[derive(Debug, thiserror::Error)]
#[error("no live pod {pod} has the service {service}; {hint}")]
pub struct UnknownPod {
    pub pod: String,
    service: String,
    hint: String,
}

/// A pod that has the service, and the parameters that the service offers there.
struct ServingPod<'a> {
    pod: ReportingPod<'a>,
    schemas: &'a [ParameterSchema],
}

/// Refuses a request that would select no pod, miss one that it names, or be rejected by any.
pub fn against_pods(
    request: &SetRequest,
    pods: &[Candidate],
    scope: &NamespaceScope,
) -> Result<()> {
    let reporting: Vec<ReportingPod> = pods.iter().filter_map(|pod| pod.reporting).collect();
    require_service(&request.service, &reporting, scope)?;
    let mut serving = Vec::new();
    for pod in reporting {
        if let Some(service) = pod.service(&request.service) {
            let schemas = &service.parameters;
            serving.push(ServingPod { pod, schemas });
        }
    }
    check_named_pods(request, &serving, pods)?;

    let selected: Vec<&ServingPod> = serving
        .iter()
        .filter(|ServingPod { pod, .. }| request.pods.matches(pod.name, pod.labels))
        .collect();
    if selected.is_empty() {
        return Err(no_pod_selected(request, &serving, pods));
    }
    check_values_on_each(request, &selected)
}

/// A `--name` must not take over the Generic of another service.
pub fn against_namesake(request: &SetRequest, namesake: Option<&Generic>) -> Result<()> {
    if let Some(namesake) = namesake
        && let Ok(service) = &namesake.service
        && *service != request.service
    {
        bail!(
            "{} already exists for the service {service}; choose another --name",
            namesake.name
        );
    }
    Ok(())
}

fn check_named_pods(
    request: &SetRequest,
    serving: &[ServingPod],
    pods: &[Candidate],
) -> Result<()> {
    let selector = &request.pods.selector;
    let service = &request.service;
    for name in request.pods.pod_names.iter().flatten() {
        let Some(named) = pods.iter().find(|pod| pod.name == name) else {
            bail!(UnknownPod {
                pod: name.clone(),
                service: service.clone(),
                hint: suggest(name, serving.iter().map(|serving| serving.pod.name)),
            });
        };
        if !serving.iter().any(|serving| serving.pod.name == name) {
            let cause = match named.silence(service) {
                Some(silence) => silence.message(),
                None => "its ConfigReport cannot be read",
            };
            bail!("the pod {name} does not report the service {service}: {cause}");
        }
        if !selector.matches(named.labels) {
            bail!("the pod {name} does not match {selector}");
        }
    }
    Ok(())
}

fn no_pod_selected(request: &SetRequest, serving: &[ServingPod], pods: &[Candidate]) -> Error {
    let selector = &request.pods.selector;
    let service = &request.service;
    let labels: BTreeSet<String> = serving
        .iter()
        .flat_map(|serving| serving.pod.labels)
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let unreported = unreported_pods(pods, service, &request.pods);
    let hint = if let Some(silent) = describe_unreported(&unreported) {
        format!("{silent} ({})", unreported[0].message)
    } else if labels.is_empty() {
        "they have no labels, so use --pod or --all".to_owned()
    } else {
        suggest(&selector.to_string(), labels.iter().map(String::as_str))
    };
    anyhow!("no pod with the service {service} matches {selector}; {hint}")
}

/// During a rollout pods may offer different schemas, so each pod is checked.
fn check_values_on_each(request: &SetRequest, selected: &[&ServingPod]) -> Result<()> {
    let mut refusals = Vec::new();
    for serving in selected {
        if let Err(refusal) = check_values(request, serving.schemas) {
            refusals.push((serving.pod.name, refusal));
        }
    }
    let count = refusals.len();
    let Some((first_pod, refusal)) = refusals.into_iter().next() else {
        return Ok(());
    };
    if count == selected.len() {
        return Err(refusal);
    }
    let total = pod_count(selected.len());
    bail!("{count} of {total} would reject it; {first_pod}: {refusal}")
}

fn check_values(request: &SetRequest, schemas: &[ParameterSchema]) -> Result<()> {
    for (name, value) in &request.parameters {
        let schema = ParameterSchema::find(schemas, |schema| schema, name)?;
        if let Err(error) = schema.domain.accept(value) {
            bail!("{name}: {error}");
        }
    }
    Ok(())
}
