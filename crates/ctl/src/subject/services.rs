//! Finds the service that has a parameter, for a command line that names none.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use configurator_api::{ParameterSchema, parameter::ParameterError, report::ServiceReport};
use configurator_util::text::{quoted, suggest};

/// The parameters of a service on one pod.
#[derive(PartialEq)]
pub struct Menu<'a> {
    pub service: &'a str,
    pub listed: Vec<&'a ParameterSchema>,
    /// Whether the program has more, of which only it can tell.
    pub has_unlisted: bool,
}

impl<'a> From<&'a ServiceReport> for Menu<'a> {
    fn from(report: &'a ServiceReport) -> Self {
        Self {
            service: &report.name,
            listed: report.parameters.iter().collect(),
            has_unlisted: false,
        }
    }
}

impl Menu<'_> {
    /// A family has a member whose key it refuses too, since its error is the one to show.
    pub fn lists(&self, parameter: &str) -> bool {
        let found = ParameterSchema::find(&self.listed, |schema| schema, parameter);
        !matches!(found, Err(ParameterError::Unknown { .. }))
    }

    pub fn may_have(&self, parameter: &str) -> bool {
        self.has_unlisted || self.lists(parameter)
    }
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
        if !menus.iter().any(|menu| menu.may_have(parameter)) {
            let schemas = menus.iter().flat_map(|menu| &menu.listed);
            let known: BTreeSet<&str> = schemas.map(|schema| schema.name.as_str()).collect();
            bail!(
                "no service of the selected pods has the parameter {}; {}",
                quoted(parameter),
                suggest(parameter, known)
            );
        }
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
