//! Seeded histories of an app that a supervisor keeps starting, and that some values crash.

use configurator_api::report::{GenericState, ServiceState};
use configurator_core::Status;
use fastrand::Rng;
use serde_json::json;

use crate::{
    app::{Faults, Values},
    cluster::{Cluster, Spec},
    oracle::summary,
    pod::ModelPod,
};

const SEEDS: u64 = 60;
const SECONDS_TO_CRASH: u64 = 3;
/// Long enough for each suspect's last try.
const SECONDS_TO_SETTLE: u64 = 1500;

/// Each passes `check` and `verify`: in a template, in an edited key, and by an action.
const FATAL_VALUES: [(&str, &str); 3] = [("level", "fatal"), ("pool", "66"), ("size", "6")];
const GOOD_VALUES: [(&str, &str); 3] = [("drain", "true"), ("flag", "true"), ("sink", "true")];

fn is_fatal(values: &Values) -> bool {
    values.get("level").is_some_and(|level| level == "fatal")
        || values.get("size").is_some_and(|size| size == "6")
        || values.get("settings").is_some_and(|text| text == "fatal")
        || values["app.conf"].contains("66")
}

/// When a start ends that has read a value which fails `verify`.
#[derive(Clone, Copy)]
enum FailedStart {
    Unseen,
    DuringVerify,
    AfterVerify { takes_reloads: bool },
}

const FAILED_STARTS: [FailedStart; 4] = [
    FailedStart::Unseen,
    FailedStart::DuringVerify,
    FailedStart::AfterVerify {
        takes_reloads: false,
    },
    FailedStart::AfterVerify {
        takes_reloads: true,
    },
];

struct SupervisedPod {
    rng: Rng,
    pod: ModelPod,
    second: u64,
    /// Whether it waits as the kubelet does, or a second, as s6 does.
    backs_off: bool,
    /// Whether a fatal value in its files ends the app before a scan can see it.
    dies_unseen: bool,
    /// Each start that fails ends in one of these ways.
    failed_starts: Vec<FailedStart>,
    /// For so many more runs the app crashes whatever its values.
    own_crashes: u32,
    next_start: u64,
    crash_at: Option<u64>,
    crashes: u32,
}

