//! A temporary folder with the files that a test reads and writes.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use super::{
    program::{Build, Program, finish},
    wait::eventually_eq,
};

/// The script `./act NAME`, which every folder has. It appends its arguments to the file `ran`, does not end while the
/// file `hold-NAME` exists, and fails if the file `fail-NAME` does.
const ACT: &str = r#"#!/bin/sh
echo "$*" >> ran
while [ -e "hold-$1" ]; do sleep 0.02; done
[ ! -e "fail-$1" ] || { echo "$1 was told to fail" >&2; exit 1; }
"#;

/// A temporary folder that programs are run in.
pub struct Folder {
    dir: TempDir,
    /// The program that [`Self::configurator`] runs.
    pub build: Build,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self {
            dir: tempfile::tempdir().unwrap(),
            build: Build::This,
        };
        // nginx's workers run as another user, and must be able to read the folder.
        fs::set_permissions(folder.root(), Permissions::from_mode(0o755)).unwrap();
        folder.script("act", ACT);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn root(&self) -> &Path {
        self.dir.path()
    }

    /// Replaces the file atomically.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let temporary = self.path("..draft");
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&temporary, content).unwrap();
        fs::rename(&temporary, path).unwrap();
    }

    /// Writes an executable file. Another process does the writing, since a child that another test forks meanwhile would
    /// inherit the open file, and running the script would then fail with ETXTBSY.
    pub fn script(&self, name: &str, content: &str) {
        let script = r#"mkdir -p "$(dirname "$0")" && cat > "$0" && chmod 755 "$0""#;
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(self.path(name));
        finish(&mut command, content).ok();
    }

    /// Empty if it does not exist.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path(name)).unwrap();
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.read(name).lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn expect_file(&self, name: &str, content: &str) {
        eventually_eq(|| self.read(name), content);
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root());
        command
    }

    /// Makes a subfolder with BusyBox's programs, which are all that some images have.
    pub fn install_busybox(&self, subfolder: &str) {
        fs::create_dir(self.path(subfolder)).unwrap();
        finish(
            self.command("busybox").args(["--install", "-s", subfolder]),
            "",
        )
        .ok();
    }

    /// Makes `NAME.crt` and `NAME.key` for localhost, signed by `ca.crt`, which is made the first time.
    pub fn certificate(&self, name: &str) {
        let script = r#"new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
            [ -e ca.crt ] || $new -subj /CN=ca -keyout ca.key -out ca.crt
            $new -subj "/CN=$0" -keyout "$0.key" -out "$0.crt" -CA ca.crt -CAkey ca.key \
                -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false"#;
        finish(self.command("sh").args(["-ec", script, name]), "").ok();
    }

    /// Writes an `nginx.conf` with this in its `http` block.
    pub fn configure_nginx(&self, http: &str) {
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|name| format!("{name}_temp_path temp;"));
        let preamble = "daemon off; pid nginx.pid; error_log stderr notice; events {}";
        self.write(
            "nginx.conf",
            format!("{preamble} http {{ {} {http} }}", temp_paths.concat()),
        );
    }

    pub fn start_nginx(&self) -> Program {
        let mut command = self.command("nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf"]);
        command.arg("-p").arg(self.root());
        Program::start(&mut command)
    }

    pub fn configurator(&self) -> Command {
        let mut command = self.build.command();
        command.current_dir(self.root());
        command
    }
}
