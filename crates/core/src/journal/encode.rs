//! Converts a service's state to what the journal stores.

use std::{path::Path, sync::Arc};

use configurator_util::time::Now;

use super::{extras, extras::Extras, v1};
use crate::{
    Failure, Mode, Stage, State,
    applied::{
        AppliedOutput, AppliedParameter, AppliedState, BaseInputs, Footprint, IfLost,
        PendingReload, SyncState, UnknownFile,
    },
    desired::{DesiredGeneric, GenericVersion},
    drift::DriftedThing,
    retry::{Budget, RetryEntry, Schedule},
    work_item::WorkItem,
};

/// What version 1 has no field for goes into the extras.
pub fn state(state: &State, clocks: Now) -> (v1::State, Extras) {
    let State {
        desired, applied, ..
    } = state;
    let service = state.service();
    // Sources are read again at start, and are large or secret, so only a way back keeps one.
    let mut sources = applied.base.sources.clone();
    sources.retain(|name, _| service.undo_needs(name) || state.crashes.holds_source(name));

    let files = &applied.files;
    let mut extras = Extras {
        left_in_files: files.left_behind().clone(),
        before_reload: before_reload(applied),
        edited_keys: files.edited_keys().to_vec(),
        unknown_new_files: files.unknown_of(UnknownFile::Created).cloned().collect(),
        remembered_undos: applied.parameters.remembered_undos().clone(),
        undone_values: applied.parameters.undone.clone(),
        crashes: state.crashes.for_journal(),
        exposure: applied.exposure.clone(),
        baselines: state.baselines.for_journal(applied),
        ..Extras::default()
    };
    // Drift is not stored, so the next sidecar asks the program again.
    for drift in &state.drift.found {
        if let DriftedThing::Parameter(name) = &drift.thing {
            extras.to_confirm.insert(name.clone(), IfLost::Report);
        }
    }
    let generics = desired.generics.iter();
    let parameters = applied.parameters.all().iter();
    let outputs = files.outputs().iter();
    let reloads = applied.reloads.all().iter();
    let entries = state.retries.entries().iter();
    let stored = v1::State {
        service: Arc::clone(service),
        pod: Arc::clone(&desired.pod),
        rendered_pod: Arc::clone(&applied.base.pod),
        mode: desired.mode.as_ref().map(mode),
        listed: desired.listed,
        generics: generics
            .map(|(uid, generic)| (uid.clone(), record(generic, applied, &mut extras)))
            .collect(),
        settings: parameters
            .map(|(name, applied)| (name.clone(), setting(name, applied, &mut extras)))
            .collect(),
        sources,
        mounts: files.mounts().clone(),
        outputs: outputs
            .map(|(path, applied)| (path.clone(), output(path, applied, &mut extras)))
            .collect(),
        unknown_files: files.unknown().keys().cloned().collect(),
        owed: reloads.map(|reload| owed(reload, &mut extras)).collect(),
        process: applied.process.clone(),
        setbacks: entries
            .filter_map(|(item, entry)| setback(item, entry, &mut extras, clocks))
            .collect(),
        unverified: applied.unverified,
        doubt: state.verify_failure.as_ref().and_then(failure),
        salt: applied.salt,
    };
    (stored, extras)
}

fn before_reload(applied: &AppliedState) -> Option<BaseInputs> {
    let mut before = applied.base_before_reload.clone()?;
    before.sources.retain(|name, old| {
        let new = applied.base.sources.get(name);
        new.is_none_or(|new| !Arc::ptr_eq(old, new))
    });
    Some(before)
}

fn mode(mode: &Mode) -> v1::Mode {
    match mode {
        Mode::Normal => v1::Mode::Normal,
        Mode::Paused => v1::Mode::Paused,
        Mode::Defaults => v1::Mode::Defaults,
        Mode::Misspelt(text) => v1::Mode::Misspelt(text.clone()),
    }
}

fn record(desired: &DesiredGeneric, applied: &AppliedState, extras: &mut Extras) -> v1::Record {
    let uid = &desired.generic.uid;
    if desired.predates_journal {
        extras.older_generics.insert(uid.clone());
    }
    if let Some(request) = &desired.reapplied {
        extras.reapplied.insert(uid.clone(), request.clone());
    }
    if let Some(time) = desired.generic.notes.renewed {
        extras.renewed.insert(uid.clone(), time);
    }
    let applied = applied.generics.get(uid);
    v1::Record {
        generic: Arc::clone(&desired.generic),
        reach: desired.selector.clone(),
        expiry: desired.expiry,
        expired: desired.expired,
        gone: desired.deleted,
        applied: applied
            .and_then(|applied| applied.confirmed.as_ref())
            .map(version),
        staged: applied
            .and_then(|applied| applied.staged.as_ref())
            .map(version),
    }
}

fn version(version: &GenericVersion) -> v1::Version {
    v1::Version {
        generation: version.generation,
        priority: version.priority,
        values: version.values.clone(),
    }
}