impl SupervisedPod {
    /// The sidecar has not run yet, and the app starts at the next second.
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut pod = ModelPod::new(Cluster::new());
        pod.note(format!("seed {seed}"));
        Self {
            backs_off: rng.bool(),
            dies_unseen: false,
            failed_starts: FAILED_STARTS.into(),
            own_crashes: 0,
            second: 0,
            next_start: 1,
            crash_at: None,
            crashes: 0,
            rng,
            pod,
        }
    }

    fn set(&mut self, name: &str, value: (&'static str, &'static str)) {
        self.pod.note(format!("{name} is {value:?}"));
        let spec = Spec {
            values: [value].into(),
            ..Spec::default()
        };
        self.pod
            .cluster
            .put_generic(name, &spec, self.pod.app.now.wall);
    }

    fn set_some_good_values(&mut self) {
        for value in GOOD_VALUES {
            if self.rng.bool() {
                self.set(value.0, value);
            }
        }
    }

    fn live(&mut self, seconds: u64) -> Status {
        let end = self.second + seconds;
        let mut status = self.pod.run();
        while self.second < end {
            self.watch_values();
            let is_calm = self.pod.app.process.is_some() && self.crash_at.is_none();
            let step = if is_calm {
                30.min(end - self.second)
            } else {
                1
            };
            self.second += step;
            self.pod.wait(step);
            self.supervise();
            status = self.pod.run();
            // A sidecar that restarts loses count of the starts that it could not see.
            if !self.dies_unseen && self.rng.u8(..20) == 0 {
                self.pod.restart_sidecar();
                status = self.pod.run();
            }
        }
        status
    }

    fn watch_values(&mut self) {
        if let Some((_, values)) = &self.pod.app.process
            && (self.own_crashes > 0 || is_fatal(values))
        {
            self.crash_at.get_or_insert(self.second + SECONDS_TO_CRASH);
        }
    }

    fn supervise(&mut self) {
        if self.crash_at.take_if(|time| *time <= self.second).is_some() {
            self.own_crashes = self.own_crashes.saturating_sub(1);
            self.crash();
        } else if self.pod.app.process.is_none() && self.second >= self.next_start {
            if self.pod.state.awaits_app_start() {
                self.pod.app.files_read_at = Some(self.pod.app.ticks);
            }
            if self.pod.app.on_disk()["level"] == "refused" {
                self.fail_to_start();
            } else if self.dies_unseen && is_fatal(&self.pod.app.on_disk()) {
                self.crash();
            } else {
                self.pod.app.start_process();
            }
        }
    }

    /// As nginx does with a port that is taken. A running app only refuses the reload.
    fn fail_to_start(&mut self) {
        match self.rng.choice(&self.failed_starts).unwrap() {
            FailedStart::Unseen => {}
            FailedStart::DuringVerify => {
                self.pod.app.start_process();
                self.pod.app.faults.dies_starting = true;
                self.pod.run();
            }
            FailedStart::AfterVerify { takes_reloads } => {
                self.pod.app.faults.unreachable = !takes_reloads;
                self.pod.app.start_process();
                self.pod.run();
            }
        }
        self.pod.app.faults = Faults::none();
        self.crash();
    }

    fn crash(&mut self) {
        self.pod.note("the app crashes");
        self.pod.app.process = None;
        self.crashes += 1;
        let delay = match self.crashes {
            crashes @ 2.. if self.backs_off => (10 << (crashes - 2).min(5)).min(300),
            _ => 1,
        };
        self.next_start = self.second + delay;
    }

    fn story(&self, status: &Status) -> String {
        format!("{}\n{}", self.pod.app.log.join("\n"), summary(status))
    }

    /// The app is up, with every Generic but `bad`, and has nothing fatal in its files.
    #[track_caller]
    fn expect_all_but_bad(&self, status: &Status) {
        let story = self.story(status);
        assert!(self.pod.app.process.is_some(), "{story}");
        let (running, on_disk) = self.pod.values();
        assert!(!is_fatal(&running) && !is_fatal(&on_disk), "{story}");
        for report in &status.generics {
            if report.name == "bad" {
                assert_eq!(report.state, GenericState::Failed, "{story}");
                assert!(report.message.contains("since the app"), "{story}");
            } else {
                assert_eq!(report.state, GenericState::Applied, "{story}");
                assert_eq!(running[&report.name], "true", "{story}");
            }
        }
    }
}

#[test]
fn a_value_that_crashes_the_app_stays_out_and_the_others_stay_in() {
    for seed in 0..SEEDS {
        let mut pod = SupervisedPod::new(seed);
        pod.set_some_good_values();
        let is_new_pod = pod.rng.bool();
        if !is_new_pod {
            let age = pod.rng.choice([2, 15, 200]).unwrap();
            pod.live(age);
        }
        pod.dies_unseen = pod.rng.u8(..3) == 0;
        let value = pod.rng.choice(FATAL_VALUES).unwrap();
        pod.set("bad", value);

        let is_held = |status: &Status| {
            let mut reports = status.generics.iter();
            reports.any(|report| report.message.contains("rolled back"))
        };
        while pod.crashes < 3 {
            let status = pod.live(1);
            if is_held(&status) {
                break;
            }
            assert!(pod.second < 300, "{}", pod.story(&status));
        }
        // The kubelet's next start is at least ten seconds away.
        let status = pod.live(5);
        assert!(!is_fatal(&pod.pod.app.on_disk()), "{}", pod.story(&status));

        let status = pod.live(SECONDS_TO_SETTLE);
        pod.expect_all_but_bad(&status);
        let crashes = pod.crashes;
        // A supervisor that does not back off fits more starts into the time that it takes to miss them.
        let limit = if pod.dies_unseen && !pod.backs_off {
            12
        } else {
            5
        };
        assert!(crashes <= limit, "{}", pod.story(&status));

        pod.pod.app.start_process();
        let status = pod.live(SECONDS_TO_SETTLE);
        pod.expect_all_but_bad(&status);
        assert_eq!(pod.crashes, crashes, "{}", pod.story(&status));
    }
}

