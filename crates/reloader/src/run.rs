//! The reloader's loop: updates the cache, decides for the workloads that are due, and makes the calls.

use std::{convert::Infallible, sync::Arc, time::Duration};

use configurator_cluster::k8s::{CallError, FaultSlot, Objects};
use configurator_util::time::time_until;
use futures::{
    FutureExt, StreamExt,
    future::LocalBoxFuture,
    stream::{FuturesUnordered, SelectAll},
};
use jiff::Timestamp;
use kube::Client;
use tokio::time::{Instant, interval, sleep_until};
use tracing::{debug, info, warn};

use crate::{
    act::{ActError, WorkloadWrite, act},
    cache::{CacheEvents, ReloaderCache, Unresolved, start_watches},
    decide::{Decision, DecisionInputs, WorkloadAction, decide},
    kind::{SourceId, WorkloadId},
    metrics::{ErrorType, SkipReason},
    model::{SourceDigests, Workload},
    notify::Notifier,
    options::ReloaderOptions,
};

/// Enough that a few slow calls hold up nothing, and few enough to spare the API server.
const MAX_CALLS: usize = 16;
/// After this many decisions the loop looks at its watches and calls again.
const MAX_DECISIONS_PER_TURN: usize = 64;
/// A time that is further off is looked at again after this long, in case the clock is set meanwhile.
const MAX_SLEEP: Duration = Duration::from_secs(60);
const CLEANUP_INTERVAL: Duration = Duration::from_secs(60);

pub async fn run(
    client: &Client,
    options: &Arc<ReloaderOptions>,
    notifier: &Notifier,
) -> Infallible {
    let mut reloader = Reloader {
        client,
        options,
        notifier,
        cache: ReloaderCache::default(),
        calls: FuturesUnordered::new(),
    };
    let starting = FaultSlot::default();
    starting.set("waiting for the first lists");
    let mut events = reloader.fill_cache(start_watches(client, options)).await;
    starting.clear();
    info!("following {} workloads", reloader.cache.workloads.len());

    let mut cleanup = interval(CLEANUP_INTERVAL);
    loop {
        let next_turn = reloader.reconcile_due_workloads();
        tokio::select! {
            Some(event) = events.next() => reloader.cache.apply(event, &notifier.metrics),
            Some(call) = reloader.calls.next() => reloader.finish_call(call),
            () = sleep_until(next_turn) => {}
            _ = cleanup.tick() => reloader.cache.drop_unused_digests(),
        }
    }
}

struct Reloader<'a> {
    client: &'a Client,
    options: &'a ReloaderOptions,
    notifier: &'a Notifier,
    cache: ReloaderCache,
    calls: FuturesUnordered<LocalBoxFuture<'a, FinishedCall>>,
}

enum FinishedCall {
    Fetch(SourceId, Result<SourceDigests, CallError>),
    Action(FinishedAction),
}

struct FinishedAction {
    /// The version that the action was decided for.
    workload: Arc<Workload>,
    action: Box<WorkloadAction>,
    elapsed: Duration,
    result: Result<WorkloadWrite, ActError>,
}

