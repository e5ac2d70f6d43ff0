//! What a command is about. All commands share one grammar: `[NAME... | [SERVICE] [PARAMETER...]] [TARGET]`.
//!
//! `words` sorts the words by their form. A bare word is then looked up in what is `known` of the cluster: as a Generic
//! or a rollout, a service, a parameter, and a pod, in that order.

mod extent;
mod known;
mod one_change;
mod services;
#[cfg(test)]
mod tests;
mod words;

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow, bail};
use configurator_api::{Generic, generic::PodSelector, name::object_name};

use self::services::only_service;
pub use self::{
    extent::Extent,
    known::{Known, goes_by},
    one_change::{CHANGE_USAGE, find_change},
    services::{Menu, find_service},
    words::{ChangeKind, Words},
};
use crate::{cluster::Cluster, targets::TargetFlags};

/// Each part that is given narrows it.
#[derive(Debug, Default, PartialEq)]
pub struct Subject {
    /// The names of Generics and rollouts. With any, there is no service and no parameter.
    pub changes: Vec<String>,
    pub service: Option<String>,
    pub parameters: Vec<String>,
    pub pods: Option<PodSelector>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// No word names a Generic, and the command judges the service and the parameters itself.
    Programs,
    Changes,
    /// A word that could mean two things is refused, and so is a bare pod name.
    Deletion,
}

/// What the first bare word is. Those after a change are changes, and all others are parameters.
#[derive(Clone, Copy)]
enum Meaning {
    Change,
    Service,
    Parameter,
}

/// The pods that the command line selects, if it says. A bare word that names a pod is taken out of `words`.
pub async fn select_pods(
    words: &mut Words,
    flags: &TargetFlags,
    known: &Known<'_>,
    cluster: &Cluster,
) -> Result<Option<PodSelector>> {
    if !flags.has_target(&words.target) {
        known.take_bare_pods(words);
    }
    flags.resolve_if_given(&words.target, cluster).await
}

impl Subject {
    /// Settles what the words stand for, and refuses what does not exist.
    pub fn of(
        words: &Words,
        pods: Option<PodSelector>,
        purpose: Purpose,
        known: &Known,
    ) -> Result<Self> {
        let mut subject = Self {
            pods,
            ..Self::default()
        };
        for (kind, name) in &words.changes {
            if purpose == Purpose::Programs {
                bail!("{name} is a {kind}, and no service; `configurator status {name}` shows it");
            }
            known.require_kind(*kind, name)?;
            subject.changes.push(name.clone());
        }
        if let Some((first, rest)) = words.names.split_first() {
            match subject.meaning(&words.names, purpose, known)? {
                Meaning::Change => subject.changes.extend_from_slice(&words.names),
                Meaning::Service => {
                    subject.service = Some(first.clone());
                    subject.parameters = rest.to_vec();
                }
                Meaning::Parameter => {
                    subject.parameters.clone_from(&words.names);
                    subject.service = subject.service_of_parameters(purpose, known)?;
                }
            }
        }
        if purpose != Purpose::Programs {
            let checked = subject.require_existence(known);
            checked.map_err(|error| subject.with_hint(error, &words.names, known))?;
        }
        Ok(subject)
    }

    pub fn require_existence(&self, known: &Known) -> Result<()> {
        known.require_pods(&self.target())?;
        known.require_changes(&self.changes)?;
        if let Some(service) = &self.service {
            known.require_service(service)?;
        }
        for parameter in &self.parameters {
            known.require_parameter(self.service.as_deref(), parameter)?;
        }
        Ok(())
    }

    /// Every pod, if none are chosen.
    pub fn target(&self) -> PodSelector {
        self.pods.clone().unwrap_or_default()
    }

