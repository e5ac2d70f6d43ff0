//! Checks `settings` and `offer`.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{ParameterSchema, parameter::Domain};
use configurator_util::{
    text::quoted,
    yaml::{At, ConfigError},
};

use super::{
    context::Context,
    keys::{forbid, max_ttl, optional},
    parameter::pattern,
};
use crate::{
    action::Action,
    service::Parameter,
    settings::{Settings, is_setting_pattern},
    shape::Text,
    spec,
};

impl Context<'_> {
    pub(super) fn settings(
        &self,
        service_reload: Option<&Arc<Action>>,
    ) -> Result<Option<Settings>, ConfigError> {
        let offer = offer(self.spec)?;
        let Some(spec) = &self.spec.settings else {
            return Ok(None);
        };
        let Some(list) = &spec.list else {
            return Err(spec.error("`settings` needs `list`, an action that prints them"));
        };
        let mut withhold = BTreeMap::new();
        for (reason, patterns) in spec.withhold.iter().flatten() {
            let patterns = patterns.iter().map(name_pattern);
            withhold.insert(reason.clone(), patterns.collect::<Result<_, _>>()?);
        }
        let mut aliases = BTreeMap::new();
        for (setting, parameter) in spec.aliases.iter().flatten() {
            aliases.insert(setting.clone(), parameter.as_str().to_owned());
        }
        Ok(Some(Settings {
            offer,
            list: Arc::new(self.action(list)?),
            each: optional(&spec.each, |each| self.each(each, service_reload))?.map(Arc::new),
            withhold,
            aliases,
        }))
    }

    /// It is checked as a family, so that its actions and its `edit` have the setting's name as their `key`.
    fn each(
        &self,
        spec: &At<spec::Parameter>,
        service_reload: Option<&Arc<Action>>,
    ) -> Result<Parameter, ConfigError> {
        let reason = "is not for `each`, since the list describes each setting";
        forbid("type", &spec.r#type, reason)?;
        forbid("description", &spec.description, reason)?;
        forbid("default", &spec.default, reason)?;
        forbid("values", &spec.values, reason)?;
        forbid("min", &spec.min, reason)?;
        forbid("max", &spec.max, reason)?;
        forbid("key", &spec.key, reason)?;
        forbid("members", &spec.members, reason)?;
        if spec.edit.is_none()
            && (spec.set.is_none() || (spec.get.is_none() && spec.unset.is_none()))
        {
            return Err(
                spec.error("`each` needs `edit`, or `set` with `get` or `unset` to undo it")
            );
        }
        let schema = ParameterSchema {
            name: "settings.*".to_owned(),
            domain: Domain::text(optional(&spec.pattern, pattern)?),
            key: None,
            default: None,
            max_ttl: max_ttl(spec.max_ttl.as_ref().or(self.spec.max_ttl.as_ref()))?,
            description: String::new(),
        };
        self.parameter_with(schema, &spec.with_value(&spec.value), service_reload)
    }
}

/// The names and patterns under `offer`.
fn offer(spec: &spec::Service) -> Result<Vec<String>, ConfigError> {
    let Some(offer) = &spec.offer else {
        return Ok(Vec::new());
    };
    let mut patterns = Vec::new();
    for word in offer.items() {
        match word.as_str() {
            "all" => patterns.push("*".to_owned()),
            "true" | "false" => {
                return Err(
                    offer.error("write `offer: all`, a list of names, or `offer: []` for none")
                );
            }
            _ => patterns.push(name_pattern(&offer.with_value(word.clone()))?),
        }
    }
    let settings = spec.settings.as_ref();
    if !patterns.is_empty() && settings.is_none_or(|settings| settings.each.is_none()) {
        return Err(offer.error(
            "this config cannot ask its program for settings to offer; add `settings` with `list` and `each`",
        ));
    }
    Ok(patterns)
}

fn name_pattern(text: &Text) -> Result<String, ConfigError> {
    let word = text.as_str();
    if !is_setting_pattern(word) {
        return Err(text.error(format!(
            "{} is not a setting's name or a pattern such as `log_*`; write several as a list",
            quoted(word)
        )));
    }
    Ok(word.to_owned())
}
