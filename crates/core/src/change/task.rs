//! One action of a change, with everything but the scope that it needs to be rendered.

use std::sync::Arc;

use configurator_api::Scalar;
use configurator_config::{Action, Call, Env, Parameter, Scope, Service, Subject};
use minijinja::Value;

use crate::{
    applied::{BaseInputs, RetiredConfig},
    failure::{Failure, Stage},
    resolved::sources_for_templates,
};

#[derive(Clone, Debug)]
pub struct Task {
    /// The config's key for the action, such as `reload`.
    pub(super) verb: &'static str,
    /// The name of the service or the parameter that has the action.
    pub(super) owner: String,
    pub action: Arc<Action>,
    /// The parameter that it is about, or `None` for an action of the service.
    pub subject: Option<Subject>,
    pub(super) retired: Option<RetiredScope>,
}

/// What a task sees in place of the present config, if it belongs to a parameter that has left it.
#[derive(Clone, Debug)]
pub(super) struct RetiredScope {
    service: Arc<Service>,
    sources: Value,
}

impl Task {
    pub(crate) fn of_service(verb: &'static str, action: &Arc<Action>, service: &Service) -> Self {
        Self {
            verb,
            owner: service.name.clone(),
            action: Arc::clone(action),
            subject: None,
            retired: None,
        }
    }

    /// Asks for a parameter's value, for no change but for a [reading](crate::readings).
    pub(crate) fn reading(action: &Arc<Action>, subject: Subject) -> Self {
        Self {
            verb: "reading",
            owner: subject.name.clone(),
            action: Arc::clone(action),
            subject: Some(subject),
            retired: None,
        }
    }

    /// Asks for the program's settings, which is a reading too.
    pub(crate) fn listing(action: &Arc<Action>) -> Self {
        Self {
            owner: "the settings".to_owned(),
            subject: None,
            ..Self::reading(action, Subject::default())
        }
    }

    pub fn is_reading(&self) -> bool {
        self.verb == "reading"
    }

    /// Such as `reload of nginx`.
    pub fn label(&self) -> String {
        format!("{} of {}", self.verb, self.owner)
    }

    pub fn is_get(&self) -> bool {
        matches!(self.verb, "get" | "effective")
    }

    /// The call and its environment.
    pub fn render(&self, scope: &Scope) -> Result<(Call, Env), Failure> {
        let mut scope = scope.clone();
        scope.subject = self.subject.clone();
        if let Some(retired) = &self.retired {
            scope.service = Arc::clone(&retired.service);
            scope.sources = retired.sources.clone();
        }
        let failure = || {
            Failure::new(
                Stage::Render,
                format!("{} cannot be rendered", self.label()),
            )
        };
        let call = self
            .action
            .render(&scope)
            .map_err(|error| failure().with_detail(error))?;
        let env = scope
            .command_env()
            .map_err(|error| failure().with_detail(error))?;
        Ok((call, env))
    }

    /// Whether it is the undo of a dropped parameter whose config had a Secret source.
    pub fn reads_retired_secret(&self) -> bool {
        self.retired
            .as_ref()
            .is_some_and(|retired| retired.service.has_secret_source())
    }

    /// The same action, with the new value standing in for the previous one.
    pub(super) fn without_previous_value(mut self) -> Self {
        if let Some(subject) = &mut self.subject {
            subject.previous = subject.value.clone();
            subject.original = None;
        }
        self
    }

    /// The same action, from the new value to the previous one.
    pub(crate) fn reversed(&self) -> Self {
        Self {
            subject: self.subject.clone().map(Subject::reversed),
            ..self.clone()
        }
    }
}

impl RetiredScope {
    /// A source that the present config still has is seen as it is now: its password may be new.
    pub fn new(retired: &RetiredConfig, present: &BaseInputs) -> Self {
        let mut sources = retired.sources.clone();
        for (name, objects) in &present.sources {
            if present.service.sources.get(name) == retired.service.sources.get(name) {
                sources.insert(name.clone(), Arc::clone(objects));
            }
        }
        Self {
            service: Arc::clone(&retired.service),
            sources: sources_for_templates(&retired.service, &sources),
        }
    }
}

/// For an action that does not change the parameter. `value` is the one that a Generic sets, if any does.
pub(crate) fn unchanged_subject(
    name: &str,
    parameter: &Parameter,
    value: Option<&Scalar>,
) -> Subject {
    let value = value.or(parameter.schema.default.as_ref());
    Subject {
        name: name.to_owned(),
        key: parameter.key_of(name).map(str::to_owned),
        value: value.cloned(),
        previous: value.cloned(),
        original: None,
    }
}
