//! Publishes a service's status: to the store always, and to the log, Events and the history when it is new.

use std::sync::Arc;

use configurator_api as api;
use configurator_api::{
    Key,
    history::{Action, EVENT_ANNOTATION, EventDetail, History, HistoryEntry},
    report::{GenericState, ServiceReport, ServiceState},
};
use configurator_cluster::k8s::{
    ApiKind,
    events::{Severity, object_reference},
};
use configurator_core::{Inputs, LeftOutObject, State, Status, drift::Drift};
use configurator_util::text::{head, tail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::json;
use tracing::{info, warn};

use super::{
    generic_log::{GenericLog, Occurrence},
    status_store::ServiceEntry,
    turns::CrowdedGenerics,
};
use crate::{
    inputs::cache::{Cache, OwnPod},
    secrets::LazySecrets,
    shared::Shared,
    volumes::lasting_folder_warning,
};

const SHARE_PROCESSES_HINT: &str =
    "if it runs in another container, set shareProcessNamespace: true in the pod's spec";

pub struct EventRecorder {
    shared: Arc<Shared>,
    service: String,
    generics: GenericLog,
    crowded: CrowdedGenerics,
    history: History,
    left_out: Vec<LeftOutObject>,
    last_pid: Option<i32>,
    last_message: String,
    has_seen_process: bool,
}

impl EventRecorder {
    pub fn new(shared: Arc<Shared>, state: &State) -> Self {
        Self {
            shared,
            service: state.service().name.clone(),
            generics: GenericLog::new(state),
            crowded: CrowdedGenerics::default(),
            history: History::starting(now()),
            left_out: Vec::new(),
            last_pid: None,
            last_message: String::new(),
            has_seen_process: false,
        }
    }

    pub fn publish(
        &mut self,
        mut status: Status,
        inputs: &Inputs,
        state: &State,
        cache: &Cache,
        secrets: &LazySecrets,
    ) {
        let hide = |text: &str| secrets.get(inputs, state).hide(text);
        for message in messages_with_values(&mut status) {
            *message = hide(message);
        }
        self.add_process_hints(&mut status.service, inputs, cache);
        if cache.pod.is_some()
            && let Some(warning) =
                lasting_folder_warning(&inputs.service, self.shared.state_dir.path())
        {
            status.service.note(&warning);
        }
        self.take_turn(&status, state);
        self.record_service(&status.service);
        self.record_left_out(&status.left_out);
        for mut occurrence in self.generics.observe(&status, state, &cache.deleters) {
            if occurrence.has_changed_values {
                occurrence.entry.change = hide(&occurrence.entry.change);
            }
            self.record_occurrence(occurrence);
        }
        status.service.history = Some(self.history.clone());

        let service = &inputs.service;
        let has_process = service.process.is_some() || service.has_child();
        let entry = ServiceEntry {
            status,
            has_process,
        };
        self.shared
            .status
            .send_if_modified(|store| store.update(&service.name, entry));
    }

    fn take_turn(&mut self, status: &Status, state: &State) {
        let crowd = self.crowded.observe(&status.generics, |uid| {
            let desired = state.desired.generics.get(uid);
            desired
                .map(|desired| desired.generic.notes.crowd)
                .unwrap_or_default()
        });
        self.shared.turns.take(crowd);
    }

    fn add_process_hints(&mut self, report: &mut ServiceReport, inputs: &Inputs, cache: &Cache) {
        self.has_seen_process |= inputs.process.is_some();
        // A process that has been seen before is only restarting.
        if inputs.service.process.is_none() || self.has_seen_process {
            return;
        }
        // The legacy form goes on without a process, and so does not say that it waits for one.
        if inputs.can_act() {
            report.note("no process matches");
        }
        if cache.pod.as_ref().is_some_and(|pod| pod.is_isolated) {
            report.note(SHARE_PROCESSES_HINT);
        }
    }

    fn record_service(&mut self, report: &ServiceReport) {
        if let Some(pid) = report.pid
            && report.pid != self.last_pid
        {
            info!(pid, "found the process");
        }
        if report.message != self.last_message && !report.message.is_empty() {
            match report.state {
                ServiceState::Waiting | ServiceState::Paused => info!("{}", report.message),
                ServiceState::Ready | ServiceState::Failed => warn!("{}", report.message),
            }
        }
        self.last_pid = report.pid;
        self.last_message.clone_from(&report.message);
    }

    /// The owner of an object may never look at this pod, so the Event goes on the object.
    fn record_left_out(&mut self, objects: &[LeftOutObject]) {
        for object in objects {
            if !self
                .left_out
                .iter()
                .any(|known| known.is_same_version(object))
            {
                let note = format!(
                    "Left out on {}: {}",
                    self.shared.options.pod_name, object.message
                );
                let kind = ApiKind {
                    api_version: object.api_version.clone(),
                    name: object.kind.clone(),
                    plural: None,
                };
                let about = object_reference(kind, object.key.clone(), &object.uid);
                if let Some(events) = &self.shared.events {
                    events.record(about, Severity::Warning, "LeftOut", &note);
                }
            }
        }
        self.left_out = objects.to_vec();
    }

    /// The Event goes on the Generic that set what has drifted, or else on the pod.
    pub fn record_drift(&mut self, drift: &Drift, state: &State, cache: &Cache) {
        warn!("drift: {}", drift.message);
        self.shared.metrics.count_drift(&state.service().name);
        let pod_name = &self.shared.options.pod_name;
        let note = format!("On {pod_name}: {}", drift.message);
        let mut entry = HistoryEntry {
            message: drift.message.clone(),
            ..HistoryEntry::default()
        };
        let about = match &drift.generic {
            Some(uid) => {
                state.desired.name_of(uid).clone_into(&mut entry.generic);
                Some(self.generic_reference(&entry.generic, uid))
            }
            None => cache.pod.as_ref().map(OwnPod::reference),
        };
        self.keep(Action::Drifted, entry, about, &note);
    }

    fn record_occurrence(&mut self, occurrence: Occurrence) {
        let Occurrence {
            uid,
            action,
            entry,
            has_changed_values,
        } = occurrence;
        log(action, &entry);
        let note = note(action, &entry, &self.shared.options.pod_name);
        // The Generic that wins has an Event, and a second one would double the writes of a change.
        let has_event = action != Action::Overridden || has_changed_values;
        let about = has_event.then(|| self.generic_reference(&entry.generic, &uid));
        self.keep(action, entry, about, &note);
    }

    /// Adds the entry to the history, and records it in an Event if there is an object for that to be `about`.
    fn keep(
        &mut self,
        action: Action,
        entry: HistoryEntry,
        about: Option<ObjectReference>,
        note: &str,
    ) {
        let entry = HistoryEntry {
            time: now(),
            action: action.to_string(),
            message: shortened(&entry.message),
            ..entry
        };
        self.history.push(entry.clone());

        if let (Some(events), Some(about)) = (&self.shared.events, about) {
            let detail = EventDetail {
                service: self.service.clone(),
                entry,
            };
            let annotation = (EVENT_ANNOTATION, json!(detail).to_string());
            let (severity, reason) = event_kind(action);
            events.record_annotated(about, severity, reason, note, Some(annotation));
        }
    }

    fn generic_reference(&self, name: &str, uid: &str) -> ObjectReference {
        let key = Key {
            namespace: self.shared.options.namespace.clone(),
            name: name.to_owned(),
        };
        object_reference(ApiKind::from(api::generics()), key, uid)
    }
}

/// The messages that may quote what a program printed or a file held.
fn messages_with_values(status: &mut Status) -> Vec<&mut String> {
    let mut messages = Vec::new();
    if status.service.state == ServiceState::Failed {
        messages.push(&mut status.service.message);
    }
    for generic in &mut status.generics {
        if matches!(generic.state, GenericState::Failed | GenericState::Rejected) {
            messages.push(&mut generic.message);
        }
    }
    messages.extend(status.left_out.iter_mut().map(|object| &mut object.message));
    messages
}

/// To the microsecond, which keeps the entries of one status in order.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}

fn event_kind(action: Action) -> (Severity, &'static str) {
    match action {
        Action::Set | Action::Extended | Action::Resumed => (Severity::Normal, "Synced"),
        Action::Reapplied => (Severity::Normal, "Reapplied"),
        Action::Overridden => (Severity::Normal, "Overridden"),
        Action::Undone | Action::Expired => (Severity::Normal, "Reverted"),
        Action::Rejected => (Severity::Warning, "Rejected"),
        Action::Failed => (Severity::Warning, "Failed"),
        Action::Drifted => (Severity::Warning, "Drifted"),
    }
}

/// `Generation 3 is in effect on web-0: pool 10 → 50, by ann (INC-42)`
fn note(action: Action, entry: &HistoryEntry, pod: &str) -> String {
    let HistoryEntry {
        generation,
        message,
        ..
    } = entry;
    let mut note = match action {
        Action::Set | Action::Resumed => format!("Generation {generation} is in effect on {pod}"),
        Action::Extended => {
            format!("Generation {generation} is in effect on {pod}, extended {message}")
        }
        Action::Reapplied => format!("Reapplied on {pod}"),
        Action::Undone => format!("Undone on {pod}"),
        Action::Expired => format!("Undone on {pod}, since it has expired"),
        Action::Overridden | Action::Rejected | Action::Failed | Action::Drifted => {
            format!("Generation {generation} on {pod}: {}", message.trim_end())
        }
    };
    if !entry.change.is_empty() {
        let separator = if note.contains(": ") { "; " } else { ": " };
        note += &format!("{separator}{}", entry.change);
    }
    if !entry.by.is_empty() {
        note += &format!(", by {}", entry.by);
    }
    if !entry.reason.is_empty() {
        note += &format!(" ({})", entry.reason);
    }
    note
}

fn log(action: Action, entry: &HistoryEntry) {
    let HistoryEntry {
        generic,
        generation,
        message,
        ..
    } = entry;
    let [change, by, reason] = [&entry.change, &entry.by, &entry.reason]
        .map(|text| (!text.is_empty()).then_some(text.as_str()));
    let text = match action {
        Action::Set | Action::Resumed => "Applied".to_owned(),
        Action::Extended => format!("Applied, extended {message}"),
        Action::Undone => "Reverted".to_owned(),
        Action::Expired => "Expired and Reverted".to_owned(),
        _ if message.is_empty() => action.to_string(),
        _ => format!("{action}: {message}"),
    };
    match event_kind(action).0 {
        Severity::Normal => info!(generic, generation, change, by, reason, "{text}"),
        Severity::Warning => warn!(generic, generation, change, by, reason, "{text}"),
    }
}

/// The start of a message, which names the step, and a command's last words. Every write of the report repeats them.
fn shortened(message: &str) -> String {
    const START: usize = 100;
    const END: usize = 200;
    if message.len() <= START + END {
        return message.to_owned();
    }
    format!("{} ... {}", head(message, START), tail(message, END))
}
