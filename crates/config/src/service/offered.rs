//! The offered settings among a service's parameters.
//!
//! A setting becomes a parameter only while it is in use. So the journal holds all that its undo needs, and not the
//! hundreds that nobody has set.

use std::sync::Arc;

use configurator_api::{
    ParameterSchema, Scalar,
    parameter::{Domain, ParameterError, Pattern},
};

use super::{Parameter, Service};
use crate::settings::{Offering, Settings, is_setting_name};

impl Service {
    /// Whether its owner has put anything under `offer`.
    pub fn offers_settings(&self) -> bool {
        let settings = self.settings.as_ref();
        settings.is_some_and(|settings| !settings.offer.is_empty())
    }

    /// Its `settings`, unless they only wait for an `offer`. Without `each`, their list is for reading families.
    pub fn settings_in_use(&self) -> Option<&Settings> {
        let settings = self.settings.as_deref();
        settings.filter(|settings| self.offers_settings() || settings.each.is_none())
    }

    pub fn declared(&self) -> &[Arc<Parameter>] {
        let count = self.parameters.partition_point(|it| !it.is_offered);
        &self.parameters[..count]
    }

    /// The offered settings that are in use.
    pub fn offered(&self) -> &[Arc<Parameter>] {
        &self.parameters[self.declared().len()..]
    }

    /// Each way in which it may set a value: the declared parameters, and `each` if it offers settings.
    pub fn definitions(&self) -> impl Iterator<Item = &Arc<Parameter>> {
        self.declared().iter().chain(self.each_setting())
    }

    /// What its offered settings have in common. `None` unless it offers any.
    pub fn each_setting(&self) -> Option<&Arc<Parameter>> {
        self.settings_in_use()?.each.as_ref()
    }

    /// Whether the name is that of a declared parameter, or belongs to a declared family.
    pub fn declares(&self, name: &str) -> bool {
        let mut schemas = self.declared().iter().map(|parameter| &parameter.schema);
        schemas.any(|schema| schema.name == name || schema.key_of(name).is_some())
    }

    /// This config, with these as the offered settings that are in use.
    pub fn with_offered(
        &self,
        offered: Vec<Arc<Parameter>>,
        offering: Option<Arc<Offering>>,
    ) -> Self {
        Self {
            parameters: self.declared().iter().cloned().chain(offered).collect(),
            offering,
            ..self.clone()
        }
    }

    /// The parameter for a setting in its catalog, be that in use or not.
    pub fn listed_setting(&self, name: &str) -> Option<Arc<Parameter>> {
        let schema = self.offering.as_ref()?.catalog.get(name)?;
        self.setting(name, schema.domain.clone(), &schema.description)
    }

    /// The parameter for a setting of which only these values are known, and which takes no other.
    pub fn setting_with_values(&self, name: &str, values: &[&Scalar]) -> Option<Arc<Parameter>> {
        let as_integer = |value: &&Scalar| match value {
            Scalar::Integer(number) => Some(*number),
            _ => None,
        };
        let integers: Option<Vec<i64>> = values.iter().map(as_integer).collect();
        let domain = match integers {
            Some(integers) => Domain::Integer {
                min: integers.iter().min().copied(),
                max: integers.iter().max().copied(),
            },
            None => {
                let texts = values.iter().map(|value| regex::escape(&value.to_string()));
                Domain::text(Some(Pattern::lazy(Vec::from_iter(texts).join("|"))))
            }
        };
        self.setting(name, domain, "")
    }

    /// The parameter for a setting, whether or not that is offered. `None` if the config has no way to set it.
    pub fn setting(&self, name: &str, domain: Domain, description: &str) -> Option<Arc<Parameter>> {
        let each = self.settings.as_ref()?.each.as_deref()?;
        if !is_setting_name(name) {
            return None;
        }
        Some(Arc::new(Parameter {
            schema: ParameterSchema {
                name: name.to_owned(),
                domain,
                description: description.to_owned(),
                ..each.schema.clone()
            },
            edit: each.edit.as_ref().map(|edit| edit.for_member(name)),
            is_offered: true,
            ..each.clone()
        }))
    }

    /// The schema that covers a parameter, or why the name is not offered.
    pub fn schema(&self, name: &str) -> Result<&ParameterSchema, ParameterError> {
        Ok(&self.parameter_or_refusal(name)?.schema)
    }

    pub(super) fn parameter_or_refusal(&self, name: &str) -> Result<&Parameter, ParameterError> {
        match self.parameter(name) {
            Err(unknown @ ParameterError::Unknown { .. }) => {
                Err(self.why_not_offered(name).unwrap_or(unknown))
            }
            found => Ok(found?),
        }
    }

    /// For a name that is none of its parameters. `None` if there is no more to say than that it is unknown.
    fn why_not_offered(&self, name: &str) -> Option<ParameterError> {
        let settings = self.settings.as_ref().filter(|_| self.offers_settings())?;
        if let Some(offering) = &self.offering {
            let declared = self.declared().iter().map(|it| it.schema.name.as_str());
            return Some(offering.catalog.refusal(name, declared));
        }
        if !is_setting_name(name) {
            return None;
        }
        let name = name.to_owned();
        Some(match settings.objection(self, &name, None) {
            Some(objection) => ParameterError::Refused {
                name,
                why: objection.to_string(),
            },
            None => ParameterError::NotListedYet { name },
        })
    }

    /// Whether its owner lets operators set this setting, as far as that is known with or without the `offering`.
    pub fn permits(&self, name: &str, offering: Option<&Offering>) -> bool {
        let listed = offering.and_then(|offering| offering.list.get(name));
        let settings = self.settings.as_ref();
        settings.is_some_and(|settings| settings.objection(self, name, listed).is_none())
    }
}
