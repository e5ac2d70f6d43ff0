//! What the report, the log and the metrics say of the readings.

use std::collections::BTreeSet;

use configurator_api::{
    reading::{self, FEATURE, HIDDEN, LISTS_MEMBERS, NOT_NEEDED, Reading, Readings},
    report::{ServiceReport, ServiceState},
};
use configurator_config::{Control, Parameter};
use configurator_util::text::redact_urls;
use jiff::Timestamp;

use super::{
    ReadingTracker,
    secrecy::{why_secret, why_withheld},
    snapshot::is_readable,
    survey::Finding,
};
use crate::{
    Failure, Reason,
    owner_values::OwnerChange,
    reason::{Explanation, came_back},
};

/// A longer value is unknown. A part of it could pass for the whole, or be a part of a secret.
const MAX_VALUE_BYTES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadingStatus {
    /// `None` for a service without parameters.
    readings: Option<Readings>,
    trouble: Option<Explanation>,
    lists_members: bool,
    /// How many parameters cannot be read.
    pub unreadable: usize,
    /// Whether a value has no reading yet, and is about to get one.
    pub is_incomplete: bool,
}

impl ReadingStatus {
    /// Why reading fails, unless the app is only starting.
    pub fn failure(&self) -> Option<&str> {
        let trouble = self.trouble.as_ref()?;
        (trouble.reason == Reason::ReadFailed).then_some(&trouble.message)
    }

    /// A service that cannot be read stays Ready. Rollouts pass over pods that are not, and a change may well work.
    pub fn add_to(&self, report: &mut ServiceReport) {
        if let Some(readings) = &self.readings {
            report.features.push(FEATURE.to_owned());
            report.readings = Some(readings.clone());
        }
        if self.lists_members {
            report.features.push(LISTS_MEMBERS.to_owned());
        }
        let Some(trouble) = &self.trouble else {
            return;
        };
        let is_wait = trouble.reason == Reason::WaitingForApp;
        if report.state == ServiceState::Ready {
            report.reason = Some(trouble.reason.to_string());
            if is_wait {
                report.state = ServiceState::Waiting;
            }
        } else if is_wait {
            return;
        }
        report.note(&trouble.message);
    }
}

impl ReadingTracker {
    pub fn status(&self) -> ReadingStatus {
        let service = &self.snapshot.scope.service;
        if !service.needs_generics() {
            return ReadingStatus::default();
        }
        let trouble = self.trouble().or_else(|| self.trouble_with_list());
        let mut unreadable = 0;
        if trouble
            .as_ref()
            .is_some_and(|why| why.reason == Reason::ReadFailed)
        {
            let entries = self.tracked_entries();
            unreadable = entries
                .filter(|(_, entry)| !entry.finding.is_success())
                .count();
        }
        let readings = Readings {
            values: self.readings(),
            answered: self.answered.iter().map(|(id, _)| id.clone()).collect(),
            edits: self.edits.clone(),
        };
        ReadingStatus {
            readings: Some(readings),
            trouble,
            lists_members: service.settings_in_use().is_some(),
            unreadable,
            is_incomplete: self.first_listing().is_some() || self.survey_of_missing().is_some(),
        }
    }

    fn readings(&self) -> Vec<Reading> {
        let mut readings = Vec::new();
        let mut names: BTreeSet<&String> = self
            .entries
            .keys()
            .chain(self.snapshot.changed.keys())
            .collect();
        for parameter in self.snapshot.scope.service.declared() {
            let schema = &parameter.schema;
            if schema.family().is_none() {
                names.insert(&schema.name);
            } else if let Some(why) = self.why_family_is_not_read(parameter) {
                let family = Reading {
                    name: schema.name.clone(),
                    ..Reading::default()
                };
                readings.push(explained(family, why));
            }
        }
        for name in names {
            if let Some(parameter) = self.snapshot.parameter(name) {
                readings.push(self.reading(name, &parameter));
            }
        }
        readings.sort_by(|a, b| a.name.cmp(&b.name));
        readings
    }

    fn reading(&self, name: &str, parameter: &Parameter) -> Reading {
        let changed = self.snapshot.changed.get(name);
        let mut reading = Reading {
            name: name.to_owned(),
            generic: changed.map(|changed| changed.generic.clone()),
            original: self.original(name, parameter),
            owner_change: self.owner_change(name, parameter),
            ..Reading::default()
        };
        let Some(entry) = self.entries.get(name) else {
            return explained(reading, self.why_not_read(parameter));
        };
        reading.time = Timestamp::from_second(entry.time.wall.as_second()).ok();
        if parameter.reader().is_none() {
            let edit = parameter.key_edit(name);
            reading.file = edit.map(|edit| edit.path.display().to_string());
        }
        let why = match &entry.finding {
            Finding::Value(value) => {
                reading.differs = changed.is_some_and(|changed| changed.differs_from(value));
                match self.shown(value, name, parameter) {
                    Ok(value) => {
                        if changed.is_none() && self.snapshot.undone.is_back(name, &value) {
                            reading = explained(reading, came_back(name));
                        }
                        reading.value = Some(value);
                        return reading;
                    }
                    Err(why) => why,
                }
            }
            Finding::Secret => Reason::Withheld.because("withheld, since it holds a secret"),
            Finding::KeyAbsent => {
                reading.differs = changed.is_some();
                Reason::KeyAbsent.because("the file does not have the key")
            }
            Finding::NotUp(_, failure) => {
                Reason::WaitingForApp.because(self.describe(failure, name))
            }
            Finding::Failed(failure) | Finding::TimedOut(failure) => {
                Reason::ReadFailed.because(self.describe(failure, name))
            }
            Finding::Skipped => {
                Reason::NotRead.because("not asked, since other readings have failed")
            }
        };
        explained(reading, why)
    }

