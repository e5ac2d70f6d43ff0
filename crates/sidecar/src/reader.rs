//! Runs a service's readings while its loop is idle, and publishes them without waking the loop.

use std::{cell::LazyCell, sync::Arc, time::Instant};

use configurator_api::reading::ReadingRequest;
use configurator_config::SettingList;
use configurator_core::{
    Change, Diff, Inputs, Outcome, State,
    readings::{Findings, ReadingStatus, ReadingTracker, Snapshot},
};
use configurator_util::time::Now;
use tokio::{sync::broadcast, task::JoinSet, time::sleep_until};
use tracing::{Instrument, info, warn};

use crate::{
    actions::ActionRunner,
    execute::ExistingFiles,
    secrets::{LazySecrets, Secrets},
    shared::Shared,
};

pub struct Reader {
    shared: Arc<Shared>,
    service: String,
    tracker: ReadingTracker,
    requests: broadcast::Receiver<Arc<ReadingRequest>>,
    /// Holds at most one survey. Dropping it cancels that.
    running: JoinSet<Findings>,
    /// The ids of the requests that the running survey answers.
    running_for: Vec<String>,
    /// Until the loop has first been idle, there is nothing to read by.
    has_snapshot: bool,
    is_failing: bool,
}

impl Reader {
    pub fn new(shared: Arc<Shared>, service: &str) -> Self {
        Self {
            requests: shared.reading_requests.subscribe(),
            shared,
            service: service.to_owned(),
            tracker: ReadingTracker::default(),
            running: JoinSet::new(),
            running_for: Vec::new(),
            has_snapshot: false,
            is_failing: false,
        }
    }

    pub fn observe(&mut self, inputs: &Inputs, state: &State, diff: &Diff, secrets: &LazySecrets) {
        let redact = |text: &str| secrets.get(inputs, state).hide_in_output(text);
        let snapshot = Snapshot::new(inputs, state, diff, &redact);
        self.has_snapshot = true;
        if self.tracker.observe(snapshot, inputs.now, &redact) {
            self.cancel();
        }
    }

    /// What was due stays due.
    pub fn cancel(&mut self) {
        self.running = JoinSet::new();
        self.running_for.clear();
    }

    pub fn record_change(&mut self, change: &Change, outcome: &Outcome) {
        self.tracker.record_change(change, outcome);
    }

    pub fn record_drift(&mut self) {
        self.tracker.outdate();
    }

    pub fn status(&self) -> ReadingStatus {
        self.tracker.status()
    }

    pub fn settings(&self) -> Option<&Arc<SettingList>> {
        self.tracker.settings()
    }

    /// Reads whatever becomes due. It ends when a reading has news for the loop, and may be dropped and called again
    /// at any time.
    pub async fn serve(&mut self, runner: ActionRunner, files: &ExistingFiles, state: &mut State) {
        if !self.has_snapshot {
            return std::future::pending().await;
        }
        loop {
            let now = Instant::now();
            if self.tracker.forget_old_answers(now) {
                self.publish();
            }
            self.start_survey(&runner, files, now);
            let deadline = self.tracker.next_deadline(now);
            tokio::select! {
                request = self.requests.recv() => {
                    // An error means that a flood of requests has pushed the oldest out.
                    if let Ok(request) = request {
                        self.on_request(&request, files, state);
                    }
                }
                Some(Ok(findings)) = self.running.join_next() => {
                    let has_news = state.record_answers(&findings.answers, !self.running_for.is_empty());
                    let has_new_list = self.on_findings(findings, state);
                    if has_news || has_new_list {
                        return;
                    }
                }
                () = sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {}
            }
        }
    }

    fn start_survey(&mut self, runner: &ActionRunner, files: &ExistingFiles, now: Instant) {
        if self.running.is_empty()
            && let Some(survey) = self.tracker.next_survey(now)
        {
            self.running_for.clone_from(&survey.requests);
            let runner = runner.for_reading();
            let files = files.clone();
            self.running
                .spawn_local(async move { runner.survey(survey, &files).await }.in_current_span());
        }
    }

    fn on_request(&mut self, request: &ReadingRequest, files: &ExistingFiles, state: &State) {
        if !self.tracker.add_request(request) {
            return;
        }
        let secrets = LazyCell::new(|| Secrets::gather(&Inputs::new(Now::read()), state));
        let redact = |text: &str| secrets.hide_in_output(text);
        self.tracker
            .add_file_edits(request, |path| files.read(path), &redact);
        // An operator does not wait for a survey that nobody asked for.
        if self.running_for.is_empty() {
            self.cancel();
        }
    }

    /// Tells whether the program has other settings than was known.
    fn on_findings(&mut self, findings: Findings, state: &State) -> bool {
        let now = Now::read();
        // The actions ran with what is applied, so no newer input matters.
        let secrets = LazyCell::new(|| Secrets::gather(&Inputs::new(now), state));
        let requests = std::mem::take(&mut self.running_for);
        let redact = |text: &str| secrets.hide_in_output(text);
        let list = findings.list;
        let has_new_list = list.is_some_and(|list| self.tracker.record_list(list, now, &redact));
        self.tracker
            .record_survey(requests, findings.answers, now, &redact);
        // Otherwise the loop publishes the readings together with the new catalog.
        if !has_new_list {
            self.publish();
        }
        has_new_list
    }

    fn publish(&mut self) {
        let status = self.status();
        match (status.failure(), self.is_failing) {
            (Some(failure), false) => warn!("{failure}"),
            (None, true) => info!("its values can be read again"),
            _ => {}
        }
        self.is_failing = status.failure().is_some();
        self.shared
            .status
            .send_if_modified(|store| store.update_readings(&self.service, status));
    }
}
