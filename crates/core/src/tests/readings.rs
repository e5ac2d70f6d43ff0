//! What is read and when, and what the report says of it.

use std::time::Duration;

use configurator_api::{
    reading::{NO_READER, ONLY_WRITTEN, READ_FAILED, Reading, ReadingRequest},
    report::{ServiceReport, ServiceState},
};
use serde_json::json;

use super::Scenario;
use crate::{
    Delivery, Failure, Stage, TaskError, plan,
    readings::{Answer, ReadingTracker, Snapshot, action_failure},
};

const CONFIG: &str = "
service: app
parameters:
  a: {type: string, get: get a, set: 'set a {{ value }}'}
  b: {type: string, get: get b, set: 'set b {{ value }}'}
  c: {type: string, get: get c, set: 'set c {{ value }}'}
  d.*: {type: string, get: 'get {{ key }}', set: 'set {{ key }} {{ value }}'}";
const WRONG_PASSWORD: &str = "WRONGPASS invalid username-password pair";

struct Pod {
    scenario: Scenario,
    tracker: ReadingTracker,
}

impl Pod {
    fn new(config: &str) -> Self {
        let mut pod = Self {
            scenario: Scenario::new(config),
            tracker: ReadingTracker::default(),
        };
        pod.settle();
        pod
    }

    fn settle(&mut self) {
        self.scenario.run();
        let Scenario { inputs, state, .. } = &self.scenario;
        let (_, diff) = plan(inputs, state);
        self.tracker.observe(
            Snapshot::new(inputs, state, &diff, &redact),
            inputs.now,
            &redact,
        );
    }

    /// Lets that many seconds pass, and gives the names that the program was asked for.
    fn read_for(
        &mut self,
        seconds: u64,
        program: impl Fn(&str) -> Result<&'static str, &'static str>,
    ) -> Vec<String> {
        let end = self.scenario.inputs.now.instant + Duration::from_secs(seconds);
        let mut asked = Vec::new();
        loop {
            let now = self.scenario.inputs.now;
            let Some(survey) = self.tracker.next_survey(now.instant) else {
                match self.tracker.next_deadline(now.instant) {
                    Some(time) if time <= end => self
                        .scenario
                        .wait((time - now.instant).as_secs_f64() + 0.001),
                    _ => return asked,
                };
                continue;
            };
            let mut answers = Vec::new();
            for (name, _task) in &survey.tasks {
                let mut answer = Answer::SKIPPED;
                if !survey.gives_up_after(&answers) {
                    asked.push(name.clone());
                    answer = Answer::of_program(
                        program(name).map(str::to_owned).map_err(printed),
                        false,
                    );
                }
                answers.push((name.clone(), answer.checked_for(name, &survey.scope)));
            }
            self.tracker
                .record_survey(survey.requests, answers, now, &redact);
        }
    }

    fn request(&mut self, id: &str, name: &str) {
        self.tracker.add_request(&ReadingRequest {
            id: id.to_owned(),
            parameters: [("app".to_owned(), [name.to_owned()].into())].into(),
            ..ReadingRequest::default()
        });
    }

    fn report(&self) -> ServiceReport {
        let mut report = self.scenario.status().service;
        self.tracker.status().add_to(&mut report);
        report
    }

    fn reading(&self, name: &str) -> Reading {
        self.report().readings.unwrap().get(name).unwrap().clone()
    }
}

fn redact(text: &str) -> String {
    text.replace("hunter2", "***")
}

fn printed(output: &str) -> TaskError {
    TaskError {
        failure: Failure::new(Stage::Action, "it exited 1").with_detail(output),
        delivery: Delivery::Started,
    }
}

#[test]
fn values_are_read_once_and_again_after_a_restart() {
    let mut pod = Pod::new(CONFIG);
    assert_eq!(pod.read_for(3600, |_| Ok("1")), ["a", "b", "c"]);

    pod.scenario.start_process();
    pod.settle();

    assert_eq!(pod.reading("a").value, None);
    assert_eq!(pod.read_for(3600, |_| Ok("2")), ["a", "b", "c"]);
    assert_eq!(pod.reading("a").value.unwrap(), "2");
}

