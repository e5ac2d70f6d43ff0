//! Why a template does not compile or render.

use std::fmt;

use configurator_util::text::quoted;
use minijinja::ErrorKind;

use super::{limits::limit::Limit, place::BREAKS_HEADER};

#[derive(Clone, Debug, PartialEq)]
pub struct TemplateError {
    /// Counted from one. `None` if the template has only one line, or if no line is to blame.
    pub line: Option<usize>,
    pub cause: TemplateErrorCause,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TemplateErrorCause {
    #[error(transparent)]
    OverLimit(Limit),
    /// `message` may quote the template's line, and a value.
    #[error("{message}")]
    Invalid { kind: ErrorKind, message: String },
}

impl TemplateError {
    pub(super) fn new(error: &minijinja::Error, source: &str) -> Self {
        let cause = match Limit::exceeded_by(error) {
            Some(limit) => TemplateErrorCause::OverLimit(limit),
            None => TemplateErrorCause::Invalid {
                kind: error.kind(),
                message: describe(error, source),
            },
        };
        let has_several_lines = source.trim_end().contains('\n');
        let line = if has_several_lines {
            error.line()
        } else {
            None
        };
        Self { line, cause }
    }

    /// For a text that has rendered, and cannot stand where it is to go.
    pub(crate) fn unsafe_value(message: &str) -> Self {
        let cause = TemplateErrorCause::Invalid {
            kind: ErrorKind::InvalidOperation,
            message: message.to_owned(),
        };
        Self { line: None, cause }
    }

    /// Whether the template ran into a limit. That is the template's fault, whichever input set it off.
    pub fn is_over_limit(&self) -> bool {
        matches!(self.cause, TemplateErrorCause::OverLimit(_))
    }

    /// The error of a template that may hold a password: it is named by `label`, and nothing of it is quoted.
    pub(crate) fn without_text(mut self, label: &str) -> Self {
        if let TemplateErrorCause::Invalid { kind, message } = &mut self.cause {
            *message = if message.starts_with(BREAKS_HEADER) {
                format!("{BREAKS_HEADER}, in {label}")
            } else {
                format!("{kind} in {label}")
            };
        }
        self
    }
}

fn describe(error: &minijinja::Error, source: &str) -> String {
    let index = error.line().unwrap_or(1).saturating_sub(1);
    let line = source.lines().nth(index).unwrap_or_default();
    let text = quoted(line.trim());
    match (error.kind(), error.detail()) {
        (ErrorKind::InvalidOperation, Some(detail)) => format!("{detail}, in {text}"),
        (kind, Some(detail)) => format!("{kind}: {detail}, in {text}"),
        (kind, None) => format!("{kind} in {text}"),
    }
}

impl fmt::Display for TemplateError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(formatter, "line {line}: ")?;
        }
        self.cause.fmt(formatter)
    }
}

impl std::error::Error for TemplateError {}
