//! Compiles a template, and finds a misspelt name in it now and not when somebody first sets the parameter.

use std::{cell::LazyCell, fmt::Display};

use configurator_util::{text::suggest, yaml::ConfigError};

use super::context::{Context, NO_PROCESS, ProcessKind};
use crate::{
    dependencies::Dependencies,
    shape::Text,
    template::{Place, Reference, Template, TemplateError},
};

#[derive(Debug, thiserror::Error)]
enum NameError {
    #[error("unknown name `{name}` here; {suggestion}")]
    UnknownVariable { name: String, suggestion: String },
    #[error("unknown name `{variable}.{member}`; {suggestion}")]
    UnknownMember {
        variable: String,
        member: String,
        suggestion: String,
    },
    #[error("a name with a dot or a dash is written {variable}[\"{member}\"]")]
    NeedsSubscript { variable: String, member: String },
    #[error("{NO_PROCESS}")]
    NoProcess,
}

impl Context<'_> {
    pub(super) fn template(&self, text: &Text, place: Place) -> Result<Template, ConfigError> {
        let template =
            Template::new(text.as_str(), place).map_err(|error| compile_error(text, error))?;
        self.check_names(text, &template)?;
        Ok(template)
    }

    /// A template that may hold a password, so that an error names it by `label` and does not quote it.
    pub(super) fn secret_template(
        &self,
        text: &Text,
        place: Place,
        label: &str,
    ) -> Result<Template, ConfigError> {
        let template = Template::new(text.as_str(), place)
            .map_err(|error| compile_error(text, error.without_text(label)))?;
        self.check_names(text, &template)?;
        Ok(template)
    }

    /// Refuses a name that does not exist. One that minijinja overlooks, as in a slice, is only a warning.
    fn check_names(&self, text: &Text, template: &Template) -> Result<(), ConfigError> {
        let undeclared = LazyCell::new(|| template.undeclared_names());
        for reference in template.references() {
            let Err(reason) = self.resolve(reference) else {
                continue;
            };
            let error = error_in_template(text, reference.line, &reason);
            if undeclared
                .iter()
                .any(|name| reason.is_about(reference, name))
            {
                return Err(error);
            }
            self.warnings.borrow_mut().push(error);
        }
        Ok(())
    }

    fn resolve(&self, reference: &Reference) -> Result<(), NameError> {
        let variable = reference.variable.as_str();
        let variables = [&Dependencies::VARIABLES, self.local_variables].concat();
        if !variables.contains(&variable) {
            return Err(NameError::UnknownVariable {
                name: variable.to_owned(),
                suggestion: suggest(variable, variables),
            });
        }
        if variable == "process" && self.process == ProcessKind::None {
            return Err(NameError::NoProcess);
        }
        let (Some(member), Some(members)) = (&reference.member, self.members_of(variable)) else {
            return Ok(());
        };
        if members.contains(&member.as_str())
            || (variable == "parameters" && self.is_in_family(member))
        {
            return Ok(());
        }
        for known in &members {
            if known.split(['.', '-']).next() == Some(member) {
                return Err(NameError::NeedsSubscript {
                    variable: variable.to_owned(),
                    member: (*known).to_owned(),
                });
            }
        }
        Err(NameError::UnknownMember {
            variable: variable.to_owned(),
            member: member.clone(),
            suggestion: suggest(member, members),
        })
    }

    /// `None` for a variable whose members the config does not tell.
    fn members_of(&self, variable: &str) -> Option<Vec<&str>> {
        match variable {
            "process" => Some(vec!["pid", "pids", "parent", "root"]),
            "pod" => Some(vec!["name", "namespace", "labels"]),
            "parameters" => Some(
                self.spec
                    .parameters()
                    .map(|(name, _)| name.trim_end_matches(".*"))
                    .collect(),
            ),
            "sources" => Some(self.spec.sources().map(|(name, _)| name.as_str()).collect()),
            _ => None,
        }
    }

    fn is_in_family(&self, parameter: &str) -> bool {
        self.spec
            .parameters()
            .filter_map(|(name, _)| name.strip_suffix('*'))
            .any(|prefix| parameter.starts_with(prefix))
    }
}

fn compile_error(text: &Text, error: TemplateError) -> ConfigError {
    error_in_template(text, error.line.unwrap_or(1), error.cause)
}

/// An error on a line of a template, counted from one. A block's own line is that of its first line of text.
fn error_in_template(text: &Text, line: usize, message: impl Display) -> ConfigError {
    ConfigError::on_line(text.line + line.saturating_sub(1), message)
}

impl NameError {
    /// Whether the part of `reference` that is wrong also stands in a dotted name such as `pod.nmae`.
    fn is_about(&self, reference: &Reference, dotted_name: &str) -> bool {
        let mut parts = dotted_name.split('.');
        if parts.next() != Some(&reference.variable) {
            return false;
        }
        match self {
            Self::UnknownVariable { .. } | Self::NoProcess => true,
            Self::UnknownMember { .. } | Self::NeedsSubscript { .. } => {
                parts.next() == reference.member.as_deref()
            }
        }
    }
}
