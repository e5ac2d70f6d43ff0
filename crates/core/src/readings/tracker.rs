//! Remembers the last readings, and decides what is read next.
//!
//! 1. Which settings the program has, if any are offered: at first, and after a restart of the app.
//! 2. What an operator has asked for.
//! 3. What has no reading: at first, after a restart of the app, and after a change of that parameter.
//! 4. After a change, the other parameters, since a change can touch more than the name that it sets.
//! 5. What has failed, with a backoff.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use configurator_api::reading::{ALL_SETTINGS, FileEdit, MAX_NAMES, ReadingRequest};
use configurator_config::SettingList;
use configurator_util::time::{Backoff, Now};

use super::{
    Answer, ListAnswer, Redact, Snapshot, Survey, listing::ListTracker, starting::NotUp,
    survey::Finding,
};
use crate::{Change, Outcome, Task};

/// Asking an app that is not up yet costs it nothing.
pub(super) const WAITING_BACKOFF: Backoff = Backoff {
    first: Duration::from_millis(200),
    max: Duration::from_secs(5),
};
pub(super) const FAILURE_BACKOFF: Backoff = Backoff {
    first: Duration::from_secs(1),
    max: Duration::from_secs(120),
};
/// After this long without an answer, the address is more likely wrong than the app still starting.
const MAX_SILENCE: Duration = Duration::from_secs(300);
/// One parameter that is broken does not hide the others, and a wrong password is not tried for each.
const MAX_FAILURES: usize = 2;
/// Of those that wait, and of those that the report names as answered.
const MAX_REQUESTS: usize = 64;
/// How long an answer is kept for a `get` that is slow to see it.
const ANSWER_LIFETIME: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ReadingTracker {
    pub(super) snapshot: Snapshot,
    /// By the parameter's name.
    pub(super) entries: BTreeMap<String, Entry>,
    /// What the program printed to confirm the last change, by the parameter's name.
    read_backs: Vec<(String, Answer)>,
    /// The id of each request that has no answer yet, and the names in it.
    requests: VecDeque<(String, BTreeSet<String>)>,
    pub(super) answered: VecDeque<(String, Instant)>,
    /// For those of these requests that came with values.
    pub(super) edits: Vec<FileEdit>,
    /// How many surveys in a row have left something to try again.
    failed_surveys: u32,
    /// Whether those only found that the app is not up yet.
    is_waiting: bool,
    retry_at: Option<Instant>,
    silent_since: Option<Instant>,
    pub(super) list: ListTracker,
    /// When to forget the values that a list has given for an operator. They would be in each later report.
    forget_at: Option<Instant>,
}

pub(super) struct Entry {
    pub finding: Finding,
    /// When it was first found so, or last for an operator.
    pub time: Now,
    asked: Instant,
    is_outdated: bool,
}

impl ReadingTracker {
    /// Takes the state of a loop that is idle. Tells whether a survey that is under way is now of no use.
    pub fn observe(&mut self, snapshot: Snapshot, now: Now, redact: Redact) -> bool {
        let old = std::mem::replace(&mut self.snapshot, snapshot);
        let new = &self.snapshot;
        let starts_over = !new.has_process_of(&old) || new.setup != old.setup;
        if starts_over {
            self.entries.clear();
            self.list.start_over();
            self.silent_since = None;
            self.failed_surveys = 0;
            self.retry_at = None;
        }
        let read_backs = std::mem::take(&mut self.read_backs);
        if !starts_over && !read_backs.is_empty() {
            self.record_survey(Vec::new(), read_backs, now, redact);
        }
        starts_over
    }

    /// Takes a change that has run, whether or not it passed.
    pub fn record_change(&mut self, change: &Change, outcome: &Outcome) {
        if change.lasting_steps().is_none_or(|steps| steps.is_empty()) {
            return;
        }
        self.forget_untracked();
        self.outdate();
        self.read_backs.clear();
        if outcome.refusal.is_some() {
            return;
        }
        for parameter in &outcome.parameters {
            let name = &parameter.name;
            self.entries.remove(name);
            if let Some(printed) = &parameter.last_answer {
                let answer = Answer(Finding::Value(printed.clone()));
                self.read_backs.push((name.clone(), answer));
            }
        }
    }

