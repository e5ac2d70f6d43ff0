//! A volume that hangs, as NFS does when its server is gone, stalls its own service and nothing else.

use std::fs;

use crate::support::{Folder, Program, TestPod, eventually, generic, wrapped};

/// The service `slow` keeps `KEYS` on the volume.
const SERVICES: &str = "
service: app
parameters: {trace: {enable: ./act enable, disable: ./act disable}}
---
service: slow
parameters: {level: {type: string, default: warn, set: 'true'}}
KEYS
";

/// Gives a sidecar mounts of its own, which end with it.
pub const OWN_MOUNTS: [&str; 2] = ["unshare", "--mount"];

/// Covers the sidecar's folder `volume` with a FUSE mount that never answers. Needs root.
pub fn hang_volume(sidecar: &Program, folder: &Folder) -> Program {
    let script = r#"exec 3<> /dev/fuse
        mount -icn -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hanging "$0"
        echo mounted
        exec sleep 600"#;
    let mut command = folder.command("nsenter");
    command.args(["--mount", "--target", &sidecar.pid().to_string()]);
    command
        .args(["sh", "-ec", script])
        .arg(folder.path("volume"));
    let holder = Program::start(&mut command);
    holder.expect_log("mounted");
    holder
}

/// Waits until a thread of the sidecar, or a program that it is starting, hangs on the volume.
#[track_caller]
pub fn expect_stall(sidecar: &Program) {
    eventually("the sidecar to hang on the volume", || {
        let threads = fs::read_dir(format!("/proc/{}/task", sidecar.pid())).unwrap();
        threads.flatten().any(|thread| {
            let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
            let children = read("children");
            let hangs = |task: &str| {
                let wchan = fs::read_to_string(format!("/proc/{task}/wchan"));
                wchan.is_ok_and(|function| function.contains("fuse"))
            };
            hangs(thread.file_name().to_str().unwrap()) || children.split(' ').any(hangs)
        })
    });
}

fn start(keys: &str, more_flags: &[&str]) -> TestPod {
    let mut pod = TestPod::new(&SERVICES.replace("KEYS", keys));
    pod.script("volume/reload", "#!/bin/sh");
    pod.write("volume/more.yaml", "service: more");
    let mut command = pod.sidecar_command("run");
    pod.launch(&mut wrapped(&OWN_MOUNTS, command.args(more_flags)));
    pod.sidecar().expect_log(" ready\n");
    pod
}

#[track_caller]
fn expect_probes_to_answer(pod: &TestPod) {
    for path in ["/livez", "/readyz", "/metrics"] {
        assert_eq!(pod.page(path).0, 200, "{path}");
    }
}

#[track_caller]
fn expect_only_the_slow_service_to_stall(keys: &str) {
    let pod = start(keys, &[]);
    let _volume = hang_volume(pod.sidecar(), &pod);
    pod.apply(generic("slow").service("slow").set("level", "debug"));
    expect_stall(pod.sidecar());

    pod.apply(generic("g").set("trace", true));
    pod.expect_state("g", "Applied");
    pod.delete("g");
    pod.expect_undone("g");

    pod.await_ran(["enable", "disable"]);
    expect_probes_to_answer(&pod);
    assert_ne!(pod.entry("slow")["state"], "Applied");
}

#[test]
fn files_that_hang_stall_only_their_service() {
    expect_only_the_slow_service_to_stall(
        "files: [{path: volume/conf, template: '{{ parameters.level }}'}]",
    );
}

#[test]
fn a_lasting_journal_that_hangs_stalls_only_its_service() {
    expect_only_the_slow_service_to_stall("journal: volume/journal");
}

#[test]
fn a_program_that_hangs_as_it_starts_stalls_only_its_service() {
    expect_only_the_slow_service_to_stall("reload: [volume/reload]");
}

#[test]
fn a_new_service_whose_journal_hangs_holds_up_neither_the_others_nor_a_stop() {
    let mut pod = start("", &[]);
    let _volume = hang_volume(pod.sidecar(), &pod);
    let new_service = "---\nservice: new\njournal: volume/journal";
    pod.write("config.yaml", SERVICES.replace("KEYS", new_service));
    expect_stall(pod.sidecar());

    pod.apply(generic("g").set("trace", true));

    pod.await_ran(["enable"]);
    expect_probes_to_answer(&pod);
    assert!(pod.sidecar.as_mut().unwrap().terminate().success());
}

#[test]
fn the_probes_answer_while_the_config_hangs() {
    let pod = start("", &["--config=volume/more.yaml"]);
    let _volume = hang_volume(pod.sidecar(), &pod);
    pod.write("config.yaml", pod.read("config.yaml"));
    expect_stall(pod.sidecar());

    expect_probes_to_answer(&pod);
}
