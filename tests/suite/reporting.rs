//! What one sidecar tells: its report, probes, metrics and log.

use serde_json::{Value, json};

use crate::support::{
    APP, Cluster, Fault, Program, Relay, TestPod, app_without_warning, eventually, eventually_eq,
    generic,
};

#[test]
fn the_report_is_the_pods_and_says_what_is_offered_and_in_effect() {
    let pod = TestPod::start(APP);
    pod.apply(generic("low").set("level", "info"));
    pod.apply(
        generic("high")
            .set("level", "debug")
            .spec("priority", 1)
            .spec("expiresAt", "2099-01-01T00:00:00Z"),
    );
    pod.apply(
        generic("elsewhere")
            .set("level", "info")
            .spec("podNames", json!(["web-1"])),
    );
    pod.apply(generic("wrong").set("level", "loud"));
    assert_eq!(
        pod.expect_state("wrong", "Rejected"),
        "level: \"loud\" is not one of debug, info, warn"
    );
    assert_eq!(
        pod.expect_state("low", "Overridden"),
        "level is set by high"
    );
    assert_eq!(pod.entry("elsewhere"), Value::Null);

    let mut service = pod.report()["services"][0].clone();
    assert!(service["inEffect"][0]["since"].take().is_string());
    assert_eq!(
        service["parameters"][0],
        json!({"name": "level", "type": "enum", "values": ["debug", "info", "warn"], "default": "warn"})
    );
    assert_eq!(
        service["inEffect"],
        json!([{"name": "level", "value": "debug", "generic": "high", "since": null, "expiry": "2099-01-01T00:00:00Z"}])
    );
    pod.set_metadata(json!({"labels": {"app": null, "tier": "front"}}));
    let metadata = || pod.namespace.get("configreports/web-0")["metadata"].clone();
    eventually_eq(|| metadata()["labels"].clone(), json!({"tier": "front"}));
    assert_eq!(
        metadata()["ownerReferences"][0]["uid"],
        pod.namespace.get("pods/web-0")["metadata"]["uid"]
    );
    eventually("the Event", || {
        let events = pod.namespace.events("wrong");
        events
            .iter()
            .any(|(reason, message)| reason == "Rejected" && message.contains("web-0"))
    });
}

/// A sidecar keeps only the Generics that concern it, so these must be listed again.
#[test]
fn new_labels_and_services_find_their_generics_and_undo_nothing_in_between() {
    let pod = TestPod::start(APP);
    for track in ["stable", "canary"] {
        let mut for_track = generic(track).set("trace", true).0;
        for_track["selector"] = json!({"matchLabels": {"track": track}});
        pod.apply(for_track);
    }
    pod.apply(generic("later").service("second").set("trace", true));
    pod.set_metadata(json!({"labels": {"track": "stable"}}));
    pod.expect_ran(["enable", "reload"]);

    pod.set_metadata(json!({"labels": {"track": "canary"}}));
    pod.expect_state("canary", "Applied");
    pod.expect_undone("stable");
    pod.expect_ran([]);

    let second = "service: second\nparameters: {trace: {enable: ./act second, disable: 'true'}}";
    pod.write("config.yaml", format!("{APP}---\n{second}"));
    pod.expect_ran(["second"]);
}

