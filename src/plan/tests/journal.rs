//! The journal of each format version opens whole, and undoes what it holds.

use super::*;

/// Nothing regenerates this file: it is what a release has stored.
const VERSION_1: &str = include_str!("../../../tests/fixtures/journal/v1.journal");

fn open(journal: &str) -> (Value, Scene) {
    let stored = serde_json::from_str::<Value>(journal).unwrap()["state"].take();
    let mut scene = Scene::new("service: app");
    scene.state = serde_json::from_value(stored.clone()).unwrap();
    scene.inputs.service = Arc::clone(&scene.state.service);
    scene.inputs.process = scene.state.process.clone();
    (stored, scene)
}

#[test]
fn version_1_opens_whole() {
    let (stored, scene) = open(VERSION_1);
    assert_eq!(json!(scene.state), stored);
}

#[test]
fn version_1_is_undone() {
    let (_, mut scene) = open(VERSION_1);
    let story = scene.run();
    for undo in ["./act disable", "./act set warn", "./act size 7", "conf=warn 1", "signal HUP"] {
        assert!(story.contains(undo), "{undo}: {story}");
    }
    assert!(scene.state.is_clear());
}
