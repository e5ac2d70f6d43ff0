//! `configurator k8s-sidecar`, with the variables and the rights that Grafana's and Loki's charts give it.

mod downloads;
mod files;
mod server;
mod service_config;

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf, process::Command};

use serde_json::{Value, json};
use walkdir::WalkDir;

use self::server::Server;
use crate::support::{Folder, Namespace, Program, eventually, eventually_eq, finish, get};

const ANNOTATION: &str = "k8s-sidecar-target-directory";

/// A namespace, an account with the charts' rights, and a folder to run in.
struct Chart {
    namespace: Namespace,
    kubeconfig: PathBuf,
    folder: Folder,
}

impl Chart {
    fn install() -> Self {
        let namespace = Namespace::new();
        Self {
            kubeconfig: grant(&namespace, &["configmaps", "secrets"]),
            namespace,
            folder: Folder::new(),
        }
    }

    fn command(&self, variables: &[(&str, &str)]) -> Command {
        let mut command = self.folder.configurator();
        command
            .arg("k8s-sidecar")
            .env("KUBECONFIG", &self.kubeconfig)
            .env("FOLDER", self.folder.path("out"))
            .envs([
                ("LABEL", "board"),
                ("RESOURCE", "both"),
                ("NO_PROXY", "127.0.0.1"),
            ])
            .envs([("HEALTH_HOST", "127.0.0.1"), ("HEALTH_PORT", "0")])
            .envs(variables.iter().copied());
        command
    }

    fn start(&self, variables: &[(&str, &str)]) -> Program {
        Program::start(&mut self.command(variables))
    }

    /// Runs `METHOD=LIST`, which must succeed, and gives its log.
    #[track_caller]
    fn list(&self, variables: &[(&str, &str)]) -> String {
        let finished = finish(self.command(variables).env("METHOD", "LIST"), "");
        let log = finished.stderr.clone();
        finished.ok();
        log
    }

    fn config_map(&self, name: &str, annotations: Value, data: Value) {
        let metadata = json!({"name": name, "labels": {"board": "1"}, "annotations": annotations});
        self.namespace
            .create("configmaps", json!({"metadata": metadata, "data": data}));
    }

    fn secret(&self, name: &str, data: Value) {
        let metadata = json!({"name": name, "labels": {"board": "1"}});
        self.namespace
            .create("secrets", json!({"metadata": metadata, "stringData": data}));
    }

    fn edit(&self, config_map: &str, data: Value) {
        self.namespace
            .patch(&format!("configmaps/{config_map}"), json!({"data": data}));
    }

    /// All that is under `out` but folders, as `path=content`.
    fn files(&self) -> Vec<String> {
        let mut files = Vec::new();
        for entry in WalkDir::new(self.folder.path("out"))
            .sort_by_file_name()
            .into_iter()
            .flatten()
        {
            if !entry.file_type().is_dir() {
                let content = fs::read(entry.path()).unwrap_or_default();
                let content = String::from_utf8_lossy(&content);
                files.push(format!("{}={content}", entry.relative_path().display()));
            }
        }
        files
    }

    #[track_caller]
    fn expect_files<const N: usize>(&self, files: [&str; N]) {
        eventually_eq(|| self.files(), files);
    }
}

/// Gives the account's kubeconfig once the rights are in effect.
fn grant(namespace: &Namespace, resources: &[&str]) -> PathBuf {
    let rule =
        json!({"apiGroups": [""], "resources": resources, "verbs": ["get", "watch", "list"]});
    let kubeconfig = namespace.account("grafana", json!([rule]));
    let account = format!("--as=system:serviceaccount:{}:grafana", namespace.name);
    eventually("the role to be in effect", || {
        let answer = namespace.kubectl(&["auth", "can-i", "list", "secrets", &account], "");
        (answer.code == Some(0)) == resources.contains(&"secrets")
    });
    kubeconfig
}

fn health(sidecar: &Program) -> (u16, String) {
    get(sidecar.port_after("listening on 127.0.0.1:"), "/healthz").unwrap()
}

