//! What the programs hold open at the API server, over TLS and HTTP/2 as in a cluster.

use std::{
    collections::BTreeSet, fs, net::TcpStream, path::Path, process::Command, time::Duration,
};

use kube::config::Kubeconfig;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{
    APP, Cluster, Fault, Folder, Namespace, Program, Relay, TestPod, config_map, configurator,
    eventually, eventually_eq, eventually_within, free_port, generic, get,
};

const SOURCES: &str = "
sources:
  first: {kind: ConfigMap, selector: app=first}
  second: {kind: Secret, selector: app=second}
files: [{path: first, from: first}, {path: second, from: second}]
";

/// The port of the server in a kubeconfig.
fn server_port(kubeconfig: &Path) -> u16 {
    let kubeconfig = json!(Kubeconfig::read_from(kubeconfig).unwrap());
    let server = kubeconfig["clusters"][0]["cluster"]["server"].as_str();
    let (_, port) = server.unwrap().rsplit_once(':').unwrap();
    port.parse().unwrap()
}

fn connect_to_port(pod: &mut TestPod, port: u16) {
    let mut kubeconfig = json!(Kubeconfig::read_from(&pod.kubeconfig).unwrap());
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://127.0.0.1:{port}"));
    pod.write("kubeconfig", kubeconfig.to_string());
    pod.kubeconfig = pod.path("kubeconfig");
}

