//! A pod as a rollout sees it.

use configurator_api::{
    Labels,
    report::{GenericReport, Report, ServiceReport},
};
use configurator_cluster::index::PodHealth;

#[derive(Clone, Copy, Debug)]
pub struct Pod<'a> {
    pub name: &'a str,
    pub uid: &'a str,
    pub labels: &'a Labels,
    pub health: &'a PodHealth,
    /// `None` if it has none that can be read.
    pub report: Option<&'a Report>,
}

impl<'a> Pod<'a> {
    pub fn service(self, name: &str) -> Option<&'a ServiceReport> {
        let services = &self.report?.services;
        services.iter().find(|service| service.name == name)
    }

    pub fn generics(self) -> &'a [GenericReport] {
        self.report.map_or(&[], |report| &report.generics)
    }
}
