//! The recipe `pgbouncer`, against PgBouncer in front of PostgreSQL.

use std::{fs::File, net::TcpStream};

use super::{
    pod_with_recipe,
    postgresql::{PASSWORD, Postgres, psql},
    unprivileged,
};
use crate::support::{
    Generic, Program, TestPod, eventually, eventually_eq, finish, free_port, generic, wrapped,
};

pub const INI: &str = "etc/pgbouncer.ini";

/// Starts PgBouncer on `port` with these lines at the end of its config, and a sidecar for it.
pub fn start(pod: &mut TestPod, port: u16, backend_port: u16, last_lines: &str) -> Program {
    pod.write("etc/users", format!("\"postgres\" \"{PASSWORD}\"\n"));
    let ini = format!(
        "[databases]
app = host=127.0.0.1 port={backend_port} dbname=postgres

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
admin_users = postgres
query_wait_timeout = 120
; Enough for the app.
default_pool_size = 5
;pool_mode = session
{last_lines}"
    );
    pod.write(INI, ini);
    let pgbouncer = start_pgbouncer(pod);
    pod.start_sidecar();
    pgbouncer
}

fn start_pgbouncer(pod: &TestPod) -> Program {
    let mut command = unprivileged(pod, "etc", "/usr/sbin/pgbouncer");
    let pgbouncer = Program::start(command.arg(pod.path(INI)));
    pgbouncer.expect_log("process up");
    pgbouncer
}

/// The recipe finds the port, the user and its password by itself.
fn pgbouncer_pod() -> TestPod {
    pod_with_recipe(&format!(
        "recipe: pgbouncer
with: {{config: FOLDER/{INI}}}
process: {{name: '^pgbouncer$', cmdline: FOLDER}}
timeout: 30s"
    ))
}

/// Holds one of PgBouncer's connections to the server.
fn start_busy_client(port: u16, database: &str, postgres: &Postgres) -> Program {
    let client = Program::start(&mut psql(port, database, "SELECT pg_sleep(600)"));
    let sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually_eq(
        || finish(&mut psql(postgres.port, "postgres", sleepers), "").ok(),
        "1\n",
    );
    client
}

fn for_pgbouncer(name: &str) -> Generic {
    generic(name).service("pgbouncer")
}

#[test]
fn the_pools_mode_and_size_change_what_clients_can_do_and_go_back() {
    let port = free_port();
    let mut pod = pgbouncer_pod();
    let postgres = Postgres::start(&pod, free_port(), &[]);
    let _pgbouncer = start(&mut pod, port, postgres.port, "");
    let before = pod.read(INI);
    let run = |statement| finish(&mut psql(port, "app", statement), "");

    let tight = for_pgbouncer("tight")
        .set("pool_mode", "statement")
        .set("default_pool_size", 1)
        .set("min_pool_size", 0)
        .set("reserve_pool_size", 0)
        .set("max_client_conn", 50)
        .set("max_db_connections", 10);
    pod.apply(tight);
    pod.expect_state("tight", "Applied");
    assert!(run("BEGIN").stderr.contains("statement pooling mode"));

    let _busy_client = start_busy_client(port, "app", &postgres);
    console(port, "SET query_wait_timeout = 1");
    assert!(run("SELECT 1").stderr.contains("query_wait_timeout"));
    console(port, "SET query_wait_timeout = 120");

    pod.delete("tight");
    pod.expect_undone("tight");
    run("BEGIN").ok();
    assert_eq!(pod.read(INI), before);
}

