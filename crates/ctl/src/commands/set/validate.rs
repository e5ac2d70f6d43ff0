//! Checks a request against the pods' reports, before anything is written.

use std::collections::BTreeSet;

use configurator_api::{
    Generic, ParameterSchema,
    status::{Candidate, ReportingPod, describe_unreported, unreported_pods},
};
use configurator_util::text::suggest;

use super::{error::Refusal, request::SetRequest};
use crate::{cluster::NamespaceScope, not_found::require_service};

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
) -> Result<(), Refusal> {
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
pub fn against_namesake(request: &SetRequest, namesake: Option<&Generic>) -> Result<(), Refusal> {
    if let Some(namesake) = namesake
        && let Ok(service) = &namesake.service
        && *service != request.service
    {
        return Err(Refusal::NameTaken {
            name: namesake.name.clone(),
            service: service.clone(),
        });
    }
    Ok(())
}

fn check_named_pods(
    request: &SetRequest,
    serving: &[ServingPod],
    pods: &[Candidate],
) -> Result<(), Refusal> {
    let selector = &request.pods.selector;
    let service = &request.service;
    for name in request.pods.pod_names.iter().flatten() {
        let Some(named) = pods.iter().find(|pod| pod.name == name) else {
            return Err(Refusal::UnknownPod {
                pod: name.clone(),
                service: service.clone(),
                hint: suggest(name, serving.iter().map(|serving| serving.pod.name)),
            });
        };
        if !serving.iter().any(|serving| serving.pod.name == name) {
            return Err(Refusal::SilentPod {
                pod: name.clone(),
                service: service.clone(),
                cause: match named.silence(service) {
                    Some(silence) => silence.message(),
                    None => "its ConfigReport cannot be read",
                },
            });
        }
        if !selector.matches(named.labels) {
            return Err(Refusal::PodNotSelected {
                pod: name.clone(),
                selector: selector.clone(),
            });
        }
    }
    Ok(())
}

fn no_pod_selected(request: &SetRequest, serving: &[ServingPod], pods: &[Candidate]) -> Refusal {
    let selector = request.pods.selector.clone();
    let labels: BTreeSet<String> = serving
        .iter()
        .flat_map(|serving| serving.pod.labels)
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    let unreported = unreported_pods(pods, &request.service, &request.pods);
    let hint = if let Some(silent) = describe_unreported(&unreported) {
        format!("{silent} ({})", unreported[0].message)
    } else if labels.is_empty() {
        "they have no labels, so use --pod or --all".to_owned()
    } else {
        suggest(&selector.to_string(), labels.iter().map(String::as_str))
    };
    Refusal::NoPodSelected {
        service: request.service.clone(),
        selector,
        hint,
    }
}

/// During a rollout pods may offer different schemas, so each pod is checked.
fn check_values_on_each(request: &SetRequest, selected: &[&ServingPod]) -> Result<(), Refusal> {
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
    Err(Refusal::RejectedBySome {
        count,
        total: selected.len(),
        first_pod: first_pod.to_owned(),
        cause: Box::new(refusal),
    })
}

fn check_values(request: &SetRequest, schemas: &[ParameterSchema]) -> Result<(), Refusal> {
    for (name, value) in &request.parameters {
        let schema = ParameterSchema::find(schemas, |schema| schema, name)
            .map_err(|error| Refusal::UnknownParameter(error.into()))?;
        if let Err(error) = schema.domain.accept(value) {
            return Err(Refusal::InvalidValue {
                parameter: name.clone(),
                cause: error.into(),
            });
        }
    }
    Ok(())
}
