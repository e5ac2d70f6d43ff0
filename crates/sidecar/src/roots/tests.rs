use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use super::*;

/// A process that has a tmpfs of its own over the folder `private`, and works there.
struct Container {
    process: Child,
    folder: TempDir,
}

impl Container {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("private")).unwrap();
        fs::write(folder.path().join("private/file"), "ours").unwrap();
        fs::write(folder.path().join("shared"), "both").unwrap();
        let script = r#"mount -t tmpfs none private; cd private; mkdir sub; printf theirs >file
            ln -s "$PWD/file" absolute; ln -s "$PWD/sub" folder; ln -s "$PWD/loop" loop; ln -s "$PWD/new" dangling
            ln -s "../../../../../../../../..$PWD/file" above
            echo ready; read -r _"#;
        let mut process = Command::new("unshare")
            .args(["--mount", "sh", "-ec", script])
            .current_dir(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        assert_eq!(
            lines.next().expect("this test needs root").unwrap(),
            "ready"
        );
        Self { process, folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        let root = root_of(self.process.id().cast_signed());
        below(&root, &self.folder.path().join(name))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        self.process.wait().unwrap();
    }
}

#[test]
fn no_way_to_a_file_in_another_root_leads_to_our_own() {
    let container = Container::start();
    let own_link = container.folder.path().join("link");
    std::os::unix::fs::symlink(container.path("private/absolute"), &own_link).unwrap();
    let pid = container.process.id();
    let paths = [
        container.path("private/file"),
        container.path("private/absolute"),
        container.path("private/above"),
        container.path("private/folder/../file"),
        format!("/proc/{pid}/cwd/absolute").into(),
        format!("/proc/{pid}/cwd/../private/file").into(),
        format!(
            "/proc/{pid}/root/../..{}/private/file",
            container.folder.path().display()
        )
        .into(),
        own_link,
    ];
    for path in paths {
        for resolved in [follow(&path), canonicalize(&path)] {
            let resolved = resolved.unwrap();
            assert_eq!(resolved, container.path("private/file"), "{path:?}");
            assert_eq!(fs::read_to_string(resolved).unwrap(), "theirs");
        }
    }
}

#[test]
fn what_is_missing_is_placed_in_that_root_and_a_loop_is_an_error() {
    let container = Container::start();
    let path = |name: &str| container.path(&format!("private/{name}"));

    assert_eq!(follow(&path("folder/a/b")).unwrap(), path("sub/a/b"));
    assert_eq!(follow(&path("dangling")).unwrap(), path("new"));
    assert_eq!(
        reach_entry(&path("folder/../absolute")).unwrap(),
        path("absolute")
    );
    let missing = canonicalize(&path("dangling")).unwrap_err();
    assert_eq!(missing.kind(), io::ErrorKind::NotFound);
    let endless = follow(&path("loop")).unwrap_err();
    assert_eq!(endless.raw_os_error(), Some(Errno::LOOP.raw_os_error()));
}

#[test]
fn a_file_that_both_have_is_reached_by_our_own_mount() {
    let container = Container::start();
    for name in ["shared", "missing/file"] {
        let ours = container.folder.path().join(name);
        assert_eq!(follow(&container.path(name)).unwrap(), ours);
    }
}
