//! A kubeconfig that kubectl takes works for us. Each is tried with kubectl first, so that no case is made up.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::Kubeconfig;
use serde_json::{Value, json};

use crate::support::{
    APP, Finished, Folder, Namespace, Program, Relay, TestPod, eventually, finish, free_port,
    generic, wrapped,
};

/// The administrator's kubeconfig, to be edited, and the environment to use it in.
struct Access {
    namespace: Namespace,
    folder: Folder,
    cluster: Value,
    user: Value,
    environment: Vec<(&'static str, String)>,
}

impl Access {
    fn new() -> Self {
        let namespace = Namespace::new();
        let mut admin = json!(Kubeconfig::read_from(namespace.cluster.kubeconfig()).unwrap());
        let folder = Folder::new();
        let path = folder.path("kubeconfig").display().to_string();
        Self {
            namespace,
            folder,
            cluster: admin["clusters"][0]["cluster"].take(),
            user: admin["users"][0]["user"].take(),
            environment: vec![("KUBECONFIG", path)],
        }
    }

    fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let kubeconfig = json!({
            "clusters": [{"name": "it", "cluster": self.cluster}],
            "users": [{"name": "it", "user": self.user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": self.namespace.name}}],
            "current-context": "it",
        });
        self.folder.write("kubeconfig", kubeconfig.to_string());
        command.envs(self.environment.iter().cloned())
    }

    fn status(&self) -> Finished {
        finish(self.prepare(self.folder.configurator().arg("status")), "")
    }

    #[track_caller]
    fn expect_works(&self) {
        let mut kubectl = self.namespace.cluster.kubectl_command();
        finish(self.prepare(kubectl.args(["get", "generics"])), "").ok();
        self.status().ok();
    }

    #[track_caller]
    fn expect_error(&self, words: &str) {
        let error = self.status().failed();
        assert!(error.contains(words), "{error}");
    }

    /// Runs `command` as in a pod whose service account is the administrator, with this `KUBECONFIG`.
    fn in_pod(&self, command: &mut Command, kubeconfig: &str) -> Finished {
        let script = r#"mount -t tmpfs none /var/run
            mkdir -p /var/run/secrets/kubernetes.io
            cp -r serviceaccount /var/run/secrets/kubernetes.io
            exec "$@""#;
        let authority = fs::read(self.cluster["certificate-authority"].as_str().unwrap()).unwrap();
        let token = self.user["token"].as_str().unwrap();
        self.folder.write("serviceaccount/ca.crt", authority);
        self.folder.write("serviceaccount/token", token);
        self.folder
            .write("serviceaccount/namespace", &self.namespace.name);
        let server = self.cluster["server"].as_str().unwrap();
        let (_, port) = server.rsplit_once(':').unwrap();
        command
            .current_dir(self.folder.root())
            .env("HOME", self.folder.root())
            .env("KUBECONFIG", kubeconfig)
            .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
            .env("KUBERNETES_SERVICE_PORT", port);
        let words = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            script,
            "-",
        ];
        finish(&mut wrapped(&words, command), "")
    }

