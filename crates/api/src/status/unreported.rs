//! The pods that a Generic is meant for and cannot reach, since no sidecar in them reports its service.

use std::collections::BTreeSet;

use serde::Serialize;

use super::pod::ReportingPod;
use crate::{Labels, NO_CONFIG_SERVICE, generic::PodSelector};

const MAX_NAMED_PODS: usize = 3;

/// A live pod, with or without a sidecar.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    /// The same for all pods of one Deployment, StatefulSet or other controller.
    pub workload: Option<&'a str>,
    pub is_pending: bool,
    /// `None` if it has no report of its own.
    pub reporting: Option<ReportingPod<'a>>,
}

/// `status -o json` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct UnreportedPod<'a> {
    pub pod: &'a str,
    pub reason: Silence,
    pub message: &'static str,
}

/// Why a pod says nothing of a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Silence {
    Pending,
    NoReport,
    NoConfig,
    NoService,
}

impl Silence {
    pub fn message(self) -> &'static str {
        match self {
            Self::Pending => "it is still Pending",
            Self::NoReport => {
                "it has no sidecar, or its sidecar is down or not allowed to write its ConfigReport"
            }
            Self::NoConfig => "its sidecar is waiting for a config",
            Self::NoService => "its sidecar does not have the service",
        }
    }
}

impl Candidate<'_> {
    /// `None` if it reports the service. A report that cannot be read counts as Waiting, not as unreported.
    pub fn silence(self, service: &str) -> Option<Silence> {
        match self.reporting {
            None if self.is_pending => Some(Silence::Pending),
            None => Some(Silence::NoReport),
            Some(pod) if pod.report.is_none() || pod.may_have_service(service) => None,
            Some(pod) if pod.service(NO_CONFIG_SERVICE).is_some() => Some(Silence::NoConfig),
            Some(_) => Some(Silence::NoService),
        }
    }

    fn has_service(self, service: &str) -> bool {
        self.reporting
            .is_some_and(|pod| pod.service(service).is_some())
    }
}

/// Those of a namespace's `pods` that are selected, should have the service, and do not report it.
///
/// A pod should have the service if it is chosen by name, or another pod of its workload has it. One with no report or
/// no config also counts if labels select it. A Generic for all pods does not count the namespace's unrelated ones.
pub fn unreported_pods<'a>(
    pods: &[Candidate<'a>],
    service: &str,
    selection: &PodSelector,
) -> Vec<UnreportedPod<'a>> {
    let workloads_with_service: BTreeSet<&str> = pods
        .iter()
        .filter(|pod| pod.has_service(service))
        .filter_map(|pod| pod.workload)
        .collect();

    let mut unreported = Vec::new();
    for pod in pods {
        let Some(reason) = pod.silence(service) else {
            continue;
        };
        let is_named = selection.pod_names.is_some();
        let is_sibling = pod
            .workload
            .is_some_and(|workload| workloads_with_service.contains(workload));
        let is_labelled = reason != Silence::NoService && !selection.selector.selects_all();
        if (is_named || is_sibling || is_labelled) && selection.matches(pod.name, pod.labels) {
            unreported.push(UnreportedPod {
                pod: pod.name,
                reason,
                message: reason.message(),
            });
        }
    }
    unreported
}

/// `2 selected pods have not reported: web-4, web-5`, if there are any.
pub fn describe_unreported(pods: &[UnreportedPod]) -> Option<String> {
    let names: Vec<&str> = pods
        .iter()
        .take(MAX_NAMED_PODS)
        .map(|pod| pod.pod)
        .collect();
    let mut names = names.join(", ");
    if pods.len() > MAX_NAMED_PODS {
        names += &format!(" and {} more", pods.len() - MAX_NAMED_PODS);
    }
    match pods.len() {
        0 => None,
        1 => Some(format!("1 selected pod has not reported: {names}")),
        count => Some(format!("{count} selected pods have not reported: {names}")),
    }
}
