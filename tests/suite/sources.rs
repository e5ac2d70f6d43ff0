//! Objects and local paths as inputs, and edits of the config itself.

use std::{fs, os::unix::fs::symlink};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::support::{
    APP, Namespace, Relay, TestPod, config_map, eventually, eventually_eq, finish, free_port,
    generic,
};

const BOARDS: &str = "
service: app
sources: {boards: {kind: ConfigMap, selector: board=1}}
files: [{path: out, from: boards}]
check: '! cat out/* | grep bad'
reload: ./act reload
";

/// Every file under `out`, with what it holds.
fn out(pod: &TestPod) -> String {
    finish(
        pod.command("sh")
            .args(["-c", "cd out && grep -R '' * | sort | paste -sd ' '"]),
        "",
    )
    .stdout
    .trim()
    .to_owned()
}

#[test]
fn binary_data_arrives_byte_for_byte_and_a_folder_loses_only_our_files() {
    let bytes: Vec<u8> = (0..=255).collect();
    let encoded = BASE64_STANDARD.encode(&bytes);
    let mut pod = TestPod::new(
        "service: app
sources: {map: {kind: ConfigMap, name: map}, secret: {kind: Secret, name: secret, optional: true}}
files:
- {path: out, from: map}
- {path: private, from: secret, mode: '0600'}
- {path: word, template: '{{ sources.secret.data.word if sources.secret else \"none\" }}'}",
    );
    pod.write("out/foreign", "stays");
    pod.launch(&mut pod.sidecar_command("run"));
    pod.expect_service(
        "Waiting",
        "waiting for the source map: there is no ConfigMap map",
    );
    eventually_eq(
        || pod.page("/readyz"),
        (503, "waiting for: the source map, for out\n".to_owned()),
    );
    pod.expect_file("word", "none");

    let mut map = config_map("map", json!({"text": "größe\r\n"}));
    map["binaryData"] = json!({"binary": encoded});
    pod.apply(map);
    pod.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "secret"}, "data": {"binary": encoded}, "stringData": {"word": "open"}}));
    pod.expect_file("word", "open");
    pod.expect_file("out/text", "größe\r\n");
    for name in ["out/binary", "private/binary"] {
        eventually_eq(|| fs::read(pod.path(name)).ok(), Some(bytes.clone()));
    }
    eventually("readiness", || pod.page("/readyz").0 == 200);

    pod.apply(config_map("map", json!({"other": "1"})));
    pod.namespace.delete("secret", "secret");
    eventually_eq(|| out(&pod), "foreign:stays other:1");
    eventually("the optional source's files to go", || {
        !pod.path("private/word").is_symlink()
    });
    eventually("one version to be left", || {
        fs::read_dir(pod.path("out")).unwrap().count() == 4
    });
    pod.namespace.delete("configmap", "map");
    pod.expect_service("Waiting", "there is no ConfigMap map");
    assert_eq!(out(&pod), "foreign:stays other:1");
}

#[test]
fn an_object_that_goes_stops_matching_or_moves_takes_its_files_also_while_down() {
    for down in [false, true] {
        let name = "name: '{{ object.metadata.annotations.folder }}/{{ key }}'";
        let mut pod =
            TestPod::new(&BOARDS.replace("from: boards", &format!("from: boards, {name}")));
        for name in ["goes", "stops", "moves", "stays"] {
            let mut map = config_map(name, json!({"f": name}));
            map["metadata"]["annotations"] = json!({"folder": name});
            pod.namespace.create("configmaps", map);
        }
        pod.start_sidecar();
        eventually_eq(
            || out(&pod),
            "goes/f:goes moves/f:moves stays/f:stays stops/f:stops",
        );
        pod.expect_ran(["reload"]);
        down.then(|| pod.kill_sidecar());
        pod.namespace.delete("configmap", "goes");
        pod.namespace
            .patch("configmaps/stops", json!({"metadata": {"labels": null}}));
        pod.namespace.patch(
            "configmaps/moves",
            json!({"metadata": {"annotations": {"folder": "moved/deep"}}}),
        );
        down.then(|| pod.start_sidecar());
        eventually_eq(|| out(&pod), "moved/deep/f:moves stays/f:stays");
        eventually("the empty folders to go", || {
            fs::read_dir(pod.path("out")).unwrap().count() == 2
        });
    }
}

