//! `configurator in-root`, by which an attached agent starts a command in the app's container.

use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process::Command};

use anyhow::{anyhow, bail};
use configurator_sidecar::attached::enter_root;

use super::Exit;

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// The process whose programs stand in for those that the root lacks
    #[arg(long, value_name = "PID")]
    tools_of: i32,
    root: PathBuf,
    program: OsString,
    arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Exit {
        let path = enter_root(&self.root, self.tools_of)
            .map_err(|error| anyhow!("cannot enter the app's container: {error}"))?;
        let mut command = Command::new(&self.program);
        let error = command.args(self.arguments).env("PATH", path).exec();
        bail!(
            "cannot start {} in the app's container: {error}",
            self.program.display()
        )
    }
}
