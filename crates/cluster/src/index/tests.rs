//! Seeded histories, in which all that is kept up to date must equal what a pass over all pods gives.

use std::collections::BTreeMap;

use configurator_api::{
    agent::{MAY_OWE, OWES_NOTHING, name_of},
    status::Tally,
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

const SEEDS: u64 = 60;
const UPDATES: usize = 200;
const NAMESPACES: [&str; 2] = ["shop", "blog"];
const PODS: [&str; 5] = ["a", "b", "c", "d", "e"];
const GENERICS: [&str; 3] = ["f", "g", "h"];
const SERVICES: [&str; 2] = ["web", "db"];
const STATES: [&str; 6] = [
    "Applied",
    "Waiting",
    "Overridden",
    "Expired",
    "Rejected",
    "Failed",
];

#[test]
fn tallies_equal_a_count_from_scratch_and_name_each_generic_that_changes() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let mut index = listed_index();
        let mut tallies = Tallies::default();
        let mut last = BTreeMap::new();
        let mut now = at(0);
        for step in 0..UPDATES {
            let change = index.apply(random_update(&mut random));
            let affected = tallies.update(&change, &index, now);
            for key in index.generic_keys(None) {
                let is_same = last.get(&key) == Some(&from_scratch(&index, &key, now));
                assert!(
                    is_same || affected.contains(&key),
                    "seed {seed}, step {step}: {key}"
                );
            }

            now = at(step);
            last.clear();
            for key in index.generic_keys(None) {
                let expected = from_scratch(&index, &key, now);
                let tally = tallies.get(&key, &index, now).unwrap();
                assert_eq!(*tally, expected, "seed {seed}, step {step}: {key}");
                last.insert(key, expected);
            }
        }
    }
}

#[test]
fn a_change_to_what_is_not_kept_is_no_change() {
    let mut index = listed_index();
    let mut annotate = |text: &str| {
        let json = json!({"metadata": {"uid": "1", "annotations": {"note": text}}});
        let pod = IndexedPod::from_json(&json.to_string(), Detail::Rollouts);
        let key = Key::from("shop/a".to_owned());
        index.apply(IndexUpdate::Pods(SnapshotUpdate::Changed(key, pod)))
    };
    assert!(matches!(annotate("first"), IndexChange::Pod(_)));
    assert!(matches!(annotate("second"), IndexChange::Nothing));
}

fn from_scratch(index: &Index, key: &Key, now: Timestamp) -> Tally {
    let generic = &index.generic(key).unwrap().generic;
    let pods = index.candidates(Some(&key.namespace));
    let results = index.results_as_of(&key.namespace, generic, &pods, now);
    let mut unreported = index.unreported(&key.namespace, generic);
    unreported.retain(|silent| results.iter().all(|result| result.pod != silent.pod));
    Tally::of(&results, &unreported)
}

fn listed_index() -> Index {
    let mut index = Index::default();
    index.apply(IndexUpdate::Generics(SnapshotUpdate::Listed([].into())));
    index.apply(IndexUpdate::Pods(SnapshotUpdate::Listed([].into())));
    index.apply(IndexUpdate::Reports(SnapshotUpdate::Listed([].into())));
    index
}

fn at(second: usize) -> Timestamp {
    Timestamp::from_second(second as i64).unwrap()
}

fn random_update(random: &mut Rng) -> IndexUpdate {
    match random.u32(..10) {
        0..2 => IndexUpdate::Generics(update_of(random, &GENERICS, random_generic)),
        2..5 => IndexUpdate::Pods(update_of(random, &PODS, random_pod)),
        _ => IndexUpdate::Reports(update_of(random, &PODS, random_report)),
    }
}

fn update_of<T>(
    random: &mut Rng,
    names: &[&str],
    draw: fn(&mut Rng, &str) -> Option<T>,
) -> SnapshotUpdate<T> {
    let namespace = pick(random, &NAMESPACES);
    let key = |name: &str| Key::from(format!("{namespace}/{name}"));
    let name = pick(random, names);
    match random.u32(..30) {
        0 => {
            let objects = names
                .iter()
                .filter_map(|name| Some((key(name), draw(random, name)?)));
            SnapshotUpdate::Listed(objects.collect())
        }
        1..6 => SnapshotUpdate::Changed(key(name), None),
        _ => SnapshotUpdate::Changed(key(name), draw(random, name)),
    }
}

fn random_generic(random: &mut Rng, name: &str) -> Option<Box<StoredGeneric>> {
    let requiring = |operator| json!({"matchExpressions": [{"key": "zone", "operator": operator, "values": ["x", "y"]}]});
    let selectors = [
        Value::Null,
        json!({"matchLabels": {"zone": "x"}}),
        requiring("In"),
        requiring("NotIn"),
        requiring("Misspelt"),
    ];
    let names = random
        .bool()
        .then(|| [pick(random, &PODS), pick(random, &PODS)]);
    let expiry = random.bool().then(|| at(random.usize(..UPDATES)));
    let object = json!({
        "metadata": {"name": name, "uid": name, "generation": random.u8(1..3), "creationTimestamp": at(0)},
        "selector": pick(random, &selectors),
        "spec": {"service": pick(random, &SERVICES), "podNames": names, "expiresAt": expiry},
    });
    Some(Box::new(
        StoredGeneric::from_json(&object.to_string(), Detail::Rollouts).unwrap(),
    ))
}

fn random_pod(random: &mut Rng, _name: &str) -> Option<IndexedPod> {
    let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": pick(random, &SERVICES), "uid": "", "controller": true});
    let mut status = json!({"phase": pick(random, &["Running", "Running", "Pending", "Failed"])});
    if random.u32(..4) == 0 {
        let (code, message) = pick(random, &[(0, OWES_NOTHING), (137, MAY_OWE)]);
        let state = json!({"terminated": {"exitCode": code, "message": message}});
        status["ephemeralContainerStatuses"] = json!([{"name": name_of(1), "state": state}]);
    }
    let metadata = json!({
        "uid": random_uid(random),
        "labels": {"zone": pick(random, &["x", "y", "z"])},
        "ownerReferences": [owner],
    });
    let object = json!({"metadata": metadata, "status": status});
    IndexedPod::from_json(&object.to_string(), Detail::Rollouts)
}

fn random_report(random: &mut Rng, _name: &str) -> Option<OwnedReport> {
    let mut entries = Vec::new();
    for name in GENERICS {
        let (state, message) = (pick(random, &STATES), pick(random, &["", "why"]));
        if random.bool() {
            let generation = random.u8(1..3);
            entries.push(json!({"name": name, "uid": name, "generation": generation, "state": state, "message": message}));
        }
    }
    let services = [json!({"name": pick(random, &SERVICES), "state": "Ready"})];
    let report = serde_json::from_value(json!({"services": services, "generics": entries}));
    let is_readable = random.u32(..10) > 0;
    Some(OwnedReport {
        pod_uid: random_uid(random).to_owned(),
        report: is_readable.then(|| report.unwrap()),
        agent_labels: None,
    })
}

/// Now and then that of a namesake.
fn random_uid(random: &mut Rng) -> &'static str {
    if random.u32(..8) == 0 { "2" } else { "1" }
}

fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    random.choice(choices).unwrap().clone()
}