#[test]
fn a_bad_object_or_name_is_left_out_and_the_others_arrive() {
    let mut pod = TestPod::new(&BOARDS.replace(
        "from: boards",
        "from: boards, name: '{{ object.metadata.annotations.name }}'",
    ));
    fs::create_dir_all(pod.path("out"))
        .and_then(|()| symlink("..", pod.path("out/link")))
        .unwrap();
    let objects = [
        ("a", "good", "1"),
        ("b", "../escaped", "1"),
        ("c", "/escaped", "1"),
        ("d", "failing", "bad"),
        ("e", "good", "2"),
        ("f", "link/escaped", "1"),
        ("g", "fine", "1"),
    ];
    for (name, file, content) in objects {
        let mut map = config_map(name, json!({"key": content}));
        map["metadata"]["annotations"] = json!({"name": file});
        pod.namespace.create("configmaps", map);
    }
    pod.start_sidecar();
    for words in [
        "\"../escaped\" is not a path within the folder",
        "\"/escaped\" is not",
        "/d: check of app exited 1",
        "its name clashes with a file of",
        "one of its subfolders is a symlink",
    ] {
        pod.expect_service("Failed", words);
    }
    pod.expect_file("out/good", "1");
    pod.expect_file("out/fine", "1");
    assert!(!pod.has("escaped"));
}

