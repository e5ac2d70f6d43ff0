//! Says how a service stands, apart from its Generics.

use configurator_api::{
    reapply,
    report::{InEffect, ServiceReport, ServiceState},
};
use configurator_config::{Origin, Source, Which};
use configurator_util::text::head;
use jiff::Timestamp;

use super::view::StatusView;
use crate::{
    applied::WayBack,
    diff::config_awaits_source,
    inputs::changed_keys,
    reason::{Explanation, Reason, no_process, no_source},
    work_item::WorkItem,
};

const MAX_NOTES: usize = 10;
const MAX_VALUE_BYTES: usize = 1024;

impl StatusView<'_> {
    pub fn service_report(&self) -> ServiceReport {
        let pause = self.pause();
        let (mut waits, failures): (Vec<_>, Vec<_>) = self
            .failures()
            .into_iter()
            .partition(|why| why.reason == Reason::WaitingForApp);
        waits.extend(self.waits());

        let (state, cause) = match (&pause, failures.first(), waits.first()) {
            (Some(why), ..) => (ServiceState::Paused, Some(why)),
            (_, Some(why), _) => (ServiceState::Failed, Some(why)),
            (.., Some(why)) => (ServiceState::Waiting, Some(why)),
            (None, None, None) => (ServiceState::Ready, None),
        };
        let reason = cause.map(|why| why.reason.to_string());

        let mut notes = Vec::new();
        notes.extend(pause.into_iter().chain(failures).map(|why| why.message));
        notes.extend(self.source_errors());
        notes.extend(
            self.diff
                .current_files
                .left_out
                .iter()
                .map(|key| key.message.clone()),
        );
        notes.extend(self.unknown_originals());
        notes.extend(self.saved_values());
        notes.extend(self.values_that_came_back());
        notes.extend(self.problems_of_offer());
        notes.extend(waits.into_iter().map(|why| why.message));
        if notes.len() > MAX_NOTES {
            let more = format!("and {} more", notes.len() - MAX_NOTES);
            notes.truncate(MAX_NOTES);
            notes.push(more);
        }

        let service = self.state.service();
        ServiceReport {
            name: service.name.clone(),
            pid: self.inputs.process.as_ref().map(|process| process.pid),
            state,
            reason,
            message: notes.join("; "),
            parameters: self.schemas(),
            offer: self.offer(),
            in_effect: self.in_effect(),
            features: vec![reapply::FEATURE.to_owned()],
            history: None,
            readings: None,
        }
    }

    /// What has failed that is not shown on a Generic.
    fn failures(&self) -> Vec<Explanation> {
        let mut failures = self.copy_failures();
        for item in &self.diff.items {
            let Some(entry) = self.state.retries.entry(item) else {
                continue;
            };
            let why = Explanation::of_failure(item, entry);
            failures.push(match item {
                WorkItem::Removal(_) | WorkItem::Eviction(_) | WorkItem::Generic { .. } => continue,
                WorkItem::Files | WorkItem::Parameter(_) | WorkItem::Reload => why,
                WorkItem::Config(_) => why.prefixed("the edited config is not in effect"),
                WorkItem::Labels(_) => {
                    why.prefixed("the files still have the pod's earlier labels")
                }
                WorkItem::Source { .. } if entry.failure.is_template_limit => why,
                WorkItem::Source {
                    name,
                    object: Some(key),
                    ..
                } if !key.name.is_empty() => why.prefixed(format_args!("source {name}, {key}")),
                WorkItem::Source { name, .. } => why.prefixed(format_args!("source {name}")),
            });
        }
        failures.extend(self.crash_failures());
        if let Some(failure) = self.state.retries.joint_failure() {
            let why = Reason::of_stage(failure.stage).because(failure);
            failures.push(why.prefixed("the failed changes were also tried together, and failed"));
        }
        failures.extend(
            self.state
                .drift
                .found
                .iter()
                .map(|drift| self.explain_drift(drift)),
        );
        if let Some(failure) = &self.state.verify_failure {
            failures.push(
                Reason::VerifyFailed.because(format_args!("after an undo or a repair, {failure}")),
            );
        }
        if self
            .state
            .throttle
            .path_sources_held_until(self.inputs.now.instant)
            .is_some()
        {
            let message = "feedback loop: each change writes into the path source that caused it, so that source is \
                           read less and less often; write the output outside the source";
            failures.push(Reason::FeedbackLoop.because(message));
        }
        failures
    }

    fn waits(&self) -> Vec<Explanation> {
        let mut waits = Vec::new();
        for (name, source) in &self.inputs.service.sources {
            if self.inputs.latest(&self.inputs.service, name).is_none() {
                waits.push(self.missing_source(name, source));
            }
        }
        if config_awaits_source(self.state.context(self.inputs)) {
            waits.push(
                Reason::WaitingForSource
                    .because("the edited config is not in effect until its sources are available"),
            );
        }
        if let Some(what) = self.unsynced() {
            waits.push(Reason::WaitingForGenerics.because(format_args!("waiting for the {what}")));
        }
        if !self.inputs.can_act() {
            waits.push(no_process());
        }
        waits
    }

    /// What the service needs of the cluster, apart from its sources, and does not know yet.
    fn unsynced(&self) -> Option<&'static str> {
        let service = self.state.service();
        if self.state.desired.is_synced_for(service) {
            None
        } else if service.needs_generics() {
            Some("first list of Generics")
        } else {
            Some("first read of the pod")
        }
    }

    fn missing_source(&self, name: &str, source: &Source) -> Explanation {
        let cache = self.inputs.cache(&self.inputs.service, name);
        let is_listed = cache.is_some_and(|cache| cache.objects.is_some());
        let absent = match &source.origin {
            Origin::Cluster {
                kind,
                which: Which::Named(object),
                ..
            } if is_listed => format!("{kind} {object}"),
            Origin::Path(path) if is_listed => path.display().to_string(),
            _ => return no_source(name),
        };
        Reason::WaitingForSource
            .because(format_args!("there is no {absent}"))
            .prefixed(no_source(name).message)
    }

    fn source_errors(&self) -> Vec<String> {
        let service = &self.inputs.service;
        let mut errors = Vec::new();
        for name in service.sources.keys() {
            let Some(cache) = self.inputs.cache(service, name) else {
                continue;
            };
            if let Some(error) = &cache.error {
                errors.push(format!("source {name}: {error}"));
            }
            let Some(latest) = &cache.objects else {
                continue;
            };
            // An object that cannot be read is never taken.
            let taken = self
                .state
                .applied
                .base
                .sources
                .get(name)
                .cloned()
                .unwrap_or_default();
            for key in changed_keys(&taken, latest) {
                if latest.get(key).is_some_and(|object| !object.is_readable()) {
                    errors.push(format!("source {name}: {key} cannot be read"));
                }
            }
        }
        errors
    }

    fn unknown_originals(&self) -> Vec<String> {
        let applied = &self.state.applied;
        let mut names = Vec::new();
        for (name, parameter) in applied.parameters.all() {
            if parameter.has_unknown_original() {
                names.push(name.clone());
            }
        }
        for key in applied.files.edited_keys() {
            if !matches!(key.way_back, WayBack::Original(_)) {
                names.push(key.edit.to_string());
            }
        }
        let note = |name| {
            format!(
                "the original value of {name} is unknown, since it already had its Generic's value when the sidecar started"
            )
        };
        names.into_iter().map(note).collect()
    }

    fn in_effect(&self) -> Vec<InEffect> {
        let desired = &self.state.desired;
        let mut in_effect = Vec::new();
        for (name, applied) in self.state.applied.parameters.all() {
            if !applied.sync.is_set() {
                continue;
            }
            in_effect.push(InEffect {
                name: name.clone(),
                value: head(&applied.value.to_string(), MAX_VALUE_BYTES).to_owned(),
                generic: desired.name_of(&applied.owner).to_owned(),
                since: Timestamp::from_second(applied.since.as_second()).unwrap_or(applied.since),
                expiry: desired
                    .generics
                    .get(&applied.owner)
                    .and_then(|owner| owner.end()),
            });
        }
        in_effect
    }

    /// What the first sync still lacks.
    pub fn not_ready(&self) -> Vec<String> {
        let Self {
            inputs,
            state,
            diff,
        } = self;
        let mut missing = Vec::new();
        for entry in &diff.current_files.skipped {
            let path = &entry.path;
            let output = state.applied.files.outputs().get(path);
            let is_written = match &entry.source {
                Some(source) if state.service().is_shared_folder(path) => {
                    output.is_some_and(|output| output.shares.contains_key(source))
                }
                _ => output.is_some() || inputs.disk.contains_key(path),
            };
            if let Some(name) = &entry.missing_source
                && !is_written
                && inputs.holds_app_for(state.service(), name)
            {
                missing.push(format!("the source {name}, for {}", path.display()));
            }
        }
        if let Some(what) = self.unsynced()
            && !inputs.sync_timed_out
        {
            missing.push(what.to_owned());
        }
        if state
            .retries
            .untried_batch(diff, state.context(inputs))
            .is_some()
        {
            missing.push(format!("first change of {}", state.service().name));
        }
        missing
    }
}
