//! Checks a parameter's `edit`.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use configurator_api::ParameterSchema;
use configurator_util::{
    text::suggest,
    yaml::{At, ConfigError},
};
use strum::VariantNames;

use super::{file::output_path, keys::forbid};
use crate::{
    formats::Format,
    key_edit::{FAMILY_KEY, KeyEdit},
    service::Parameter,
    shape::Shape,
    spec,
};

pub fn key_edit(
    parameter: &spec::Parameter,
    schema: &ParameterSchema,
) -> Result<Option<KeyEdit>, ConfigError> {
    let Some(spec) = &parameter.edit else {
        return Ok(None);
    };
    let reason = "cannot be used with `edit`, which sets and restores the key by itself";
    forbid("set", &parameter.set, reason)?;
    forbid("get", &parameter.get, reason)?;
    forbid("unset", &parameter.unset, reason)?;
    forbid("enable", &parameter.enable, reason)?;
    forbid("disable", &parameter.disable, reason)?;

    let path = output_path(&spec.path)?;
    let format = format(spec)?;
    let edit = KeyEdit {
        key: key_parts(spec, format, &path, schema)?,
        path,
        from: spec.from.as_ref().map(output_path).transpose()?,
        format,
        in_place: spec.in_place.unwrap_or(false),
    };
    let sample = edit.for_member("sample");
    edit.format
        .check_key(&sample.key)
        .map_err(|error| spec.key.error(error))?;
    Ok(Some(edit))
}

/// Gives an edit with plain `ini` or `kv` the format that another edit of its file names, as a recipe's may.
pub fn share_formats(parameters: &mut [Arc<Parameter>]) {
    let edits = parameters
        .iter()
        .filter_map(|parameter| parameter.edit.as_ref());
    let named: BTreeMap<_, _> = edits
        .filter(|edit| edit.format != edit.format.family())
        .map(|edit| (edit.path.clone(), edit.format))
        .collect();
    // The service is still being built, so nothing else holds its parameters.
    for parameter in parameters.iter_mut().filter_map(Arc::get_mut) {
        if let Some(edit) = &mut parameter.edit
            && let Some(&format) = named.get(&edit.path)
            && format.family() == edit.format
        {
            edit.format = format;
        }
    }
}

fn format(spec: &At<spec::Edit>) -> Result<Format, ConfigError> {
    let name = spec.format.as_str();
    name.parse().map_err(|_| {
        let suggestion = suggest(name, Format::VARIANTS.iter().copied());
        spec.format
            .error(format!("unknown format `{name}`; {suggestion}"))
    })
}

fn key_parts(
    spec: &At<spec::Edit>,
    format: Format,
    path: &Path,
    schema: &ParameterSchema,
) -> Result<Vec<String>, ConfigError> {
    let parts: Vec<&str> = match &spec.key.value {
        Shape::Scalar(dotted) => format.split_key(&dotted.0, path),
        list => list.items().iter().map(|part| part.0.as_str()).collect(),
    };
    if parts.is_empty() || parts.contains(&"") {
        return Err(spec
            .key
            .error("write the key like `section.name`, or as a list if a part has a dot in it"));
    }

    let parts: Vec<String> = parts
        .iter()
        .map(|part| part.replace("{{key}}", FAMILY_KEY))
        .collect();
    let names_member = parts.iter().any(|part| part.contains(FAMILY_KEY));
    let has_other_template = parts
        .iter()
        .any(|part| part.replace(FAMILY_KEY, "").contains("{{"));
    let is_family = schema.family().is_some();
    if has_other_template || (names_member && !is_family) {
        return Err(spec.key.error(format!(
            "a key is not a template; only the key of a family, such as `logger.*`, may hold {FAMILY_KEY}"
        )));
    }
    if is_family && !names_member {
        return Err(spec.key.error(format!(
            "the key of a family must hold {FAMILY_KEY}, or all its members would edit the same key"
        )));
    }
    Ok(parts)
}
