//! Asks the program for its settings: at first, after its restart, and to read many values by one command.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use configurator_api::reading::MAX_NAMES;
use configurator_config::{Listing, Service, SettingList};

use super::{
    Answer, Redact, Survey,
    survey::Finding,
    tracker::{FAILURE_BACKOFF, WAITING_BACKOFF},
};
use crate::{Failure, Reason, Stage, reason::Explanation};

/// The settings that `list` gave, or how it failed.
pub struct ListAnswer(Result<SettingList, Finding>);

#[derive(Default)]
pub(super) struct ListTracker {
    /// It stays until a later one replaces it, so that a list which fails takes nothing away.
    pub last: Option<Arc<SettingList>>,
    progress: Progress,
}

/// With the present process and config.
#[derive(Default)]
enum Progress {
    #[default]
    NotAsked,
    Listed,
    Failed {
        finding: Finding,
        tries: u32,
        retry_at: Instant,
    },
}

impl ListTracker {
    pub fn start_over(&mut self) {
        self.progress = Progress::NotAsked;
    }

    pub fn is_unasked(&self) -> bool {
        matches!(self.progress, Progress::NotAsked)
    }

    pub fn retry_at(&self) -> Option<Instant> {
        match self.progress {
            Progress::Failed { retry_at, .. } => Some(retry_at),
            _ => None,
        }
    }

    /// Tells whether the list is now another.
    pub fn record(&mut self, answer: ListAnswer, now: Instant, redact: Redact) -> bool {
        let list = match answer.0 {
            Ok(list) => list,
            Err(finding) => {
                self.record_failure(finding.redacted(redact), now);
                return false;
            }
        };
        self.progress = Progress::Listed;
        let is_new = self.last.as_deref() != Some(&list);
        if is_new {
            self.last = Some(Arc::new(list));
        }
        is_new
    }

    fn record_failure(&mut self, finding: Finding, now: Instant) {
        let is_wait = |finding: &Finding| matches!(finding, Finding::NotUp(..));
        let tries = match &self.progress {
            Progress::Failed {
                finding: earlier,
                tries,
                ..
            } if is_wait(earlier) == is_wait(&finding) => tries.saturating_add(1),
            _ => 1,
        };
        let backoff = if is_wait(&finding) {
            WAITING_BACKOFF
        } else {
            FAILURE_BACKOFF
        };
        self.progress = Progress::Failed {
            finding,
            tries,
            retry_at: now + backoff.delay(tries),
        };
    }

    pub fn trouble(&self, service: &Service) -> Option<Explanation> {
        let Progress::Failed { finding, .. } = &self.progress else {
            return None;
        };
        let failure = finding.failure()?;
        let message = if service.has_secret_source() {
            failure.summary.clone()
        } else {
            failure.to_string()
        };
        Some(match finding {
            Finding::NotUp(..) => Reason::WaitingForApp
                .because(message)
                .prefixed("waiting for the app to answer"),
            _ => Reason::ReadFailed
                .because(message)
                .prefixed("cannot list its settings"),
        })
    }
}

impl Survey {
    /// Takes what its `list` printed. Gives the answers that this holds, whose questions are then no longer asked.
    pub fn take_listing(&mut self, printed: Answer) -> (ListAnswer, Vec<(String, Answer)>) {
        let (list, answers) = match self.parse_listing(printed.0) {
            Ok(listing) => (Ok(listing.settings), self.answers_in(listing.values)),
            Err(finding) => (Err(finding), self.answers_without_list()),
        };
        self.tasks.retain(|(name, _)| !answers.contains_key(name));
        for questions in self.keys.values_mut() {
            questions.retain(|question| !answers.contains_key(&question.name));
        }
        self.keys.retain(|_, questions| !questions.is_empty());
        (ListAnswer(list), answers.into_iter().collect())
    }

    fn parse_listing(&self, printed: Finding) -> Result<Listing, Finding> {
        let Finding::Value(output) = printed else {
            return Err(printed);
        };
        let failed = |what: String| {
            let summary = format!("reading of the settings {what}");
            Finding::Failed(Failure::new(Stage::Action, summary))
        };
        let listing = Listing::parse(&output).map_err(|error| failed(error.to_string()))?;
        // A command that fails in a pipe exits 0.
        if listing.settings.is_empty() && self.scope.service.offers_settings() {
            return Err(failed(
                "printed no line with a name, a tab and fields".to_owned(),
            ));
        }
        Ok(listing)
    }

    fn answers_in(&self, values: BTreeMap<String, String>) -> BTreeMap<String, Answer> {
        let service = &self.scope.service;
        let mut answers = BTreeMap::new();
        let mut members = 0;
        for (setting, value) in values {
            let settings = service.settings.as_ref();
            let twin = settings.and_then(|settings| settings.declared_twin(service, &setting));
            let name = twin.unwrap_or(&setting);
            if !self.names.contains(name) {
                if members == MAX_NAMES || !self.asks_for_family_of(name) {
                    continue;
                }
                members += 1;
            }
            let answer = Answer(Finding::Value(value)).checked_for(name, &self.scope);
            answers.insert(name.to_owned(), answer);
        }
        answers
    }

    fn asks_for_family_of(&self, name: &str) -> bool {
        let service = &self.scope.service;
        service.declares(name)
            && service
                .parameter(name)
                .is_ok_and(|family| self.names.contains(&family.schema.name))
    }

    /// Offered settings are too many to be asked one by one, and to have the failure beside each.
    fn answers_without_list(&self) -> BTreeMap<String, Answer> {
        let names = self.names.iter();
        let offered = names.filter(|name| !self.scope.service.declares(name));
        offered
            .map(|name| (name.clone(), Answer::SKIPPED))
            .collect()
    }
}
