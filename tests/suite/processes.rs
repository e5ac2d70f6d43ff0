//! Finding and signalling real processes, and what is said of a command's output.

use std::collections::BTreeSet;

use crate::support::{
    Folder, Program, TestPod, eventually, eventually_eq, finish, generic, is_alive, wrapped,
};

/// It notes each HUP, and has a worker of its own name.
const SERVER: &str = "#!/bin/bash
trap 'echo hup $$ >> ran' HUP
(while :; do sleep 0.05; done) &
echo started
while :; do wait; done
";

/// It ends with its parent, since tini puts it in a process group of its own, which the test does not kill.
const CHILD_OF_TINI: &str = "#!/bin/bash
trap 'echo hup' HUP
echo started
while kill -0 $PPID; do sleep 0.05; done
";

/// A service that is reloaded by a HUP, for the process with this command line.
const RELOADED_BY_HUP: &str = "
service: app
process: {cmdline: '^CMDLINE$'}
parameters: {trace: {enable: 'true', disable: 'true'}}
reload: {signal: HUP, timeout: TIMEOUT}";

const AS_NOBODY: [&str; 3] = ["--reuid=65534", "--regid=65534", "--clear-groups"];
const WITH_KILL_ALONE: [&str; 2] = ["setpriv", "--bounding-set=-all,+kill"];

fn start_server(folder: &Folder, name: &str) -> Program {
    folder.script(name, SERVER);
    let program = Program::start(&mut folder.command(&format!("./{name}")));
    program.expect_log("started");
    program
}

/// An argument for `sleep` that no other test uses.
fn unique_seconds(pod: &TestPod) -> String {
    let digits = pod
        .namespace
        .name
        .replace(|c: char| !c.is_ascii_digit(), "");
    format!("600.{digits}")
}

fn reload_by_hup(pod: &TestPod, cmdline: &str, timeout: &str) {
    let config = RELOADED_BY_HUP
        .replace("CMDLINE", cmdline)
        .replace("TIMEOUT", timeout);
    pod.write("config.yaml", config);
}

/// As the service's process, under another user. tini waits for signals in `sigtimedwait`, and passes each to its child.
fn start_tini(pod: &TestPod, timeout: &str) -> Program {
    let name = format!("./{}", pod.namespace.name);
    pod.script(&name, CHILD_OF_TINI);
    reload_by_hup(pod, &format!("tini -s {name}"), timeout);
    let tini = Program::start(
        pod.command("setpriv")
            .args(AS_NOBODY)
            .args(["tini", "-s", &name]),
    );
    tini.expect_log("started");
    tini
}

/// This needs the tests to run as root.
fn start_sidecar_with_kill_alone(pod: &mut TestPod) {
    pod.launch(&mut wrapped(&WITH_KILL_ALONE, &pod.sidecar_command("run")));
    pod.sidecar().expect_log(" ready\n");
}

fn expect_signal_withheld(pod: &TestPod) {
    eventually("the signal to be withheld", || {
        let entry = pod.entry("g").to_string();
        entry.contains("shows no handler for HUP, so it was not sent")
    });
}

#[test]
fn the_oldest_master_is_the_pid_and_a_signal_goes_to_each_master() {
    let mut pod = TestPod::new("");
    let name = format!("a-long-name-of-{}", pod.namespace.name);
    let config = r#"
service: app
process: {name: '^NAME$'}
parameters:
  trace:
    enable: echo {{ process.pid }} $CONFIGURATOR_PID, {{ process.pids }}, {{ process.parent }} {{ process.root }} > seen
    disable: 'true'
reload: {signal: SIGHUP}"#;
    pod.write("config.yaml", config.replace("NAME", &name));
    let servers = [
        start_server(&pod, &name),
        start_server(&pod, &name),
        start_server(&pod, &format!("{name}-too")),
    ];
    let [first, second, _] = servers.each_ref().map(Program::pid);
    let parent = std::process::id();
    pod.start_sidecar();

    pod.apply(generic("g").set("trace", true));

    pod.expect_file(
        "seen",
        &format!("{first} {first}, {first} {second}, {parent} /proc/{first}/root\n"),
    );
    eventually("both to be signalled", || {
        let ran = pod.ran();
        ran.len() == 2
            && ran.contains(&format!("hup {first}"))
            && ran.contains(&format!("hup {second}"))
    });
    let listing = finish(pod.configurator().args(["check", "config.yaml"]), "").ok();
    assert!(listing.contains(&format!("process: {first}, {second}\n")));
}

/// A pod whose service is the servers with the name that it gives, and one that runs.
fn pod_with_server(rest_of_config: &str) -> (TestPod, String, Program) {
    let mut pod = TestPod::new("");
    let name = format!("server-{}", pod.namespace.name);
    let config = format!("service: app\nprocess: {{name: '^{name}$'}}\n{rest_of_config}");
    pod.write("config.yaml", config);
    let server = start_server(&pod, &name);
    pod.start_sidecar();
    (pod, name, server)
}

#[test]
fn a_process_that_starts_later_gets_the_very_next_reload_once() {
    let config = "parameters: {trace: {enable: 'true', disable: 'true'}}\nreload: {signal: HUP}";
    let (pod, name, first) = pod_with_server(config);
    let second = start_server(&pod, &name);

    pod.apply(generic("g").set("trace", true));

    pod.expect_state("g", "Applied");
    let hups = BTreeSet::from([&first, &second].map(|server| format!("hup {}", server.pid())));
    eventually_eq(|| BTreeSet::from_iter(pod.ran()), hups);
    pod.catch_up();
    assert_eq!(pod.ran().len(), 2);
}

