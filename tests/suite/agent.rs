//! The life of the agent that `attach` starts: what it refuses, what it leaves behind, and what its successor finds.

use std::{fs, time::Duration};

use configurator_api::agent::{MAY_OWE, OWES_NOTHING, Refusal, SETUP_VARIABLE, Setup};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Fault, Program, Relay, TestPod, app_without_warning, eventually, eventually_eq, generic,
};

fn pod() -> TestPod {
    TestPod::new(&app_without_warning())
}

/// It leaves as soon as it has nothing to do.
fn start_hasty_agent(pod: &mut TestPod) {
    let mut command = pod.agent_command(json!({}), |agent| agent.idle = Duration::from_secs(1));
    pod.launch(&mut command);
}

fn files_in_shared_memory(pod: &TestPod) -> usize {
    fs::read_dir(pod.path("shm")).unwrap().count()
}

fn code_of(refusal: Refusal) -> Option<i32> {
    Some(refusal.exit_code().into())
}

#[test]
fn it_stays_for_a_generic_and_then_leaves_nothing_behind() {
    let mut pod = pod();
    let relay = Relay::start(&pod.namespace.cluster);
    pod.kubeconfig = relay.kubeconfig().to_owned();
    pod.apply(
        generic("trace")
            .set("trace", true)
            .selecting(json!({"app": "web"})),
    );
    start_hasty_agent(&mut pod);
    pod.expect_state("trace", "Applied");
    pod.await_ran(["enable", "reload"]);
    assert_eq!(pod.report()["agent"], 1);
    assert_eq!(pod.read("termination-log"), MAY_OWE);

    pod.delete("trace");
    assert_eq!(pod.await_agent_exit(), (Some(0), OWES_NOTHING.to_owned()));
    assert_eq!(pod.ran(), ["disable", "reload"]);
    assert_eq!(pod.report()["services"], json!([]));
    assert_eq!(files_in_shared_memory(&pod), 0);

    // Whoever made a Generic while the report had services must find the agent still there.
    let mut requests = relay.requests();
    requests.retain(|(_, line)| line.contains("/configreports") || line.contains("limit="));
    let (_, last) = requests.last().unwrap();
    assert!(
        last.starts_with("GET") && last.contains("/generics?"),
        "{requests:?}"
    );
}

#[test]
fn it_stays_for_a_rollout_that_has_reached_only_other_pods() {
    let mut pod = pod();
    let mut canary = generic("canary")
        .set("trace", true)
        .selecting(json!({"app": "web"}))
        .spec("podNames", json!(["another"]));
    canary.0["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "rtcfg.dvext.io/v1alpha1", "kind": "ConfigRollout", "name": "trace", "uid": "1"}
    ]);
    pod.apply(canary);
    start_hasty_agent(&mut pod);
    pod.sidecar().expect_log("so it stays");

    pod.delete("canary");
    assert_eq!(pod.await_agent_exit(), (Some(0), OWES_NOTHING.to_owned()));
    assert!(pod.ran().is_empty());
}

#[test]
fn a_successor_undoes_what_has_expired_with_the_api_server_out_of_reach() {
    let mut pod = pod();
    let relay = Relay::start(&pod.namespace.cluster);
    pod.kubeconfig = relay.kubeconfig().to_owned();
    pod.start_agent(json!({}));
    pod.expect_file("termination-log", OWES_NOTHING);
    pod.apply(generic("trace").set("trace", true));
    pod.await_ran(["enable", "reload"]);
    pod.expect_state("trace", "Applied");

    pod.write("hold-disable", "");
    pod.apply(generic("trace").set("trace", true).spec("ttl", "1s"));
    pod.await_ran(["disable"]);
    pod.kill_sidecar();
    assert_eq!(pod.read("termination-log"), MAY_OWE);

    relay.set(Fault::Unreachable);
    start_hasty_agent(&mut pod);
    pod.await_ran(["disable"]);
    pod.remove("hold-disable");
    assert_eq!(pod.await_agent_exit(), (Some(0), OWES_NOTHING.to_owned()));
    assert_eq!(pod.ran(), ["reload"]);
}

