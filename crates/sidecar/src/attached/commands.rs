//! Runs an agent's commands in the app's container where it may, so that they judge the files that the app will load.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::unix::fs::{MetadataExt, chroot},
    path::Path,
    process::Command,
};

use configurator_config::Config;
use procfs::process::Process;

use super::{ATTACHED, app_container::AppContainer};
use crate::{busybox::DEFAULT_PATH, roots};

const CAP_SYS_CHROOT: u64 = 1 << 18;

/// The command that starts `program`, which in a sidecar is just that. `own_program` is the path of our own binary.
pub fn command(program: &str, own_program: &str) -> io::Result<Command> {
    let Some(attached) = ATTACHED.get() else {
        return Ok(Command::new(program));
    };
    let mut command = Command::new(program);
    if let Some(app) = &attached.app
        && attached.runs_commands_in_app
    {
        command = Command::new(own_program);
        command.args(["in-root", "--tools-of", &std::process::id().to_string()]);
        command.arg(app.root()?).args(["--", program]);
    }
    command.env("CONFIGURATOR_ATTACHED", "1");
    Ok(command)
}

/// Makes `root` this process's root, and gives a PATH that falls back on the programs of the process `agent`.
pub fn enter_root(root: &Path, agent: i32) -> io::Result<OsString> {
    let working_folder = env::current_dir().unwrap_or_default();
    chroot(root)?;
    env::set_current_dir(working_folder).or_else(|_| env::set_current_dir("/"))?;

    let path = env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
    let in_agent = |folder: std::path::PathBuf| roots::below(&roots::root_of(agent), &folder);
    let folders = env::split_paths(&path).chain(env::split_paths(&path).map(in_agent));
    env::join_paths(folders).map_err(io::Error::other)
}

/// Whether commands can run in the app's root. That takes `SYS_CHROOT`, and if the config keeps files in our
/// `private_folder`, the app's container must show that same folder.
pub fn can_run_in(app: &AppContainer, config: &Config, private_folder: &str) -> bool {
    let status = Process::myself().and_then(|process| process.status());
    if !status.is_ok_and(|status| status.capeff & CAP_SYS_CHROOT != 0) {
        return false;
    }
    let folder = Path::new(private_folder);
    let mut files = config.services.iter().flat_map(|service| &service.files);
    if !files.any(|file| file.path.starts_with(folder)) {
        return true;
    }
    let inode = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
    app.root()
        .is_ok_and(|root| inode(&roots::below(&root, folder)) == inode(folder))
}
