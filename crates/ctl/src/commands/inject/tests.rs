use std::path::{Path, PathBuf};

use anyhow::Result;
use configurator_config::RECIPES;
use serde_json::{Value, json};

use super::{
    ConfigFiles, Options, Output, Request, Selection, config_files::recipe_config, parse,
    request::recipes_in, sidecar::RunFrom,
};

mod choice;

const REDIS: &str = "recipe: redis";
const SIGNAL: &str = "{service: app, process: {name: app}, files: [{path: /run/configurator/a, template: a}], reload: {signal: HUP}}";

/// One run of `inject`.
struct Run {
    config: String,
    options: Options,
    selection: Selection,
}

fn with_config(config: &str) -> Run {
    let options = Options {
        image: "configurator:1".to_owned(),
        run_from: None,
        service_account: None,
        port: None,
        copy_from_image: false,
        requests: "".parse().unwrap(),
        limits: "".parse().unwrap(),
    };
    Run {
        config: config.to_owned(),
        options,
        selection: Selection::default(),
    }
}

fn with_file_at(path: &str) -> Run {
    with_config(&format!(
        "{{service: app, files: [{{path: {path}, template: a}}]}}"
    ))
}

impl Run {
    fn on(&self, manifests: &str) -> Result<Output> {
        let files = vec![(PathBuf::from("app.yaml"), self.config.clone())];
        let request = Request {
            services: Vec::new(),
            selection: self.selection.clone(),
            recipes: Vec::new(),
            recipes_in_files: recipes_in(&files),
            files,
            settings: Default::default(),
            offer: Default::default(),
            options: self.options.clone(),
            given: Default::default(),
        };
        super::inject(parse(manifests, Path::new("in.yaml")).unwrap(), &request)
    }

    fn text(&self, manifests: &str) -> String {
        self.on(manifests).unwrap().manifests
    }

    /// The spec of the pod, which is the last document.
    fn spec(&self, spec: Value) -> Value {
        objects(&self.text(&pod(spec))).pop().unwrap()["spec"].take()
    }

    fn refusal(&self, spec: Value) -> String {
        self.on(&pod(spec)).unwrap_err().to_string()
    }

    fn warnings(&self, spec: Value) -> String {
        let warnings = self.on(&pod(spec)).unwrap().warnings;
        warnings.iter().map(|it| format!("{it}\n")).collect()
    }

    fn only(mut self, workload: &str) -> Self {
        self.selection.workloads = vec![workload.to_owned()];
        self
    }
}

fn removed(manifests: &str) -> String {
    let documents = parse(manifests, Path::new("in.yaml")).unwrap();
    let output = super::remove(documents, &Selection::default());
    output.unwrap().manifests
}

fn objects(manifests: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(manifests).unwrap()
}

/// The pod `web`, whose spec has one container unless `spec` gives others.
fn pod(mut spec: Value) -> String {
    if spec.get("containers").is_none() {
        spec["containers"] = json!([{"name": "app", "image": "app:1"}]);
    }
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": spec})
        .to_string()
}

/// A spec whose app mounts the volume `own` read-only.
fn mounting(path: &str, mut volume: Value) -> Value {
    volume["name"] = json!("own");
    let mount = json!({"name": "own", "mountPath": path, "readOnly": true});
    json!({"containers": [{"name": "app", "image": "app:1", "volumeMounts": [mount]}], "volumes": [volume]})
}

fn workload(kind: &str, name: &str) -> String {
    format!(
        "---\napiVersion: apps/v1\nkind: {kind}\nmetadata: {{name: {name}}}\n\
         spec: {{template: {{spec: {{containers: [{{name: app, image: app}}]}}}}}}\n"
    )
}

fn each(list: &Value, key: &str) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items
        .map(|item| item[key].as_str().unwrap().to_owned())
        .collect()
}

fn sidecar(spec: &Value) -> &Value {
    spec["initContainers"].as_array().unwrap().last().unwrap()
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "{words:?} is not in:\n{text}");
}

