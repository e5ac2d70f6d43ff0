//! Tables for the decision, on a Deployment that reads key `k` of the ConfigMap `app`.

use std::collections::BTreeMap;

use clap::{Args, Command, FromArgMatches};
use configurator_api::{Key, WorkloadKind};
use serde_json::{Map, Value, json};

use super::*;
use crate::{
    kind::{SourceType, WorkloadId},
    model::{RECORD_ANNOTATION, SourceDigests, SourceMetadata},
    options::{AnnotationNames, ReloadStrategy, WatchScope},
};

const AUTO: &str = "reloader.stakater.com/auto";
const TYPED: &str = "configmap.reloader.stakater.com/auto";
const NAMED: &str = "configmap.reloader.stakater.com/reload";
const SEARCH: &str = "reloader.stakater.com/search";
const EXCLUDE: &str = "configmaps.exclude.reloader.stakater.com/reload";
const MATCH: &str = "reloader.stakater.com/match";
const IGNORE: &str = "reloader.stakater.com/ignore";
const PERIOD: &str = "deployment.reloader.stakater.com/pause-period";
const PAUSED_AT: &str = "deployment.reloader.stakater.com/paused-at";
const WINDOW: &str = "rtcfg.dvext.io/reload-window";

struct Scenario {
    options: ReloaderOptions,
    deployment: Value,
    /// By name, or null while they are not listed.
    config_maps: Value,
    history: WorkloadHistory,
    has_slot: bool,
}

fn default_options() -> ReloaderOptions {
    let no_flags = AnnotationNames::augment_args(Command::new("")).get_matches_from([""]);
    ReloaderOptions {
        scope: WatchScope {
            workload_kinds: vec![],
            source_types: vec![SourceType::ConfigMap],
            namespaces: vec![],
            ignored_namespaces: vec![],
            namespace_selector: Default::default(),
            source_selector: Default::default(),
        },
        annotations: AnnotationNames::from_arg_matches(&no_flags).unwrap(),
        auto_reload_all: false,
        reload_on_create: false,
        reload_on_delete: false,
        strategy: ReloadStrategy::EnvVars,
        max_concurrent: None,
        webhook: None,
    }
}

/// The ConfigMaps when there is only `app`, with this value of `k`.
fn app(value: &str) -> Value {
    json!({"app": {"metadata": {}, "data": {"k": value}}})
}

impl Scenario {
    fn new(annotations: Value) -> Self {
        let variable = json!({"valueFrom": {"configMapKeyRef": {"name": "app", "key": "k"}}});
        Self {
            options: default_options(),
            deployment: json!({
                "metadata": {"uid": "u", "annotations": annotations},
                "spec": {"template": {"spec": {"containers": [{"env": [variable]}]}}},
            }),
            config_maps: app("1"),
            history: WorkloadHistory::default(),
            has_slot: true,
        }
    }

    /// With a Deployment that already carries a record.
    fn adopted(annotations: Value) -> Self {
        let mut scenario = Self::new(annotations);
        assert_eq!(scenario.decide_at(0.0), "SaveRecord");
        scenario
    }

    fn annotations(&mut self) -> &mut Map<String, Value> {
        self.deployment["metadata"]["annotations"]
            .as_object_mut()
            .unwrap()
    }

    fn workload(&self) -> Option<Workload> {
        let id = WorkloadId {
            key: Key::from("shop/web".to_owned()),
            kind: WorkloadKind::Deployment,
        };
        Workload::parse(id, &self.deployment.to_string(), &self.options).unwrap()
    }

    fn decide(&mut self, workload: &Workload, now: Timestamp) -> Decision {
        let mut parsed = Vec::new();
        for (name, object) in self.config_maps.as_object().into_iter().flatten() {
            let json = object.to_string();
            let metadata = SourceMetadata::parse(&json, &self.options);
            parsed.push((
                name,
                metadata,
                SourceDigests::parse(SourceType::ConfigMap, &json),
            ));
        }
        let mut sources = CurrentSources::new();
        if let Some(rule) = workload.rules.get(&SourceType::ConfigMap)
            && !self.config_maps.is_null()
        {
            let mut by_name = BTreeMap::new();
            for (name, metadata, digests) in &parsed {
                let source = match (rule.triggering_keys(name, metadata), digests) {
                    _ if !rule.covers(name) => continue,
                    (None, _) => CurrentSource::Skipped,
                    (Some(_), None) => CurrentSource::Unreadable,
                    (Some(keys), Some(digests)) => CurrentSource::Content(digests, keys),
                };
                by_name.insert(name.as_str(), source);
            }
            sources.insert(SourceType::ConfigMap, by_name);
        }
        let inputs = DecisionInputs {
            workload,
            sources: &sources,
            options: &self.options,
            has_slot: self.has_slot,
            now,
        };
        decide(&inputs, &mut self.history)
    }

