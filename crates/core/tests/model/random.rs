//! Seeded random histories of every sort of input and fault.

use std::time::Duration;

use configurator_core::Status;
use configurator_util::time::after;
use fastrand::Rng;
use serde_json::json;

use crate::{
    app::Faults,
    cluster::{Cluster, SETTING_KEYS, Spec, config},
    oracle::{judge, summary},
    pod::ModelPod,
};

/// `MODEL_SEEDS` asks for another number.
const SEEDS: u64 = 2000;
const MAX_EVENTS: u8 = 14;
/// Longer than any backoff.
const LONG_WAIT: u64 = 3601;

/// Of these, `traced` needs `sink`, `zone` needs a label, and `extra` needs a config that has it.
const VALUES: [(&str, &[&str]); 8] = [
    ("drain", &["true", "false"]),
    ("extra", &["true"]),
    ("flag", &["true", "false"]),
    ("level", &["info", "debug", "warn", "traced"]),
    ("pool", &["1", "2"]),
    ("sink", &["true", "true", "false"]),
    ("size", &["1", "2"]),
    ("zone", &["true", "false"]),
];
/// One fails `check`, one `verify`, one its action, one is clamped, and one is Rejected.
const BAD_VALUES: [(&str, &str); 5] = [
    ("level", "invalid"),
    ("level", "refused"),
    ("size", "13"),
    ("size", "14"),
    ("size", "99"),
];

