//! Which parameters `knobs` shows: those of one service or of all, and of those the ones with certain words.

use std::collections::BTreeSet;

use configurator_api::{
    ParameterSchema, generic::PodSelector, report::ServiceReport, status::ReportingPod,
};

/// A search for one letter could otherwise print a hundred.
const MAX_REFUSALS: usize = 10;

pub struct Search<'a> {
    pub service: Option<&'a str>,
    pub target: &'a PodSelector,
    /// In lower case.
    words: Vec<String>,
}

impl<'a> Search<'a> {
    /// The first word is taken for the service if a pod has one of that name.
    pub fn new(words: &'a [String], target: &'a PodSelector, pods: &[ReportingPod]) -> Self {
        let is_service = |word: &&String| pods.iter().any(|pod| pod.service(word).is_some());
        let service = words.first().filter(is_service);
        let others = words.iter().skip(usize::from(service.is_some()));
        Self {
            service: service.map(String::as_str),
            target,
            words: others.map(|word| word.to_lowercase()).collect(),
        }
    }

    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn services_of<'s>(
        &self,
        pod: ReportingPod<'s>,
    ) -> impl Iterator<Item = &'s ServiceReport> {
        let is_selected = self.target.matches(pod.name, pod.labels);
        let services = if is_selected { pod.services() } else { &[] };
        services
            .iter()
            .filter(|service| self.service.is_none_or(|wanted| wanted == service.name))
    }

    pub fn schemas_in<'s>(
        &self,
        service: &'s ServiceReport,
    ) -> impl Iterator<Item = &'s ParameterSchema> {
        let schemas = service.schemas();
        schemas.filter(|schema| self.is_in(&[&schema.name, &schema.description]))
    }

    /// A sentence for each setting that was searched for, and that a program has but does not offer.
    pub fn refusals<'s>(&self, services: impl Iterator<Item = &'s ServiceReport>) -> Vec<String> {
        if !self.has_words() {
            return Vec::new();
        }
        let mut sentences = BTreeSet::new();
        for group in services
            .filter_map(ServiceReport::catalog)
            .flat_map(|it| &it.refused)
        {
            let names = group.names.iter().filter(|name| self.is_in(&[name]));
            sentences.extend(names.map(|name| format!("{name} {}", group.why)));
        }
        let more = sentences.len().saturating_sub(MAX_REFUSALS);
        let mut shown = Vec::from_iter(sentences.into_iter().take(MAX_REFUSALS));
        if more > 0 {
            shown.push(format!("and {more} more are not offered"));
        }
        shown
    }

    /// Whether each word is in one of the texts.
    fn is_in(&self, texts: &[&str]) -> bool {
        let is_found = |word: &String| texts.iter().any(|it| it.to_lowercase().contains(word));
        self.words.iter().all(is_found)
    }
}
