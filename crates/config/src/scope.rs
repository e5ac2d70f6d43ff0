//! What templates and commands can see.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use configurator_api::{Labels, Scalar};
use minijinja::{
    Value, context,
    value::{Enumerator, Object, Serde},
};
use serde::{Deserialize, Serialize};

use crate::{
    functions,
    service::Service,
    template::{TemplateError, Variables},
};

/// Linux's limit on a variable, less the `=` and the closing NUL.
const MAX_VARIABLE_BYTES: usize = 128 * 1024 - 2;

/// Variables that are added to a program's environment.
pub type Env = Vec<(String, String)>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pod {
    pub name: String,
    pub namespace: String,
    pub labels: Labels,
}

/// A service's process. With its start time, a pid names one process and no other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    /// In clock ticks since boot.
    pub started: u64,
    pub parent: i32,
    /// This one, and then the others that match.
    pub pids: Vec<i32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<Peer>,
}

/// A process that matches beside the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Peer {
    pub pid: i32,
    pub started: u64,
    /// Whether it has run for too long to be a probe, so that its exit counts as the app's.
    pub is_lasting: bool,
}

impl Process {
    /// Whether this is still the app that was seen `earlier`: neither its first process nor a lasting peer has exited.
    pub fn is(&self, earlier: &Self) -> bool {
        let mut lasting_peers = earlier.peers.iter().filter(|peer| peer.is_lasting);
        (self.pid, self.started) == (earlier.pid, earlier.started)
            && lasting_peers.all(|peer| self.pids.contains(&peer.pid))
    }

    /// Whether a peer has turned up since `earlier`.
    pub fn has_new_peer(&self, earlier: &Self) -> bool {
        let mut peers = self.peers.iter();
        peers.any(|peer| !earlier.pids.contains(&peer.pid))
    }

    /// When this one and each of its peers started.
    pub fn start_ticks(&self) -> impl Iterator<Item = u64> {
        let of_peers = self.peers.iter().map(|peer| peer.started);
        std::iter::once(self.started).chain(of_peers)
    }
}

/// The parameter that an action is about.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub name: String,
    pub key: Option<String>,
    pub value: Option<Scalar>,
    pub previous: Option<Scalar>,
    /// What an undo goes back to, if that is known.
    pub original: Option<Scalar>,
}

impl Subject {
    pub fn reversed(self) -> Self {
        Self {
            value: self.previous,
            previous: self.value,
            ..self
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub service: Arc<Service>,
    /// The parameters that a Generic sets.
    pub values: Arc<BTreeMap<String, Scalar>>,
    /// The parameters that a Generic sets before or after the change that is under way.
    pub involved: Arc<BTreeSet<String>>,
    /// The values that the actions under way lead to, be they those of a change, an undo or a rollback.
    pub together: Arc<BTreeMap<String, Scalar>>,
    pub pod: Arc<Pod>,
    pub sources: Value,
    pub revision: Arc<str>,
    pub process: Option<Process>,
    pub subject: Option<Subject>,
    /// The object and the key that a file in a `from` folder is made of.
    pub entry: Option<(Value, Value)>,
    /// Whether the action is a reading that an operator has asked for.
    pub is_asked: bool,
}

/// Why a program cannot be given its environment.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EnvError {
    #[error("env {name}: {error}")]
    Template { name: String, error: TemplateError },
    #[error("{0} would hold a NUL character, which an environment variable cannot")]
    Nul(String),
    #[error("{0} would be over the limit of 128 KiB for a variable")]
    TooLong(String),
}

impl Scope {
    /// The service's `env`.
    pub fn env(&self) -> Result<Env, EnvError> {
        let mut env = Env::new();
        for (name, template) in &self.service.env {
            // Only commands get the functions. The child of `exec` would be restarted whenever they change.
            if name == functions::VARIABLE {
                continue;
            }
            let value = template.render(self).map_err(|error| EnvError::Template {
                name: name.clone(),
                error,
            })?;
            env.push(variable(name, value)?);
        }
        Ok(env)
    }

    /// All that is added to the environment of a command.
    pub fn command_env(&self) -> Result<Env, EnvError> {
        let subject = self.subject.clone().unwrap_or_default();
        let pid = self.process.as_ref().map(|process| process.pid.to_string());
        let built_in = [
            ("CONFIGURATOR_SERVICE", Some(self.service.name.clone())),
            ("CONFIGURATOR_PID", pid),
            ("CONFIGURATOR_PARAMETER", Some(subject.name)),
            ("CONFIGURATOR_KEY", subject.key),
            (
                "CONFIGURATOR_VALUE",
                subject.value.as_ref().map(Scalar::to_string),
            ),
            (
                "CONFIGURATOR_PREVIOUS",
                subject.previous.as_ref().map(Scalar::to_string),
            ),
        ];
        let mut env = self.env()?;
        if let Some(code) = self.service.env.get(functions::VARIABLE) {
            env.push(variable(functions::VARIABLE, code.source().to_owned())?);
        }
        for (name, value) in built_in {
            env.push(variable(name, value.unwrap_or_default())?);
        }
        // Journals hold digests of commands with their variables, so one that says nothing must not change those.
        for (name, value) in self.facts_of_change() {
            if !value.is_empty() {
                env.push(variable(name, value)?);
            }
        }
        Ok(env)
    }

