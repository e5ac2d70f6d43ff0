//! What `attach` and `set --attach` write, and what they refuse. No pod runs here, so each test does the kubelet's and
//! the agent's writes itself. The scenario `attach` has the real ones.

use std::{process::Command, sync::Once};

use serde_json::{Value, json};

use super::{
    helpers::{assert_contains, command, patch_report, report_as, run},
    terminal::Terminal,
};
use crate::support::{Namespace, Program, eventually, eventually_eq, finish};

const ROLES: &str = include_str!("../../../deploy/manifests/roles.yaml");
const SET: &str = "set maxmemory=64mb -l app=cache --name limit --attach";

/// One that has the account `default`, in a cluster that has the shipped roles.
fn namespace() -> Namespace {
    static INSTALL: Once = Once::new();
    let namespace = Namespace::new();
    INSTALL.call_once(|| namespace.apply(ROLES));
    namespace.create("serviceaccounts", json!({"metadata": {"name": "default"}}));
    namespace
}

/// A running Redis with the label `app=cache` and no token. `fields` are added to its spec.
fn create_redis(namespace: &Namespace, name: &str, fields: &Value) {
    let mut spec = json!({"serviceAccountName": "default", "containers": [
        {"name": "metrics", "image": "oliver006/redis_exporter"},
        {"name": "server", "image": "redis:7"},
    ]});
    for (key, value) in fields.as_object().unwrap() {
        spec[key] = value.clone();
    }
    let metadata = json!({"name": name, "labels": {"app": "cache"}});
    namespace.create("pods", json!({"metadata": metadata, "spec": spec}));
    set_status(namespace, name, &json!({"phase": "Running"}));
}

fn set_status(namespace: &Namespace, pod: &str, status: &Value) {
    namespace.patch(&format!("pods/{pod}/status"), json!({"status": status}));
}

fn set_agent_state(namespace: &Namespace, pod: &str, state: &Value) {
    let status = json!({"name": "configurator-1", "state": state, "image": "", "imageID": "", "ready": false, "restartCount": 0});
    let statuses = json!({"ephemeralContainerStatuses": [status]});
    set_status(namespace, pod, &statuses);
}

/// The names of the pod's agents, without their loaders.
fn agents(namespace: &Namespace, pod: &str) -> Vec<String> {
    let pod = namespace.get(&format!("pods/{pod}"));
    let containers = pod["spec"]["ephemeralContainers"].as_array().into_iter();
    let names = containers.flatten().map(|it| it["name"].as_str().unwrap());
    let agents = names.filter(|name| !name.contains("loader"));
    let mut agents = Vec::from_iter(agents.map(str::to_owned));
    agents.sort();
    agents
}

/// As `KIND of POD`.
fn grants(namespace: &Namespace) -> Vec<String> {
    let list = ["get", "rolebindings,secrets", "--output=json"];
    let list: Value = serde_json::from_str(&namespace.kubectl(&list, "").ok()).unwrap();
    let mut grants = Vec::new();
    for object in list["items"].as_array().unwrap() {
        if let Some(owner) = object["metadata"]["ownerReferences"][0]["name"].as_str() {
            grants.push(format!("{} of {owner}", object["kind"].as_str().unwrap()));
        }
    }
    grants.sort();
    grants
}

#[track_caller]
fn assert_untouched(namespace: &Namespace) {
    let pods = namespace.get("pods").to_string();
    assert!(!pods.contains("ephemeralContainers"), "{pods}");
    assert_eq!(grants(namespace), [""; 0]);
    assert_eq!(namespace.get("generics")["items"], json!([]));
}

/// Waits for the pod's first agent, and writes the report that it would.
fn report_as_agent(namespace: &Namespace, name: &str) {
    eventually_eq(|| agents(namespace, name), ["configurator-1"]);
    let pod = namespace.get(&format!("pods/{name}"))["metadata"].take();
    let owner = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": pod["uid"]});
    let limit = json!({"name": "maxmemory", "type": "string", "pattern": ".+"});
    let service = json!({"name": "redis", "state": "Ready", "parameters": [limit]});
    let report = json!({
        "apiVersion": "rtcfg.dvext.io/v1alpha1",
        "kind": "ConfigReport",
        "metadata": {"name": name, "labels": pod["labels"], "ownerReferences": [owner]},
        "report": {"agent": 1, "services": [service]},
    });
    namespace.create("configreports", report);
}

fn start(namespace: &Namespace, line: &str) -> Program {
    Program::start(&mut command(namespace, line))
}

#[track_caller]
fn expect_exit(mut program: Program, code: i32) -> String {
    assert_eq!(program.wait().code(), Some(code), "{}", program.log());
    program.log()
}

/// The rules of these shipped roles together.
fn rules_of(names: &[&str]) -> Vec<Value> {
    let mut roles: Vec<Value> = serde_saphyr::from_multiple(ROLES).unwrap();
    roles.retain(|role| names.iter().any(|name| role["metadata"]["name"] == *name));
    let rules = roles.iter().flat_map(|it| it["rules"].as_array().unwrap());
    rules.cloned().collect()
}

