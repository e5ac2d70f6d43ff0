//! A sidecar in the PID namespace of PostgreSQL, which takes any child that is killed for a crashed backend.

use std::process::Command;

use procfs::process::{Stat, all_processes};
use rustix::process::{Pid, Signal, kill_process};

use super::{
    NOBODY,
    postgresql::{Postgres, psql},
};
use crate::support::{
    Program, TestPod, eventually, eventually_eq, finish, free_port, generic, postgres_program,
    wrapped,
};

const CONFIG: &str = r#"
service: app
process: {name: '^postgres$'}
parameters:
  slow:
    default: false
    enable: {run: 'sleep 600 & sleep 600 | sleep 600', timeout: 1s}
    disable: 'true'
  daemon:
    default: false
    enable: setsid sh -c 'sleep 600 & exec tail -f /dev/null' &
    disable: 'true'
  held: {default: false, enable: 'sleep 600 & ./act held', disable: 'true'}
"#;

fn children_of(parent: i32) -> Vec<Stat> {
    let all = all_processes().unwrap();
    let stats = all.filter_map(|process| process.ok()?.stat().ok());
    stats.filter(|stat| stat.ppid == parent).collect()
}

fn child_named(parent: i32, name: &str) -> i32 {
    let find = || {
        children_of(parent)
            .into_iter()
            .find(|child| child.comm == name)
    };
    eventually(name, || find().is_some());
    find().unwrap().pid
}

fn start_as_pid_1(pod: &TestPod, port: u16) -> Program {
    Postgres::make_data(pod);
    let mut command = Command::new("unshare");
    command.args(["--pid", "--ipc", "--fork", "--mount-proc"]);
    command.args([format!("--setuid={NOBODY}"), format!("--setgid={NOBODY}")]);
    command
        .arg(postgres_program("postgres"))
        .current_dir(pod.path("volume"));
    command.args([
        "-D",
        "data",
        "-F",
        "-h",
        "127.0.0.1",
        "-k",
        "",
        "-p",
        &port.to_string(),
    ]);
    // It is ended by SIGKILL, and would leave a file in /dev/shm.
    command.args(["-c", "dynamic_shared_memory_type=mmap"]);
    let server = Program::start(&mut command);
    server.expect_log("ready to accept");
    server
}

fn kill(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

#[test]
fn no_process_of_ours_becomes_a_child_of_postgresql() {
    let mut pod = TestPod::new(CONFIG);
    let port = free_port();
    let server = start_as_pid_1(&pod, port);
    let postgres = child_named(server.pid(), "postgres");
    let mut session = Program::start(&mut psql(port, "postgres", "SELECT pg_sleep(600)"));
    let sleepers = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    let count_sleepers = || finish(&mut psql(port, "postgres", sleepers), "").stdout;
    eventually_eq(count_sleepers, "1\n");

    let target = format!("--target={postgres}");
    let folder = format!("--wd={}", pod.root().display());
    let enter = ["nsenter", &target, "--pid", "--mount", &folder];
    pod.launch(&mut wrapped(&enter, &pod.sidecar_command("run")));
    let sidecar = child_named(pod.sidecar().pid(), "configurator");

    pod.apply(generic("slow").set("slow", true));
    pod.expect_state("slow", "Failed");
    pod.delete("slow");
    pod.expect_undone("slow");
    eventually_eq(|| children_of(sidecar).len(), 0);

    pod.apply(generic("daemon").set("daemon", true));
    pod.expect_state("daemon", "Applied");
    kill(child_named(sidecar, "tail"), Signal::KILL);
    child_named(sidecar, "sleep");

    pod.write("hold-held", "");
    pod.apply(generic("held").set("held", true));
    pod.await_ran(["held"]);
    kill(sidecar, Signal::TERM);
    pod.remove("hold-held");
    assert!(pod.sidecar.as_mut().unwrap().wait().success());

    assert_eq!(count_sleepers(), "1\n", "{}", server.log());
    assert!(session.is_running());
    for child in children_of(postgres) {
        assert_eq!(child.comm, "postgres");
    }
}
