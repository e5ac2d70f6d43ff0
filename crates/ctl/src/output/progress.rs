//! Shows pods as they settle: a line for each, and on a terminal a status line below them that is kept up to date.

use std::{collections::HashMap, io, time::Duration};

use configurator_api::{
    report::GenericState,
    status::{PodResult, Tally},
};
use tokio::time::Instant;

use super::{
    escape::escape_for_terminal,
    format,
    status_line::StatusLine,
    style::{Cell, Screen},
};

/// Pods that are Waiting get no line at first, since most waits are over before anyone could read why.
const HIDE_WAITING_FOR: Duration = Duration::from_secs(2);
/// A longer message is printed for one pod only, so that a hundred pods do not repeat it.
const MAX_REPEATED_BYTES: usize = 60;
const STATE_WIDTH: usize = 7;

pub struct Progress {
    screen: Screen,
    /// What to call a pod that is done: `Applied` or `Undone`.
    done_label: &'static str,
    started: Instant,
    tally: Tally,
    shows_waiting: bool,
    /// Of the longest name so far.
    pod_width: usize,
    /// By pod, the state and message of its last line.
    shown: HashMap<String, (GenericState, String)>,
    /// By message, the pod for which it was first printed.
    first_pod_with: HashMap<String, String>,
    status_line: StatusLine,
}

impl Progress {
    pub fn start(done_label: &'static str) -> Self {
        Self {
            screen: Screen::of_stdout(),
            done_label,
            started: Instant::now(),
            tally: Tally::default(),
            shows_waiting: false,
            pod_width: 0,
            shown: HashMap::new(),
            first_pod_with: HashMap::new(),
            status_line: StatusLine::new(),
        }
    }

    /// The pod counts no more, unless it is shown again.
    pub fn forget(&mut self, pod: &str) {
        self.tally.remove(pod);
    }

    pub fn forget_all(&mut self) {
        self.tally = Tally::default();
    }

    pub fn is_settled(&self) -> bool {
        self.tally.count(GenericState::Waiting) == 0
    }

    /// Takes in the results of some pods, and prints what has changed. `stale_reason` is why the results may be out of date.
    pub fn show(&mut self, results: &[PodResult], stale_reason: Option<&str>) -> io::Result<()> {
        for &result in results {
            self.pod_width = self.pod_width.max(result.pod.len());
            self.tally.insert(result);
        }
        let mut new_lines = self.new_lines(results);
        if !self.shows_waiting && self.started.elapsed() >= HIDE_WAITING_FOR {
            self.shows_waiting = true;
            let tally = self.tally.clone();
            new_lines += &self.new_lines(&Vec::from_iter(tally.results_in(GenericState::Waiting)));
        }
        let status_line = self.next_status_line(stale_reason);
        self.status_line.print(&new_lines, &status_line)
    }

    /// Erases the status line, and gives the time that the wait took.
    pub fn finish(self) -> String {
        time_since(self.started)
    }

    fn new_lines(&mut self, results: &[PodResult]) -> String {
        let mut lines = String::new();
        for result in results {
            if (result.is_waiting() && !self.shows_waiting) || self.is_shown(result) {
                continue;
            }
            let shown = (result.state, result.message.to_owned());
            self.shown.insert(result.pod.to_owned(), shown);
            lines.push_str(self.line(result).trim_end());
            lines.push('\n');
        }
        lines
    }

    fn is_shown(&self, result: &PodResult) -> bool {
        match self.shown.get(result.pod) {
            Some((state, message)) => *state == result.state && message == result.message,
            None => false,
        }
    }

    fn line(&mut self, result: &PodResult) -> String {
        let state = match result.state {
            GenericState::Applied => Cell::state(self.done_label),
            other => Cell::state(other),
        };
        let pod = Cell::new(result.pod).render(self.screen, self.pod_width);
        let state = state.render(self.screen, STATE_WIDTH);
        let message = self.message_or_reference(result);
        format!("  {pod}   {state}   {message}")
    }

    fn message_or_reference(&mut self, result: &PodResult) -> String {
        let message = result.message;
        let first_pod = self
            .first_pod_with
            .entry(message.to_owned())
            .or_insert_with(|| result.pod.to_owned());
        let is_long = message.len() > MAX_REPEATED_BYTES || message.contains('\n');
        if is_long && first_pod != result.pod {
            format!("as on {first_pod}")
        } else {
            escape_for_terminal(message.trim_end()).replace('\n', "\n      ")
        }
    }

    fn next_status_line(&self, stale_reason: Option<&str>) -> String {
        if self.is_settled() {
            return String::new();
        }
        let waiting = self.tally.count(GenericState::Waiting);
        let pods = self
            .tally
            .results_in(GenericState::Waiting)
            .map(|result| result.pod);
        let why = match stale_reason {
            Some(reason) => reason.to_owned(),
            None => format!("waiting for {}", format::first_few(pods, waiting)),
        };
        let total = self.tally.total();
        let settled = total - waiting;
        let seconds = self.started.elapsed().as_secs();
        format!("  {settled}/{total} after {seconds}s, {why}")
    }
}

/// `120ms`, `2.5s`
pub fn time_since(start: Instant) -> String {
    let elapsed = start.elapsed();
    if elapsed < Duration::from_secs(1) {
        format!("{}ms", elapsed.as_millis())
    } else {
        format!("{:.1}s", elapsed.as_secs_f64())
    }
}

/// The start of the sentence that a command ends with when its time runs out.
pub fn gave_up(elapsed: &str, stale_reason: Option<&str>) -> String {
    match stale_reason {
        Some(reason) => format!("Gave up after {elapsed} ({reason})"),
        None => format!("Gave up after {elapsed}"),
    }
}