    /// Decides at that many seconds, lets the action succeed, and names the decision.
    fn decide_at(&mut self, seconds: f64) -> String {
        let Some(workload) = self.workload() else {
            return "Wait".into();
        };
        let now = after(Timestamp::UNIX_EPOCH, Duration::from_secs_f64(seconds));
        match self.decide(&workload, now) {
            Decision::Wait(None) => "Wait".into(),
            Decision::Wait(Some(time)) => format!("Wait {}", time.as_duration().as_secs_f64()),
            Decision::WaitForSlot => "WaitForSlot".into(),
            Decision::Act(action) => {
                assert!(action.kind.saves_record());
                self.history = action.next_history;
                let record = action.record.to_json();
                self.annotations()
                    .insert(RECORD_ANNOTATION.into(), record.into());
                let debug = format!("{:?}", action.kind);
                debug
                    .chars()
                    .take_while(char::is_ascii_alphabetic)
                    .collect()
            }
        }
    }

    /// Whether the Deployment rolls once the ConfigMaps are these.
    fn rolls_for(&mut self, config_maps: Value) -> bool {
        self.config_maps = config_maps;
        let decisions = [10.0, 11.0, 12.0].map(|seconds| self.decide_at(seconds));
        assert_eq!(decisions[2], "Wait", "{decisions:?}");
        decisions[1] == "Roll"
    }

    /// Whether the Deployment rolls for an edit of `app`, which has these annotations.
    fn rolls_for_edit(mut self, source_annotations: Value) -> bool {
        let annotated_app = |value| {
            let mut config_maps = app(value);
            config_maps["app"]["metadata"]["annotations"] = source_annotations.clone();
            config_maps
        };
        self.config_maps = annotated_app("1");
        self.decide_at(0.0);
        self.rolls_for(annotated_app("2"))
    }
}

#[test]
fn the_workloads_annotations_choose_its_sources() {
    let table = [
        (json!({AUTO: "true"}), true),
        (json!({AUTO: "T"}), true),
        (json!({AUTO: "yes"}), false),
        (json!({AUTO: "false", TYPED: "1"}), true),
        (json!({AUTO: "false", NAMED: "x, a.p"}), true),
        (json!({NAMED: "ap"}), false),
        (json!({NAMED: "(,app"}), true),
        (json!({NAMED: "app", EXCLUDE: "x, app"}), false),
        (json!({NAMED: "app", EXCLUDE: "a.*"}), true),
        (json!({SEARCH: "true"}), false),
        (json!({SEARCH: "true", AUTO: "true"}), true),
    ];
    for (annotations, expected) in table {
        let rolls = Scenario::new(annotations.clone()).rolls_for_edit(json!({}));
        assert_eq!(rolls, expected, "{annotations}");
    }
}

#[test]
fn a_source_can_opt_out_or_answer_a_search() {
    let table = [
        (json!({NAMED: "app"}), json!({IGNORE: "true"}), false),
        (json!({NAMED: "app"}), json!({IGNORE: "True"}), true),
        (json!({SEARCH: "true"}), json!({MATCH: "true"}), true),
        (json!({SEARCH: "True"}), json!({MATCH: "true"}), false),
    ];
    for (on_workload, on_source, expected) in table {
        let rolls = Scenario::new(on_workload.clone()).rolls_for_edit(on_source.clone());
        assert_eq!(rolls, expected, "{on_workload} {on_source}");
    }
}

#[test]
fn the_pod_templates_annotations_count_if_the_workload_has_none() {
    let table = [
        (json!({}), json!({AUTO: "true"}), true),
        (json!({NAMED: "x"}), json!({AUTO: "true"}), false),
        (json!({}), json!({AUTO: "true", EXCLUDE: "app"}), false),
        (json!({EXCLUDE: "app"}), json!({AUTO: "true"}), false),
        (json!({AUTO: "true"}), json!({EXCLUDE: "app"}), true),
    ];
    for (on_workload, on_template, expected) in table {
        let mut scenario = Scenario::new(on_workload.clone());
        scenario.deployment["spec"]["template"]["metadata"] = json!({"annotations": on_template});
        let rolls = scenario.rolls_for_edit(json!({}));
        assert_eq!(rolls, expected, "{on_workload} {on_template}");
    }
}