    /// Has all values read again.
    pub fn outdate(&mut self) {
        for entry in self.entries.values_mut() {
            // What has failed keeps to its backoff.
            entry.is_outdated = entry.finding.is_success();
        }
    }

    /// Forgets the members of families and the offered settings that someone once asked for.
    fn forget_untracked(&mut self) {
        let tracked = self.snapshot.tracked();
        self.entries.retain(|name, _| tracked.contains(name));
    }

    /// Tells whether the request is for this service, and new.
    pub fn add_request(&mut self, request: &ReadingRequest) -> bool {
        let Some(names) = request.parameters.get(&self.snapshot.scope.service.name) else {
            return false;
        };
        // A watch delivers it again if a controller of an older version writes its status.
        let is_known = self.requests.iter().any(|(id, _)| *id == request.id)
            || self.answered.iter().any(|(id, _)| *id == request.id);
        if is_known || names.len() > MAX_NAMES {
            return false;
        }
        if self.requests.len() == MAX_REQUESTS {
            self.requests.pop_front();
        }
        self.requests.push_back((request.id.clone(), names.clone()));
        true
    }

    /// The survey that is due, if any.
    pub fn next_survey(&self, now: Instant) -> Option<Survey> {
        if let Some(survey) = self.first_listing() {
            return Some(survey);
        }
        if !self.requests.is_empty() {
            let mut survey = self.survey(self.requested_names(), MAX_FAILURES);
            survey.scope.is_asked = true;
            survey.requests = self.requests.iter().map(|(id, _)| id.clone()).collect();
            for (name, entry) in &self.entries {
                if matches!(entry.finding, Finding::TimedOut(_)) {
                    survey.slow.push(name.clone());
                }
            }
            return Some(survey);
        }
        let is_retry_due = self.retry_at.is_some_and(|time| time <= now);
        let outdated = || {
            self.background_survey(MAX_FAILURES, |entry| {
                entry.is_some_and(|entry| entry.is_outdated)
            })
        };
        let retry = || {
            self.background_survey(1, |entry| {
                is_retry_due && entry.is_some_and(|entry| !entry.finding.is_success())
            })
        };
        let retry_of_list = || {
            let is_due = self.list.retry_at().is_some_and(|time| time <= now);
            is_due.then(|| self.listing())?
        };
        self.survey_of_missing()
            .or_else(outdated)
            .or_else(retry_of_list)
            .or_else(retry)
    }

    fn requested_names(&self) -> BTreeSet<&String> {
        let requested = self.requests.iter().flat_map(|(_, names)| names);
        let mut names: BTreeSet<&String> = requested.collect();
        if names.iter().any(|name| *name == ALL_SETTINGS)
            && let Some(offering) = &self.snapshot.scope.service.offering
        {
            names.extend(offering.catalog.parameters.iter().map(|it| &it.name));
        }
        names
    }

    pub(super) fn first_listing(&self) -> Option<Survey> {
        self.list.is_unasked().then(|| self.listing())?
    }

    /// A survey only of which settings the program has.
    fn listing(&self) -> Option<Survey> {
        if self.snapshot.is_paused && self.requests.is_empty() {
            return None;
        }
        Some(Survey {
            list: Some(self.listing_task()?),
            ..self.survey(BTreeSet::new(), 1)
        })
    }

    /// `None` unless settings are offered, and the program can be asked for them.
    pub(super) fn listing_task(&self) -> Option<Task> {
        let offers_settings = self.snapshot.scope.service.offers_settings();
        self.snapshot.list_task().filter(|_| offers_settings)
    }

