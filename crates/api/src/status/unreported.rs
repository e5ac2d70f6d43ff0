//! The pods that a Generic is meant for and cannot reach, since no sidecar in them reports its service.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::pod::{PodResult, ReportingPod};
use crate::{Generic, Labels, NO_CONFIG_SERVICE, generic::PodSelector};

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

/// Of no known workload.
impl<'a> From<ReportingPod<'a>> for Candidate<'a> {
    fn from(pod: ReportingPod<'a>) -> Self {
        Self {
            name: pod.name,
            labels: pod.labels,
            workload: None,
            is_pending: false,
            reporting: Some(pod),
        }
    }
}

impl<'a> Candidate<'a> {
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

    /// `None` if it has no report, or the Generic does not concern it.
    pub fn result_as_of(self, generic: &Generic, now: Timestamp) -> Option<PodResult<'a>> {
        Some(self.reporting?.result(generic)?.as_of(generic, now))
    }

    /// `None` unless it is selected, should have the service, and does not report it.
    ///
    /// A pod should have the service if it is chosen by name, or another pod of its workload has it. One with no report
    /// or no config also counts if labels select it. A Generic for all pods does not count the namespace's unrelated ones.
    pub fn unreported(
        self,
        service: &str,
        selection: &PodSelector,
        workloads: &WorkloadServices,
    ) -> Option<UnreportedPod<'a>> {
        let reason = self.silence(service)?;
        if !selection.matches(self.name, self.labels) {
            return None;
        }
        let is_named = selection.pod_names.is_some();
        let is_sibling = self
            .workload
            .is_some_and(|workload| workloads.has(workload, service));
        let is_labelled = reason != Silence::NoService && !selection.selector.selects_all();
        (is_named || is_sibling || is_labelled).then_some(UnreportedPod {
            pod: self.name,
            reason,
            message: reason.message(),
        })
    }

    /// [`Self::unreported`] for a Generic's own service and pods.
    pub fn unreported_for(
        self,
        generic: &Generic,
        workloads: &WorkloadServices,
    ) -> Option<UnreportedPod<'a>> {
        let service = generic.service.as_ref().ok()?;
        self.unreported(service, generic.selector.as_ref().ok()?, workloads)
    }

    /// Its workload with each of its services.
    fn workload_services(self) -> Vec<(String, String)> {
        let (Some(workload), Some(pod)) = (self.workload, self.reporting) else {
            return Vec::new();
        };
        let services = pod.services().iter();
        services
            .map(|service| (workload.to_owned(), service.name.clone()))
            .collect()
    }
}

/// For each workload of a namespace and each service, how many of its pods report that.
#[derive(Clone, Debug, Default)]
pub struct WorkloadServices(BTreeMap<(String, String), usize>);

impl WorkloadServices {
    pub fn of(pods: &[Candidate]) -> Self {
        let mut workloads = Self::default();
        for &pod in pods {
            workloads.replace(None, Some(pod));
        }
        workloads
    }

    /// Counts one version of a pod in place of another. Gives the services that a workload has gained or lost by that.
    pub fn replace(&mut self, before: Option<Candidate>, after: Option<Candidate>) -> Vec<String> {
        let mut gained_or_lost = Vec::new();
        for key in after.into_iter().flat_map(Candidate::workload_services) {
            if !self.0.contains_key(&key) {
                gained_or_lost.push(key.1.clone());
            }
            *self.0.entry(key).or_default() += 1;
        }
        for key in before.into_iter().flat_map(Candidate::workload_services) {
            match self.0.get_mut(&key) {
                Some(pods) if *pods > 1 => *pods -= 1,
                _ => {
                    self.0.remove(&key);
                    gained_or_lost.push(key.1);
                }
            }
        }
        gained_or_lost
    }

    fn has(&self, workload: &str, service: &str) -> bool {
        self.0
            .contains_key(&(workload.to_owned(), service.to_owned()))
    }
}

/// Those of all the `pods` of a namespace that are [unreported](Candidate::unreported).
pub fn unreported_pods<'a>(
    pods: &[Candidate<'a>],
    service: &str,
    selection: &PodSelector,
) -> Vec<UnreportedPod<'a>> {
    let workloads = WorkloadServices::of(pods);
    pods.iter()
        .filter_map(|pod| pod.unreported(service, selection, &workloads))
        .collect()
}

/// `2 selected pods have not reported: web-4, web-5`, if there are any.
pub fn describe_unreported(pods: &[UnreportedPod]) -> Option<String> {
    describe_unreported_names(pods.iter().map(|silent| silent.pod))
}

pub(super) fn describe_unreported_names<'a>(
    pods: impl ExactSizeIterator<Item = &'a str>,
) -> Option<String> {
    let count = pods.len();
    let mut names = Vec::from_iter(pods.take(MAX_NAMED_PODS)).join(", ");
    if count > MAX_NAMED_PODS {
        names += &format!(" and {} more", count - MAX_NAMED_PODS);
    }
    match count {
        0 => None,
        1 => Some(format!("1 selected pod has not reported: {names}")),
        _ => Some(format!("{count} selected pods have not reported: {names}")),
    }
}