#[test]
fn auto_reload_all_yields_to_an_annotation() {
    for (annotations, expected) in [(json!({}), true), (json!({AUTO: "false"}), false)] {
        let mut scenario = Scenario::new(annotations.clone());
        scenario.options.auto_reload_all = true;
        assert_eq!(
            scenario.rolls_for_edit(json!({})),
            expected,
            "{annotations}"
        );
    }
}

#[test]
fn what_counts_as_a_change() {
    let auto = &json!({AUTO: "true"});
    let named = &json!({NAMED: "app"});
    let regex = &json!({NAMED: "a.*"});
    let one = &app("1");
    let two = &app("2");
    let unused_key = &json!({"app": {"metadata": {}, "data": {"k": "1", "other": "x"}}});
    let gone = &json!({});
    let unlisted = &Value::Null;
    let unreadable = &json!({"app": {"metadata": {}, "data": 1}});
    // The annotations, the ConfigMaps in turn, --reload-on-create and --reload-on-delete, and whether the last rolls.
    let table = [
        (auto, vec![one, unused_key], false, false),
        (named, vec![one, unused_key], false, true),
        (auto, vec![gone, one], false, false),
        (auto, vec![gone, one], true, true),
        (regex, vec![gone, one], true, true),
        (auto, vec![one, gone], false, false),
        (regex, vec![one, gone], true, true),
        (auto, vec![one, gone, one], false, false),
        (auto, vec![one, gone, two], false, true),
        (auto, vec![one, unlisted], true, false),
        (auto, vec![one, unlisted, two], false, true),
        (regex, vec![unlisted, one], true, false),
        (auto, vec![one, unreadable], true, false),
        (auto, vec![one, unreadable, two], false, true),
        (regex, vec![unreadable, one], true, false),
    ];
    for (annotations, states, flags, expected) in table {
        let mut scenario = Scenario::new(annotations.clone());
        scenario.options.reload_on_create = flags;
        scenario.options.reload_on_delete = flags;
        let (&last, earlier) = states.split_last().unwrap();
        for &config_maps in earlier {
            assert!(!scenario.rolls_for(config_maps.clone()));
        }
        let rolls = scenario.rolls_for(last.clone());
        assert_eq!(rolls, expected, "{annotations} {states:?} {flags}");
    }
}

#[test]
fn a_source_that_a_new_pattern_matches_was_not_created() {
    let mut scenario = Scenario::adopted(json!({NAMED: "x.*"}));
    scenario.options.reload_on_create = true;

    scenario.annotations()[NAMED] = json!("x.*,a.*");

    assert!(!scenario.rolls_for(app("1")));
}

#[test]
fn a_record_copied_from_another_workload_is_not_believed() {
    let mut scenario = Scenario::adopted(json!({AUTO: "true"}));

    scenario.deployment["metadata"]["uid"] = json!("copy");
    scenario.history = WorkloadHistory::default();

    assert!(!scenario.rolls_for(app("2")));
}

#[test]
fn changes_are_debounced_but_not_for_ever() {
    let mut scenario = Scenario::adopted(json!({AUTO: "true"}));
    let timeline = [
        (1.0, "2", "Wait 1.5"),
        (1.25, "3", "Wait 1.75"),
        (1.5, "3", "Wait 1.75"),
        (5.75, "4", "Wait 6"),
        (6.0, "5", "Roll"),
        // A change is taken back in time.
        (7.0, "6", "Wait 7.5"),
        (7.25, "5", "Wait"),
        // The clock is set back.
        (900.0, "7", "Wait 900.5"),
        (8.0, "7", "Wait 8.5"),
    ];
    for (seconds, value, expected) in timeline {
        scenario.config_maps = app(value);
        assert_eq!(scenario.decide_at(seconds), expected, "at {seconds}");
    }
}

#[test]
fn a_stripped_record_is_put_back_once_an_hour() {
    let mut scenario = Scenario::adopted(json!({AUTO: "true"}));
    for (seconds, expected) in [
        (1.0, "SaveRecord"),
        (2.0, "Wait 3601"),
        (3601.0, "SaveRecord"),
    ] {
        scenario.annotations().remove(RECORD_ANNOTATION);
        assert_eq!(scenario.decide_at(seconds), expected);
    }
}

#[test]
fn an_old_record_that_comes_back_rolls_nothing() {
    let mut scenario = Scenario::adopted(json!({AUTO: "true"}));
    let before_the_roll = scenario.deployment.clone();
    assert!(scenario.rolls_for(app("2")));

    scenario.deployment = before_the_roll;

    assert_eq!(scenario.decide_at(20.0), "SaveRecord");
    assert_eq!(scenario.decide_at(21.0), "Wait");
}

