//! One service's loop: gather the inputs, plan, execute, record, report.

use std::{pin::pin, sync::Arc, time::Duration};

use configurator_api::Labels;
use configurator_config::Service;
use configurator_core::{
    Attempt, Diff, Inputs, Next, State, Status, Step, drift::DriftReadings, execute, plan,
    restore_backups,
};
use configurator_util::{digest::Digest, time::Now};
use ring::rand::{SystemRandom, generate};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout_at},
};
use tracing::{info, warn};

use crate::{
    actions::ActionRunner,
    drift_checks::DriftChecks,
    execute::{Disk, Executor, read_existing_files, remove_leftovers},
    inputs::{cache::Cache, sources::Sources},
    journal::{Journal, JournalError},
    process,
    process::{Child, Part},
    reporting::{change_log, recorder::EventRecorder},
    shared::Shared,
};

/// How long the first plan waits for the first lists, before the journal stands in for them.
const MAX_WAIT_FOR_LISTS: Duration = Duration::from_secs(1);
/// A change that takes longer is reported as Waiting. A quicker one costs the API server one write, not two.
const SLOW_CHANGE: Duration = Duration::from_millis(250);
/// Timers are on the monotonic clock, and expiry is on the wall clock, which can jump.
const MAX_SLEEP: Duration = Duration::from_secs(30);
const SAVE_RETRY_DELAY: Duration = Duration::from_secs(2);

pub struct ServiceReconciler {
    shared: Arc<Shared>,
    cache: watch::Receiver<Cache>,
    inputs: Inputs,
    state: State,
    sources: Sources,
    executor: Executor,
    recorder: EventRecorder,
    drift_checks: DriftChecks,
    /// When to report that changes are under way, if they still are by then.
    report_progress_at: Option<Instant>,
    /// Whether the journal is behind the state.
    save_failed: bool,
}

impl ServiceReconciler {
    /// `None` if neither the config nor a journal knows the service.
    pub fn new(
        name: &str,
        shared: Arc<Shared>,
        cache: watch::Receiver<Cache>,
    ) -> Result<Option<Self>, JournalError> {
        let service = cache.borrow().services.get(name).cloned();
        let lasting_folder = service
            .as_ref()
            .and_then(|service| service.journal.as_deref());
        let (journal, stored) = Journal::open(&shared.state_dir, name, lasting_folder)?;
        let Some(state) = stored.or_else(|| new_state(service.as_ref()?, &shared)) else {
            return Ok(None);
        };
        shared.metrics.introduce(name);
        let runner = ActionRunner {
            spawner: shared.options.spawner.clone(),
            followed: no_process(),
            child: shared.options.child.clone(),
            trace: journal.trace(),
        };
        Ok(Some(Self {
            recorder: EventRecorder::new(Arc::clone(&shared), &state),
            executor: Executor::new(runner, journal, shared.state_dir.file("backups")),
            inputs: Inputs::new(Now::read()),
            sources: Sources::default(),
            drift_checks: DriftChecks::default(),
            report_progress_at: None,
            save_failed: false,
            shared,
            cache,
            state,
        }))
    }

    /// Ends, with the service's name, when the sidecar stops or a service that left the config is undone.
    pub async fn run(mut self) -> String {
        let name = self.state.service().name.clone();
        self.recover(&name);
        let lists_due = Instant::now() + MAX_WAIT_FOR_LISTS;
        loop {
            let cache = self.cache.borrow_and_update().clone();
            if cache.is_stopping {
                return name;
            }
            self.gather_inputs(&cache).await;
            let has_answers = cache.has_answers && self.sources.have_answered();
            if !has_answers && Instant::now() < lists_due {
                self.wait_for_input(Some(lists_due)).await;
                continue;
            }

            self.state.observe(&self.inputs);
            let (next, diff) = plan(&self.inputs, &self.state);
            match next {
                Next::Try(attempt) => self.try_change(*attempt, &diff, &cache).await,
                Next::WaitUntil(deadline) => {
                    if let Some(readings) = self.drift_checks.take_readings() {
                        self.record_drift_check(&readings, &diff, &cache);
                        continue;
                    }
                    self.become_idle(&diff, &cache);
                    let deadline = deadline
                        .into_iter()
                        .chain(self.start_drift_check(&diff))
                        .min();
                    if !cache.services.contains_key(&name) && self.state.is_clear() {
                        info!(
                            "the service has left the config, and all that it had in effect is undone"
                        );
                        self.executor.journal.remove();
                        return name;
                    }
                    // They hold old versions of the sources, which must not stay in memory meanwhile.
                    drop((diff, cache));
                    self.wait_for_input(self.wake_time(deadline)).await;
                }
            }
        }
    }