#[test]
fn the_config_decides_the_image_and_the_pid_namespace() {
    let no_user = json!({});
    let user = json!({"securityContext": {"runAsUser": 101}});
    let table = [
        (REDIS, &user, "app:1", true),
        (SIGNAL, &no_user, "app:1", true),
        (SIGNAL, &user, "configurator:1", true),
        ("recipe: envoy", &no_user, "app:1", true),
        ("recipe: zap", &no_user, "configurator:1", false),
        ("recipe: prometheus", &user, "app:1", true),
    ];
    for (config, spec, image, shares) in table {
        let spec = with_config(config).spec(spec.clone());
        assert_eq!(sidecar(&spec)["image"], image, "{config}");
        assert_eq!(spec["shareProcessNamespace"] == true, shares, "{config}");
    }
}

#[test]
fn folders_are_new_volumes_unless_the_app_can_share_its_own() {
    let app_mounts = |spec: &Value| each(&spec["containers"][0]["volumeMounts"], "mountPath");
    let nginx = with_config("recipe: nginx").spec(json!({}));
    assert_eq!(app_mounts(&nginx), ["/run/configurator"]);

    let below_config_map = with_file_at("/etc/app/live/a")
        .spec(mounting("/etc/app", json!({"configMap": {"name": "a"}})));
    assert_eq!(app_mounts(&below_config_map), ["/etc/app", "/etc/app/live"]);

    let on_empty_dir =
        with_file_at("/etc/app/live/a").spec(mounting("/etc/app/", json!({"emptyDir": {}})));
    assert_eq!(app_mounts(&on_empty_dir), ["/etc/app/"]);
    assert_eq!(
        on_empty_dir["containers"][0]["volumeMounts"][0]["readOnly"],
        true
    );
    let mounts = sidecar(&on_empty_dir)["volumeMounts"].as_array().unwrap();
    assert_eq!(
        mounts.last().unwrap(),
        &json!({"name": "own", "mountPath": "/etc/app/"})
    );
}

#[test]
fn the_app_gets_a_copy_of_its_images_files_only_on_request() {
    let seeded = |run: &Run, spec: Value| {
        let spec = run.spec(spec);
        let mut containers = spec["initContainers"].as_array().unwrap().iter();
        let seeder = containers.find(|container| container["name"] == "configurator-seed")?;
        assert_eq!(seeder["image"], "app:1");
        Some(json!(seeder["args"].as_array().unwrap()[2..]))
    };
    let copying = |mut run: Run| {
        run.options.copy_from_image = true;
        run
    };
    let edit =
        "{service: app, parameters: {p: {edit: {path: /etc/app/a.ini, format: ini, key: a.b}}}}";
    let filling = |folder: &str| {
        with_config(&format!(
            "{{service: app, sources: {{a: {{kind: ConfigMap, name: a}}}}, files: [{{path: {folder}, from: a}}]}}"
        ))
    };

    let own_file = with_file_at("/etc/app/a");
    assert_eq!(seeded(&own_file, json!({})), None);
    assert_eq!(
        own_file.spec(json!({}))["containers"][0]["volumeMounts"],
        json!([{"name": "configurator-copies", "mountPath": "/etc/app/a", "subPath": "file-0"}])
    );
    assert_has(&with_config(edit).refusal(json!({})), "--copy-from-image");
    assert_has(&filling("/etc/app").refusal(json!({})), "--copy-from-image");
    assert_has(
        &filling("/rules").warnings(json!({})),
        "image has in /rules",
    );

    for run in [own_file, with_config(edit), filling("/etc/app")] {
        assert_eq!(seeded(&copying(run), json!({})), Some(json!(["/etc/app"])));
    }
    let config_map = mounting("/etc/app", json!({"configMap": {"name": "a"}}));
    assert_eq!(
        seeded(&copying(with_file_at("/etc/app/live/a")), config_map),
        None
    );
    assert_eq!(
        seeded(&copying(with_config("recipe: logback")), json!({})),
        None
    );
}