#[test]
fn a_value_is_set_again_when_a_process_joins_and_when_it_comes_back() {
    let config = "parameters: {trace: {enable: 'echo {{ process.pids }} > seen', disable: 'true'}}";
    let (pod, name, first) = pod_with_server(config);
    pod.apply(generic("g").set("trace", true));
    pod.expect_file("seen", &format!("{}\n", first.pid()));

    for _ in 0..2 {
        let second = start_server(&pod, &name);
        pod.expect_file("seen", &format!("{} {}\n", first.pid(), second.pid()));
    }
    pod.expect_state("g", "Applied");
}

#[test]
fn the_sidecar_its_commands_and_zombies_never_match() {
    let mut pod = TestPod::new("");
    let name = format!("z{}", pod.namespace.name.replace("test-", ""));
    // The second service would match the sidecar, whose command line names this file.
    let config = "
service: a
process: {name: '^NAME$'}
---
service: b
process: {cmdline: 'NAME[.]yaml'}
---
service: app
parameters: {x: {enable: './NAME enable', disable: 'true'}}";
    pod.write(&format!("{name}.yaml"), config.replace("NAME", &name));
    pod.write("config.yaml", "service: unused");
    pod.script(&name, &pod.read("act"));
    // The shell becomes a sleep, which never reaps its child.
    let make_zombie = format!("./{name} zombie & exec sleep 600");
    let parent = Program::start(pod.command("sh").args(["-c", &make_zombie]));
    pod.await_ran(["zombie"]);
    let children = format!("/proc/{0}/task/{0}/children", parent.pid());
    eventually("the script to end", || {
        let pids = std::fs::read_to_string(&children).unwrap();
        !pids.split_whitespace().any(is_alive)
    });
    pod.launch(
        pod.sidecar_command("run")
            .arg(format!("--config={name}.yaml")),
    );
    pod.write("hold-enable", "");
    pod.apply(generic("g").set("x", true));
    pod.await_ran(["enable"]);

    // The scan that finds this one has passed over the others.
    let real = start_server(&Folder::new(), &name);

    eventually("the real one alone", || {
        pod.report()["services"][0]["pid"] == real.pid()
    });
    assert_eq!(pod.sidecar().log().matches("found the process").count(), 1);
    pod.remove("hold-enable");
}

#[test]
fn a_process_that_would_die_of_the_signal_is_not_sent_it() {
    let mut pod = TestPod::new("");
    let seconds = unique_seconds(&pod);
    reload_by_hup(&pod, &format!("sleep {seconds}"), "300ms");
    let mut sleeper = Program::start(pod.command("sleep").arg(&seconds));
    pod.start_sidecar();

    pod.apply(generic("g").set("trace", true));
    eventually("the reload to wait", || {
        pod.entry("g")["reason"] == "WaitingForApp"
    });
    assert!(
        pod.expect_state("g", "Waiting")
            .contains("does not handle HUP, so it was not sent")
    );
    assert!(sleeper.is_running());
}

#[test]
fn a_process_in_sigwait_is_signalled_by_a_sidecar_that_may_inspect_it() {
    let mut pod = TestPod::new("");
    let tini = start_tini(&pod, "30s");
    pod.start_sidecar();

    pod.apply(generic("g").set("trace", true));

    pod.expect_state("g", "Applied");
    tini.expect_log("hup");
}

#[test]
fn root_with_kill_alone_withholds_the_signal_from_tini_and_can_signal_its_child() {
    let mut pod = TestPod::new("");
    let tini = start_tini(&pod, "300ms");
    start_sidecar_with_kill_alone(&mut pod);

    pod.apply(generic("g").set("trace", true));
    expect_signal_withheld(&pod);
    assert!(!tini.log().contains("hup"));

    reload_by_hup(&pod, &format!("/bin/bash ./{}", pod.namespace.name), "30s");
    pod.expect_state("g", "Applied");
    tini.expect_log("hup");
}

#[test]
fn root_with_kill_alone_never_stops_a_process_to_look_at_it() {
    let mut pod = TestPod::new("");
    let seconds = unique_seconds(&pod);
    reload_by_hup(&pod, &format!("sleep {seconds}"), "300ms");
    // strace prints each signal that the process gets.
    let mut traced = pod.command("strace");
    traced.args(["--trace=none", "--user=nobody", "sleep", &seconds]);
    let mut sleeper = Program::start(&mut traced);
    start_sidecar_with_kill_alone(&mut pod);

    pod.apply(generic("g").set("trace", true));

    expect_signal_withheld(&pod);
    assert_eq!(sleeper.log(), "");
    assert!(sleeper.is_running());
}

#[test]
fn a_failed_match_shows_what_came_exactly_and_briefly() {
    let pod = TestPod::start(
        r#"
service: app
parameters:
  newline: {enable: {run: echo 64MB, match: '^64MB$'}, disable: 'true'}
  long: {type: integer, get: {run: seq 5000, match: 'size (\d+)'}, set: 'true'}"#,
    );

    pod.apply(generic("newline").set("newline", true));
    pod.apply(generic("long").set("long", 1));

    let message = pod.expect_state("newline", "Failed");
    assert!(message.contains(r#"got "64MB\n""#), "{message}");
    let message = pod.expect_state("long", "Failed");
    assert!(message.contains(r#"\n5000\n" (23893 bytes)"#), "{message}");
    assert!(message.len() < 500, "{message}");
}