struct History {
    rng: Rng,
    pod: ModelPod,
    crash_loops: u32,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut pod = ModelPod::new(Cluster::new());
        pod.note(format!("seed {seed}"));
        if rng.bool() {
            pod.run();
            pod.app.start_process();
        }
        pod.app.faults.rng = rng.fork();
        pod.app.faults.reads_late = seed % 4 < 2;
        pod.app.faults.rate = if rng.bool() { rng.u8(..15) } else { 0 };
        Self {
            rng,
            pod,
            crash_loops: 0,
        }
    }

    fn live(&mut self) {
        for _ in 0..self.rng.u8(2..=MAX_EVENTS) {
            self.pod.wait(self.rng.u64(0..3));
            if self.rng.u8(..3) > 0 {
                self.change_input();
            } else {
                self.cause_fault();
            }
            // The next event may come before the sidecar is done with this one.
            let steps = self.rng.choice([0, 1, 2, 4, 30, 30]).unwrap();
            (0..steps).find_map(|_| self.pod.step());
        }
    }

    fn change_input(&mut self) {
        let Self { rng, pod, .. } = self;
        let name = rng.choice(["a", "b", "c"]).unwrap();
        let version = rng.choice(["1", "2"]).unwrap();
        match rng.u8(..14) {
            0..6 => {
                let spec = random_spec(rng, pod);
                pod.note(format!("{name} is {spec:?}"));
                pod.cluster.put_generic(name, &spec, pod.app.now.wall);
            }
            6..8 => {
                pod.note(format!("{name} is deleted"));
                pod.cluster.generics.remove(name);
            }
            8 => {
                let label = rng.choice(["canary", "zone", "zone"]).unwrap();
                pod.note(format!("the label {label} is toggled"));
                pod.cluster.toggle_label(label);
            }
            9 => {
                let source = rng.choice(["crt", "key"]).unwrap();
                pod.note(format!("{source} is {version}"));
                pod.cluster.put_source(source, json!({"v": version}));
            }
            10 => {
                pod.note(format!("crt, and then key, is {version}"));
                pod.cluster.put_source("crt", json!({"v": version}));
                pod.step();
                pod.cluster.put_source("key", json!({"v": version}));
            }
            11 => {
                let key = rng.choice(SETTING_KEYS).unwrap();
                pod.note(format!("settings has {key}: {version}"));
                pod.cluster.put_source("settings", json!({key: version}));
            }
            _ => {
                let key = rng.usize(..SETTING_KEYS.len());
                let has_extra = rng.u8(..3) > 0;
                pod.note(format!(
                    "the config reads {}, and has extra: {has_extra}",
                    SETTING_KEYS[key]
                ));
                pod.cluster.service = config(key, has_extra);
            }
        }
    }

    fn cause_fault(&mut self) {
        let Self { rng, pod, .. } = self;
        match rng.u8(..10) {
            0 => {
                pod.note("the process exits");
                pod.app.process = None;
            }
            1..3 => {
                pod.app.own_size = rng.u8(7..10);
                pod.app.start_process();
            }
            3 => {
                pod.note("the process crash-loops");
                self.crash_loops += 1;
                for _ in 0..rng.u8(2..15) {
                    pod.app.start_process();
                    (0..4).find_map(|_| pod.step());
                    pod.wait(4);
                    (0..4).find_map(|_| pod.step());
                }
            }
            4..6 => pod.restart_sidecar(),
            6..8 => {
                pod.app.faults.unreachable ^= true;
                pod.note(format!("unreachable: {}", pod.app.faults.unreachable));
            }
            8 => {
                pod.app.faults.undos_fail ^= true;
                pod.note(format!("undos fail: {}", pod.app.faults.undos_fail));
            }
            _ => {
                pod.app.faults.disk_full ^= true;
                pod.note(format!("the disk is full: {}", pod.app.faults.disk_full));
            }
        }
    }

    /// Lets every backoff run out, and that of what each retry leads to.
    fn settle(&mut self) -> Status {
        for _ in 0..2 {
            self.pod.run();
            self.pod.wait(LONG_WAIT);
        }
        let mut status = self.pod.run();
        // Each of the changes that a crash took out has its own turn.
        for _ in 0..4 {
            if summary(&status).contains("tried once more") {
                self.pod.wait(LONG_WAIT);
                status = self.pod.run();
            }
        }
        status
    }

    fn end(mut self) {
        let faults = std::mem::replace(&mut self.pod.app.faults, Faults::none());
        self.pod.note("the faults stop");
        if self.pod.app.process.is_none() {
            self.pod.app.start_process();
        }
        let mut status = self.settle();
        let mut verdict = judge(&self.pod, &status);

        // An app that refuses a good change for a fault cannot be told from one that means it. Nor can
        // one that starts to crash again just after its second chance. The pod must then say that it
        // gave up, and converge with the app's next process.
        let app_misled_us = faults.have_refused || self.crash_loops > 1;
        let gave_up = ["(given up)", "also tried together", "after an undo"];
        let said = summary(&status);
        if verdict.is_err() && app_misled_us && gave_up.iter().any(|words| said.contains(words)) {
            self.pod.app.start_process();
            status = self.settle();
            verdict = judge(&self.pod, &status);
        }
        // Nor can a change be cleared that the app has exited with again and again, and never without.
        let is_found_guilty = [
            "`configurator reapply` tries it again",
            "its next edit is tried",
        ]
        .iter()
        .any(|words| summary(&status).contains(words));
        if is_found_guilty {
            self.pod.note("the pod starts afresh");
            self.pod.state.forget_processes();
            self.pod.app.start_process();
            status = self.settle();
            verdict = judge(&self.pod, &status);
        }
        if let Err(fault) = verdict {
            panic!(
                "{}\n{}\n{fault}",
                self.pod.app.log.join("\n"),
                summary(&status)
            );
        }

        self.assert_known_bad_inputs_stay_quiet();
    }

    /// Neither a change that alters nothing which they render nor a restart makes them reload the app.
    fn assert_known_bad_inputs_stay_quiet(&mut self) {
        let pod = &mut self.pod;
        let reloads = pod.app.reloads;
        pod.note("an unrelated edit");
        pod.cluster.put_source("token", json!({"v": "1"}));
        pod.run();
        pod.restart_sidecar();
        pod.run();
        assert_eq!(pod.app.reloads, reloads, "{}", pod.app.log.join("\n"));
    }
}

fn random_spec(rng: &mut Rng, pod: &ModelPod) -> Spec {
    let mut spec = Spec {
        selector: rng.choice(["", "", "", "canary"]).unwrap(),
        priority: rng.i64(0..2),
        ..Spec::default()
    };
    for (name, values) in VALUES {
        if rng.u8(..3) == 0 {
            spec.values.insert(name, rng.choice(values).unwrap());
        }
    }
    if rng.u8(..6) == 0 {
        spec.values.extend(rng.choice(BAD_VALUES));
    }
    if rng.u8(..6) == 0 {
        spec.expiry = Some(after(pod.app.now.wall, Duration::from_secs(5)));
    }
    spec
}

#[test]
fn every_random_history_ends_where_a_new_pod_starts() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(SEEDS, |text| text.parse().unwrap());
    std::thread::scope(|scope| {
        for first_seed in 0..2 {
            scope.spawn(move || {
                for seed in (first_seed..seeds).step_by(2) {
                    try_history(seed);
                }
            });
        }
    });
}

fn try_history(seed: u64) {
    let mut history = History::new(seed);
    history.live();
    history.end();
}
