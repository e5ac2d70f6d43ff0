//! Seeded histories: pods come and go, people edit and abort, caches lag, and the controller dies after any write.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    Scalar,
    report::{GenericState, ServiceState},
    rollout::{Phase, Request},
};
use configurator_cluster::index::Fate;
use configurator_util::time::after;
use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::world::{
    Ailment, CRASHING, EVICTING, NAMES_PER_GENERIC, Objects, REFUSED, World, out_of_memory,
    reaches, workers,
};
use crate::rollout::{decide::is_concerned_by_pod, model::Reach};

const EVENTS: usize = 250;
const MAX_PODS: usize = 9;

#[test]
fn no_history_outruns_a_step_or_leaves_pods_astray() {
    let mut reasons_seen = BTreeSet::new();
    for seed in super::seeds() {
        let mut history = History::new(seed);
        for _ in 0..EVENTS {
            history.take_random_event();
        }
        history.expect_clean_end();
        history.expect_good_revision_to_complete();
        reasons_seen.append(&mut history.oracle.reasons_seen);
    }
    // Histories that never got this far would prove nothing.
    for reason in [
        "Complete",
        "Reverting",
        "AwaitingApproval",
        "AwaitingWindow",
        "Aborted",
        "GenericDeleted",
        "PodFailed",
        "PodRestarted",
        "PodUnready",
        "PodEvicted",
        "NoHealthyPods",
        "AwaitingPods",
        "Expired",
        "DeadlineExceeded",
    ] {
        assert!(reasons_seen.contains(reason), "no history came to {reason}");
    }
}

#[test]
fn a_change_to_a_pod_that_wakes_no_worker_changes_no_decision() {
    let mut changes_ignored = 0;
    for seed in super::seeds().step_by(3) {
        let mut history = History::new(seed);
        let mut earlier = history.world.objects.clone();
        for _ in 0..EVENTS / 10 {
            for _ in 0..10 {
                history.take_random_event();
            }
            let world = &mut history.world;
            world.settle(&mut |before, world| history.oracle.check(before, world));
            let before = &world.objects;
            let name = format!("web-{}", history.random.usize(..MAX_PODS));
            let after = with_pod_changed(before, &name, &earlier, &mut history.random);
            if !is_concerned_by_pod(&before.rollout, before.pod(&name), after.pod(&name)) {
                let plan = world.decide(&after, &after.generics, &[]);
                assert_eq!(plan.status, before.rollout.status, "seed {seed}");
                assert!(plan.writes.is_empty(), "seed {seed}");
                changes_ignored += usize::from(before.pods.contains_key(&name));
            }
            earlier = before.clone();
        }
    }
    assert!(changes_ignored > 30, "only {changes_ignored} were ignored");
}

fn with_pod_changed(objects: &Objects, name: &str, earlier: &Objects, random: &mut Rng) -> Objects {
    let mut changed = objects.clone();
    let Some(pod) = changed.pods.get_mut(name) else {
        return changed;
    };
    let states = [GenericState::Waiting, GenericState::Failed];
    match random.u32(..7) {
        0 => pod.health.restarts += 1,
        1 => pod.health.unready = pod.health.unready.take().xor(Some("unready".to_owned())),
        2 => pod.health.fate = random.choice([Fate::Disrupted, Fate::Crashed]).unwrap(),
        3 => pod.labels.clear(),
        4 => pod.report.services[0].state = ServiceState::Paused,
        5 => {
            for entry in &mut pod.report.generics {
                entry.state = random.choice(states).unwrap();
            }
        }
        _ => {
            let report = earlier.pods.get(name).map(|pod| pod.report.clone());
            pod.report = report.unwrap_or_default();
        }
    }
    changed
}

struct History {
    random: Rng,
    world: World,
    cache: Objects,
    /// What a standby has, which may be much older.
    standby_cache: Objects,
    oracle: Oracle,
}

