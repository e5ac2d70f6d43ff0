//! Which workloads, recipes and containers a run picks, and what a second run keeps.

use super::*;
use crate::commands::inject::{Args, given, program};

fn run(flags: &str, manifests: &str) -> Result<Output> {
    let words = shell_words::split(flags).unwrap();
    let request = given::parse::<Args>(&words)?.into_request()?;
    crate::commands::inject::inject(parse(manifests, Path::new("in.yaml")).unwrap(), &request)
}

fn output(flags: &str, manifests: &str) -> String {
    run(flags, manifests).unwrap().manifests
}

/// The notes and warnings, or else the error.
fn said(flags: &str, manifests: &str) -> String {
    match run(flags, manifests) {
        Ok(output) => {
            let warnings = output.warnings.iter().map(ToString::to_string);
            let lines: Vec<String> = output.notes.iter().cloned().chain(warnings).collect();
            lines.join("\n")
        }
        Err(error) => format!("error: {error}"),
    }
}

/// Takes the containers as YAML.
fn deployment(name: &str, containers: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\n\
         spec: {{template: {{spec: {{containers: [{containers}]}}}}}}\n"
    )
}

fn running(name: &str, image: &str) -> String {
    deployment(name, &format!("{{name: main, image: '{image}'}}"))
}

fn config_in(manifests: &str) -> Value {
    let mut objects = objects(manifests).into_iter();
    objects
        .find(|object| object["kind"] == "ConfigMap")
        .unwrap()["data"]
        .take()
}

fn only_workload(manifests: &str) -> String {
    objects(manifests).pop().unwrap().to_string()
}

#[test]
fn an_image_is_known_by_its_name_in_any_registry() {
    let table = [
        (
            "redis",
            "redis redis:8-alpine valkey/valkey redis/redis-stack-server:7 host:5000/a/redis@sha256:ab",
        ),
        (
            "postgresql",
            "postgres:18@sha256:ab bitnami/postgresql-repmgr postgis/postgis timescale/timescaledb-ha",
        ),
        (
            "mysql",
            "mariadb percona/percona-server:8 host/mysql/community-server chainguard/mysql-fips",
        ),
        ("redis", "goharbor/redis-photon goharbor/valkey-photon"),
        ("postgresql", "goharbor/harbor-db"),
        ("nginx", "nginxinc/nginx-unprivileged:1"),
        ("haproxy", "haproxytech/haproxy-alpine:3"),
        ("pgbouncer", "icoretech/pgbouncer-docker"),
        ("prometheus", "prom/prometheus:v3"),
        ("envoy", "envoyproxy/envoy-distroless:v1"),
        (
            "",
            "redis_exporter redis-exporter bitnami/redis-sentinel postgres-operator prometheus-config-reloader \
             prometheus/alertmanager nginx/nginx-ingress bitnami/pgpool percona-server-mongodb myredis redis:5000/app",
        ),
    ];
    for (expected, images) in table {
        for image in images.split_whitespace() {
            let found = program::recipe_of(image).map_or("", |recipe| recipe.name);
            assert_eq!(found, expected, "{image}");
        }
    }
}

#[test]
fn a_password_file_that_only_another_container_has_is_mounted_for_the_sidecar() {
    let manifests = deployment(
        "a",
        "{name: db, image: valkey, volumeMounts: [{name: data, mountPath: /data}]}, \
         {name: setup, image: other, volumeMounts: [{name: login, mountPath: /login}, {name: more, mountPath: /data/more}]}",
    );
    let borrowed = |flags: &str| {
        let workload = objects(&output(flags, &manifests)).pop().unwrap();
        let spec = &workload["spec"]["template"]["spec"];
        assert_eq!(spec["containers"][0]["volumeMounts"][1], Value::Null);
        let sidecar = spec["initContainers"].as_array().unwrap().last().unwrap();
        let mut mounts = sidecar["volumeMounts"].as_array().unwrap().clone();
        mounts.retain(|mount| mount["name"] == "login" || mount["name"] == "more");
        Value::from(mounts)
    };

    assert_eq!(borrowed(""), json!([]));
    assert_eq!(
        borrowed("--with password_file=/login/password"),
        json!([{"name": "login", "mountPath": "/login", "readOnly": true}])
    );
    // It would hide the app's own file.
    assert_eq!(borrowed("--with password_file=/data/more/a"), json!([]));
}

