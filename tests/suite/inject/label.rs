//! The label `rtcfg.dvext.io/inject`. These tests need Kubernetes 1.34 or later.

use configurator_config::RECIPES;
use serde_json::{Value, json};

use super::{inject, objects, pod, restricted_namespace, restricted_spec};
use crate::support::{Folder, Namespace, eventually};

pub const LABEL: &str = "rtcfg.dvext.io/inject";
const CONFIG: &str = "rtcfg.dvext.io/config";

/// A namespace for which the chart's policies are in force.
pub struct Injecting(pub Namespace);

impl Injecting {
    pub fn new() -> Self {
        Self::within(restricted_namespace())
    }

    pub fn within(namespace: Namespace) -> Self {
        let group = namespace
            .cluster
            .get("/apis/admissionregistration.k8s.io/v1");
        let is_stable = group.to_string().contains("mutatingadmissionpolicies");
        let manifests = include_str!("../../support/injection.yaml");
        let own_name = format!("ame: {}-inject", namespace.name);
        let labels = json!({"kubernetes.io/metadata.name": namespace.name});

        let mut items = objects(&manifests.replace("ame: configurator-inject", &own_name));
        for item in &mut items {
            if is_stable {
                item["apiVersion"] = json!("admissionregistration.k8s.io/v1");
            }
            if item["spec"]["policyName"].is_string() {
                item["spec"]["matchResources"] =
                    json!({"namespaceSelector": {"matchLabels": labels}});
            } else {
                // A fault of a policy is then told, and not passed over.
                item["spec"]["failurePolicy"] = json!("Fail");
            }
        }
        namespace.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));

        let injecting = Self(namespace);
        let good = labelled(restricted_spec(), &[]);
        let bad = labelled(restricted_spec(), &[("port", "0")]);
        eventually("both policies to be in force", || {
            let is_injected = |pod: Value| pod["spec"]["initContainers"].is_array();
            let is_by_policy = |error: kube::Error| error.to_string().contains("from 1 to 65535");
            injecting.admit(&good).is_ok_and(is_injected)
                && injecting.admit(&bad).is_err_and(is_by_policy)
        });
        injecting
    }

    /// The pod as it would be stored.
    pub fn admit(&self, pod: &Value) -> Result<Value, kube::Error> {
        let path = self.0.path("pods?dryRun=All");
        self.0.cluster.call("POST", &path, pod)
    }

    /// The labelled pod gets what `inject` gives it with these flags, but for where a recipe's config is kept.
    #[track_caller]
    pub fn assert_same(&self, pod: &Value, flags: &str) -> Value {
        let admitted = self.admit(pod).unwrap();

        // It has the label too, which must then add nothing.
        let flags: Vec<&str> = flags.split(' ').collect();
        let filtered = inject(&flags, &pod.to_string()).ok();
        let by_filter = self.admit(objects(&filtered).last().unwrap()).unwrap();

        let mut by_label = admitted.clone();
        let annotations = by_label["metadata"]["annotations"].as_object_mut().unwrap();
        if annotations.remove(CONFIG).is_some() {
            let volumes = by_label["spec"]["volumes"].as_array_mut().unwrap();
            let is_config = |volume: &Value| volume["name"] == "configurator-config";
            let index = volumes.iter().position(is_config).unwrap();
            volumes[index] = by_filter["spec"]["volumes"][index].clone();
        }
        assert_eq!(by_label["spec"], by_filter["spec"], "{flags:?}");
        let mut annotations = by_label["metadata"]["annotations"]
            .as_object()
            .unwrap()
            .iter();
        assert!(
            annotations.all(|(key, value)| by_filter["metadata"]["annotations"][key] == *value),
            "{flags:?}: {} and {}",
            by_label["metadata"],
            by_filter["metadata"]
        );
        admitted
    }
}