/// Judges each write by what has really happened, and not by what the controller remembers.
struct Oracle {
    seed: u64,
    /// A cache may still hold pods that are gone.
    most_pods: usize,
    /// The attempts and steps during which someone promoted.
    promoted: BTreeSet<(u32, usize)>,
    /// When the step began, or a further pod got the change in it.
    last_growth: Timestamp,
    deleted_by_hand: BTreeSet<String>,
    reasons_seen: BTreeSet<String>,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut spec = random_strategy(&mut random);
        spec["config"] = workers(1);
        let world = World::new(random.usize(1..=MAX_PODS), spec);
        Self {
            random,
            cache: world.objects.clone(),
            standby_cache: world.objects.clone(),
            oracle: Oracle {
                seed,
                most_pods: world.objects.pods.len(),
                promoted: BTreeSet::new(),
                last_growth: world.now,
                deleted_by_hand: BTreeSet::new(),
                reasons_seen: BTreeSet::new(),
            },
            world,
        }
    }

    fn take_random_event(&mut self) {
        let Self {
            random,
            world,
            cache,
            oracle,
            ..
        } = self;
        let number = random.usize(..MAX_PODS);
        let pod = format!("web-{number}");
        match random.u32(..213) {
            0..60 => {
                let writes = if random.bool() {
                    usize::MAX
                } else {
                    random.usize(..4)
                };
                world.reconcile(cache, writes, &mut |before, world| {
                    oracle.check(before, world)
                });
            }
            60..90 => cache.rollout = world.objects.rollout.clone(),
            90..105 => cache.generics = world.objects.generics.clone(),
            105..120 => {
                cache.pods = world.objects.pods.clone();
                cache.departed = world.objects.departed.clone();
            }
            120..135 => drop(world.run_sidecar(&pod)),
            135..150 => world.settle(&mut |before, world| oracle.check(before, world)),
            150..172 => world.pass(random.u64(..40)),
            172..174 => world.pass(3600),
            174..176 => self.standby_cache = world.objects.clone(),
            176..178 => *cache = self.standby_cache.clone(),
            178..181 => world.create_pod(number),
            181..183 => world.delete_pod(&pod),
            183 => {
                if let Some(pod) = world.objects.pods.get_mut(&pod) {
                    pod.health.unready = pod.health.unready.take().xor(Some("unready".to_owned()));
                }
            }
            184..189 => {
                let count = random
                    .choice([1, 1, 2, 3, REFUSED, CRASHING, EVICTING])
                    .unwrap();
                world.edit(json!({"config": workers(count)}));
            }
            189 => world.edit(random_strategy(random)),
            190..195 => self.promote(),
            195 => world.request(Request::Abort),
            196..199 => world.request(Request::Retry),
            199..201 => {
                let fates = [
                    Fate::Disrupted,
                    Fate::Stopping,
                    Fate::ShutDown,
                    out_of_memory(),
                ];
                world.set_fate(&pod, random.choice(fates).unwrap());
            }
            201..203 => {
                world.create_pod(number);
                world.afflict(&pod, random.choice([Ailment::Starting, Ailment::Refusing]));
            }
            203..205 => world.afflict(&pod, None),
            205 => {
                world.restart_controller();
                *cache = world.objects.clone();
            }
            206..208 => world.expire_in(random.u64(..2000)),
            208 => world.edit(json!({"expiresAt": null})),
            209..212 => world.revert(),
            _ => {
                if let Some(name) = random.choice(world.objects.generics.keys()).cloned() {
                    world.objects.generics.remove(&name);
                    oracle.deleted_by_hand.insert(name);
                }
            }
        }
        self.oracle.most_pods = self.oracle.most_pods.max(self.world.objects.pods.len());
    }

    fn promote(&mut self) {
        let status = self.world.status();
        self.oracle.promoted.insert((status.attempt, status.step));
        self.world.request(Request::Promote);
    }

    /// Once all is calm, and with a person to answer, every pod must be on the stable revision.
    fn expect_clean_end(&mut self) {
        let seed = self.oracle.seed;
        let pods = &mut self.world.objects.pods;
        pods.retain(|_name, pod| pod.health.fate == Fate::Running);
        for number in 0..2 {
            if !self
                .world
                .objects
                .pods
                .contains_key(&format!("web-{number}"))
            {
                self.world.create_pod(number);
            }
        }
        for pod in self.world.objects.pods.values_mut() {
            pod.health.unready = None;
            pod.ailment = None;
        }
        self.oracle.most_pods = self.oracle.most_pods.max(self.world.objects.pods.len());
        for _ in 0..30 {
            self.world
                .settle(&mut |before, world| self.oracle.check(before, world));
            let status = self.world.status();
            match status.phase {
                Phase::Complete | Phase::RolledBack => break,
                Phase::AwaitingApproval => self.promote(),
                Phase::AwaitingWindow => self.world.now = status.window_opens_at.unwrap(),
                Phase::Held => self.world.request(Request::Abort),
                // A value that has evicted every pod leaves none to go on with.
                Phase::Progressing if status.total_pods == 0 => self.world.request(Request::Abort),
                Phase::Progressing => self.world.pass(30),
            }
        }

        let status = self.world.status();
        let is_over = matches!(status.phase, Phase::Complete | Phase::RolledBack);
        assert!(is_over, "seed {seed}: {status:#?}");
        let generics = &self.world.objects.generics;
        let stable = Vec::from_iter(&status.stable_generic);
        assert_eq!(Vec::from_iter(generics.keys()), stable, "seed {seed}");
        let stable_values = generics
            .values()
            .filter(|owned| !owned.generic.has_expired(self.world.now))
            .flat_map(|generic| generic.parameters().to_vec());
        let stable_values = BTreeMap::from_iter(stable_values);
        for pod in self.world.objects.pods.values() {
            let is_right = pod.health.fate.has_ended() || pod.values == stable_values;
            assert!(is_right, "seed {seed}: {:?}", pod.values);
        }
        if status.reason == "Complete" {
            assert_eq!(
                json!(stable_values),
                self.world.spec["config"]["parameters"],
                "seed {seed}"
            );
        }
    }

    fn expect_good_revision_to_complete(&mut self) {
        self.world
            .edit(json!({"config": workers(100), "expiresAt": null}));
        self.expect_clean_end();
        let status = self.world.status();
        assert_eq!(
            status.phase,
            Phase::Complete,
            "seed {}: {status:#?}",
            self.oracle.seed
        );
    }
}

