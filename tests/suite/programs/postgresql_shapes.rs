//! The recipe `postgresql` with no `with`, beside servers that are set up as images and charts do it.

use std::{fs, os::unix::fs::symlink, process::Command};

use super::{
    pod_with,
    postgresql::{PASSWORD, Postgres, copy_data, for_postgres},
    unprivileged,
};
use crate::support::{
    Program, TestPod, eventually, eventually_eq, finish, free_port, postgres_program,
    released_configurator, wrapped,
};

const WRONG_PASSWORD: &str = "password authentication failed";
const HBA: &str = "volume/data/pg_hba.conf";

/// The recipe, for the processes of this test alone, and then these keys.
fn pod_with_keys(keys: &str) -> TestPod {
    let process = format!("{keys}\nprocess:\n  cmdline: FOLDER\n");
    let edits = [
        ("\nprocess:\n", &*format!("\n{process}")),
        ("timeout: 10s", "timeout: 30s"),
    ];
    pod_with("config/postgresql.yaml", &edits)
}

fn start(arguments: &[&str]) -> (TestPod, Postgres) {
    let pod = pod_with_keys("");
    let postgres = Postgres::start(&pod, free_port(), arguments);
    (pod, postgres)
}

/// With the app's variables, as an injected one. `FOLDER` stands for the pod's folder.
fn start_sidecar(pod: &mut TestPod, variables: &[(&str, &str)]) {
    let mut sidecar = pod.sidecar_command("run");
    for (name, value) in variables {
        sidecar.env(name, value.replace("FOLDER", pod.root().to_str().unwrap()));
    }
    pod.launch(&mut sidecar);
    pod.sidecar().expect_log(" ready\n");
}

#[track_caller]
fn expect_set_and_unset(pod: &TestPod, postgres: &Postgres) {
    pod.apply(for_postgres("small").set("work_mem", "64kB"));
    pod.expect_state("small", "Applied");
    assert!(!postgres.sorts_in_memory());
    pod.delete("small");
    pod.expect_undone("small");
    assert!(postgres.sorts_in_memory());
}

fn load_hba(pod: &TestPod, postgres: &Postgres, lines: &str) {
    fs::write(pod.path(HBA), lines).unwrap();
    postgres.reload();
}

#[test]
fn the_official_images_user_is_found_though_the_apps_variables_point_elsewhere() {
    let (mut pod, postgres) = start(&[]);
    postgres
        .run("CREATE ROLE shop SUPERUSER LOGIN PASSWORD 'of the shop'")
        .ok();
    postgres.run("CREATE DATABASE orders").ok();
    load_hba(
        &pod,
        &postgres,
        "host postgres postgres 127.0.0.1/32 md5\nhost orders shop 127.0.0.1/32 md5\n",
    );
    pod.write("secret/password", "of the shop\n");

    #[rustfmt::skip]
    start_sidecar(&mut pod, &[
        ("POSTGRES_USER", "shop"), ("POSTGRES_PASSWORD_FILE", "FOLDER/secret/password"), ("POSTGRES_DB", "orders"),
        ("PGHOST", "FOLDER/elsewhere"), ("PGPORT", &free_port().to_string()), ("PGUSER", "reports"), ("PGDATABASE", "reports"),
        ("PGPASSWORD", "of the reports"), ("PGSERVICE", "reports"), ("PGSSLMODE", "verify-full"),
    ]);

    expect_set_and_unset(&pod, &postgres);
    assert!(!postgres.log().contains(WRONG_PASSWORD));
}

