//! The words that all commands share, typed as someone who knows kubectl would.

use serde_json::{Value, json};

use super::{
    helpers::{assert_contains, assert_row, command, create_scripted_pod, run},
    web::WebPod,
};
use crate::support::{Namespace, TestPod, configurator, eventually, finish};

fn create_deployment(namespace: &Namespace, name: &str, labels: Value) {
    let containers = json!([{"name": "app", "image": "app"}]);
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let deployment = json!({"metadata": {"name": name}, "spec": spec});
    namespace.create("deployments", deployment);
}

#[test]
fn every_command_takes_the_words_of_set_and_unset_stays_within_its_target() {
    let namespace = Namespace::new();
    let pods = WebPod::fleet::<2>(&namespace);
    let levels = || pods.each_ref().map(WebPod::level);
    create_deployment(&namespace, "shop", json!({"app": "web"}));
    run(&namespace, "set level=info deploy/shop --name base").ok();
    run(&namespace, "set level=debug web-0 --name canary --ttl 1d").ok();
    assert_eq!(levels(), ["debug", "info"]);

    let of_other = run(&namespace, "status web level web-1").ok();
    assert!(of_other.contains("base") && !of_other.contains("canary"));
    let values = run(&namespace, "get level web-0").ok();
    assert_row(&values, "web level unknown warn canary web-0 it");
    assert_row(
        &run(&namespace, "knobs web-0").ok(),
        "web level debug|info|warn warn 1",
    );
    assert_contains(&run(&namespace, "history level pod/web-0").ok(), "canary");
    assert!(!run(&namespace, "history web-1").ok().contains("canary"));
    assert_contains(&run(&namespace, "export level web-0").ok(), "level: debug");
    let as_yaml = run(&namespace, "status generic/canary -o yaml").ok();
    let status: Value = serde_saphyr::from_str(&as_yaml).unwrap();
    assert_eq!(status["inEffect"][0]["pods"], json!(["web-0"]));
    let extended = run(&namespace, "extend web deploy/shop 1h").ok();
    assert_contains(&extended, "generic/canary extended");

    let versions = || {
        let version = |name| namespace.get(name)["metadata"]["resourceVersion"].take();
        ["generics/base", "generics/canary"].map(version)
    };
    let before = versions();
    for (line, words) in [
        ("unset level pod/web-1", "base also reaches web-0"),
        ("unset base canary pod/web-0", "base also reaches web-1"),
        ("unset level", "write: unset web level"),
        ("unset web level web-0", "write pod/web-0"),
        ("unset level -l app=wbe", "matches app=wbe"),
    ] {
        assert_contains(&run(&namespace, line).failed(), words);
    }
    let preview = run(&namespace, "undo level pod/web-0 --dry-run=client");
    assert_contains(&preview.stderr, "still in effect: level=info");
    assert_contains(&preview.ok(), "generic/canary deleted (dry run)");
    assert_eq!(versions(), before);

    let unset = run(&namespace, "unset level pod/web-0");
    assert_contains(&unset.stderr, "(Generic base on web-0)");
    assert_contains(&unset.ok(), "Undone on 1 pod");
    assert_eq!(levels(), ["info", "info"]);
    let refusal = run(&namespace, "extend level deploy/shop 1h").failed();
    assert_contains(&refusal, "base has no expiry");
    run(&namespace, "unset web deploy/shop").ok();
    assert_eq!(levels(), ["warn", "warn"]);
}

#[test]
fn a_dry_run_prints_a_manifest_that_kubectl_takes() {
    let namespace = Namespace::new();
    create_scripted_pod(&namespace, "web-0");
    let line = "set level=debug -l app=web --name g --for 1d --dry-run=client -o yaml";
    let manifest = run(&namespace, line).ok();
    assert_eq!(namespace.get("generics")["items"], json!([]));

    namespace.apply(manifest);
    let spec =
        json!({"service": "web", "ttl": "24h", "config": {"parameters": {"level": "debug"}}});
    assert_eq!(namespace.get("generics/g")["spec"], spec);
}

#[test]
fn a_missing_namespace_is_told_from_an_empty_one_without_the_right_to_get_it() {
    let namespace = Namespace::new();
    let absent = format!("{}-absent", namespace.name);
    let status_of = |name: &str, kubeconfig| {
        let mut command = configurator();
        command.args(["-n", name, "status"]);
        finish(command.env("KUBECONFIG", kubeconfig), "")
    };
    let operator = namespace.account("operator", json!([]));
    let everywhere = format!("{}-operator", namespace.name);
    let account = format!("--serviceaccount={}:operator", namespace.name);
    let role = format!("--clusterrole={everywhere}");
    let verbs = "--verb=list,watch,create";
    let kinds = "--resource=pods,generics.rtcfg.dvext.io,configreports.rtcfg.dvext.io";
    let create = |words: &[&str]| namespace.kubectl(&[&["create"], words].concat(), "").ok();
    create(&["clusterrole", &everywhere, verbs, kinds]);
    create(&["clusterrolebinding", &everywhere, &role, &account]);
    eventually("the operator's rights", || {
        status_of(&namespace.name, operator.clone()).code == Some(0)
    });

    for kubeconfig in [namespace.cluster.kubeconfig(), operator] {
        let refusal = status_of(&absent, kubeconfig.clone()).failed();
        assert_contains(&refusal, &format!("there is no namespace {absent}"));
        let empty = status_of(&namespace.name, kubeconfig);
        assert_contains(&empty.stderr, "which has no pods");
    }
    assert_eq!(namespace.get("generics")["items"], json!([]));
}

#[test]
fn set_says_when_an_edit_of_the_config_has_not_reached_the_pod() {
    let config = |values: &str, command: &str| {
        let level = format!("{{type: enum, values: [{values}], default: warn, set: '{command}'}}");
        format!("service: app\nparameters:\n  level: {level}\n")
    };
    let (old, new) = (
        config("warn, info", "false"),
        config("warn, info, debug", "true"),
    );
    let namespace = Namespace::new();
    let mut pod = TestPod::named(&namespace, "web-0", &old);
    namespace.delete("pod", "web-0");
    let mount = json!({"name": "config", "mountPath": "/config"});
    let sidecar = json!({"name": "configurator", "image": "configurator", "args": ["run", "--config=/config"], "volumeMounts": [mount]});
    let volume = json!({"name": "config", "configMap": {"name": "knobs"}});
    let spec = json!({"containers": [sidecar], "volumes": [volume]});
    namespace.create("pods", json!({"metadata": {"name": "web-0"}, "spec": spec}));
    let config_map = json!({"metadata": {"name": "knobs"}, "data": {"app.yaml": old}});
    namespace.create("configmaps", config_map);
    pod.start_sidecar();
    pod.expect_service("Ready", "");
    let set = |value: &str| {
        finish(
            &mut command(&namespace, &format!("set level={value} web-0")),
            "",
        )
    };
    assert!(!set("debug").failed().contains("old config"));

    namespace.patch("configmaps/knobs", json!({"data": {"app.yaml": new}}));
    // The one is refused, and the other fails on the pod. A slow lookup is given up, and then says nothing.
    for value in ["debug", "info"] {
        eventually("a word of the old config", || {
            let error = set(value).failed();
            error.contains("web-0 still has the old config: the ConfigMap knobs was edited")
        });
    }

    pod.write("config.yaml", &new);
    eventually("the new config", || set("debug").code == Some(0));
    assert!(!set("loud").failed().contains("old config"));
}