fn random_strategy(random: &mut Rng) -> Value {
    let mut steps = Vec::new();
    for _ in 0..random.usize(1..=3) {
        let mut step = match random.u32(..4) {
            0 => json!({"selector": {"matchLabels": {"zone": "b"}}}),
            1 => json!({"pods": format!("{}%", random.u32(1..=100))}),
            _ => json!({"pods": random.u32(1..=4)}),
        };
        step["approve"] = json!(random.u32(..4) == 0);
        step["bake"] = json!(format!("{}s", random.u32(..30)));
        steps.push(step);
    }
    let windows = match random.u32(..4) {
        0 => json!([{"from": "10:00", "to": "10:05"}, {"from": "11:00", "to": "11:30"}]),
        _ => json!([]),
    };
    json!({
        "steps": steps,
        "bake": "10s",
        "windows": windows,
        "priority": random.choice([-100, -100, -100, -101]),
        "onFailure": random.choice(["RollBack", "RollBack", "Hold"]),
    })
}

impl Oracle {
    fn check(&mut self, before: &Objects, world: &World) {
        self.reasons_seen.insert(world.status().reason.clone());
        if let Err(fault) = self
            .check_status(before, world)
            .and(self.check_generics(before, world))
            .and(check_expiries(before, world))
        {
            let (old, new) = (&before.rollout.status, world.status());
            panic!(
                "seed {}: {fault}\n{}\nfrom {old:#?}\nto {new:#?}",
                self.seed, world.spec
            );
        }
    }

    fn check_status(&mut self, before: &Objects, world: &World) -> Result<(), &'static str> {
        let (old, new) = (&before.rollout.status, world.status());
        if new.reason == "GenericDeleted" && self.deleted_by_hand.is_empty() {
            return Err("a Generic was taken for deleted");
        }
        if new.attempt != old.attempt {
            self.last_growth = world.now;
            let is_revert = old.stable_revision.as_ref() == Some(&new.revision);
            return require(
                is_revert || new.step == 1,
                "an attempt began beyond the first step",
            );
        }
        if old.phase == Phase::RolledBack {
            return require(
                new.phase == old.phase,
                "it went on after it was rolled back",
            );
        }
        let has_completed =
            new.stable_revision.is_some() && new.stable_revision != old.stable_revision;
        if new.step == old.step && !has_completed {
            return Ok(());
        }

