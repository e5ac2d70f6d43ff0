//! Checks an action.

use std::sync::Arc;

use configurator_util::{
    lean_regex::LeanRegex,
    yaml::{At, ConfigError},
};

use super::{
    context::{Context, NO_PROCESS, ProcessKind},
    keys,
    keys::{bad_regex, optional},
};
use crate::{
    action::{Action, Form},
    service::Hook,
    shape::{Shape, Text},
    signal::Signal,
    spec,
    template::{Place, Template},
};

impl Context<'_> {
    /// A parameter's `reload` or `verify`, where `false` means none.
    pub(super) fn hook(&self, spec: &Option<At<spec::Action>>) -> Result<Hook, ConfigError> {
        let Some(spec) = spec else {
            return Ok(Hook::Service);
        };
        match &spec.value {
            Shape::Scalar(text) if text.0 == "false" => Ok(Hook::Nothing),
            _ => Ok(Hook::Own(Arc::new(self.action(spec)?))),
        }
    }

    /// The service's `check`, `reload` or `verify`.
    pub(super) fn service_hook(
        &self,
        spec: &Option<At<spec::Action>>,
    ) -> Result<Option<Arc<Action>>, ConfigError> {
        Ok(self.hook(spec)?.resolve(None).cloned())
    }

    pub(super) fn action(&self, spec: &At<spec::Action>) -> Result<Action, ConfigError> {
        if let Shape::Map(mapping) = &spec.value {
            return self.mapping(&spec.with_value(mapping));
        }
        Ok(Action::new(self.command(spec)?, self.timeout))
    }

    fn command<Map>(&self, spec: &At<Shape<Text, Map>>) -> Result<Form, ConfigError> {
        match &spec.value {
            Shape::Scalar(text) if !text.0.trim().is_empty() => Ok(Form::Shell {
                interpreter: self.interpreter.clone(),
                text: self.template(&spec.with_value(text.clone()), Place::Line)?,
            }),
            Shape::List(words) if !words.is_empty() => {
                let words = words.iter().map(|word| self.template(word, Place::Word));
                Ok(Form::Argv(words.collect::<Result<_, _>>()?))
            }
            _ => Err(spec.error("the command is empty")),
        }
    }

    fn mapping(&self, spec: &At<&spec::Mapping>) -> Result<Action, ConfigError> {
        let own_timeout = optional(&spec.timeout, keys::timeout)?;
        let context = Context {
            timeout: own_timeout.unwrap_or(self.timeout),
            ..self.clone()
        };
        let form = context.form(spec)?;
        if let (Form::Signal(_) | Form::Restart, Some(regex)) = (&form, &spec.r#match) {
            return Err(regex.error("a signal or a restart has no output to match; use `verify`"));
        }
        let timeout = match (&form, own_timeout) {
            (Form::Steps(steps), None) => steps.iter().map(|step| step.timeout).sum(),
            _ => context.timeout,
        };
        let expect = optional(&spec.r#match, |text| self.expected_output(text))?;
        Ok(Action {
            form,
            timeout,
            expect,
        })
    }

    fn form(&self, spec: &At<&spec::Mapping>) -> Result<Form, ConfigError> {
        let mut forms = Vec::new();
        if let Some(command) = &spec.run {
            forms.push(self.command(command));
        }
        if let Some(name) = &spec.signal {
            forms.push(self.signal(name));
        }
        if let Some(http) = &spec.http {
            forms.push(self.http(http));
        }
        if let Some(socket) = &spec.socket {
            forms.push(self.socket(socket));
        }
        if let Some(path) = &spec.read {
            forms.push(self.template(path, Place::Word).map(Form::Read));
        }
        if spec.restart == Some(true) {
            forms.push(self.restart(spec.line));
        }
        if let Some(steps) = &spec.steps
            && !steps.is_empty()
        {
            forms.push(self.steps(steps));
        }
        match <[_; 1]>::try_from(forms) {
            Ok([form]) => form,
            Err(_) => Err(spec.error(
                "an action needs exactly one of run, signal, http, socket, read, restart and steps",
            )),
        }
    }

    fn signal(&self, name: &Text) -> Result<Form, ConfigError> {
        if self.process == ProcessKind::None {
            return Err(name.error(NO_PROCESS));
        }
        let signal = Signal::named(name.as_str()).map_err(|error| name.error(error))?;
        Ok(Form::Signal(signal))
    }

    fn socket(&self, spec: &spec::Socket) -> Result<Form, ConfigError> {
        // With a `{`, it is a template that may give either.
        if !spec.address.as_str().contains(['/', ':', '{']) {
            return Err(spec
                .address
                .error("the address must be host:port, or a path with a slash in it"));
        }
        Ok(Form::Socket {
            address: self.template(&spec.address, Place::Line)?,
            send: self.template(&spec.send, Place::Line)?,
        })
    }

    fn restart(&self, line: usize) -> Result<Form, ConfigError> {
        if self.process != ProcessKind::Child {
            return Err(ConfigError::on_line(
                line,
                "`restart` works only under `configurator exec`, in the service that has no `process`",
            ));
        }
        Ok(Form::Restart)
    }

    fn steps(&self, specs: &[At<spec::Action>]) -> Result<Form, ConfigError> {
        let steps = specs.iter().map(|spec| self.action(spec));
        Ok(Form::Steps(steps.collect::<Result<_, _>>()?))
    }

    fn expected_output(&self, text: &Text) -> Result<Template, ConfigError> {
        let template = self.template(text, Place::Regex)?;
        // With a statement in it there is no one regex to try.
        if !text.as_str().contains("{%") {
            LeanRegex::new(&with_sample_values(text.as_str()))
                .map_err(|error| bad_regex(text, &error))?;
        }
        Ok(template)
    }
}

/// The regex with a digit in place of each `{{ … }}`. Values are literal in a regex, so one is as good as another.
fn with_sample_values(template: &str) -> String {
    let mut parts = template.split("{{");
    let mut regex = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        regex.push('1');
        match part.split_once("}}") {
            Some((_, after)) => regex.push_str(after),
            None => regex.push_str(part),
        }
    }
    regex
}
