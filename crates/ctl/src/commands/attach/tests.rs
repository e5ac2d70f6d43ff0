//! The plan for each shape of pod, and how a starting agent is judged.

use configurator_api::{Selector, agent, agent::Choices, generic::PodSelector};
use configurator_util::text::quoted;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

use super::{
    AgentFlags, Order,
    plan::{Plan, Step},
    wait::{Stage, Start},
};
use crate::targets::Reach;

fn pod(name: &str, image: &str) -> Value {
    json!({
        "metadata": {"name": name, "namespace": "shop", "uid": name},
        "spec": {"containers": [{"name": "app", "image": image}]},
        "status": {"phase": "Running"},
    })
}

/// A Redis in which the value at this path is set.
fn redis_with(path: &str, value: Value) -> Value {
    let mut pod = pod("cache", "redis:7");
    let (parent, key) = path.rsplit_once('/').unwrap();
    pod.pointer_mut(parent).unwrap()[key] = value;
    pod
}

/// `service` is that of `set`.
fn plan(pods: &[Value], reach: Reach, service: Option<&str>) -> Result<Plan, String> {
    plan_with(&AgentFlags::default(), pods, reach, service)
}

fn plan_with(
    flags: &AgentFlags,
    pods: &[Value],
    reach: Reach,
    service: Option<&str>,
) -> Result<Plan, String> {
    let pods: Vec<Pod> = serde_json::from_value(json!(pods)).unwrap();
    let order = Order {
        pods: &PodSelector {
            selector: Selector::default(),
            pod_names: None,
        },
        reach,
        flags,
        service,
        parameters: &[],
    };
    let wish = flags.wish(service).unwrap();
    let plan = Plan::new(&Vec::from_iter(&pods), &[], &order, &wish, "ours");
    plan.map_err(|error| error.to_string())
}

fn choices(pod: Value, service: Option<&str>) -> Choices {
    let plan = plan(&[pod], Reach::Named, service).unwrap();
    let (_pod, attachment) = plan.attachments().next().unwrap();
    attachment.choices.clone()
}

fn attached(plan: &Plan) -> Vec<&str> {
    let pods = plan.attachments();
    pods.map(|(pod, _)| super::pods::name_of(pod)).collect()
}

#[test]
fn an_agent_gets_the_apps_image_and_a_target_only_if_its_config_needs_them() {
    let table = [
        ("redis:7", None, true, false),
        ("postgres:17", None, true, false),
        ("nginx:1.27", None, false, true),
        ("tomcat:11", None, false, true),
        ("shop/api", Some("zap"), false, false),
    ];
    for (image, service, from_app_image, target) in table {
        let choices = choices(pod("app", image), service);
        assert_eq!(
            (choices.from_app_image, choices.target),
            (from_app_image, target),
            "{image}"
        );
    }
}

#[test]
fn bitnamis_pgbouncer_has_its_config_on_the_volume_at_its_own_folder() {
    let mut pod = pod("pool", "bitnami/pgbouncer:1");
    let mount = json!({"name": "conf", "mountPath": "/opt/bitnami/pgbouncer/conf/"});
    pod["spec"]["containers"][0]["volumeMounts"] = json!([mount]);
    pod["spec"]["volumes"] = json!([{"name": "conf", "emptyDir": {}}]);

    let config = &choices(pod, None).config["pgbouncer.yaml"];
    assert!(
        config.contains("config: /opt/bitnami/pgbouncer/conf/pgbouncer.ini"),
        "{config}"
    );
}

#[test]
fn the_password_of_the_command_line_reaches_the_agent_by_reference() {
    let args = json!(["--requirepass", "$(LOGIN)"]);
    let variables = choices(redis_with("/spec/containers/0/args", args), None).env;
    assert_eq!(
        json!(variables),
        json!([{"name": "REQUIREPASS", "value": "$(LOGIN)"}])
    );
}

