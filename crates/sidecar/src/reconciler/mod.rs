//! One service's loop: gather the inputs, plan, execute, record, report.

mod change;
mod gather;
mod idle;

use std::{io, sync::Arc, time::Duration};

use anyhow::Result;
use configurator_api::Labels;
use configurator_config::Service;
use configurator_core::{Diff, EditCache, FolderCache, Inputs, Next, State, plan, restore_backups};
use configurator_util::digest::Digest;
use ring::rand::{SystemRandom, generate};
use tokio::{
    sync::{oneshot, watch},
    time::{Instant, sleep, sleep_until},
};
use tracing::{Instrument, info, warn};

use crate::{
    actions::ActionRunner,
    attached,
    copies::ServiceCopies,
    drift_checks::DriftChecks,
    execute::{Executor, FileLock, remove_leftovers},
    inputs::{cache::Cache, sources::Sources},
    journal::{Journal, LostJournal, existing_copy},
    local::OpenWatcher,
    process,
    reader::Reader,
    reporting::recorder::EventRecorder,
    secrets,
    secrets::LazySecrets,
    shared::Shared,
    threads,
    volumes::AppFiles,
};

/// How long the first plan waits for the first lists, before the journal stands in for them.
const MAX_WAIT_FOR_LISTS: Duration = Duration::from_secs(1);
/// Timers are on the monotonic clock, and expiry is on the wall clock, which can jump.
const MAX_SLEEP: Duration = Duration::from_secs(30);
const SAVE_RETRY_DELAY: Duration = Duration::from_secs(2);
/// How long a change that is under way may go on after the signal to stop.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);

/// Runs the service's loop on a thread of its own, which logs in `span`. It ends when the sidecar stops, or when a service
/// that left the config is undone.
pub fn spawn(
    name: String,
    span: tracing::Span,
    shared: Arc<Shared>,
    cache: watch::Receiver<Cache>,
) -> io::Result<oneshot::Receiver<Result<()>>> {
    let run = async move || {
        if let Some(mut reconciler) = ServiceReconciler::new(&name, shared, cache.clone())? {
            tokio::select! {
                () = reconciler.run(&name) => {}
                () = grace_is_over(cache) => {}
            }
        }
        Ok(())
    };
    threads::spawn_service(|| run().instrument(span))
}

async fn grace_is_over(mut cache: watch::Receiver<Cache>) {
    // Without a sender, the program is ending as well.
    let _ = cache.wait_for(|cache| cache.is_stopping).await;
    sleep(SHUTDOWN_GRACE).await;
    warn!("stopping in the middle of a change; the next start finishes it");
}

struct ServiceReconciler {
    shared: Arc<Shared>,
    cache: watch::Receiver<Cache>,
    /// The version of the config whose process is followed.
    followed_for: Arc<Service>,
    state: State,
    sources: Sources,
    copies: ServiceCopies,
    edit_cache: EditCache,
    folder_cache: FolderCache,
    executor: Executor,
    lost_journal: LostJournal,
    app_files: AppFiles,
    recorder: EventRecorder,
    drift_checks: DriftChecks,
    /// For an agent that cannot see the app's process: whether its last drift check found the app down.
    is_app_silent: bool,
    reader: Reader,
    opens: OpenWatcher,
    /// When to report that changes are under way, if they still are by then.
    report_progress_at: Option<Instant>,
    last_save: Save,
}

/// How a write of the journal has ended. Unless it is `Done`, it is tried again.
enum Save {
    Done,
    /// The journal could not be replaced, but none is left that would mislead the next sidecar.
    Failed,
    /// Such a journal is left.
    Outdated(anyhow::Error),
}

/// What one round of the loop knows.
struct Round {
    cache: Cache,
    inputs: Inputs,
    diff: Diff,
    secrets: LazySecrets,
}

impl ServiceReconciler {
    /// `None` if neither the config nor a journal knows the service.
    fn new(name: &str, shared: Arc<Shared>, cache: watch::Receiver<Cache>) -> Result<Option<Self>> {
        let service = cache.borrow().services.get(name).cloned();
        let lasting_path = service
            .as_ref()
            .and_then(|service| existing_copy(name, service.journal.as_deref()));
        let (journal, stored) = Journal::open(&shared.state_dir, name, lasting_path)?;
        let reported = shared
            .options
            .client()
            .map(|_| shared.reported_values.clone());
        let lost_journal = LostJournal::new(reported, stored.is_some());
        let Some(state) = stored.or_else(|| new_state(service.as_ref()?, &shared)) else {
            shared.options.record_standing(name, None);
            return Ok(None);
        };
        shared.metrics.init_counters(name);
        let runner = ActionRunner {
            spawner: shared.options.spawner.clone(),
            followed: no_process(),
            child: shared.options.child.clone(),
            trace: journal.trace(),
        };
        Ok(Some(Self {
            recorder: EventRecorder::new(Arc::clone(&shared), &state),
            executor: Executor::new(runner, journal, &shared.state_dir),
            lost_journal,
            app_files: AppFiles::default(),
            followed_for: Arc::default(),
            sources: Sources::default(),
            copies: ServiceCopies::new(Arc::clone(&shared.copies)),
            edit_cache: EditCache::default(),
            folder_cache: FolderCache::default(),
            drift_checks: DriftChecks::default(),
            is_app_silent: false,
            reader: Reader::new(Arc::clone(&shared), name),
            opens: OpenWatcher::default(),
            report_progress_at: None,
            last_save: Save::Done,
            shared,
            cache,
            state,
        }))
    }