#[test]
fn the_mode_annotation_pauses_a_pod_or_returns_it_to_its_defaults() {
    let pod = TestPod::start(APP);
    let mode =
        |mode: Value| pod.set_metadata(json!({"annotations": {"rtcfg.dvext.io/mode": mode}}));
    pod.apply(generic("g").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    mode(json!("paused"));
    pod.expect_service("Paused", "is set to paused");
    pod.apply(generic("g").set("trace", true).set("level", "info"));
    pod.expect_state("g", "Waiting");
    pod.expect_ran([]);
    mode(json!("defaults"));
    pod.expect_ran(["disable", "reload"]);
    mode(Value::Null);
    pod.expect_ran(["set info", "enable", "reload"]);
}

#[test]
fn metrics_count_changes_and_show_how_things_stand() {
    let pod = TestPod::start(&format!(
        "{APP}---\nservice: absent\nprocess: {{name: '^no such process$'}}"
    ));
    pod.expect_metric(r#"configurator_changes_total{service="app",result="failure"} 0"#);
    pod.apply(generic("good").set("trace", true));
    pod.apply(generic("wrong").set("nothing", true));
    for line in [
        r#"configurator_changes_total{service="app",result="success"} 1"#,
        r#"configurator_change_duration_seconds_count{service="app"} 1"#,
        r#"configurator_generics{state="Applied"} 1"#,
        r#"configurator_generics{state="Rejected"} 1"#,
        r#"configurator_generics{state="Failed"} 0"#,
        r#"configurator_process_up{service="absent"} 0"#,
        r#"configurator_watch_up{kind="Generic"} 1"#,
        r#"configurator_watch_up{kind="Pod"} 1"#,
    ] {
        pod.expect_metric(line);
    }
    assert_eq!(
        ["/livez", "/readyz", "/other"].map(|path| pod.page(path).0),
        [200, 200, 404]
    );
}

#[test]
fn without_the_api_server_it_is_ready_on_defaults_once_the_time_is_up() {
    let mut pod = TestPod::new(&format!(
        "{APP}files: [{{path: conf, template: '{{{{ parameters.level }}}}'}}]"
    ));
    let relay = Relay::start(&pod.namespace.cluster);
    pod.apply(generic("g").set("level", "debug"));
    pod.kubeconfig = relay.kubeconfig().into();
    relay.set(Fault::Unreachable);
    pod.launch(pod.sidecar_command("run").arg("--sync-timeout=1h"));
    eventually("the reason", || {
        let (_, body) = pod.page("/readyz");
        body.contains("waiting for: first list of Generics\ncannot watch Generics")
    });
    assert_eq!(pod.page("/readyz").0, 503);
    assert_eq!(pod.page("/livez").0, 200);
    assert!(!pod.has("conf"));

    pod.launch(pod.sidecar_command("run").arg("--sync-timeout=100ms"));
    eventually("readiness", || pod.page("/readyz").0 == 200);
    assert_eq!(pod.read("conf"), "warn");
    relay.set(Fault::None);
    pod.expect_file("conf", "debug");
}

#[test]
fn each_line_of_a_json_log_is_json() {
    let mut pod = TestPod::new(APP);
    pod.launch(pod.sidecar_command("run").arg("--log-format=json"));
    pod.apply(generic("g").set("trace", true));
    pod.expect_state("g", "Applied");
    let lines: Vec<Value> = pod
        .sidecar()
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert!(lines.iter().any(|line| line["message"] == "Applied"
        && line["generic"] == "g"
        && line["span"]["service"] == "app"));
}

#[test]
fn lacking_the_right_to_report_costs_one_warning_each() {
    let mut pod = TestPod::new(APP);
    let rule = json!({"apiGroups": ["", "rtcfg.dvext.io"], "resources": ["pods", "generics"], "verbs": ["list", "watch"]});
    pod.kubeconfig = pod.namespace.account("sidecar", json!([rule]));
    pod.launch(pod.sidecar_command("run").arg("-v=2"));
    for level in ["debug", "info"] {
        pod.apply(generic("g").set("level", level));
        pod.await_ran([&format!("set {level}"), "reload"]);
        // Two changes with no pause between them would make only one Event.
        pod.sidecar().expect_log(&format!("→ {level}"));
    }
    let count = |level: &str, words: &str| {
        let log = pod.sidecar().log();
        log.lines()
            .filter(|line| line.contains(level) && line.contains(words))
            .count()
    };
    for words in [
        "resources: [configreports], verbs: [get, create, patch]",
        "resources: [events], verbs: [create]",
    ] {
        eventually("a second refusal", || count("DEBUG", words) > 0);
        assert_eq!(count("WARN", words), 1);
    }
}

/// The rights that the chart of 0.1.0 gives a sidecar.
fn rights_of_the_first_release() -> Value {
    json!([
        {"apiGroups": ["rtcfg.dvext.io"], "resources": ["generics"], "verbs": ["list", "watch"]},
        {"apiGroups": ["rtcfg.dvext.io"], "resources": ["configreports"], "verbs": ["get", "create", "patch"]},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]},
        {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]},
    ])
}

fn start_controller(pod: &TestPod) -> Program {
    let mut command = pod.configurator();
    command.args(["controller", "--namespace", &pod.namespace.name]);
    Program::start(command.env("KUBECONFIG", pod.namespace.cluster.kubeconfig()))
}

