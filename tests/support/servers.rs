//! Runs the servers that need more than their name on PATH.

use std::{
    ffi::OsStr,
    fs,
    os::unix::{fs::chown, process::CommandExt},
    path::PathBuf,
    process::Command,
};

use super::folder::Folder;

pub const NOBODY: u32 = 65534;

/// A program that refuses to run as root, in a subfolder that it may write to.
pub fn unprivileged(folder: &Folder, subfolder: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder.path(subfolder));
    if rustix::process::geteuid().is_root() {
        chown(folder.path(subfolder), Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Debian keeps these off PATH, in a folder for each version.
pub fn postgres_program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL; use `make test`");
    versions
        .map(|version| version.unwrap().path().join("bin").join(name))
        .find(|program| program.exists())
        .expect("PostgreSQL's server; use `make test`")
}
