//! Checks a request against the pods' reports, before anything is written.

use anyhow::{Result, bail};
use configurator_api::{
    Generic, ParameterSchema,
    status::{Candidate, ReportingPod},
};
use configurator_util::text::pod_count;

use super::request::SetRequest;
use crate::{cluster::NamespaceScope, targets};

/// Refuses a request that would select no pod, miss one that it names, or be rejected by any.
pub fn against_pods(
    request: &SetRequest,
    pods: &[Candidate],
    scope: &NamespaceScope,
) -> Result<()> {
    let selected = targets::select(&request.service, &request.pods, pods, scope)?;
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

/// During a rollout pods may offer different schemas, so each pod is checked.
fn check_values_on_each(request: &SetRequest, selected: &[ReportingPod]) -> Result<()> {
    let mut refusals = Vec::new();
    for pod in selected {
        if let Some(service) = pod.service(&request.service)
            && let Err(refusal) = check_values(request, &service.parameters)
        {
            refusals.push((pod.name, refusal));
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