#[test]
fn a_certificate_that_fails_the_check_leaves_the_old_pair_and_shows_nowhere() {
    let mut pod = TestPod::new(
        "service: app
parameters: {note: {type: string, default: x, set: 'echo {{ sources.tls.data.password }}; exit 1'}}
sources: {tls: {kind: Secret, name: tls}}
files: [{path: tls, from: tls}]
check: cat tls/*; nginx -t -e stderr -p $PWD -c nginx.conf
reload: ./act reload",
    );
    pod.configure_nginx(&format!("access_log off; server {{ listen 127.0.0.1:{} ssl; ssl_certificate tls/tls.crt; ssl_certificate_key tls/tls.key; }}", free_port()));
    ["old", "new"]
        .into_iter()
        .for_each(|name| pod.certificate(name));
    let rotate = |pod: &TestPod, crt: &str, key: &str| {
        let data =
            json!({"tls.crt": pod.read(crt), "tls.key": pod.read(key), "password": "hunter2"});
        pod.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": data}));
    };
    rotate(&pod, "old.crt", "old.key");
    pod.launch(pod.sidecar_command("run").arg("-v=3"));
    pod.expect_ran(["reload"]);

    rotate(&pod, "new.crt", "old.key");
    pod.expect_service("Failed", "check of app exited 1: details withheld");
    pod.apply(generic("g").set("note", "y"));
    pod.expect_state("g", "Failed");
    pod.set_metadata(json!({"annotations": {"rtcfg.dvext.io/mode": "paused"}}));
    pod.expect_service("Paused", "");
    assert_eq!(
        [pod.read("tls/tls.crt"), pod.read("tls/tls.key")],
        [pod.read("old.crt"), pod.read("old.key")]
    );
    eventually("the Event", || !pod.namespace.events("g").is_empty());
    let told = format!(
        "{}{}{}",
        pod.sidecar().log(),
        pod.report(),
        pod.namespace.get("events")
    );
    for part in [
        "hunter2",
        &BASE64_STANDARD.encode("hunter2"),
        &pod.lines("old.key")[1],
        &pod.lines("new.crt")[1],
    ] {
        assert!(!told.contains(part), "{part} in {told}");
    }

    pod.set_metadata(json!({"annotations": null}));
    pod.launch(pod.sidecar_command("run").arg("-v=4"));
    pod.sidecar().expect_log("key values mismatch");
    pod.delete("g");
    rotate(&pod, "new.crt", "new.key");
    pod.expect_file("tls/tls.key", &pod.read("new.key"));
}

#[test]
fn a_crd_that_comes_late_goes_and_comes_again_is_followed() {
    let mut pod = TestPod::new("");
    let group = format!("{}.example.com", pod.namespace.name);
    let config = "service: app
sources: {all: {apiVersion: GROUP/v1, kind: Widget, selector: ''}}
files: [{path: sizes, template: '{% for it in sources.all %}{{ it.spec.size }};{% endfor %}'}]";
    pod.write("config.yaml", config.replace("GROUP", &group));
    pod.launch(&mut pod.sidecar_command("run"));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgets"},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]}});
    for size in [1, 2] {
        pod.expect_service(
            if size == 1 { "Waiting" } else { "Ready" },
            "the cluster has no kind Widget",
        );
        pod.apply(&crd);
        let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": "w"}, "spec": {"size": size}});
        eventually("the kind to be served", || {
            pod.namespace
                .cluster
                .call("POST", &format!("/apis/{group}/v1/widgets"), &widget)
                .is_ok()
        });
        pod.expect_file("sizes", &format!("{size};"));
        pod.namespace.delete("crd", &format!("widgets.{group}"));
    }
}

#[test]
fn a_forbidden_or_misspelt_kind_is_named_and_the_others_work() {
    let more = "sources: {secret: {kind: Secret, name: s}, typo: {kind: Configmap, name: c}, ";
    let mut pod = TestPod::new(&BOARDS.replace("sources: {", more));
    let resources = ["pods", "generics", "configreports", "configmaps"];
    pod.kubeconfig = pod.namespace.account(
        "sidecar",
        json!([{"apiGroups": ["", "rtcfg.dvext.io"], "resources": resources, "verbs": ["*"]}]),
    );
    pod.start_sidecar();
    pod.expect_service(
        "Waiting",
        r#"grant the rule {apiGroups: [""], resources: [secrets], verbs: [list, watch]}"#,
    );
    pod.expect_service("Waiting", "did you mean `ConfigMap`?");
    pod.apply(config_map("a", json!({"a": "1"})));
    pod.expect_file("out/a", "1");
    pod.expect_metric(r#"configurator_watch_up{kind="Secret"} 0"#);
    pod.expect_metric(r#"configurator_watch_up{kind="ConfigMap"} 1"#);
}

#[test]
fn several_namespaces_make_one_sorted_list_and_a_change_that_alters_nothing_runs_nothing() {
    let (mut pod, other) = (TestPod::new(""), Namespace::new());
    let (own, label) = (
        pod.namespace.name.clone(),
        format!("of={}", pod.namespace.name),
    );
    let names = |source| {
        format!(
            "{{path: {source}, template: '{{% for it in sources.{source} %}}{{{{ it.data.v }}}}{{% endfor %}}'}}"
        )
    };
    let sources = format!(
        "listed: {{kind: ConfigMap, selector: {label}, namespaces: [{}, {own}]}}, all: {{kind: ConfigMap, selector: {label}, namespaces: all}}",
        other.name
    );
    pod.write(
        "config.yaml",
        format!(
            "service: app\nsources: {{{sources}}}\nfiles: [{}, {}]\nreload: ./act reload",
            names("listed"),
            names("all")
        ),
    );
    let mut namespaces = [&pod.namespace, &other];
    namespaces.sort_by_key(|it| &it.name);
    for (namespace, name, value) in [(1, "a", "3"), (0, "b", "2"), (0, "a", "1")] {
        namespaces[namespace].create(
            "configmaps",
            json!({"metadata": {"name": name, "labels": {"of": own}}, "data": {"v": value}}),
        );
    }
    pod.start_sidecar();
    ["listed", "all"]
        .into_iter()
        .for_each(|file| pod.expect_file(file, "123"));
    pod.catch_up();
    pod.take_ran();
    other.patch("configmaps/a", json!({"data": {"unused": "x"}}));
    pod.expect_ran([]);
    pod.kill_sidecar();
    pod.start_sidecar();
    pod.expect_ran([]);
}

/// Updates `volume` as the kubelet does.
fn swap_volume(pod: &TestPod, volume: &str, version: u8, file: &str, content: &str) {
    pod.write(&format!("{volume}/..v{version}/{file}"), content);
    let path = |name: &str| pod.path(volume).join(name);
    symlink(format!("..v{version}"), path("..data_tmp"))
        .and_then(|()| fs::rename(path("..data_tmp"), path("..data")))
        .unwrap();
    let _ = symlink(format!("..data/{file}"), path(file));
    let _ = fs::remove_dir_all(path(&format!("..v{}", version - 1)));
}

#[test]
fn mounted_volumes_are_followed_as_sources_and_as_the_config() {
    let mut pod = TestPod::new("service: unused");
    let config = "service: app\nsources: {folder: {path: volume}, file: {path: plain/file, optional: true}}\nreload: ./act reload $(cat volume/f plain/file)";
    swap_volume(&pod, "config", 1, "app.yaml", config);
    swap_volume(&pod, "volume", 1, "f", "one ");
    pod.launch(pod.sidecar_command("run").arg("--config=config"));
    pod.expect_ran([]);
    for (version, content) in [(2, "two"), (3, "three")] {
        swap_volume(&pod, "volume", version, "f", &format!("{content} "));
        pod.await_ran([&format!("reload {content}")]);
    }
    swap_volume(
        &pod,
        "config",
        2,
        "app.yaml",
        &format!(
            "{}\nfiles: [{{path: copy, from: folder}}]",
            config.replace("act reload", "act new")
        ),
    );
    pod.await_ran(["new three"]);
    assert_eq!(pod.read("copy/f"), "three ");
    pod.write("plain/file", "made");
    pod.await_ran(["new three made"]);
}

#[test]
fn a_broken_edit_keeps_the_old_config_and_a_good_one_undoes_what_it_drops() {
    let pod = TestPod::start(APP);
    pod.apply(generic("g").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
    for (broken, words) in [
        ("", "the file is empty"),
        (
            "service: app\nrelaod: x",
            "config.yaml:2: unknown key `relaod`",
        ),
    ] {
        pod.write("config.yaml", broken);
        pod.expect_service("Failed", words);
    }
    pod.apply(generic("level").set("level", "info"));
    pod.expect_ran(["set info", "reload"]);

    pod.write(
        "config.yaml",
        APP.replace("trace: {enable: ./act enable, disable: ./act disable}", ""),
    );
    pod.expect_ran(["disable", "reload"]);
    assert!(
        pod.expect_state("g", "Rejected")
            .contains("unknown parameter \"trace\"")
    );
    pod.write("config.yaml", "service: other");
    pod.await_ran(["set warn", "reload"]);
    pod.write("config.yaml", APP);
    pod.await_ran(["set info", "enable", "reload"]);
}

#[test]
fn watches_are_shared_and_only_those_of_an_edited_source_start_or_stop() {
    let config = |more: &str| {
        format!(
            "{BOARDS}---\nservice: other\nsources: {{same: {{kind: ConfigMap, selector: board=1}}, {more}}}"
        )
    };
    let mut pod = TestPod::new(&config(""));
    let relay = Relay::start(&pod.namespace.cluster);
    pod.kubeconfig = relay.kubeconfig().into();
    pod.start_sidecar();
    pod.write("config.yaml", config("secret: {kind: Secret, selector: a}"));
    pod.expect_metric(r#"configurator_watch_up{kind="Secret"} 1"#);
    pod.write("config.yaml", config(""));
    eventually("the watch to stop", || {
        !pod.page("/metrics").1.contains("Secret")
    });
    eventually_eq(
        || ["configmaps", "secrets", "generics"].map(|kind| relay.count(&[kind, "limit="])),
        [1, 1, 1],
    );
}
