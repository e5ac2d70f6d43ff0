//! Each command that `inject` or `doctor` offers for getting the sidecar in is run, and must work.

use super::*;
use crate::inject::label::Injecting;

fn object(api_version: &str, kind: &str, namespace: &Namespace, name: &str, spec: Value) -> Value {
    let mut object = workload(name, spec);
    object["apiVersion"] = json!(api_version);
    object["kind"] = json!(kind);
    object["metadata"]["namespace"] = json!(namespace.name);
    object
}

/// A pod's spec with a container of each name and image.
fn running(containers: &[(&str, &str)]) -> Value {
    let containers = containers.iter();
    let containers = containers.map(|(name, image)| json!({"name": name, "image": image}));
    json!({"containers": containers.collect::<Vec<_>>()})
}

/// The command at the end of a message.
fn command_in<'a>(message: &'a str, start: &str) -> &'a str {
    message[message.find(start).expect(message)..].trim()
}

#[test]
fn every_try_line_of_a_refusal_works() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let deployment =
        |name, spec| object("apps/v1", "Deployment", &namespace, name, spec).to_string();
    let changed = |mut spec: Value, key: &str, value: Value| {
        spec["containers"][0][key] = value;
        spec
    };
    let redis = running(&[("db", "redis")]);
    let two_programs = running(&[("db", "postgres"), ("cache", "redis")]);
    let mut on_windows = redis.clone();
    on_windows["os"] = json!({"name": "windows"});
    operator.folder.write(
        "signal.yaml",
        "{service: a, process: {name: a}, reload: {signal: HUP}}",
    );
    operator.folder.write(
        "wide.yaml",
        "{service: a, sources: {s: {kind: ConfigMap, selector: a=b, namespaces: all}}, files: [{path: /run/a, from: s}]}",
    );
    let mut unplaced = object("apps/v1", "Deployment", &namespace, "a", redis.clone());
    unplaced["metadata"] = json!({"name": "a"});

    let table = [
        ("--config wide.yaml", unplaced.to_string(), 1),
        ("", deployment("a", running(&[("pool", "pgbouncer")])), 1),
        (
            "--recipe mysql",
            deployment("a", running(&[("web", "shop/web")]))
                + &deployment("b", running(&[("db", "shop/db")])),
            2,
        ),
        ("", deployment("a", two_programs.clone()), 2),
        (
            "",
            deployment("a", two_programs) + &deployment("b", redis.clone()),
            2,
        ),
        (
            "--recipe redis",
            deployment("a", running(&[("x", "redis"), ("y", "valkey")])),
            2,
        ),
        (
            "",
            deployment("a", changed(redis.clone(), "command", json!(["redis-cli"]))),
            1,
        ),
        (
            "--port=80",
            deployment(
                "a",
                changed(redis.clone(), "ports", json!([{"containerPort": 80}])),
            ),
            1,
        ),
        (
            "--config signal.yaml --run-from configurator",
            deployment("a", redis.clone()),
            1,
        ),
        (
            "--workload a --workload b",
            deployment("a", on_windows) + &deployment("b", redis),
            1,
        ),
    ];
    for (flags, manifests, count) in table {
        operator.folder.write("in put.json", &manifests);
        let error = operator
            .shell(&format!("configurator inject 'in put.json' {flags}"), "")
            .failed();
        let lines: Vec<&str> = error
            .lines()
            .filter_map(|line| line.strip_prefix("  try: "))
            .collect();
        assert_eq!(lines.len(), count, "{error}");
        for line in lines {
            let applied =
                operator.shell(&format!("{line} | kubectl apply --dry-run=server -f -"), "");
            assert!(
                applied.stderr.contains("injected deployment/"),
                "{line}: {applied:?}"
            );
            applied.ok();
        }
    }
}

#[test]
fn a_password_is_in_no_command_to_try() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let spec = running(&[("db", "postgres"), ("pool", "pgbouncer")]);
    let manifest = object("apps/v1", "Deployment", &namespace, "a", spec);
    operator.folder.write("in.json", manifest.to_string());
    let error = operator
        .shell(
            "configurator inject in.json --with password_env=hunter2",
            "",
        )
        .failed();
    assert!(
        error.contains("choose with --recipe") && !error.contains("hunter2"),
        "{error}"
    );
}