    /// Makes `NAME.key` with this openssl command, and `NAME.crt` for an administrator, with no extensions.
    fn use_client_certificate(&mut self, name: &str, make_key: &str) {
        let script = format!(
            r#"openssl {make_key} > {name}.key
            version_1=$(openssl req -help 2>&1 | grep -o -e -x509v1 || echo -x509)
            openssl req "$version_1" -config /dev/null -key {name}.key -subj /O=system:masters/CN=me \
                -CA "$0" -CAkey "$1" -out {name}.crt
            openssl x509 -in {name}.crt -noout -text"#
        );
        let authority = ["ca.crt", "ca.key"].map(|file| self.namespace.cluster.pki(file));
        let mut shell = self.folder.command("sh");
        let description = finish(shell.args(["-ec", &script]).args(authority), "").ok();
        assert!(description.contains("Version: 1"), "{description}");
        self.user = json!({"client-certificate": format!("{name}.crt"), "client-key": format!("{name}.key")});
    }
}

fn start_listening(command: &mut Command, port: u16) -> Program {
    let program = Program::start(command);
    eventually("the proxy to listen", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    program
}

#[test]
fn a_socks5_proxy_with_a_password_serves_commands_and_the_sidecar() {
    let mut access = Access::new();
    let port = free_port();
    let mut microsocks = Command::new("microsocks");
    microsocks.args([
        "-i",
        "127.0.0.1",
        "-p",
        &port.to_string(),
        "-u",
        "me",
        "-P",
        "p@ss",
    ]);
    let _proxy = start_listening(&mut microsocks, port);

    // `NO_PROXY` does not apply to a `proxy-url`, so a wrong password must fail.
    access.environment.push(("NO_PROXY", "*".to_owned()));
    access.cluster["proxy-url"] = json!(format!("socks5://me:wrong@127.0.0.1:{port}"));
    access.expect_error("unreachable");
    access.cluster["proxy-url"] = json!(format!("socks5://me:p%40ss@127.0.0.1:{port}"));
    access.expect_works();

    let mut pod = TestPod::named(&access.namespace, "web-0", APP);
    pod.kubeconfig = access.folder.path("kubeconfig");
    pod.start_sidecar();
    pod.apply(generic("g").set("trace", true));
    pod.expect_ran(["enable", "reload"]);
}

#[test]
fn an_http_proxy_with_a_password() {
    let mut access = Access::new();
    let port = free_port();
    let settings = format!("Listen 127.0.0.1\nPort {port}\nBasicAuth me secret\n");
    access.folder.write("tinyproxy.conf", settings);
    let mut tinyproxy = access.folder.command("tinyproxy");
    let _proxy = start_listening(tinyproxy.args(["-d", "-c", "tinyproxy.conf"]), port);

    access.cluster["proxy-url"] = json!(format!("http://127.0.0.1:{port}"));
    access.expect_error("proxy authorization required");
    access.cluster["proxy-url"] = json!(format!("http://me:secret@127.0.0.1:{port}"));
    access.expect_works();
}

#[test]
fn a_server_on_loopback_is_not_reached_through_the_environments_proxy() {
    let mut access = Access::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    proxy.set_nonblocking(true).unwrap();
    access.environment.extend([
        (
            "HTTPS_PROXY",
            format!("http://{}", proxy.local_addr().unwrap()),
        ),
        ("NO_PROXY", "example.com,,".to_owned()),
    ]);
    access.expect_works();
    assert!(proxy.accept().is_err());
}

#[test]
fn version_1_client_certificates_with_each_form_of_key() {
    let mut access = Access::new();
    for (name, make_key) in [
        ("pkcs1", "genrsa -traditional 2048"),
        ("sec1", "ecparam -genkey -name prime256v1"),
        ("pkcs8", "genpkey -algorithm ed25519"),
    ] {
        access.use_client_certificate(name, make_key);
        access.expect_works();
    }
    access.user["client-key"] = json!("pkcs8.crt");
    access.expect_error("the client-key is not in PEM form");
    access.user["client-key"] = json!("missing.key");
    access.expect_error("cannot read the client-key");
}

#[test]
fn inline_data_may_be_wrapped_and_fields_may_be_empty() {
    let mut access = Access::new();
    access.use_client_certificate("me", "ecparam -genkey -name prime256v1");
    let encoded = |path| {
        let mut text = BASE64_STANDARD.encode(fs::read(path).unwrap());
        text.insert(76, '\n');
        text
    };
    access.user = json!({
        "client-certificate-data": encoded(access.folder.path("me.crt")),
        "client-key-data": encoded(access.folder.path("me.key")),
        "token": "",
        "tokenFile": "",
        "as": "",
    });
    access.cluster = json!({
        "server": access.cluster["server"],
        "certificate-authority-data": encoded(access.namespace.cluster.pki("ca.crt")),
        "certificate-authority": "",
        "tls-server-name": "",
        "proxy-url": "",
    });
    access.expect_works();
}

#[test]
fn a_token_file_may_end_in_a_newline_and_a_bad_token_is_named() {
    let mut access = Access::new();
    let token = access.user["token"].as_str().unwrap();
    access.folder.write("token", format!("{token}\n"));
    access.user = json!({"tokenFile": "token"});
    access.expect_works();

    access.user = json!({"token": "two\nlines"});
    access.expect_error("its token has a line break");
}

#[test]
fn the_kubeconfig_variable_may_list_a_missing_file() {
    let mut access = Access::new();
    access.environment = vec![(
        "KUBECONFIG",
        access.folder.path("missing").display().to_string(),
    )];
    access.expect_error("missing");

    let paths =
        ["missing", "kubeconfig"].map(|name| access.folder.path(name).display().to_string());
    access.environment = vec![("KUBECONFIG", paths.join(":"))];
    access.expect_works();
}

#[test]
fn the_servers_name_is_checked_against_tls_server_name() {
    let mut access = Access::new();
    access.cluster["tls-server-name"] = json!("localhost");
    access.expect_works();
    access.cluster["tls-server-name"] = json!("other");
    access.expect_error("not valid for name");
}

#[test]
fn a_server_without_a_scheme_is_plain_http() {
    let mut access = Access::new();
    let mut kubectl = access.namespace.cluster.kubectl_command();
    let proxy = Program::start(kubectl.args(["proxy", "--port=0"]));
    access.cluster = json!({"server": format!("127.0.0.1:{}", proxy.port_after("127.0.0.1:"))});
    access.expect_works();
}

#[test]
fn a_self_signed_server_is_trusted_only_if_it_is_the_authority() {
    let mut access = Access::new();
    access.cluster["tls-server-name"] = json!("self-signed");
    access.expect_error("invalid peer certificate");

    let certificate = access.namespace.cluster.pki("self-signed.crt");
    access.cluster["certificate-authority"] = json!(certificate);
    access.expect_works();
}

/// Each has the name and the key of the cluster's CA, so the API server's certificate bears its signature.
#[test]
fn an_authority_that_has_expired_or_is_no_ca_is_refused() {
    let script = r#"openssl x509 -in "$0" -key "$1" -days -1 -out expired.crt
        openssl req -x509 -config /dev/null -key "$1" -subj /CN=local-ca -out no-ca.crt \
            -addext basicConstraints=CA:false -addext subjectAltName=DNS:elsewhere"#;
    let mut access = Access::new();
    let authority = ["ca.crt", "ca.key"].map(|file| access.namespace.cluster.pki(file));
    let mut shell = access.folder.command("sh");
    finish(shell.args(["-ec", script]).args(authority), "").ok();

    for (file, words) in [("expired.crt", "has expired"), ("no-ca.crt", "is not a CA")] {
        access.cluster["certificate-authority"] = json!(access.folder.path(file));
        let mut kubectl = access.namespace.cluster.kubectl_command();
        let refusal = finish(access.prepare(kubectl.args(["get", "--raw=/version"])), "").failed();
        assert!(refusal.contains("x509"), "{refusal}");
        let message = format!("the trusted certificate that signed it {words}");
        access.expect_error(&message);
        let in_pod = access.in_pod(access.folder.configurator().arg("status"), "");
        let error = in_pod.failed();
        assert!(error.contains(&message), "{error}");
    }
}

#[test]
fn in_a_pod_a_wrong_kubeconfig_is_an_error_and_only_none_means_the_pods_cluster() {
    let access = Access::new();
    let kubectl = |kubeconfig| {
        let mut kubectl = access.namespace.cluster.kubectl_command();
        access.in_pod(kubectl.args(["get", "generics"]), kubeconfig)
    };
    let status = |kubeconfig| access.in_pod(access.folder.configurator().arg("status"), kubeconfig);
    kubectl("").ok();
    status("").ok();
    access.folder.write(".kube/config", "current-context: ''");
    kubectl("").ok();
    status("").ok();

    let without_authority = json!({
        "clusters": [{"name": "it", "cluster": {"server": access.cluster["server"], "certificate-authority": "gone.crt"}}],
        "contexts": [{"name": "it", "context": {"cluster": "it"}}],
        "current-context": "it",
    });
    for (content, cause) in [
        ("current-context: other", "other"),
        (&without_authority.to_string(), "gone.crt"),
        ("clusters: [", "YAML is not valid at line 1"),
    ] {
        for (file, variable) in [("named", "named"), (".kube/config", "")] {
            access.folder.write(file, content);
            kubectl(variable).failed();
            let error = status(variable).failed();
            assert!(error.contains("cannot use the kubeconfig"), "{error}");
            assert!(error.contains(cause), "{error}");
        }
    }

    // Here kubectl goes on in the pod's cluster, although a volume that is not mounted is the likeliest cause.
    kubectl("missing").ok();
    assert!(status("missing").failed().contains("missing"));
}

#[test]
fn no_credentials_are_sent_over_plain_http() {
    let mut access = Access::new();
    let relay = Relay::start(&access.namespace.cluster);
    let relayed = json!(Kubeconfig::read_from(relay.kubeconfig()).unwrap());
    let url = relayed["clusters"][0]["cluster"]["server"]
        .as_str()
        .unwrap();
    access.folder.write("token", "secret");
    let version = "client.authentication.k8s.io/v1beta1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "secret"}});
    let plugin =
        json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()]});

    for server in [url, url.trim_start_matches("http://")] {
        access.cluster["server"] = json!(server);
        for user in [
            json!({"token": "secret"}),
            json!({"tokenFile": "token"}),
            json!({"username": "me", "password": "secret"}),
            json!({"auth-provider": {"name": "oidc", "config": {"id-token": "secret"}}}),
            json!({"exec": plugin}),
        ] {
            access.user = user;
            access.expect_works();
        }
    }
    let sent = relay.header_values("authorization");
    assert!(!sent.is_empty() && sent.iter().all(Option::is_none));

    access.user = json!({"token": "secret", "as": "nobody"});
    access.expect_error(r#"User "nobody" cannot list"#);
}