#[track_caller]
fn expect_ready(sidecar: &Program) {
    eventually_eq(|| health(sidecar), (200, "OK".to_owned()));
}

#[test]
fn it_follows_config_maps_and_secrets_and_tells_the_app() {
    let chart = Chart::install();
    let grafana = Server::start();
    grafana.answer("/reload", 200, "");
    chart.config_map("plain", json!({}), json!({"a": "1"}));
    chart.config_map(
        "relative",
        json!({ANNOTATION: "./team/"}),
        json!({"b": "1"}),
    );
    chart.config_map(
        "absolute",
        json!({ANNOTATION: chart.folder.path("out/ops")}),
        json!({"c": "1"}),
    );
    chart.secret("plain", json!({"d": "1"}));
    chart.folder.write("out/foreign", "stays");
    chart
        .folder
        .write("script", "cat out/a >> ran; [ ! -e fail ]");

    let mut sidecar = chart.start(&[
        ("METHOD", "WATCH"),
        ("LABEL_VALUE", "1"),
        ("SCRIPT", "script"),
        ("REQ_URL", &grafana.url("/reload")),
        ("REQ_METHOD", "POST"),
        ("REQ_USERNAME", "admin"),
        ("REQ_PASSWORD", "p@ss {{word}}"),
        ("REQ_SKIP_INIT", "true"),
        ("REQ_RETRY_TOTAL", "1"),
    ]);
    expect_ready(&sidecar);
    assert_eq!(
        chart.files(),
        ["a=1", "d=1", "foreign=stays", "ops/c=1", "team/b=1"]
    );
    assert_eq!(chart.folder.read("ran"), "1");

    // The first edit changes no file, and so runs nothing.
    chart.namespace.patch(
        "configmaps/plain",
        json!({"metadata": {"labels": {"other": "label"}}}),
    );
    chart.edit("plain", json!({"a": "2"}));
    sidecar.expect_log("/reload: 200 OK");
    assert_eq!(grafana.requests(), ["POST /reload admin:p@ss {{word}}"]);
    assert_eq!(chart.folder.read("ran"), "12");
    assert!(!sidecar.log().contains("WARN"));

    grafana.answer("/reload", 503, "");
    chart.folder.write("fail", "");
    chart.edit("plain", json!({"a": "3"}));
    sidecar.expect_log("the script script exited 1");
    sidecar.expect_log("/reload failed: the server answered 503");
    assert_eq!(grafana.requests().len(), 3);
    assert_eq!(chart.folder.read("out/a"), "3");

    chart.namespace.delete("secret", "plain");
    chart.namespace.patch(
        "configmaps/relative",
        json!({"metadata": {"labels": {"board": "2"}}}),
    );
    chart.namespace.patch(
        "configmaps/absolute",
        json!({"metadata": {"annotations": null}}),
    );
    chart.config_map(
        "outside",
        json!({ANNOTATION: "../elsewhere"}),
        json!({"e": "1"}),
    );
    sidecar.expect_log("is not a path within the folder");
    chart.expect_files(["a=3", "c=1", "foreign=stays"]);
    assert!(chart.folder.has("out/team") && !chart.folder.has("elsewhere"));

    assert!(sidecar.terminate().success());
    assert!(!sidecar.log().contains("p@ss"));
}