fn setting(name: &str, applied: &AppliedParameter, extras: &mut Extras) -> v1::Setting {
    let original = applied.original.as_ref();
    if original.is_some_and(|original| original.from_earlier_process) {
        extras.outdated_originals.insert(name.to_owned());
    }
    if applied.has_unknown_original() {
        extras.unknown_originals.insert(name.to_owned());
    }
    if let Some(original) = original.filter(|original| original.footprint != Footprint::default()) {
        extras
            .footprints
            .insert(name.to_owned(), original.footprint.clone());
    }
    if let Some(used) = original.and_then(|original| original.used_before.clone()) {
        extras.used_before.insert(name.to_owned(), used);
    }
    if let SyncState::ToConfirm(if_lost) = applied.sync {
        extras.to_confirm.insert(name.to_owned(), if_lost);
    }
    if applied.sync == SyncState::UndoToConfirm {
        extras.undos_to_confirm.insert(name.to_owned());
    }
    if let Some(read_back) = &applied.read_back {
        extras.read_backs.insert(name.to_owned(), read_back.clone());
    }
    let retired = applied.definition.retired.as_ref();
    if let Some(retired) = retired {
        extras
            .retired_parameters
            .insert(name.to_owned(), retired.clone());
    }
    v1::Setting {
        parameter: Arc::clone(&applied.definition.parameter),
        home: retired.map(|retired| Arc::clone(&retired.service)),
        value: applied.value.clone(),
        owner: applied.owner.clone(),
        since: applied.since,
        original: original.map(|original| original.text.clone()),
        standing: match applied.sync {
            SyncState::InSync | SyncState::ToConfirm(_) => v1::Standing::Held,
            SyncState::Restarted => v1::Standing::Restarted,
            SyncState::Stale => v1::Standing::Reloaded,
            SyncState::Unknown | SyncState::UndoToConfirm => v1::Standing::Unknown,
        },
        reapplied: None,
    }
}

fn output(path: &Path, output: &AppliedOutput, extras: &mut Extras) -> v1::Output {
    if !output.shares.is_empty() {
        let shares = output.shares.clone();
        extras.shared_folders.insert(path.to_owned(), shares);
    }
    v1::Output {
        digest: output.digest,
        files: output.files.clone(),
    }
}

fn owed(reload: &PendingReload, extras: &mut Extras) -> v1::Owed {
    let parameter = reload.parameter.as_ref();
    if let Some((name, definition)) = parameter
        && let Some(retired) = &definition.retired
    {
        let stored = extras.retired_parameters.entry(name.clone());
        stored.or_insert_with(|| retired.clone());
    }
    v1::Owed {
        parameter: parameter
            .map(|(name, definition)| (name.clone(), Arc::clone(&definition.parameter))),
        generics: reload.generics.clone(),
        starts: reload.start_ticks.clone(),
    }
}

fn setback(
    item: &WorkItem,
    entry: &RetryEntry,
    extras: &mut Extras,
    clocks: Now,
) -> Option<v1::Setback> {
    let cause = cause(item)?;
    extras.budgets.push(extras::Budget {
        cause: cause.clone(),
        spent: entry.budget.spent,
        not_before: entry.budget.not_before.map(|time| clocks.to_wall(time)),
        fingerprints: entry.budget.fingerprints.clone(),
    });
    Some(v1::Setback {
        cause,
        failure: failure(&entry.failure)?,
        tries: entry.tries,
        strikes: entry.budget.spent / Budget::cost_of(entry.failure.stage),
        retry: match entry.schedule {
            Schedule::At(time) => v1::Retry::At(clocks.to_wall(time)),
            Schedule::AfterProbe(time) => v1::Retry::Probe(clocks.to_wall(time)),
            Schedule::Never => v1::Retry::Never,
        },
    })
}

fn cause(item: &WorkItem) -> Option<v1::Cause> {
    Some(match item.clone() {
        // It is never tried alone, and so never fails alone.
        WorkItem::Eviction(_) => return None,
        WorkItem::Removal(uid) => v1::Cause::Removal(uid),
        WorkItem::Files => v1::Cause::Files,
        WorkItem::Parameter(name) => v1::Cause::Parameter(name),
        WorkItem::Reload => v1::Cause::Reload,
        WorkItem::Config(digest) => v1::Cause::Config(digest),
        WorkItem::Labels(digest) => v1::Cause::Labels(digest),
        WorkItem::Source {
            name,
            object,
            version,
        } => v1::Cause::Source {
            name,
            object,
            version,
        },
        WorkItem::Generic { uid, generation } => v1::Cause::Generic { uid, generation },
    })
}

fn failure(failure: &Failure) -> Option<v1::Failure> {
    let stage = match failure.stage {
        // A reload that was not delivered is simply tried again at start.
        Stage::Delivery => return None,
        Stage::Render => v1::Stage::Render,
        Stage::Write => v1::Stage::Write,
        Stage::Action => v1::Stage::Action,
        Stage::Check => v1::Stage::Check,
        Stage::Reload => v1::Stage::Reload,
        Stage::Verify => v1::Stage::Verify,
    };
    Some(v1::Failure {
        stage,
        summary: failure.summary.clone(),
        detail: failure.detail.clone(),
    })
}
