//! The loop of one rollout: decide, write, and wait for a change, a time or an answer.

use std::{cell::RefCell, rc::Rc, time::Duration};

use configurator_api::{
    ConfigRollout, Key,
    rollout::{OwnedGeneric, RolloutStatus},
    snapshot::Snapshot,
};
use configurator_cluster::{
    index::{DepartedPods, Index},
    k8s::{
        ApiBackoff, ApiKind, CallError,
        events::{Events, Severity, object_reference},
    },
};
use configurator_util::time::time_until;
use futures::{
    FutureExt,
    future::{Fuse, FusedFuture, LocalBoxFuture, join_all},
};
use jiff::Timestamp;
use kube::Client;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};
use tracing::{debug, info, warn};

use super::{
    api::RolloutApi,
    cache::Cache,
    decide::{Inputs, MAX_NAMES_PER_GENERIC, Plan, QueryRound, Readings, decide},
    events::event_for,
    metrics::Metrics,
    model::CheckedRollout,
    prometheus::Prometheus,
    request_events,
};

/// A decision looks at every pod of its rollout. One for each report of a large step would cost the square of that.
const MIN_DECISION_INTERVAL: Duration = Duration::from_millis(100);
/// The least time between two writes of a status that differ only in their counts.
const MIN_PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// Timers do not follow the wall clock, which may be set.
const MAX_SLEEP: Duration = Duration::from_secs(60);

/// What all workers use.
pub struct Shared {
    pub client: Client,
    pub index: Rc<RefCell<Index>>,
    pub departed_pods: RefCell<DepartedPods>,
    pub rollouts: RefCell<Snapshot<Box<CheckedRollout>>>,
    pub prometheus: Option<Prometheus>,
    pub events: Events,
    pub metrics: Metrics,
}

impl Shared {
    pub fn cache(&self) -> Cache<'_> {
        Cache {
            rollouts: self.rollouts.borrow(),
            index: self.index.borrow(),
        }
    }
}

pub struct Worker<'a> {
    shared: &'a Shared,
    key: Key,
    api: RolloutApi,
    /// A resourceVersion of the rollout that is known to be outdated. The watch is about to bring the next.
    outdated_version: Option<String>,
    next_progress_at: Instant,
    /// Beside the loop, so that a slow Prometheus never delays going back.
    running_queries: Fuse<LocalBoxFuture<'a, Readings>>,
    readings: Option<Readings>,
    refusal: Option<String>,
    backoff: ApiBackoff,
}

impl<'a> Worker<'a> {
    pub fn new(shared: &'a Shared, key: Key) -> Self {
        Self {
            shared,
            api: RolloutApi::new(&shared.client, &key.namespace),
            key,
            outdated_version: None,
            next_progress_at: Instant::now(),
            running_queries: Fuse::terminated(),
            readings: None,
            refusal: None,
            backoff: ApiBackoff::default(),
        }
    }

    /// Ends when the rollout and its Generics are gone. `changes` tells of each change that concerns it.
    pub async fn run(mut self, mut changes: watch::Receiver<()>) {
        while self.has_work() {
            changes.mark_unchanged();
            let (pause, wait) = match Box::pin(self.reconcile()).await {
                Ok(wait) => {
                    self.backoff.reset();
                    (MIN_DECISION_INTERVAL, wait)
                }
                // A watch is about to say what has changed.
                Err(error) if error.is_stale() => (MIN_DECISION_INTERVAL, MIN_PROGRESS_INTERVAL),
                Err(error) => (self.back_off(&error), Duration::ZERO),
            };
            let earliest = Instant::now() + pause;
            let next_turn = async {
                let _ = timeout(wait, changes.changed()).await;
                sleep_until(earliest).await;
            };
            // In a busy namespace a change is always there at once, so the queries must get on in the pause too.
            tokio::select! {
                () = next_turn => {}
                readings = &mut self.running_queries => {
                    self.readings = Some(readings);
                    sleep_until(earliest).await;
                }
            }
        }
    }

    fn has_work(&self) -> bool {
        let cache = self.shared.cache();
        cache.rollout(&self.key).is_some() || !cache.orphans(&self.key).is_empty()
    }

