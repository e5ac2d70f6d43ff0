//! Checks a request against the pods' reports, before anything is written.

use anyhow::{Result, bail};
use configurator_api::{
    Generic, ParameterSchema,
    parameter::ParameterError,
    status::{Candidate, ReportingPod},
};
use configurator_cluster::index::Index;
use configurator_util::text::pod_count;

use super::request::SetRequest;
use crate::{
    cluster::{Cluster, NamespaceScope},
    output::format::short_list,
    targets,
};

/// Refuses a request that would select no pod, miss one that it names, or be rejected by any.
pub fn against_pods(
    request: &SetRequest,
    pods: &[Candidate],
    scope: &NamespaceScope,
) -> Result<()> {
    let selected = targets::select(&request.service, &request.pods, pods, scope)?;
    check_values_on_each(request, &selected)
}

/// An agent goes by the labels that its pod had when it was attached, so it may miss a change or take one by mistake.
pub fn against_agents_labels(request: &SetRequest, index: &Index, cluster: &Cluster) -> Result<()> {
    let mut relabelled = Vec::new();
    for pod in index.all_pods() {
        if let Some(old_labels) = index.agent_labels(&cluster.key(pod.name))
            && pod.service(&request.service).is_some()
            && request.pods.matches(pod.name, old_labels)
                != request.pods.matches(pod.name, pod.labels)
        {
            relabelled.push(pod.name);
        }
    }
    if relabelled.is_empty() {
        return Ok(());
    }
    bail!(
        "{}: its labels have changed, and its agent still goes by the old ones, so {} would reach the wrong pods; \
         choose the pods with --pod alone",
        short_list(&relabelled),
        request.pods.selector
    )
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
pub fn check_values_on_each(request: &SetRequest, selected: &[ReportingPod]) -> Result<()> {
    let mut refusals = Vec::new();
    for pod in selected {
        if let Some(service) = pod.service(&request.service)
            && let Err(refusal) = check_values(request, |name| service.schema(name))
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

/// What may be a setting that the program has yet to list is left to its sidecar.
pub fn check_values<'a>(
    request: &SetRequest,
    schema_of: impl Fn(&str) -> Result<&'a ParameterSchema, ParameterError>,
) -> Result<()> {
    for (name, value) in &request.parameters {
        let schema = match schema_of(name) {
            Err(ParameterError::NotListedYet { .. }) => continue,
            found => found?,
        };
        if let Err(error) = schema.domain.accept(value) {
            bail!("{name}: {error}");
        }
    }
    Ok(())
}
