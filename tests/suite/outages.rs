//! An API server that fails, restarts or is restored from a backup. Not knowing what is wanted undoes nothing.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{
    APP, Cluster, Fault, Program, Relay, TestPod, eventually, eventually_eq, eventually_within,
    generic,
};

const UP: &str = r#"configurator_watch_up{kind="Generic"} 1"#;
const DOWN: &str = r#"configurator_watch_up{kind="Generic"} 0"#;

/// A pod whose sidecar talks through a relay, with the Generic `kept` in effect.
fn behind_a_relay() -> (TestPod, Relay) {
    let mut pod = TestPod::new(APP);
    let relay = Relay::start(&pod.namespace.cluster);
    pod.kubeconfig = relay.kubeconfig().into();
    pod.start_sidecar();
    pod.apply(generic("kept").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    (pod, relay)
}

/// Nothing is undone during `fault`, and a delete that it hid is undone after it.
fn outlasts(fault: Fault, logged: &str) {
    let (mut pod, relay) = behind_a_relay();
    pod.apply(generic("missed").set("level", "info"));
    pod.expect_ran(["set info", "reload"]);
    relay.set(fault);
    pod.sidecar().expect_log(logged);
    pod.expect_metric(DOWN);
    // A sidecar that starts during the outage must not undo anything either.
    pod.kill_sidecar();
    pod.start_sidecar();
    pod.delete("missed");
    assert_eq!(pod.ran(), [""; 0]);

    relay.set(Fault::None);
    pod.expect_ran(["set warn", "reload"]);
    pod.expect_metric(UP);
}

#[test]
fn an_unreachable_server() {
    outlasts(Fault::Unreachable, "the API server is unreachable");
}

#[test]
fn a_403() {
    outlasts(Fault::Status(403), "answered 403");
}

#[test]
fn a_429() {
    outlasts(Fault::Status(429), "answered 429");
}

#[test]
fn a_500() {
    outlasts(Fault::Status(500), "answered 500");
}

#[test]
fn a_list_that_is_cut_in_half() {
    outlasts(Fault::HalfLists, "cannot watch Generics");
}

#[test]
fn a_relist_finds_what_went_and_runs_nothing_else() {
    let (pod, relay) = behind_a_relay();
    // More than a page, so that the Generic in effect is on the last one.
    for n in 0..45 {
        pod.namespace
            .create("generics", generic(&format!("a-{n}")).0);
    }
    pod.apply(generic("missed").set("level", "info"));
    pod.expect_ran(["set info", "reload"]);
    let refused = relay.count(&["generics", "limit="]);
    relay.set(Fault::Status(410));
    pod.delete("missed");
    eventually("a try at a list", || {
        relay.count(&["generics", "limit="]) > refused
    });
    relay.set(Fault::None);
    pod.expect_ran(["set warn", "reload"]);
    assert!(relay.count(&["generics", "continue="]) > 0);
}

#[test]
fn retries_back_off() {
    let (_pod, relay) = behind_a_relay();
    let before = relay.requests().len();
    relay.set(Fault::Status(500));
    let tries = || -> Vec<Instant> {
        let since_fault = relay.requests().into_iter().skip(before);
        since_fault
            .filter(|(_, line)| line.contains("generics"))
            .map(|(time, _)| time)
            .collect()
    };
    eventually("four tries", || tries().len() >= 4);
    // A slow machine can only lengthen the gaps. The first try may have come without a delay.
    for (pair, least) in tries().windows(2).zip([200, 400, 800]) {
        assert!(pair[1] - pair[0] >= Duration::from_millis(least));
    }
}

#[test]
fn a_watch_is_not_up_again_until_it_has_listed() {
    let (pod, relay) = behind_a_relay();
    relay.set(Fault::Unreachable);
    pod.expect_metric(DOWN);
    pod.delete("kept");

    // A watch would be accepted now, but it could still end in a 410.
    relay.set(Fault::NoLists);
    pod.sidecar().expect_log("answered 500");
    assert!(pod.page("/metrics").1.contains(DOWN));
    assert!(!pod.sidecar().log().contains("watching Generics"));

    relay.set(Fault::None);
    pod.expect_metric(UP);
    pod.sidecar().expect_log("watching Generics");
    pod.expect_ran(["disable", "reload"]);
}

/// As a load balancer with a short idle timeout does all day.
#[test]
fn a_healthy_watch_that_is_cut_goes_on_without_a_list() {
    let (pod, relay) = behind_a_relay();
    let lists = relay.count(&["generics", "limit="]);
    let (opened_at, _) = relay.requests().pop().unwrap();
    eventually("the watch to count as healthy", || {
        opened_at.elapsed() > Duration::from_secs(10)
    });

    relay.cut_connections();
    pod.delete("kept");
    pod.expect_ran(["disable", "reload"]);
    assert_eq!(relay.count(&["generics", "limit="]), lists);
    assert_eq!(relay.count(&["generics", "resourceVersionMatch"]), 1);
}

#[test]
fn a_short_outage_costs_no_write() {
    let (pod, relay) = behind_a_relay();
    let started_at = Instant::now();
    eventually("the watches to count as healthy", || {
        started_at.elapsed() > Duration::from_secs(10)
    });
    let writes = relay.writes();
    let checks = relay.count(&["GET ", "configreports"]);

    relay.set(Fault::Unreachable);
    pod.expect_metric(DOWN);
    relay.set(Fault::None);
    eventually("the stored report to be checked", || {
        relay.count(&["GET ", "configreports"]) > checks
    });
    assert_eq!(relay.writes(), writes);
}

#[test]
fn a_silent_stall_is_noticed_within_a_minute() {
    let (pod, relay) = behind_a_relay();
    relay.set(Fault::Stall);
    pod.delete("kept");
    eventually_within(Duration::from_secs(60), "the stall to be noticed", || {
        pod.page("/metrics").1.contains(DOWN)
    });
    relay.set(Fault::None);
    pod.await_ran(["disable", "reload"]);
}

#[test]
fn a_ttl_fires_with_the_server_down_and_across_a_restart() {
    let (mut pod, relay) = behind_a_relay();
    pod.apply(generic("brief").set("level", "info").spec("ttl", "8s"));
    pod.await_ran(["set info", "reload"]);
    pod.expect_state("brief", "Applied");
    relay.set(Fault::Unreachable);
    pod.kill_sidecar();
    pod.start_sidecar();
    pod.await_ran(["set warn", "reload"]);

    let created = pod.namespace.get("generics/brief")["metadata"]["creationTimestamp"].take();
    let created: Timestamp = serde_json::from_value(created).unwrap();
    let undone = pod.path("ran").metadata().unwrap().modified().unwrap();
    let undone = Timestamp::try_from(undone).unwrap();
    // A file's time comes from a coarse clock, which lags.
    assert!(created.duration_until(undone).as_millis() >= 7900);
    relay.set(Fault::None);
    pod.expect_state("brief", "Expired");
}

#[test]
fn an_object_that_cannot_be_decoded_is_rejected_alone() {
    let mut pod = TestPod::start(APP);
    pod.apply(generic("deep").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    let nested = format!("{}{}", "[".repeat(500), "]".repeat(500));
    let manifest = generic("deep").set("trace", "NESTED").to_string();
    pod.apply(manifest.replace("\"NESTED\"", &nested));
    pod.kill_sidecar();
    pod.start_sidecar();
    pod.apply(generic("fine").set("level", "info"));
    pod.await_ran(["set info", "reload"]);
    // The report that the killed sidecar left may say the same, but it does not have `fine`.
    pod.expect_state("fine", "Applied");
    let entry = pod.entry("deep");
    let message = entry["message"].as_str().unwrap();
    assert!(message.contains("is not a string, boolean or integer"));
}

#[test]
fn a_missing_right_or_pod_is_named_with_its_remedy() {
    let mut pod = TestPod::new(APP);
    let rule = |resources: Value| json!([{"apiGroups": ["", "rtcfg.dvext.io"], "resources": resources, "verbs": ["*"]}]);
    pod.kubeconfig = pod
        .namespace
        .account("sidecar", rule(json!(["pods", "configreports"])));
    pod.apply(generic("g").set("trace", true));
    pod.launch(pod.sidecar_command("run").arg("--podname=wbe-0"));
    pod.sidecar().expect_log("there is no pod wbe-0");
    pod.launch(&mut pod.sidecar_command("run"));
    pod.expect_service(
        "Waiting",
        r#"grant the rule {apiGroups: ["rtcfg.dvext.io"], resources: [generics], verbs: [list, watch]}"#,
    );
    pod.namespace.account(
        "sidecar",
        rule(json!(["pods", "configreports", "generics"])),
    );
    pod.expect_ran(["enable", "reload"]);
}

#[test]
fn it_waits_for_the_crds_and_outlasts_a_restart_of_the_server() {
    let cluster = Cluster::private();
    let mut pod = TestPod::named(&cluster.namespace(), "web-0", APP);
    pod.launch(&mut pod.sidecar_command("run"));
    pod.sidecar().expect_log(
        "the Generic CRD is not installed; run `configurator crd | kubectl apply -f -`",
    );
    pod.sidecar()
        .expect_log("cannot write the ConfigReport: the ConfigReport CRD is not installed");
    cluster.install_crds();
    pod.apply(generic("g").set("trace", true));
    pod.await_ran(["enable", "reload"]);

    cluster.restart_api();
    pod.apply(generic("g").set("trace", true).set("level", "info"));
    eventually_within(Duration::from_secs(90), "the watch to be back", || {
        !pod.ran().is_empty()
    });
    pod.await_ran(["set info", "reload"]);
}

#[test]
fn every_program_follows_a_restore_of_etcd() {
    let cluster = Cluster::private();
    cluster.install_crds();
    let namespace = cluster.namespace();
    let mut pod = TestPod::named(&namespace, "web-0", APP);
    pod.start_sidecar();
    let start = |subcommand: &str, namespace_flag: &str| {
        let mut command = pod.configurator();
        command.args([
            subcommand,
            "--listen=127.0.0.1:0",
            namespace_flag,
            &namespace.name,
        ]);
        Program::start(command.env("KUBECONFIG", cluster.kubeconfig()))
    };
    let _controller = start("controller", "--namespace");
    let _reloader = start("reloader", "--namespaces");
    let progress =
        |name: &str| namespace.get(&format!("generics/{name}"))["status"]["progress"].take();
    let deployment = || namespace.get("deployments/web");
    let set_config = |value: &str| namespace.patch("configmaps/app", json!({"data": {"k": value}}));

    namespace.create_reloaded_deployment();
    pod.apply(generic("kept").set("level", "info"));
    pod.expect_ran(["set info", "reload"]);
    eventually_eq(|| progress("kept"), "1/1");
    cluster.back_up_etcd();

    pod.apply(generic("kept").set("level", "debug"));
    pod.expect_ran(["set debug", "reload"]);
    pod.apply(generic("lost").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    // Enough revisions that the restored server does not catch up with the watches by itself.
    for n in 0..100 {
        pod.set_metadata(json!({"annotations": {"n": n.to_string()}}));
    }
    set_config("lost");
    eventually("a roll", || {
        deployment()["spec"]["template"]
            .to_string()
            .contains("STAKATER_")
    });
    cluster.restore_etcd();

    eventually("the lost Generic and the lost edit to be undone", || {
        let ran = pod.ran();
        ran.contains(&"disable".to_owned()) && ran.contains(&"set info".to_owned())
    });
    pod.apply(generic("new").set("trace", true));
    eventually_eq(|| progress("new"), "1/1");
    let restored = deployment()["spec"]["template"].take();
    set_config("new");
    eventually("a roll", || deployment()["spec"]["template"] != restored);
}