fn labelled(spec: Value, annotations: &[(&str, &str)]) -> Value {
    let mut pod = pod(spec);
    pod["metadata"]["labels"] = json!({LABEL: "web-configurator"});
    for (name, value) in annotations {
        pod["metadata"]["annotations"][format!("{LABEL}-{name}")] = json!(value);
    }
    pod
}

pub fn with_recipe(name: &str, spec: Value, annotations: &[(&str, &str)]) -> Value {
    let mut pod = labelled(spec, annotations);
    pod["metadata"]["labels"][LABEL] = json!(format!("recipe.{name}"));
    pod
}

/// The paths that the app finds a copy or a single file at.
fn copied_paths(pod: &Value, app: usize) -> Vec<&str> {
    let mounts = pod["spec"]["containers"][app]["volumeMounts"].as_array();
    let mounts = mounts.into_iter().flatten();
    let copies = mounts.filter(|mount| mount["name"] == "configurator-copies");
    copies
        .map(|mount| mount["mountPath"].as_str().unwrap())
        .collect()
}

/// A pod with all that the sidecar copies, skips or comes after. Its app is its second container.
fn crowded_spec() -> Value {
    let mut spec = restricted_spec();
    let mut app = spec["containers"][0].clone();
    let other = |name: &str| json!({"name": name, "image": "other", "securityContext": app["securityContext"]});
    let (proxy, fill) = (other("proxy"), other("fill"));
    app["imagePullPolicy"] = json!("Always");
    app["envFrom"] = json!([{"secretRef": {"name": "passwords"}}]);
    app["env"] = json!([
        {"name": "POD_NAME", "value": "own"},
        {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}},
    ]);
    app["resources"] = json!({"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "150m", "memory": "256Mi"}});
    app["volumeMounts"] = json!([
        {"name": "token", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"},
        {"name": "files", "mountPath": "/etc/app/a.conf", "subPath": "a.conf", "readOnly": true},
        {"name": "scratch", "mountPath": "/etc/pgbouncer/", "readOnly": true, "recursiveReadOnly": "IfPossible"},
    ]);
    spec["containers"] = json!([proxy, app]);
    spec["initContainers"] = json!([fill]);
    spec["shareProcessNamespace"] = json!(false);
    spec["volumes"] = json!([
        {"name": "token", "secret": {"secretName": "token"}},
        {"name": "files", "configMap": {"name": "files"}},
        {"name": "scratch", "emptyDir": {}},
    ]);
    spec
}

#[test]
fn a_recipe_in_the_label_gives_the_pod_that_inject_gives() {
    let namespace = Injecting::within(Namespace::new());
    let bare =
        json!({"serviceAccountName": "web", "containers": [{"name": "app", "image": "app:1"}]});
    for recipe in RECIPES.iter().filter(|recipe| recipe.name != "s6") {
        for spec in [bare.clone(), crowded_spec()] {
            let pod = with_recipe(recipe.name, spec, &[("container", "app")]);
            let mut flags = format!("--recipe {} --container app", recipe.name);
            if recipe.name == "pgbouncer" {
                flags += " --copy-from-image";
            }
            namespace.assert_same(&pod, &flags);
        }
    }

    // A JVM is found among other containers, and gets a /tmp if it cannot write to its own.
    let signs = [
        json!({"name": "app", "image": "eclipse-temurin:21"}),
        json!({"name": "app", "image": "app:1", "args": ["java", "-jar", "a.jar"]}),
        json!({"name": "app", "image": "app:1", "env": [{"name": "JAVA_OPTS", "value": "-ea"}]}),
    ];
    for mut app in signs {
        app["securityContext"] = json!({"readOnlyRootFilesystem": true});
        let mut spec = bare.clone();
        spec["containers"] = json!([{"name": "proxy", "image": "proxy:1"}, app]);
        let admitted = namespace.assert_same(&with_recipe("jvm", spec, &[]), "--recipe jvm");
        let mounts = &admitted["spec"]["containers"][1]["volumeMounts"];
        assert_eq!(mounts[0]["mountPath"], "/tmp");
    }

    // The config is the annotation, and a setting moves the folder that is shared.
    let folder = Folder::new();
    let pod = with_recipe("logback", bare.clone(), &[("with", "folder=/run/logs")]);
    let admitted = namespace.admit(&pod).unwrap();
    let config = admitted["metadata"]["annotations"][CONFIG]
        .as_str()
        .unwrap();
    folder.write("config.yaml", config);
    namespace.assert_same(
        &pod,
        &format!("--config {}", folder.path("config.yaml").display()),
    );
    assert_eq!(
        admitted["spec"]["containers"][0]["volumeMounts"][0]["mountPath"],
        "/run/logs"
    );
    let pod = with_recipe(
        "prometheus",
        bare,
        &[("with", "port=9091\nselector=a=1,b in (x, y)\n")],
    );
    assert_eq!(
        namespace.admit(&pod).unwrap()["metadata"]["annotations"][CONFIG],
        "recipe: prometheus\nwith:\n  port: \"9091\"\n  selector: \"a=1,b in (x, y)\"\n"
    );

    let offering = [
        ("container", "app"),
        ("offer", "all, *_sync"),
        ("with", "tls=true"),
    ];
    let pod = with_recipe("redis", crowded_spec(), &offering);
    let flags = "--recipe redis --container app --offer all,*_sync --with tls=true";
    assert_eq!(
        namespace.assert_same(&pod, flags)["metadata"]["annotations"][CONFIG],
        "recipe: redis\noffer: [\"all\",\"*_sync\"]\nwith:\n  tls: \"true\"\n"
    );

    // PgBouncer's file is the one that its command line names.
    let mut spec = crowded_spec();
    spec["containers"][1]["args"] = json!(["pgbouncer", "/etc/pgbouncer/pool.ini"]);
    let pod = with_recipe("pgbouncer", spec, &[("container", "app")]);
    let admitted = namespace.assert_same(&pod, "--recipe pgbouncer --container app");
    assert!(
        admitted["metadata"]["annotations"][CONFIG]
            .to_string()
            .contains("pool.ini")
    );

    // The app is known by its image.
    let containers = json!([
        {"name": "metrics", "image": "oliver006/redis_exporter:v1"},
        {"name": "sentinel", "image": "redis:8"},
        {"name": "helper", "image": "redis:8"},
        {"name": "server", "image": "docker.io/library/redis:8.2", "ports": [{"containerPort": 6379}]},
    ]);
    let spec = json!({"serviceAccountName": "web", "containers": containers});
    namespace.assert_same(
        &with_recipe("redis", spec, &[]),
        "--recipe redis --container server",
    );

    // Only the config's mounts are copied.
    let mount = |name: &str, path: &str| json!({"name": name, "mountPath": path});
    let app = json!({
        "name": "app",
        "image": "haproxy:3",
        "command": ["/opt/start/run.sh", "-f", "/etc/lb/main.cfg", "--password=$(cat /etc/login/password)", "/etc/sites-old"],
        "volumeMounts": [
            mount("plain", "/opt/start"),
            mount("hidden", "/etc/lb"),
            mount("hidden", "/etc/login"),
            mount("plain", "/etc/sites"),
            mount("tls", "/etc/ssl/haproxy"),
        ],
    });
    let volumes = json!([
        {"name": "plain", "configMap": {"name": "a"}},
        {"name": "hidden", "secret": {"secretName": "b"}},
        {"name": "tls", "secret": {"secretName": "c"}},
    ]);
    let spec = json!({"serviceAccountName": "web", "containers": [app], "volumes": volumes});
    let config = "{service: app, editable: 'haproxy$', reload: 'true'}";
    folder.write("config.yaml", config);
    let flag = format!("--config={}", folder.path("config.yaml").display());
    let injected = objects(&inject(&[&flag], &super::pod(spec.clone()).to_string()).ok());
    let injected = injected.last().unwrap();
    assert_eq!(copied_paths(injected, 0), ["/etc/lb"]);
    let volumes = injected["spec"]["volumes"].as_array().unwrap();
    assert!(
        volumes
            .contains(&json!({"name": "configurator-journal", "emptyDir": {"medium": "Memory"}}))
    );
    namespace.assert_same(&with_recipe("haproxy", spec, &[]), "--recipe haproxy");
}

#[test]
fn the_sidecar_gets_the_password_on_the_command_line_of_redis() {
    let injecting = Injecting::new();
    let in_script = |word: &str| {
        json!([
            "sh",
            "-c",
            format!("exec redis-server --requirepass {word} --hz 9")
        ])
    };
    let table = [
        (
            json!(["--requirepass", "$(LOGIN)", "--hz", "9"]),
            "REQUIREPASS=$(LOGIN)",
        ),
        (
            json!(["--requirepass", "a \"$b\" é"]),
            "REQUIREPASS=a \"$b\" é",
        ),
        (json!(["--requirepass $(LOGIN)"]), "REQUIREPASS=$(LOGIN)"),
        (in_script("$LOGIN"), "REQUIREPASS=$(LOGIN)"),
        (in_script("\"${LOGIN}\""), "REQUIREPASS=$(LOGIN)"),
        (in_script("'a b'"), "REQUIREPASS=a b"),
        (in_script("\"$(cat /a/b)\""), "REQUIREPASS_FILE=/a/b"),
        (in_script("$(< /a/b)"), "REQUIREPASS_FILE=/a/b"),
        (in_script("$SET_BY_THE_SCRIPT"), "LOGIN=own"),
        (in_script("$(fetch it)"), "LOGIN=own"),
        (json!(["--requirepass", "", "--hz", "9"]), "LOGIN=own"),
        (json!(["--requirepass"]), "LOGIN=own"),
    ];
    for (arguments, expected) in table {
        let mut spec = restricted_spec();
        spec["containers"][0]["args"] = arguments.clone();
        spec["containers"][0]["env"] = json!([{"name": "LOGIN", "value": "own"}]);

        let pod = injecting.assert_same(&with_recipe("redis", spec, &[]), "--recipe redis");

        let last = |list: &Value| list.as_array().unwrap().last().unwrap().clone();
        let variable = last(&last(&pod["spec"]["initContainers"])["env"]);
        let (name, value) = expected.split_once('=').unwrap();
        assert_eq!(
            variable,
            json!({"name": name, "value": value}),
            "{arguments}"
        );
    }
}

#[test]
fn annotations_give_the_pod_that_a_config_and_flags_give() {
    let namespace = Injecting::new();
    let folder = Folder::new();
    let assert_same = |spec: Value, config: Value, flags: &str, annotations: &[(&str, &str)]| {
        folder.write("config.yaml", config.to_string());
        let flags = format!("--config {} {flags}", folder.path("config.yaml").display());
        namespace.assert_same(&labelled(spec, annotations), flags.trim_end());
    };
    let writing = |paths: &[&str]| {
        let files = paths
            .iter()
            .map(|path| json!({"path": path, "template": "a"}));
        json!({"service": "app", "process": {"name": "app"}, "reload": "true", "files": Vec::from_iter(files)})
    };

    assert_same(
        restricted_spec(),
        writing(&["/run/configurator/a"]),
        "",
        &[],
    );
    assert_same(
        crowded_spec(),
        writing(&["/etc/site/a", "/run/configurator/a"]),
        "--copy-from-image --run-from configurator --container app",
        &[
            ("folders", "/etc/site,/run/configurator"),
            ("run-from", "configurator"),
            ("container", "app"),
        ],
    );
    namespace.assert_same(
        &labelled(restricted_spec(), &[("in-memory", "true")]),
        "--config examples/nginx-tls/config.yaml",
    );
    assert_same(
        restricted_spec(),
        json!({"recipe": "logback"}),
        "--image own:2 --port 9000 --requests cpu=1,memory=1Gi --limits cpu=1",
        &[
            ("run-from", "configurator"),
            ("share-processes", "false"),
            ("image", "own:2"),
            ("port", "9000"),
            ("requests", "cpu=1, memory=1Gi"),
            ("limits", "cpu=1"),
        ],
    );

    let edit = |path: &str| json!({"edit": {"path": path, "format": "kv", "key": "a"}});
    let assert_same_edits = |config: Value, folders: &str, edits: &str| {
        let mut spec = crowded_spec();
        let mounts = &mut spec["containers"][1]["volumeMounts"];
        let secret = json!({"name": "token", "mountPath": "/etc/app"});
        mounts.as_array_mut().unwrap().push(secret);
        assert_same(
            spec,
            config,
            "--container app",
            &[
                ("container", "app"),
                ("run-from", "configurator"),
                ("share-processes", "false"),
                ("folders", folders),
                ("edits", edits),
            ],
        );
    };
    let by_sub_path = json!({"a": edit("/etc/app/a.conf")});
    assert_same_edits(
        json!({"service": "app", "parameters": by_sub_path}),
        "",
        "/etc/app/a.conf",
    );
    let three = json!({"a": edit("/etc/app/sub/b.conf"), "b": edit("/etc/app/a.conf"), "c": edit("/etc/pgbouncer/c.conf")});
    assert_same_edits(
        json!({"service": "app", "parameters": three, "files": [{"path": "/etc/pgbouncer/d", "template": "d"}]}),
        "/etc/pgbouncer",
        "/etc/app/sub/b.conf, /etc/app/a.conf, /etc/pgbouncer/c.conf",
    );

    // A pod that has a copy of its image's files keeps that image.
    let seeded = labelled(restricted_spec(), &[("folders", "/etc/site")]);
    namespace.0.create("pods", seeded);
    eventually("another image to be refused", || {
        let set_image = ["set", "image", "pod/web", "app=app:2", "--dry-run=server"];
        let finished = namespace.0.kubectl(&set_image, "");
        finished.stderr.contains("replace the pod")
    });
}

#[test]
fn a_mistake_is_refused_and_a_pod_that_cannot_take_the_sidecar_runs_without() {
    let namespace = Injecting::within(Namespace::new());
    let annotated = |name, value| labelled(crowded_spec(), &[("container", "app"), (name, value)]);
    let with = |text| with_recipe("logback", restricted_spec(), &[("with", text)]);
    let mut unnamed = labelled(restricted_spec(), &[]);
    unnamed["metadata"]["labels"][LABEL] = json!("true");
    let misspelt = with_recipe("reddis", restricted_spec(), &[]);
    let mistakes = [
        (unnamed, "must be the name of the ConfigMap"),
        (misspelt.clone(), "prometheus, redis, spring-boot"),
        // CEL lists the keys of a map in any order.
        (with("fodler=/a"), "the recipe lacks; it has "),
        (with("fodler=/a"), " folder"),
        (with("folder"), "must be written as port="),
        (with("folder=a"), "must start with /"),
        (annotated("with", "port=1"), "needs a label such as"),
        (annotated("offer", "all"), "is for the recipes mysql, "),
        (
            with_recipe("redis", restricted_spec(), &[("offer", "a\"]")]),
            "must be all, or names",
        ),
        (annotated("run-from", "own"), "must be app or configurator"),
        (annotated("share-processes", "no"), "must be true or false"),
        (annotated("port", "http"), "from 1 to 65535"),
        (annotated("limits", "memory=64MB"), "must be written as"),
        (annotated("limits", "memory=64m"), "such as memory=64Mi"),
        (annotated("folders", "run"), "must be absolute"),
    ];
    for (pod, reason) in mistakes {
        let refusal = namespace.admit(&pod).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
    let selector = json!({"matchLabels": misspelt["metadata"]["labels"]});
    let template =
        json!({"metadata": {"labels": selector["matchLabels"]}, "spec": restricted_spec()});
    let stateful_set =
        json!({"metadata": {"name": "web"}, "spec": {"selector": selector, "template": template}});
    let path = format!(
        "/apis/apps/v1/namespaces/{}/statefulsets?dryRun=All",
        namespace.0.name
    );
    eventually("the workload to be refused", || {
        let answer = namespace.0.cluster.call("POST", &path, &stateful_set);
        answer.is_err_and(|error| error.to_string().contains("not a recipe"))
    });

    let with_key = |key: &str, value: Value| {
        let mut spec =
            json!({"serviceAccountName": "web", "containers": [{"name": "app", "image": "app"}]});
        spec[key] = value;
        with_recipe("redis", spec, &[])
    };
    let with_app = |mut app: Value| {
        app["name"] = json!("app");
        with_key("containers", json!([app]))
    };
    let not_linux = json!({"key": "kubernetes.io/os", "operator": "NotIn", "values": ["linux"]});
    let required = json!({"nodeSelectorTerms": [{"matchExpressions": [not_linux]}]});
    let affinity =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    let pre_stop =
        json!({"preStop": {"exec": {"command": ["sh", "-c", "kill -s QUIT 1; sleep 5"]}}});
    let twins = json!([{"name": "a", "image": "redis"}, {"name": "b", "image": "redis"}]);
    let obstacles = [
        (with_key("os", json!({"name": "windows"})), "on Windows"),
        (
            with_key("nodeSelector", json!({"kubernetes.io/os": "windows"})),
            "on Windows",
        ),
        (with_key("affinity", affinity), "on Windows"),
        (with_key("hostPID", json!(true)), "with hostPID"),
        (with_key("containers", twins), "a, b"),
        (
            with_key(
                "initContainers",
                json!([{"name": "configurator", "image": "a"}]),
            ),
            "is taken",
        ),
        (
            with_app(json!({"image": "lscr.io/linuxserver/mariadb"})),
            "must be PID 1",
        ),
        (
            with_app(json!({"image": "app", "command": ["/sbin/init"]})),
            "must be PID 1",
        ),
        (
            with_app(json!({"image": "app", "lifecycle": pre_stop})),
            "signal to PID 1",
        ),
    ];
    let assert_runs_without = |pod: &Value, reason: &str| {
        let admitted = namespace.admit(pod).unwrap();
        let said = &admitted["metadata"]["annotations"]["rtcfg.dvext.io/not-injected"];
        assert!(said.to_string().contains(reason), "{reason}: {said}");
        assert_eq!(
            admitted["spec"]["volumes"],
            namespace.admit(&super::pod(pod["spec"].clone())).unwrap()["spec"]["volumes"]
        );
    };
    for (pod, reason) in &obstacles {
        assert_runs_without(pod, reason);
        inject(&["--recipe", "redis"], &pod.to_string()).failed();
    }
    assert_runs_without(&annotated("container", "ap"), "no container ap");
    assert_runs_without(
        &annotated("folders", "/etc/app/a.conf"),
        "cannot be written",
    );
    eventually("whoever creates such a pod to be warned", || {
        let create = ["create", "--dry-run=server", "--filename=-"];
        let finished = namespace.0.kubectl(&create, &obstacles[0].0.to_string());
        finished
            .stderr
            .contains("runs without the sidecar: it runs on Windows")
    });

    // A port that is not free is no obstacle: the sidecar does without one.
    let busy = with_app(json!({"image": "app", "ports": [{"containerPort": 9797}]}));
    for pod in [busy, with_key("hostNetwork", json!(true))] {
        let admitted = namespace.assert_same(&pod, "--recipe redis");
        assert_eq!(
            admitted["spec"]["initContainers"][1]["name"],
            "configurator"
        );
        assert_eq!(admitted["spec"]["initContainers"][1]["ports"], Value::Null);
    }

    let mut turned_off = labelled(restricted_spec(), &[]);
    turned_off["metadata"]["labels"][LABEL] = json!("false");
    assert_eq!(
        namespace.admit(&turned_off).unwrap()["spec"]["initContainers"],
        Value::Null
    );
}