#[test]
fn set_attaches_to_every_pod_at_once_and_writes_when_all_have_reported() {
    let namespace = namespace();
    let pods = ["cache-0", "cache-1"];
    for pod in pods {
        create_redis(&namespace, pod, &json!({}));
    }
    let preview = run(&namespace, &format!("{SET} --dry-run")).ok();
    assert_contains(
        &preview,
        "Would attach to cache-0,cache-1: the recipe redis, for the container server",
    );
    assert_untouched(&namespace);

    let set = start(&namespace, SET);
    eventually_eq(|| agents(&namespace, "cache-0"), ["configurator-1"]);
    report_as_agent(&namespace, "cache-1");
    set.expect_log("cache-1   Attached");
    assert_eq!(namespace.get("generics/limit"), Value::Null);
    report_as_agent(&namespace, "cache-0");
    set.expect_log("generic/limit created");
    for pod in pods {
        let generic = namespace.get("generics/limit");
        report_as(&namespace, pod, &generic, "Applied", "");
    }
    let output = expect_exit(set, 0);
    assert_contains(&output, "New pods get no agent");
    assert_contains(&output, "Applied on 2 pods");
    assert_eq!(
        grants(&namespace),
        [
            "RoleBinding of cache-0",
            "RoleBinding of cache-1",
            "Secret of cache-0",
            "Secret of cache-1"
        ]
    );

    let again = run(&namespace, "attach -l app=cache").ok();
    assert_contains(&again, "Nothing to do for cache-0,cache-1: has an agent");
    let other = run(&namespace, "attach pod/cache-0 --recipe zap").failed();
    assert_contains(&other, "its agent has redis and not zap");
    assert_eq!(agents(&namespace, "cache-0"), ["configurator-1"]);
}

#[test]
fn set_keeps_the_expiry_of_what_it_overrides_on_a_new_agent() {
    const EXPIRY: &str = "2099-01-01T00:00:00Z";
    let namespace = namespace();
    create_redis(&namespace, "cache-0", &json!({}));
    let config = json!({"parameters": {"maxmemory": "32mb"}});
    let earlier = json!({
        "apiVersion": "rtcfg.dvext.io/v1alpha1",
        "kind": "Generic",
        "metadata": {"name": "earlier"},
        "selector": {"matchLabels": {"app": "cache"}},
        "spec": {"service": "redis", "config": config, "expiresAt": EXPIRY},
    });
    namespace.create("generics", earlier);

    let set = start(&namespace, SET);
    report_as_agent(&namespace, "cache-0");
    set.expect_log("generic/limit created");
    let generic = namespace.get("generics/limit");
    assert_eq!(generic["spec"]["expiresAt"], EXPIRY);
    report_as(&namespace, "cache-0", &generic, "Applied", "");
    expect_exit(set, 0);
}

#[test]
fn a_dead_agent_gets_a_successor_whose_own_report_is_awaited() {
    let namespace = namespace();
    create_redis(&namespace, "cache-0", &json!({}));
    let attach = start(&namespace, "attach pod/cache-0");
    report_as_agent(&namespace, "cache-0");
    expect_exit(attach, 0);
    let death = json!({"terminated": {"exitCode": 137, "message": "may owe an undo"}});
    set_agent_state(&namespace, "cache-0", &death);

    let silent = run(&namespace, "attach pod/cache-0 --timeout 1s").failed();
    assert_contains(&silent, "has not started the agent yet");
    let both = ["configurator-1", "configurator-2"];
    assert_eq!(agents(&namespace, "cache-0"), both);
    assert_eq!(grants(&namespace).len(), 2);

    let attach = start(&namespace, "attach pod/cache-0");
    patch_report(&namespace, "cache-0", json!({"agent": 2}));
    expect_exit(attach, 0);
    assert_eq!(agents(&namespace, "cache-0"), both);
}

#[test]
fn an_agent_that_does_not_start_leaves_no_generic_right_or_token() {
    let no_image = json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}});
    let no_server = json!({"terminated": {"exitCode": 81, "message": "timed out"}});
    for (state, words) in [
        (no_image, "cannot pull the agent's image"),
        (no_server, "cannot reach the API server"),
    ] {
        let namespace = namespace();
        create_redis(&namespace, "cache-0", &json!({}));
        let set = start(&namespace, SET);
        eventually_eq(|| agents(&namespace, "cache-0"), ["configurator-1"]);
        assert_eq!(grants(&namespace).len(), 2);
        set_agent_state(&namespace, "cache-0", &state);

        let output = expect_exit(set, 1);
        assert_contains(&output, words);
        assert_contains(&output, "Nothing was set");
        assert_eq!(grants(&namespace), [""; 0]);
        assert_eq!(namespace.get("generics")["items"], json!([]));
    }
}