#[test]
fn a_token_file_comes_before_a_token_and_is_read_again() {
    let mut access = Access::new();
    let token = access.user["token"].as_str().unwrap().to_owned();
    access.user = json!({"token": token, "tokenFile": "token"});
    access.expect_works();
    access.user = json!({"tokenFile": "token"});
    access.expect_error("cannot read the tokenFile");
    access.folder.write("token", format!("{token}\r\n"));
    access.user = json!({"token": "old", "tokenFile": "token"});
    access.expect_works();

    access.folder.write("token", "expired\n");
    let mut pod = TestPod::named(&access.namespace, "web-0", APP);
    pod.kubeconfig = access.folder.path("kubeconfig");
    pod.launch(&mut pod.sidecar_command("run"));
    pod.sidecar().expect_log("refused the credentials");
    access.folder.write("token", format!("{token}\n"));
    pod.apply(generic("g").set("trace", true));
    pod.expect_state("g", "Applied");

    // The report of the next change is written with the last token that was read.
    fs::remove_file(access.folder.path("token")).unwrap();
    pod.apply(generic("next").set("level", "info"));
    pod.expect_state("next", "Applied");
}

#[test]
fn an_error_quotes_no_token_from_a_broken_kubeconfig_or_a_failing_plugin() {
    let mut access = Access::new();
    access
        .folder
        .write("broken", "users:\n- name: it\n  user:\n\ttoken: SECRET\n");
    let mut status = access.folder.configurator();
    let error = finish(status.args(["status", "--kubeconfig=broken"]), "").failed();
    assert!(
        error.contains("line 4") && !error.contains("SECRET"),
        "{error}"
    );

    for (script, cause) in [
        ("echo SECRET", "other than an ExecCredential"),
        ("echo SECRET; echo log in first >&2; exit 1", "log in first"),
    ] {
        access.user = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "sh",
            "args": ["-c", script],
            "interactiveMode": "Never",
        }});
        let error = access.status().failed();
        assert!(
            error.contains(cause) && !error.contains("SECRET"),
            "{error}"
        );
    }
}