    /// Whether it is the service that was asked for, with any of the parameters.
    pub fn covers<'a>(
        &self,
        service: Option<&str>,
        mut parameters: impl Iterator<Item = &'a str>,
    ) -> bool {
        let is_asked_for = |name: &str| self.parameters.iter().any(|asked| asked == name);
        (self.service.is_none() || self.service.as_deref() == service)
            && (self.parameters.is_empty() || parameters.any(is_asked_for))
    }

    /// The pods are left aside.
    pub fn matches(&self, generic: &Generic) -> bool {
        (self.changes.is_empty() || self.changes.contains(&generic.name))
            && self.covers(generic.service.as_deref().ok(), generic.parameter_names())
    }

    fn meaning(&self, names: &[String], purpose: Purpose, known: &Known) -> Result<Meaning> {
        if !self.changes.is_empty() {
            return Ok(Meaning::Change);
        }
        let (first, is_alone) = (&names[0], names.len() == 1);
        let target = self.target();
        let is_service = known.has_service(first);
        let is_parameter = !known.services_with(first, &target).is_empty();
        let is_change = match purpose {
            Purpose::Programs => false,
            Purpose::Changes => names.iter().all(|name| known.has_change(name)),
            Purpose::Deletion => known.has_change(first),
        };

        if purpose == Purpose::Deletion {
            // A script that deletes its Generic a second time must not hit a service or a parameter of the same name.
            if self.pods.is_none() && (is_change || is_alone || !is_service) {
                return Ok(Meaning::Change);
            }
            if is_change && (is_service || is_parameter) {
                bail!(
                    "{first} is the name of a change, and of a service or a parameter too; \
                     write generic/{first} for the one, or --service SERVICE for the other"
                );
            }
            if is_service && is_parameter && is_alone {
                bail!(
                    "{first} is a service, and a parameter too; write --service {first} for the one, or SERVICE {first} for the other"
                );
            }
        }
        Ok(if is_change {
            Meaning::Change
        } else if is_service {
            Meaning::Service
        } else if is_parameter {
            Meaning::Parameter
        } else {
            self.likely_meaning(first, is_alone, purpose, known)
        })
    }

    /// For a word that nothing is known by. This chooses the error, unless the program has parameters beyond its list.
    fn likely_meaning(
        &self,
        word: &str,
        is_alone: bool,
        purpose: Purpose,
        known: &Known,
    ) -> Meaning {
        if purpose == Purpose::Programs {
            let menus = known.menus(&self.target());
            if is_alone && menus.iter().any(|menu| menu.may_have(word)) {
                return Meaning::Parameter;
            }
            return Meaning::Service;
        }
        match (self.pods.is_some(), is_alone) {
            (false, _) => Meaning::Change,
            (true, true) if object_name(word).is_err() => Meaning::Parameter,
            (true, _) => Meaning::Service,
        }
    }

    fn service_of_parameters(&self, purpose: Purpose, known: &Known) -> Result<Option<String>> {
        let parameters: Vec<&str> = self.parameters.iter().map(String::as_str).collect();
        let target = self.target();
        match purpose {
            Purpose::Programs => find_service(&parameters, &known.menus(&target)).map(Some),
            Purpose::Changes => Ok(None),
            Purpose::Deletion => {
                let services = parameters.iter();
                let services = services.flat_map(|name| known.services_with(name, &target));
                let services: BTreeSet<&str> = services.collect();
                if services.is_empty() {
                    return find_service(&parameters, &known.menus(&target)).map(Some);
                }
                only_service(&parameters, services).map(Some)
            }
        }
    }

    /// `error`, and what else the `names` may have been meant for.
    fn with_hint(&self, error: Error, names: &[String], known: &Known) -> Error {
        if let Some(hint) = known.target_hint(names) {
            return anyhow!("{error}\n{hint}");
        }
        if self.pods.is_none()
            && let Some(hint) = known.workload_hint(names)
        {
            return anyhow!("{error}\n{hint}");
        }
        // Only a deletion takes the name of a service or a parameter for that of a change.
        let Some(first) = names.first().filter(|_| !self.changes.is_empty()) else {
            return error;
        };
        let words = shell_words::join(names);
        if known.has_service(first) {
            return anyhow!("{error}\nIf you mean the service, write: unset --service {words}");
        }
        match known.services_with(first, &self.target()).first() {
            Some(service) => {
                anyhow!("{error}\nIf you mean the parameter, write: unset {service} {words}")
            }
            None => error,
        }
    }
}
