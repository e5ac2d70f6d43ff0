//! What the recipe `mysql` sets, against MySQL and MariaDB.

use std::{io::Read, net::TcpStream};

use super::mysql_server::{Maker, PASSWORD, Server, pod_for_mysql};
use crate::support::{Program, TestPod, eventually, eventually_eq, generic};

/// Takes up one of the server's connections, which it has counted by the time that it greets.
fn connect(port: u16) -> TcpStream {
    const PROTOCOL_VERSION: u8 = 10;
    let mut greeted = None;
    // A reading by the sidecar may hold the last connection for a moment.
    eventually("a greeting", || {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let mut packet = [0; 5];
        let is_greeted = stream.read_exact(&mut packet).is_ok() && packet[4] == PROTOCOL_VERSION;
        greeted = is_greeted.then_some(stream);
        is_greeted
    });
    greeted.unwrap()
}

fn start(maker: Maker) -> (TestPod, Server, Program) {
    let mut pod = pod_for_mysql();
    let server = Server::create(&pod, maker, "volume", "");
    let process = server.start(&mut server.command());
    let mut sidecar = server.sidecar_command(&pod);
    pod.launch(sidecar.env("MYSQL_ROOT_PASSWORD", PASSWORD));
    (pod, server, process)
}

#[test]
fn each_parameter_changes_what_mariadb_does_also_after_a_restart_and_goes_back() {
    set_restart_and_undo(Maker::MariaDb);
}

#[test]
fn each_parameter_changes_what_mysql_does_also_after_a_restart_and_goes_back() {
    set_restart_and_undo(Maker::MySql);
}

fn set_restart_and_undo(maker: Maker) {
    let (pod, server, process) = start(maker);
    let logs_with = |word: &str| {
        server
            .run("app", &format!("SELECT sleep(0.05), '{word}'"))
            .ok();
        // The slow log is written after the answer, but before the session ends.
        let sessions = "SELECT count(*) FROM information_schema.processlist WHERE user = 'app'";
        eventually_eq(|| server.run("root", sessions).ok(), "0\n");
        ["general", "slow"].map(|log| pod.read(&format!("volume/data/{log}")).contains(word))
    };

    let debug = generic("debug")
        .service("mysql")
        .set("general_log", "ON")
        .set("slow_query_log", "ON")
        .set("long_query_time", "0.02")
        .set("max_connections", 10);
    pod.apply(debug);
    pod.expect_state("debug", "Applied");
    assert_eq!(logs_with("while set"), [true, true]);

    drop(process);
    pod.expect_state("debug", "Waiting");
    let _process = server.start(&mut server.command());
    pod.expect_state("debug", "Applied");
    assert_eq!(logs_with("after a restart"), [true, true]);

    // With the sidecar's own, they take every connection, and the one that is kept for root.
    let clients = [(); 10].map(|()| connect(server.port));
    assert!(server.run("root", "DO 1").failed().contains("Too many"));
    assert!(server.run("app", "DO 1").failed().contains("Too many"));

    pod.delete("debug");
    pod.expect_undone("debug");
    server.run("app", "DO 1").ok();
    drop(clients);
    assert_eq!(logs_with("after the undo"), [false, false]);
    let limits = server.run("root", "SELECT @@max_connections, @@long_query_time");
    assert_eq!(limits.ok(), "40\t10.000000\n");
}

#[test]
fn a_limit_below_the_open_connections_is_refused() {
    let (pod, server, _process) = start(Maker::MariaDb);
    let _clients = [(); 15].map(|()| connect(server.port));

    pod.apply(generic("tight").service("mysql").set("max_connections", 10));

    let message = pod.expect_state("tight", "Failed");
    assert!(message.contains("connections are open"), "{message}");
    assert_eq!(server.run("root", "SELECT @@max_connections").ok(), "40\n");
    pod.delete("tight");
    pod.expect_undone("tight");
}

#[test]
fn an_agent_with_no_target_finds_the_server_and_its_password() {
    // Without a host, the sockets of other tests' servers would be tried, which in a pod are not in sight.
    let mut pod = TestPod::new("recipe: mysql\nwith: {host: 127.0.0.1}");
    let server = Server::create(&pod, Maker::MariaDb, "volume", "");
    let _process = server.start(&mut server.command());
    pod.start_agent(serde_json::json!({
        "args": [format!("--port={}", server.port)],
        "env": [{"name": "MARIADB_ROOT_PASSWORD", "value": PASSWORD}],
    }));
    let limit = || server.run("root", "SELECT @@max_connections").ok();

    pod.apply(generic("more").service("mysql").set("max_connections", 90));
    pod.expect_state("more", "Applied");
    assert_eq!(limit(), "90\n");
    pod.delete("more");
    pod.expect_undone("more");
    assert_eq!(limit(), "40\n");
}
