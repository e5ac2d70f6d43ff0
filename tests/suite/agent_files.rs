//! An agent with a target, whose own image has other files at the paths of the app's.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, chown},
};

use rustix::process::Signal;

use crate::support::{Program, TestPod, eventually_eq, finish, generic, wrapped};

const CONFIG: &str = "
service: app
parameters:
  size: {type: integer, edit: {path: FOLDER/etc/app.ini, format: ini, key: pool.size}}
  level: {type: string, default: warn}
files:
- {path: FOLDER/etc/whole.conf, mode: '0600', template: 'level {{ parameters.level }}'}
- {path: FOLDER/etc/new/deep/extra.conf, template: 'level {{ parameters.level }}'}
journal: FOLDER/etc/journal
check: '! grep -q 13 FOLDER/etc/app.ini'
reload: ./act reload";

fn pod() -> TestPod {
    let pod = TestPod::new("");
    pod.write(
        "config.yaml",
        CONFIG.replace("FOLDER", pod.root().to_str().unwrap()),
    );
    pod.write("etc/app.ini", "[pool]\nsize = 7\n");
    pod
}

/// The files of that start of the app's container, in a folder such as the runtime makes.
fn layer(start: u32) -> String {
    format!("overlay-containers/{start}")
}

fn start_app(pod: &TestPod, start: u32) -> Program {
    let layer = layer(start);
    pod.write(&format!("{layer}/app.ini"), "[pool]\nsize = 20\n");
    pod.write(
        &format!("{layer}/whole.conf"),
        format!("made at start {start}"),
    );
    for name in ["app.ini", "whole.conf"] {
        let path = pod.path(&format!("{layer}/{name}"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        chown(&path, Some(101), Some(102)).expect("this test needs root");
    }
    let mut app = pod.command("sh");
    app.args(["-c", "echo started; exec sleep 600"]);
    let container = pod.in_app_container(start, &app);
    // Its files must be in place before a running agent can take it for the app's container.
    let script = format!("mount --bind {layer} etc; exec \"$@\"");
    let with_files = ["unshare", "--mount", "sh", "-ec", &script, "-"];
    let app = Program::start(&mut wrapped(&with_files, &container));
    app.expect_log("started");
    app
}

/// Each entry with its mode, owner, extended attributes and content.
fn snapshot(pod: &TestPod, folder: &str) -> Vec<String> {
    let mut find = pod.command("find");
    find.args([folder, "-printf", "%p %m %U:%G\n"]);
    let mut entries = Vec::new();
    for line in finish(&mut find, "").ok().lines() {
        let (name, _) = line.split_once(' ').unwrap();
        let mut attributes = [0; 1024];
        let length = rustix::fs::listxattr(pod.path(name), &mut attributes[..]).unwrap();
        let attributes = String::from_utf8_lossy(&attributes[..length]);
        entries.push(format!("{line} {attributes:?} {:?}", pod.read(name)));
    }
    entries.sort();
    entries
}

#[test]
fn it_writes_only_for_a_value_and_a_successor_gives_a_new_container_its_own_files_back() {
    let mut pod = pod();
    let own_files = snapshot(&pod, "etc");
    let first = start_app(&pod, 1);
    let files = snapshot(&pod, &layer(1));
    pod.launch(&mut pod.targeted_agent_command());
    pod.expect_ran([]);
    assert_eq!(snapshot(&pod, &layer(1)), files);

    pod.apply(generic("bad").set("size", 13));
    assert!(pod.expect_state("bad", "Failed").contains("check"));
    pod.delete("bad");
    pod.expect_undone("bad");
    pod.apply(generic("g").set("size", 50).set("level", "debug"));
    pod.expect_state("g", "Applied");
    let values = |pod: &TestPod, start| {
        let names = ["app.ini", "whole.conf", "new/deep/extra.conf"];
        names.map(|name| pod.read(&format!("{}/{name}", layer(start))))
    };
    let expected = ["[pool]\nsize = 50\n", "level debug", "level debug"];
    assert_eq!(values(&pod, 1), expected);

    pod.kill_sidecar();
    drop(first);
    let second = start_app(&pod, 2);
    let files = snapshot(&pod, &layer(2));
    pod.launch(&mut pod.targeted_agent_command());
    eventually_eq(|| values(&pod, 2), expected);

    // As with `shareProcessNamespace`, this one outlives the app.
    pod.catch_up();
    drop(second);
    let _third = start_app(&pod, 3);
    eventually_eq(|| values(&pod, 3), expected);
    pod.catch_up();
    pod.take_ran();
    pod.delete("g");
    pod.expect_ran(["reload"]);
    assert_eq!(
        values(&pod, 3),
        ["[pool]\nsize = 20\n", "made at start 3", ""]
    );

    pod.sidecar().signal(Signal::TERM);
    assert_eq!(pod.await_agent_exit().0, Some(0));
    let as_third = |line: &String| {
        line.replace("containers/2", "containers/3")
            .replace("start 2", "start 3")
    };
    assert_eq!(
        snapshot(&pod, &layer(3)),
        Vec::from_iter(files.iter().map(as_third))
    );
    assert_eq!(snapshot(&pod, "etc"), own_files);
}

#[test]
fn one_that_cannot_enter_the_apps_root_refuses_a_check_that_would_judge_its_own_files() {
    let mut pod = pod();
    let _app = start_app(&pod, 1);
    let files = snapshot(&pod, &layer(1));
    let agent = pod.targeted_agent_command();
    pod.launch(&mut wrapped(
        &[
            "setpriv",
            "--bounding-set=-sys_chroot",
            "--inh-caps=-sys_chroot",
        ],
        &agent,
    ));

    let (code, message) = pod.await_agent_exit();
    assert_ne!(code, Some(0));
    assert!(message.contains("{{ process.root }}"), "{message}");
    assert_eq!(snapshot(&pod, &layer(1)), files);
}