    fn original(&self, name: &str, parameter: &Parameter) -> Option<String> {
        let original = self.snapshot.changed.get(name)?.original.as_ref()?;
        self.shown_original(original, name, parameter)
    }

    fn owner_change(&self, name: &str, parameter: &Parameter) -> Option<reading::OwnerChange> {
        let (reason, value) = match self.snapshot.changed.get(name)?.owner_change.as_ref()? {
            OwnerChange::Hidden(value) => (HIDDEN, value.as_ref()),
            OwnerChange::NotNeeded => (NOT_NEEDED, None),
        };
        Some(reading::OwnerChange {
            reason: reason.to_owned(),
            value: value.and_then(|value| self.shown_original(value, name, parameter)),
        })
    }

    fn shown_original(&self, original: &str, name: &str, parameter: &Parameter) -> Option<String> {
        // Without a way to read it, the original is the config's default.
        if !is_readable(parameter) {
            return Some(original.to_owned());
        }
        self.shown(original, name, parameter).ok()
    }

    fn shown(&self, value: &str, name: &str, parameter: &Parameter) -> Result<String, Explanation> {
        if let Some(why) = why_withheld(value, name, parameter, &self.snapshot.scope.service) {
            return Err(why);
        }
        if value.len() > MAX_VALUE_BYTES {
            return Err(Reason::Withheld.because("it is over the limit of 1 KiB for a reading"));
        }
        Ok(redact_urls(value))
    }

    fn describe(&self, failure: &Failure, name: &str) -> String {
        let service = &self.snapshot.scope.service;
        let parameter = self.snapshot.parameter(name);
        match parameter.and_then(|parameter| why_secret(name, &parameter, service)) {
            Some(why) if !failure.detail.is_empty() => {
                format!("{}: details {}", failure.summary, why.message)
            }
            _ => failure.to_string(),
        }
    }

    fn why_family_is_not_read(&self, family: &Parameter) -> Option<Explanation> {
        if !is_readable(family) || self.snapshot.obstacle.is_some() {
            return Some(self.why_not_read(family));
        }
        self.list.trouble(&self.snapshot.scope.service)
    }

    fn why_not_read(&self, parameter: &Parameter) -> Explanation {
        if is_readable(parameter) {
            let obstacle = self.snapshot.obstacle.clone();
            obstacle.unwrap_or_else(|| Reason::NotRead.because("not read yet"))
        } else if parameter.control == Control::Templates {
            Reason::OnlyWritten.because("it has no `effective`")
        } else {
            Reason::NoReader.because("it has no `get` or `effective`")
        }
    }

    /// A member of a family that someone has asked for does not count: the program may not know that name.
    fn trouble(&self) -> Option<Explanation> {
        let mut wait = None;
        for (name, entry) in self.tracked_entries() {
            match &entry.finding {
                Finding::Failed(failure) | Finding::TimedOut(failure) => {
                    let why = Reason::ReadFailed.because(self.describe(failure, name));
                    return Some(why.prefixed("cannot read its values"));
                }
                Finding::NotUp(_, failure) if wait.is_none() && !self.has_answer_like(name) => {
                    wait = Some(Reason::WaitingForApp.because(self.describe(failure, name)));
                }
                _ => {}
            }
        }
        // The service already says what it waits for.
        if self.snapshot.obstacle.is_some() {
            return None;
        }
        Some(wait?.prefixed("waiting for the app to answer"))
    }

    fn trouble_with_list(&self) -> Option<Explanation> {
        self.listing_task()?;
        self.list.trouble(&self.snapshot.scope.service)
    }

    /// Whether the app has shown that it is up: by another answer, or for a key in a file by any value at all.
    fn has_answer_like(&self, name: &str) -> bool {
        let asks_program = |name: &str| {
            let parameter = self.snapshot.parameter(name);
            parameter.is_some_and(|parameter| parameter.reader().is_some())
        };
        let mut successes = self
            .entries
            .iter()
            .filter(|(_, entry)| entry.finding.is_success());
        successes.any(|(other, _)| asks_program(other) || !asks_program(name))
    }
}

fn explained(reading: Reading, why: Explanation) -> Reading {
    Reading {
        reason: Some(why.reason.to_string()),
        message: Some(why.message),
        ..reading
    }
}