#[test]
fn the_server_is_picked_among_its_helpers() {
    let table = [
        "{name: metrics, image: redis-exporter}, {name: db, image: redis}",
        "{name: sentinel, image: redis, ports: [{containerPort: 26379}]}, {name: db, image: redis}",
        "{name: backup, image: redis}, {name: db, image: redis, ports: [{containerPort: 6379}]}",
        "{name: wait, image: postgres, command: [psql]}, {name: db, image: valkey}",
    ];
    for containers in table {
        for flags in ["", "--recipe redis"] {
            let said = said(flags, &deployment("a", containers));
            assert_eq!(
                said, "injected deployment/a: the recipe redis, for the container db",
                "{containers}"
            );
        }
    }
}

#[test]
fn a_container_that_plainly_runs_java_gets_the_recipe_jvm() {
    let table = [
        "image: 'eclipse-temurin:21-jre'",
        "image: 'gcr.io/distroless/java21-debian12:nonroot'",
        "image: shop, command: [sh, -c, 'exec java $OPTIONS -jar shop.jar']",
        "image: shop, env: [{name: JAVA_TOOL_OPTIONS, value: -Xmx1g}]",
    ];
    for signs in table {
        let containers = format!("{{name: proxy, image: other}}, {{name: shop, {signs}}}");
        for flags in ["", "--recipe jvm"] {
            assert_eq!(
                said(flags, &deployment("a", &containers)),
                "injected deployment/a: the recipe jvm, for the container shop",
                "{signs}"
            );
        }
    }
    assert!(said("", &running("a", "javascript")).contains("no recipe is known"));
}

#[test]
fn a_server_with_a_recipe_of_its_own_comes_before_java() {
    let beside = deployment("a", "{name: web, image: tomcat}, {name: db, image: redis}");
    assert_eq!(
        said("", &beside),
        "injected deployment/a: the recipe redis, for the container db"
    );

    let chart = running("web", "tomcat") + &running("cache", "redis");
    assert!(said("", &chart).contains("left deployment/web: a JVM"));
    assert!(said("--recipe jvm", &chart).contains("injected deployment/web"));
    assert!(said("--recipe spring-boot", &chart).contains("injected deployment/web"));
}

#[test]
fn a_jvm_gets_a_tmp_only_if_it_cannot_write_to_its_own() {
    let locked = "securityContext: {readOnlyRootFilesystem: true}";
    let mounted = format!("{locked}, volumeMounts: [{{name: own, mountPath: /tmp/}}]");
    for (keys, gets_one) in [(locked, true), (&mounted, false), ("tty: true", false)] {
        let manifests = deployment("a", &format!("{{name: web, image: tomcat, {keys}}}"));
        let workload = only_workload(&output("", &manifests));
        assert_eq!(workload.contains("configurator-shared"), gets_one, "{keys}");
    }
}

#[test]
fn in_a_chart_only_the_workloads_that_run_the_program_change() {
    let job = "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: seed}\nspec: {template: {spec: \
               {restartPolicy: Never, containers: [{name: a, image: redis, command: [/seed]}]}}}\n";
    let rest = [
        running("web", "shop/web"),
        job.to_owned(),
        running("test, annotations: {helm.sh/hook: test}", "redis"),
        deployment(
            "cli",
            "{name: a, image: redis, command: [sh, -c, 'while true; do redis-cli ping; done']}",
        ),
        deployment(
            "watch",
            "{name: a, image: redis, args: [redis-server, a.conf, --sentinel]}",
        ),
    ]
    .concat();
    let cache = deployment(
        "cache",
        "{name: a, image: redis, command: [sh, -c, 'sleep 1; exec redis-server']}",
    );
    let chart = cache + &running("db", "postgres") + &rest;

    assert!(output("", &chart).ends_with(&rest));
    assert_eq!(
        said("--recipe redis", &chart),
        "injected deployment/cache: the recipe redis, for the container a\n\
         left deployment/test: a Helm hook\n\
         left deployment/watch: a Sentinel, not a server\n\
         left deployment/db, deployment/web: no image of redis\n\
         left job/seed, deployment/cli: only a client of redis"
    );
    for flags in ["", "--recipe redis --recipe postgresql"] {
        let said = said(flags, &chart);
        assert_has(&said, "deployment/cache: the recipe redis, for");
        assert_has(&said, "deployment/db: the recipe postgresql, for");
    }
    assert_has(
        &said("--workload seed", &chart),
        "injected job/seed: the recipe redis",
    );
}

