//! Seeded histories whose right end is known. Pods are drained, replaced and slow to start, and the controller restarts.
//! None of that may fail a good value, or get a bad one through.

use configurator_api::rollout::{Phase, Request};
use configurator_cluster::index::Fate;
use fastrand::Rng;
use serde_json::json;

use super::world::{Ailment, BLOCKING, EVICTING, World, out_of_memory, workers};

const BUSY_TURNS: usize = 25;
const CALM_TURNS: usize = 25;
/// Only the pods with lower numbers come and go.
const CHURNING_PODS: usize = 4;
const STABLE: i64 = 4;
const NEW: i64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Truth {
    Good,
    EvictsEveryPod,
    /// Only the last step finds that out.
    EvictsLaterPods,
    KeepsPodsFromStarting,
    PrometheusSeesPart,
    UnreadyPodsRefuse,
    CuresEveryPod,
}

const TRUTHS: [Truth; 7] = [
    Truth::Good,
    Truth::EvictsEveryPod,
    Truth::EvictsLaterPods,
    Truth::KeepsPodsFromStarting,
    Truth::PrometheusSeesPart,
    Truth::UnreadyPodsRefuse,
    Truth::CuresEveryPod,
];

#[test]
fn the_verdict_follows_the_value_whatever_else_happens_to_pods() {
    for (seed, truth) in super::seeds().zip(TRUTHS.into_iter().cycle()) {
        let mut trial = Trial::new(seed, truth);
        trial.run(BUSY_TURNS);
        match truth {
            Truth::Good => trial.expect("Complete", "is rolled out"),
            Truth::EvictsEveryPod => {
                trial.expect("PodEvicted", "step 1 of 2");
                assert!(trial.evictions <= 1 + trial.restarts, "seed {seed}");
            }
            Truth::EvictsLaterPods => trial.expect("PodEvicted", "low on resource: memory"),
            Truth::KeepsPodsFromStarting => trial.expect("AwaitingPods", "web-9"),
            Truth::PrometheusSeesPart => {
                assert!(trial.world.status().step == 1, "seed {seed}");
                trial.truth = Truth::Good;
                trial.world.answer = Some(Ok(vec![1.0]));
                trial.run(0);
                trial.expect("Complete", "is rolled out");
            }
            Truth::UnreadyPodsRefuse => {
                trial.expect("AwaitingPods", "not working on web-4, web-5");
                trial.world.request(Request::Promote);
                trial.run(0);
                trial.expect("Complete", "except on web-4, web-5");
            }
            Truth::CuresEveryPod => {
                trial.expect("NoHealthyPods", "run `configurator rollout promote tuning`");
                trial.world.request(Request::Promote);
                trial.run(BUSY_TURNS);
                trial.expect("Complete", "is rolled out");
            }
        }
    }
}

struct Trial {
    seed: u64,
    truth: Truth,
    random: Rng,
    world: World,
    evictions: usize,
    restarts: usize,
}

impl Trial {
    fn new(seed: u64, truth: Truth) -> Self {
        let mut world = World::new(6, json!({"config": workers(STABLE), "bake": "0s"}));
        world.settle(&mut |_, _| {});
        let count = match truth {
            Truth::EvictsEveryPod => EVICTING,
            Truth::KeepsPodsFromStarting => BLOCKING,
            _ => NEW,
        };
        let query = json!({"name": "successes", "query": "successes", "min": 0.5});
        world.answer = Some(Ok(vec![1.0]));
        world.edit(json!({"config": workers(count), "bake": "1m", "health": {"queries": [query]}}));
        if truth == Truth::UnreadyPodsRefuse {
            world.afflict("web-4", Some(Ailment::Refusing));
            world.afflict("web-5", Some(Ailment::Refusing));
        }
        Self {
            seed,
            truth,
            random: Rng::with_seed(seed),
            world,
            evictions: 0,
            restarts: 0,
        }
    }

    fn run(&mut self, busy_turns: usize) {
        for turn in 0..busy_turns + CALM_TURNS {
            self.world.pass(self.random.u64(10..20));
            self.restore_pods();
            if turn < busy_turns {
                self.disturb();
            }
            self.show_truth();
            self.world.settle(&mut |_, _| {});
        }
    }

    #[track_caller]
    fn expect(&self, reason: &str, words: &str) {
        let Self { seed, truth, .. } = self;
        let status = self.world.status();
        let is_right = status.reason == reason && status.message.contains(words);
        assert!(is_right, "seed {seed}, {truth:?}: {status:#?}");
    }

    /// As the workload's controller does. Pods that were starting have started.
    fn restore_pods(&mut self) {
        for number in 0..6 {
            let name = format!("web-{number}");
            let Some(pod) = self.world.objects.pods.get(&name) else {
                self.world.create_pod(number);
                continue;
            };
            if pod.health.fate != Fate::Running {
                self.evictions += usize::from(pod.health.fate == out_of_memory());
                self.world.create_pod(number);
            } else if pod.ailment == Some(Ailment::Starting) {
                self.world.afflict(&name, None);
            }
        }
    }

    /// One thing that is no fault of the value's.
    fn disturb(&mut self) {
        let number = self.random.usize(..CHURNING_PODS);
        let name = format!("web-{number}");
        let world = &mut self.world;
        match self.random.u32(..14) {
            0 => world.delete_pod(&name),
            1 => world.set_fate(&name, Fate::Disrupted),
            2 => world.set_fate(&name, Fate::Stopping),
            3 => world.set_fate(&name, Fate::ShutDown),
            4 | 5 => {
                world.create_pod(number);
                world.pod(&name).restarts += 1;
                world.afflict(&name, Some(Ailment::Starting));
            }
            6 | 7 => {
                world.create_pod(number);
                world.restart_controller();
                self.restarts += 1;
            }
            _ => {}
        }
    }

    fn show_truth(&mut self) {
        let world = &mut self.world;
        match self.truth {
            Truth::EvictsLaterPods if world.objects.pods["web-5"].has_workers(NEW) => {
                world.set_fate("web-5", out_of_memory());
                // A StatefulSet replaces it before the controller has looked, and the controller may be down.
                if self.random.bool() {
                    world.create_pod(5);
                }
                if self.random.u32(..4) == 0 {
                    world.restart_controller();
                }
            }
            Truth::KeepsPodsFromStarting => {
                let status = world.status();
                let is_last_bake = status.step == 2 && status.phase == Phase::Progressing;
                if is_last_bake && !world.objects.pods.contains_key("web-9") {
                    world.create_pod(9);
                }
            }
            Truth::PrometheusSeesPart => {
                let answers = [
                    Err("a store is down".to_owned()),
                    Ok(vec![]),
                    Ok(vec![f64::NAN, 1.0]),
                    Ok(vec![1.0, f64::INFINITY]),
                ];
                world.answer = self.random.choice(answers);
            }
            Truth::CuresEveryPod => {
                let pods = world.objects.pods.clone();
                for (name, _pod) in pods.iter().filter(|(_name, pod)| pod.has_workers(STABLE)) {
                    world.afflict(name, Some(Ailment::ChokingOn(STABLE)));
                }
            }
            _ => {}
        }
    }
}
