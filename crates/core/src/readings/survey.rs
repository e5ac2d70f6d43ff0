//! One round of questions to the program and its files, and what each answer means.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use configurator_api::{parameter::Domain, spelling::is_of_type};
use configurator_config::{
    Absence, Control, KeyEdit, Parameter, Scope,
    formats::{Key as FileKey, OriginalKey},
};

use super::{
    ListAnswer, Redact, secrecy::holds_secret, snapshot::parameter_to_read, starting::NotUp,
};
use crate::{ExistingFile, Failure, Stage, Task, TaskError, UnreadableFile};

/// It changes nothing, and may be dropped at any time.
pub struct Survey {
    /// Lists the program's settings. It runs first, and its answer goes to [`Self::take_listing`].
    pub list: Option<Task>,
    /// Of all the parameters that it is about.
    pub(super) names: BTreeSet<String>,
    /// Each with the name of its parameter.
    pub tasks: Vec<(String, Task)>,
    /// By their file.
    pub keys: BTreeMap<PathBuf, Vec<KeyQuestion>>,
    pub scope: Scope,
    /// How often asking the program may fail before it has answered once. A wrong password would fail every question.
    pub(super) max_failures: usize,
    /// The parameters that timed out the last time. An operator must not wait for them again.
    pub slow: Vec<String>,
    /// The ids of the requests that it answers.
    pub requests: Vec<String>,
}

/// What a survey has found.
#[derive(Default)]
pub struct Findings {
    pub list: Option<ListAnswer>,
    /// Each with the name of its parameter.
    pub answers: Vec<(String, Answer)>,
}

pub struct KeyQuestion {
    pub(super) name: String,
    pub(super) edit: KeyEdit,
    pub(super) original: Option<OriginalKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answer(pub(super) Finding);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Finding {
    Value(String),
    /// A value that holds a secret, and is not kept.
    Secret,
    KeyAbsent,
    NotUp(NotUp, Failure),
    Failed(Failure),
    TimedOut(Failure),
    /// It was not asked, since other questions had failed.
    Skipped,
}

impl Survey {
    /// Whether to skip the remaining tasks, given the answers to those before them.
    pub fn gives_up_after(&self, answers: &[(String, Answer)]) -> bool {
        let has_answered = answers.iter().any(|(_, answer)| answer.0.is_success());
        answers.len() >= self.max_failures && !has_answered
    }
}

impl Answer {
    pub const SKIPPED: Self = Self(Finding::Skipped);

    /// The value, or `Some(None)` for a key that is absent. `None` if it could not be read.
    pub(crate) fn found(&self) -> Option<Option<&str>> {
        match &self.0 {
            Finding::Value(value) => Some(Some(value)),
            Finding::KeyAbsent => Some(None),
            _ => None,
        }
    }

    /// `has_timed_out` if the action took all the time that it had.
    pub fn of_program(result: Result<String, TaskError>, has_timed_out: bool) -> Self {
        Self(match result {
            Ok(value) => Finding::Value(value),
            Err(error) => match NotUp::of(&error) {
                Some(not_up) => Finding::NotUp(not_up, error.failure),
                None if has_timed_out => Finding::TimedOut(error.failure),
                None => Finding::Failed(error.failure),
            },
        })
    }

    /// A command that fails in a pipe exits 0, and prints nothing or its error. That is not the parameter's value.
    pub fn checked_for(self, name: &str, scope: &Scope) -> Self {
        let parameter = parameter_to_read(&scope.service, name);
        let (Finding::Value(printed), Some(parameter)) = (&self.0, parameter) else {
            return self;
        };
        if may_be_value(printed, &parameter) {
            return self;
        }
        let what = if printed.is_empty() {
            "nothing"
        } else {
            "other text"
        };
        let summary = format!(
            "reading of {name} printed {what}, in place of {}",
            parameter.schema.domain
        );
        Self(Finding::Failed(Failure::new(Stage::Action, summary)))
    }

    /// The answers for the keys of one file, each with the name of its parameter.
    pub fn of_keys(
        questions: &[KeyQuestion],
        file: &Result<ExistingFile, UnreadableFile>,
        scope: &Scope,
    ) -> Vec<(String, Self)> {
        let keys: Vec<FileKey> = questions.iter().map(KeyQuestion::in_file).collect();
        let values: Vec<Result<Option<String>, String>> = match (file, questions.first()) {
            (Ok(file), Some(first)) => {
                let values = first
                    .edit
                    .editor()
                    .get_all(file.content.bytes(), &keys)
                    .into_iter();
                values
                    .map(|value| value.map_err(|error| error.to_string()))
                    .collect()
            }
            (Ok(_), None) => Vec::new(),
            (Err(error), _) => vec![Err(error.to_string()); keys.len()],
        };
        // The app may write the file as it starts.
        let awaits_process = scope.service.absence == Absence::Wait && scope.process.is_none();
        let may_come = awaits_process && matches!(file, Err(UnreadableFile::Missing));

        let mut answers = Vec::new();
        for (question, value) in questions.iter().zip(values) {
            let failure = |detail| {
                Failure::new(Stage::Action, format!("cannot read {}", question.edit))
                    .with_detail(detail)
            };
            let finding = match value {
                Ok(Some(value)) => Finding::Value(value),
                Ok(None) => Finding::KeyAbsent,
                Err(detail) if may_come => Finding::NotUp(NotUp::Silent, failure(detail)),
                Err(detail) => Finding::Failed(failure(detail)),
            };
            answers.push((question.name.clone(), Self(finding)));
        }
        answers
    }
}

fn may_be_value(printed: &str, parameter: &Parameter) -> bool {
    let domain = &parameter.schema.domain;
    let has_effective = parameter.effective.is_some();
    let may_be_unset = has_effective
        || parameter.schema.family().is_some()
        || matches!(parameter.control, Control::Setter { unset: Some(_), .. });
    // Only `get` is bound to the usual words for on and off.
    let has_own_words = has_effective && *domain == Domain::Boolean;
    (printed.is_empty() && may_be_unset) || has_own_words || is_of_type(domain, printed)
}

impl KeyQuestion {
    fn in_file(&self) -> FileKey<'_> {
        FileKey {
            parts: &self.edit.key,
            original: self.original.as_ref(),
        }
    }
}

impl Finding {
    pub fn without_secrets(self, parameter: &Parameter, redact: Redact) -> Self {
        match &self {
            Self::Value(value) if holds_secret(value, parameter, redact) => Self::Secret,
            _ => self.redacted(redact),
        }
    }

    /// With no secret in its failure.
    pub fn redacted(mut self, redact: Redact) -> Self {
        if let Self::NotUp(_, failure) | Self::Failed(failure) | Self::TimedOut(failure) = &mut self
        {
            failure.detail = redact(&failure.detail);
        }
        self
    }

    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::NotUp(_, failure) | Self::Failed(failure) | Self::TimedOut(failure) => {
                Some(failure)
            }
            Self::Value(_) | Self::Secret | Self::KeyAbsent | Self::Skipped => None,
        }
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Self::Value(_) | Self::Secret | Self::KeyAbsent)
    }
}