#[test]
fn a_successor_reports_whether_the_journal_that_it_expects_is_lost() {
    let mut lost = pod();
    let start_successor = |pod: &mut TestPod, number: u32| {
        let mut command = pod.agent_command(json!({}), |_| {});
        let mut variables = command.get_envs();
        let (_, setup) = variables.find(|(name, _)| *name == SETUP_VARIABLE).unwrap();
        let mut setup: Setup = serde_json::from_slice(setup.unwrap().as_encoded_bytes()).unwrap();
        setup.number = number;
        setup.expects_journal = true;
        pod.launch(command.env(SETUP_VARIABLE, json!(setup).to_string()));
        eventually_eq(|| pod.report()["agent"].clone(), json!(number));
    };

    start_successor(&mut lost, 2);
    assert_eq!(lost.report()["journalLost"], true);
    lost.expect_service("Ready", "the journal of the agent before is lost");
    lost.kill_sidecar();
    start_successor(&mut lost, 3);
    assert_eq!(lost.report()["journalLost"], true);

    let mut kept = pod();
    kept.start_agent(json!({}));
    kept.expect_file("termination-log", OWES_NOTHING);
    kept.kill_sidecar();
    start_successor(&mut kept, 2);
    assert!(kept.report()["journalLost"].is_null());
}

#[test]
fn with_no_target_a_value_waits_while_the_app_does_not_answer() {
    let mut pod = TestPod::new(
        r#"
service: app
process: {cmdline: unseen}
drift: {every: 1s, action: repair}
parameters:
  level:
    type: string
    get: cat level || { echo connection refused >&2; exit 1; }
    set: echo {{ value }} >next && mv next level
"#,
    );
    pod.write("level", "info");
    pod.start_agent(json!({}));
    pod.apply(generic("debug").set("level", "debug"));
    pod.expect_state("debug", "Applied");

    pod.remove("level");
    let message = pod.expect_state("debug", "Waiting");
    assert!(message.contains("does not answer"), "{message}");

    pod.write("level", "info");
    pod.expect_file("level", "debug\n");
    pod.expect_state("debug", "Applied");
}

#[test]
fn when_it_is_stopped_it_undoes_everything_or_says_that_it_could_not() {
    let mut pod = pod();
    pod.start_agent(json!({}));
    pod.apply(generic("trace").set("trace", true));
    pod.expect_state("trace", "Applied");

    pod.write("fail-disable", "");
    pod.sidecar().signal(Signal::TERM);
    let (code, message) = pod.await_agent_exit();
    assert_eq!(code, Some(1));
    assert!(message.contains("could not undo"), "{message}");

    pod.remove("fail-disable");
    pod.start_agent(json!({}));
    pod.expect_state("trace", "Applied");
    pod.take_ran();
    pod.sidecar().signal(Signal::TERM);
    assert_eq!(pod.await_agent_exit(), (Some(0), OWES_NOTHING.to_owned()));
    assert_eq!(pod.ran(), ["disable", "reload"]);
    assert_eq!(files_in_shared_memory(&pod), 0);
}

#[test]
fn it_refuses_without_a_right_or_a_server_and_changes_nothing() {
    let mut barred = pod();
    let rules = json!([{"apiGroups": ["rtcfg.dvext.io"], "resources": ["generics"], "verbs": ["list", "watch"]}]);
    barred.kubeconfig = barred.namespace.account("reader", rules);
    let mut cut_off = pod();
    let relay = Relay::start(&cut_off.namespace.cluster);
    relay.set(Fault::Unreachable);
    cut_off.kubeconfig = relay.kubeconfig().to_owned();
    let mut cases = [
        (barred, Refusal::NoRight, "resources: [configreports]"),
        (cut_off, Refusal::NoServer, "unreachable"),
    ];
    for (pod, _, _) in &mut cases {
        pod.apply(generic("trace").set("trace", true));
        start_hasty_agent(pod);
    }

    for (mut pod, refusal, words) in cases {
        let (code, message) = pod.await_agent_exit();
        assert_eq!(code, code_of(refusal), "{message}");
        assert!(message.contains(words), "{message}");
        assert!(pod.ran().is_empty() && pod.report().is_null());
        assert_eq!(files_in_shared_memory(&pod), 0);
    }
}

#[test]
fn a_second_agent_leaves_the_pod_to_the_first() {
    let mut pod = pod();
    pod.start_agent(json!({}));
    let mut second = Program::start(&mut pod.agent_command(json!({}), |_| {}));
    eventually("the second to end", || !second.is_running());
    assert_eq!(second.wait().code(), code_of(Refusal::AnotherAgent));

    pod.apply(generic("trace").set("trace", true));
    eventually_eq(|| pod.ran(), ["enable", "reload"]);
}
