//! How the pods that a Generic is meant for lie to those that a command line selects.

use configurator_api::{
    Generic,
    generic::PodSelector,
    status::{Candidate, unreported_pods},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

#[derive(Debug, PartialEq)]
pub enum Extent<'a> {
    /// It reaches none of the selected pods.
    Apart,
    /// It can reach no others.
    Within,
    /// It reaches no others now, but may reach others that start later.
    WithinForNow,
    /// It reaches these others too.
    Beyond(Vec<&'a str>),
}

impl<'a> Extent<'a> {
    pub fn of(generic: &Generic, target: &PodSelector, pods: &[Candidate<'a>]) -> Self {
        if *target == PodSelector::default() {
            return Self::Within;
        }
        let (Ok(service), Ok(own)) = (&generic.service, &generic.selector) else {
            return Self::Apart;
        };
        if implies(own, target) {
            return Self::Within;
        }

        // A pod whose sidecar is down may well have the value. Both lists are sorted by name.
        let unreported = unreported_pods(pods, service, own);
        let (inside, outside): (Vec<&Candidate>, Vec<_>) = pods
            .iter()
            .filter(|pod| own.matches(pod.name, pod.labels))
            .filter(|pod| {
                let place = unreported.binary_search_by_key(&pod.name, |silent| silent.pod);
                place.is_ok() || pod.silence(service).is_none()
            })
            .partition(|pod| target.matches(pod.name, pod.labels));

        let names_only_these =
            own.pod_names.as_ref().map(|names| names.len()) == Some(inside.len());
        if inside.is_empty() {
            Self::Apart
        } else if !outside.is_empty() {
            Self::Beyond(outside.iter().map(|pod| pod.name).collect())
        } else if names_only_these {
            Self::Within
        } else {
            Self::WithinForNow
        }
    }
}

/// Whether `narrow` has every condition of `wide`, so that it selects no other pod at any time.
fn implies(narrow: &PodSelector, wide: &PodSelector) -> bool {
    let has_names = match (&narrow.pod_names, &wide.pod_names) {
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(names), Some(allowed)) => names.iter().all(|name| allowed.contains(name)),
    };
    let [narrow, wide] = [narrow, wide].map(|pods| LabelSelector::from(&pods.selector));
    let labels = narrow.match_labels.unwrap_or_default();
    let expressions = narrow.match_expressions.unwrap_or_default();
    let mut wanted_labels = wide.match_labels.iter().flatten();
    let mut wanted_expressions = wide.match_expressions.iter().flatten();
    has_names
        && wanted_labels.all(|(key, value)| labels.get(key) == Some(value))
        && wanted_expressions.all(|wanted| expressions.contains(wanted))
}
