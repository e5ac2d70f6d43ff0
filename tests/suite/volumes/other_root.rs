//! Paths that lead through `/proc/PID/root` into the app's container, where the sidecar has other files of the same names.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixListener,
    thread,
};

use super::{attributes_of, names_in, seen_by, start_app};
use crate::support::{TestPod, eventually_eq, generic};

/// `links` is in both containers, and leads to the `etc` of whichever follows it.
const APPS_FILES: &str = r#"mount -t tmpfs none etc
echo 'size = 1' >etc/app.conf
echo 'size = 1' >etc/base.conf
ln -s "$PWD/etc/app.conf" etc/current
mkdir etc/source
echo theirs >etc/text
ln -s "$PWD/etc/text" etc/source/text"#;

const CONFIG: &str = "
service: app
sources: {texts: {path: ROOT/links/source}}
parameters:
  size: {type: integer, edit: {path: ROOT/etc/current, format: kv, key: size}}
  depth: {type: integer, edit: {path: /proc/PID/cwd/links/../etc/base.conf, format: kv, key: depth}}
  copied: {type: integer, edit: {from: ROOT/links/current, path: copy.conf, format: kv, key: copied}}
  knock: {default: false, enable: {socket: {address: ROOT/links/socket, send: hello}, match: theirs}, disable: 'true'}
files:
- {path: ROOT/links/made/file, template: '{{ sources.texts.data.text }}'}
- {path: ROOT/links/folder, from: texts}";

#[test]
fn each_path_is_resolved_in_the_apps_root_and_the_sidecars_files_stay() {
    let mut pod = TestPod::new("");
    for name in ["app.conf", "base.conf", "text", "source/text"] {
        pod.write(&format!("etc/{name}"), "size = 7\n");
    }
    std::os::unix::fs::symlink(pod.path("etc"), pod.path("links")).unwrap();
    let app = start_app(&pod, APPS_FILES);
    let listener = UnixListener::bind(format!("/proc/{}/cwd/etc/socket", app.pid())).unwrap();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream)
                .read_line(&mut String::new())
                .unwrap();
            stream.write_all(b"theirs").unwrap();
        }
    });
    let config = CONFIG.replace("ROOT", &format!("/proc/PID/root{}", pod.root().display()));
    pod.write("config.yaml", config.replace("PID", &app.pid().to_string()));
    pod.start_sidecar();
    assert_eq!(seen_by(&app, "etc/made/file"), "theirs\n");
    assert_eq!(seen_by(&app, "etc/folder/text"), "theirs\n");
    assert_eq!(pod.read("copy.conf"), "size = 1\n");

    pod.apply(
        generic("g")
            .set("size", 2)
            .set("depth", 3)
            .set("knock", true),
    );
    pod.expect_state("g", "Applied");
    assert_eq!(seen_by(&app, "etc/app.conf"), "size = 2\n");
    assert_eq!(seen_by(&app, "etc/base.conf"), "size = 1\ndepth = 3\n");
    assert_eq!(attributes_of(&pod, "etc"), [""; 0]);
    fs::write(format!("/proc/{}/cwd/etc/text", app.pid()), "newer").unwrap();
    eventually_eq(|| seen_by(&app, "etc/made/file"), "newer");

    pod.delete("g");
    pod.expect_undone("g");
    assert_eq!(seen_by(&app, "etc/app.conf"), "size = 1\n");
    assert_eq!(seen_by(&app, "etc/base.conf"), "size = 1\n");
    assert_eq!(
        names_in(&pod, "etc"),
        ["app.conf", "base.conf", "source", "text"]
    );
    assert_eq!(pod.read("etc/app.conf"), "size = 7\n");
    assert_eq!(pod.read("etc/base.conf"), "size = 7\n");
}