#[test]
fn a_new_pod_comes_up_without_a_value_that_fails_verify_and_ends_each_start() {
    for seed in 0..SEEDS {
        let mut pod = SupervisedPod::new(seed);
        if pod.rng.bool() {
            pod.failed_starts = vec![pod.rng.choice(FAILED_STARTS).unwrap()];
        }
        pod.set_some_good_values();
        pod.set("bad", ("level", "refused"));

        let status = pod.live(SECONDS_TO_SETTLE);

        let story = pod.story(&status);
        assert!(pod.pod.app.process.is_some(), "{story}");
        let (running, on_disk) = pod.pod.values();
        assert_eq!(
            [&running["level"], &on_disk["level"]],
            ["warn"; 2],
            "{story}"
        );
        for report in &status.generics {
            let expected = match report.name.as_str() {
                "bad" => GenericState::Failed,
                _ => GenericState::Applied,
            };
            assert_eq!(report.state, expected, "{story}");
        }
        // A supervisor that does not back off fits more starts into the time that it takes to miss them.
        let limit = if pod.backs_off { 4 } else { 12 };
        assert!((1..=limit).contains(&pod.crashes), "{story}");
    }
}

#[test]
fn a_version_of_a_source_that_crashes_the_app_stays_out_until_the_next() {
    for seed in 0..SEEDS / 5 {
        let mut pod = SupervisedPod::new(seed);
        pod.set_some_good_values();
        let age = pod.rng.choice([2, 15, 200]).unwrap();
        pod.live(age);

        pod.pod
            .cluster
            .put_source("settings", json!({"old": "fatal"}));
        let status = pod.live(SECONDS_TO_SETTLE);

        pod.expect_all_but_bad(&status);
        assert_eq!(pod.pod.values().0["settings"], "1");
        assert_eq!(status.service.reason.as_deref(), Some("AppCrashed"));
        assert!(pod.crashes <= 4, "{}", pod.story(&status));

        pod.pod.cluster.put_source("settings", json!({"old": "2"}));
        let status = pod.live(1);
        assert_eq!(pod.pod.values().0["settings"], "2");
        assert_eq!(status.service.state, ServiceState::Ready);
    }
}

#[test]
fn an_app_that_crashes_for_its_own_reasons_gets_every_value_once_it_stays_up() {
    for seed in 0..SEEDS {
        let mut pod = SupervisedPod::new(seed);
        let age = pod.rng.choice([0, 2, 15, 200]).unwrap();
        pod.live(age);
        pod.set_some_good_values();
        // Two or three crashes, and none without the change, are what a fatal value looks like.
        pod.own_crashes = pod.rng.choice([1, 4, 5, 8]).unwrap();

        let status = pod.live(2 * SECONDS_TO_SETTLE);

        pod.expect_all_but_bad(&status);
    }
}

#[test]
fn no_app_is_left_running_with_a_value_that_was_refused() {
    let mut exposures = 0;
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut pod = ModelPod::new(Cluster::new());
        pod.app.faults.reads_late = true;
        pod.run();
        for _ in 0..10 {
            match rng.u8(..5) {
                0 => pod.app.start_process(),
                1 => pod.app.faults.kill_armed = true,
                2 => pod.wait(rng.u64(..30)),
                _ => {
                    let spec = Spec {
                        values: [("level", "invalid")].into(),
                        ..Spec::default()
                    };
                    pod.cluster.put_generic("bad", &spec, pod.app.now.wall);
                }
            }
            pod.run();

            let level = pod.app.process.as_ref().map(|(_, values)| &values["level"]);
            assert!(
                level.is_none_or(|level| level == "warn"),
                "{}",
                pod.app.log.join("\n")
            );
        }
        let log = &pod.app.log;
        exposures += log
            .iter()
            .filter(|line| *line == "the process reads its files")
            .count();
    }
    assert!(exposures > 10, "{exposures}");
}