    async fn run(&mut self, name: &str) {
        self.recover(name).await;
        let lists_due = Instant::now() + MAX_WAIT_FOR_LISTS;
        loop {
            let cache = self.cache.borrow_and_update().clone();
            if cache.is_stopping {
                return;
            }
            let configured = cache.services.get(name);
            let service = Arc::clone(configured.unwrap_or(self.state.service()));
            self.follow_process(&service).await;
            self.sources.subscribe(
                [&service, self.state.service()],
                &self.shared.options.namespace,
                &self.shared.watches,
            );
            let copy_lock = self.copies.lock(&service, &self.state).await;
            let lock = self.lock_edited_files(&service).await;
            if (copy_lock.has_waited || lock.has_waited)
                && self.cache.has_changed().unwrap_or(false)
            {
                continue;
            }
            // Asked before the sources are read, since an answer can arrive in between.
            let has_answers = cache.has_answers && self.sources.have_answered();
            let mut inputs = self.gather_inputs(service, &cache, &copy_lock);
            inputs.records = self.executor.records.read(&inputs);
            if !has_answers && Instant::now() < lists_due {
                drop((lock, copy_lock));
                self.wait_for_input(Some(lists_due)).await;
                continue;
            }

            self.lost_journal.hold_back_generics(&mut inputs).await;
            let (next, round) = self.plan_round(cache, inputs);
            let deadline = match next {
                Next::Try(attempt) => {
                    self.try_change(*attempt, &round).await;
                    continue;
                }
                Next::WaitUntil(deadline) => deadline,
            };
            if let Some(readings) = self.drift_checks.take_readings() {
                self.record_drift_check(readings, &round);
                continue;
            }

            self.become_idle(&round);
            if !round.cache.services.contains_key(name) && self.state.is_clear() {
                return self.leave(name);
            }
            let next_drift_check = self.start_drift_check(&round);
            let wake_time = self.wake_time([deadline, next_drift_check], &round);
            // The round holds old versions of the sources, which must not stay in memory meanwhile.
            drop((round, lock, copy_lock));
            self.wait_for_input(wake_time).await;
        }
    }

    /// Takes the inputs into the state, and asks the core what to do next.
    fn plan_round(&mut self, cache: Cache, mut inputs: Inputs) -> (Next, Round) {
        self.drift_checks.set_process(inputs.process.as_ref());
        secrets::share_sources(&inputs);
        let reported = self.lost_journal.reported_settings(&inputs.service.name);
        self.state
            .add_offered(&mut inputs, self.reader.settings(), &reported);
        self.state.observe(&inputs);
        self.lost_journal.recover(&mut self.state, &inputs);
        self.executor.records.begin(&self.state);
        let (next, diff) = plan(&inputs, &self.state);
        let round = Round {
            cache,
            inputs,
            diff,
            secrets: LazySecrets::default(),
        };
        (next, round)
    }

    fn leave(&self, name: &str) {
        info!("the service has left the config, and all that it had in effect is undone");
        self.executor.journal.remove();
        self.shared.options.record_standing(name, None);
    }

    /// Cleans up after a sidecar that was killed during a change, which may have been an edit of the config.
    async fn recover(&mut self, name: &str) {
        let configured = self.cache.borrow().services.get(name).cloned();
        let applied = self.state.service();
        let configured = configured.as_ref().unwrap_or(applied);
        let _lock = self.lock_edited_files(configured).await;
        if !self.state.applied.files_with_backups().is_empty() {
            self.app_files.survey(applied, &Default::default());
            self.executor.swaps.mounted = self.app_files.mounted();
        }
        for path in self.state.applied.edited_paths(configured) {
            if let Err(failure) = self.executor.swaps.mend(path) {
                warn!("{failure}");
            }
        }
        restore_backups(&mut self.executor, &self.state);
        remove_leftovers(applied, &self.state);
        if configured != applied {
            remove_leftovers(configured, &self.state);
        }
    }

    async fn lock_edited_files(&self, service: &Service) -> FileLock {
        let paths = self.state.applied.edited_paths(service);
        self.shared.edited_files.lock(paths).await
    }

    fn save(&mut self) {
        let journal = &mut self.executor.journal;
        let Err(error) = journal.save(&self.state) else {
            self.last_save = Save::Done;
            return;
        };
        if let Save::Done = self.last_save {
            warn!("{error}");
        }
        self.last_save = match journal.save_by_any_means(&self.state) {
            Ok(()) => Save::Failed,
            Err(error) => Save::Outdated(error),
        };
    }

    /// When an idle service must look again. `planned` are the times that the core has asked for.
    fn wake_time(
        &self,
        planned: [Option<std::time::Instant>; 2],
        round: &Round,
    ) -> Option<Instant> {
        let round_time = round.inputs.now.instant;
        let mut deadlines = Vec::from_iter(planned.into_iter().flatten());
        deadlines.extend(self.executor.records.next_look(round_time));
        deadlines.extend(attached::next_look(&self.state, round_time));
        let now = Instant::now().into_std();
        if !matches!(self.last_save, Save::Done) {
            deadlines.push(now + SAVE_RETRY_DELAY);
        }
        let earliest = deadlines.into_iter().min()?;
        Some(earliest.min(now + MAX_SLEEP).into())
    }

    async fn wait_for_input(&mut self, deadline: Option<Instant>) {
        let runner = self.executor.runner.for_reading();
        let service = Arc::clone(self.state.service());
        tokio::select! {
            // A change comes before any reading.
            biased;
            Ok(()) = self.cache.changed() => {}
            Ok(()) = self.executor.runner.followed.changed() => {}
            () = self.sources.changed() => {}
            () = self.copies.changed(&service) => {}
            () = self.lost_journal.report_arrived() => {}
            () = self.drift_checks.wait() => {}
            () = self.opens.opened() => {}
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            () = self.reader.serve(runner, &self.executor.existing_files, &mut self.state) => {}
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
