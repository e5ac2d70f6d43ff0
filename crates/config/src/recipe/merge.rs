//! Lays a config's own keys over those of its recipe.
//!
//! Each struct is built in full, so that a new key does not compile until it has a rule here.

use std::collections::BTreeMap;

use configurator_util::yaml::{At, ConfigError};

use crate::{
    shape::{Shape, Typed},
    spec,
};

type Parameters = BTreeMap<String, At<Option<spec::Parameter>>>;
type Sources = BTreeMap<String, At<spec::Source>>;

pub fn service(own: spec::Service, base: spec::Service) -> Result<spec::Service, ConfigError> {
    let mut env = base.env.unwrap_or_default();
    env.extend(own.env.unwrap_or_default());
    let mut functions = base.functions.unwrap_or_default();
    functions.extend(own.functions.unwrap_or_default());
    let own_files = own.files.unwrap_or_default();
    let base_files = base.files.unwrap_or_default();
    let mut base_parameters = base.parameters.unwrap_or_default();
    if base_files.iter().any(|file| is_replaced(file, &own_files)) {
        drop_readings_of_templates(&mut base_parameters);
    }
    let parameters = parameters(own.parameters.unwrap_or_default(), base_parameters)?;
    let sources = sources(
        own.sources.unwrap_or_default(),
        base.sources.unwrap_or_default(),
    );
    let files = files(own_files, base_files);
    let mut settings = settings(own.settings, base.settings);
    if let (Some(settings), Some(removed)) = (&mut settings, own.remove) {
        let withheld = settings.value.withhold.get_or_insert_default();
        withheld.insert(
            "the config lists it under `remove`".to_owned(),
            removed.value,
        );
    }
    Ok(spec::Service {
        service: if own.service.is_given() {
            own.service
        } else {
            base.service
        },
        recipe: None,
        with: None,
        remove: None,
        process: own.process.or(base.process),
        interpreter: own.interpreter.or(base.interpreter),
        functions: Some(functions),
        timeout: own.timeout.or(base.timeout),
        debounce: own.debounce.or(base.debounce),
        max_ttl: own.max_ttl.or(base.max_ttl),
        env: Some(env),
        parameters: Some(parameters),
        offer: own.offer.or(base.offer),
        settings,
        sources: Some(sources),
        files: Some(files),
        check: own.check.or(base.check),
        reload: own.reload.or(base.reload),
        verify: own.verify.or(base.verify),
        drift: own.drift.or(base.drift),
        journal: own.journal.or(base.journal),
        editable: own.editable.or(base.editable),
        placeholder: own.placeholder.or(base.placeholder),
    })
}

fn parameters(own: Parameters, mut merged: Parameters) -> Result<Parameters, ConfigError> {
    for (name, mut definition) in own {
        if let Some(base) = merged.remove(&name) {
            // Elsewhere, as in Helm, a null takes a key out. To ignore it would leave the parameter on offer.
            let Some(keys) = definition.value.take() else {
                return Err(definition.error(format!(
                    "`{name}` is empty, which changes nothing in the recipe; to remove the parameter, write `remove: [{name}]`"
                )));
            };
            let base = base.value.unwrap_or_default();
            definition.value = Some(parameter(keys, base, definition.line));
        }
        if let Some(keys) = &mut definition.value
            && keys.effective.is_none()
        {
            keys.effective = effective_beside(keys.get.as_ref(), &merged);
        }
        merged.insert(name, definition);
    }
    Ok(merged)
}

/// A parameter that has one of the recipe's commands as its `get` is read as the recipe's parameters are.
fn effective_beside(
    get: Option<&At<spec::Action>>,
    others: &Parameters,
) -> Option<At<spec::Action>> {
    let get = get?;
    let command = get_command(Some(get))?;
    let mut others = others.values().filter_map(|other| other.value.as_ref());
    let twin = others.find(|other| get_command(other.get.as_ref()) == Some(command))?;
    let effective = shell_text(twin.effective.as_ref())?;
    Some(get.with_value(Shape::Scalar(Typed(effective.to_owned()))))
}