#[test]
fn a_pod_that_can_have_no_agent_is_told_why() {
    let sidecar = |container: Value| redis_with("/spec/initContainers", json!([container]));
    let crashing = json!([{
        "name": "app", "image": "", "imageID": "", "ready": false, "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    }]);
    let mirror = json!({"kubernetes.io/config.mirror": "1"});
    let injected = json!({"rtcfg.dvext.io/injected": "sidecar"});
    let by_hand = json!({"name": "c", "image": "configurator", "args": ["run", "--config=/c"]});
    let by_script =
        json!({"name": "c", "command": ["sh", "-c", "/c/configurator run --config /c"]});
    let table = [
        (
            redis_with("/status/phase", json!("Pending")),
            "it is Pending",
        ),
        (redis_with("/status/phase", json!("Failed")), "no live pod"),
        (
            redis_with("/status/containerStatuses", crashing),
            "CrashLoopBackOff",
        ),
        (redis_with("/metadata/annotations", mirror), "static pod"),
        (
            redis_with("/spec/os", json!({"name": "windows"})),
            "Windows",
        ),
        (redis_with("/spec/hostPID", json!(true)), "hostPID"),
        (redis_with("/spec/hostIPC", json!(true)), "hostIPC"),
        (
            redis_with("/metadata/annotations", injected),
            "has a sidecar",
        ),
        (sidecar(by_hand), "has a sidecar"),
        (sidecar(by_script), "has a sidecar"),
        (
            redis_with("/spec/containers/0/command", json!(["redis-cli"])),
            "only a client",
        ),
        (
            pod("api", "shop/api"),
            "no recipe is known for the image shop/api",
        ),
        (
            pod("edge", "ingress-nginx/controller"),
            "an ingress controller",
        ),
    ];
    for (pod, words) in table {
        let error = plan(&[pod], Reach::Named, None).err().unwrap();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_jvm_that_cannot_write_to_tmp_gets_no_agent() {
    let mut pod = pod("web", "tomcat:11");
    pod["spec"]["containers"][0]["securityContext"] = json!({"readOnlyRootFilesystem": true});

    let error = plan(&[pod], Reach::Named, None).err().unwrap();

    assert!(error.contains("mount an emptyDir there"), "{error}");
}

#[test]
fn labels_and_all_leave_the_pods_of_other_programs() {
    let pods = [
        pod("api", "shop/api"),
        pod("cache", "redis:7"),
        pod("web", "nginx"),
    ];
    for reach in [Reach::Labelled, Reach::Namespace] {
        let plan = plan(&pods, reach, Some("redis")).unwrap();
        assert_eq!(attached(&plan), ["cache"]);
        assert_eq!(plan.is_wide, reach == Reach::Namespace);
    }
    assert!(plan(&pods, Reach::Named, Some("redis")).is_err());

    let unknown = &pods[..1];
    assert!(plan(unknown, Reach::Labelled, Some("redis")).is_ok());
    assert!(plan(unknown, Reach::Namespace, Some("redis")).is_err());
    assert!(plan(unknown, Reach::Namespace, Some("zap")).is_err());
}

#[test]
fn an_agent_gets_the_offer_and_a_wider_one_is_refused_while_it_runs() {
    let attach = |pod: &Value, offer: &str| {
        let mut flags = AgentFlags::default();
        flags.configs.offer = offer.split(',').map(str::to_owned).collect();
        plan_with(&flags, std::slice::from_ref(pod), Reach::Named, None)
    };
    let with_agent = |offer: &str| {
        let mut attached = pod("cache", "redis:7");
        let plan = attach(&attached, offer).unwrap();
        let (pod, attachment) = plan.attachments().next().unwrap();
        let containers = agent::first(pod, &attachment.choices).unwrap().containers;
        attached["spec"]["ephemeralContainers"] = json!(containers);
        attached
    };

    for (first, second, lacks) in [
        ("", "all", Some("all")),
        ("lfu-*", "hz", Some("hz")),
        ("all", "hz,appendonly", Some("appendonly")),
        ("all", "hz,lfu-*,maxmemory,all", None),
        ("lfu-*,appendonly", "lfu-log-factor,appendonly", None),
    ] {
        let refusal = attach(&with_agent(first), second).err();
        assert_eq!(refusal.is_some(), lacks.is_some(), "{second}: {refusal:?}");
        if let (Some(refusal), Some(word)) = (refusal, lacks) {
            assert!(
                refusal.contains(&format!("offer {}", quoted(word))),
                "{refusal}"
            );
        }
    }
    let refusal = attach(&pod("web", "nginx"), "all").err().unwrap();
    assert!(refusal.contains("and not for nginx"), "{refusal}");
}

#[test]
fn a_pending_pod_does_not_hold_its_workload_back() {
    let pending = redis_with("/status/phase", json!("Pending"));
    let plan = plan(&[pending, pod("up", "redis:7")], Reach::Named, None).unwrap();
    assert_eq!(attached(&plan), ["up"]);
    assert!(matches!(plan.steps[0].1, Step::Leave(..)));
}

#[test]
fn a_starting_agent_is_given_up_only_for_what_will_not_pass() {
    let stage_at = |state: Value| {
        let mut pod = redis_with(
            "/spec/ephemeralContainers",
            json!([{"name": "configurator-1"}]),
        );
        pod["status"]["ephemeralContainerStatuses"] = json!([{
            "name": "configurator-1", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state,
        }]);
        let pod: Pod = serde_json::from_value(pod).unwrap();
        let mut start = Start::new(&pod, Ok(1));
        start.observe(Some(&pod), None);
        start.stage
    };
    let pull = |message| json!({"waiting": {"reason": "ErrImagePull", "message": message}});
    let exit = |code| json!({"terminated": {"exitCode": code}});

    assert!(matches!(
        stage_at(json!({"running": {}})),
        Stage::Starting(_)
    ));
    assert!(matches!(
        stage_at(pull("pull QPS exceeded")),
        Stage::Starting(_)
    ));
    let config_error =
        |message| json!({"waiting": {"reason": "CreateContainerConfigError", "message": message}});
    let slow = config_error("failed to sync secret cache: timed out waiting for the condition");
    assert!(matches!(stage_at(slow), Stage::Starting(_)));
    let missing = config_error("secret \"login\" not found");
    assert!(matches!(stage_at(missing), Stage::Failed(_)));
    assert_eq!(stage_at(exit(84)), Stage::NeedsOtherUser);
    for state in [pull("not found"), exit(0), exit(80), exit(83), exit(137)] {
        assert!(matches!(stage_at(state), Stage::Failed(_)));
    }
}