#[test]
fn a_value_that_pgbouncer_has_not_taken_up_fails_and_is_rolled_back() {
    let port = free_port();
    let mut pod = pgbouncer_pod();
    pod.write("etc/more.ini", "default_pool_size = 7\n");
    let _pgbouncer = start(&mut pod, port, free_port(), "%include more.ini\n");
    let before = pod.read(INI);

    pod.apply(for_pgbouncer("wide").set("default_pool_size", 30));

    let message = pod.expect_state("wide", "Failed");
    assert!(message.contains(r#"it has "7""#), "{message}");
    pod.expect_file(INI, &before);
}

pub fn console(port: u16, statement: &str) -> String {
    finish(&mut psql(port, "pgbouncer", statement), "").ok()
}

/// Until it has answered, PgBouncer may be starting, and would need a reload after a refusal.
fn expect_first_reading(pod: &TestPod) {
    eventually("the first reading", || {
        pod.report()["services"][0]["readings"]["values"][0]["value"].is_string()
    });
}

#[track_caller]
fn expect_refusal(pod: &TestPod, port: u16, words: &str) {
    let before = [pod.read(INI), console(port, "SHOW CONFIG")];
    pod.apply(for_pgbouncer("wide").set("default_pool_size", 30));
    let message = pod.expect_state("wide", "Failed");
    assert!(message.contains(words), "{message}");
    pod.delete("wide");
    pod.expect_undone("wide");
    assert_eq!([pod.read(INI), console(port, "SHOW CONFIG")], before);
}

#[test]
fn lines_for_users_and_for_any_database_are_refused_only_if_bad_or_not_loaded() {
    let port = free_port();
    let mut pod = pgbouncer_pod();
    let postgres = Postgres::start(&pod, free_port(), &[]);
    let sections = format!(
        "[users]
bob = pool_mode=session
bob = pool_mode=transaction max_user_connections=0
[databases]
* = port={} host=127.0.0.1
",
        postgres.port
    );
    let pgbouncer = start(&mut pod, port, postgres.port, &sections);
    // The console shows a database of `*` only while it is in use.
    let _busy_client = start_busy_client(port, "postgres", &postgres);
    // PgBouncer's janitor hides it if it runs while the only client is logging in. The next login brings it back.
    finish(&mut psql(port, "postgres", "SELECT 1"), "").ok();
    expect_first_reading(&pod);
    let own = pod.read(INI);

    #[rustfmt::skip]
    let edits = [
        ("bob = pool_mode=session", "eve = pool_mode=session", "pgbouncer.ini:16: eve in [users] is not"),
        ("=transaction", "=statement", "pgbouncer.ini:17: the pool_mode of bob"),
        ("pool_mode=transaction", "", "pgbouncer.ini:17: the pool_mode of bob"),
        ("max_user_connections", "min_pool_size", "pgbouncer.ini:17: unknown option for [users]"),
        ("dbname=postgres", "query_timeout=5", "pgbouncer.ini:2: unknown option for [databases]"),
        ("* = port=", "* = port=1", "pgbouncer.ini:19: the port of postgres"),
    ];
    for (from, to, words) in edits {
        pod.write(INI, own.replace(from, to));
        expect_refusal(&pod, port, words);
    }
    assert!(!pgbouncer.log().contains("SIGHUP"));

    pod.write(INI, &own);
    pod.apply(for_pgbouncer("wide").set("default_pool_size", 30));
    pod.expect_state("wide", "Applied");
}

#[test]
fn a_reload_that_would_change_anything_else_is_refused() {
    let port = free_port();
    let mut pod = pgbouncer_pod();
    let pgbouncer = start(&mut pod, port, free_port(), "pool_mode = transaction\n");
    expect_first_reading(&pod);
    let own = pod.read(INI);

    #[rustfmt::skip]
    let edits = [
        (";pool_mode = session", "pool_mdoe = session", "pgbouncer.ini:14: unknown setting pool_mdoe"),
        (";pool_mode = session", "min_pool_size = two", "pgbouncer.ini:14: min_pool_size is no number"),
        ("= transaction", "= transactoin", "pgbouncer.ini:15: pool_mode has no such choice"),
        ("= transaction", "= statement", "pgbouncer.ini:15: pool_mode is not what PgBouncer has"),
        ("dbname=", "dbnmae=", "pgbouncer.ini:2: unknown option"),
        ("host=127.0.0.1", "host=127.0.0.2", "pgbouncer.ini:2: the host of app"),
    ];
    for (from, to, words) in edits {
        pod.write(INI, own.replace(from, to));
        expect_refusal(&pod, port, words);
    }

    pod.write(INI, &own);
    console(port, "SET max_client_conn = 77");
    expect_refusal(&pod, port, "the default of max_client_conn");
    assert!(!pgbouncer.log().contains("SIGHUP"));
}

#[test]
fn a_limit_that_clients_have_filled_is_undone() {
    let port = free_port();
    let mut pod = pgbouncer_pod();
    // By default a client that says nothing is accepted late, and then dropped.
    let patient = "tcp_defer_accept = 0\nclient_login_timeout = 0\n";
    let _pgbouncer = start(&mut pod, port, free_port(), patient);
    let _clients = [(); 3].map(|()| TcpStream::connect(("127.0.0.1", port)).unwrap());
    eventually("the clients to be counted", || {
        console(port, "SHOW LISTS").contains("login_clients|3\n")
    });

    pod.apply(for_pgbouncer("tight").set("max_client_conn", 1));
    pod.expect_state("tight", "Applied");
    let refusal = finish(&mut psql(port, "app", "SELECT 1"), "").failed();
    assert!(refusal.contains("max_client_conn"), "{refusal}");

    pod.delete("tight");
    pod.expect_undone("tight");
    assert!(console(port, "SHOW CONFIG").contains("max_client_conn|100|"));
}

#[test]
fn an_undo_waits_for_a_bad_line_and_not_for_a_good_edit() {
    let port = free_port();
    let mut pod = pgbouncer_pod();
    let _pgbouncer = start(&mut pod, port, free_port(), "pool_mode = transaction\n");
    pod.apply(for_pgbouncer("wide").set("default_pool_size", 30));
    pod.expect_state("wide", "Applied");

    pod.write(INI, pod.read(INI).replace("= transaction", "= sesion"));
    pod.delete("wide");
    pod.expect_state("wide", "Failed");
    assert!(console(port, "SHOW CONFIG").contains("pool_mode|transaction|"));

    // Each retry of the undo rewrites the file under this lock.
    let lock = File::open(pod.path("etc")).unwrap();
    lock.lock().unwrap();
    pod.write(INI, pod.read(INI).replace("= sesion", "= statement"));
    drop(lock);
    pod.expect_undone("wide");
    assert!(console(port, "SHOW CONFIG").contains("default_pool_size|5|"));
}

/// With no database, and with these lines in `[pgbouncer]`.
fn write_ini(pod: &TestPod, port: u16, lines: &str) {
    pod.write(
        INI,
        format!("[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n{lines}"),
    );
}

#[track_caller]
fn expect_set_and_unset(pod: &TestPod, pgbouncer: &Program) {
    let before = pod.read(INI);
    pod.apply(for_pgbouncer("wide").set("default_pool_size", 30));
    pod.expect_state("wide", "Applied");
    pgbouncer.expect_log("SIGHUP");
    pod.delete("wide");
    pod.expect_undone("wide");
    assert_eq!(pod.read(INI), before);
    assert!(!pgbouncer.log().contains("authentication failed"));
}

#[test]
fn its_own_user_reaches_the_console_by_the_socket_with_no_password() {
    let mut pod = pgbouncer_pod();
    let lines = format!("unix_socket_dir = {}\n", pod.path("etc").display());
    write_ini(&pod, free_port(), &lines);
    // PgBouncer refuses to be root, so it and the sidecar each get a namespace in which our UID is another.
    let as_one_user = ["unshare", "--map-user=70", "--map-group=70"];
    let mut command = pod.command("/usr/sbin/pgbouncer");
    let pgbouncer = Program::start(&mut wrapped(&as_one_user, command.arg(pod.path(INI))));
    pgbouncer.expect_log("process up");
    pod.start_sidecar();

    expect_set_and_unset(&pod, &pgbouncer);
    pgbouncer.expect_log("pgbouncer access from unix socket");
}

#[test]
fn a_user_from_an_included_file_logs_in_by_a_variable_where_the_auth_file_has_a_hash() {
    let mut pod = pgbouncer_pod();
    write_ini(&pod, free_port(), "unix_socket_dir =\n%include auth.ini\n");
    pod.write(
        "etc/auth.ini",
        "auth_file = users\nstats_users = watcher, other\n",
    );
    let hash = finish(&mut pod.command("md5sum"), "of the watcherwatcher").ok();
    pod.write("etc/users", format!("\"watcher\" \"md5{}\"\n", &hash[..32]));
    let pgbouncer = start_pgbouncer(&pod);

    pod.start_sidecar();
    pod.expect_service("Ready", "as watcher: it needs a password");

    let mut sidecar = pod.sidecar_command("run");
    sidecar
        .env("DB_PASSWORD", "of the watcher")
        .env("PGUSER", "shop");
    sidecar
        .env("PGHOST", pod.path("elsewhere"))
        .env("PGOPTIONS", "-c work_mem=1MB");
    pod.launch(&mut sidecar);
    expect_set_and_unset(&pod, &pgbouncer);
}

#[test]
fn a_config_that_is_elsewhere_is_named_with_the_setting_for_it() {
    let mut pod = pgbouncer_pod();
    pod.write(
        "config.yaml",
        pod.read("config.yaml").replace(INI, "other.ini"),
    );
    let _pgbouncer = start(&mut pod, free_port(), free_port(), "");

    pod.expect_service(
        "Ready",
        &format!("with: {{config: {}}}", pod.path(INI).display()),
    );
}

#[test]
fn an_agent_with_no_target_can_reload_through_the_console() {
    let port = free_port();
    let mut pod = pgbouncer_pod();
    let _pgbouncer = start(&mut pod, port, free_port(), "");
    let before = pod.read(INI);
    let users = format!("auth_file = {}", pod.path("etc/users").display());
    let before = before.replace("auth_file = users", &users);
    pod.write(INI, &before);
    console(port, "RELOAD");
    pod.write(
        "config.yaml",
        pod.read("config.yaml") + "\nreload: reload_by_console",
    );
    pod.start_agent(serde_json::json!({}));
    let config = || finish(&mut psql(port, "pgbouncer", "SHOW CONFIG"), "").ok();

    pod.apply(for_pgbouncer("more").set("default_pool_size", 9));
    pod.expect_state("more", "Applied");
    assert!(config().contains("\ndefault_pool_size|9|"));
    pod.delete("more");
    pod.expect_undone("more");
    assert!(config().contains("\ndefault_pool_size|5|"));
    assert_eq!(pod.read(INI), before);
}