    /// Whether these are read by the list: several or all offered settings, or a whole family.
    fn needs_list(&self, names: &BTreeSet<&String>) -> bool {
        let service = &self.snapshot.scope.service;
        let undeclared = names.iter().filter(|name| !service.declares(name));
        let has_several_settings = service.offers_settings() && undeclared.count() > 1;
        has_several_settings || names.iter().any(|name| name.ends_with('*'))
    }

    /// What the program has last said of its settings.
    pub fn settings(&self) -> Option<&Arc<SettingList>> {
        self.list.last.as_ref()
    }

    /// Takes what the `list` of a survey gave. Tells whether [`Self::settings`] has changed.
    pub fn record_list(&mut self, answer: ListAnswer, now: Now, redact: Redact) -> bool {
        if !self.requests.is_empty() {
            self.forget_at = Some(now.instant + ANSWER_LIFETIME);
        }
        let is_new = self.list.record(answer, now.instant, redact);
        is_new && self.snapshot.scope.service.offers_settings()
    }

    /// Tells whether it was time for that.
    pub fn forget_old_answers(&mut self, now: Instant) -> bool {
        let is_due = self.forget_at.take_if(|time| *time <= now).is_some();
        if is_due {
            self.forget_untracked();
        }
        is_due
    }

    pub(super) fn survey_of_missing(&self) -> Option<Survey> {
        self.background_survey(MAX_FAILURES, |entry| entry.is_none())
    }

    /// Whoever pauses a pod wants the sidecar to leave the app alone, so it is then read only on request.
    fn background_survey(
        &self,
        max_failures: usize,
        is_due: impl Fn(Option<&Entry>) -> bool,
    ) -> Option<Survey> {
        if self.snapshot.is_paused {
            return None;
        }
        let mut names = self.snapshot.tracked();
        names.retain(|name| is_due(self.entries.get(*name)));
        let survey = self.survey(names, max_failures);
        let is_empty = survey.tasks.is_empty() && survey.keys.is_empty();
        (!is_empty).then_some(survey)
    }

    fn survey(&self, names: BTreeSet<&String>, max_failures: usize) -> Survey {
        let list = self.needs_list(&names).then(|| self.snapshot.list_task());
        let mut names = Vec::from_iter(names);
        // What has failed comes last, and takes turns, so that it cannot keep the rest from being asked.
        names.sort_by_key(|name| {
            let entry = self.entries.get(*name)?;
            entry.finding.failure().map(|_| entry.asked)
        });
        let mut survey = Survey {
            list: list.flatten(),
            names: names.iter().map(|name| (*name).clone()).collect(),
            tasks: Vec::new(),
            keys: BTreeMap::new(),
            scope: self.snapshot.scope.clone(),
            max_failures,
            slow: Vec::new(),
            requests: Vec::new(),
        };
        for name in names {
            if let Some(task) = self.snapshot.task(name) {
                survey.tasks.push((name.clone(), task));
            } else if let Some(key) = self.snapshot.key_question(name) {
                survey
                    .keys
                    .entry(key.edit.path.clone())
                    .or_default()
                    .push(key);
            }
        }
        survey
    }

    /// When a survey may next be due by the clock.
    pub fn next_deadline(&self, now: Instant) -> Option<Instant> {
        let deadlines = [self.retry_at, self.list.retry_at(), self.forget_at];
        deadlines
            .into_iter()
            .flatten()
            .filter(|time| *time > now)
            .min()
    }

