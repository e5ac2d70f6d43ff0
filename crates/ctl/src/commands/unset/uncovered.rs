//! Finds the Generics that go on setting a parameter once `unset` has removed it from others.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{Generic, report::GenericState, status::ReportingPod};
use configurator_cluster::index::Index;

use super::selection::Selection;
use crate::notice::{Act, Notice, Viewpoint};

/// A notice for each that wins a removed parameter, on a pod that had it from what is removed.
pub fn notices(selection: &Selection, index: &Index, viewpoint: &Viewpoint) -> Vec<Notice> {
    let removed: BTreeSet<&str> = selection
        .to_change
        .iter()
        .map(|it| it.uid.as_str())
        .collect();
    let mut staying = index.all_generics();
    staying.retain(|generic| {
        !removed.contains(generic.uid.as_str()) && !generic.has_expired(viewpoint.now)
    });
    staying.sort_by(|left, right| right.rank().cmp(&left.rank()));
    let pods = index.all_pods();

    let mut by_winner = BTreeMap::new();
    for generic in &selection.to_change {
        for parameter in selection.removed_parameters(generic) {
            let mut rivals = staying.clone();
            rivals.retain(|rival| rival.service == generic.service && rival.sets(parameter));
            if rivals.is_empty() {
                continue;
            }
            for &pod in pods.iter().filter(|pod| pod.result(generic).is_some()) {
                let Some(&winner) = rivals.iter().find(|rival| is_accepted(rival, pod)) else {
                    continue;
                };
                let (_winner, parameters, pods) = by_winner
                    .entry(&winner.name)
                    .or_insert_with(|| (winner, BTreeSet::new(), BTreeSet::new()));
                parameters.insert(parameter);
                pods.insert(pod.name);
            }
        }
    }

    let mut notices = Vec::new();
    for (winner, parameters, pods) in by_winner.into_values() {
        let (parameters, pods) = (Vec::from_iter(parameters), Vec::from_iter(pods));
        notices.push(viewpoint.notice(Act::Uncovers, "Generic", winner, &parameters, &pods));
    }
    notices
}

fn is_accepted(generic: &Generic, pod: ReportingPod) -> bool {
    let state = pod.result(generic).map(|result| result.state);
    matches!(
        state,
        Some(GenericState::Applied | GenericState::Overridden)
    )
}
