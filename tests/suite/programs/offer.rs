//! `offer: all` in the databases' recipes: each setting of each real program is set and undone.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    mysql_server::{self, Maker, Server},
    pgbouncer, pod_with_recipe,
    postgresql::{self, Postgres},
    redis_shapes::VALKEY,
    sweep::{Sweep, Values, values_in},
};
use crate::support::{Program, TestPod, finish, free_port, postgres_program, repository};

fn pod_offering(recipe: &str, process: &str, more: &str) -> TestPod {
    pod_with_recipe(&format!(
        "recipe: {recipe}\nprocess: {{name: '{process}', cmdline: FOLDER}}\ntimeout: 30s\n{more}"
    ))
}

fn path_with(folder: &Path) -> std::ffi::OsString {
    let path = env::var_os("PATH").unwrap();
    env::join_paths(
        [folder.to_owned()]
            .into_iter()
            .chain(env::split_paths(&path)),
    )
    .unwrap()
}

#[test]
fn every_setting_of_postgresql_goes_back() {
    const FILES: [&str; 2] = [
        "volume/data/postgresql.conf",
        "volume/data/postgresql.auto.conf",
    ];
    let offer =
        "offer: [all, default_transaction_read_only, standard_conforming_strings, log_line_prefix]";
    let mut pod = pod_offering("postgresql", "^postgres$", offer);
    let extensions = [
        "-c",
        "shared_preload_libraries=auto_explain,pg_stat_statements",
    ];
    let postgres = Postgres::start(&pod, free_port(), &extensions);
    // Debian's own `psql` is a Perl script that takes longer than the real one.
    let programs = postgres_program("psql");
    let mut sidecar = pod.sidecar_command("run");
    sidecar.env("PATH", path_with(programs.parent().unwrap()));
    pod.launch(sidecar.env("POSTGRES_PASSWORD", postgresql::PASSWORD));
    let files = FILES.map(|file| pod.read(file));

    let sweep = Sweep {
        pod: &pod,
        service: "postgresql",
        read: &|| {
            values_in(
                &postgres
                    .run("SELECT lower(name), reset_val FROM pg_settings")
                    .ok(),
                '|',
            )
        },
        given: "geqo_selection_bias=1.75 max_stack_depth=1024 log_line_prefix=%p'\\$(x):",
    };
    let mut names = sweep.run(|| {});
    assert!(names.iter().any(|name| name == "auto_explain.log_analyze"));
    names.retain(|name| !name.contains('.') && !offer.contains(&format!(" {name}")));
    assert!(names.len() >= 180, "{}", names.len());

    sweep.set_and_undo(
        "work_mem=64kB temp_file_limit=0 default_transaction_read_only=on default_transaction_isolation=serializable \
         max_stack_depth=100kB standard_conforming_strings=off exit_on_error=on client_min_messages=debug5 \
         jit_above_cost=0 jit_inline_above_cost=0 jit_optimize_above_cost=0 idle_session_timeout=1h",
    );
    sweep.expect_refusal("shared_buffers=1GB", "Rejected", "only with a restart");
    sweep.expect_refusal("synchronous_commit=off", "Rejected", "durability");
    sweep.expect_refusal(
        "zero_damaged_pages=on",
        "Rejected",
        "zero_damaged_pages is withheld",
    );
    sweep.expect_refusal("max_wal_size=2MB", "Rejected", "from 32 to");
    sweep.expect_refusal("autovacuum_naptime=1500ms", "Failed", "did not take");
    assert_eq!(FILES.map(|file| pod.read(file)), files);
}

#[test]
fn every_setting_of_mysql_goes_back() {
    let given = "binlog_row_metadata=FULL concurrent_insert=ALWAYS explain_format=JSON log_timestamps=SYSTEM \
        internal_tmp_mem_storage_engine=MEMORY session_track_gtids=OWN_GTID session_track_transaction_info=STATE \
        terminology_use_previous=BEFORE_8_0_26 transaction_isolation=READ-COMMITTED updatable_views_with_limit=NO";
    let names = sweep_mysql(Maker::MySql, given, "max_execution_time=1");
    assert!(names.len() >= 250, "{}", names.len());
}

#[test]
fn every_setting_of_mariadb_goes_back() {
    let given = "innodb_compression_algorithm=none innodb_defragment_fill_factor=0.8 \
        innodb_buffer_pool_size_auto_min=8388608";
    let names = sweep_mysql(
        Maker::MariaDb,
        given,
        "tmp_disk_table_size=1024 max_statement_time=0.0001",
    );
    assert!(names.len() >= 240, "{}", names.len());
}

