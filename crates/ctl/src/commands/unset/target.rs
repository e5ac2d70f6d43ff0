//! What `unset` was asked to remove, and whether the cluster has any such thing.

use anyhow::{Result, bail};
use configurator_api::{
    Generic, ParameterSchema,
    report::{GenericReport, GenericState},
    rollout::revision_in_name,
    status::ReportingPod,
};

use crate::{
    cluster::NamespaceScope,
    not_found::{no_generic, require_service},
};

#[derive(Clone, Debug, PartialEq)]
pub enum UnsetTarget {
    /// Generics, or else a service and its parameters.
    Names(Vec<String>),
    Service(String),
    /// These parameters of a service, whichever Generics set them.
    Parameters(String, Vec<String>),
    All,
}

/// The Generics and the reporting pods of a namespace.
pub struct Known<'a> {
    pub generics: Vec<&'a Generic>,
    pub pods: Vec<ReportingPod<'a>>,
}

impl UnsetTarget {
    /// Settles what names stand for, and refuses what does not exist.
    pub fn resolve(&self, known: &Known, scope: &NamespaceScope) -> Result<Self> {
        match self {
            Self::Names(names) => {
                // If a Generic and a service share a name, take the Generic, which removes less.
                if let [first, parameters @ ..] = &names[..]
                    && !parameters.is_empty()
                    && !known.has_generic(first)
                    && known.has_service(first)
                {
                    return Self::Parameters(first.clone(), parameters.to_vec())
                        .resolve(known, scope);
                }
                known.require_generics(names, scope)?;
            }
            Self::Service(service) => known.require_service(service, scope)?,
            Self::Parameters(service, parameters) => {
                known.require_service(service, scope)?;
                for parameter in parameters {
                    known.require_parameter(service, parameter)?;
                }
            }
            Self::All => {}
        }
        Ok(self.clone())
    }

    /// The parameters to take out. Empty if Generics are to go whole.
    pub fn parameters(&self) -> &[String] {
        match self {
            Self::Parameters(_service, parameters) => parameters,
            Self::Names(_) | Self::Service(_) | Self::All => &[],
        }
    }

    pub fn matches(&self, generic: &Generic) -> bool {
        match self {
            Self::Names(names) => names.contains(&generic.name),
            Self::Service(service) => generic.service.as_ref() == Ok(service),
            Self::Parameters(service, parameters) => {
                generic.service.as_ref() == Ok(service)
                    && parameters.iter().any(|name| generic.sets(name))
            }
            Self::All => true,
        }
    }

    /// For a Generic that is deleted or edited, of which a pod's report may still list what was there before.
    pub fn matches_reported(&self, entry: &GenericReport, pod: ReportingPod) -> bool {
        let service = match self {
            Self::Names(names) => return names.iter().any(|name| goes_by(entry, name)),
            Self::All => return true,
            Self::Service(service) | Self::Parameters(service, _) => service,
        };
        let Some(service) = pod.service(service) else {
            return false;
        };
        let parameters = self.parameters();
        let is_wanted = |name| parameters.is_empty() || parameters.contains(name);
        if let Some(leftover) = &entry.leftover {
            return leftover.service == service.name && leftover.values.keys().any(is_wanted);
        }
        // Without that, an entry does not name its service, but each value in effect names its Generic.
        let mut values = service.in_effect.iter();
        values.any(|value| value.generic == entry.name && is_wanted(&value.name))
            || parameters.iter().any(|name| has_failed_at(entry, name))
    }
}

/// A Generic also goes by the name of its rollout, which may be deleted by now.
fn goes_by(entry: &GenericReport, name: &str) -> bool {
    entry.name == name || revision_in_name(&entry.name, name).is_some()
}

/// A parameter whose undo has failed is no longer listed as in effect. Only the message names it: `set of level ...`.
fn has_failed_at(entry: &GenericReport, parameter: &str) -> bool {
    let words: Vec<&str> = entry.message.split([' ', ':']).collect();
    entry.state == GenericState::Failed && words.windows(2).any(|pair| pair == ["of", parameter])
}

impl Known<'_> {
    /// One that is deleted counts until it is undone.
    pub fn has_generic(&self, name: &str) -> bool {
        let mut reported = self.pods.iter().flat_map(|pod| pod.generics());
        self.generics.iter().any(|generic| generic.name == name)
            || reported.any(|entry| entry.name == name)
    }

    fn has_service(&self, service: &str) -> bool {
        self.generics_of(service).next().is_some()
            || self.pods.iter().any(|pod| pod.service(service).is_some())
    }

    fn generics_of(&self, service: &str) -> impl Iterator<Item = &Generic> {
        let generics = self.generics.iter().copied();
        generics.filter(move |generic| generic.service.as_deref() == Ok(service))
    }

    fn require_generics(&self, names: &[String], scope: &NamespaceScope) -> Result<()> {
        let is_known = |name: &str| {
            let mut reported = self.pods.iter().flat_map(|pod| pod.generics());
            self.has_generic(name) || reported.any(|entry| goes_by(entry, name))
        };
        let Some(unknown) = names.iter().find(|name| !is_known(name)) else {
            return Ok(());
        };
        let known = self.generics.iter().map(|generic| generic.name.as_str());
        let not_found = no_generic(unknown, scope, known);
        if self.has_service(&names[0]) {
            let words = shell_words::join(names);
            bail!(
                "{not_found}\nNothing was deleted. If you mean the service, write: unset --service {words}"
            );
        }
        bail!("{not_found}\nNothing was deleted.")
    }

    fn require_service(&self, service: &str, scope: &NamespaceScope) -> Result<()> {
        if self.has_service(service) || self.pods.iter().any(|pod| pod.may_have_service(service)) {
            return Ok(());
        }
        require_service(service, &self.pods, scope)
    }

    /// A Generic may set a parameter that no pod offers, and that is a good reason to unset it.
    fn require_parameter(&self, service: &str, name: &str) -> Result<()> {
        if self.generics_of(service).any(|generic| generic.sets(name)) {
            return Ok(());
        }
        let mut offered: Vec<&ParameterSchema> = Vec::new();
        let services = self.pods.iter().filter_map(|pod| pod.service(service));
        for schema in services.flat_map(|service| &service.parameters) {
            if !offered.contains(&schema) {
                offered.push(schema);
            }
        }
        if let Err(error) = ParameterSchema::find(&offered, |schema| schema, name) {
            bail!("{error}\nNothing was deleted.");
        }
        Ok(())
    }
}