    /// Keeps to the order that `decide` asks for. Gives the time until the next decision, if nothing changes.
    async fn reconcile(&mut self) -> Result<Duration, CallError> {
        if self.shared.cache().stale_reason().is_some() {
            return Ok(MAX_SLEEP);
        }
        let orphans = self.shared.cache().orphans(&self.key);
        for orphan in &orphans {
            self.api.delete_orphan(orphan).await?;
        }

        let Some((mut rollout, mut plan)) = self.decide(None) else {
            return Ok(MAX_SLEEP);
        };
        if !plan.only_reports_progress(&rollout.status) {
            let generics = self.api.list_generics().await?;
            match self.decide(Some(&generics)) {
                Some(confirmed) => (rollout, plan) = confirmed,
                None => return Ok(MAX_SLEEP),
            }
        }
        if let Some(round) = plan.queries.take() {
            self.ask(round);
        }

        let wait = plan.wake_at.map_or(MAX_SLEEP, time_until).min(MAX_SLEEP);
        if plan.only_reports_progress(&rollout.status) {
            if plan.status == rollout.status {
                return Ok(wait);
            }
            if self.next_progress_at > Instant::now() {
                return Ok(wait.min(self.next_progress_at - Instant::now()));
            }
        }
        self.write_status(&rollout, &plan.status).await?;
        self.write_generics(&plan).await?;
        Ok(wait)
    }

    /// `None` if the cache is known to be behind. `generics` stand in for those of the cache.
    fn decide(&self, generics: Option<&[OwnedGeneric]>) -> Option<(CheckedRollout, Plan)> {
        let cache = self.shared.cache();
        let rollout = cache.rollout(&self.key)?;
        self.shared.metrics.show(&self.key, &rollout.status);
        let is_outdated = self.outdated_version.as_ref() == Some(&rollout.resource_version);
        if is_outdated || cache.stale_reason().is_some() {
            return None;
        }
        let namespace = &self.key.namespace;
        let generics = match generics {
            Some(generics) => generics.iter().collect(),
            None => cache.generics(namespace),
        };
        let plan = decide(Inputs {
            rollout,
            rollouts: &cache.rollouts(namespace),
            generics: &generics,
            pods: &cache.pods(rollout),
            departed_pods: &self.shared.departed_pods.borrow(),
            readings: self.readings.as_ref(),
            refusal: self.refusal.as_deref(),
            has_prometheus: self.shared.prometheus.is_some(),
            names_per_generic: MAX_NAMES_PER_GENERIC,
            now: Timestamp::now(),
        });
        Some((rollout.clone(), plan))
    }

    async fn write_status(
        &mut self,
        rollout: &CheckedRollout,
        status: &RolloutStatus,
    ) -> Result<(), CallError> {
        let old_version = &rollout.resource_version;
        let new_version = self
            .api
            .write_status(&self.key.name, old_version, status)
            .await?;
        debug!("wrote the status of the ConfigRollout {}", self.key);
        self.outdated_version = Some(old_version.clone()).filter(|old| *old != new_version);
        self.next_progress_at = Instant::now() + MIN_PROGRESS_INTERVAL;
        self.announce(rollout, status);
        Ok(())
    }

    async fn write_generics(&mut self, plan: &Plan) -> Result<(), CallError> {
        for write in &plan.writes {
            let written = self.api.write(write).await;
            // RBAC, a policy or a quota will refuse it again, until someone acts.
            if let Err(error) = &written
                && error.has_status(&[400, 403, 413, 422])
            {
                self.refusal = Some(error.to_string());
            }
            written?;
        }
        self.refusal = None;
        Ok(())
    }

    fn announce(&self, rollout: &CheckedRollout, status: &RolloutStatus) {
        if let Some(failure) = &status.failure
            && rollout.status.failure != status.failure
        {
            self.shared.metrics.count_failure(&failure.reason);
        }
        request_events::announce(&self.shared.events, rollout, status);
        let Some((severity, reason)) = event_for(&rollout.status, status) else {
            return;
        };
        let message = &status.message;
        match severity {
            Severity::Normal => info!("ConfigRollout {}: {message}", self.key),
            Severity::Warning => warn!("ConfigRollout {}: {message}", self.key),
        }
        let about = object_reference(
            ApiKind::of::<ConfigRollout>(),
            self.key.clone(),
            &rollout.uid,
        );
        self.shared.events.record(about, severity, reason, message);
    }

    /// Starts a round, unless one is running.
    fn ask(&mut self, round: QueryRound) {
        let Shared {
            prometheus: Some(prometheus),
            metrics,
            ..
        } = self.shared
        else {
            return;
        };
        if !self.running_queries.is_terminated() {
            return;
        }
        let run_round = async move {
            let answers = join_all(round.texts.iter().map(async |text| {
                let answer = prometheus.query(text).await;
                metrics.count_query(answer.is_ok());
                answer
            }));
            let answers = answers.await;
            Readings { round, answers }
        };
        self.running_queries = run_round.boxed_local().fuse();
    }

    fn back_off(&mut self, error: &CallError) -> Duration {
        self.shared.metrics.api_errors.inc();
        let delay = self.backoff.next_delay(error.retry_after());
        // A missing RBAC rule fails every try, so log ever more rarely.
        if self.backoff.failures().is_power_of_two() {
            warn!("ConfigRollout {}: {error}", self.key);
        }
        delay
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.shared.metrics.forget(&self.key);
    }
}
