//! `status --watch`: shows the status again whenever it changes.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use configurator_cluster::index::Index;
use configurator_util::console::complain;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    args::Query,
    overview::Overview,
    render::{render, why_empty},
};
use crate::{
    clock,
    cluster::NamespaceScope,
    commands::rollout::LiveRollouts,
    live_index::LiveIndex,
    output::{
        escape::{escape_for_terminal, json_text},
        style::Screen,
    },
};

/// Changes within this time are shown as one.
const FRAME_INTERVAL: Duration = Duration::from_millis(250);
/// On a terminal, ages tick while nothing changes.
const MIN_TICK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_TICK_INTERVAL: Duration = Duration::from_secs(15);
/// Very long tables tick more rarely, so that the clock alone takes a small share of a core.
const TICK_INTERVAL_PER_DRAWING_TIME: u32 = 200;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

/// Ends only with an error, or when the reader of its output has gone.
pub async fn watch(
    query: &Query,
    mut live: LiveIndex,
    mut rollouts: LiveRollouts,
    scope: &NamespaceScope,
) -> Result<()> {
    let mut frames = Frames::new(query, scope);
    rollouts.catch_up();
    loop {
        let started = Instant::now();
        let next_expiry = next_expiry(&live.index);
        match frames.show(&live.index, &rollouts) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            shown => shown?,
        }
        let tick_interval = started.elapsed() * TICK_INTERVAL_PER_DRAWING_TIME;
        let next_tick = started + tick_interval.clamp(MIN_TICK_INTERVAL, MAX_TICK_INTERVAL);
        loop {
            let has_changed = take_in_changes(&mut live, &mut rollouts).await;
            let has_expired = next_expiry.is_some_and(|expiry| expiry <= clock::now());
            let has_aged = frames.redraws && next_tick <= Instant::now();
            if has_changed || has_expired || has_aged {
                break;
            }
        }
    }
}

/// Follows the cluster for the time of one frame. Tells whether anything has changed that a frame may show.
async fn take_in_changes(live: &mut LiveIndex, rollouts: &mut LiveRollouts) -> bool {
    let end = Instant::now() + FRAME_INTERVAL;
    let mut has_changed = false;
    while Instant::now() < end {
        has_changed |= !live.advance(end).await.is_empty();
    }
    rollouts.catch_up() || has_changed
}

/// No watch tells of an expiry if the pods' sidecars are down.
fn next_expiry(index: &Index) -> Option<Timestamp> {
    let now = clock::now();
    let generics = index.all_generics().into_iter();
    let expiries = generics.filter_map(|generic| generic.expiry.clone().ok()?);
    expiries.filter(|&expiry| expiry > now).min()
}

struct Frames<'a> {
    query: &'a Query,
    scope: &'a NamespaceScope,
    /// On a terminal each frame replaces the last. In a pipe they follow each other.
    redraws: bool,
    /// What the last frame showed: its text if it is redrawn, or else its JSON, in which no ages tick.
    shown: String,
    stale_reason: Option<String>,
}

impl<'a> Frames<'a> {
    fn new(query: &'a Query, scope: &'a NamespaceScope) -> Self {
        Self {
            query,
            scope,
            redraws: query.data_format().is_none() && Screen::of_stdout() != Screen::Pipe,
            shown: String::new(),
            stale_reason: None,
        }
    }

    fn show(&mut self, index: &Index, rollouts: &LiveRollouts) -> io::Result<()> {
        let overview = self.query.overview(index, rollouts);
        let warning = index.stale_reason().map(out_of_date);
        if self.redraws {
            let text = self.tables(index, &overview) + &warning.unwrap_or_default();
            return self.write_if_new(text.clone(), &format!("{CLEAR_SCREEN}{text}"));
        }

        if let Some(new) = &warning
            && warning != self.stale_reason
        {
            complain(new.trim());
        }
        self.stale_reason = warning;
        let json = json_text(&overview)?;
        let frame = if let Some(format) = self.query.data_format() {
            format.document(&overview)?
        } else {
            format!(
                "--- {:.0}\n{}",
                Timestamp::now(),
                self.tables(index, &overview)
            )
        };
        self.write_if_new(json, &frame)
    }

    fn tables(&self, index: &Index, overview: &Overview) -> String {
        let tables = render(overview, self.query, self.scope);
        if overview.is_empty() {
            return format!("{}\n{tables}", why_empty(index, self.query, self.scope));
        }
        tables
    }

    /// Unlike `console::print`, it fails on a closed pipe.
    fn write_if_new(&mut self, content: String, frame: &str) -> io::Result<()> {
        if content == self.shown {
            return Ok(());
        }
        self.shown = content;
        let mut stdout = io::stdout().lock();
        stdout.write_all(frame.as_bytes())?;
        stdout.flush()
    }
}

fn out_of_date(reason: &str) -> String {
    escape_for_terminal(&format!("\nThis may be out of date: {reason}\n"))
}
