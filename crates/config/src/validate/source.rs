//! Checks a source.

use configurator_util::yaml::{At, ConfigError};

use super::keys::forbid;
use crate::{
    service::{Namespaces, Origin, Source, Which},
    shape::{Shape, Text},
    spec,
};

pub fn source(spec: &At<spec::Source>) -> Result<Source, ConfigError> {
    let origin = match (&spec.path, &spec.kind) {
        (Some(path), _) => path_origin(spec, path)?,
        (None, Some(kind)) => cluster_origin(spec, kind)?,
        (None, None) => return Err(spec.error("a source needs a `kind` or a `path`")),
    };
    Ok(Source {
        origin,
        optional: spec.optional.as_deref() == Some(&true),
    })
}

fn path_origin(spec: &spec::Source, path: &Text) -> Result<Origin, ConfigError> {
    let reason = "cannot be used with `path`";
    forbid("apiVersion", &spec.api_version, reason)?;
    forbid("kind", &spec.kind, reason)?;
    forbid("name", &spec.name, reason)?;
    forbid("selector", &spec.selector, reason)?;
    forbid("namespaces", &spec.namespaces, reason)?;
    Ok(Origin::Path(path.as_str().into()))
}

fn cluster_origin(spec: &At<spec::Source>, kind: &Text) -> Result<Origin, ConfigError> {
    let which = which(spec)?;
    let namespaces = namespaces(spec)?;
    let is_one_namespace = matches!(&namespaces, Namespaces::These(names) if names.len() == 1);
    if matches!(which, Which::Named(_)) && !is_one_namespace {
        forbid(
            "namespaces",
            &spec.namespaces,
            "can list only one namespace for a source with a `name`",
        )?;
    }
    let api_version = match &spec.api_version {
        Some(text) => kubernetes_name(text, "-./")?,
        None => "v1".to_owned(),
    };
    Ok(Origin::Cluster {
        api_version,
        kind: kubernetes_name(kind, "")?,
        which,
        namespaces,
    })
}

fn which(spec: &At<spec::Source>) -> Result<Which, ConfigError> {
    match (&spec.name, &spec.selector) {
        (Some(name), None) => Ok(Which::Named(kubernetes_name(name, "-._:")?)),
        (None, Some(text)) => {
            let selector = text.as_str().parse().map_err(|error| text.error(error))?;
            Ok(Which::Selected(selector))
        }
        (Some(_), Some(selector)) => Err(selector.error("give a `name` or a `selector`, not both")),
        (None, None) => Err(spec.error(
            "a source needs a `name` or a `selector`; to select all objects, write selector: \"\"",
        )),
    }
}

fn namespaces(spec: &spec::Source) -> Result<Namespaces, ConfigError> {
    let Some(list) = &spec.namespaces else {
        return Ok(Namespaces::Own);
    };
    if matches!(&list.value, Shape::Scalar(text) if text.0.eq_ignore_ascii_case("all")) {
        return Ok(Namespaces::All);
    }
    if list.items().is_empty() {
        return Err(list.error("namespaces is empty; name one, or write `all`"));
    }
    let mut names = Vec::new();
    for name in list.items() {
        names.push(kubernetes_name(&list.with_value(name.clone()), "-")?);
    }
    Ok(Namespaces::These(names))
}

/// A name that is safe as a part of a URL or of a field selector: letters, digits and the given punctuation.
fn kubernetes_name(text: &Text, punctuation: &str) -> Result<String, ConfigError> {
    let name = text.as_str();
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || punctuation.contains(character);
    if name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed) {
        Ok(name.to_owned())
    } else {
        Err(text.error(format!("`{name}` is not a valid Kubernetes name")))
    }
}
