//! One thing that is not as it was set.

use std::{path::PathBuf, sync::Arc};

use configurator_config::{Parameter, Service};
use configurator_util::{secret::is_secret_name, text::quoted};

use crate::applied::{AppliedParameter, EditedKey};

/// Stands for a value that may be a secret.
const WITHHELD: &str = "another value";

#[derive(Clone, Debug, PartialEq)]
pub struct Drift {
    pub thing: DriftedThing,
    /// The uid of the Generic that set it, if one did.
    pub generic: Option<String>,
    /// With both values, unless they may hold a Secret.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DriftedThing {
    /// A file of ours, or a key that we set in another.
    File(PathBuf),
    /// A parameter's value in the process.
    Parameter(String),
    /// The service's own `verify` fails.
    Service,
}

impl Drift {
    pub(super) fn is_about_same(&self, other: &Self) -> bool {
        self.thing == other.thing && self.generic == other.generic
    }

    /// `None` if the key has the value that was set.
    pub(crate) fn of_key(key: &EditedKey, found: Option<&str>, service: &Service) -> Option<Self> {
        let expected = key.value.to_string();
        if found == Some(&expected) {
            return None;
        }
        let is_secret = |parameter: &Arc<Parameter>| {
            is_secret_name(&parameter.schema.name)
                && parameter
                    .edit
                    .as_ref()
                    .is_some_and(|edit| edit.is_same_key(&key.edit))
        };
        let actual = match found {
            None => "absent".to_owned(),
            Some(_) if service.parameters.iter().any(is_secret) => WITHHELD.to_owned(),
            Some(found) => shown(found, &key.edit.key.join("."), service),
        };
        Some(Self {
            thing: DriftedThing::File(key.edit.path.clone()),
            generic: Some(key.owner.clone()),
            message: format!(
                "{} is {actual}, and was set to {}",
                key.edit,
                quoted(&expected)
            ),
        })
    }

    /// For a program that prints another value than was set.
    pub(crate) fn of_value(
        name: &str,
        applied: &AppliedParameter,
        printed: &str,
        service: &Service,
    ) -> Self {
        let actual = shown(printed, name, service);
        let expected = quoted(&applied.value.to_string());
        Self {
            thing: DriftedThing::Parameter(name.to_owned()),
            generic: Some(applied.owner.clone()),
            message: format!("{name} is {actual}, and was set to {expected}"),
        }
    }
}

pub(crate) fn shown(value: &str, name: &str, service: &Service) -> String {
    if service.has_secret_source() || is_secret_name(name) {
        return WITHHELD.to_owned();
    }
    quoted(value)
}
