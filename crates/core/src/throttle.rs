//! Slows changes down: as the config's `debounce` asks, and when a service feeds its own source.

use std::time::{Duration, Instant};

use configurator_util::digest::Digest;

use crate::{
    inputs::{Inputs, is_path_source, version_of},
    retry::BACKOFF,
};

/// A path source that changes this soon after a change of ours may have been changed by it.
const ECHO_WINDOW: Duration = Duration::from_secs(2);
/// So many echoes in a row can be a coincidence.
const MAX_ECHOES: u32 = 8;

#[derive(Clone, Debug, Default)]
pub(super) struct Throttle {
    last_change: Option<Instant>,
    feedback: Option<Feedback>,
}

/// A run of changes for path sources, each of which was followed at once by an edit of one.
#[derive(Clone, Debug)]
struct Feedback {
    changes: u32,
    last_change: Instant,
    /// The content of the path sources when they were last looked at.
    content: Digest,
    /// Whether they have been edited since the last change.
    echoed: bool,
}

impl Throttle {
    pub fn observe(&mut self, inputs: &Inputs) {
        let Some(feedback) = &mut self.feedback else {
            return;
        };

        let content = path_sources_content(inputs);
        if content == feedback.content {
            return;
        }
        if inputs.now.instant <= feedback.last_change + ECHO_WINDOW {
            feedback.content = content;
            feedback.echoed = true;
        } else {
            // The edit came while we were doing nothing, so the writer is someone else.
            self.feedback = None;
        }
    }

    pub fn record_change(&mut self, ended: Instant) {
        self.last_change = Some(ended);
    }

    pub fn record_path_source_change(&mut self, inputs: &Inputs, ended: Instant) {
        let earlier = self.feedback.as_ref();
        let changes = earlier.map_or(0, |feedback| feedback.changes + u32::from(feedback.echoed));
        self.feedback = Some(Feedback {
            changes,
            last_change: ended,
            content: path_sources_content(inputs),
            echoed: false,
        });
    }

    /// Until when `debounce` holds the next change.
    pub fn debounced_until(&self, inputs: &Inputs) -> Option<Instant> {
        let until = self.last_change? + inputs.service.debounce;
        (until > inputs.now.instant).then_some(until)
    }

    /// Until when the path sources are left alone, since each change for one edits it again.
    pub fn path_sources_held_until(&self, now: Instant) -> Option<Instant> {
        let feedback = self.feedback.as_ref()?;
        if !feedback.echoed || feedback.changes < MAX_ECHOES {
            return None;
        }
        let delay = BACKOFF.delay(feedback.changes - MAX_ECHOES + 1);
        let until = feedback.last_change + delay;
        (until > now).then_some(until)
    }
}

fn path_sources_content(inputs: &Inputs) -> Digest {
    let service = &inputs.service;
    let versions = service
        .sources
        .keys()
        .filter(|name| is_path_source(service, name))
        .filter_map(|name| inputs.latest(service, name))
        .map(version_of);
    Digest::of_all(versions)
}
