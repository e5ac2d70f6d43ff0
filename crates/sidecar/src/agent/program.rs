//! The two ends of the way by which the program gets into the app's image. The API crate's `agent/loader.rs` has the
//! shell's part in between.

use std::{
    env,
    fs::{self, File, OpenOptions},
    io,
    os::unix::fs::chown,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use configurator_api::agent::{BUSYBOX_SUFFIX, FOLDER_PREFIX, LOAD_SECONDS, User};
use rustix::fs::{CWD, Mode, mkfifoat};
use tokio::{task::spawn_blocking, time::sleep};

use crate::{busybox, file_error::explain};

/// An ephemeral container has no memory limit of its own, and shares the pod's. If that is reached, the kernel is to
/// kill this process or its commands, and not the app.
pub fn die_before_the_app() {
    // Any process may raise its own score, and there is no other way if a sandbox forbids it.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
}

/// The loader's work: writes BusyBox and then this program, each into a FIFO that it makes and removes.
pub async fn serve(fifo: &Path, stop: impl Future<Output = ()>) -> Result<()> {
    die_before_the_app();
    let mut busybox_fifo = fifo.as_os_str().to_owned();
    busybox_fifo.push(BUSYBOX_SUFFIX);
    // The shell waits for the last of these.
    let transfers = [
        (busybox::IN_IMAGE, PathBuf::from(busybox_fifo)),
        ("/proc/self/exe", fifo.to_owned()),
    ];
    let to_do = transfers.clone();
    let result = tokio::select! {
        result = spawn_blocking(move || transfer_all(&to_do)) => result?,
        () = sleep(Duration::from_secs(LOAD_SECONDS)) => Err(anyhow!("the agent's container did not start")),
        () = stop => Ok(()),
    };
    for (_, fifo) in &transfers {
        // One that could not be made is not there.
        let _ = fs::remove_file(fifo);
    }
    result
}

fn transfer_all(transfers: &[(&str, PathBuf)]) -> Result<()> {
    // The app's image may have another user.
    rustix::process::umask(Mode::empty());
    for (_, fifo) in transfers {
        if let Err(error) = mkfifoat(CWD, fifo, Mode::from_raw_mode(0o644)) {
            bail!("cannot make {}", explain(fifo, &error.into()));
        }
    }
    for (source, fifo) in transfers {
        transfer(source, fifo)
            .map_err(|error| anyhow!("cannot write {}", explain(fifo, &error)))?;
    }
    Ok(())
}

fn transfer(source: &str, fifo: &Path) -> io::Result<()> {
    let mut pipe = OpenOptions::new().write(true).open(fifo)?;
    match File::open(source) {
        Ok(mut file) => io::copy(&mut file, &mut pipe).map(drop),
        // An image need not have BusyBox.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// The folder into which the shell has copied the program and BusyBox.
pub(super) struct ProgramFolder(PathBuf);

impl ProgramFolder {
    /// `None` in Configurator's own image.
    pub fn own() -> Option<Self> {
        let program = env::current_exe().ok()?;
        let folder = program.parent()?;
        is_program_folder(folder).then(|| Self(folder.to_owned()))
    }

    pub fn give_to(&self, user: User) -> io::Result<()> {
        chown(&self.0, Some(user.uid), Some(user.gid))
    }

    /// Only for the agent that has the pod's lock.
    pub fn unpack(&self) -> Result<()> {
        busybox::adopt(&self.0)
            .map_err(|error| anyhow!("cannot unpack BusyBox in {}", explain(&self.0, &error)))?;
        // A running program needs no name, and without one it is gone when the agent is killed.
        let _ = fs::remove_file(self.0.join("configurator"));
        // On a volume, what a killed agent has left is still there.
        let beside = self.0.parent().and_then(|parent| fs::read_dir(parent).ok());
        for entry in beside.into_iter().flatten().flatten() {
            let other = Self(entry.path());
            if other.0 != self.0 && is_program_folder(&other.0) && busybox::is_adopted(&other.0) {
                other.remove();
            }
        }
        Ok(())
    }

    pub fn remove(&self) {
        // It is nearly always in the container's own root, which the app does not see.
        let _ = fs::remove_dir_all(&self.0);
    }
}

fn is_program_folder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.strip_prefix(FOLDER_PREFIX)
        .is_some_and(|rest| rest.starts_with("agent-"))
}