/// A config may still load the functions itself, as it once had to.
fn get_command(get: Option<&At<spec::Action>>) -> Option<&str> {
    Some(shell_text(get)?.trim_start_matches(r#"eval "$FUNCTIONS"; "#))
}

fn shell_text(action: Option<&At<spec::Action>>) -> Option<&str> {
    match &action?.value {
        Shape::Scalar(text) => Some(text.as_str()),
        Shape::List(_) | Shape::Map(_) => None,
    }
}

/// The recipe's file may be what serves their values, or gives those their meaning.
fn drop_readings_of_templates(parameters: &mut Parameters) {
    for keys in parameters
        .values_mut()
        .filter_map(|parameter| parameter.value.as_mut())
    {
        if keys.get.is_none() && keys.edit.is_none() {
            keys.effective = None;
        }
    }
}

fn parameter(own: spec::Parameter, mut base: spec::Parameter, line: usize) -> spec::Parameter {
    let base_type = base.r#type.as_ref().map_or("boolean", |text| text.as_str());
    if let Some(own_type) = &own.r#type
        && own_type.as_str() != base_type
    {
        base.values = None;
        base.min = None;
        base.max = None;
        base.pattern = None;
    }
    // A parameter is turned by actions or by `edit`, never by both.
    if own.set.is_some() || own.enable.is_some() {
        base.edit = None;
    }
    if own.edit.is_some() {
        base.enable = None;
        base.disable = None;
        base.set = None;
        base.get = None;
        base.unset = None;
        base.reapply = None;
    }
    // The recipe's `effective` may not reach the program that another `get` asks.
    if own.get.is_some() {
        base.effective = None;
    }
    // If the recipe's default no longer fits, then the narrowing is what to look at.
    if let Some(default) = &mut base.default {
        default.line = line;
    }
    spec::Parameter {
        r#type: own.r#type.or(base.r#type),
        description: own.description.or(base.description),
        default: own.default.or(base.default),
        max_ttl: own.max_ttl.or(base.max_ttl),
        values: own.values.or(base.values),
        min: own.min.or(base.min),
        max: own.max.or(base.max),
        pattern: own.pattern.or(base.pattern),
        key: own.key.or(base.key),
        members: own.members.or(base.members),
        enable: own.enable.or(base.enable),
        disable: own.disable.or(base.disable),
        set: own.set.or(base.set),
        get: own.get.or(base.get),
        effective: own.effective.or(base.effective),
        unset: own.unset.or(base.unset),
        edit: own.edit.or(base.edit),
        interpreter: own.interpreter.or(base.interpreter),
        reload: own.reload.or(base.reload),
        verify: own.verify.or(base.verify),
        reapply: own.reapply.or(base.reapply),
        lasting: own.lasting.or(base.lasting),
    }
}

fn settings(
    own: Option<At<spec::Settings>>,
    base: Option<At<spec::Settings>>,
) -> Option<At<spec::Settings>> {
    let (At { value: own, line }, base) = match (own, base) {
        (Some(own), Some(base)) => (own, base.value),
        (own, base) => return own.or(base),
    };
    let each = match (own.each, base.each) {
        (Some(At { value, line }), Some(base)) => Some(At {
            value: parameter(value, base.value, line),
            line,
        }),
        (own, base) => own.or(base),
    };
    let mut withhold = base.withhold.unwrap_or_default();
    for (reason, patterns) in own.withhold.unwrap_or_default() {
        withhold.entry(reason).or_default().extend(patterns);
    }
    let mut aliases = base.aliases.unwrap_or_default();
    aliases.extend(own.aliases.unwrap_or_default());
    let value = spec::Settings {
        list: own.list.or(base.list),
        each,
        withhold: Some(withhold),
        aliases: Some(aliases),
    };
    Some(At { value, line })
}

fn sources(own: Sources, mut merged: Sources) -> Sources {
    for (name, mut definition) in own {
        if let Some(base) = merged.remove(&name) {
            definition.value = source(definition.value, base.value);
        }
        merged.insert(name, definition);
    }
    merged
}

fn source(own: spec::Source, mut base: spec::Source) -> spec::Source {
    if own.path.is_some() {
        return own;
    }
    if own.name.is_some() || own.selector.is_some() {
        base.name = None;
        base.selector = None;
    }
    spec::Source {
        api_version: own.api_version.or(base.api_version),
        kind: own.kind.or(base.kind),
        name: own.name.or(base.name),
        selector: own.selector.or(base.selector),
        namespaces: own.namespaces.or(base.namespaces),
        path: base.path,
        optional: own.optional.or(base.optional),
    }
}

fn files(own: Vec<At<spec::File>>, mut merged: Vec<At<spec::File>>) -> Vec<At<spec::File>> {
    merged.retain(|base| !is_replaced(base, &own));
    merged.extend(own);
    merged
}

fn is_replaced(base: &spec::File, own: &[At<spec::File>]) -> bool {
    own.iter()
        .any(|file| file.path.as_str() == base.path.as_str())
}
