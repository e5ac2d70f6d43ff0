//! The things that a sidecar can do to a service.

use std::{fmt, time::Duration};

use configurator_util::{text::redact_urls, url::redact_url};
use serde::{Deserialize, Serialize};

use crate::{
    dependencies::Dependencies,
    http::Http,
    signal::Signal,
    template::{Template, TemplateError, Variables},
};

/// Far longer than a restart takes, since `exec` gives up by itself on a child that will not end.
const RESTART_TIMEOUT: Duration = Duration::from_secs(300);

/// The variables that tell a command which parameter it runs for.
const SUBJECT_VARIABLES: [&str; 6] = [
    "CONFIGURATOR_PARAMETER",
    "CONFIGURATOR_KEY",
    "CONFIGURATOR_VALUE",
    "CONFIGURATOR_PREVIOUS",
    "CONFIGURATOR_ORIGINAL",
    "CONFIGURATOR_UNDO",
];

/// An action whose texts are still templates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action<Text = Template> {
    pub form: Form<Text>,
    pub timeout: Duration,
    /// A regex that the output must contain.
    pub expect: Option<Text>,
}

/// An action with its templates filled in. `Display` shows no header, and no credentials in a URL.
pub type Call = Action<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form<Text = Template> {
    Shell {
        interpreter: Vec<String>,
        text: Text,
    },
    Argv(Vec<Text>),
    Signal(Signal),
    Http(Box<Http<Text>>),
    Socket {
        address: Text,
        send: Text,
    },
    /// The path of a file.
    Read(Text),
    Restart,
    Steps(Vec<Action<Text>>),
}

impl Action {
    /// An action that takes any output.
    pub(super) fn new(form: Form, timeout: Duration) -> Self {
        Self {
            form,
            timeout,
            expect: None,
        }
    }

    /// For a child whose environment has changed.
    pub fn restart() -> Self {
        Self::new(Form::Restart, RESTART_TIMEOUT)
    }

    pub fn render(&self, variables: &impl Variables) -> Result<Call, TemplateError> {
        let form = self.form.render(variables)?;
        let expect = self.expect.as_ref().map(|regex| regex.render(variables));
        Ok(Call {
            form,
            timeout: self.timeout,
            expect: expect.transpose()?,
        })
    }

    /// What its own templates read. A command also sees the service's `env`.
    pub fn dependencies(&self) -> Dependencies {
        Dependencies::union(self.templates().into_iter().map(Template::dependencies))
    }

    /// Whether it or one of its steps runs a program, which then sees the service's `env`.
    pub fn is_command(&self) -> bool {
        self.any_form(&|form| matches!(form, Form::Shell { .. } | Form::Argv(_)))
    }

    /// Whether its text names a variable that tells which parameter it runs for, such as `CONFIGURATOR_VALUE`.
    pub fn reads_subject_from_env(&self) -> bool {
        self.templates().iter().any(|template| {
            let source = template.source();
            SUBJECT_VARIABLES.iter().any(|name| source.contains(name))
        })
    }

    /// Whether it means nothing without the service's process.
    pub fn needs_process(&self) -> bool {
        self.any_form(&|form| matches!(form, Form::Signal(_)))
            || self.dependencies().reads_process()
    }

    /// Whether its form, or that of one of its steps, passes the test.
    pub fn any_form(&self, test: &dyn Fn(&Form) -> bool) -> bool {
        match &self.form {
            Form::Steps(steps) => steps.iter().any(|step| step.any_form(test)),
            form => test(form),
        }
    }

    /// Whether its text holds these words.
    pub fn mentions(&self, words: &str) -> bool {
        let mut templates = self.templates().into_iter();
        templates.any(|template| template.source().contains(words))
    }

    pub(super) fn templates(&self) -> Vec<&Template> {
        let mut templates = match &self.form {
            Form::Shell { text, .. } | Form::Read(text) => vec![text],
            Form::Argv(words) => words.iter().collect(),
            Form::Http(http) => http.templates(),
            Form::Socket { address, send } => vec![address, send],
            Form::Steps(steps) => steps.iter().flat_map(Self::templates).collect(),
            Form::Signal(_) | Form::Restart => Vec::new(),
        };
        templates.extend(&self.expect);
        templates
    }
}

impl Form {
    fn render(&self, variables: &impl Variables) -> Result<Form<String>, TemplateError> {
        let rendered = match self {
            Self::Shell { interpreter, text } => Form::Shell {
                interpreter: interpreter.clone(),
                text: text.render(variables)?,
            },
            Self::Argv(words) => {
                let words = words.iter().map(|word| word.render(variables));
                Form::Argv(words.collect::<Result<_, _>>()?)
            }
            Self::Signal(signal) => Form::Signal(*signal),
            Self::Http(http) => Form::Http(Box::new(http.render(variables)?)),
            Self::Socket { address, send } => Form::Socket {
                address: address.render(variables)?,
                send: send.render(variables)?,
            },
            Self::Read(path) => Form::Read(path.render(variables)?),
            Self::Restart => Form::Restart,
            Self::Steps(steps) => {
                let steps = steps.iter().map(|step| step.render(variables));
                Form::Steps(steps.collect::<Result<_, _>>()?)
            }
        };
        Ok(rendered)
    }
}

impl fmt::Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let description = match &self.form {
            Form::Shell { text, .. } => text.trim_end().to_owned(),
            Form::Argv(words) => shell_words::join(words),
            Form::Signal(signal) => format!("signal {}", signal.name()),
            Form::Http(http) => {
                let line = format!("{} {}", http.method, redact_url(&http.url));
                match &http.body {
                    Some(body) => format!("{line} {}", body.trim_end()),
                    None => line,
                }
            }
            Form::Socket { address, send } => format!("send to {address}: {}", send.trim_end()),
            Form::Read(path) => format!("read {path}"),
            Form::Restart => "restart the child".to_owned(),
            Form::Steps(steps) => {
                let steps: Vec<_> = steps.iter().map(Self::to_string).collect();
                steps.join(", then ")
            }
        };
        formatter.write_str(&redact_urls(&description))
    }
}