#[test]
fn the_autoscaler_may_evict_the_pod_and_remove_gives_back_what_it_said() {
    let key = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes";
    let mut original: Value =
        serde_json::from_str(&pod(json!({"shareProcessNamespace": false}))).unwrap();
    original["metadata"]["annotations"] = json!({key: "cache"});
    for config in [REDIS, "recipe: zap"] {
        let run = with_config(config);
        let once = run.text(&original.to_string());
        let names = objects(&once).pop().unwrap()["metadata"]["annotations"][key].take();
        assert_has(names.as_str().unwrap(), "cache,configurator-journal");
        assert_eq!(run.text(&once), once);
        assert_eq!(objects(&removed(&once)), [original.clone()]);
    }
}

#[test]
fn what_cannot_work_is_refused_with_the_workload_and_the_reason() {
    let app_with = |key: &str, value: Value| json!({"containers": [{"name": "app", "image": "app", key: value}]});
    let redis = with_config(REDIS);
    let mut own_image = with_config(SIGNAL);
    own_image.options.run_from = Some(RunFrom::Configurator);
    let mut with_port = with_config(REDIS);
    with_port.options.port = Some(9797);
    let mut misspelt = with_config(REDIS);
    misspelt.selection.container = Some("apq".to_owned());
    let config_map = json!({"configMap": {"name": "a"}});

    let table = [
        (&redis, json!({"hostPID": true}), "remove hostPID"),
        (&redis, json!({"os": {"name": "windows"}}), "only on Linux"),
        (&redis, json!({"containers": []}), "no containers"),
        (&redis, json!({"containers": [{"name": "app"}]}), "no image"),
        (
            &redis,
            json!({"volumes": "none"}),
            "`volumes` must be a list",
        ),
        (
            &redis,
            json!({"initContainers": [{"name": "configurator"}]}),
            "name `configurator` is taken",
        ),
        (
            &redis,
            json!({"volumes": [{"name": "configurator-config"}]}),
            "name `configurator-config` is taken",
        ),
        (
            &with_port,
            app_with("ports", json!([{"containerPort": 9797}])),
            "--port",
        ),
        (
            &redis,
            mounting("/etc/configurator/", json!({})),
            "mounts /etc/configurator",
        ),
        (&own_image, json!({}), "give the pod a runAsUser"),
        (&misspelt, json!({}), "did you mean `app`?"),
        (
            &with_config("recipe: s6"),
            json!({}),
            "within the app's container",
        ),
        (
            &with_file_at("/etc/app/a"),
            mounting("/etc/app", config_map),
            "read-only volume `own`",
        ),
        (
            &with_config(
                "{service: app, parameters: {p: {edit: {path: /etc/a.ini, format: ini, key: a.b}}}}",
            ),
            json!({}),
            "hide all of /etc",
        ),
        (&with_file_at("out/app.conf"), json!({}), "make it absolute"),
    ];
    for (run, spec, reason) in table {
        let refusal = run.refusal(spec);
        assert_has(&refusal, "in.yaml: pod/web: ");
        assert_has(&refusal, reason);
    }
}

#[test]
fn no_volume_is_added_among_the_apps_data_for_a_journal() {
    let within_data = "recipe: postgresql\nwith: {journal: /var/lib/postgresql/data/journal}";
    for config in ["recipe: postgresql", within_data] {
        let spec = with_config(config).spec(json!({}));
        assert!(spec["containers"][0]["volumeMounts"].is_null(), "{spec}");
    }
}

#[test]
fn a_removal_warns_of_an_include_that_needs_the_sidecar() {
    let injected = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "annotations": {"rtcfg.dvext.io/injected": "sidecar"}},
    });
    let warnings = |file: &str| {
        let data = json!({"nginx.conf": format!("http {{ include /run/configurator/{file}; }}")});
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data});
        let documents = parse(&format!("{injected}{config_map}"), Path::new("in.json")).unwrap();
        super::remove(documents, &Selection::default())
            .unwrap()
            .warnings
    };

    assert_has(&warnings("http.conf")[0].to_string(), "nginx cannot start");
    assert!(warnings("http*.conf").is_empty());
}