#[test]
fn a_report_of_the_first_release_is_taken_over_and_others_labels_stay() {
    let mut pod = TestPod::new(&app_without_warning());
    pod.kubeconfig = pod
        .namespace
        .account("sidecar", rights_of_the_first_release());
    let uid = pod.namespace.get("pods/web-0")["metadata"]["uid"].take();
    let old_report = json!({
        "apiVersion": "rtcfg.dvext.io/v1alpha1",
        "kind": "ConfigReport",
        "metadata": {
            "name": "web-0",
            "labels": {"app": "web", "since-removed": "from-the-pod"},
            "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "web-0", "uid": uid}],
        },
        "report": {
            "services": [{"name": "app", "state": "Failed", "message": "old"}],
            "generics": [{"name": "old", "uid": "1", "generation": 1, "state": "Applied"}],
            "omittedGenerics": 1,
        },
    });
    // This is how 0.1.0 writes.
    let apply = [
        "apply",
        "--server-side",
        "--field-manager=configurator",
        "-f",
        "-",
    ];
    pod.namespace.kubectl(&apply, &old_report.to_string()).ok();
    let foreign_label = json!({"metadata": {"labels": {"backup": "nightly"}}});
    pod.namespace.patch("configreports/web-0", foreign_label);

    pod.start_sidecar();
    let labels = || pod.namespace.get("configreports/web-0")["metadata"]["labels"].take();
    eventually_eq(labels, json!({"app": "web", "backup": "nightly"}));
    pod.expect_service("Ready", "");
    let report = pod.report();
    assert_eq!(report["generics"], json!([]));
    assert_eq!(report["omittedGenerics"], Value::Null);
    assert_eq!(report["services"][0]["message"], Value::Null);
}

#[test]
fn a_report_is_written_under_the_first_releases_crd_and_on_a_small_etcd() {
    let cluster = Cluster::private_with(&[("ETCD_MAX_REQUEST_BYTES", "49152")]);
    cluster.install_crds();
    let old_crd = include_str!("../support/report-0.1.0.crd.yaml");
    cluster.kubectl(&["replace", "-f", "-"], old_crd).ok();
    let mut pod = TestPod::named(&cluster.namespace(), "web-0", APP);
    pod.kubeconfig = pod
        .namespace
        .account("sidecar", rights_of_the_first_release());
    pod.apply(generic("wrong").set("level", "loud"));
    pod.start_sidecar();
    pod.expect_state("wrong", "Rejected");

    // So many that the report gains `omittedGenerics`, which that CRD does not declare.
    for n in 0..160 {
        let name = format!("z{n:0>250}");
        pod.namespace.create("generics", generic(&name).0);
    }
    pod.expect_service("Ready", "Generics are left out and may be in effect");
    assert_eq!(pod.report()["omittedGenerics"], Value::Null);
    pod.apply(generic("good").set("trace", true));
    pod.expect_state("good", "Applied");
    assert_eq!(pod.entry("wrong")["reason"], Value::Null);
}

#[test]
fn any_character_reaches_the_report_the_event_and_the_status() {
    const ODD: &str = "a\u{1}\u{7f}\u{80}\u{85}\u{9f}\u{2028}\u{feff}\u{ffff}\u{10ffff}z";
    let pod = TestPod::start(
        "service: app
parameters:
  note: {type: string, pattern: '(?s).*', default: ''}
  noisy: {enable: 'cat odd >&2; exit 1', disable: 'true'}
files: [{path: conf, template: '{{ parameters.note }}'}]",
    );
    pod.write("odd", ODD);
    let _controller = start_controller(&pod);

    pod.namespace
        .create("generics", generic("value").set("note", ODD).0);
    pod.expect_state("value", "Applied");
    assert_eq!(pod.report()["services"][0]["inEffect"][0]["value"], ODD);

    pod.apply(generic("output").set("noisy", true));
    assert!(pod.expect_state("output", "Failed").contains(ODD));
    eventually("the Event", || {
        let events = pod.namespace.events("output");
        events.iter().any(|(_, message)| message.contains(ODD))
    });
    eventually("the status", || {
        let status = pod.namespace.get("generics/output")["status"].take();
        let message = status["failures"][0]["message"].as_str();
        message.is_some_and(|message| message.contains(ODD))
    });
}

#[test]
fn a_report_that_is_too_large_is_cut_and_lists_every_generic() {
    let pod = TestPod::start(
        "service: app
parameters:
  'note.*': {type: string, pattern: '.*'}
files: [{path: conf, template: '{{ parameters | length }}'}]",
    );
    let names = ["g0", "g1", "g2", "g3", "g4", "g5"];
    for name in names {
        let mut large = generic(name);
        for n in 0..256 {
            large = large.set(&format!("note.{name}-{n}"), "x".repeat(1000));
        }
        pod.namespace.create("generics", large.0);
    }
    for name in names {
        pod.expect_state(name, "Applied");
    }
    pod.expect_service(
        "Ready",
        "this report was cut to fit 1024 KiB: long values are shortened",
    );
    let in_effect = pod.report()["services"][0]["inEffect"].take();
    assert_eq!(in_effect.as_array().unwrap().len(), 6 * 256);

    for name in &names[1..] {
        pod.delete(name);
    }
    let first_value = || pod.report()["services"][0]["inEffect"][0]["value"].take();
    eventually_eq(first_value, "x".repeat(1000));
}