#[test]
fn list_syncs_once_and_exits() {
    let chart = Chart::install();
    let app = Server::start();
    app.answer("/reload", 401, "");
    let url = app.url("/reload");
    chart.list(&[("REQ_URL", &url)]);
    assert_eq!(app.requests(), [""; 0], "there were no files");

    chart.config_map("same", json!({}), json!({"key": "map"}));
    chart.secret("same", json!({"key": "secret"}));
    chart.folder.write("password", "from a file\r\n");
    let log = chart.list(&[
        ("UNIQUE_FILENAMES", "true"),
        ("DEFAULT_FILE_MODE", "440"),
        ("REQ_URL", &url),
        ("REQ_METHOD", "POST"),
        ("REQ_PAYLOAD", r#"{"a": 1}"#),
        ("REQ_USERNAME", "admin"),
        ("REQ_PASSWORD", "overridden"),
        ("REQ_PASSWORD_FILE", "password"),
        ("WATCH_CLIENT_TIMEOUT", "60"),
    ]);
    let prefix = format!("namespace_{}", chart.namespace.name);
    assert_eq!(
        chart.files(),
        [
            format!("{prefix}.configmap_same.key=map"),
            format!("{prefix}.secret_same.key=secret")
        ]
    );
    let file = chart.folder.path(&format!("out/{prefix}.secret_same.key"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o440);
    assert_eq!(
        app.requests(),
        [r#"POST /reload admin:from a file application/json {"a": 1}"#]
    );
    assert!(
        log.contains("WATCH_CLIENT_TIMEOUT is not supported"),
        "{log}"
    );

    fs::remove_dir_all(chart.folder.path("out")).unwrap();
    chart.list(&[
        ("LABEL", "unused"),
        ("RESOURCE", "secret"),
        ("RESOURCE_NAME", "same"),
    ]);
    assert_eq!(chart.files(), ["key=secret"]);
}

#[test]
fn it_collects_from_several_namespaces_or_all() {
    let chart = Chart::install();
    let other = Namespace::new();
    // Other tests have objects in the cluster too.
    let label = &chart.namespace.name;
    for (namespace, key) in [(&chart.namespace, "own"), (&other, "other")] {
        let metadata = json!({"name": "board", "labels": {label: ""}});
        namespace.create(
            "configmaps",
            json!({"metadata": metadata, "data": {key: "1"}}),
        );
    }
    let admin = chart.namespace.cluster.kubeconfig();
    for namespaces in ["ALL", &format!("{label},{}", other.name)] {
        chart.list(&[
            ("KUBECONFIG", admin.to_str().unwrap()),
            ("LABEL", label),
            ("NAMESPACE", namespaces),
        ]);
        assert_eq!(chart.files(), ["other=1", "own=1"]);
        fs::remove_dir_all(chart.folder.path("out")).unwrap();
    }
}

#[test]
fn without_a_right_list_fails_and_watch_is_not_ready_until_it_is_granted() {
    let chart = Chart::install();
    chart.config_map("map", json!({}), json!({"a": "1"}));
    chart.secret("secret", json!({"b": "1"}));
    grant(&chart.namespace, &["configmaps"]);

    let mut list = chart.command(&[("METHOD", "LIST"), ("REQ_RETRY_TOTAL", "0")]);
    let error = finish(&mut list, "").failed();
    assert!(
        error.contains("error: cannot watch Secrets") && error.contains("grant the rule"),
        "{error}"
    );

    let sidecar = chart.start(&[]);
    chart.expect_files(["a=1"]);
    assert_eq!(health(&sidecar), (503, "NOT READY".to_owned()));
    grant(&chart.namespace, &["configmaps", "secrets"]);
    expect_ready(&sidecar);
    assert_eq!(chart.files(), ["a=1", "b=1"]);

    let port = sidecar.port_after("listening on 127.0.0.1:").to_string();
    let second = chart.start(&[("HEALTH_PORT", &port), ("FOLDER", "second")]);
    second.expect_log("continuing without /healthz");
    chart.folder.expect_file("second/b", "1");
}

#[test]
fn skip_tls_verify_takes_a_server_of_another_authority() {
    let mut chart = Chart::install();
    chart.config_map("map", json!({}), json!({"a": "1"}));
    chart.folder.certificate("unrelated");
    let mut kubeconfig: Value = fs::read_to_string(&chart.kubeconfig)
        .unwrap()
        .parse()
        .unwrap();
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    *cluster = json!({"server": cluster["server"], "certificate-authority": "ca.crt"});
    chart.folder.write("kubeconfig", kubeconfig.to_string());
    chart.kubeconfig = chart.folder.path("kubeconfig");

    let mut verifying = chart.command(&[("METHOD", "LIST"), ("REQ_RETRY_TOTAL", "0")]);
    assert!(finish(&mut verifying, "").failed().contains("certificate"));
    chart.list(&[("SKIP_TLS_VERIFY", "true")]);
    assert_eq!(chart.files(), ["a=1"]);
}
