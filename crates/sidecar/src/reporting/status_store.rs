//! How everything stands, for the report, the probes and the metrics to read.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Instant,
};

use configurator_api::{
    NO_CONFIG_SERVICE,
    report::{Report, ServiceReport, ServiceState},
};
use configurator_core::{Reason, Status, readings::ReadingStatus};
use configurator_util::yaml::ConfigFileError;
use tracing::info;

use crate::agent::Agent;
use crate::inputs::{cache::OwnPod, outage::Outages};

/// For each service. The log has them all.
const MAX_CONFIG_WARNINGS: usize = 5;
const JOURNAL_LOST: &str = "the journal of the agent before is lost, so a change that it never reported may still be in effect";

#[derive(Default)]
pub struct StatusStore {
    /// Each service that has a reconciler; `None` until that has given its first status.
    pub services: BTreeMap<String, Option<ServiceEntry>>,
    pub pod: Option<OwnPod>,
    /// The kind of each of the manager's watches, and whether it is up.
    pub watches: Vec<(&'static str, bool)>,
    pub watch_errors: Vec<String>,
    pub outages: Outages,
    /// Why the config files, as they are now, cannot be used.
    pub config_error: Option<String>,
    /// Of the config files that are in use.
    pub config_hash: Option<String>,
    /// By service: what in its config has no effect, or could not be undone.
    pub config_warnings: BTreeMap<String, Vec<ConfigFileError>>,
    /// Whether an agent is about to leave, and so reports no services.
    pub is_leaving: bool,
    /// The agent's number, if the sidecar is one.
    agent: Option<u32>,
    /// Whether that agent did not find the journal of the one before.
    is_journal_lost: bool,
    /// Once true it stays so: it gates the app's start, and says nothing of later changes.
    is_ready: bool,
}

#[derive(PartialEq)]
pub struct ServiceEntry {
    pub status: Status,
    pub has_process: bool,
}

impl StatusStore {
    pub fn new(agent: Option<&Agent>) -> Self {
        Self {
            agent: agent.map(|agent| agent.setup.number),
            is_journal_lost: agent.is_some_and(|agent| agent.is_journal_lost),
            ..Self::default()
        }
    }

    /// Tells whether that changed anything.
    pub fn update(&mut self, service: &str, entry: ServiceEntry) -> bool {
        let stored = self.services.entry(service.to_owned()).or_default();
        let changed = stored.as_ref() != Some(&entry);
        *stored = Some(entry);
        self.check_readiness();
        changed
    }

    /// Tells whether that changed anything.
    pub fn update_readings(&mut self, service: &str, readings: ReadingStatus) -> bool {
        let Some(Some(entry)) = self.services.get_mut(service) else {
            return false;
        };
        let changed = entry.status.readings != readings;
        entry.status.readings = readings;
        changed
    }

    pub fn awaits_readings(&self) -> bool {
        let mut entries = self.services.values().flatten();
        entries.any(|entry| entry.status.readings.is_incomplete)
    }

    pub fn remove(&mut self, service: &str) {
        self.services.remove(service);
        self.check_readiness();
    }

    fn check_readiness(&mut self) {
        if !self.is_ready && !self.services.is_empty() && self.not_ready().is_empty() {
            self.become_ready();
        }
    }

    /// Lets the app start.
    pub fn become_ready(&mut self) {
        if !self.is_ready {
            self.is_ready = true;
            info!("ready");
        }
    }

    /// What keeps the sidecar as a whole from working.
    pub fn errors(&self) -> impl Iterator<Item = &String> {
        self.config_error.iter().chain(&self.watch_errors)
    }

    fn errors_to_report(&self, now: Instant) -> Vec<&String> {
        if self.outages.is_in_short_one(now) {
            return self.config_error.iter().collect();
        }
        self.errors().collect()
    }

    /// `None` while a service has given no status: a Generic that is missing from a report counts as undone.
    pub fn report(&self, now: Instant) -> Option<Report> {
        let mut report = Report {
            agent: self.agent,
            journal_lost: self.is_journal_lost,
            config_hash: self.config_hash.clone(),
            ..Report::default()
        };
        if self.is_leaving {
            return Some(report);
        }
        for entry in self.services.values() {
            let status = &entry.as_ref()?.status;
            let mut service = status.service.clone();
            status.readings.add_to(&mut service);
            let warnings = self.config_warnings.get(&service.name);
            for warning in warnings.into_iter().flatten().take(MAX_CONFIG_WARNINGS) {
                service.note(&warning.to_string());
            }
            if self.is_journal_lost {
                service.note(JOURNAL_LOST);
            }
            report.services.push(service);
            report.generics.extend(status.generics.iter().cloned());
        }
        if report.services.is_empty() && self.config_error.is_some() {
            report
                .services
                .push(ServiceReport::stand_in(NO_CONFIG_SERVICE));
        }
        let errors = self.errors_to_report(now);
        for service in &mut report.services {
            for error in &errors {
                service.note(error);
            }
            if self.config_error.is_some() && service.state != ServiceState::Paused {
                service.state = ServiceState::Failed;
                service.reason = Some(Reason::InvalidConfig.to_string());
            }
        }
        // While a Generic moves from one service to another, both list it, and its latest generation counts.
        report
            .generics
            .sort_by(|a, b| (&a.name, &a.uid, b.generation).cmp(&(&b.name, &b.uid, a.generation)));
        report
            .generics
            .dedup_by(|later, first| later.uid == first.uid);
        Some(report)
    }

    /// The JSON of each catalog that the report names.
    pub fn catalogs(&self) -> Vec<Arc<str>> {
        if self.is_leaving {
            return Vec::new();
        }
        let entries = self.services.values().flatten();
        entries
            .filter_map(|entry| entry.status.catalog.clone())
            .collect()
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready
    }

    /// What the first sync still lacks, of all services.
    pub fn not_ready(&self) -> Vec<&str> {
        let mut missing = BTreeSet::new();
        for entry in self.services.values() {
            match entry {
                Some(entry) => missing.extend(entry.status.not_ready.iter().map(String::as_str)),
                None => missing.extend(["first list of Generics"]),
            }
        }
        missing.into_iter().collect()
    }
}