#[test]
fn only_a_pause_of_ours_is_ended() {
    let start = "1970-01-01T00:00:10Z";
    let running = &json!({PERIOD: "1m", PAUSED_AT: start});
    let over = &json!({PERIOD: "5s", PAUSED_AT: start});
    let without_period = &json!({PAUSED_AT: start});
    let with_bad_time = &json!({PERIOD: "5s", PAUSED_AT: "noon"});
    let with_empty_time = &json!({PERIOD: "5s", PAUSED_AT: ""});
    let not_ours = &json!({PERIOD: "5s"});
    // `spec.paused`, the annotations, whether a slot is free, and the decision.
    let table = [
        (true, running, true, "Wait 70"),
        (true, over, true, "Resume"),
        (true, over, false, "WaitForSlot"),
        (true, without_period, true, "Resume"),
        (true, with_bad_time, true, "Resume"),
        (true, not_ours, true, "Wait"),
        (true, with_empty_time, true, "Wait"),
        (false, running, false, "Resume"),
    ];
    for (paused, annotations, has_slot, expected) in table {
        let mut scenario = Scenario::adopted(json!({AUTO: "true"}));
        scenario
            .annotations()
            .extend(annotations.as_object().unwrap().clone());
        scenario.deployment["spec"]["paused"] = json!(paused);
        scenario.has_slot = has_slot;
        assert_eq!(scenario.decide_at(20.0), expected, "{paused} {annotations}");
    }
}

#[test]
fn a_change_waits_for_the_window_even_across_a_restart() {
    let mut scenario = Scenario::adopted(json!({AUTO: "true", WINDOW: "01:00-02:00"}));
    scenario.config_maps = app("2");
    assert_eq!(scenario.decide_at(10.0), "Wait 3600");
    scenario.history = WorkloadHistory::default();
    scenario.config_maps = app("3");
    assert_eq!(scenario.decide_at(20.0), "Wait 3600");

    let decisions = [3600.0, 3601.0, 3602.0].map(|seconds| scenario.decide_at(seconds));

    assert_eq!(decisions, ["Wait 3600.5", "Roll", "Wait"]);
}

#[test]
fn a_roll_that_gets_no_slot_in_one_window_waits_for_the_next() {
    let mut scenario = Scenario::adopted(json!({AUTO: "true"}));
    scenario.deployment["spec"]["template"]["metadata"] =
        json!({"annotations": {WINDOW: "00:00-01:00"}});
    scenario.config_maps = app("2");
    scenario.has_slot = false;
    scenario.decide_at(10.0);
    assert_eq!(scenario.decide_at(11.0), "WaitForSlot");

    scenario.has_slot = true;

    assert_eq!(scenario.decide_at(3600.0), "Wait 86400");
}

#[test]
fn a_source_that_is_first_followed_during_a_hold_is_recorded() {
    let mut scenario = Scenario::adopted(json!({NAMED: "app", WINDOW: "01:00-02:00"}));
    let config_maps = |app_value, other_value| json!({"app": app(app_value)["app"], "other": app(other_value)["app"]});
    scenario.annotations()[NAMED] = json!("app,other");
    scenario.config_maps = config_maps("2", "1");
    assert_eq!(scenario.decide_at(10.0), "SaveRecord");
    assert_eq!(scenario.decide_at(11.0), "Wait 3600");

    scenario.config_maps = config_maps("1", "1");
    assert_eq!(scenario.decide_at(12.0), "Wait", "a revert ends the hold");
    scenario.config_maps = config_maps("1", "2");
    assert_eq!(scenario.decide_at(13.0), "Wait 3600");
}

#[test]
fn a_pause_never_ends_outside_the_window() {
    let annotations = json!({AUTO: "true", PERIOD: "10m", WINDOW: "00:00-01:00"});
    for (minute, expected) in [(45.0, true), (55.0, false)] {
        let mut scenario = Scenario::adopted(annotations.clone());
        scenario.config_maps = app("2");
        scenario.decide_at(0.0);
        let now = after(
            Timestamp::UNIX_EPOCH,
            Duration::from_secs_f64(minute * 60.0),
        );
        let decision = scenario.decide(&scenario.workload().unwrap(), now);
        let Decision::Act(action) = decision else {
            panic!("{decision:?}");
        };
        assert_eq!(
            action.kind,
            ActionKind::Roll { pause: expected },
            "at minute {minute}"
        );
    }

    let mut overdue = Scenario::adopted(annotations);
    overdue
        .annotations()
        .insert(PAUSED_AT.into(), json!("1970-01-01T00:10:00Z"));
    overdue.deployment["spec"]["paused"] = json!(true);
    assert_eq!(overdue.decide_at(4000.0), "Wait 86400");
    assert_eq!(overdue.decide_at(86400.0), "Resume");
}