#[test]
fn what_may_surprise_is_a_warning() {
    let claim = json!({"persistentVolumeClaim": {"claimName": "data"}});
    let guaranteed = json!({"name": "app", "image": "app", "resources": {"limits": {"cpu": 1, "memory": "1Gi"}}});
    let small = json!({"name": "app", "image": "app", "resources": {"limits": {"cpu": "100m"}}});
    let mut burstable = with_config(REDIS);
    burstable.options.requests = "memory=16Mi".parse().unwrap();
    burstable.options.limits = "memory=64Mi".parse().unwrap();
    let two = json!([{"name": "app", "image": "app"}, {"name": "proxy", "image": "proxy"}]);
    let (redis, postgresql) = (with_config(REDIS), with_config("recipe: postgresql"));
    let nginx = with_config(&recipe_config("nginx"));
    let without_get = with_config(
        "{service: app, journal: /journal, parameters: {a: {type: string, set: set-a, unset: unset-a, reapply: never}}}",
    );
    let config_map = json!({"configMap": {"name": "a"}});

    let table = [
        (&redis, json!({"containers": two}), "--container"),
        (
            &burstable,
            json!({"containers": [guaranteed]}),
            "Guaranteed",
        ),
        (&redis, json!({"containers": [small]}), "lower utilization"),
        (
            &with_config("recipe: prometheus"),
            json!({"automountServiceAccountToken": false}),
            "can now take the sidecar's and read the config's sources",
        ),
        (
            &without_get,
            mounting("/data", claim.clone()),
            "write `journal: /data/configurator`",
        ),
        (
            &nginx,
            mounting("/etc/nginx", claim.clone()),
            "/etc/nginx is on a volume that outlives the pod",
        ),
        (
            &with_file_at("/run/configurator/a"),
            json!({}),
            "/run/configurator/a, which the manifests never mention",
        ),
        (
            &with_config("recipe: prometheus"),
            json!({}),
            "the service account `web-configurator`",
        ),
    ];
    for (run, spec, words) in table {
        assert_has(&run.warnings(spec), words);
    }
    assert_eq!(redis.warnings(json!({})), "");
    let without_token = json!({"automountServiceAccountToken": false});
    assert_eq!(redis.warnings(without_token), "");
    assert_eq!(nginx.warnings(json!({})), "");
    let own_site = mounting("/etc/nginx/conf.d/default.conf", config_map);
    assert_eq!(nginx.warnings(own_site), "");
    assert_eq!(without_get.warnings(json!({})), "");
    assert_eq!(
        without_get.warnings(mounting("/journal", claim.clone())),
        ""
    );
    assert_eq!(postgresql.warnings(json!({})), "");
    assert_eq!(
        postgresql.warnings(mounting("/var/lib/postgresql/data", claim)),
        ""
    );
}

#[test]
fn a_second_run_changes_nothing_and_remove_gives_the_original() {
    let mut spec = mounting("/etc/pgbouncer", json!({"emptyDir": {}}));
    spec["initContainers"] = json!([{"name": "fill", "image": "app"}]);
    let mut sharing = spec.clone();
    sharing["shareProcessNamespace"] = json!(true);

    for recipe in RECIPES.iter().filter(|recipe| recipe.name != "s6") {
        let run = with_config(&recipe_config(recipe.name));
        for original in [pod(spec.clone()), pod(sharing.clone())] {
            let once = run.text(&original);
            assert_eq!(run.text(&once), once, "{}", recipe.name);
            assert_eq!(
                objects(&removed(&once)),
                objects(&original),
                "{}",
                recipe.name
            );
        }
    }
}

/// A spec whose app, init container and second container all have this mount of the volume `own`.
fn all_mounting(mut mount: Value, volume: Value) -> Value {
    mount["name"] = json!("own");
    let mut spec = mounting("/unused", volume);
    let container = |name: &str| json!({"name": name, "image": "app:1", "volumeMounts": [mount, {"name": "data", "mountPath": "/data"}]});
    spec["containers"] = json!([container("app"), container("other")]);
    spec["initContainers"] = json!([container("first")]);
    spec
}