#[test]
fn a_wrong_password_is_tried_ever_more_rarely_and_clears_by_itself() {
    let mut pod = Pod::new(CONFIG);

    assert_eq!(pod.read_for(0, |_| Err(WRONG_PASSWORD)), ["a", "b"]);
    let retries = pod.read_for(600, |_| Err(WRONG_PASSWORD)).len();
    assert_eq!(retries, 10);
    let report = pod.report();
    assert_eq!(report.state, ServiceState::Ready);
    assert_eq!(report.reason.unwrap(), READ_FAILED);
    assert!(report.message.contains(WRONG_PASSWORD));

    pod.read_for(120, |_| Ok("1"));
    assert_eq!(pod.report().message, "");
    assert_eq!(pod.tracker.status().unreadable, 0);
}

#[test]
fn broken_parameters_do_not_hide_one_that_works() {
    let mut pod = Pod::new(CONFIG);

    pod.read_for(2, |name| {
        if name == "c" {
            Ok("3")
        } else {
            Err("unknown setting")
        }
    });

    assert_eq!(pod.reading("c").value.unwrap(), "3");
    assert_eq!(pod.tracker.status().unreadable, 2);
}

#[test]
fn silence_is_a_wait_for_five_minutes_and_starting_up_for_as_long_as_it_takes() {
    let mut pod = Pod::new(CONFIG);
    pod.read_for(290, |_| Err("Connection refused"));
    assert_eq!(pod.report().state, ServiceState::Waiting);
    pod.read_for(30, |_| Err("Connection refused"));
    assert_eq!(pod.report().reason.unwrap(), READ_FAILED);

    let mut pod = Pod::new(CONFIG);
    pod.read_for(3600, |_| Err("FATAL:  the database system is starting up"));
    assert_eq!(pod.report().state, ServiceState::Waiting);
}

#[test]
fn the_words_of_real_clients_tell_a_start_from_a_refusal() {
    let starting = [
        "Could not connect to Redis at 127.0.0.1:6379: Connection refused",
        "Could not connect to Redis at redis.sock: No such file or directory",
        "LOADING Redis is loading the dataset in memory",
        "psql: error: connection to server on socket \"/tmp/.s.PGSQL.5432\" failed: No such file or directory",
        "ERROR 2002 (HY000): Can't connect to server on '127.0.0.1' (115)",
        "ERROR 2003 (HY000): Can't connect to MySQL server on '127.0.0.1:3306' (111)",
        "curl: (7) Failed to connect to 127.0.0.1 port 80 after 0 ms: Couldn't connect to server",
    ];
    let refusing = [
        WRONG_PASSWORD,
        "psql: error: connection to server at \"127.0.0.1\", port 5432 failed: FATAL:  password authentication failed",
        "Error: Connection reset by peer",
        "sh: 1: psql: not found",
        "cat: /etc/connections: No such file or directory",
    ];
    for output in starting {
        assert_eq!(
            action_failure(printed(output)).stage,
            Stage::Delivery,
            "{output}"
        );
    }
    for output in refusing {
        assert_eq!(
            action_failure(printed(output)).stage,
            Stage::Action,
            "{output}"
        );
    }
}

#[test]
fn a_member_that_the_program_does_not_know_is_no_fault_of_the_service() {
    let mut pod = Pod::new(CONFIG);
    pod.read_for(0, |_| Ok("1"));

    pod.request("first", "d.typo");
    pod.request("second", "d.$(reboot)");

    assert_eq!(pod.read_for(3600, |_| Err("no such logger")), ["d.typo"]);
    assert_eq!(pod.reading("d.typo").reason.unwrap(), READ_FAILED);
    let report = pod.report();
    assert_eq!(report.message, "");
    assert_eq!(report.readings.unwrap().answered, ["first", "second"]);
}

