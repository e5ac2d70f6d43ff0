//! The error for a name that the operator gave and the cluster does not have, with the nearest one that it has.

use std::collections::BTreeSet;

use configurator_api::status::ReportingPod;
use configurator_util::text::{quoted, suggest};

use crate::cluster::NamespaceScope;

#[derive(Debug, thiserror::Error)]
pub enum NotFound {
    #[error(
        "no pod {0} reports a service; check -n, and that the sidecars run and may write ConfigReports"
    )]
    AnyService(NamespaceScope),
    #[error("no pod {scope} has the service {}; {hint}", quoted(.name))]
    Service {
        name: String,
        scope: NamespaceScope,
        hint: String,
    },
    #[error("no Generic {} {scope}; {hint}", quoted(.name))]
    Generic {
        name: String,
        scope: NamespaceScope,
        hint: String,
    },
}

impl NotFound {
    pub fn generic<'a>(
        name: &str,
        scope: &NamespaceScope,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        Self::Generic {
            name: name.to_owned(),
            scope: scope.clone(),
            hint: suggest(name, known),
        }
    }
}

/// Fails unless one of the pods has the service.
pub fn require_service(
    name: &str,
    pods: &[ReportingPod],
    scope: &NamespaceScope,
) -> Result<(), NotFound> {
    let services = pods.iter().flat_map(|pod| pod.services());
    let known: BTreeSet<&str> = services.map(|service| service.name.as_str()).collect();
    if known.contains(name) {
        return Ok(());
    }
    if known.is_empty() {
        return Err(NotFound::AnyService(scope.clone()));
    }
    Err(NotFound::Service {
        name: name.to_owned(),
        scope: scope.clone(),
        hint: suggest(name, known),
    })
}
