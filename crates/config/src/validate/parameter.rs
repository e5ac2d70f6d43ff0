//! Checks a parameter.

use std::sync::Arc;

use configurator_api::{
    ParameterSchema, Scalar,
    parameter::{Domain, Pattern},
};
use configurator_util::{
    text::suggest,
    yaml::{At, ConfigError},
};

use super::{
    context::Context,
    edit, keys,
    keys::{bad_regex, forbid, optional},
};
use crate::{
    action::Action,
    functions,
    service::{Control, Parameter, Reapply},
    shape::Text,
    spec,
};

const TYPES: [&str; 4] = ["boolean", "integer", "enum", "string"];
const ONLY_FOR_FAMILY: &str = "is only for a family, whose name ends in `.*`";

type ParameterSpec<'a> = At<&'a spec::Parameter>;

impl Context<'_> {
    pub(super) fn parameter(
        &self,
        name: &str,
        spec: &At<Option<spec::Parameter>>,
        service_reload: Option<&Arc<Action>>,
    ) -> Result<Parameter, ConfigError> {
        let no_keys = spec::Parameter::default();
        let spec = spec.with_value(spec.value.as_ref().unwrap_or(&no_keys));
        let schema = schema(name, &spec, self.spec.max_ttl.as_ref())?;
        self.parameter_with(schema, &spec, service_reload)
    }

    pub(super) fn parameter_with(
        &self,
        schema: ParameterSchema,
        spec: &ParameterSpec<'_>,
        service_reload: Option<&Arc<Action>>,
    ) -> Result<Parameter, ConfigError> {
        let context = self.for_parameter(&schema, spec)?;
        let edit = edit::key_edit(spec.value, &schema)?;
        let control = match schema.domain {
            Domain::Boolean => context.switch(&schema.name, spec)?,
            _ => context.setter(&schema, spec)?,
        };
        let reload = context.hook(&spec.reload)?;
        let reapply = match &spec.reapply {
            _ if control == Control::Templates => Reapply::Never,
            Some(reapply) => reapply.value,
            None if reload.resolve(service_reload).is_some() => Reapply::Never,
            None => Reapply::Restart,
        };
        Ok(Parameter {
            members: members(&schema, spec)?,
            schema,
            control,
            edit,
            effective: context.optional_action(&spec.effective)?,
            reload,
            verify: context.hook(&spec.verify)?,
            reapply,
            lasting: spec.lasting.unwrap_or(false),
            is_offered: false,
        })
    }

    fn for_parameter(
        &self,
        schema: &ParameterSchema,
        spec: &ParameterSpec<'_>,
    ) -> Result<Self, ConfigError> {
        let mut context = self.clone();
        if let Some(text) = &spec.interpreter {
            let interpreter = keys::interpreter(text)?;
            context.interpreter = functions::with_prelude(interpreter, self.spec.functions());
        }
        context.local_variables = match schema.family() {
            Some(_) => &["value", "previous", "together", "key"],
            None => &["value", "previous", "together"],
        };
        Ok(context)
    }

    /// How a boolean is turned.
    fn switch(&self, name: &str, spec: &ParameterSpec<'_>) -> Result<Control, ConfigError> {
        let reason = "is not for a boolean; give a `type`, or use enable and disable";
        forbid("set", &spec.set, reason)?;
        forbid("unset", &spec.unset, reason)?;
        let enable = self.optional_action(&spec.enable)?;
        let disable = self.optional_action(&spec.disable)?;
        match (&enable, &disable) {
            (None, None) => {
                let reason = "needs `enable` and `disable` beside it; to only read the value, use `effective`";
                forbid("get", &spec.get, reason)?;
                Ok(Control::Templates)
            }
            (Some(_), None) => Err(spec.error(format!("`{name}` cannot be undone; add `disable`"))),
            (None, Some(_)) => {
                Err(spec.error(format!("`{name}` cannot be turned on; add `enable`")))
            }
            (Some(_), Some(_)) => Ok(Control::Switch {
                enable,
                disable,
                get: self.optional_action(&spec.get)?,
            }),
        }
    }

    /// How a parameter of any other type is turned.
    fn setter(
        &self,
        schema: &ParameterSchema,
        spec: &ParameterSpec<'_>,
    ) -> Result<Control, ConfigError> {
        let reason = "is only for a boolean; use `set`";
        forbid("enable", &spec.enable, reason)?;
        forbid("disable", &spec.disable, reason)?;
        let Some(set) = self.optional_action(&spec.set)? else {
            let reason = "needs `set` beside it; to only read the value, use `effective`";
            forbid("get", &spec.get, reason)?;
            forbid("unset", &spec.unset, "needs `set` beside it")?;
            return Ok(Control::Templates);
        };
        let get = self.optional_action(&spec.get)?;
        let unset = self.optional_action(&spec.unset)?;
        if get.is_none() && unset.is_none() && schema.default.is_none() {
            let name = &schema.name;
            return Err(spec.error(format!(
                "`{name}` cannot be undone; add `get`, `default` or `unset`"
            )));
        }
        Ok(Control::Setter { set, get, unset })
    }

    fn optional_action(
        &self,
        spec: &Option<At<spec::Action>>,
    ) -> Result<Option<Arc<Action>>, ConfigError> {
        optional(spec, |spec| self.action(spec).map(Arc::new))
    }
}

