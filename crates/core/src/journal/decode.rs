//! Converts what the journal stores to a service's state.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use configurator_util::time::Now;
use jiff::Timestamp;

use super::{extras, extras::Extras, v1};
use crate::{
    Failure, Mode, Stage, State,
    applied::{
        AppliedFiles, AppliedGeneric, AppliedOutput, AppliedParameter, AppliedState, BaseInputs,
        Original, ParameterDefinition, PendingReload, RetiredConfig, SyncState, UnknownFile,
    },
    desired::{DesiredGeneric, DesiredState, GenericVersion},
    retry::{BACKOFF, Budget, RetryEntry, RetryQueue, Schedule},
    work_item::WorkItem,
};

pub fn state(stored: v1::State, mut extras: Extras, now: Now) -> State {
    let mut desired = DesiredState {
        pod: stored.pod,
        mode: stored.mode.map(mode),
        listed: stored.listed,
        ..DesiredState::default()
    };
    let mut outputs = BTreeMap::new();
    for (path, v1::Output { digest, files }) in stored.outputs {
        let shares = extras.shared_folders.remove(&path).unwrap_or_default();
        let output = AppliedOutput {
            digest,
            files,
            shares,
        };
        outputs.insert(path, output);
    }
    let mut unknown = BTreeMap::new();
    for path in stored.unknown_files {
        unknown.insert(path, UnknownFile::Replaced);
    }
    for path in &extras.unknown_new_files {
        unknown.insert(path.clone(), UnknownFile::Created);
    }
    let mut applied = AppliedState {
        base: BaseInputs {
            service: stored.service,
            pod: stored.rendered_pod,
            sources: stored.sources,
        },
        base_before_reload: extras.before_reload.take(),
        files: AppliedFiles::new(
            outputs,
            extras.edited_keys.clone(),
            stored.mounts,
            unknown,
            extras.left_in_files.clone(),
        ),
        exposure: extras.exposure.take(),
        process: stored.process,
        unverified: stored.unverified,
        salt: stored.salt,
        ..AppliedState::default()
    };
    for (uid, record) in stored.generics {
        let (desired_generic, applied_generic) = generic(record, &extras);
        desired.generics.insert(uid.clone(), desired_generic);
        applied.generics.insert(uid, applied_generic);
    }
    for (name, setting) in stored.settings {
        let parameter = parameter(&name, setting, &extras, &applied.base);
        applied.parameters.set(&name, Some(parameter));
    }
    for (name, undo) in std::mem::take(&mut extras.remembered_undos) {
        applied.parameters.remember_undo(&name, undo);
    }
    applied.parameters.undone = std::mem::take(&mut extras.undone_values);
    for owed in stored.owed {
        applied.reloads.add(pending_reload(owed, &extras));
    }

    let mut budgets = BTreeMap::new();
    for budget in std::mem::take(&mut extras.budgets) {
        budgets.insert(work_item(budget.cause.clone()), budget);
    }
    let mut entries = BTreeMap::new();
    for setback in stored.setbacks {
        let item = work_item(setback.cause.clone());
        let entry = retry_entry(setback, budgets.remove(&item), &extras, now);
        entries.insert(item, entry);
    }
    State {
        desired,
        applied,
        retries: RetryQueue::new(entries),
        verify_failure: stored.doubt.map(failure),
        crashes: extras.crashes.unwrap_or_default(),
        baselines: extras.baselines,
        ..State::default()
    }
}

/// The wall clock may have stepped back since `stored` was written, so it is taken to be at most
/// `longest_wait` away.
fn instant(stored: Timestamp, longest_wait: Duration, now: Now) -> Instant {
    now.to_instant(stored).min(now.instant + longest_wait)
}

fn mode(mode: v1::Mode) -> Mode {
    match mode {
        v1::Mode::Normal => Mode::Normal,
        v1::Mode::Paused => Mode::Paused,
        v1::Mode::Defaults => Mode::Defaults,
        v1::Mode::Misspelt(text) => Mode::Misspelt(text),
    }
}

fn generic(mut record: v1::Record, extras: &Extras) -> (DesiredGeneric, AppliedGeneric) {
    let renewed = extras.renewed.get(&record.generic.uid).copied();
    Arc::make_mut(&mut record.generic).notes.renewed = renewed;
    let desired = DesiredGeneric {
        predates_journal: extras.older_generics.contains(&record.generic.uid),
        reapplied: extras.reapplied.get(&record.generic.uid).cloned(),
        start: record.generic.stated_start(),
        cutoff: None,
        generic: record.generic,
        selector: record.reach,
        expiry: record.expiry,
        expired: record.expired,
        deleted: record.gone,
    };
    let applied = AppliedGeneric {
        confirmed: record.applied.map(version),
        staged: record.staged.map(version),
    };
    (desired, applied)
}

fn version(version: v1::Version) -> GenericVersion {
    GenericVersion {
        generation: version.generation,
        priority: version.priority,
        values: version.values,
    }
}

