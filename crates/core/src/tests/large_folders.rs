//! Folders that are large enough to be laid out and compared from the last answer.

use std::path::PathBuf;

use configurator_api::{Item, Key, snapshot::SnapshotUpdate};
use configurator_config::FileOwner;
use configurator_util::digest::Digest;

use super::*;

const OBJECTS: usize = 24;

fn config(name: &str) -> String {
    format!(
        "
service: app
sources:
  maps: {{kind: ConfigMap, selector: board}}
  more: {{kind: ConfigMap, selector: more}}
files: [{{path: out, from: maps, name: '{name}', owner: '1:1'}}, {{path: out, from: more}}]
check: check"
    )
}

fn filled(config: &str) -> Scenario {
    let mut scenario = Scenario::new(config);
    scenario.source("maps", &[]).source("more", &[]);
    for n in 0..OBJECTS {
        put(
            &mut scenario,
            0,
            n,
            Some((10, json!({format!("f{n}"): "first"}))),
        );
    }
    scenario.run();
    scenario
}

/// Gives an object of the source with that index its second of creation and its data, or deletes it.
fn put(scenario: &mut Scenario, source: usize, number: usize, object: Option<(u8, Value)>) {
    let item = object.map(|(second, data)| {
        let created = format!("2027-01-01T00:00:{second:02}Z");
        let object = json!({"metadata": {"creationTimestamp": created}, "data": data});
        Arc::new(Item::from_json("v1", "ConfigMap", &object.to_string()))
    });
    let origin = &scenario.inputs.service.sources[["maps", "more"][source]].origin;
    let cache = scenario.inputs.sources.get_mut(origin).unwrap();
    Arc::make_mut(cache).update(SnapshotUpdate::Changed(
        Key::from(format!("o{number}")),
        item,
    ));
}

fn disturb(scenario: &mut Scenario, mut rng: fastrand::Rng) {
    let source = usize::from(rng.u8(..4) == 0);
    let number = rng.usize(..OBJECTS + 2);
    let own_key = format!("f{number}{}", ["", "-more"][source]);
    let content = *rng.choice(&["a", "b", "c", "d", "bad"]).unwrap();
    let path = PathBuf::from(format!("out/f{number}"));
    match rng.u8(..20) {
        0..9 => put(
            scenario,
            source,
            number,
            Some((10, json!({own_key: content}))),
        ),
        9..12 => {
            let wanted = *rng
                .choice(&["f1", "f2/below", "x", "x/y", "..invalid"])
                .unwrap();
            let data = json!({own_key: content, wanted: content});
            put(scenario, source, number, Some((rng.u8(9..12), data)));
        }
        12..14 => put(scenario, source, number, None),
        14 => scenario.inputs.disk.set(&path, None),
        15 => scenario.inputs.disk.set(&path, Some(Digest::NONE)),
        16 => {
            let uid = Some(rng.u32(1..3));
            scenario.inputs.owners = SharedMap::from_iter([(path, FileOwner { uid, gid: uid })]);
        }
        17 => {
            scenario.label("team", content);
        }
        18 => {
            scenario.open(scenario.stored());
        }
        _ => {
            let names = [
                "{{ key }}",
                "sub/{{ key }}",
                "{{ pod.labels.team | default(1) }}/{{ key }}",
            ];
            let name = if rng.bool() {
                names[0]
            } else {
                names[rng.usize(..3)]
            };
            scenario.configure(&config(name));
        }
    }
}

#[test]
fn the_cache_changes_no_decision() {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pair = [(); 2].map(|()| filled(&config("{{ key }}")));
        pair[1].inputs.now = pair[0].inputs.now;
        pair[1].forgets_folders = true;
        for step in 0..40 {
            let events: Vec<_> = (0..rng.u8(1..4)).map(|_| rng.fork()).collect();
            let [cached, from_scratch] = pair.each_mut().map(|scenario| {
                scenario.failing = vec![("=bad", Stage::Check)];
                for event in &events {
                    disturb(scenario, event.clone());
                }
                let ran = scenario.wait(1.0).run();
                (
                    ran,
                    scenario.status(),
                    scenario.stored()["state"]["outputs"].take(),
                )
            });
            assert_eq!(cached, from_scratch, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn only_a_fight_for_a_name_starts_from_scratch() {
    let mut scenario = filled(&config("{{ key }}"));
    let before = scenario.inputs.folder_cache.misses();
    put(&mut scenario, 0, 3, Some((10, json!({"f3": "edited"}))));
    put(&mut scenario, 0, 4, None);
    put(&mut scenario, 1, 0, Some((11, json!({"new": "added"}))));
    scenario.expect("rm out/f4, out/f3=edited, out/new=added, check");
    assert_eq!(scenario.inputs.folder_cache.misses(), before);

    put(&mut scenario, 1, 1, Some((9, json!({"f5": "older"}))));
    scenario.expect("out/f5=older, check");
    put(&mut scenario, 0, 3, Some((10, json!({"f3": "again"}))));
    scenario.expect("out/f3=again, check");
    assert_eq!(scenario.inputs.folder_cache.misses(), before + 1);
}

#[test]
fn an_entry_that_has_waited_gets_its_files_beside_those_of_the_same_source() {
    let mut scenario = Scenario::new(
        "
service: app
process: {name: app}
sources:
  maps: {kind: ConfigMap, selector: board}
files: [{path: out, from: maps}, {path: out, from: maps, name: '{{ process.pid }}/{{ key }}'}]",
    );
    scenario.stop_process().source("maps", &[]);
    for n in 0..OBJECTS {
        let data = json!({format!("f{n}"): "first"});
        put(&mut scenario, 0, n, Some((10, data)));
    }
    scenario.run();
    assert_eq!(scenario.inputs.disk.len(), OBJECTS);

    scenario.start_process().run();
    assert_eq!(scenario.inputs.disk.len(), 2 * OBJECTS);
}
