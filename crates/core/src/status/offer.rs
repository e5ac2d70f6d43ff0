//! Says what a service offers.

use std::{collections::BTreeSet, sync::Arc};

use configurator_api::{ParameterSchema, offer::Offer};

use super::view::StatusView;

impl StatusView<'_> {
    /// Of the offered settings, only those that a Generic names. The others are in the catalog.
    pub(super) fn schemas(&self) -> Vec<ParameterSchema> {
        let service = self.state.service();
        let generics = self.state.desired.generics.values();
        let named: BTreeSet<&str> = generics
            .flat_map(|desired| desired.generic.parameter_names())
            .collect();
        let parameters = service.parameters.iter();
        parameters
            .filter(|it| !it.is_offered || named.contains(it.schema.name.as_str()))
            .map(|parameter| parameter.schema.clone())
            .collect()
    }

    pub(super) fn offer(&self) -> Option<Offer> {
        let service = self.state.service();
        let offering = service.offering.as_ref();
        Some(Offer {
            max_ttl: service.each_setting()?.schema.max_ttl,
            digest: offering.map(|offering| offering.digest.clone()),
            count: offering.map(|offering| offering.catalog.parameters.len()),
            ..Offer::default()
        })
    }

    pub(super) fn catalog(&self) -> Option<Arc<str>> {
        Some(Arc::clone(&self.state.service().offering.as_ref()?.json))
    }

    pub(super) fn problems_of_offer(&self) -> impl Iterator<Item = String> {
        let offering = self.state.service().offering.iter();
        offering.flat_map(|offering| offering.problems.clone())
    }
}
