//! Finds the parameters that have no action, and that no template gives an effect.

use configurator_util::yaml::ConfigError;

use crate::{
    service::{Control, File, Parameter, Service},
    spec,
    template::Template,
};

/// Refuses a parameter that plainly does nothing, and returns warnings for those whose effect is in doubt.
pub fn check(spec: &spec::Service, service: &Service) -> Result<Vec<ConfigError>, ConfigError> {
    let mut warnings = Vec::new();
    for ((name, definition), parameter) in spec.parameters().zip(&service.parameters) {
        let is_read_by_file = service
            .files
            .iter()
            .any(|file| file.dependencies().reads_parameter(name));
        if parameter.control != Control::Templates || parameter.edit.is_some() || is_read_by_file {
            continue;
        }
        if env_has_reader(service) && service.env_dependencies().reads_parameter(name) {
            if !env_change_takes_effect(service, parameter) {
                warnings.push(definition.error(format!(
                    "only `env` reads `{name}`, so setting it has no effect, except under `configurator exec`; \
                     give it a `reload` that is a command, or use it in a file's template"
                )));
            }
            continue;
        }
        let error = definition.error(format!(
            "`{name}` would do nothing; give it enable and disable, or set, or use it in a file's template"
        ));
        if !seems_to_be_read(service, name) {
            return Err(error);
        }
        warnings.push(error);
    }
    Ok(warnings)
}

fn env_has_reader(service: &Service) -> bool {
    service.has_child() || service.actions().next().is_some()
}

/// Whether a new value in `env` reaches a program: the restarted child, or the command that reloads.
fn env_change_takes_effect(service: &Service, parameter: &Parameter) -> bool {
    let reload = parameter.reload.resolve(service.reload.as_ref());
    service.has_child() || reload.is_some_and(|reload| reload.is_command())
}

/// Whether minijinja's coarser view has it read: to it, `parameters["a"]` may be any parameter.
fn seems_to_be_read(service: &Service, name: &str) -> bool {
    let mut templates: Vec<&Template> = service.files.iter().filter_map(File::template).collect();
    if env_has_reader(service) {
        templates.extend(service.env.values());
    }
    let first_part = name.split('.').next();
    templates
        .into_iter()
        .flat_map(Template::undeclared_names)
        .any(|dotted_name| {
            let mut parts = dotted_name.split('.');
            let is_parameters = parts.next() == Some("parameters");
            let member = parts.next();
            is_parameters && (member.is_none() || member == first_part)
        })
}
