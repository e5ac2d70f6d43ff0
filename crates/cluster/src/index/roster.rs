//! The live pods of one namespace, arranged so that each of many Generics finds its own without a pass over all.

use std::collections::HashMap;

use configurator_api::{
    Generic,
    generic::PodSelector,
    status::{Candidate, WorkloadServices},
};

/// Each number is a position in `pods`.
pub struct Roster<'a> {
    pods: Vec<Candidate<'a>>,
    by_label: HashMap<(&'a str, &'a str), Vec<usize>>,
    /// By the uid of each Generic that their report lists.
    by_listed_generic: HashMap<&'a str, Vec<usize>>,
    pub workloads: WorkloadServices,
}

impl<'a> Roster<'a> {
    /// `pods` are in the order of their names.
    pub fn new(pods: Vec<Candidate<'a>>) -> Self {
        let mut by_label = HashMap::<_, Vec<_>>::new();
        let mut by_listed_generic = HashMap::<_, Vec<_>>::new();
        for (position, pod) in pods.iter().enumerate() {
            for (key, value) in pod.labels {
                let label = (key.as_str(), value.as_str());
                by_label.entry(label).or_default().push(position);
            }
            for entry in pod.reporting.into_iter().flat_map(|pod| pod.generics()) {
                let uid = entry.uid.as_str();
                by_listed_generic.entry(uid).or_default().push(position);
            }
        }
        Self {
            workloads: WorkloadServices::of(&pods),
            pods,
            by_label,
            by_listed_generic,
        }
    }

    /// In order, every pod that the Generic selects or is still on, and perhaps some more.
    pub fn pods_near(&self, generic: &Generic) -> Vec<Candidate<'a>> {
        let selection = generic.selector.as_ref().ok();
        let Some(mut positions) = selection.and_then(|pods| self.shortlist(pods)) else {
            return self.pods.clone();
        };
        let listing = self.by_listed_generic.get(generic.uid.as_str());
        positions.extend(listing.into_iter().flatten());
        positions.sort_unstable();
        positions.dedup();
        positions
            .iter()
            .map(|&position| self.pods[position])
            .collect()
    }

    /// The pods of these names, or else those with the rarest label that is required. `None` if any pod may be selected.
    fn shortlist(&self, selection: &PodSelector) -> Option<Vec<usize>> {
        if let Some(names) = &selection.pod_names {
            let find = |name: &String| {
                let found = self
                    .pods
                    .binary_search_by_key(&name.as_str(), |pod| pod.name);
                found.ok()
            };
            return Some(names.iter().filter_map(find).collect());
        }
        let by_requirement = selection.selector.required_labels().map(|(key, values)| {
            let lists = values
                .iter()
                .filter_map(|&value| self.by_label.get(&(key, value)));
            lists.map(Vec::as_slice).collect::<Vec<_>>()
        });
        let rarest = by_requirement
            .min_by_key(|lists| lists.iter().map(|pods| pods.len()).sum::<usize>())?;
        Some(rarest.concat())
    }
}