#[test]
fn an_edit_on_a_read_only_mount_gets_a_copy_that_remove_takes_out() {
    let folder = json!({"mountPath": "/etc/pgbouncer/"});
    let locked = json!({"mountPath": "/etc", "readOnly": true, "recursiveReadOnly": "Enabled"});
    let file = json!({"subPath": "a.ini", "mountPath": "/etc/pgbouncer/pgbouncer.ini"});
    let claim = json!({"persistentVolumeClaim": {"claimName": "a", "readOnly": true}});
    let table = [
        (&folder, json!({"configMap": {"name": "a"}}), false),
        (&folder, json!({"projected": {"sources": []}}), true),
        (&folder, claim, false),
        (&file, json!({"secret": {"secretName": "a"}}), true),
        (&locked, json!({"emptyDir": {}}), false),
    ];
    let run = with_config("recipe: pgbouncer");
    for (mount, volume, is_secret) in table {
        let original = all_mounting(mount.clone(), volume);
        let spec = run.spec(original.clone());

        let path = mount["mountPath"].as_str().unwrap();
        let app_mounts = &spec["containers"][0]["volumeMounts"];
        assert_eq!(
            app_mounts[0],
            json!({"name": "configurator-copies", "mountPath": path, "subPath": "0", "readOnly": true})
        );
        assert_eq!(app_mounts[2]["mountPath"], "/configurator-base/0");
        let flag = format!("--copy=/configurator-base/0={}", path.trim_end_matches('/'));
        assert_eq!(sidecar(&spec)["args"][5], flag);
        assert_eq!(spec["containers"][1], original["containers"][1]);
        assert_eq!(spec["initContainers"][0], original["initContainers"][0]);
        assert!(is_in_memory(&spec, "configurator-copies"));
        assert_eq!(is_in_memory(&spec, "configurator-journal"), is_secret);

        let original = pod(original);
        let once = run.text(&original);
        assert_eq!(run.text(&once), once);
        assert_eq!(objects(&removed(&once)), objects(&original));
        let other = with_config(REDIS);
        assert_eq!(objects(&other.text(&once)), objects(&other.text(&original)));
    }
}

fn is_in_memory(spec: &Value, name: &str) -> bool {
    let mut volumes = spec["volumes"].as_array().unwrap().iter();
    let volume = volumes.find(|volume| volume["name"] == name).unwrap();
    volume["emptyDir"]["medium"] == "Memory"
}

#[test]
fn an_edit_with_from_gets_a_shared_folder_and_sees_its_base() {
    let mut run = with_config(
        "{service: app, parameters: {p: {edit: {from: /etc/app/a.ini, path: /run/configurator/a.ini, format: ini, key: a.b}}}}",
    );
    let mut on_secret = mounting("/etc/app", json!({"secret": {"secretName": "a"}}));
    on_secret["securityContext"] = json!({"runAsUser": 101});
    let spec = run.spec(on_secret);
    let app_mounts = each(&spec["containers"][0]["volumeMounts"], "name");
    assert_eq!(app_mounts, ["own", "configurator-shared-0"]);
    assert!(is_in_memory(&spec, "configurator-shared-0"));
    assert_eq!(sidecar(&spec)["image"], "configurator:1");

    assert_has(&run.refusal(json!({})), "needs /etc/app/a.ini");
    run.options.copy_from_image = true;
    let in_image = run.spec(json!({"securityContext": {"runAsUser": 101}}));
    assert_eq!(sidecar(&in_image)["image"], "app:1");
}

#[test]
fn another_config_leaves_nothing_of_the_first() {
    let original = workload("Deployment", "web");
    let first = with_config("recipe: prometheus").text(&original);
    let second = with_config(REDIS);
    assert_eq!(
        objects(&second.text(&first)),
        objects(&second.text(&original))
    );
}

