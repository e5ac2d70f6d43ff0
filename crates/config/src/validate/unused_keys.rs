//! Finds the keys of a valid config that can have no effect where they stand.

use configurator_util::yaml::ConfigError;

use super::keys;
use crate::{functions, spec};

/// A warning for each.
pub fn find(spec: &spec::Service) -> Vec<ConfigError> {
    let mut warnings = Vec::from_iter(unread_functions(spec));
    for (_, parameter) in spec.parameters() {
        let Some(parameter) = &parameter.value else {
            continue;
        };
        if let Some(unset) = &parameter.unset
            && parameter.default.is_some()
        {
            warnings
                .push(unset.error("`unset` never runs, since an undo sets the `default` instead"));
        }
        if let Some(reapply) = &parameter.reapply
            && parameter.set.is_none()
            && parameter.enable.is_none()
        {
            warnings
                .push(reapply.error("`reapply` has no effect, since the parameter has no action"));
        }
    }
    for (_, source) in spec.sources() {
        if let Some(optional) = &source.optional
            && source.selector.is_some()
        {
            warnings.push(optional.error(
                "`optional` has no effect, since a source with a selector may always be empty",
            ));
        }
    }
    warnings
}

fn unread_functions(spec: &spec::Service) -> Option<ConfigError> {
    let interpreter = spec.interpreter.as_ref()?;
    let is_shell = functions::is_shell(&keys::interpreter(interpreter).ok()?);
    if is_shell || spec.functions().is_empty() {
        return None;
    }
    Some(interpreter.error(
        "this interpreter does not read `functions`, since it is not a shell such as `sh -c`",
    ))
}
