//! Finds the keys of a valid config that can have no effect where they stand.

use configurator_util::yaml::ConfigError;

use crate::spec;

/// A warning for each.
pub fn find(spec: &spec::Service) -> Vec<ConfigError> {
    let mut warnings = Vec::new();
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
