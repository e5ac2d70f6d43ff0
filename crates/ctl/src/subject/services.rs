//! Finds the service that has a parameter, for a command line that names none.

use std::{collections::BTreeSet, ptr};

use anyhow::{Result, bail};
use configurator_api::{
    ParameterSchema, offer::Catalog, parameter::ParameterError, report::ServiceReport,
};
use configurator_util::text::suggest;

/// The parameters of a service on one pod.
pub struct Menu<'a> {
    pub service: &'a str,
    pub declared: Vec<&'a ParameterSchema>,
    /// The settings that it offers beyond those.
    pub catalog: Option<&'a Catalog>,
    /// Whether it offers settings that are not known here.
    pub has_unlisted: bool,
}

impl<'a> From<&'a ServiceReport> for Menu<'a> {
    fn from(report: &'a ServiceReport) -> Self {
        Self {
            service: &report.name,
            declared: report.parameters.iter().collect(),
            catalog: report.catalog(),
            has_unlisted: report.offer.is_some() && report.catalog().is_none(),
        }
    }
}

/// Reports with the same catalog share it, so hundreds of settings need not be compared for each pod.
impl PartialEq for Menu<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.service == other.service
            && self.has_unlisted == other.has_unlisted
            && self.catalog.map(ptr::from_ref) == other.catalog.map(ptr::from_ref)
            && self.declared == other.declared
    }
}

impl<'a> Menu<'a> {
    /// It also lists what it refuses, such as a bad key or a setting that needs a restart, since it can say why.
    pub fn lists(&self, parameter: &str) -> bool {
        let found = ParameterSchema::find(&self.declared, |schema| schema, parameter);
        let is_in = |catalog: &Catalog| {
            let mut refused = catalog.refused.iter().flat_map(|group| &group.names);
            catalog.get(parameter).is_some() || refused.any(|name| name == parameter)
        };
        !matches!(found, Err(ParameterError::Unknown { .. })) || self.catalog.is_some_and(is_in)
    }

    pub fn may_have(&self, parameter: &str) -> bool {
        self.has_unlisted || self.lists(parameter)
    }

    fn names(&self) -> impl Iterator<Item = &'a str> {
        let offered = self.catalog.into_iter().flat_map(|it| &it.parameters);
        let schemas = self.declared.iter().copied().chain(offered);
        schemas.map(|schema| schema.name.as_str())
    }
}

/// Fails with the nearest name unless one of the services may have the parameter.
pub(super) fn require_on_any(parameter: &str, menus: &[Menu]) -> Result<(), ParameterError> {
    if menus.iter().any(|menu| menu.may_have(parameter)) {
        return Ok(());
    }
    let known: BTreeSet<&str> = menus.iter().flat_map(Menu::names).collect();
    Err(ParameterError::Unknown {
        name: parameter.to_owned(),
        suggestion: suggest(parameter, known),
    })
}

/// The one service that has all the `parameters`. A service that stands alone is taken, and judges them itself.
pub fn find_service(parameters: &[&str], menus: &[Menu]) -> Result<String> {
    let mut services: BTreeSet<&str> = menus.iter().map(|menu| menu.service).collect();
    if services.len() > 1 {
        let mut fitting = BTreeSet::new();
        for menu in menus {
            if !fitting.contains(menu.service) && parameters.iter().all(|it| menu.may_have(it)) {
                fitting.insert(menu.service);
            }
        }
        services = fitting;
    }
    if !services.is_empty() {
        return only_service(parameters, services);
    }

    for parameter in parameters {
        require_on_any(parameter, menus)?;
    }
    bail!(
        "no one service has {}; take one service at a time",
        parameters.join(" and ")
    )
}

/// Fails with the choices if the `parameters` belong to several `services`.
pub(super) fn only_service(parameters: &[&str], services: BTreeSet<&str>) -> Result<String> {
    match Vec::from_iter(services)[..] {
        [only] => Ok(only.to_owned()),
        ref several => bail!(
            "{} may belong to the service {}; write the service before it",
            parameters.join(" and "),
            several.join(" or ")
        ),
    }
}