        let strategy = world.objects.rollout.strategy.as_ref().unwrap();
        let passed = &strategy.steps[old.step - 1];
        let next = if has_completed {
            strategy.steps.len() + 1
        } else {
            new.step
        };
        require(next == old.step + 1, "a step was skipped")?;
        require(
            world.now >= after(self.last_growth, passed.bake),
            "a bake was cut short",
        )?;
        let is_approved = self.promoted.contains(&(old.attempt, old.step));
        require(is_approved || !passed.approve, "an approval was skipped")?;
        self.last_growth = world.now;

        let parameters = &world.objects.rollout.revision.as_ref().unwrap().parameters;
        let was_promoted = self
            .promoted
            .iter()
            .any(|(attempt, _)| *attempt == old.attempt);
        let is_forgiven =
            was_promoted && (world.spec["onFailure"] == "Hold" || old.accepts_unhealthy_pods);
        match parameters["workers"] {
            Scalar::Integer(REFUSED) => Err("a value that is refused passed a step"),
            Scalar::Integer(EVICTING) => Err("a value that gets pods evicted passed a step"),
            Scalar::Integer(CRASHING) if !is_forgiven => Err("a value that crashes passed a step"),
            _ => Ok(()),
        }
    }

    fn check_generics(&mut self, before: &Objects, world: &World) -> Result<(), &'static str> {
        let status = world.status();
        let generics = &world.objects.generics;
        if let Some(stable) = &status.stable_generic {
            let is_kept = generics.contains_key(stable) || self.deleted_by_hand.contains(stable);
            require(is_kept, "the stable Generic was deleted")?;
        }
        let mut lists = generics.values().filter_map(|generic| generic.pod_names());
        require(
            lists.all(|names| names.len() <= NAMES_PER_GENERIC),
            "a Generic has too many names",
        )?;

        let reached = reached_by_unstable(&world.objects, status.stable_generic.as_deref());
        let reached_before = reached_by_unstable(before, status.stable_generic.as_deref());
        if reached.is_subset(&reached_before) {
            return Ok(());
        }
        self.last_growth = world.now;
        let strategy = world.objects.rollout.strategy.as_ref().unwrap();
        require(
            status.phase == Phase::Progressing,
            "it grew while it stood still",
        )?;
        require(
            strategy.schedule.is_open(world.now),
            "it grew outside its windows",
        )?;

        let mut allowed = 0;
        let mut counted = reached;
        for step in &strategy.steps[..status.step] {
            match step.reach {
                Reach::Count(count) => allowed = count.rounded_up(self.most_pods).max(allowed),
                Reach::Matching(_) => counted.retain(|number| number % 2 == 0),
                Reach::All => counted.clear(),
            }
        }
        require(
            counted.len() <= allowed,
            "it is on more pods than its step allows",
        )
    }
}

/// Pods must be able to keep to the expiry alone, and what has expired on all of them must start with a canary again.
fn check_expiries(before: &Objects, world: &World) -> Result<(), &'static str> {
    for (name, owned) in &world.objects.generics {
        let new = &owned.generic;
        let old = before.generics.get(name).map(|owned| &owned.generic);
        if old.is_some_and(|old| old.generation == new.generation) {
            continue;
        }
        require(
            new.expiry == world.objects.rollout.expiry,
            "a Generic lacks the expiry",
        )?;
        let is_revived =
            old.is_some_and(|old| old.has_expired(world.now)) && !new.has_expired(world.now);
        let is_stable = world.status().stable_generic.as_ref() == Some(name);
        require(
            !(is_revived && is_stable),
            "an expired value came back on all pods at once",
        )?;
    }
    Ok(())
}

/// The numbers of the pods, present or to come, that would get any revision but the stable one.
fn reached_by_unstable(objects: &Objects, stable: Option<&str>) -> BTreeSet<usize> {
    let is_reached = |number: &usize| {
        let mut unstable = objects
            .generics
            .values()
            .filter(|generic| Some(generic.name()) != stable);
        unstable.any(|generic| reaches(generic, &format!("web-{number}")))
    };
    (0..MAX_PODS).filter(is_reached).collect()
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(fault) }
}