fn sweep_mysql(maker: Maker, given: &str, harsh: &str) -> Vec<String> {
    let offer = "offer: [all, init_connect, sql_select_limit]";
    let mut pod = pod_offering("mysql", "^(mysqld|mariadbd)$", offer);
    let server = Server::create(&pod, maker, "volume", "");
    let mut command = server.command();
    match maker {
        // As in its images. No SET can turn the last one on.
        Maker::MySql => command.args([
            "--mysqlx=ON",
            "--mysqlx-bind-address=127.0.0.1",
            &format!("--mysqlx-port={}", free_port()),
            &format!(
                "--mysqlx-socket={}",
                pod.path("volume/mysqlx.sock").display()
            ),
            "--innodb-commit-concurrency=8",
        ]),
        Maker::MariaDb => command.arg("--innodb-log-buffer-size=2M"),
    };
    let _process = server.start(&mut command);
    let mut sidecar = server.sidecar_command(&pod);
    pod.launch(sidecar.env("MYSQL_ROOT_PASSWORD", mysql_server::PASSWORD));

    let read = || {
        let mut values = values_in(&server.run("root", "SHOW GLOBAL VARIABLES").ok(), '\t');
        // The server adjusts it while `innodb_thread_concurrency` is set.
        values.remove("innodb_thread_sleep_delay");
        values
    };
    let sweep = Sweep {
        pod: &pod,
        service: "mysql",
        read: &read,
        given: &format!(
            "{given} init_connect=DO('a;b') innodb_max_dirty_pages_pct=80 innodb_io_capacity=150 \
             max_join_size=4294967296 max_allowed_packet=1G tmp_table_size=48MB binlog_cache_size=64K"
        ),
    };
    let mut names = sweep.run(|| {});
    names.retain(|name| name != "init_connect" && name != "sql_select_limit");

    sweep.set_and_undo(&format!(
        "sql_select_limit=0 max_join_size=1 max_allowed_packet=1024 tmp_table_size=16384 big_tables=ON wait_timeout=1 {harsh}"
    ));
    let before = read();
    sweep.expect_refusal("innodb_page_size=4096", "Rejected", "only with a restart");
    sweep.expect_refusal("sync_binlog=7", "Rejected", "durability");
    sweep.expect_refusal(
        "max_insert_delayed_threads=0",
        "Rejected",
        "`max_delayed_threads`",
    );
    sweep.expect_refusal("innodb_io_capacity_max=100", "Failed", "set that first");
    sweep.expect_refusal("read_buffer_size=10000", "Failed", "read_buffer_size");
    sweep.expect_values(&before);
    names
}

#[test]
fn every_setting_of_redis_goes_back_also_in_its_file() {
    // Redis 7.0 has only 112 numbers, switches and choices, and a third of those are withheld.
    let names = sweep_redis("redis", &PathBuf::from("/usr/bin"));
    assert!(names.len() >= 74, "{}", names.len());
}

#[test]
fn every_setting_of_valkey_goes_back_also_in_its_file() {
    let programs = finish(
        Command::new(repository("scripts/conda-program")).arg(VALKEY),
        "",
    )
    .ok();
    let names = sweep_redis("valkey", Path::new(programs.trim()));
    assert!(names.len() >= 90, "{}", names.len());
}

fn sweep_redis(program: &str, folder: &Path) -> Vec<String> {
    let offer = "offer: [all, notify-keyspace-events]";
    let mut pod = pod_offering("redis", "^(redis|valkey)-server$", offer);
    let socket = pod.path("redis.sock");
    let config = format!(
        "unixsocket {}\nport 0\nsave \"\"\nhz 20\nmasterauth 1234\n",
        socket.display()
    );
    pod.write("redis.conf", config);
    let path = path_with(folder);
    pod.launch(pod.sidecar_command("run").env("PATH", &path));
    let start = || {
        let mut server = pod.command(&format!("{program}-server"));
        let server = Program::start(server.env("PATH", &path).arg("redis.conf"));
        server.expect_log("eady to accept connections");
        server
    };
    let run = |words: &[&str]| {
        let mut cli = pod.command("redis-cli");
        finish(cli.args(["-e", "-s", "redis.sock"]).args(words), "").ok()
    };
    let read = || -> Values {
        let answer = run(&["config", "get", "*"]);
        let lines = Vec::from_iter(answer.lines().map(str::to_owned));
        let pairs = lines
            .chunks(2)
            .map(|pair| (pair[0].clone(), pair[1].clone()));
        pairs.collect()
    };
    let server = start();
    let before = read();

    let sweep = Sweep {
        pod: &pod,
        service: "redis",
        read: &read,
        // Debian's build cannot turn the last one on.
        given: "notify-keyspace-events=AKE activedefrag=no",
    };
    // Sentinel does this at each failover.
    let mut names = sweep.run(|| drop(run(&["config", "rewrite"])));
    names.retain(|name| name != "notify-keyspace-events");

    sweep.expect_refusal("databases=1", "Rejected", "only with a restart");
    sweep.expect_refusal("appendonly=yes", "Rejected", "durability");
    sweep.expect_refusal("masterauth=1", "Rejected", "auth");
    sweep.expect_refusal("slave-priority=1", "Rejected", "`replica-priority`");
    sweep.expect_refusal(
        "maxmemory-policy=allkeys-lru",
        "Rejected",
        "`maxmemory_policy`",
    );
    sweep.expect_refusal("hz=1000", "Failed", "did not take");
    drop(server);
    let _server = start();
    sweep.expect_values(&before);
    names
}

#[test]
fn every_setting_of_pgbouncer_goes_back() {
    let port = free_port();
    let more = format!("with: {{config: FOLDER/{}}}\noffer: all", pgbouncer::INI);
    let mut pod = pod_offering("pgbouncer", "^pgbouncer$", &more);
    let _pgbouncer = pgbouncer::start(&mut pod, port, free_port(), "");
    let before = pod.read(pgbouncer::INI);

    let read = || {
        let mut values = values_in(&pgbouncer::console(port, "SHOW CONFIG"), '|');
        for columns in values.values_mut() {
            columns.truncate(columns.find('|').unwrap());
        }
        values
    };
    let sweep = Sweep {
        pod: &pod,
        service: "pgbouncer",
        read: &read,
        given: "",
    };
    let names = sweep.run(|| {});
    assert!(names.len() >= 30, "{}", names.len());

    sweep.expect_refusal("listen_backlog=1", "Rejected", "only with a restart");
    sweep.expect_refusal("verbose=1", "Rejected", "would keep the value");
    assert_eq!(pod.read(pgbouncer::INI), before);
}
