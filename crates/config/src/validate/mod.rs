//! Checks a service as it was written, and makes a [`Service`] of it.

mod action;
mod context;
mod edit;
mod file;
mod http;
mod keys;
mod parameter;
mod paths;
mod settings;
mod source;
mod template;
mod unused_keys;
mod unused_parameters;

use std::{cell::RefCell, collections::BTreeMap, sync::Arc, time::Duration};

use configurator_util::yaml::{At, ConfigError};
use context::{Context, ProcessKind};
pub use keys::bad_regex;
use keys::optional;

use crate::{
    functions,
    service::{Absence, DriftAction, DriftPolicy, Matcher, Search, Service},
    shape::Text,
    spec,
    template::{Place, Template},
};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_DRIFT_INTERVAL: Duration = Duration::from_secs(30);
const MIN_DRIFT_INTERVAL: Duration = Duration::from_millis(100);
pub const DEFAULT_INTERPRETER: [&str; 2] = ["sh", "-c"];

/// How this program stands to the services' processes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Sidecar,
    /// Under `exec`: its child is the process of the service that names none.
    Parent,
    /// Attached to a pod that has no volume for it.
    Agent {
        /// For the files that only a recipe's own commands read.
        folder: &'static str,
    },
}

impl Role {
    /// For those who judge a config without knowing the agent's folder.
    pub const ANY_AGENT: Self = Self::Agent {
        folder: "/dev/shm/configurator/files",
    };
}

pub fn service(
    spec: &spec::Service,
    role: Role,
    warnings: &mut Vec<ConfigError>,
) -> Result<Service, ConfigError> {
    if spec.service.as_str().is_empty() {
        return Err(spec.service.error("the service needs a name"));
    }
    // Each parameter takes it over, but it must be valid even if none does.
    keys::max_ttl(spec.max_ttl.as_ref())?;
    let template_warnings = RefCell::default();
    let context = service_context(spec, role, &template_warnings)?;
    let mut service = build_service(&context)?;
    edit::share_formats(&mut service.parameters);
    warnings.extend(template_warnings.take());
    warnings.extend(unused_parameters::check(spec, &service)?);
    warnings.extend(unused_keys::find(spec));
    warnings.extend(paths::check(spec, &service)?);
    warnings.extend(switches_without_original(spec));
    Ok(service)
}

fn service_context<'a>(
    spec: &'a spec::Service,
    role: Role,
    warnings: &'a RefCell<Vec<ConfigError>>,
) -> Result<Context<'a>, ConfigError> {
    let interpreter = match &spec.interpreter {
        Some(text) => keys::interpreter(text)?,
        None => DEFAULT_INTERPRETER.map(String::from).into(),
    };
    let interpreter = functions::with_prelude(interpreter, spec.functions());
    let process = match (&spec.process, role) {
        (Some(_), _) => ProcessKind::Matched,
        (None, Role::Parent) => ProcessKind::Child,
        (None, Role::Sidecar | Role::Agent { .. }) => ProcessKind::None,
    };
    Ok(Context {
        spec,
        interpreter,
        timeout: optional(&spec.timeout, keys::timeout)?.unwrap_or(DEFAULT_TIMEOUT),
        process,
        local_variables: &[],
        warnings,
    })
}

fn build_service(context: &Context<'_>) -> Result<Service, ConfigError> {
    let spec = context.spec;
    let mut service = Service {
        name: spec.service.as_str().to_owned(),
        reload: context.service_hook(&spec.reload)?,
        process: optional(&spec.process, matcher)?,
        absence: absence(context),
        debounce: optional(&spec.debounce, keys::duration)?.unwrap_or_default(),
        env: env(context)?,
        drift: optional(&spec.drift, drift)?,
        journal: optional(&spec.journal, file::output_path)?,
        editable: optional(&spec.editable, search)?,
        placeholder: optional(&spec.placeholder, file::output_path)?,
        ..Service::default()
    };
    for (name, parameter) in spec.parameters() {
        let parameter = context.parameter(name, parameter, service.reload.as_ref())?;
        service.parameters.push(Arc::new(parameter));
    }
    service.settings = context.settings(service.reload.as_ref())?.map(Arc::new);
    for (name, source) in spec.sources() {
        service
            .sources
            .insert(name.clone(), source::source(source)?);
    }
    for file in spec.files.iter().flatten() {
        service.files.push(context.file(file)?);
    }
    service.check = context.service_hook(&spec.check)?;
    service.verify = context.service_hook(&spec.verify)?;
    Ok(service)
}

fn absence(context: &Context<'_>) -> Absence {
    let process = context.spec.process.as_ref();
    let is_optional = process.is_some_and(|process| process.optional.as_deref() == Some(&true));
    match context.process {
        ProcessKind::None => Absence::Proceed,
        ProcessKind::Matched if is_optional => Absence::Proceed,
        ProcessKind::Matched | ProcessKind::Child => Absence::Wait,
    }
}

fn env(context: &Context<'_>) -> Result<BTreeMap<String, Template>, ConfigError> {
    let mut env = BTreeMap::new();
    for (name, text) in context.spec.env.iter().flatten() {
        let template = context.template(text, Place::Word)?;
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(text.error(format!("`{name}` cannot be the name of a variable")));
        }
        if template.names_variable("process") {
            return Err(text.error(
                "`env` cannot use `process`, since it is also rendered while there is no process; use $CONFIGURATOR_PID in the command",
            ));
        }
        env.insert(name.clone(), template);
    }
    let code = functions::join(context.spec.functions())?;
    if !code.is_empty() {
        env.insert(functions::VARIABLE.to_owned(), Template::verbatim(&code));
    }
    Ok(env)
}

fn drift(spec: &At<spec::Drift>) -> Result<DriftPolicy, ConfigError> {
    let every = optional(&spec.every, keys::duration)?.unwrap_or(DEFAULT_DRIFT_INTERVAL);
    if every < MIN_DRIFT_INTERVAL {
        return Err(spec.error(format!("`every` must be at least {MIN_DRIFT_INTERVAL:?}")));
    }
    Ok(DriftPolicy {
        every,
        action: spec.action.unwrap_or(DriftAction::Report),
    })
}

fn switches_without_original(spec: &spec::Service) -> Vec<ConfigError> {
    let mut warnings = Vec::new();
    for (name, definition) in spec.parameters() {
        if let Some(parameter) = &definition.value
            && parameter.enable.is_some()
            && parameter.get.is_none()
            && parameter.default.is_none()
        {
            warnings.push(definition.error(format!(
                "an undo of `{name}` leaves it off, even if the app had it on; \
                 add `get` to read its original value, or `default` to state it"
            )));
        }
    }
    warnings
}

fn matcher(spec: &At<spec::Process>) -> Result<Matcher, ConfigError> {
    let matcher = Matcher {
        name: optional(&spec.name, search)?,
        cmdline: optional(&spec.cmdline, search)?,
        parent: optional(&spec.parent, search)?,
        exclude: optional(&spec.exclude, search)?,
    };
    if matcher.name.is_none() && matcher.cmdline.is_none() && matcher.parent.is_none() {
        return Err(spec.error("process needs a name, cmdline or parent"));
    }
    Ok(matcher)
}

fn search(text: &Text) -> Result<Search, ConfigError> {
    Search::try_from(text.as_str().to_owned()).map_err(|error| bad_regex(text, &error))
}