#[test]
fn a_running_workload_is_injected_again_with_its_own_config() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    namespace.create("deployments", workload("web", running(&[("app", "app:1")])));
    operator
        .folder
        .write("app.yaml", "{service: mine, reload: 'true'}");
    let inject = format!(
        "kubectl get deployment/web -n {} -o yaml | configurator inject",
        namespace.name
    );
    operator.paste(
        &format!("{inject} --config app.yaml | kubectl apply -f -"),
        "",
    );
    let first = namespace.get("deployments/web")["spec"].take();

    let error = operator.shell(&inject, "").failed();
    operator.paste(command_in(&error, "kubectl get"), "");
    assert_eq!(namespace.get("deployments/web")["spec"], first);
    operator.finding(Some("deploy/web"), "it loads, and defines mine");

    namespace
        .kubectl(&["set", "image", "deployment/web", "app=app:2"], "")
        .ok();
    operator.mend(
        Some("deploy/web"),
        "it takes its tools from app:1, but app now runs app:2",
    );
}

#[test]
fn doctor_offers_only_what_inject_takes() {
    let namespace = Namespace::new();
    let operator = Operator::new(&namespace);
    let no_sidecar = "has no sidecar";
    let create = |name: &str, spec| namespace.create("deployments", workload(name, spec));

    create(
        "second",
        running(&[("metrics", "redis_exporter"), ("db", "valkey/valkey:9")]),
    );
    operator.mend(Some("deploy/second"), no_sidecar);
    create("both", running(&[("db", "postgres"), ("cache", "redis")]));
    operator.mend(Some("deploy/both"), no_sidecar);
    let mut bare = running(&[("db", "redis")]);
    bare["serviceAccountName"] = json!("web");
    namespace.create("pods", json!({"metadata": {"name": "bare"}, "spec": bare}));
    operator.mend(Some("bare"), no_sidecar);

    create("own", running(&[("app", "shop/app")]));
    let mut on_host = running(&[("db", "redis")]);
    on_host["hostPID"] = json!(true);
    create("host", on_host);
    create("pool", running(&[("pool", "pgbouncer")]));
    let mut ingress = running(&[("controller", "ingress-nginx/controller")]);
    ingress["containers"][0]["args"] = json!(["--configmap=$(POD_NAMESPACE)/conf"]);
    create("ingress", ingress);
    let metadata =
        json!({"name": "db-0", "ownerReferences": owned_by("example.com/v1", "Database", "db")});
    namespace.create(
        "pods",
        json!({"metadata": metadata, "spec": running(&[("db", "postgres")])}),
    );
    for (target, cause) in [
        ("deploy/own", "no recipe is known for the image shop/app"),
        ("deploy/host", "hostPID"),
        (
            "deploy/pool",
            "If you run `inject` again for each new image",
        ),
        ("deploy/ingress", "an ingress controller"),
        ("db-0", "the label rtcfg.dvext.io/inject=recipe.postgresql"),
    ] {
        let finding = operator.finding(Some(target), cause);
        assert!(finding["see"].is_string(), "{finding}");
    }

    let finding = operator.finding(Some("deploy/host"), no_sidecar);
    operator.paste(
        command_in(finding["message"].as_str().unwrap(), "kubectl patch"),
        "",
    );
    operator.mend(Some("deploy/host"), no_sidecar);

    create_config(&namespace, "before");
    let finding = operator.finding(Some("deploy/ingress"), no_sidecar);
    operator.paste(
        command_in(finding["message"].as_str().unwrap(), "kubectl edit"),
        "s/before/after/",
    );
    assert_eq!(
        namespace.get("configmaps/conf")["data"]["app.yaml"],
        "after"
    );
}