#[test]
fn a_reading_that_finds_the_same_leaves_the_report_as_it_is() {
    let mut pod = Pod::new(CONFIG);
    pod.read_for(0, |_| Ok("1"));
    let before = pod.report();

    pod.scenario.wait(60.0);
    pod.tracker.outdate();

    assert_eq!(pod.read_for(0, |_| Ok("1")), ["a", "b", "c"]);
    assert_eq!(pod.report(), before);
}

#[test]
fn a_paused_pod_reads_only_on_request() {
    let mut pod = Pod::new(CONFIG);
    pod.scenario.mode("paused");
    pod.settle();
    assert_eq!(pod.read_for(60, |_| Ok("1")), [""; 0]);

    pod.request("first", "b");
    assert_eq!(pod.read_for(60, |_| Ok("1")), ["b"]);
}

#[test]
fn another_spelling_is_no_difference() {
    let mut pod = Pod::new(CONFIG);
    pod.scenario.set("g", json!({"a": "64mb", "b": "64mb"}));
    pod.settle();

    pod.read_for(0, |name| {
        Ok(if name == "a" {
            "67108864"
        } else {
            "1073741824"
        })
    });

    assert!(!pod.reading("a").differs);
    assert!(pod.reading("b").differs);
    assert_eq!(pod.reading("b").original.unwrap(), "7");
}

#[test]
fn secrets_are_withheld_and_what_cannot_be_read_says_why() {
    let mut pod = Pod::new(
        "
service: app
parameters:
  requirepass: {type: string, get: get, set: set}
  secret_key_base: {type: string, get: get, set: set}
  upstream: {type: string, get: get, set: set}
  password_encryption: {type: enum, values: [md5], get: get, set: set}
  trace: {enable: start, disable: stop}
  level: {type: string}
files: [{path: /f, template: '{{ parameters.level }}'}]",
    );

    pod.read_for(0, |name| match name {
        "upstream" => Ok("db:hunter2"),
        "password_encryption" => Ok("md5"),
        "requirepass" => Ok("swordfish"),
        _ => Err("bad value swordfish"),
    });

    let report = json!(pod.report()).to_string();
    assert!(
        !report.contains("hunter2") && !report.contains("swordfish"),
        "{report}"
    );
    assert_eq!(pod.reading("upstream").reason.unwrap(), "Withheld");
    assert_eq!(pod.reading("password_encryption").value.unwrap(), "md5");
    assert_eq!(pod.reading("trace").reason.unwrap(), NO_READER);
    assert_eq!(pod.reading("level").reason.unwrap(), ONLY_WRITTEN);
}

#[test]
fn output_that_is_no_value_of_the_type_is_a_failed_reading() {
    const REFUSAL: &str = "NOAUTH Authentication required.";
    let integer = "type: integer, max: 9, get: g, set: s";
    let choice = "type: enum, values: [debug, info], get: g, set: s";
    let boolean = "get: g, enable: e, disable: d";
    let with_unset = "type: integer, get: g, set: s, unset: u";
    let table = [
        (
            integer,
            &["-1", "10", "1min", "unlimited"][..],
            &["", "null", REFUSAL][..],
        ),
        (choice, &["INFO", "crit"], &["", "null", REFUSAL]),
        (boolean, &["yes", "0"], &["", "maybe", REFUSAL]),
        (with_unset, &[""], &[REFUSAL]),
        ("type: string, get: g, set: s", &["", "any text"], &[]),
    ];
    for (keys, values, others) in table {
        let read = |output: &'static str| {
            let mut pod = Pod::new(&format!("service: app\nparameters: {{p: {{{keys}}}}}"));
            pod.read_for(0, |_| Ok(output));
            let reading = pod.reading("p");
            (
                reading.value,
                reading.reason,
                pod.tracker.status().unreadable,
            )
        };
        for &value in values {
            assert_eq!(read(value), (Some(value.to_owned()), None, 0), "{keys}");
        }
        for other in others {
            assert_eq!(
                read(other),
                (None, Some(READ_FAILED.to_owned()), 1),
                "{keys}"
            );
        }
    }
}