#[test]
fn an_image_of_another_name_takes_the_recipe_that_is_asked_for() {
    let chart = running("cache", "shop/cache") + &running("metrics", "redis_exporter");
    assert_eq!(
        said("--recipe redis", &chart),
        "injected deployment/cache: the recipe redis, for the container main\nleft deployment/metrics: no image of redis"
    );
    assert_has(
        &said("", &chart),
        "error: in.yaml:2: deployment/cache: no recipe is known for the image shop/cache",
    );
    assert_has(
        &said("--recipe redis", &running("web", "nginx")),
        "the recipe may not fit it: no image of redis",
    );
}

#[test]
fn among_several_unknown_images_the_server_is_not_guessed() {
    let app = running("web", "shop/web") + &running("db", "shop/db");
    assert_has(
        &said("--recipe mysql", &app),
        "error: in.yaml:2: deployment/web: no workload has an image that is known as mysql",
    );
    assert_eq!(
        said("--recipe mysql --workload db", &app),
        "injected deployment/db: the recipe mysql, for the container main"
    );

    let replicated = running("primary", "shop/db") + &running("replica", "shop/db");
    for (flags, manifests) in [
        ("--recipe mysql", &replicated),
        ("--recipe envoy", &app),
        ("--recipe zap", &app),
    ] {
        assert_eq!(run(flags, manifests).unwrap().workloads, 2, "{flags}");
    }
}

#[test]
fn a_flag_that_cannot_work_is_refused_with_one_that_can() {
    for (flags, words) in [
        ("--recipe valkey", "did you mean `redis`?"),
        ("--recipe mariadb", "did you mean `mysql`?"),
        ("--limits memory=64m", "such as memory=64Mi"),
        ("--limits memory=64", "such as memory=64Mi"),
    ] {
        assert_has(&said(flags, &running("a", "redis")), words);
    }
}

#[test]
fn a_client_with_the_usual_image_is_not_taken_for_the_server() {
    let containers =
        "{name: db, image: shop/cache}, {name: backup, image: redis, command: [redis-cli]}";
    assert_has(
        &said("--recipe redis", &deployment("a", containers)),
        "for the container db",
    );
}

#[test]
fn new_flags_are_checked_against_those_that_are_kept() {
    let once = output("--limits memory=40Mi", &running("a", "redis"));
    assert_has(&said("--requests memory=50Mi", &once), "raise --limits too");
}

#[test]
fn a_second_run_keeps_what_it_is_not_told() {
    let original = deployment("a", "{name: first, image: own}, {name: second, image: own}");
    let flags =
        "--recipe redis --with port=6380 --with tls=true -c second --port 9800 --image own:1";
    let once = output(flags, &original);
    assert_eq!(
        config_in(&once)["redis.yaml"],
        "recipe: redis\nwith:\n  port: \"6380\"\n  tls: \"true\"\n"
    );
    for flags in ["", "--recipe redis", flags] {
        assert_eq!(output(flags, &once), once, "{flags}");
    }
    assert_eq!(
        output("--with tls= --with port=1 --port 9801", &once),
        output(
            "--recipe redis --with port=1 -c second --port 9801 --image own:1",
            &original
        )
    );
    assert_eq!(
        config_in(&output("--recipe zap", &once)),
        json!({"zap.yaml": "recipe: zap\n"})
    );
    assert_eq!(objects(&removed(&once)), objects(&original));
}

#[test]
fn an_offer_stays_until_another_replaces_it() {
    let original = running("a", "redis");
    let once = output("--offer 'all, *sync' --offer save,all", &original);
    assert_eq!(
        config_in(&once)["redis.yaml"],
        "recipe: redis\noffer: [\"all\",\"*sync\",\"save\"]\n"
    );
    for flags in ["", "--recipe redis"] {
        assert_eq!(output(flags, &once), once, "{flags}");
    }
    assert_eq!(output("--offer=", &once), output("", &original));

    // As it comes from the cluster, without its ConfigMap.
    let stored = include_str!("../../../../../../tests/fixtures/inject/offer.injected.yaml");
    let config = |flags| config_in(&output(flags, stored))["redis.yaml"].take();
    assert_eq!(config("--offer hz"), "recipe: redis\noffer: [\"hz\"]\n");
    assert_has(
        config("--with port=1").as_str().unwrap(),
        "offer: [\"all\"]",
    );
}

