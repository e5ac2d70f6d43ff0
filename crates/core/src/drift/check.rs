//! What a drift check asks the app, and what its answers mean.

use configurator_config::Scope;

use super::finding::{Drift, DriftedThing};
use crate::{
    applied::SyncState,
    change::{ParameterChange, Task},
    context::PlanContext,
    diff::Diff,
    failure::{Failure, Stage},
};

/// The actions of one check. None of them changes anything.
#[derive(Debug, Default)]
pub struct DriftCheck {
    pub gets: Vec<Task>,
    pub verifies: Vec<Task>,
    pub scope: Scope,
}

#[derive(Debug, Default)]
pub struct DriftReadings {
    /// Each `get`, and what it printed.
    pub values: Vec<(Task, Result<String, Failure>)>,
    pub failed_verifies: Vec<(Task, Failure)>,
}

impl DriftReadings {
    /// Whether a `get` has found the app down, or still starting.
    pub fn found_no_app(&self) -> bool {
        let mut failures = self.values.iter().filter_map(|(_, it)| it.as_ref().err());
        failures.any(|failure| failure.stage == Stage::Delivery)
    }

    /// The name of each parameter whose `get` has passed, and what it printed.
    pub(crate) fn found_values(&self) -> impl Iterator<Item = (&String, &String)> {
        let values = self.values.iter();
        values.filter_map(|(task, reading)| {
            Some((&task.subject.as_ref()?.name, reading.as_ref().ok()?))
        })
    }
}

impl DriftCheck {
    pub(crate) fn new(diff: &Diff, context: PlanContext<'_>) -> Self {
        let mut check = Self {
            scope: diff.current_files.scope.clone(),
            ..Self::default()
        };
        // Until a pending reload has arrived, the app is known to differ.
        if !context.inputs.can_act() || !context.applied.reloads.is_empty() {
            return check;
        }
        for name in diff.current.winners.keys() {
            if diff.current.is_in_sync(name, context)
                && let Some(parameter) =
                    ParameterChange::new(name, &diff.current, &diff.current, context.applied)
            {
                check.gets.extend(parameter.read());
                check.verifies.extend(parameter.own_verify());
            }
        }
        let service = &diff.current.base.service;
        if let Some(verify) = &service.verify
            && diff.current.files_to_give_back(context).is_none()
        {
            check
                .verifies
                .push(Task::of_service("verify", verify, service));
        }
        check
    }
}

/// The files of ours, and the keys that we set, that hold something else.
pub(crate) fn find_in_files(diff: &Diff, context: PlanContext<'_>) -> Vec<Drift> {
    let mut found = Vec::new();
    for path in &diff.drifted_files {
        let thing = DriftedThing::File(path.clone());
        let drift_of_whole_file = || Drift {
            thing: thing.clone(),
            generic: None,
            message: format!("{} no longer holds what the sidecar wrote", path.display()),
        };
        // All of a copy is ours, and not only its keys.
        let base = context.inputs.bases.get(path);
        if base.is_some_and(|base| base.content.is_ok()) {
            found.push(drift_of_whole_file());
        }
        let Some(Ok(file)) = context.inputs.edited_files.get(path) else {
            found.push(drift_of_whole_file());
            continue;
        };
        let keys: Vec<_> = context.applied.files.keys_in(path).collect();
        let Some(first) = keys.first() else {
            continue;
        };
        let in_file: Vec<_> = keys.iter().map(|key| key.in_file()).collect();
        let values = first.edit.editor().get_all(file.content.bytes(), &in_file);
        for (key, actual) in keys.into_iter().zip(values) {
            let actual = actual.unwrap_or_default();
            found.extend(Drift::of_key(
                key,
                actual.as_deref(),
                &context.applied.base.service,
            ));
        }
    }
    found
}

/// A `get` that fails says nothing either way, so what was found of that parameter `before` stands.
pub(crate) fn find_in_process(
    readings: &DriftReadings,
    before: &[Drift],
    context: PlanContext<'_>,
) -> Vec<Drift> {
    let has_secret = context.applied.base.service.has_secret_source();
    let parameter_of = |task: &Task| {
        context
            .applied
            .parameters
            .all()
            .get_key_value(&task.subject.as_ref()?.name)
    };
    let mut found = Vec::new();
    for (task, reading) in &readings.values {
        let Some((name, applied)) = parameter_of(task) else {
            continue;
        };
        let thing = DriftedThing::Parameter(name.clone());
        match reading {
            Err(_) => found.extend(before.iter().filter(|drift| drift.thing == thing).cloned()),
            Ok(actual) if applied.sync == SyncState::InSync && applied.differs_from(actual) => {
                found.push(Drift::of_value(
                    name,
                    applied,
                    actual,
                    &context.applied.base.service,
                ));
            }
            Ok(_) => {}
        }
    }
    for (task, failure) in &readings.failed_verifies {
        let message = if has_secret {
            failure.summary.clone()
        } else {
            failure.to_string()
        };
        let (thing, generic) = match parameter_of(task) {
            Some((name, applied)) => (
                DriftedThing::Parameter(name.clone()),
                Some(applied.owner.clone()),
            ),
            None => (DriftedThing::Service, None),
        };
        if !found.iter().any(|drift| drift.thing == thing) {
            found.push(Drift {
                thing,
                generic,
                message,
            });
        }
    }
    found
}