#[test]
fn what_the_first_version_injected_can_be_removed() {
    let injected = include_str!("../../../../../tests/fixtures/inject/v1.injected.yaml");
    let original = include_str!("../../../../../tests/fixtures/inject/v1.original.yaml");
    assert_eq!(objects(&removed(injected)), objects(original));
}

#[test]
fn what_release_0_1_0_injected_can_be_removed() {
    let injected = include_str!("../../../../../tests/fixtures/96b0652/injected.yaml");
    let original = include_str!("../../../../../tests/fixtures/96b0652/original.yaml");
    assert_eq!(objects(&removed(injected)), objects(original));
}

#[test]
fn only_selected_workloads_change() {
    let other = workload("StatefulSet", "db");
    let both = workload("Deployment", "web") + &other;
    for reference in ["web", "deploy/web", "Deployment/web", "deployments/web"] {
        let output = with_config(REDIS).only(reference).on(&both).unwrap();
        assert_eq!(output.workloads, 1);
        assert!(output.manifests.ends_with(&other));
    }
    let error = with_config(REDIS).only("deployment/wbe").on(&both);
    assert_has(
        &error.unwrap_err().to_string(),
        "did you mean `deployment/web`?",
    );
}

#[test]
fn workloads_of_one_name_share_a_config_or_are_refused() {
    let both = workload("Deployment", "web") + &workload("DaemonSet", "web");
    let shared = objects(&with_config(REDIS).text(&both));
    assert_eq!(
        each(&json!(shared), "kind"),
        ["ConfigMap", "RoleBinding", "Deployment", "DaemonSet"]
    );

    let first = with_config(REDIS).only("deploy/web").text(&both);
    let clash = with_config("recipe: zap").only("ds/web").on(&first);
    assert_has(
        &clash.unwrap_err().to_string(),
        "ConfigMap `web-configurator`",
    );
}

#[test]
fn rights_outside_the_namespace_need_its_name() {
    let mut run =
        with_config("{service: app, sources: {nodes: {kind: Node, selector: ''}}, reload: 'true'}");
    assert_has(&run.refusal(json!({})), "give --namespace");

    run.selection.namespace = Some("shop".to_owned());
    let injected = run.text(&pod(json!({})));
    let binding = &objects(&injected)[4];
    assert_eq!(binding["kind"], "ClusterRoleBinding");
    assert_eq!(binding["metadata"]["name"], "configurator:shop:web");
    assert_eq!(binding["subjects"][0]["namespace"], "shop");
    assert_eq!(run.text(&injected), injected);
    assert_eq!(objects(&removed(&injected)).len(), 1);
}

#[test]
fn config_files_get_keys_that_the_sidecar_reads() {
    let names = ["/dev/fd/63", "a/app.yml", "b/app.yaml", ".é"];
    let texts = names.iter().enumerate().map(|(index, name)| {
        let text = format!("recipe: zap\nservice: app-{index}\n");
        (PathBuf::from(name), text)
    });
    let config = ConfigFiles::new(texts.collect()).unwrap();
    let keys: Vec<&String> = config.files().keys().collect();
    assert_eq!(keys, ["63.yaml", "app-2.yaml", "app.yaml", "config.yaml"]);
}

#[test]
fn a_mount_for_the_app_does_not_reach_a_container_that_shares_its_anchor() {
    let manifest = "
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
  - {name: app, image: app, volumeMounts: &mounts [{name: data, mountPath: /data}]}
  - {name: other, image: other, volumeMounts: *mounts}
";
    let mut run = with_config(SIGNAL);
    run.selection.container = Some("app".to_owned());
    let pod = objects(&run.text(manifest)).pop().unwrap();
    let paths = |index: usize| {
        each(
            &pod["spec"]["containers"][index]["volumeMounts"],
            "mountPath",
        )
    };

    assert_eq!(paths(0), ["/data", "/run/configurator"]);
    assert_eq!(paths(1), ["/data"]);
}
