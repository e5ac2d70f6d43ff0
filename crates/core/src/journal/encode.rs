//! Converts a service's state to what the journal stores.

use std::sync::Arc;

use configurator_util::time::Now;

use super::{extras, extras::Extras, v1};
use crate::{
    Failure, Mode, Stage, State,
    applied::{
        AppliedOutput, AppliedParameter, AppliedState, EditedKey, PendingReload, SyncState,
        UnknownFile, WayBack,
    },
    desired::{DesiredGeneric, GenericVersion},
    retry::{Budget, RetryEntry, Schedule},
    work_item::WorkItem,
};

pub fn state(state: &State, clocks: Now) -> v1::State {
    let State {
        desired, applied, ..
    } = state;
    let service = state.service();
    // Sources are read again at start, and are large or secret, so only an undo keeps one.
    let mut sources = applied.base.sources.clone();
    sources.retain(|name, _| service.undo_needs(name));

    let generics = desired.generics.iter();
    let parameters = applied.parameters.all().iter();
    let outputs = applied.files.outputs().iter();
    let entries = state.retries.entries().iter();
    v1::State {
        service: Arc::clone(service),
        pod: Arc::clone(&desired.pod),
        rendered_pod: Arc::clone(&applied.base.pod),
        mode: desired.mode.as_ref().map(mode),
        listed: desired.listed,
        generics: generics
            .map(|(uid, generic)| (uid.clone(), record(generic, applied)))
            .collect(),
        settings: parameters
            .map(|(name, parameter)| (name.clone(), setting(parameter, clocks)))
            .collect(),
        sources,
        mounts: applied.files.mounts().clone(),
        outputs: outputs
            .map(|(path, applied)| (path.clone(), output(applied)))
            .collect(),
        unknown_files: applied.files.unknown().keys().cloned().collect(),
        owed: applied.reloads.all().iter().map(owed).collect(),
        process: applied.process.clone(),
        setbacks: entries
            .filter_map(|(item, entry)| setback(item, entry, clocks))
            .collect(),
        unverified: applied.unverified,
        doubt: state.verify_failure.as_ref().and_then(failure),
        salt: applied.salt,
    }
}

pub fn extras(state: &State, clocks: Now) -> Extras {
    let mut extras = Extras::default();
    for (uid, generic) in &state.desired.generics {
        if generic.predates_journal {
            extras.older_generics.insert(uid.clone());
        }
        if let Some(request) = &generic.reapplied {
            extras.reapplied.insert(uid.clone(), request.clone());
        }
    }
    add_applied(&mut extras, &state.applied);
    let entries = state.retries.entries().iter();
    extras.budgets = entries
        .filter_map(|(item, entry)| budget(item, &entry.budget, clocks))
        .collect();
    extras
}

fn add_applied(extras: &mut Extras, applied: &AppliedState) {
    extras.left_in_files.clone_from(applied.files.left_behind());
    let created = applied.files.unknown_of(UnknownFile::Created);
    extras.unknown_new_files = created.cloned().collect();
    if let Some(before) = &applied.base_before_reload {
        let mut sources = before.sources.clone();
        sources.retain(|name, old| {
            applied
                .base
                .sources
                .get(name)
                .is_none_or(|new| !Arc::ptr_eq(old, new))
        });
        extras.before_reload = Some(extras::BeforeReload {
            service: Arc::clone(&before.service),
            pod: Arc::clone(&before.pod),
            sources,
        });
    }
    for (path, output) in applied.files.outputs() {
        if !output.shares.is_empty() {
            let shares = output.shares.clone();
            extras.shared_folders.insert(path.clone(), shares);
        }
    }
    extras.edited_keys = applied.files.edited_keys().iter().map(edited_key).collect();
    for (name, parameter) in applied.parameters.all() {
        if let Some(original) = &parameter.original {
            if original.from_earlier_process {
                extras.outdated_originals.insert(name.clone());
            }
            if original.may_be_ours {
                extras.unknown_originals.insert(name.clone());
            }
        }
        if let Some(read_back) = &parameter.read_back {
            extras.read_backs.insert(name.clone(), read_back.clone());
        }
    }

    let of_parameters = applied
        .parameters
        .all()
        .iter()
        .map(|(name, applied)| (name, &applied.definition));
    let of_reloads = applied
        .reloads
        .all()
        .iter()
        .filter_map(|reload| reload.parameter.as_ref());
    for (name, definition) in of_reloads
        .map(|(name, definition)| (name, definition))
        .chain(of_parameters)
    {
        if let Some(retired) = &definition.retired {
            let retired = extras::RetiredParameter {
                service: Arc::clone(&retired.service),
                sources: retired.sources.clone(),
            };
            extras.retired_parameters.insert(name.clone(), retired);
        }
    }
}

fn budget(item: &WorkItem, budget: &Budget, clocks: Now) -> Option<extras::Budget> {
    Some(extras::Budget {
        cause: cause(item)?,
        spent: budget.spent,
        not_before: budget.not_before.map(|time| clocks.to_wall(time)),
        fingerprints: budget.fingerprints.clone(),
    })
}

fn edited_key(key: &EditedKey) -> extras::EditedKey {
    extras::EditedKey {
        edit: key.edit.clone(),
        value: key.value.clone(),
        owner: key.owner.clone(),
        way_back: match &key.way_back {
            WayBack::Original(original) => extras::WayBack::Original(original.clone()),
            WayBack::Default(default) => extras::WayBack::Default(default.clone()),
            WayBack::Unknown => extras::WayBack::Unknown,
        },
    }
}

fn mode(mode: &Mode) -> v1::Mode {
    match mode {
        Mode::Normal => v1::Mode::Normal,
        Mode::Paused => v1::Mode::Paused,
        Mode::Defaults => v1::Mode::Defaults,
        Mode::Misspelt(text) => v1::Mode::Misspelt(text.clone()),
    }
}

fn record(desired: &DesiredGeneric, applied: &AppliedState) -> v1::Record {
    let applied = applied.generics.get(&desired.generic.uid);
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

fn setting(applied: &AppliedParameter, clocks: Now) -> v1::Setting {
    let definition = &applied.definition;
    v1::Setting {
        parameter: Arc::clone(&definition.parameter),
        home: definition
            .retired
            .as_ref()
            .map(|retired| Arc::clone(&retired.service)),
        value: applied.value.clone(),
        owner: applied.owner.clone(),
        since: applied.since,
        original: applied
            .original
            .as_ref()
            .map(|original| original.text.clone()),
        standing: match applied.sync {
            SyncState::InSync => v1::Standing::Held,
            SyncState::Restarted => v1::Standing::Restarted,
            SyncState::Stale => v1::Standing::Reloaded,
            SyncState::Unknown => v1::Standing::Unknown,
        },
        reapplied: applied.last_reapply.map(|reapply| v1::Reapplied {
            at: clocks.to_wall(reapply.at),
            relapses: reapply.crashes,
        }),
    }
}

fn output(output: &AppliedOutput) -> v1::Output {
    v1::Output {
        digest: output.digest,
        files: output.files.clone(),
    }
}

fn owed(reload: &PendingReload) -> v1::Owed {
    let parameter = reload.parameter.as_ref();
    v1::Owed {
        parameter: parameter
            .map(|(name, definition)| (name.clone(), Arc::clone(&definition.parameter))),
        generics: reload.generics.clone(),
        starts: reload.start_ticks.clone(),
    }
}

fn setback(item: &WorkItem, entry: &RetryEntry, clocks: Now) -> Option<v1::Setback> {
    Some(v1::Setback {
        cause: cause(item)?,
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
