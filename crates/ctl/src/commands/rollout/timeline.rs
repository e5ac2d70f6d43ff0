//! Shows a rollout as it moves: a line for each turn that it takes, and on a terminal a countdown below them.

use std::{io, time::Duration};

use configurator_api::rollout::{Reason, RolloutStatus, StoredRollout};
use configurator_util::time::after;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    ending::{ENABLE_ROLLOUTS, way_back_without_controller},
    show,
    standing::Standing,
};
use crate::{
    clock,
    cluster::ClusterOptions,
    output::{
        format,
        status_line::StatusLine,
        style::{Cell, Screen},
    },
};

/// A controller that runs answers well within this, and then nobody needs to read about it.
const HIDE_UNSEEN_FOR: Duration = Duration::from_secs(3);
/// That of `AwaitingApproval`.
const REASON_WIDTH: usize = 16;

/// What must change for another line. The message does not, since it counts pods.
#[derive(PartialEq)]
struct Turn {
    standing: Standing,
    attempt: u32,
    step: usize,
    reason: String,
}

pub struct Timeline<'a> {
    cluster: &'a ClusterOptions,
    screen: Screen,
    status_line: StatusLine,
    started: Instant,
    /// The latest turn, and when it came.
    turn: Option<(Turn, Instant)>,
    is_turn_shown: bool,
}

impl<'a> Timeline<'a> {
    pub fn start(cluster: &'a ClusterOptions) -> Self {
        Self {
            cluster,
            screen: Screen::of_stdout(),
            status_line: StatusLine::new(),
            started: Instant::now(),
            turn: None,
            is_turn_shown: false,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// For how long the rollout has taken no turn.
    pub fn unchanged_for(&self) -> Duration {
        match &self.turn {
            Some((_, since)) => since.elapsed(),
            None => Duration::ZERO,
        }
    }

    /// Prints what has changed. `stale_reason` is why the rollout may be out of date.
    pub fn show(&mut self, rollout: &StoredRollout, stale_reason: Option<&str>) -> io::Result<()> {
        let status = &rollout.status;
        let standing = Standing::of(rollout);
        let turn = Turn {
            standing,
            attempt: status.attempt,
            step: status.step,
            reason: status.reason.clone(),
        };
        if self.turn.as_ref().is_none_or(|(last, _)| *last != turn) {
            self.turn = Some((turn, Instant::now()));
            self.is_turn_shown = false;
        }

        let mut line = String::new();
        let is_hidden = standing == Standing::Unseen && self.unchanged_for() < HIDE_UNSEEN_FOR;
        if !self.is_turn_shown && !is_hidden {
            line = self.line(rollout, standing);
            self.is_turn_shown = true;
        }
        let outlook = match (stale_reason, standing) {
            (Some(reason), _) => reason.to_owned(),
            (None, Standing::Unseen) => "waiting for the controller".to_owned(),
            (None, _) => show::progress(status, clock::now()),
        };
        self.status_line.print(&line, &format!("  {outlook}"))
    }

    /// Erases the countdown, and gives the time that the wait took.
    pub fn finish(self) -> String {
        self.clock()
    }

    fn clock(&self) -> String {
        let start = Timestamp::UNIX_EPOCH;
        format::time_between(start, after(start, self.elapsed()))
    }

    fn line(&self, rollout: &StoredRollout, standing: Standing) -> String {
        let status = &rollout.status;
        let (state, message) = match standing {
            Standing::Unseen => ("Waiting", self.describe_silence(rollout)),
            Standing::RolledBack => (
                "RolledBack",
                format!("no pod has revision {}", status.revision),
            ),
            Standing::Expired => ("Expired", "its time is up".to_owned()),
            _ => (status.reason.as_str(), describe(status)),
        };
        let state = Cell::state(state).render(self.screen, REASON_WIDTH);
        let message = Cell::new(message).into_text();
        format!("{:>7}   {state}   {message}\n", self.clock())
    }

    fn describe_silence(&self, rollout: &StoredRollout) -> String {
        let silence = format!("no controller has answered yet; {ENABLE_ROLLOUTS}");
        match way_back_without_controller(rollout, self.cluster) {
            Some(way_back) => format!("{silence}. {way_back}"),
            None => silence,
        }
    }
}

/// The status's message, and the pods that a baking step has added.
fn describe(status: &RolloutStatus) -> String {
    let added = status.pods.iter().filter(|pod| pod.step == status.step);
    let added: Vec<&str> = added.map(|pod| pod.name.as_str()).collect();
    if !status.has_reason(Reason::Baking) || added.is_empty() {
        return status.message.clone();
    }
    format!("{} (new on {})", status.message, format::short_list(&added))
}
