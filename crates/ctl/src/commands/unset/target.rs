//! What `unset` was asked to remove.

use configurator_api::{
    Generic,
    report::{GenericReport, GenericState},
    status::ReportingPod,
};

use crate::subject::{Subject, goes_by};

#[derive(Clone, Debug, PartialEq)]
pub enum UnsetTarget {
    /// Generics and rollouts.
    Names(Vec<String>),
    Service(String),
    /// These parameters of a service, whichever Generics set them.
    Parameters(String, Vec<String>),
    All,
}

impl UnsetTarget {
    pub fn of(subject: &Subject) -> Self {
        match subject.service.clone() {
            Some(service) if subject.parameters.is_empty() => Self::Service(service),
            Some(service) => Self::Parameters(service, subject.parameters.clone()),
            None if subject.changes.is_empty() && subject.parameters.is_empty() => Self::All,
            None => Self::Names(subject.changes.clone()),
        }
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

/// A parameter whose undo has failed is no longer listed as in effect. Only the message names it: `set of level ...`.
fn has_failed_at(entry: &GenericReport, parameter: &str) -> bool {
    let words: Vec<&str> = entry.message.split([' ', ':']).collect();
    entry.state == GenericState::Failed && words.windows(2).any(|pair| pair == ["of", parameter])
}
