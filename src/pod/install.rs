//! `configurator install`

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::anyhow;
use configurator_sidecar::{busybox, file_error::explain};
use configurator_util::console::print;

use super::Exit;

/// Copy this binary and the image's BusyBox into a folder, so that the sidecar can run from the app's own image
#[derive(clap::Args)]
#[command(after_help = "Example:\n  configurator install /configurator")]
pub struct Args {
    /// The folder to copy it to. It is created if it is missing
    dir: PathBuf,
}

impl Args {
    pub fn run(self) -> Exit {
        let binary = install(&self.dir)
            .map_err(|error| anyhow!("cannot install into {}", explain(&self.dir, &error)))?;
        print(&format!("installed {}\n", binary.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Gives the path of the copy.
fn install(folder: &Path) -> io::Result<PathBuf> {
    // A copy that is running cannot be written to, but it can be replaced.
    let temporary = folder.join(".configurator.new");
    let binary = folder.join("configurator");
    fs::create_dir_all(folder)?;
    fs::copy("/proc/self/exe", &temporary)?;
    fs::set_permissions(&temporary, Permissions::from_mode(0o755))?;
    fs::rename(&temporary, &binary)?;
    busybox::install(folder)?;
    Ok(binary)
}