fn schema(
    name: &str,
    spec: &ParameterSpec<'_>,
    service_max_ttl: Option<&Text>,
) -> Result<ParameterSchema, ConfigError> {
    let family = name.strip_suffix(".*");
    let stem = family.unwrap_or(name);
    if stem.is_empty() || stem.contains(['*', '=']) {
        return Err(spec.error(format!(
            "`{name}` cannot name a parameter; a family is written like `logger.*`"
        )));
    }
    if family.is_none() {
        forbid("key", &spec.key, ONLY_FOR_FAMILY)?;
    }
    let domain = domain(spec)?;
    let description = spec.description.as_ref().map_or("", |text| text.as_str());
    Ok(ParameterSchema {
        name: name.to_owned(),
        key: optional(&spec.key, pattern)?,
        default: optional(&spec.default, |text| default_value(text, &domain))?,
        max_ttl: keys::max_ttl(spec.max_ttl.as_ref().or(service_max_ttl))?,
        description: description.trim().to_owned(),
        domain,
    })
}

fn members(schema: &ParameterSchema, spec: &ParameterSpec<'_>) -> Result<Vec<String>, ConfigError> {
    let Some(family) = schema.family() else {
        forbid("members", &spec.members, ONLY_FOR_FAMILY)?;
        return Ok(Vec::new());
    };
    let mut names = Vec::new();
    for key in spec.members.iter().flat_map(|keys| &keys.value) {
        schema
            .check_key(key.as_str())
            .map_err(|error| key.error(error.to_string()))?;
        names.push(format!("{family}{}", key.as_str()));
    }
    Ok(names)
}

fn default_value(text: &Text, domain: &Domain) -> Result<Scalar, ConfigError> {
    let value = Scalar::Text(text.as_str().to_owned());
    // The guard on strings is against operators. The owner's own default can be any text, such as none at all.
    if let Domain::String { .. } = domain {
        return Ok(value);
    }
    domain
        .accept(&value)
        .map_err(|reason| text.error(format!("the default {reason}")))
}

fn domain(spec: &ParameterSpec<'_>) -> Result<Domain, ConfigError> {
    let type_name = optional(&spec.r#type, known_type)?.unwrap_or("boolean");
    forbid_keys_of_other_types(spec, type_name)?;
    match type_name {
        "integer" => integer_domain(spec),
        "enum" => enum_domain(spec),
        "string" => Ok(Domain::text(optional(&spec.pattern, pattern)?)),
        _ => Ok(Domain::Boolean),
    }
}

fn known_type(text: &Text) -> Result<&'static str, ConfigError> {
    let name = text.as_str();
    match TYPES.into_iter().find(|known| *known == name) {
        Some(known) => Ok(known),
        None => Err(text.error(format!("unknown type `{name}`; {}", suggest(name, TYPES)))),
    }
}

fn forbid_keys_of_other_types(
    spec: &ParameterSpec<'_>,
    type_name: &str,
) -> Result<(), ConfigError> {
    if type_name != "integer" {
        forbid("min", &spec.min, "needs `type: integer`")?;
        forbid("max", &spec.max, "needs `type: integer`")?;
    }
    if type_name != "enum" {
        forbid("values", &spec.values, "needs `type: enum`")?;
    }
    if type_name != "string" {
        forbid("pattern", &spec.pattern, "needs `type: string`")?;
    }
    Ok(())
}

fn integer_domain(spec: &ParameterSpec<'_>) -> Result<Domain, ConfigError> {
    let min = spec.min.as_deref().copied();
    let max = spec.max.as_deref().copied();
    if let (Some(min), Some(max)) = (min, max)
        && min > max
    {
        return Err(spec.error("min is greater than max"));
    }
    Ok(Domain::Integer { min, max })
}

fn enum_domain(spec: &ParameterSpec<'_>) -> Result<Domain, ConfigError> {
    match &spec.values {
        Some(values) if !values.is_empty() => Ok(Domain::Enum {
            values: values.iter().map(|value| value.0.clone()).collect(),
        }),
        _ => Err(spec.error("an enum needs `values`")),
    }
}

pub(super) fn pattern(text: &Text) -> Result<Pattern, ConfigError> {
    Pattern::new(text.as_str()).map_err(|error| bad_regex(text, &error))
}
