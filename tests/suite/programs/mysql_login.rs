//! How the recipe `mysql` finds the server and logs in.

use super::{
    mysql_server::{Maker, PASSWORD, Server, literal, pod_for_mysql},
    pod_with_recipe,
};
use crate::support::{Generic, TestPod, eventually, finish, generic};

fn slow(seconds: u32) -> Generic {
    let generic = generic("slow").service("mysql");
    generic.set("long_query_time", seconds.to_string())
}

/// `ask` runs a statement as a user who can log in.
#[track_caller]
fn expect_set_and_undone(pod: &TestPod, ask: impl Fn(&str) -> String) {
    pod.apply(slow(3));
    pod.expect_state("slow", "Applied");
    assert_eq!(ask("SELECT @@GLOBAL.long_query_time"), "3.000000\n");

    pod.delete("slow");
    pod.expect_undone("slow");
    assert_eq!(ask("SELECT @@GLOBAL.long_query_time"), "10.000000\n");
}

fn as_app(server: &Server) -> impl Fn(&str) -> String {
    |statement| server.run("app", statement).ok()
}

fn configure(pod: &TestPod, with: &str) {
    let process = format!(
        "{{name: '^(mysqld|mariadbd)$', cmdline: {}/volume/}}",
        pod.root().display()
    );
    pod.write(
        "config.yaml",
        format!("recipe: mysql\nwith: {{{with}}}\nprocess: {process}"),
    );
}