    /// Cleans up after a sidecar that was killed during a change, which may have been an edit of the config.
    fn recover(&mut self, name: &str) {
        restore_backups(&mut self.executor, &self.state);
        let applied = self.state.service();
        remove_leftovers(applied, &self.state);
        let configured = self.cache.borrow().services.get(name).cloned();
        if let Some(configured) = configured
            && configured != *applied
        {
            remove_leftovers(&configured, &self.state);
        }
    }

    async fn gather_inputs(&mut self, cache: &Cache) {
        let configured = cache.services.get(&self.state.service().name);
        let service = Arc::clone(configured.unwrap_or(self.state.service()));
        self.follow_process(&service).await;
        let options = &self.shared.options;
        self.sources.subscribe(
            [&service, self.state.service()],
            &options.namespace,
            &self.shared.watches,
        );

        let inputs = &mut self.inputs;
        inputs.pod = cache
            .pod
            .as_ref()
            .map(|own| (Arc::clone(&own.pod), own.mode.clone()));
        inputs.generics = match configured {
            Some(_) => cache
                .generics
                .as_ref()
                .map(|generics| generics.values().cloned().collect()),
            // A service that has left the config has no Generics, so all of them are undone.
            None => Some(Arc::default()),
        };
        self.sources.refresh(&mut inputs.sources);
        let process = match &*self.executor.runner.followed.borrow_and_update() {
            Some(found) if !found.is_stale() => Some(found.process.clone()),
            _ => None,
        };
        if process != inputs.process {
            self.drift_checks.cancel();
        }
        inputs.process = process;
        inputs.child_env = options.child.as_ref().and_then(Child::service_env);
        let other_services = cache
            .services
            .values()
            .filter(|other| other.name != service.name);
        inputs.foreign_paths = other_services
            .flat_map(|other| &other.files)
            .map(|file| file.path.clone())
            .collect();
        inputs.disk = self
            .executor
            .disk
            .survey(self.state.applied.paths(&service));
        inputs.edited_files = read_existing_files(self.state.applied.edited_paths(&service));
        inputs.owners.clear();
        if service.files.iter().any(|file| file.owner.is_some()) {
            inputs.owners = Disk::owners(self.state.applied.paths(&service));
        }
        inputs.now = Now::read();
        inputs.sync_timed_out = cache.sync_timed_out;
        inputs.service = service;
    }

    /// Follows the process that this version of the config names.
    async fn follow_process(&mut self, service: &Service) {
        let before = &self.inputs.service;
        if service.process == before.process && service.has_child() == before.has_child() {
            return;
        }
        let options = &self.shared.options;
        self.executor.runner.followed = match (&service.process, &options.child) {
            (Some(matcher), _) => {
                process::follow(matcher.clone(), self.shared.scanner.clone()).await
            }
            (None, Some(child)) if service.has_child() => child.followed(),
            (None, _) => no_process(),
        };
    }

