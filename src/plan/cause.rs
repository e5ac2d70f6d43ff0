//! Reasons for a change, and when one that failed is tried again.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Draft, Failure, Inputs, Rendering, Stage, State,
    state::{Record, Stance, Version},
};
use crate::{
    api::Key,
    config::{Service, Template},
    digest::Digest,
    time::{Backoff, after},
};

pub const RETRY: Backoff = Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(300) };
const RELOAD_RETRIES: u32 = 5;
const VERIFY_RETRIES: u32 = 1;

/// One difference between what is wanted and what is in effect. Each names the version that is wanted, so a new
/// version is a new cause and owes nothing to the failures of the last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// The Generic with this uid is deleted or expired, or no longer reaches the pod.
    Removal(String),
    /// The files on disk are not what they should be.
    Files,
    /// This parameter is unknown, is to be reapplied, or waited for the process.
    Parameter(String),
    /// A reload is owed.
    Reload,
    Config(Digest),
    /// One object of a source, or all of one that has not been taken before. No version means that the object went.
    Source {
        name: String,
        object: Option<Key>,
        version: Option<Digest>,
    },
    Generic {
        uid: String,
        generation: i64,
    },
}

impl Cause {
    /// Whether it leads to a state that was good before, and is therefore never given up.
    pub fn goes_back(&self) -> bool {
        matches!(self, Self::Removal(_) | Self::Files | Self::Parameter(_) | Self::Reload)
    }

    pub(super) fn uid(&self) -> Option<&String> {
        match self {
            Self::Removal(uid) | Self::Generic { uid, .. } => Some(uid),
            _ => None,
        }
    }

    pub(super) fn source(&self) -> Option<&String> {
        if let Self::Source { name, .. } = self { Some(name) } else { None }
    }

    pub(super) fn config(service: &Service) -> Self {
        Self::Config(Digest::of(&serde_json::to_vec(service).unwrap_or_default()))
    }
}

/// Splits causes that failed together into smaller groups, in the same order.
pub(super) fn split(causes: &[Cause]) -> Vec<Vec<Cause>> {
    // Sources stay together at first, since a check may need several of them.
    let by_kind = causes.chunk_by(|a, b| a.source().is_some() && b.source().is_some());
    let by_source = causes.chunk_by(|a, b| a.source() == b.source());
    let halves = causes.chunks(causes.len().div_ceil(2));
    let ways: [Vec<&[Cause]>; 3] = [by_kind.collect(), by_source.collect(), halves.collect()];
    ways.into_iter().find(|groups| groups.len() > 1).into_iter().flatten().map(<[Cause]>::to_vec).collect()
}

/// All causes, in the order in which they are tried apart.
pub(super) fn pending(inputs: &Inputs, state: &State, base: &Draft, current: &Rendering) -> Vec<Cause> {
    let service = aim(inputs, state);
    let files = current.edits(inputs, state).next().map(|_| Cause::Files);
    let files = files.or_else(|| current.broken().next().map(|_| Cause::Files));
    if state.is_paused() {
        // Only missing files are rendered, and they may need a source for the first time.
        let untaken = state.service.sources.keys().filter(|name| !state.sources.contains_key(*name));
        return files
            .into_iter()
            .chain(untaken.flat_map(|name| source_causes(name, &state.service, inputs, state)))
            .collect();
    }
    let unwanted = |record: &&Record| state.stance(record) != Stance::Wanted && record.in_effect().is_some();
    let mut causes: Vec<_> =
        state.generics.values().filter(unwanted).map(|it| Cause::Removal(it.generic.uid.clone())).collect();
    causes.extend(files);
    if inputs.can_act() {
        let names: BTreeSet<_> = base.winners.keys().chain(state.settings.keys()).collect();
        causes.extend(names.into_iter().filter(|name| !base.is_set(name, state)).cloned().map(Cause::Parameter));
        causes.extend(state.owed.first().map(|_| Cause::Reload));
    }
    causes.extend((!Arc::ptr_eq(&state.service, &inputs.service)).then(|| Cause::config(&inputs.service)));
    causes.extend(service.sources.keys().flat_map(|name| source_causes(name, service, inputs, state)));

    let wanted = state.generics.values().filter(|record| state.stance(record) == Stance::Wanted);
    let mut wishes: Vec<_> = wanted.filter_map(|record| Some((record, record.wish(service).ok()?))).collect();
    wishes
        .retain(|(record, wish)| record.in_effect() != Some(wish) && obstacle(wish, service, inputs, state).is_none());
    wishes.sort_by_key(|(record, wish)| std::cmp::Reverse(super::draft::rank(&record.generic, wish)));
    let generics =
        wishes.iter().map(|(it, wish)| Cause::Generic { uid: it.generic.uid.clone(), generation: wish.generation });
    causes.into_iter().chain(generics).collect()
}