#[test]
fn an_offer_is_for_the_recipes_that_can_ask_their_program() {
    let both = running("a", "redis") + &running("b", "nginx");
    let notes = said("--offer all", &both);
    assert_has(&notes, "the recipe redis (offering all), for");
    assert_has(&notes, "the recipe nginx, for");

    assert_has(
        &said("--offer all", &running("b", "nginx")),
        "is for the recipes mysql, ",
    );
    assert_has(
        &said("--offer 'a\"]'", &both),
        "--offer takes `all`, or names",
    );
    let edited = output("", &running("a", "redis"))
        .replace("recipe: redis\n", "recipe: redis\n    service: cache\n");
    assert_has(&said("--offer all", &edited), "put `offer:` into it");
}

#[test]
fn a_config_that_was_edited_is_never_written_over_unasked() {
    let once = output("", &running("a", "redis"));
    let edited = once.replace(
        "recipe: redis\n",
        "recipe: redis\n    service: cache\n  notes: mine\n",
    );
    let again = output("", &edited);
    assert_eq!(config_in(&again), config_in(&edited));
    assert_has(&said("--with port=1", &edited), "this config is your own");

    // As it comes from the cluster, where its ConfigMap may have been edited.
    let from_cluster = output("", &only_workload(&once));
    assert!(!from_cluster.contains("kind: ConfigMap"), "{from_cluster}");
    assert_eq!(only_workload(&from_cluster), only_workload(&once));
    assert_has(
        &said("", &only_workload(&again)),
        "kubectl get deployment/a configmap/a-configurator -o yaml | configurator inject |",
    );
}

#[test]
fn what_an_earlier_release_injected_keeps_its_config() {
    let injected = include_str!("../../../../../../tests/fixtures/96b0652/injected.yaml");
    assert_eq!(config_in(&output("", injected)), config_in(injected));
}

#[test]
fn flags_that_an_earlier_release_did_not_record_are_asked_for_once() {
    let injected = include_str!("../../../../../../tests/fixtures/96b0652/injected.yaml");
    assert_has(&said("", injected), "flags were not recorded");
    assert!(!said("", &output("", injected)).contains("not recorded"));
}