    async fn try_change(&mut self, attempt: Attempt, diff: &Diff, cache: &Cache) {
        if !attempt.change.is_empty() {
            self.drift_checks.cancel();
        }
        let started = Instant::now();
        let report_at = *self.report_progress_at.get_or_insert(started + SLOW_CHANGE);

        let mut outcome = {
            let mut execution = pin!(execute(&mut self.executor, &attempt.change, &self.state));
            match timeout_at(report_at, &mut execution).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    self.report_progress_at = None;
                    let status = Status::new(&self.inputs, &self.state, diff);
                    self.recorder
                        .publish(status, &self.inputs, &self.state, cache);
                    execution.await
                }
            }
        };
        change_log::withhold_secrets(&attempt, &mut outcome, &self.inputs, &self.state);
        change_log::log(
            &attempt,
            &outcome,
            started.elapsed(),
            &self.state,
            &self.shared.metrics,
        );
        self.state.record(&attempt, &outcome, &self.inputs, diff);
        if attempt.change.edits_files()
            && outcome.refusal.is_none()
            && !outcome.failed_at(Step::Write)
        {
            self.shared.files_changed.send_replace(());
        }

        if !attempt.change.is_empty() {
            self.save();
            if !self.inputs.can_act() {
                // An app that starts as soon as we are ready must not seem older than its files,
                // or it would be reloaded for them.
                process::outlast(outcome.ended_ticks).await;
            }
        }
        // A change with nothing to run never waits, and other services must have their turn.
        tokio::task::yield_now().await;
    }

    fn become_idle(&mut self, diff: &Diff, cache: &Cache) {
        self.report_progress_at = None;
        self.save();
        let mut status = Status::new(&self.inputs, &self.state, diff);
        if self.inputs.service.has_child() && status.not_ready.is_empty() {
            self.start_child(diff, &mut status);
        }
        self.recorder
            .publish(status, &self.inputs, &self.state, cache);
        self.shared.became_idle.send_replace(());
    }

    /// Starts a drift check if one is due, or else tells when one will be.
    fn start_drift_check(&mut self, diff: &Diff) -> Option<std::time::Instant> {
        let due = self
            .state
            .schedule_drift_check(self.inputs.now.instant, fastrand::f64())?;
        if self.drift_checks.is_running() {
            return None;
        }
        if due > self.inputs.now.instant {
            return Some(due);
        }
        self.drift_checks.start(
            self.state.drift_check(&self.inputs, diff),
            &self.executor.runner,
        );
        None
    }

    fn record_drift_check(&mut self, readings: &DriftReadings, diff: &Diff, cache: &Cache) {
        for drift in self
            .state
            .record_drift_check(readings, &self.inputs, diff, fastrand::f64())
        {
            self.recorder.record_drift(&drift, &self.state, cache);
        }
    }

    fn start_child(&self, diff: &Diff, status: &mut Status) {
        let Some(child) = &self.shared.options.child else {
            return;
        };
        match diff.env() {
            Ok(env) => child.want(Part::Service, Some(env)),
            Err(_) if self.inputs.service.has_secret_source() => {
                status
                    .service
                    .note("the child cannot be started: its env cannot be rendered");
            }
            Err(error) => status
                .service
                .note(&format!("the child cannot be started: {error}")),
        }
    }

    fn save(&mut self) {
        let result = self.executor.journal.save(&self.state);
        if let Err(error) = &result
            && !self.save_failed
        {
            warn!("{error}");
        }
        self.save_failed = result.is_err();
    }

    fn wake_time(&self, deadline: Option<std::time::Instant>) -> Option<Instant> {
        let mut delays = Vec::new();
        if let Some(deadline) = deadline {
            delays.push(deadline.saturating_duration_since(self.inputs.now.instant));
        }
        if self.save_failed {
            delays.push(SAVE_RETRY_DELAY);
        }
        let delay: Duration = delays.into_iter().min()?;
        Some(Instant::now() + delay.min(MAX_SLEEP))
    }

    async fn wait_for_input(&mut self, deadline: Option<Instant>) {
        tokio::select! {
            Ok(()) = self.cache.changed() => {}
            Ok(()) = self.executor.runner.followed.changed() => {}
            () = self.sources.changed() => {}
            () = self.drift_checks.wait() => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
        }
    }
}

fn new_state(service: &Arc<Service>, shared: &Shared) -> Option<State> {
    let salt: [u8; 16] = generate(&SystemRandom::new()).ok()?.expose();
    let pod = shared.options.pod_with(Labels::new());
    Some(State::new(Arc::clone(service), pod, Digest::of(&salt)))
}

fn no_process() -> process::Followed {
    let (_, receiver) = watch::channel(None);
    receiver
}