fn parameter(
    name: &str,
    setting: v1::Setting,
    extras: &Extras,
    base: &BaseInputs,
) -> AppliedParameter {
    let retired = setting.home.map(|service| {
        let stored = extras.retired_parameters.get(name).cloned();
        // Without extras, the undo sees the sources of the present config.
        stored.unwrap_or_else(|| RetiredConfig {
            service,
            sources: base.sources.clone(),
        })
    });
    let from_earlier_process =
        setting.standing == v1::Standing::Restarted || extras.outdated_originals.contains(name);
    AppliedParameter {
        definition: ParameterDefinition {
            parameter: setting.parameter,
            retired,
        },
        value: setting.value,
        owner: setting.owner,
        since: setting.since,
        read_back: extras.read_backs.get(name).cloned(),
        original: setting.original.map(|text| Original {
            text,
            from_earlier_process,
            may_be_ours: extras.unknown_originals.contains(name),
            footprint: extras.footprints.get(name).cloned().unwrap_or_default(),
            used_before: extras.used_before.get(name).cloned(),
        }),
        sync: match setting.standing {
            v1::Standing::Held => match extras.to_confirm.get(name) {
                Some(if_lost) => SyncState::ToConfirm(*if_lost),
                None => SyncState::InSync,
            },
            v1::Standing::Restarted => SyncState::Restarted,
            v1::Standing::Reloaded => SyncState::Stale,
            v1::Standing::Unknown if extras.undos_to_confirm.contains(name) => {
                SyncState::UndoToConfirm
            }
            v1::Standing::Unknown => SyncState::Unknown,
        },
    }
}

fn pending_reload(owed: v1::Owed, extras: &Extras) -> PendingReload {
    let parameter = owed.parameter.map(|(name, parameter)| {
        let retired = extras.retired_parameters.get(&name).cloned();
        (name, ParameterDefinition { parameter, retired })
    });
    PendingReload {
        parameter,
        generics: owed.generics,
        start_ticks: owed.starts,
    }
}

fn retry_entry(
    setback: v1::Setback,
    budget: Option<extras::Budget>,
    extras: &Extras,
    now: Now,
) -> RetryEntry {
    let mut entry = RetryEntry {
        failure: failure(setback.failure),
        tries: setback.tries,
        schedule: match setback.retry {
            v1::Retry::At(time) => Schedule::At(instant(time, BACKOFF.max, now)),
            v1::Retry::Probe(time) => Schedule::AfterProbe(instant(time, BACKOFF.max, now)),
            v1::Retry::Never => Schedule::Never,
        },
        budget: Budget::default(),
    };
    if let Some(budget) = budget {
        let not_before = budget.not_before;
        entry.budget = Budget {
            spent: budget.spent,
            not_before: not_before.map(|time| instant(time, Budget::WAIT_WHEN_EMPTY, now)),
            fingerprints: budget.fingerprints,
        };
    } else {
        migrate_budget(
            &mut entry,
            &setback.cause,
            setback.strikes,
            extras,
            now.instant,
        );
    }
    entry
}

/// Makes a budget of the counters that 0.1.0 stored.
fn migrate_budget(
    entry: &mut RetryEntry,
    cause: &v1::Cause,
    strikes: u32,
    extras: &Extras,
    now: Instant,
) {
    let stage = entry.failure.stage;
    let is_input = !work_item(cause.clone()).goes_back();
    // They were kept for the whole service, so any input that has failed may be in them.
    for known in &extras.known_failures {
        if is_input && known.repeat == extras::Repeat::No {
            entry.budget.remember(known.fingerprint);
        }
    }

    let was_given_up = entry.schedule == Schedule::Never && stage.is_refusal_by_app();
    let mut spent = 0;
    if is_input {
        spent = strikes.saturating_mul(Budget::cost_of(stage));
    }
    if was_given_up {
        spent = spent.max(Budget::GIVEN_UP_AT);
    }
    if was_given_up && is_input && entry.budget.fingerprints.is_empty() {
        // With no fingerprint, only an empty budget keeps it from being tried again at once.
        spent = spent.max(Budget::TOTAL);
    }
    entry.budget.spend(spent, now);

    let awaits_try_on_new_process = matches!(extras.restart_retry, extras::RestartRetry::At(_))
        && extras.failed_on_earlier_process.contains(cause);
    if awaits_try_on_new_process {
        entry.record_restart(now);
    }
}

fn work_item(cause: v1::Cause) -> WorkItem {
    match cause {
        v1::Cause::Removal(uid) => WorkItem::Removal(uid),
        v1::Cause::Files => WorkItem::Files,
        v1::Cause::Parameter(name) => WorkItem::Parameter(name),
        v1::Cause::Reload => WorkItem::Reload,
        v1::Cause::Config(digest) => WorkItem::Config(digest),
        v1::Cause::Labels(digest) => WorkItem::Labels(digest),
        v1::Cause::Source {
            name,
            object,
            version,
        } => WorkItem::Source {
            name,
            object,
            version,
        },
        v1::Cause::Generic { uid, generation } => WorkItem::Generic { uid, generation },
    }
}

fn failure(failure: v1::Failure) -> Failure {
    let stage = match failure.stage {
        v1::Stage::Render => Stage::Render,
        v1::Stage::Write => Stage::Write,
        v1::Stage::Action => Stage::Action,
        v1::Stage::Check => Stage::Check,
        v1::Stage::Reload => Stage::Reload,
        v1::Stage::Verify => Stage::Verify,
    };
    Failure::new(stage, failure.summary).with_detail(failure.detail)
}