#[test]
fn kinds_of_other_projects_are_injected_and_mended() {
    // Other tests have their own definition of a Rollout.
    let cluster = Cluster::private();
    let namespace = cluster.namespace();
    let operator = Operator::new(&namespace);
    let redis = running(&[("db", "redis")]);
    let create = |object: &Value| {
        let kind = object["kind"].as_str().unwrap();
        let (group, version) = object["apiVersion"]
            .as_str()
            .unwrap()
            .split_once('/')
            .unwrap();
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        });
        cluster
            .kubectl(&["apply", "-f", "-"], &definition.to_string())
            .ok();
        operator.folder.write("object.json", object.to_string());
        eventually(&format!("{kind} to be served"), || {
            operator.shell("kubectl apply -f object.json", "").code == Some(0)
        });
    };

    let mut scaled_job = object(
        "keda.sh/v1alpha1",
        "ScaledJob",
        &namespace,
        "c",
        redis.clone(),
    );
    scaled_job["spec"] = json!({"jobTargetRef": {"template": scaled_job["spec"]["template"]}});
    for (target, object) in [
        (
            "rollout/a",
            object(
                "argoproj.io/v1alpha1",
                "Rollout",
                &namespace,
                "a",
                redis.clone(),
            ),
        ),
        (
            "asts/b",
            object(
                "apps.kruise.io/v1beta1",
                "StatefulSet",
                &namespace,
                "b",
                redis.clone(),
            ),
        ),
        ("scaledjob/c", scaled_job),
    ] {
        create(&object);
        operator.mend(Some(target), "has no sidecar");
        operator.finding(Some(target), "it loads, and defines redis");
    }

    let mut by_hand = sound_spec();
    by_hand["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": "hunter2"}]);
    create_config(
        &namespace,
        "{service: app, process: {name: app}, files: [{path: /run/app/x, template: x}]}",
    );
    create(&object(
        "apps.kruise.io/v1alpha1",
        "CloneSet",
        &namespace,
        "d",
        by_hand,
    ));
    assert!(!operator.doctor(&["cloneset/d"]).stdout.contains("hunter2"));
    operator.mend(Some("cloneset/d"), "without shareProcessNamespace");
    operator.mend(Some("cloneset/d"), "writes in /run/app");

    namespace.create("deployments", workload("source", redis));
    let mut by_reference = object(
        "argoproj.io/v1alpha1",
        "Rollout",
        &namespace,
        "e",
        json!({}),
    );
    by_reference["spec"] =
        json!({"workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "source"}});
    create(&by_reference);
    let finding = operator.finding(Some("rollout/e"), "deployment/source has no sidecar");
    assert!(finding["fix"].is_string(), "{finding}");
    let error = operator
        .shell("configurator inject object.json", "")
        .failed();
    operator.paste(command_in(&error, "kubectl get"), "");
    operator.finding(Some("rollout/e"), "it loads, and defines redis");
}

#[test]
fn a_label_that_names_a_recipe_without_its_prefix_is_corrected() {
    let Injecting(namespace) = Injecting::within(Namespace::new());
    let operator = Operator::new(&namespace);
    let mut set = workload("web", running(&[("db", "redis")]));
    set["spec"]["template"]["metadata"]["labels"]["rtcfg.dvext.io/inject"] = json!("redis");
    set["spec"]["template"]["spec"]["serviceAccountName"] = json!("web");
    namespace.create("statefulsets", set);
    let set = namespace.get("statefulsets/web");
    let mut pod = set["spec"]["template"].clone();
    pod["metadata"]["name"] = json!("web-0");
    pod["metadata"]["ownerReferences"] = owned_by("apps/v1", "StatefulSet", "web");
    pod["metadata"]["ownerReferences"][0]["uid"] = set["metadata"]["uid"].clone();
    namespace.create("pods", pod);

    let finding = operator.finding(Some("statefulset/web"), "the label's value is recipe.redis");
    operator.paste(finding["fix"].as_str().unwrap(), "");
    let template = &namespace.get("statefulsets/web")["spec"]["template"];
    assert_eq!(
        template["metadata"]["labels"]["rtcfg.dvext.io/inject"],
        "recipe.redis"
    );
}