impl Reloader<'_> {
    /// Waits for the first event of each watch, and merges the watches into one stream. Deciding any sooner would
    /// roll a workload twice if a ConfigMap and a Secret both changed while the reloader was down.
    async fn fill_cache(&mut self, watches: Vec<CacheEvents>) -> SelectAll<CacheEvents> {
        let mut starting: FuturesUnordered<_> =
            watches.into_iter().map(StreamExt::into_future).collect();
        let mut started = SelectAll::new();
        while !starting.is_empty() {
            let event = tokio::select! {
                Some((first_event, watch)) = starting.next() => {
                    started.push(watch);
                    first_event
                }
                Some(later_event) = started.next() => Some(later_event),
            };
            if let Some(event) = event {
                self.cache.apply(event, &self.notifier.metrics);
            }
        }
        started
    }

    /// Returns when to do so again, if nothing happens before.
    fn reconcile_due_workloads(&mut self) -> Instant {
        let mut free_slots = self.free_slots();
        let due = self.due_workloads(free_slots > 0);
        for id in &due {
            if self.calls.len() >= MAX_CALLS {
                return Instant::now() + MAX_SLEEP;
            }
            self.reconcile(id, &mut free_slots);
        }
        if due.len() == MAX_DECISIONS_PER_TURN {
            return Instant::now();
        }
        self.next_due_time()
    }

    /// How many more rollouts `--max-concurrent` allows.
    fn free_slots(&self) -> usize {
        match self.options.max_concurrent {
            Some(max) => max.get().saturating_sub(self.slot_expiries().count()),
            None => usize::MAX,
        }
    }

    fn slot_expiries(&self) -> impl Iterator<Item = Timestamp> {
        let now = Timestamp::now();
        let entries = self.cache.workloads.values();
        entries.filter_map(move |entry| entry.slot_expiry(now))
    }

    /// The workloads to decide about in this turn, the one that has waited longest first.
    fn due_workloads(&self, has_free_slot: bool) -> Vec<WorkloadId> {
        let now = Instant::now();
        let mut due = Vec::new();
        for (id, entry) in &self.cache.workloads {
            match (entry.waiting_since, entry.due) {
                (Some(since), _) if has_free_slot => due.push((since, id)),
                (_, Some(time)) if time <= now => due.push((time, id)),
                _ => {}
            }
        }
        due.sort_unstable();
        due.truncate(MAX_DECISIONS_PER_TURN);
        due.into_iter().map(|(_, id)| id.clone()).collect()
    }

    fn next_due_time(&self) -> Instant {
        let slot_expiry = self.slot_expiries().min().map(to_instant);
        let due_times = self.cache.workloads.values().filter_map(|entry| entry.due);
        let earliest = due_times.chain(slot_expiry).min();
        earliest.unwrap_or_else(|| Instant::now() + MAX_SLEEP)
    }

    /// Decides about one workload, and starts the call that this needs.
    fn reconcile(&mut self, id: &WorkloadId, free_slots: &mut usize) {
        let is_selected = self.options.scope.namespace_selector.selects_all()
            || self.cache.is_selected(&id.key.namespace);
        let Some(entry) = self.cache.workloads.get_mut(id) else {
            return;
        };
        let waiting_since = entry.waiting_since;
        entry.unschedule();
        if !is_selected {
            return;
        }
        let workload = Arc::clone(&entry.workload);
        for problem in entry.take_new_problems() {
            self.notifier.bad_annotation(&workload, &problem);
        }

        // The end of a fetch wakes the workload again.
        let resolved = match self.cache.sources.resolve(&workload, Instant::now()) {
            Ok(resolved) => resolved,
            Err(Unresolved::Fetching) => return,
            Err(Unresolved::NeedsFetch {
                source,
                resource_version,
            }) => {
                self.start_fetch(source, resource_version);
                return;
            }
        };

        let now = Timestamp::now();
        let holds_slot = entry.slot_expiry(now).is_some();
        let inputs = DecisionInputs {
            workload: &workload,
            sources: &resolved.sources,
            options: self.options,
            has_slot: holds_slot || *free_slots > 0,
            now,
        };
        let earlier_hold = entry.history.hold.take();
        let decision = decide(&inputs, &mut entry.history);
        if let Some(hold) = &entry.history.hold
            && !earlier_hold.is_some_and(|earlier| hold.repeats(&earlier))
        {
            self.notifier.held(&workload, hold);
        }
        match decision {
            Decision::Wait(until) => {
                let wake_times = [until.map(to_instant), resolved.retry_at];
                entry.due = wake_times.into_iter().flatten().min();
            }
            Decision::WaitForSlot => {
                if waiting_since.is_none() {
                    info!("{id}: waiting for another rollout to end");
                }
                entry.waiting_since = Some(waiting_since.unwrap_or_else(Instant::now));
            }
            Decision::Act(action) => {
                let starts_rollout = action.kind.starts_rollout(&workload);
                if starts_rollout && !holds_slot {
                    *free_slots -= 1;
                }
                entry.action_started(starts_rollout);
                self.start_action(workload, action);
            }
        }
    }

    fn start_fetch(&mut self, source: SourceId, resource_version: String) {
        self.cache
            .sources
            .fetch_started(source.clone(), resource_version);
        let source_type = source.source_type;
        let namespace = Some(source.key.namespace.as_str());
        let sources: Objects = Objects::new(self.client, source_type.api(), namespace);
        let call = async move {
            let parse = |json: &str| SourceDigests::parse(source_type, json);
            let result = sources.get_with(&source.key.name, parse).await;
            FinishedCall::Fetch(source, result)
        };
        self.calls.push(call.boxed_local());
    }

    fn start_action(&self, workload: Arc<Workload>, action: Box<WorkloadAction>) {
        let &Self {
            client, options, ..
        } = self;
        let call = async move {
            let start = Instant::now();
            let result = act(client, options, &workload, &action).await;
            FinishedCall::Action(FinishedAction {
                workload,
                action,
                elapsed: start.elapsed(),
                result,
            })
        };
        self.calls.push(call.boxed_local());
    }

    fn finish_call(&mut self, call: FinishedCall) {
        match call {
            FinishedCall::Fetch(source, result) => self.finish_fetch(&source, result),
            FinishedCall::Action(finished) => self.finish_action(finished),
        }
    }

    fn finish_fetch(&mut self, source: &SourceId, result: Result<SourceDigests, CallError>) {
        let metrics = &self.notifier.metrics;
        match result {
            Ok(digests) => {
                debug!("read {source}");
                let is_unchanged = self.cache.sources.fetch_succeeded(source, digests);
                if is_unchanged {
                    metrics.count_skip(SkipReason::NoDataChange);
                }
            }
            Err(error) => {
                let failures = self.cache.sources.fetch_failed(source);
                if failures == 1 && !error.is_stale() {
                    warn!("{error}");
                } else {
                    debug!("{error}");
                }
                if !error.is_stale() {
                    metrics.count_error(ErrorType::Source);
                    metrics.count_retry();
                }
            }
        }
        self.cache.wake_followers(source);
    }

    fn finish_action(&mut self, finished: FinishedAction) {
        let FinishedAction {
            workload,
            action,
            elapsed,
            result,
        } = finished;
        match &result {
            Ok(_) => self.notifier.action_succeeded(&workload, &action, elapsed),
            Err(error) => self
                .notifier
                .action_failed(&workload.id, &action, error, elapsed),
        }
        if let Ok(WorkloadWrite::Forbidden) = result {
            self.notifier.record_forbidden(&workload.id);
        }
        self.cache.polled.refresh(&workload);
        let Some(entry) = self.cache.entry_of(&workload) else {
            return;
        };
        match result {
            Ok(write) => {
                let overwritten = (write == WorkloadWrite::Changed).then_some(&*workload);
                entry.action_succeeded(overwritten, action.next_history);
            }
            Err(error) if error.is_conflict() => entry.action_conflicted(&workload),
            Err(error) => {
                let is_new_error = entry.action_failed(error.to_string());
                if is_new_error {
                    self.notifier.warn(&workload, &error.to_string());
                }
            }
        }
    }
}

/// When the wall clock should show `time`, but at most [`MAX_SLEEP`] from now.
fn to_instant(time: Timestamp) -> Instant {
    Instant::now() + time_until(time).min(MAX_SLEEP)
}