#[track_caller]
fn expect_failure(pod: &TestPod, words: &str) -> String {
    let message = || {
        pod.entry("slow")["message"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    let mut seen = String::new();
    eventually(words, || {
        seen = message();
        seen.contains(words)
    });
    pod.expect_state("slow", "Failed");
    seen
}

#[test]
fn the_apps_own_user_and_host_and_the_temporary_server_are_left_alone() {
    let mut pod = pod_for_mysql();
    let server = Server::create(&pod, Maker::MariaDb, "volume", "");
    let start = |arguments: &[&str]| {
        let mut command = server.command();
        server.start(command.args(arguments))
    };
    let mut temporary = start(&["--skip-networking", "--default-time-zone=SYSTEM"]);
    let mut sidecar = server.sidecar_command(&pod);
    sidecar.envs([
        ("MARIADB_ROOT_PASSWORD", PASSWORD),
        ("MYSQL_USER", "app"),
        ("MYSQL_PWD", "the app's"),
        ("MYSQL_HOST", "primary.invalid"),
    ]);
    pod.launch(&mut sidecar);

    pod.apply(slow(3));
    pod.expect_state("slow", "Waiting");
    pod.catch_up();
    assert_eq!(
        as_app(&server)("SELECT @@GLOBAL.long_query_time"),
        "10.000000\n"
    );

    temporary.terminate();
    let _process = start(&[]);
    expect_set_and_undone(&pod, as_app(&server));

    // MYSQL_PWD has been tried. A reading and a change may have tried it at once, so only later commands count.
    let refused = || as_app(&server)("SHOW GLOBAL STATUS LIKE 'Access_denied_errors'");
    let before = refused();
    assert_ne!(before, "Access_denied_errors\t0\n");
    expect_set_and_undone(&pod, as_app(&server));
    assert_eq!(refused(), before);
}

#[test]
fn a_replicas_other_root_user_gets_in_while_its_secret_is_rotated() {
    let mut pod = pod_for_mysql();
    let setup = "CREATE USER IF NOT EXISTS boss IDENTIFIED BY 'old';\nGRANT ALL ON *.* TO boss;";
    let server = Server::create(&pod, Maker::MariaDb, "volume", setup);
    let mut process = server.start(&mut server.command());
    pod.write("secret", "old\n");
    let mut sidecar = server.sidecar_command(&pod);
    sidecar.env("MARIADB_MASTER_ROOT_USER", "boss");
    sidecar.env("MARIADB_MASTER_ROOT_PASSWORD_FILE", pod.path("secret"));
    pod.launch(&mut sidecar);
    expect_set_and_undone(&pod, as_app(&server));

    pod.write("secret", PASSWORD);
    process.terminate();
    pod.write(
        "volume/users.sql",
        "DROP USER IF EXISTS root, root@localhost;\n",
    );
    let _process = server.start(&mut server.command());
    pod.launch(&mut sidecar);
    expect_set_and_undone(&pod, as_app(&server));

    let rotate = format!("ALTER USER boss IDENTIFIED BY {}", literal(PASSWORD));
    server.run_with("boss", "old", &rotate).ok();
    expect_set_and_undone(&pod, as_app(&server));
}

#[test]
fn no_password_is_needed_if_it_is_empty_or_the_socket_tells_the_user() {
    let mut pod = pod_for_mysql();
    let setup = "ALTER USER root@localhost IDENTIFIED BY '';";
    let server = Server::create(&pod, Maker::MariaDb, "volume", setup);
    let _process = server.start(server.command().arg("--skip-networking"));
    let me = finish(pod.command("id").arg("-un"), "").ok();
    let me = me.trim();
    pod.launch(&mut server.sidecar_command(&pod));
    expect_set_and_undone(&pod, as_app(&server));

    let by_socket = format!(
        "GRANT ALL ON *.* TO '{me}'@localhost IDENTIFIED VIA unix_socket;
         ALTER USER root@localhost IDENTIFIED VIA unix_socket"
    );
    server.run_with("root", "", &by_socket).ok();
    pod.launch(server.sidecar_command(&pod).env("MARIADB_ROOT_USER", me));
    expect_set_and_undone(&pod, as_app(&server));
}

#[test]
fn a_refusal_says_what_was_tried_and_with_mends_it() {
    let mut pod = pod_with_recipe("");
    configure(&pod, "");
    let setup = format!(
        "GRANT SUPER ON *.* TO admin IDENTIFIED BY {};",
        literal("his own")
    );
    let server = Server::create(&pod, Maker::MariaDb, "volume", &setup);
    let _process = server.start(&mut server.command());
    let mut sidecar = server.sidecar_command(&pod);
    sidecar.env("MYSQL_ROOT_PASSWORD", "out-of-date");
    pod.launch(sidecar.env("SECRET", PASSWORD));

    pod.apply(slow(3));
    let message = expect_failure(&pod, "Access denied for user 'root'");
    let address = format!("port {}", server.port);
    for words in [
        "mysql.sock",
        &address,
        "MYSQL_ROOT_PASSWORD",
        "password_env",
        "password_file",
    ] {
        assert!(message.contains(words), "{message}");
    }
    assert!(!message.contains("out-of-date"), "{message}");

    configure(&pod, "password_env: SECRET");
    expect_set_and_undone(&pod, as_app(&server));

    pod.write("secret", "his own\n");
    let file = pod.path("secret");
    let port = server.port;
    configure(
        &pod,
        &format!(
            "host: 127.0.0.1, port: {port}, user: admin, password_file: {}",
            file.display()
        ),
    );
    server.run("root", "DROP USER root, root@localhost").ok();
    expect_set_and_undone(&pod, as_app(&server));
}

#[test]
fn another_server_than_the_process_is_refused() {
    let mut pod = pod_with_recipe("");
    let servers = ["volume", "other"].map(|name| Server::create(&pod, Maker::MariaDb, name, ""));
    let _processes = servers
        .each_ref()
        .map(|server| server.start(&mut server.command()));
    let [_, other] = &servers;
    configure(&pod, &format!("port: {}", other.port));
    pod.launch(other.sidecar_command(&pod).env("MYSQL_PWD", PASSWORD));

    pod.apply(slow(3));

    expect_failure(&pod, "another server answers");
    assert_eq!(
        as_app(other)("SELECT @@GLOBAL.long_query_time"),
        "10.000000\n"
    );
}

#[test]
fn mariadb_is_reached_with_tls_if_it_has_that() {
    let mut pod = pod_with_recipe("");
    let server = Server::create(&pod, Maker::MariaDb, "volume", "");
    let mut process = server.start(server.command().arg("--skip-ssl"));
    configure(&pod, &format!("port: {}, tls: true", server.port));
    pod.launch(server.sidecar_command(&pod).env("MYSQL_PWD", PASSWORD));
    pod.apply(slow(3));
    expect_failure(&pod, "offers no TLS");

    process.terminate();
    configure(&pod, &format!("port: {}", server.port));
    pod.certificate("server");
    pod.write(
        "volume/server.pem",
        pod.read("server.crt") + &pod.read("server.key"),
    );
    let mut command = server.command();
    command.args(["--ssl-cert=../server.pem", "--require-secure-transport"]);
    let _process = server.start(&mut command);
    expect_set_and_undone(&pod, as_app(&server));
}

#[test]
fn mysql_takes_caching_sha2_password_without_tls_and_tls_if_it_requires_that() {
    let mut pod = pod_with_recipe("");
    let server = Server::create(&pod, Maker::MySql, "volume", "");
    let _process = server.start(&mut server.command());
    configure(&pod, &format!("port: {}, tls: false", server.port));
    pod.launch(server.sidecar_command(&pod).env("MYSQL_PWD", PASSWORD));
    expect_set_and_undone(&pod, as_app(&server));

    server
        .run("root", "SET GLOBAL require_secure_transport = ON")
        .ok();
    pod.apply(slow(3));
    expect_failure(&pod, "with: {tls:");

    configure(&pod, &format!("port: {}", server.port));
    expect_set_and_undone(&pod, as_app(&server));
}