#[test]
fn what_cannot_work_is_refused_before_any_pod_is_touched() {
    let namespace = namespace();
    create_redis(&namespace, "cache-0", &json!({}));
    let table = [
        ("set redis maxmemory=64mb -l app=cache", "add --attach"),
        ("get redis -l app=cache", "`configurator attach"),
        ("knobs redis", "`configurator attach"),
        ("set redis maxmemory=lots --all --attach", "maxmemory: "),
        ("set redis maxmemroy=1mb --all --attach", "`maxmemory`?"),
        ("set maxmemory=64mb -l app=cache", "add --attach"),
        ("set maxmemory=lots -l app=cache --attach", "maxmemory: "),
        ("set rediss maxmemory=1mb --all --attach", "`redis`?"),
        ("set redis maxmemory=1mb --all --attach", "add --yes"),
        ("attach", "no pods are chosen"),
        ("attach pod/cache-9", "did you mean `cache-0`?"),
    ];
    for (line, words) in table {
        assert_contains(&run(&namespace, line).failed(), words);
    }

    create_redis(&namespace, "cache-1", &json!({"hostPID": true}));
    let error = run(&namespace, SET).failed();
    assert_contains(&error, "cannot attach to cache-1: with hostPID");

    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    let path = format!("/api/v1/namespaces/{}", namespace.name);
    let patch = json!({"metadata": {"labels": labels}});
    namespace.cluster.call("PATCH", &path, &patch).unwrap();
    // Admission reads namespaces from a cache.
    eventually("the namespace to be restricted", || {
        run(&namespace, "attach pod/cache-0 --dry-run").code == Some(1)
    });
    let error = run(&namespace, "attach pod/cache-0").failed();
    assert_contains(&error, "the cluster does not admit the agent");
    assert_contains(&error, "violates PodSecurity");
    assert_untouched(&namespace);
}

#[test]
fn each_missing_right_is_named_before_the_pod_is_touched() {
    let namespace = namespace();
    create_redis(&namespace, "cache-0", &json!({}));
    let all = rules_of(&["configurator-operator", "configurator-attach"]);
    let as_account = |name: &str, rules: &[Value], line: &str| -> Command {
        let mut command = command(&namespace, line);
        command.env("KUBECONFIG", namespace.account(name, json!(rules)));
        command
    };
    let dry_run = format!("{SET} --dry-run");
    finish(&mut as_account("all", &all, &dry_run), "").ok();

    let table = [
        ("pods/ephemeralcontainers", "patch"),
        ("clusterroles", "bind"),
        ("rolebindings", "delete"),
        ("serviceaccounts/token", "create"),
        ("generics", "create"),
    ];
    for (number, (resource, verb)) in table.into_iter().enumerate() {
        let mut rules = all.clone();
        for rule in rules.iter_mut().filter(|it| it["resources"][0] == resource) {
            let verbs = rule["verbs"].as_array_mut().unwrap();
            verbs.retain(|granted| granted != verb);
        }
        rules.retain(|rule| rule["verbs"] != json!([]));
        let error = finish(&mut as_account(&format!("less-{number}"), &rules, SET), "").failed();
        assert_contains(&error, &format!("resources: [{resource}]"));
        assert_contains(&error, verb);
    }
    assert_untouched(&namespace);
}

#[test]
fn set_offers_to_attach_on_a_terminal_and_minds_an_agents_old_labels() {
    let namespace = namespace();
    create_redis(&namespace, "cache-0", &json!({}));
    let set = command(
        &namespace,
        "set redis maxmemory=64mb -l app=cache --name limit",
    );
    let answer = |keys: &str| {
        let mut terminal = Terminal::start(&set, "");
        eventually("the offer", || {
            terminal
                .screen()
                .contains("Attach an agent to 1 pod? [y/N]")
        });
        terminal.press(keys);
        terminal
    };
    answer("n\n").expect_exit(1);
    assert_untouched(&namespace);

    let terminal = answer("y\n");
    report_as_agent(&namespace, "cache-0");
    eventually("the Generic", || {
        terminal.screen().contains("limit created")
    });
    let generic = namespace.get("generics/limit");
    report_as(&namespace, "cache-0", &generic, "Applied", "");
    terminal.expect_exit(0);

    // The pod is taken out of its Service, and another takes its place.
    let labels = json!({"app": "quarantined"});
    namespace.patch("pods/cache-0", json!({"metadata": {"labels": labels}}));
    create_redis(&namespace, "cache-1", &json!({}));
    for line in [SET, "set redis maxmemory=1mb -l app=quarantined"] {
        let error = run(&namespace, line).failed();
        assert_contains(&error, "cache-0: its labels have changed");
    }
    assert_eq!(agents(&namespace, "cache-1"), [""; 0]);
    run(&namespace, "set redis maxmemory=1mb pod/cache-0 --dry-run").ok();
}
