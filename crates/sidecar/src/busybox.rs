//! The BusyBox that `configurator install` puts beside the program, for images that lack `sh`, `awk` or the like.
//!
//! Its applets come last in a command's PATH, so a program of the image's own is always preferred.

use std::{
    env,
    ffi::OsString,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use configurator_config::Env;

/// Where Configurator's image has it.
pub(crate) const IN_IMAGE: &str = "/bin/busybox";
/// The folder beside the program, which holds BusyBox and a link for each applet.
const FOLDER: &str = "applets";
const PROGRAM: &str = "busybox";
/// What container runtimes give an image that sets none.
pub(crate) const DEFAULT_PATH: &str =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

static INSTALLED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let applets = env::current_exe().ok()?.with_file_name(FOLDER);
    applets.join(PROGRAM).exists().then_some(applets)
});

/// Copies this image's BusyBox, if it has one, for the program that is installed in `folder`.
pub fn install(folder: &Path) -> io::Result<()> {
    if !Path::new(IN_IMAGE).exists() {
        return Ok(());
    }
    let applets = folder.join(FOLDER);
    fs::create_dir_all(&applets)?;
    // A copy that is running cannot be written to, but it can be replaced.
    let temporary = applets.join(".busybox.new");
    fs::copy(IN_IMAGE, &temporary)?;
    fs::rename(temporary, applets.join(PROGRAM))?;
    link_applets(Path::new(IN_IMAGE), &applets)
}

/// As [`install`], for a BusyBox that lies in `folder` itself. An empty file stands for none.
pub(crate) fn adopt(folder: &Path) -> io::Result<()> {
    let applets = folder.join(FOLDER);
    fs::create_dir_all(&applets)?;
    if fs::metadata(folder.join(PROGRAM))?.len() == 0 {
        return Ok(());
    }
    let program = applets.join(PROGRAM);
    fs::rename(folder.join(PROGRAM), &program)?;
    link_applets(&program, &applets)
}

pub(crate) fn is_adopted(folder: &Path) -> bool {
    folder.join(FOLDER).exists()
}

fn link_applets(busybox: &Path, applets: &Path) -> io::Result<()> {
    let list = Command::new(busybox).arg("--list").output()?;
    for name in String::from_utf8_lossy(&list.stdout).lines() {
        let link = applets.join(name);
        if name != PROGRAM && !link.is_symlink() {
            symlink(PROGRAM, link)?;
        }
    }
    Ok(())
}

/// The PATH for a command with these variables, if there are applets to add to it.
pub(crate) fn search_path(variables: &Env) -> Option<OsString> {
    let applets = INSTALLED.as_ref()?;
    let of_config = variables.iter().rfind(|(name, _)| name == "PATH");
    let mut path = match of_config {
        Some((_, path)) => OsString::from(path),
        None => env::var_os("PATH").unwrap_or(DEFAULT_PATH.into()),
    };
    path.push(":");
    path.push(applets);
    Some(path)
}