/// Puts HAProxy between the pod and its server. It ends HTTP/2, and logs each request after the client's port.
fn start_http2_proxy(pod: &mut TestPod, max_streams: u32) -> Program {
    let read = |name| fs::read_to_string(pod.namespace.cluster.pki(name)).unwrap();
    pod.write("proxy.pem", read("api.crt") + &read("api.key"));
    let port = free_port();
    let server_port = server_port(&pod.kubeconfig);
    let settings = format!(
        "global
            maxconn 100
            tune.h2.max-concurrent-streams {max_streams}
        listen api
            mode http
            log stdout format raw daemon
            option logasap
            log-format 'request %cp %r'
            timeout connect 1h
            timeout client 1h
            timeout server 1h
            bind 127.0.0.1:{port} ssl crt proxy.pem alpn h2
            server api 127.0.0.1:{server_port} ssl verify none\n"
    );
    pod.write("haproxy.cfg", settings);
    let proxy = Program::start(pod.command("haproxy").args(["-db", "-f", "haproxy.cfg"]));
    eventually("the proxy to listen", || {
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    connect_to_port(pod, port);
    proxy
}

/// How many connections have carried a request to the proxy.
fn connections_to(proxy: &Program) -> usize {
    let log = proxy.log();
    let requests = log.lines().filter_map(|line| line.strip_prefix("request "));
    let ports: BTreeSet<_> = requests.map(|request| request.split(' ').next()).collect();
    ports.len()
}

/// How many watches the server has accepted through the proxy.
fn watches_through(proxy: &Program) -> usize {
    proxy.log().matches("watch=true").count()
}

fn probe(program: &Program, path: &str) -> (u16, String) {
    get(program.port_after("listening on 127.0.0.1:"), path).unwrap()
}

fn start_reloader(kubeconfig: &Path, namespaces: &[String]) -> Program {
    let mut command = configurator();
    command
        .args(["reloader", "--listen=127.0.0.1:0", "--namespaces"])
        .arg(namespaces.join(","))
        .env("KUBECONFIG", kubeconfig);
    Program::start(&mut command)
}

fn start_k8s_sidecar(kubeconfig: &Path, namespaces: &[String], folder: &Folder) -> Program {
    let mut command = folder.configurator();
    command
        .arg("k8s-sidecar")
        .env("KUBECONFIG", kubeconfig)
        .env("NAMESPACE", namespaces.join(","))
        .env("FOLDER", folder.root())
        .envs([("LABEL", "board"), ("RESOURCE", "both")])
        .envs([("HEALTH_HOST", "127.0.0.1"), ("HEALTH_PORT", "0")]);
    Program::start(&mut command)
}

/// Passes the pod's TCP connections on to the API server, each in a process of its own.
struct TcpRelay(Program);

impl TcpRelay {
    fn in_front_of(pod: &mut TestPod) -> Self {
        let port = free_port();
        let socat = Program::start(Command::new("socat").args([
            "-dd".to_owned(),
            format!("TCP-LISTEN:{port},bind=127.0.0.1,fork,reuseaddr"),
            format!("TCP:127.0.0.1:{}", server_port(&pod.kubeconfig)),
        ]));
        socat.expect_log("listening on");
        connect_to_port(pod, port);
        Self(socat)
    }

    fn connections(&self) -> Vec<Pid> {
        let pid = self.0.pid();
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        children
            .split_whitespace()
            .map(|child| Pid::from_raw(child.parse().unwrap()).unwrap())
            .collect()
    }
}

#[test]
fn all_watches_share_one_connection_whose_silent_death_is_noticed_within_a_minute() {
    let mut pod = TestPod::new(&format!("{APP}{SOURCES}"));
    let relay = TcpRelay::in_front_of(&mut pod);
    pod.start_sidecar();
    pod.apply(generic("g").set("trace", true));
    pod.expect_state("g", "Applied");
    eventually_eq(|| relay.connections().len(), 1);
    pod.take_ran();

    kill_process(relay.connections()[0], Signal::STOP).unwrap();
    pod.delete("g");

    eventually_within(Duration::from_secs(60), "a new connection", || {
        relay.connections().len() > 1
    });
    eventually("the undo", || pod.ran().contains(&"disable".to_owned()));
}

/// On a cluster in which nothing changes, so that no watch gets a bookmark.
#[test]
fn a_dead_link_behind_a_proxy_that_answers_pings_is_noticed_within_150_seconds() {
    let cluster = Cluster::private();
    cluster.install_crds();
    let config = format!("{APP}{SOURCES}");
    let mut healthy = TestPod::named(&cluster.namespace(), "web-0", &config);
    let mut cut_off = TestPod::named(&cluster.namespace(), "web-0", &config);
    let link = TcpRelay::in_front_of(&mut cut_off);
    let healthy_proxy = start_http2_proxy(&mut healthy, 100);
    let cut_off_proxy = start_http2_proxy(&mut cut_off, 100);
    cut_off.apply(generic("g").set("trace", true));
    healthy.start_sidecar();
    cut_off.start_sidecar();
    cut_off.expect_state("g", "Applied");
    cut_off.take_ran();
    // A watch that is still being opened would time out, and not go silent.
    eventually("all four watches", || watches_through(&cut_off_proxy) >= 4);

    link.0.signal(Signal::STOP);
    for connection in link.connections() {
        // One that has just ended needs no stopping.
        let _ = kill_process(connection, Signal::STOP);
    }
    cut_off.delete("g");
    eventually_within(Duration::from_secs(150), "the watch to be down", || {
        let (_status, metrics) = cut_off.page("/metrics");
        metrics.contains(r#"configurator_watch_up{kind="Generic"} 0"#)
    });
    cut_off.sidecar().expect_log("has gone silent");

    // New connections work again. The old ones stay dead.
    link.0.signal(Signal::CONT);
    eventually("the undo", || cut_off.ran().contains(&"disable".to_owned()));
    cut_off.expect_metric(r#"configurator_watch_up{kind="Generic"} 1"#);

    // The healthy pod has four watches, and has renewed one.
    eventually_eq(|| watches_through(&healthy_proxy), 5);
    assert_eq!(connections_to(&healthy_proxy), 1);
    assert!(!healthy.sidecar().log().contains("cannot watch"));
}

#[test]
fn the_reloader_rolls_with_more_watches_than_a_connection_has_streams() {
    let namespace = Namespace::new();
    let mut names: Vec<_> = (0..30).map(|n| format!("{}-{n}", namespace.name)).collect();
    names.push(namespace.name.clone());
    let reloader = start_reloader(&namespace.cluster.kubeconfig(), &names);
    namespace.create_reloaded_deployment();
    let template = || namespace.get("deployments/web")["spec"]["template"].take();
    let before = template();

    namespace.patch("configmaps/app", json!({"data": {"k": "second"}}));
    eventually("a roll", || template() != before);
    eventually_eq(|| probe(&reloader, "/readyz").0, 200);
}

#[test]
fn k8s_sidecar_follows_both_kinds_in_sixty_namespaces() {
    let namespaces: Vec<_> = (0..60).map(|_| Namespace::new()).collect();
    let names: Vec<_> = namespaces.iter().map(|each| each.name.clone()).collect();
    let folder = Folder::new();
    let sidecar = start_k8s_sidecar(&namespaces[0].cluster.kubeconfig(), &names, &folder);
    eventually_eq(|| probe(&sidecar, "/healthz").0, 200);

    let mut files = Vec::new();
    for namespace in &namespaces {
        let [plain, secret] = ["plain", "secret"].map(|kind| format!("{}.{kind}", namespace.name));
        namespace.create("configmaps", config_map("it", json!({&plain: "1"})));
        let metadata = json!({"name": "it", "labels": {"board": "1"}});
        namespace.create(
            "secrets",
            json!({"metadata": metadata, "stringData": {&secret: "1"}}),
        );
        files.extend([folder.path(&plain), folder.path(&secret)]);
    }
    eventually("every file", || files.iter().all(|file| file.exists()));
}

#[test]
fn a_proxy_that_allows_fewer_streams_than_there_are_watches_gets_more_connections() {
    let mut pod = TestPod::new(&format!("{APP}{SOURCES}"));
    let proxy = start_http2_proxy(&mut pod, 2);
    pod.start_sidecar();
    pod.apply(generic("g").set("trace", true));

    pod.expect_state("g", "Applied");
    eventually("a third connection", || connections_to(&proxy) >= 3);
    assert!(!pod.sidecar().log().contains("cannot"));
}

#[test]
fn an_outage_fails_readiness_with_its_cause_and_fails_no_liveness_probe() {
    let namespace = Namespace::new();
    let names = [namespace.name.clone()];
    let relay = Relay::start(&namespace.cluster);
    let folder = Folder::new();
    let programs = [
        (start_reloader(relay.kubeconfig(), &names), "/live"),
        (
            start_k8s_sidecar(relay.kubeconfig(), &names, &folder),
            "/healthz",
        ),
    ];
    let expect_ready = || {
        for (program, _) in &programs {
            eventually_eq(|| probe(program, "/readyz").0, 200);
        }
    };
    expect_ready();

    relay.set(Fault::Status(500));
    for (program, liveness) in &programs {
        eventually("the cause in /readyz", || {
            let (status, cause) = probe(program, "/readyz");
            status == 503 && cause.contains("answered 500")
        });
        assert_eq!(probe(program, liveness).0, 200);
    }
    relay.set(Fault::None);
    expect_ready();
}

#[test]
fn a_reloader_that_may_not_take_its_lease_is_not_ready() {
    // Another test installs Argo's CRD in the shared cluster.
    let namespace = Cluster::private().namespace();
    let mut command = configurator();
    command
        .args(["reloader", "--listen=127.0.0.1:0", "--enable-ha"])
        .args(["--namespaces", &namespace.name])
        .env("POD_NAMESPACE", &namespace.name)
        .env("KUBECONFIG", namespace.account("reloader", json!([])));
    let reloader = Program::start(&mut command);
    eventually("the remedy in /readyz", || {
        let (status, cause) = probe(&reloader, "/readyz");
        status == 503 && cause.contains("resources: [leases]")
    });

    // Argo's CRD is not installed, and need not be.
    let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
    namespace.account("reloader", everything);
    drop(reloader);
    let reloader = Program::start(command.arg("--is-Argo-Rollouts"));
    reloader.expect_log("no kind Rollout");
    eventually_eq(|| probe(&reloader, "/readyz").0, 200);
}