/// The config that Generics and sources are read by: the latest, unless it has failed.
pub(super) fn aim<'a>(inputs: &'a Inputs, state: &'a State) -> &'a Arc<Service> {
    let unchanged = Arc::ptr_eq(&state.service, &inputs.service);
    if unchanged || state.setback(&Cause::config(&inputs.service)).is_none() { &inputs.service } else { &state.service }
}

fn source_causes(name: &String, service: &Service, inputs: &Inputs, state: &State) -> Vec<Cause> {
    let Some(latest) = inputs.latest(service, name) else { return Vec::new() };
    let cause = |object: Option<&Key>, version| Cause::Source { name: name.clone(), object: object.cloned(), version };
    let Some(taken) = state.sources.get(name).filter(|_| state.service.sources.get(name) == service.sources.get(name))
    else {
        return vec![cause(None, Some(Digest::of_all(latest.values().map(|item| item.version))))];
    };
    let is_new = |key, version| taken.get(key).is_none_or(|old| old.version != version);
    let changed = latest.iter().filter(|(key, item)| item.is_readable() && is_new(*key, item.version));
    let gone = taken.keys().filter(|key| !latest.contains_key(key)).map(|key| cause(Some(key), None));
    gone.chain(changed.map(|(key, item)| cause(Some(key), Some(item.version)))).collect()
}

/// What keeps a Generic's wish from being tried at all, other than its turn.
pub(super) fn obstacle(wish: &Version, service: &Service, inputs: &Inputs, state: &State) -> Option<String> {
    let names = || wish.values.keys();
    let files = || service.files.iter().filter(|file| names().any(|name| file.uses_parameter(name)));
    let check_needs_process = service.check.as_ref().is_some_and(|check| check.needs_process());
    if !inputs.can_act() && (check_needs_process || files().any(|file| file.uses("process"))) {
        return Some("waiting for the process".to_owned());
    }
    let is_missing = |name: &&String| {
        let refused = || source_causes(name, service, inputs, state).iter().all(|cause| state.setback(cause).is_some());
        !state.sources.contains_key(*name) && refused()
    };
    let needed = service.sources.keys().filter(is_missing).find(|source| {
        let uses = |template: &Template| template.uses_member("sources", source);
        let own = names().filter_map(|name| service.parameter(name).ok()).flat_map(|parameter| parameter.actions());
        let mut actions = own.chain([&service.check, &service.reload, &service.verify].into_iter().flatten());
        files().any(|file| file.uses_source(source))
            || service.env.values().any(uses)
            || actions.any(|it| it.any_template(&uses))
    });
    needed.map(|source| format!("waiting for the source {source}"))
}

/// A cause that failed when it was tried alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Setback {
    pub cause: Cause,
    pub failure: Failure,
    pub tries: u32,
    /// Those of the tries that disturbed the service.
    pub strikes: u32,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Retry {
    At(Timestamp),
    /// When `verify` passes on the state before, which is next asked at this time.
    Probe(Timestamp),
    Never,
}

impl Retry {
    pub fn time(self) -> Option<Timestamp> {
        match self {
            Self::At(time) | Self::Probe(time) => Some(time),
            Self::Never => None,
        }
    }
}

impl Setback {
    pub fn new(cause: Cause, failure: Failure, before: Option<&Self>, now: Timestamp) -> Self {
        let (tries, strikes) = before.map_or((0, 0), |before| (before.tries, before.strikes));
        let tries = tries.saturating_add(1);
        let strikes = strikes.saturating_add(matches!(failure.stage, Stage::Reload | Stage::Verify).into());
        let time = after(now, RETRY.delay(tries));
        let retry = match failure.stage {
            _ if cause.goes_back() => Retry::At(time),
            Stage::Render => Retry::Never,
            Stage::Reload if strikes > RELOAD_RETRIES => Retry::Never,
            Stage::Verify if strikes > VERIFY_RETRIES => Retry::Never,
            Stage::Verify => Retry::Probe(time),
            Stage::Write | Stage::Action | Stage::Check | Stage::Reload => Retry::At(time),
        };
        Self { cause, failure, tries, strikes, retry }
    }

    /// For a reapply that the process did not outlive, that many times in a row.
    pub fn relapse(cause: Cause, failure: Failure, times: u32, now: Timestamp) -> Self {
        let retry = if times > RELOAD_RETRIES { Retry::Never } else { Retry::At(after(now, RETRY.delay(times))) };
        Self { cause, failure, tries: times, strikes: times, retry }
    }
}
