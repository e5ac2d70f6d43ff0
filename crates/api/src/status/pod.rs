//! The state of a Generic on one pod, worked out from that pod's report.

use jiff::Timestamp;
use serde::Serialize;

use super::ended_agent::{AGENT_DIED, UNKNOWN_SERVICE};
use crate::{
    Generic, Labels,
    report::{GenericReport, GenericState, Report, ServiceReport, ServiceState},
};

/// A live pod that has a sidecar.
#[derive(Clone, Copy, Debug)]
pub struct ReportingPod<'a> {
    pub name: &'a str,
    /// The Pod's own labels. The copy on its report goes stale when the sidecar is stuck, which is when it matters.
    pub labels: &'a Labels,
    /// `None` if the report cannot be read.
    pub report: Option<&'a Report>,
}

/// The state of one Generic on one pod. `status -o json` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PodResult<'a> {
    pub pod: &'a str,
    pub state: GenericState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    pub message: &'a str,
}

impl<'a> ReportingPod<'a> {
    pub fn services(self) -> &'a [ServiceReport] {
        self.report.map_or(&[], |report| &report.services)
    }

    pub fn service(self, name: &str) -> Option<&'a ServiceReport> {
        self.services().iter().find(|service| service.name == name)
    }

    /// Whether it has the service, or has a dead agent that never said which it has.
    pub fn may_have_service(self, name: &str) -> bool {
        self.service(name).is_some() || self.service(UNKNOWN_SERVICE).is_some()
    }

    /// What to say of the pod, if its agent has died before an undo and no other has taken over yet.
    pub fn dead_agent(self) -> Option<&'a str> {
        Some(self.dead_agent_result()?.message)
    }

    /// The state there of whatever a dead agent may have applied.
    pub fn dead_agent_result(self) -> Option<PodResult<'a>> {
        let service = self.report?.service_of_dead_agent()?;
        Some(PodResult {
            pod: self.name,
            state: match service.state {
                ServiceState::Waiting => GenericState::Waiting,
                _ => GenericState::Failed,
            },
            reason: Some(AGENT_DIED),
            message: &service.message,
        })
    }

    pub fn generics(self) -> &'a [GenericReport] {
        self.report.map_or(&[], |report| &report.generics)
    }

    pub fn generic(self, uid: &str) -> Option<&'a GenericReport> {
        self.generics().iter().find(|entry| entry.uid == uid)
    }

    /// `None` if the Generic does not concern this pod.
    pub fn result(self, generic: &Generic) -> Option<PodResult<'a>> {
        let is_selected = match &generic.selector {
            Ok(selector) => selector.matches(self.name, self.labels),
            // Every pod that has the service rejects an invalid selector.
            Err(_) => true,
        };
        let has_service = match &generic.service {
            Ok(service) => self.may_have_service(service),
            Err(_) => false,
        };
        let applies = is_selected && has_service;

        match self.generic(&generic.uid) {
            Some(entry) if !applies => Some(self.undo_result(entry)),
            Some(entry) if entry.generation == generic.generation => Some(self.as_reported(entry)),
            None if applies && self.has_agent() => Some(self.waiting(
                "its agent has not reported on this change; it goes by the labels that the pod had when it was attached",
            )),
            _ if applies => Some(self.waiting("its sidecar has not reported on this change")),
            _ if is_selected && self.report.is_none() => Some(self.unreadable()),
            _ => None,
        }
    }

    /// The result for a Generic that the pod still lists, though it is deleted or no longer selects the pod.
    pub fn undo_result(self, entry: &'a GenericReport) -> PodResult<'a> {
        match entry.state {
            GenericState::Failed | GenericState::Waiting => self.as_reported(entry),
            _ => self.waiting("not undone yet"),
        }
    }

    /// The result on a pod whose report cannot be read.
    pub fn unreadable(self) -> PodResult<'a> {
        self.waiting("its ConfigReport cannot be read")
    }

    fn as_reported(self, entry: &'a GenericReport) -> PodResult<'a> {
        PodResult {
            pod: self.name,
            state: entry.state,
            reason: entry.reason.as_deref(),
            message: &entry.message,
        }
    }

    fn has_agent(self) -> bool {
        self.report.is_some_and(|report| report.agent.is_some())
    }

    /// There is no use in waiting for an agent that has died.
    fn waiting(self, message: &'static str) -> PodResult<'a> {
        self.dead_agent_result().unwrap_or(PodResult {
            pod: self.name,
            state: GenericState::Waiting,
            reason: None,
            message,
        })
    }
}

impl PodResult<'_> {
    /// A sidecar that is down leaves its last report, which says nothing of an expiry since.
    pub fn as_of(self, generic: &Generic, now: Timestamp) -> Self {
        let is_outdated = matches!(self.state, GenericState::Applied | GenericState::Overridden);
        if !is_outdated || !generic.has_expired(now) {
            return self;
        }
        Self {
            state: GenericState::Waiting,
            reason: Some("UndoNotConfirmed"),
            message: "it has expired, but the pod's sidecar has not confirmed the undo, so the value may still be in effect",
            ..self
        }
    }

    pub fn is_failure(&self) -> bool {
        matches!(self.state, GenericState::Failed | GenericState::Rejected)
    }

    pub fn is_waiting(&self) -> bool {
        self.state == GenericState::Waiting
    }
}
