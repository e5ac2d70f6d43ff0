//! The error for a name that the operator gave and the cluster does not have, with the nearest one that it has.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow, bail};
use configurator_api::status::ReportingPod;
use configurator_util::text::{quoted, suggest};

use crate::cluster::NamespaceScope;

pub fn no_generic<'a>(
    name: &str,
    scope: &NamespaceScope,
    known: impl Iterator<Item = &'a str>,
) -> Error {
    anyhow!(
        "no Generic {} {scope}; {}",
        quoted(name),
        suggest(name, known)
    )
}

pub fn no_services(scope: &NamespaceScope) -> Error {
    anyhow!(
        "no pod {scope} reports a service; check -n, and that the sidecars run and may write ConfigReports"
    )
}

/// Fails unless one of the pods has the service.
pub fn require_service(name: &str, pods: &[ReportingPod], scope: &NamespaceScope) -> Result<()> {
    let services = pods.iter().flat_map(|pod| pod.services());
    let known: BTreeSet<&str> = services.map(|service| service.name.as_str()).collect();
    if known.contains(name) {
        return Ok(());
    }
    if let Some(pod) = pods.iter().find(|pod| pod.may_have_service(name))
        && let Some(message) = pod.dead_agent()
    {
        bail!("{}: {message}", pod.name);
    }
    if known.is_empty() {
        return Err(no_services(scope));
    }
    let hint = suggest(name, known);
    bail!("no pod {scope} has the service {}; {hint}", quoted(name))
}