    /// Takes the answers of a survey, and the ids of its requests.
    pub fn record_survey(
        &mut self,
        requests: Vec<String>,
        answers: Vec<(String, Answer)>,
        now: Now,
        redact: Redact,
    ) {
        if self.entries.len() > MAX_NAMES + self.snapshot.tracked().len() {
            self.forget_untracked();
        }
        let mut is_silent = false;
        let mut has_recovered = false;
        for (name, Answer(finding)) in answers {
            let Some(parameter) = self.snapshot.parameter(&name) else {
                continue;
            };
            let finding = finding.without_secrets(&parameter, redact);
            is_silent |= matches!(finding, Finding::NotUp(NotUp::Silent, _));
            let before = self.entries.get(&name);
            has_recovered |=
                finding.is_success() && before.is_some_and(|entry| !entry.finding.is_success());
            let finding = self.end_long_silence(finding, now.instant);
            self.record_finding(name, finding, !requests.is_empty(), now);
        }
        if is_silent {
            self.silent_since.get_or_insert(now.instant);
        }
        if has_recovered {
            self.failed_surveys = 0;
            self.retry_at = None;
        }
        self.schedule_retry(now.instant);
        self.record_answered(requests, now.instant);
    }

    fn end_long_silence(&self, finding: Finding, now: Instant) -> Finding {
        let has_lasted = self
            .silent_since
            .is_some_and(|since| now >= since + MAX_SILENCE);
        match finding {
            Finding::NotUp(NotUp::Silent, failure) if has_lasted => Finding::Failed(failure),
            finding => finding,
        }
    }

    fn record_finding(&mut self, name: String, finding: Finding, is_requested: bool, now: Now) {
        if let Some(entry) = self.entries.get_mut(&name) {
            if finding == Finding::Skipped && !entry.finding.is_success() {
                return;
            }
            // A new time, or other words for the same wait, would cost a write of the report.
            let still_waits = matches!(
                (&entry.finding, &finding),
                (Finding::NotUp(..), Finding::NotUp(..))
            );
            if !is_requested && (entry.finding == finding || still_waits) {
                entry.asked = now.instant;
                entry.is_outdated = false;
                return;
            }
        }
        let entry = Entry {
            finding,
            time: now,
            asked: now.instant,
            is_outdated: false,
        };
        self.entries.insert(name, entry);
    }

    fn schedule_retry(&mut self, now: Instant) {
        let findings: Vec<&Finding> = self
            .tracked_entries()
            .map(|(_, entry)| &entry.finding)
            .collect();
        if findings.iter().all(|finding| finding.is_success()) {
            self.failed_surveys = 0;
            self.retry_at = None;
            self.silent_since = None;
            return;
        }
        let has_failed =
            |finding: &&Finding| matches!(finding, Finding::Failed(_) | Finding::TimedOut(_));
        let is_waiting = !findings.iter().any(has_failed);
        if is_waiting != self.is_waiting {
            self.is_waiting = is_waiting;
            self.failed_surveys = 0;
            self.retry_at = None;
        }
        let backoff = if is_waiting {
            WAITING_BACKOFF
        } else {
            FAILURE_BACKOFF
        };
        // A survey between two retries does not put the next one off.
        if self.retry_at.is_none_or(|time| time <= now) {
            self.failed_surveys = self.failed_surveys.saturating_add(1);
            self.retry_at = Some(now + backoff.delay(self.failed_surveys));
        }
    }

    fn record_answered(&mut self, ids: Vec<String>, now: Instant) {
        if ids.is_empty() {
            return;
        }
        self.requests.retain(|(id, _)| !ids.contains(id));
        self.answered
            .retain(|(_, time)| now < *time + ANSWER_LIFETIME);
        self.answered.extend(ids.into_iter().map(|id| (id, now)));
        let excess = self.answered.len().saturating_sub(MAX_REQUESTS);
        self.answered.drain(..excess);

        let waiting = self.requests.iter().map(|(id, _)| id);
        let known: BTreeSet<_> = waiting
            .chain(self.answered.iter().map(|(id, _)| id))
            .collect();
        self.edits.retain(|edit| known.contains(&edit.request));
    }

    pub(super) fn tracked_entries(&self) -> impl Iterator<Item = (&String, &Entry)> {
        let tracked = self.snapshot.tracked().into_iter();
        tracked.filter_map(|name| Some((name, self.entries.get(name)?)))
    }
}
