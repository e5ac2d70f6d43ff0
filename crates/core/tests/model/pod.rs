//! A pod: the real core, run as the sidecar runs it, on the model's cluster and app.

use std::{sync::Arc, time::Duration};

use configurator_config::Pod;
use configurator_core::{Change, Effects, Next, State, Status, execute, plan, restore_backups};
use configurator_util::digest::Digest;
use futures::FutureExt;

use crate::{
    app::{App, Values},
    cluster::Cluster,
};

/// More changes than this at one instant are a loop.
const MAX_CHANGES: usize = 500;

#[derive(Clone)]
pub struct ModelPod {
    pub cluster: Cluster,
    pub app: App,
    pub state: State,
}

impl ModelPod {
    pub fn new(cluster: Cluster) -> Self {
        Self {
            state: first_state(&cluster),
            app: App::new(),
            cluster,
        }
    }

    pub fn note(&mut self, event: impl Into<String>) {
        self.app.log.push(format!("== {}", event.into()));
    }

    pub fn wait(&mut self, seconds: u64) {
        self.app.ticks += 1 + seconds * 100;
        self.app.now.instant += Duration::from_secs(seconds);
        self.app.now.wall += Duration::from_secs(seconds);
    }

    pub fn restart_sidecar(&mut self) {
        self.note("the sidecar is killed");
        self.app.drop_transaction();
        self.app.files_read_at = None;
        self.state = self
            .app
            .journal
            .clone()
            .unwrap_or_else(|| first_state(&self.cluster));
        restore_backups(&mut self.app, &self.state);
    }

    /// Makes one change, or gives the status if none is due.
    pub fn step(&mut self) -> Option<Status> {
        let app = &mut self.app;
        app.ticks += 1;
        let mut inputs = self.cluster.inputs(app.now);
        inputs.process = app.process.as_ref().map(|(process, _)| process.clone());
        inputs.ticks = app.ticks;
        inputs.files_read_at = app.files_read_at;
        inputs.disk = app
            .files
            .iter()
            .map(|(path, file)| (path.clone(), file.digest()))
            .collect();
        inputs.edited_files = [app.own_config()].into();

        self.state.observe(&inputs);
        let (next, diff) = plan(&inputs, &self.state);
        let Next::Try(attempt) = next else {
            app.save(&self.state).unwrap();
            return Some(Status::new(&inputs, &self.state, &diff));
        };
        let items: Vec<_> = attempt
            .batch
            .items
            .iter()
            .map(|item| self.state.describe(item))
            .collect();
        app.log.push(format!(
            "-- {} of {items:?}, {:?}",
            kind(&attempt.change),
            attempt.batch.kind
        ));
        match execute(app, &attempt.change, &self.state).now_or_never() {
            Some(outcome) => {
                self.state.record(&attempt, &outcome, &inputs, &diff);
                if !attempt.change.is_empty() {
                    app.save(&self.state).unwrap();
                }
            }
            None => self.restart_sidecar(),
        }
        None
    }

    /// Makes changes until none is due. No time passes.
    pub fn run(&mut self) -> Status {
        match (0..MAX_CHANGES).find_map(|_| self.step()) {
            Some(status) => status,
            None => panic!("it never comes to rest: {:#?}", self.app.log),
        }
    }

    /// What the process works with, and what is on disk for the next one.
    pub fn values(&self) -> (Values, Values) {
        let (_, running) = self.app.process.clone().expect("there is no process");
        (running, self.app.on_disk())
    }
}

fn first_state(cluster: &Cluster) -> State {
    State::new(
        Arc::clone(&cluster.service),
        Pod::default(),
        Digest::default(),
    )
}

fn kind(change: &Change) -> &'static str {
    match change {
        Change::Apply(_) => "apply",
        Change::Retry(_) => "retry",
        Change::Undo(_) => "undo",
        Change::Stage(_) | Change::StageUndo(_) => "stage",
        Change::Trial(_) => "trial",
        Change::Probe(_) => "probe",
        Change::Invalid(_) => "invalid",
        Change::KnownBad => "known bad",
    }
}
