//! Templates: compiled once, rendered many times.

mod analysis;
#[cfg(test)]
mod analysis_tests;
mod error;
mod filters;
#[cfg(test)]
mod filters_tests;
mod limits;
mod place;
mod program;
mod regex_replace;
mod tree;

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock, OnceLock},
};

use analysis::Analysis;
pub use analysis::Reference;
pub use error::TemplateError;
use minijinja::{Environment, Value};
pub use place::Place;
use program::Program;
use serde::{Deserialize, Serialize};

use crate::dependencies::Dependencies;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    source: String,
    place: Place,
    /// Empty until first use in a template that was read from the journal.
    #[serde(skip)]
    compiled: OnceLock<Compiled>,
}

#[derive(Clone, Debug)]
enum Compiled {
    /// There is nothing to fill in.
    Literal,
    Program(Arc<Program>),
    Invalid(TemplateError),
}

/// What a template can be rendered with.
pub trait Variables {
    fn to_value(&self) -> Value;
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source && self.place == other.place
    }
}

impl Template {
    /// A text in which `{{` means nothing.
    pub(crate) fn verbatim(source: &str) -> Self {
        Self {
            source: source.to_owned(),
            place: Place::Verbatim,
            compiled: OnceLock::new(),
        }
    }

    pub(crate) fn new(source: &str, place: Place) -> Result<Self, TemplateError> {
        let template = Self {
            place,
            ..Self::verbatim(source)
        };
        match template.compiled() {
            Compiled::Literal => {}
            Compiled::Program(program) => program
                .trial_run()
                .map_err(|error| TemplateError::new(&error, source))?,
            Compiled::Invalid(error) => return Err(error.clone()),
        }
        Ok(template)
    }

    pub fn render(&self, variables: &impl Variables) -> Result<String, TemplateError> {
        match self.compiled() {
            Compiled::Literal => Ok(self.source.clone()),
            Compiled::Program(program) => program
                .run(variables.to_value())
                .map_err(|error| TemplateError::new(&error, &self.source)),
            Compiled::Invalid(error) => Err(error.clone()),
        }
    }

    pub fn dependencies(&self) -> &Dependencies {
        &self.analysis().dependencies
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    /// Each place where it reads a variable that it has not assigned, and that is not a built-in function.
    pub(super) fn references(&self) -> &[Reference] {
        &self.analysis().references
    }

    /// The names such as `process.pid` that minijinja itself finds. Only these can get a config refused, since
    /// configs that are in use may hold mistakes that it overlooks.
    pub(super) fn undeclared_names(&self) -> HashSet<String> {
        if !matches!(self.compiled(), Compiled::Program(_)) {
            return HashSet::new();
        }
        let mut environment = Environment::empty();
        if let Ok(syntax) = program::syntax(self.place) {
            environment.set_syntax(syntax);
        }
        match environment.template_from_str(&self.source) {
            Ok(template) => template.undeclared_variables(true),
            Err(_) => HashSet::new(),
        }
    }

    /// Whether it reads the variable in a way that can get a config refused.
    pub(super) fn names_variable(&self, variable: &str) -> bool {
        let is_referenced = self
            .references()
            .iter()
            .any(|reference| reference.variable == variable);
        is_referenced
            && self
                .undeclared_names()
                .iter()
                .any(|name| name.split('.').next() == Some(variable))
    }

    fn analysis(&self) -> &Analysis {
        static EMPTY: LazyLock<Analysis> = LazyLock::new(Analysis::default);
        match self.compiled() {
            Compiled::Program(program) => &program.analysis,
            Compiled::Literal | Compiled::Invalid(_) => &EMPTY,
        }
    }

    fn compiled(&self) -> &Compiled {
        self.compiled.get_or_init(|| {
            if self.is_literal() {
                return Compiled::Literal;
            }
            match Program::compile(&self.source, self.place) {
                Ok(program) => Compiled::Program(Arc::new(program)),
                Err(error) => Compiled::Invalid(TemplateError::new(&error, &self.source)),
            }
        })
    }

    fn is_literal(&self) -> bool {
        let has_tags = ["{{", "{%", "{#"]
            .iter()
            .any(|tag| self.source.contains(tag));
        self.place == Place::Verbatim || !has_tags
    }
}
