//! Every history of a small model, up to `MAX_EVENTS` events long.
//!
//! A pod must converge as soon as its app has started.

use serde_json::json;

use crate::{
    cluster::{Cluster, SETTING_KEYS, Spec, config},
    oracle::{judge, summary},
    pod::ModelPod,
};

const MAX_EVENTS: u32 = 5;
/// For so long nothing that was refused is tried on a new process.
const SECONDS_TO_START: u64 = 10;

/// Each one toggles: a second time it deletes the Generic, takes the edit back, and so on.
#[derive(Clone, Copy, Debug)]
enum Event {
    /// A Generic that passes `check` only with the other.
    DependentGeneric,
    OtherGeneric,
    /// The source's key is renamed. Only the edited config can read that.
    SourceEdit,
    /// The config reads the new key, and drops a parameter together with the source of its undo.
    ConfigEdit,
    /// The process exits, or starts again.
    Crash,
    /// The sidecar is killed after its next action, and starts again from its journal.
    Restart,
}

const EVENTS: [Event; 6] = [
    Event::DependentGeneric,
    Event::OtherGeneric,
    Event::SourceEdit,
    Event::ConfigEdit,
    Event::Crash,
    Event::Restart,
];

fn toggle_generic<const N: usize>(
    pod: &mut ModelPod,
    name: &str,
    values: [(&'static str, &'static str); N],
) {
    if pod.cluster.generics.remove(name).is_none() {
        let spec = Spec {
            values: values.into(),
            ..Spec::default()
        };
        pod.cluster.put_generic(name, &spec, pod.app.now.wall);
    }
}

fn happen(event: Event, pod: &mut ModelPod) {
    pod.note(format!("{event:?}"));
    match event {
        Event::DependentGeneric => toggle_generic(
            pod,
            "a",
            [("level", "traced"), ("extra", "true"), ("size", "1")],
        ),
        Event::OtherGeneric => toggle_generic(pod, "b", [("sink", "true"), ("drain", "true")]),
        Event::SourceEdit => {
            let object = pod.cluster.sources["settings"].values().next().unwrap();
            let key = SETTING_KEYS
                .into_iter()
                .find(|key| !object.data.contains_key(*key))
                .unwrap();
            pod.cluster.put_source("settings", json!({key: key}));
        }
        Event::ConfigEdit => {
            let is_edited = pod.cluster.service == config(1, false);
            pod.cluster.service = if is_edited {
                config(0, true)
            } else {
                config(1, false)
            };
        }
        Event::Crash if pod.app.process.is_some() => {
            // Crashes soon after each other would be blamed on a change, and take it out for a while.
            pod.wait(121);
            pod.app.process = None;
        }
        Event::Crash => {
            pod.app.own_size += 1;
            pod.app.start_process();
        }
        Event::Restart => {
            pod.restart_sidecar();
            pod.app.faults.kill_armed = true;
        }
    }
    pod.run();
}

/// Judges the history so far, and each longer one that starts with it. Gives how many those are.
fn walk(pod: &ModelPod, events_left: u32) -> usize {
    let mut ended = pod.clone();
    ended.app.faults.kill_armed = false;
    if ended.app.process.is_none() {
        ended.app.start_process();
    }
    ended.run();
    ended.wait(SECONDS_TO_START);
    let status = ended.run();
    if let Err(fault) = judge(&ended, &status) {
        panic!(
            "{}\n{}\n{fault}",
            ended.app.log.join("\n"),
            summary(&status)
        );
    }

    let mut histories = 1;
    if events_left > 0 {
        for event in EVENTS {
            let mut next = pod.clone();
            happen(event, &mut next);
            histories += walk(&next, events_left - 1);
        }
    }
    histories
}

#[test]
fn every_short_history_ends_where_a_new_pod_starts() {
    let mut pod = ModelPod::new(Cluster::new());
    pod.run();
    pod.app.start_process();
    pod.run();

    let histories = walk(&pod, MAX_EVENTS);

    assert_eq!(
        histories,
        (0..=MAX_EVENTS)
            .map(|length| EVENTS.len().pow(length))
            .sum::<usize>()
    );
}