    fn facts_of_change(&self) -> [(&'static str, String); 5] {
        let subject = self.subject.as_ref();
        let original = subject.and_then(|subject| subject.original.as_ref());
        let goes_back = |name: &String| !self.values.contains_key(name);
        let is_undo = match subject {
            Some(subject) => goes_back(&subject.name),
            None => self.involved.iter().any(goes_back),
        };
        [
            (
                "CONFIGURATOR_ORIGINAL",
                original.map(Scalar::to_string).unwrap_or_default(),
            ),
            (
                "CONFIGURATOR_UNDO",
                if is_undo { "true" } else { "" }.to_owned(),
            ),
            ("CONFIGURATOR_EDITED_KEYS", self.edited_keys().join(" ")),
            (
                "CONFIGURATOR_ASKED",
                if self.is_asked { "true" } else { "" }.to_owned(),
            ),
            ("CONFIGURATOR_PIDS", self.several_pids().join(" ")),
        ]
    }

    /// Empty unless more than one process matches.
    fn several_pids(&self) -> Vec<String> {
        match &self.process {
            Some(process) if process.pids.len() > 1 => {
                process.pids.iter().map(i32::to_string).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The keys that the involved parameters edit, each as a dotted path.
    fn edited_keys(&self) -> Vec<String> {
        // This is asked for each command, and a change may have one for each involved parameter.
        if !self.service.has_edits() {
            return Vec::new();
        }
        let edits = self.involved.iter().filter_map(|name| {
            let parameter = self.service.parameter(name).ok()?;
            parameter.key_edit(name)
        });
        edits.map(|edit| edit.key.join(".")).collect()
    }

    /// The key of the file that is being named, or else that of the family's member.
    fn key(&self) -> Option<Value> {
        match &self.entry {
            Some((_, key)) => Some(key.clone()),
            None => self.subject.as_ref()?.key.as_ref().map(Value::from),
        }
    }
}

/// A variable that `execve` will take.
fn variable(name: &str, value: String) -> Result<(String, String), EnvError> {
    let name = name.to_owned();
    if value.contains('\0') {
        Err(EnvError::Nul(name))
    } else if name.len() + value.len() > MAX_VARIABLE_BYTES {
        Err(EnvError::TooLong(name))
    } else {
        Ok((name, value))
    }
}

impl Variables for Scope {
    fn to_value(&self) -> Value {
        Value::from_object(self.clone())
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let value = match name.as_str()? {
            "value" => scalar_value(self.subject.as_ref()?.value.as_ref()),
            "previous" => scalar_value(self.subject.as_ref()?.previous.as_ref()),
            "together" => Value::from(Serde(&*self.together)),
            "key" => self.key()?,
            "object" => self.entry.as_ref()?.0.clone(),
            "parameters" => Value::from_object(Parameters(Arc::clone(self))),
            "process" => process_value(self.process.as_ref()?),
            "pod" => Value::from(Serde(&*self.pod)),
            "sources" => self.sources.clone(),
            "env" => own_environment(),
            "revision" => Value::from(&self.revision),
            _ => return None,
        };
        Some(value)
    }
}

fn scalar_value(scalar: Option<&Scalar>) -> Value {
    Value::from(Serde(scalar))
}

fn process_value(process: &Process) -> Value {
    context! {
        pid => process.pid,
        parent => process.parent,
        pids => process.pids.clone(),
        root => format!("/proc/{}/root", process.pid),
    }
}

/// The sidecar's variables, but for those that are not UTF-8.
fn own_environment() -> Value {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Value::from_pairs(variables)
}

/// Each parameter's value, else its default, else none. A family's name gives its members by key.
#[derive(Debug)]
struct Parameters(Arc<Scope>);

impl Object for Parameters {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let Scope {
            service, values, ..
        } = &*self.0;
        let name = name.as_str()?;
        if let Ok(parameter) = service.parameter(name) {
            let value = values.get(name).or(parameter.schema.default.as_ref());
            return Some(scalar_value(value));
        }
        let family_name = format!("{name}.*");
        let family = service
            .parameters
            .iter()
            .find(|parameter| parameter.schema.name == family_name)?;
        let members = values.iter().filter_map(|(name, value)| {
            let key = family.schema.key_of(name)?;
            Some((key, scalar_value(Some(value))))
        });
        Some(Value::from_pairs(members))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let Scope {
            service, values, ..
        } = &*self.0;
        let mut names: BTreeSet<&String> = values.keys().collect();
        for parameter in &service.parameters {
            if parameter.schema.family().is_none() {
                names.insert(&parameter.schema.name);
            }
        }
        Enumerator::Values(names.into_iter().map(Value::from).collect())
    }
}
