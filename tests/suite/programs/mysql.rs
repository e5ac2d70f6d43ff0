//! The recipe `mysql`, against MariaDB.

use std::{io::Read, net::TcpStream, process::Command};

use super::{pod_with_recipe, unprivileged};
use crate::support::{
    Finished, Folder, Program, TestPod, eventually, eventually_eq, finish, free_port, generic,
};

const PASSWORD: &str = "s3 $ecret";

const SERVER_ARGUMENTS: [&str; 4] = [
    "--no-defaults",
    "--innodb-log-file-size=4M",
    "--innodb-buffer-pool-size=8M",
    "--skip-name-resolve",
];

/// A server that starts deletes all temporary tables in that folder, also those of another test's server.
fn own_temporary_folder(folder: &Folder) -> String {
    format!("--tmpdir={}", folder.path("volume").display())
}

fn create_data(folder: &Folder) {
    let users = format!(
        "CREATE USER IF NOT EXISTS admin IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO admin;
         CREATE USER IF NOT EXISTS app IDENTIFIED BY '{PASSWORD}';\n"
    );
    folder.write("volume/users.sql", users);
    let mut command = unprivileged(folder, "volume", "mariadb-install-db");
    command.args(SERVER_ARGUMENTS).arg("--skip-test-db");
    command.arg(own_temporary_folder(folder));
    command.arg(format!(
        "--datadir={}",
        folder.path("volume/data").display()
    ));
    finish(&mut command, "").ok();
}

fn start_server(folder: &Folder, port: u16) -> Program {
    let mut command = unprivileged(folder, "volume", "/usr/sbin/mariadbd");
    command
        .args(SERVER_ARGUMENTS)
        .arg(own_temporary_folder(folder));
    command.arg("--datadir").arg(folder.path("volume/data"));
    command.args(["--bind-address=127.0.0.1", &format!("--port={port}")]);
    command.args(["--socket=mysql.sock", "--init-file=../users.sql"]);
    command.args(["--general-log-file=general", "--slow-query-log-file=slow"]);
    command.args(["--max-connections=40", "--connect-timeout=600"]);
    let server = Program::start(&mut command);
    server.expect_log("ready for connections");
    server
}

fn client(port: u16, user: &str, statement: &str) -> Command {
    let mut command = Command::new("mariadb");
    command.args(["--no-defaults", "-N", "-h", "127.0.0.1", "-u", user]);
    command.args(["-P", &port.to_string(), "-e", statement]);
    command.env("MYSQL_PWD", PASSWORD);
    command
}

fn run(port: u16, user: &str, statement: &str) -> Finished {
    finish(&mut client(port, user, statement), "")
}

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

fn start(port: u16) -> (TestPod, Program) {
    let mut pod = pod_with_recipe(&format!(
        "recipe: mysql
with: {{port: {port}, user: admin, password_env: SECRET}}
process: {{name: '^mariadbd$', cmdline: FOLDER}}"
    ));
    create_data(&pod);
    let server = start_server(&pod, port);
    pod.launch(pod.sidecar_command("run").env("SECRET", PASSWORD));
    (pod, server)
}

#[test]
fn each_parameter_changes_what_the_server_does_also_after_a_restart_and_goes_back() {
    let port = free_port();
    let (pod, server) = start(port);
    let logs_with = |word: &str| {
        run(port, "app", &format!("SELECT sleep(0.05), '{word}'")).ok();
        // The slow log is written after the answer, but before the session ends.
        let sessions = "SELECT count(*) FROM information_schema.processlist WHERE user = 'app'";
        eventually_eq(|| run(port, "admin", sessions).ok(), "0\n");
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

    drop(server);
    pod.expect_state("debug", "Waiting");
    let _server = start_server(&pod, port);
    pod.expect_state("debug", "Applied");
    assert_eq!(logs_with("after a restart"), [true, true]);

    // With the sidecar's own, they take every connection, and the one that is kept for root.
    let clients = [(); 10].map(|()| connect(port));
    assert!(run(port, "admin", "DO 1").failed().contains("Too many"));
    assert!(run(port, "app", "DO 1").failed().contains("Too many"));

    pod.delete("debug");
    pod.expect_undone("debug");
    run(port, "app", "DO 1").ok();
    drop(clients);
    assert_eq!(logs_with("after the undo"), [false, false]);
    let limits = run(port, "admin", "SELECT @@max_connections, @@long_query_time");
    assert_eq!(limits.ok(), "40\t10.000000\n");
}

#[test]
fn a_limit_below_the_open_connections_is_refused() {
    let port = free_port();
    let (pod, _server) = start(port);
    let _clients = [(); 15].map(|()| connect(port));

    pod.apply(generic("tight").service("mysql").set("max_connections", 10));

    let message = pod.expect_state("tight", "Failed");
    assert!(message.contains("connections are open"), "{message}");
    assert_eq!(run(port, "admin", "SELECT @@max_connections").ok(), "40\n");
    pod.delete("tight");
    pod.expect_undone("tight");
}
