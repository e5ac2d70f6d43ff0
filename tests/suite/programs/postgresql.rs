//! The recipe `postgresql`, against Debian's PostgreSQL.

use std::{fs, fs::Permissions, os::unix::fs::PermissionsExt, path::Path, process::Command};

use rustix::process::Signal;

use super::{pod_with_recipe, unprivileged};
use crate::support::{
    Finished, Folder, Generic, Program, TestPod, eventually_eq, finish, free_port, generic,
    postgres_program,
};

pub const PASSWORD: &str = "it's $ecret";

pub struct Postgres {
    pub port: u16,
    server: Program,
}

impl Postgres {
    /// Starts it on the data in `volume/data`, which is made the first time.
    pub fn start(folder: &Folder, port: u16, arguments: &[&str]) -> Self {
        Self::start_program(folder, &postgres_program("postgres"), port, arguments)
    }

    pub fn make_data(folder: &Folder) {
        folder.write("volume/password", PASSWORD);
        let mut initdb = unprivileged(folder, "volume", postgres_program("initdb"));
        initdb.args(["--no-sync", "--auth=md5", "--pwfile=password"]);
        initdb.args(["--username=postgres", "--no-locale", "data"]);
        finish(&mut initdb, "").ok();
    }

    pub fn start_program(folder: &Folder, program: &Path, port: u16, arguments: &[&str]) -> Self {
        if !folder.has("volume/data/PG_VERSION") {
            Self::make_data(folder);
        }
        let mut command = unprivileged(folder, "volume", program);
        command.arg("-D").arg(folder.path("volume/data"));
        command.args(["-F", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        // After a KILL it would leave its shared memory behind.
        let server = Program::start(command.args(arguments)).stopped_by(Signal::INT);
        server.expect_log("ready to accept");
        Self { port, server }
    }

    pub fn log(&self) -> String {
        self.server.log()
    }

    #[track_caller]
    pub fn expect_log(&self, words: &str) {
        self.server.expect_log(words);
    }

    /// It takes no login, and no new one is served before the files are loaded.
    pub fn reload(&self) {
        self.server.signal(Signal::HUP);
        self.expect_log("received SIGHUP");
    }

    pub fn run(&self, statement: &str) -> Finished {
        finish(&mut psql(self.port, "postgres", statement), "")
    }

    pub fn show(&self, name: &str) -> String {
        self.run(&format!("SHOW {name}")).stdout.trim().to_owned()
    }

    /// Whether a statement that runs now is logged.
    fn logs(&self, statement: &str) -> bool {
        let logged_before = self.server.log().len();
        self.run(statement).ok();
        self.server.log()[logged_before..].contains(statement)
    }

    pub fn sorts_in_memory(&self) -> bool {
        let sort = "EXPLAIN ANALYZE SELECT * FROM generate_series(1, 20000) n ORDER BY -n";
        self.run(sort).ok().contains("quicksort")
    }
}

/// Makes the data of a replica in `volume/data`.
pub fn copy_data(primary: &Postgres, folder: &Folder) {
    folder.write("volume/password", PASSWORD);
    let mut copy = unprivileged(folder, "volume", postgres_program("pg_basebackup"));
    copy.args(["--pgdata=data", "--write-recovery-conf"]);
    copy.args(["--checkpoint=fast", "--no-sync"]);
    copy.args(["-h", "127.0.0.1", "-U", "postgres"]);
    copy.args(["-p", &primary.port.to_string()]);
    finish(copy.env("PGPASSWORD", PASSWORD), "").ok();
}

pub fn psql(port: u16, database: &str, statement: &str) -> Command {
    let mut command = Command::new("psql");
    command.args(["-XAt", "-h", "127.0.0.1", "-U", "postgres", "-d", database]);
    command.args(["-p", &port.to_string(), "-c", statement]);
    command.env("PGPASSWORD", PASSWORD);
    command
}

/// Parameters as docs/reference/recipes.md adds them.
const ADDED_PARAMETERS: &str = r#"
parameters:
  shared_buffers: &added
    type: string
    get: eval "$FUNCTIONS"; get_setting
    set: eval "$FUNCTIONS"; set_setting
    unset: eval "$FUNCTIONS"; reset_setting
    reapply: never
  search_path: *added
  wal_compression: *added
  idle_session_timeout: *added"#;

const AUTO_CONF: &str = "volume/data/postgresql.auto.conf";
const CONF: &str = "volume/data/postgresql.conf";

fn postgres_pod(port: u16) -> TestPod {
    pod_with_recipe(&format!(
        "recipe: postgresql
with: {{port: {port}, password_env: SECRET}}
process: {{name: '^postgres$', cmdline: FOLDER}}
timeout: 30s
env: {{EXEMPT: backup}}{ADDED_PARAMETERS}"
    ))
}

fn start(arguments: &[&str]) -> (TestPod, Postgres) {
    let port = free_port();
    let mut pod = postgres_pod(port);
    let postgres = Postgres::start(&pod, port, arguments);
    start_sidecar(&mut pod);
    (pod, postgres)
}

fn start_sidecar(pod: &mut TestPod) {
    pod.launch(pod.sidecar_command("run").env("SECRET", PASSWORD));
    pod.sidecar().expect_log(" ready\n");
}

pub fn for_postgres(name: &str) -> Generic {
    generic(name).service("postgresql")
}

/// In place, so that the file keeps its owner.
fn append(pod: &TestPod, file: &str, text: &str) {
    fs::write(pod.path(file), pod.read(file) + text).unwrap();
}

/// Sets it, and makes sure that it fails with these words and leaves nothing behind.
#[track_caller]
fn expect_refusal(pod: &TestPod, name: &str, value: &str, words: &str) {
    let before = pod.read(AUTO_CONF);
    pod.apply(for_postgres("refused").set(name, value));
    let message = pod.expect_state("refused", "Failed");
    assert!(message.contains(words), "{message}");
    pod.delete("refused");
    pod.expect_undone("refused");
    assert_eq!(pod.read(AUTO_CONF), before);
}

#[test]
fn each_parameter_changes_what_postgres_does_and_goes_back() {
    const SLOW: &str = "SELECT pg_sleep(0.05)";
    const DDL: &str = "CREATE TEMP TABLE scratch ()";
    let (pod, postgres) = start(&[]);
    let before = pod.read(AUTO_CONF);

    let tuning = for_postgres("tuning")
        .set("log_min_duration_statement", "20ms")
        .set("work_mem", "64kB");
    pod.apply(tuning);
    pod.expect_state("tuning", "Applied");
    assert!(postgres.logs(SLOW));
    assert!(!postgres.sorts_in_memory());

    // The sidecar's own statements take longer than this, and must still take it back.
    let strict = for_postgres("strict")
        .set("statement_timeout", "1ms")
        .set("lock_timeout", "2s")
        .set("idle_in_transaction_session_timeout", "1min");
    pod.apply(strict.clone());
    pod.expect_state("strict", "Applied");
    assert!(postgres.run(SLOW).failed().contains("statement timeout"));
    pod.apply(strict.set("statement_timeout", "1h"));
    pod.expect_state("strict", "Applied");
    assert_eq!(postgres.show("lock_timeout"), "2s");
    assert_eq!(postgres.show("idle_in_transaction_session_timeout"), "1min");

    pod.delete("strict");
    pod.delete("tuning");
    pod.expect_undone("strict");
    pod.expect_undone("tuning");
    pod.apply(for_postgres("audit").set("log_statement", "ddl"));
    pod.expect_state("audit", "Applied");
    assert!(postgres.logs(DDL));
    assert!(!postgres.logs(SLOW));
    assert!(postgres.sorts_in_memory());

    pod.delete("audit");
    pod.expect_undone("audit");
    assert!(!postgres.logs(DDL));
    assert_eq!(pod.read(AUTO_CONF), before);
}

#[test]
fn a_new_pod_on_the_same_volume_goes_back_to_the_first_value() {
    let (mut pod, postgres) = start(&[]);
    postgres.run("ALTER SYSTEM SET work_mem = '5MB'").ok();
    postgres.run("SELECT pg_reload_conf()").ok();
    let tuning = for_postgres("tuning")
        .set("work_mem", "64MB")
        .set("lock_timeout", "3s");
    pod.apply(tuning);
    pod.expect_state("tuning", "Applied");

    let port = postgres.port;
    pod.kill_sidecar();
    drop(postgres);
    fs::remove_dir_all(pod.path("state")).unwrap();
    let postgres = Postgres::start(&pod, port, &[]);
    start_sidecar(&mut pod);
    pod.catch_up();
    assert_eq!(postgres.show("work_mem"), "64MB");

    pod.delete("tuning");
    eventually_eq(|| postgres.show("work_mem"), "5MB");
    eventually_eq(|| postgres.show("lock_timeout"), "0");
}

#[test]
fn a_value_that_postgres_would_not_take_up_fails() {
    let (pod, postgres) = start(&["-c", "log_statement=none"]);

    pod.apply(for_postgres("small").set("work_mem", "1kB"));
    let message = pod.expect_state("small", "Failed");
    assert!(message.contains("outside the valid range"), "{message}");
    pod.delete("small");

    pod.apply(for_postgres("audit").set("log_statement", "all"));
    let message = pod.expect_state("audit", "Failed");
    assert!(message.contains("on the command line"), "{message}");
    pod.delete("audit");
    pod.expect_undone("audit");

    append(&pod, CONF, "not a setting\n");
    pod.apply(for_postgres("large").set("work_mem", "64MB"));
    let message = pod.expect_state("large", "Failed");
    assert!(message.contains("syntax error"), "{message}");
    assert_eq!(postgres.show("work_mem"), "4MB");
}

#[test]
fn a_value_that_needs_a_restart_or_is_overridden_or_cannot_be_written_is_refused() {
    let (pod, postgres) = start(&[]);
    expect_refusal(
        &pod,
        "shared_buffers",
        "64MB",
        "changes only with a restart",
    );

    let roles = "CREATE ROLE app LOGIN; ALTER ROLE app SET work_mem = '1MB';
        ALTER DATABASE template1 SET lock_timeout = '1s';
        CREATE ROLE backup LOGIN; ALTER ROLE backup SET statement_timeout = 0";
    postgres.run(roles).ok();
    expect_refusal(&pod, "work_mem", "64MB", "is set for the role app");
    expect_refusal(&pod, "lock_timeout", "5s", "for the database template1");
    pod.apply(for_postgres("strict").set("statement_timeout", "1h"));
    pod.expect_state("strict", "Applied");

    fs::set_permissions(pod.path(AUTO_CONF), Permissions::from_mode(0o400)).unwrap();
    fs::set_permissions(pod.path("volume/data"), Permissions::from_mode(0o500)).unwrap();
    expect_refusal(&pod, "log_statement", "all", "Permission denied");
    fs::set_permissions(pod.path("volume/data"), Permissions::from_mode(0o700)).unwrap();
}

#[test]
fn someone_elses_pending_edit_is_not_loaded() {
    let (pod, postgres) = start(&[]);
    let own = pod.read(CONF);

    append(&pod, CONF, "statement_timeout = 2min\n");
    expect_refusal(&pod, "log_statement", "all", "statement_timeout at /");
    assert_eq!(postgres.show("statement_timeout"), "0");

    fs::write(
        pod.path(CONF),
        own.replace("\nmax_wal_size = 1GB", "\nmax_wal_size = 1024MB"),
    )
    .unwrap();
    postgres.run("ALTER SYSTEM SET work_mem = '5MB'").ok();
    expect_refusal(&pod, "log_statement", "all", "not ours: work_mem at /");
    assert_eq!(postgres.show("work_mem"), "4MB");

    postgres.run("SELECT pg_reload_conf()").ok();
    pod.apply(for_postgres("audit").set("log_statement", "all"));
    pod.expect_state("audit", "Applied");

    postgres.run("ALTER SYSTEM SET work_mem = '6MB'").ok();
    pod.delete("audit");
    pod.expect_undone("audit");
    assert_eq!(postgres.show("log_statement"), "none");
}

#[test]
fn an_edit_of_any_type_is_pending_until_it_is_loaded_however_it_is_spelt() {
    let (pod, postgres) = start(&[]);
    let edits = [
        ("wal_compression", "on"),
        ("log_statement", "DDL"),
        ("log_lock_waits", "yes"),
        ("effective_cache_size", "1 GB"),
        ("random_page_cost", "1.23456789"),
        ("archive_command", "true"),
        ("timezone", "europe/paris"),
        ("datestyle", "iso"),
        ("log_min_messages", "debug"),
        ("default_text_search_config", "german"),
        ("log_directory", "logs/"),
        ("log_file_mode", "00640"),
        ("temp_file_limit", "30.1GB"),
        ("geqo_threshold", "0x10"),
    ];
    for (name, value) in edits {
        append(&pod, CONF, &format!("{name} = '{value}'\n"));
    }
    expect_refusal(&pod, "work_mem", "64MB", "not ours");

    postgres.run("SELECT pg_reload_conf()").ok();
    eventually_eq(|| postgres.show("wal_compression"), "pglz");
    append(&pod, CONF, "# Only a comment.\n");
    append(&pod, "volume/data/pg_hba.conf", "# Only a comment.\n");
    pod.apply(for_postgres("tuning").set("work_mem", "64MB"));
    pod.expect_state("tuning", "Applied");

    let loaded = pod.read(CONF);
    for (name, value) in [
        ("wal_compression", "off"),
        ("log_statement", "MOD"),
        ("random_page_cost", "1.3"),
        ("archive_command", "false"),
    ] {
        fs::write(pod.path(CONF), format!("{loaded}{name} = '{value}'\n")).unwrap();
        expect_refusal(&pod, "lock_timeout", "5s", &format!("not ours: {name} at"));
    }
}

#[test]
fn an_added_parameter_takes_both_names_of_one_value() {
    let (pod, postgres) = start(&[]);
    postgres.run("ALTER SYSTEM SET wal_compression = on").ok();
    postgres.run("SELECT pg_reload_conf()").ok();

    for value in ["pglz", "on", "off", "pglz"] {
        pod.apply(for_postgres("added").set("wal_compression", value));
        pod.expect_state("added", "Applied");
    }

    pod.delete("added");
    pod.expect_undone("added");
    assert!(pod.read(AUTO_CONF).contains("wal_compression = 'on'"));
}

#[test]
fn added_parameters_go_back_though_one_is_a_list_and_one_ends_sessions() {
    let (pod, postgres) = start(&[]);
    postgres
        .run("ALTER SYSTEM SET search_path = shop, public")
        .ok();
    postgres.run("SELECT pg_reload_conf()").ok();

    let added = for_postgres("added")
        .set("search_path", "audit")
        .set("idle_session_timeout", "1h");
    pod.apply(added);
    pod.expect_state("added", "Applied");
    assert_eq!(postgres.show("search_path"), "audit");

    pod.delete("added");
    pod.expect_undone("added");
    assert_eq!(postgres.show("search_path"), "shop, public");
    assert_eq!(postgres.show("idle_session_timeout"), "0");
}

#[test]
fn a_replica_that_was_copied_with_our_value_goes_back_too() {
    let (pod, primary) = start(&[]);
    primary.run("ALTER SYSTEM SET work_mem = '5MB'").ok();
    primary.run("SELECT pg_reload_conf()").ok();
    let tuning = for_postgres("tuning")
        .set("work_mem", "64MB")
        .set("lock_timeout", "3s");
    pod.apply(tuning.clone());
    pod.expect_state("tuning", "Applied");

    let port = free_port();
    let mut replica_pod = postgres_pod(port);
    copy_data(&primary, &replica_pod);
    let replica = Postgres::start(&replica_pod, port, &[]);
    replica_pod.apply(tuning);
    start_sidecar(&mut replica_pod);
    replica_pod.expect_state("tuning", "Applied");

    replica_pod.delete("tuning");
    replica_pod.expect_undone("tuning");
    assert_eq!(replica.show("work_mem"), "5MB");
    assert_eq!(replica.show("lock_timeout"), "0");
    assert!(!replica_pod.read(AUTO_CONF).contains("configurator"));
}

#[test]
fn get_shows_what_postgres_uses_and_what_it_used_before() {
    let (mut pod, postgres) = start(&[]);
    let get = |pod: &TestPod| {
        let mut get = pod.configurator();
        get.env("KUBECONFIG", &pod.kubeconfig);
        get.args([
            "get",
            "postgresql",
            "work_mem",
            "-o",
            "json",
            "--timeout",
            "40s",
        ]);
        let answer = finish(get.args(["-n", &pod.namespace.name]), "").ok();
        answer.parse::<serde_json::Value>().unwrap()["values"][0].take()
    };
    pod.expect_service("Ready", "");
    assert_eq!(get(&pod)["value"], "4MB");

    pod.apply(for_postgres("tuning").set("work_mem", "65536kB"));
    pod.expect_state("tuning", "Applied");
    eventually_eq(|| postgres.show("work_mem"), "64MB");
    let changed = get(&pod);
    assert_eq!([&changed["value"], &changed["original"]], ["64MB", "4MB"]);
    assert_eq!(changed["differsFromGeneric"], false);

    postgres
        .run("ALTER ROLE postgres PASSWORD 'another one'")
        .ok();
    start_sidecar(&mut pod);
    pod.expect_service("Ready", "password authentication failed");
    assert_eq!(get(&pod)["reason"], "ReadFailed");
}

#[test]
fn an_agent_that_is_stopped_with_the_server_takes_its_values_out_of_the_file() {
    let mut pod = TestPod::new("recipe: postgresql");
    let postgres = Postgres::start(&pod, free_port(), &[]);
    postgres.run("ALTER SYSTEM SET lock_timeout = '7s'").ok();
    postgres.reload();
    let before = pod.read(AUTO_CONF);
    pod.start_agent(serde_json::json!({
        "args": ["-p", postgres.port.to_string()],
        "env": [
            {"name": "PGDATA", "value": pod.path("volume/data")},
            {"name": "POSTGRES_PASSWORD", "value": PASSWORD},
        ],
    }));
    let values = generic("tight").service("postgresql");
    pod.apply(values.set("lock_timeout", "1s").set("work_mem", "64MB"));
    pod.expect_state("tight", "Applied");
    assert_eq!(postgres.show("work_mem"), "64MB");

    drop(postgres);
    pod.sidecar().signal(Signal::TERM);
    pod.await_agent_exit();
    assert_eq!(pod.read(AUTO_CONF), before);
}