#[test]
fn bitnamis_superuser_is_found_and_outlasts_a_secret_that_is_rotated_first() {
    let (mut pod, postgres) = start(&[]);
    postgres
        .run("CREATE ROLE shop LOGIN PASSWORD 'of the shop'")
        .ok();
    pod.write("secret/password", "of the shop");
    pod.write("secret/postgres-password", PASSWORD);
    let variables = [
        ("POSTGRES_USER", "shop"),
        ("POSTGRES_PASSWORD_FILE", "FOLDER/secret/password"),
        (
            "POSTGRES_POSTGRES_PASSWORD_FILE",
            "FOLDER/secret/postgres-password",
        ),
    ];
    start_sidecar(&mut pod, &variables);
    expect_set_and_unset(&pod, &postgres);
    assert!(!postgres.log().contains("FATAL"));

    pod.write("secret/postgres-password", "the next one");
    let port = postgres.port;
    drop(postgres);
    let postgres = Postgres::start(&pod, port, &[]);
    start_sidecar(&mut pod, &variables);
    expect_set_and_unset(&pod, &postgres);
    assert!(!postgres.log().contains(WRONG_PASSWORD));

    pod.apply(for_postgres("audit").set("log_statement", "ddl"));
    pod.expect_state("audit", "Applied");
    postgres
        .run("ALTER ROLE postgres PASSWORD 'the next one'")
        .ok();
    pod.delete("audit");
    pod.expect_undone("audit");
    postgres.expect_log(r#"parameter "log_statement" removed"#);
}

#[test]
fn repmgrs_user_stands_in_for_a_superuser_with_no_known_password() {
    let (mut pod, postgres) = start(&[]);
    postgres
        .run("CREATE ROLE repmgr SUPERUSER LOGIN PASSWORD 'of the manager'")
        .ok();

    start_sidecar(
        &mut pod,
        &[
            ("REPMGR_USERNAME", "repmgr"),
            ("REPMGR_PASSWORD", "of the manager"),
        ],
    );

    expect_set_and_unset(&pod, &postgres);
}

#[test]
fn a_server_that_takes_only_tls_is_reached_unless_the_config_forbids_it() {
    let mut pod = pod_with_keys("");
    Postgres::make_data(&pod);
    let mut openssl = unprivileged(&pod, "volume", "openssl");
    openssl.args([
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]);
    openssl.args([
        "-subj",
        "/CN=db",
        "-keyout",
        "data/server.key",
        "-out",
        "data/server.crt",
    ]);
    finish(&mut openssl, "").ok();
    fs::write(pod.path(HBA), "hostssl all all 127.0.0.1/32 md5\n").unwrap();
    let postgres = Postgres::start(&pod, free_port(), &["-c", "ssl=on"]);

    start_sidecar(
        &mut pod,
        &[("POSTGRESQL_PASSWORD", PASSWORD), ("PGSSLMODE", "disable")],
    );
    expect_set_and_unset(&pod, &postgres);

    let process = format!(
        "process: {{name: '^postgres$', cmdline: {}}}",
        pod.root().display()
    );
    pod.write(
        "config.yaml",
        format!("recipe: postgresql\nwith: {{tls: false}}\n{process}"),
    );
    pod.expect_service("Ready", "no encryption");
}

#[test]
fn a_socket_is_used_only_if_the_process_that_was_found_answers_on_it() {
    let (mut pod, postgres) = start(&["-k", "."]);
    let other_pod = pod_with_keys("");
    let other = Postgres::start(&other_pod, free_port(), &["-k", "."]);
    let only_the_socket_is_open = "local all all trust\nhost all all 127.0.0.1/32 md5\n";
    load_hba(&pod, &postgres, only_the_socket_is_open);
    load_hba(&other_pod, &other, only_the_socket_is_open);
    let socket = |pod: &TestPod, port| pod.path(&format!("volume/data/.s.PGSQL.{port}"));
    let own_socket = socket(&pod, postgres.port);
    fs::rename(&own_socket, pod.path("aside")).unwrap();
    fs::rename(socket(&other_pod, other.port), &own_socket).unwrap();

    start_sidecar(&mut pod, &[]);
    pod.expect_service("Ready", "another server than process");

    fs::rename(pod.path("aside"), &own_socket).unwrap();
    expect_set_and_unset(&pod, &postgres);
}

#[test]
fn a_failure_says_what_was_tried_and_with_mends_it() {
    let (mut pod, postgres) = start(&[]);
    postgres
        .run("CREATE ROLE shop LOGIN PASSWORD 'of the shop'")
        .ok();
    start_sidecar(
        &mut pod,
        &[
            ("POSTGRES_USER", "shop"),
            ("POSTGRES_PASSWORD", "of the shop"),
        ],
    );

    pod.apply(for_postgres("small").set("work_mem", "64kB"));
    let message = pod.expect_state("small", "Failed");
    for words in [
        "cannot log in to PostgreSQL at ",
        "as shop: it is not a superuser",
        WRONG_PASSWORD,
        "password_file",
    ] {
        assert!(message.contains(words), "{message}");
    }
    pod.delete("small");

    pod.write("secret/admin", PASSWORD);
    let config = "recipe: postgresql
with: {user: postgres, password_file: FOLDER/secret/admin}
process: {name: '^postgres$', cmdline: FOLDER}
timeout: 30s
parameters: {checkpoint: {default: false, enable: psql -c CHECKPOINT, disable: 'true'}}";
    pod.write(
        "config.yaml",
        config.replace("FOLDER", pod.root().to_str().unwrap()),
    );
    pod.apply(for_postgres("own").set("checkpoint", true));
    pod.expect_state("own", "Applied");
    postgres.expect_log("checkpoint starting: immediate force wait");
    expect_set_and_unset(&pod, &postgres);
}

#[test]
fn the_server_of_the_official_images_init_scripts_is_left_alone() {
    let mut pod = pod_with_keys("");
    Postgres::make_data(&pod);
    fs::write(
        pod.path(HBA),
        "local all all trust\nhost all all 127.0.0.1/32 trust\n",
    )
    .unwrap();
    let port = free_port();
    let flags = [
        "-k",
        ".",
        "-c",
        "listen_addresses=",
        "-p",
        &port.to_string(),
    ];
    let temporary = Postgres::start(&pod, port, &flags);
    pod.apply(for_postgres("small").set("work_mem", "64kB"));

    start_sidecar(&mut pod, &[]);
    pod.expect_state("small", "Waiting");
    assert!(pod.report()["services"][0]["pid"].is_null());

    drop(temporary);
    let postgres = Postgres::start(&pod, port, &[]);
    pod.expect_state("small", "Applied");
    assert!(!postgres.sorts_in_memory());
}

#[test]
fn the_server_of_bitnamis_init_scripts_is_left_alone() {
    let mut pod = pod_with_keys("");
    let program = pod.path("bitnami/postgresql/bin/postgres");
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    symlink(postgres_program("postgres"), &program).unwrap();
    pod.write(
        "bitnami/scripts/postgresql/setup.sh",
        "echo started; sleep 600; exit",
    );
    let setup =
        Program::start(Command::new("sh").arg(pod.path("bitnami/scripts/postgresql/setup.sh")));
    setup.expect_log("started");
    let port = free_port();
    let temporary = Postgres::start_program(&pod, &program, port, &[]);
    pod.apply(for_postgres("small").set("work_mem", "64kB"));

    start_sidecar(&mut pod, &[("POSTGRES_PASSWORD", PASSWORD)]);
    eventually("the reason for the wait", || {
        pod.entry("small")
            .to_string()
            .contains("setup.sh still runs")
    });
    assert_eq!(pod.entry("small")["state"], "Waiting");
    assert!(temporary.sorts_in_memory());

    drop((temporary, setup));
    let postgres = Postgres::start_program(&pod, &program, port, &[]);
    pod.expect_state("small", "Applied");
    assert!(!postgres.sorts_in_memory());
}

#[test]
fn a_journal_within_the_data_stops_neither_initdb_nor_a_backup() {
    let mut pod = pod_with_keys("journal: FOLDER/volume/data/configurator");
    pod.apply(for_postgres("small").set("work_mem", "64kB"));
    start_sidecar(&mut pod, &[("POSTGRES_PASSWORD", PASSWORD)]);
    pod.expect_state("small", "Waiting");
    assert!(!pod.has("volume"));

    let postgres = Postgres::start(&pod, free_port(), &[]);
    pod.expect_state("small", "Applied");
    assert!(pod.has("volume/data/configurator/postgresql.journal"));

    // A file that is being replaced is briefly the sidecar's own.
    assert!(pod.sidecar.as_mut().unwrap().terminate().success());
    copy_data(&postgres, &pod_with_keys(""));
}

#[test]
fn what_the_last_release_left_in_its_default_journal_is_undone() {
    let (mut pod, postgres) = start(&[]);
    postgres.run("ALTER SYSTEM SET work_mem = '5MB'").ok();
    postgres.reload();
    let config = format!(
        "recipe: postgresql\nwith: {{port: {}}}\nprocess: {{name: '^postgres$', cmdline: {}}}\ntimeout: 30s",
        postgres.port,
        pod.root().display()
    );
    pod.write("config.yaml", config);
    let start_in_new_pod = |pod: &mut TestPod, mut program: Command| {
        let usual = pod.sidecar_command("run");
        program.args(usual.get_args()).current_dir(pod.root());
        program.envs(
            usual
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        let script = r#"rm -rf state; mount --bind volume /var/lib/postgresql; exec "$@""#;
        let mut sidecar = wrapped(&["unshare", "--mount", "sh", "-ec", script, "-"], &program);
        pod.launch(sidecar.env("PGPASSWORD", PASSWORD));
        pod.sidecar().expect_log(" ready\n");
    };
    start_in_new_pod(&mut pod, released_configurator());
    pod.apply(for_postgres("kept").set("work_mem", "64MB"));
    pod.apply(for_postgres("gone").set("lock_timeout", "3s"));
    pod.expect_state("kept", "Applied");
    pod.expect_state("gone", "Applied");
    pod.kill_sidecar();
    pod.namespace.delete("configreport", &pod.name);
    pod.delete("gone");

    let ours = pod.configurator();
    start_in_new_pod(&mut pod, ours);

    eventually_eq(|| postgres.show("lock_timeout"), "0");
    pod.expect_state("kept", "Applied");
    pod.delete("kept");
    eventually_eq(|| postgres.show("work_mem"), "5MB");
    eventually("the journal to go", || {
        !pod.has("volume/configurator/postgresql.journal")
    });
}