#[test]
fn a_bad_setting_is_named_and_a_password_is_never_shown() {
    let app = deployment(
        "a",
        "{name: db, image: redis, env: [{name: SECRET, value: x}]}",
    );
    let table = [
        ("--with hunter2", "--with as KEY=VALUE"),
        ("--with password=hunter2", "--with takes no password"),
        ("--with REDIS_PASS=hunter2", "--with takes no password"),
        ("--with password_env=hunter2", "`db` has no such variable"),
        (
            "--recipe redis --with password_env=hunter2!",
            "--with: `password_env` must be",
        ),
        (
            "--with password_file=hunter2",
            "--with: `password_file` must be",
        ),
        (
            "--with prot=1",
            "--with: \"prot\" is not a setting of redis",
        ),
        ("--with 'port=1\nservice: x'", "--with: `port` must be"),
        ("--with port=1 --with port=2", "twice"),
        (
            "--recipe redis --recipe zap --with port=1",
            "both redis and zap",
        ),
        (
            "--with password_env=SECRET",
            "the recipe redis (with password_env)",
        ),
    ];
    for (flags, words) in table {
        let said = said(flags, &app);
        assert_has(&said, words);
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
fn with_env_from_a_password_in_capitals_does_not_pass_for_a_variable() {
    let app = deployment(
        "a",
        "{name: db, image: redis, envFrom: [{secretRef: {name: db}}]}",
    );
    for password in ["HUNTER", "X7K9_QZ2M", "PASSWORD123"] {
        let said = said(&format!("--with password_env={password}"), &app);
        assert_has(&said, "`db` has no such variable");
        assert!(!said.contains(password), "{said}");
    }
    for name in ["DB_PASSWORD", "REDISCLI_AUTH", "MYSQL_PWD"] {
        assert_has(&output(&format!("--with password_env={name}"), &app), name);
    }
}

#[test]
fn pgbouncer_is_edited_where_its_command_line_says() {
    let app = deployment(
        "a",
        "{name: a, image: pgbouncer, command: [pgbouncer, /conf/pool.ini]}",
    );
    assert_has(
        &config_in(&output("--copy-from-image", &app))["pgbouncer.yaml"].to_string(),
        "/conf/pool.ini",
    );
}

fn custom(api_version: &str, kind: &str, spec: Value) -> String {
    let object =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": spec});
    format!("---\n{object}\n")
}

fn template() -> Value {
    json!({"spec": {"containers": [{"name": "db", "image": "redis"}]}})
}

#[test]
fn other_kinds_with_a_whole_pod_template_are_injected() {
    let spec = json!({"template": template()});
    let table = [
        ("argoproj.io/v1alpha1", "Rollout", &spec, "rollout/a"),
        ("apps.kruise.io/v1alpha1", "CloneSet", &spec, "cloneset/a"),
        ("apps.kruise.io/v1beta1", "StatefulSet", &spec, "asts/a"),
        ("apps.openshift.io/v1", "DeploymentConfig", &spec, "dc/a"),
        (
            "keda.sh/v1alpha1",
            "ScaledJob",
            &json!({"jobTargetRef": spec}),
            "scaledjob/a",
        ),
    ];
    for (api_version, kind, spec, name) in table {
        let original = custom(api_version, kind, spec.clone());
        let once = output("", &original);
        assert_has(&only_workload(&once), "--wait-for-config");
        assert_eq!(output(&format!("--workload {name}"), &original), once);
        assert_eq!(objects(&removed(&once)), objects(&original));
    }
}

#[test]
fn what_cannot_be_injected_is_named_with_what_to_do() {
    let label = "give its pods the label rtcfg.dvext.io/inject=recipe.redis";
    let owned_by = |api_version: &str, kind: &str| {
        let owner =
            json!({"apiVersion": api_version, "kind": kind, "name": "b", "controller": true});
        running(&format!("a, ownerReferences: [{owner}]"), "redis")
    };
    let by_reference = json!({"workloadRef": {"kind": "Deployment", "name": "b"}});
    let triggered =
        json!({"template": template(), "triggers": [{"imageChangeParams": {"automatic": true}}]});
    let table = [
        (
            custom(
                "extensions/v1beta1",
                "Deployment",
                json!({"template": template()}),
            ),
            "correct its apiVersion",
        ),
        (
            custom(
                "serving.knative.dev/v1",
                "Service",
                json!({"template": template()}),
            ),
            label,
        ),
        (
            custom(
                "example.com/v1",
                "Fleet",
                json!({"nodes": [{"template": template()}]}),
            ),
            label,
        ),
        (custom("example.com/v1", "RedisFailover", json!({})), label),
        (
            custom("apps.openshift.io/v1", "DeploymentConfig", triggered),
            label,
        ),
        (
            custom("argoproj.io/v1alpha1", "Rollout", by_reference),
            "kubectl get deployment/b -o yaml |",
        ),
        (
            custom("postgresql.cnpg.io/v1", "Cluster", json!({})),
            "set spec.postgresql.parameters",
        ),
        (owned_by("example.com/v1", "Cache"), label),
        (
            owned_by("monitoring.coreos.com/v1", "Prometheus"),
            "create a PrometheusRule",
        ),
        (
            owned_by("apps/v1", "Deployment"),
            "configurator doctor deployment/a",
        ),
    ];
    for (object, advice) in table {
        let chart = running("cache", "redis") + &object;
        assert_eq!(objects(&output("", &chart)).last(), objects(&object).last());
        assert_has(&said("", &chart), advice);
        for refused in [said("", &object), said("--workload a", &chart)] {
            assert_has(&refused, "error: ");
            assert_has(&refused, advice);
        }
    }
    let unrelated =
        custom("example.com/v1", "Certificate", json!({"names": ["a"]})) + "---\n- no object\n";
    assert_eq!(said("", &unrelated), "");
}

#[test]
fn a_rollout_needs_no_word_if_its_deployment_is_injected() {
    let spec = json!({"workloadRef": {"kind": "Deployment", "name": "b"}});
    let both = custom("argoproj.io/v1alpha1", "Rollout", spec) + &running("b", "redis");
    assert_eq!(
        said("", &both),
        "injected deployment/b: the recipe redis, for the container main"
    );
}

#[test]
fn an_ingress_controller_is_refused_and_its_jobs_do_not_take_its_place() {
    let controller = "{name: a, image: host/ingress-nginx/controller:v1, args: [--configmap=$(POD_NAMESPACE)/own]}";
    let chart = running("certgen", "host/ingress-nginx/certgen") + &deployment("a", controller);
    for flags in ["", "--recipe nginx", "--workload a"] {
        let said = said(flags, &chart);
        assert_has(
            &said,
            "error: in.yaml:7: deployment/a: an ingress controller writes the config of its nginx",
        );
        assert_has(&said, "kubectl edit configmap own");
    }
    assert_has(
        &said("", &(chart + &running("web", "nginx"))),
        "left deployment/a: an ingress controller",
    );
}
