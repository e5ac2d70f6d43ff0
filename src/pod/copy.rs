//! `configurator copy`, which an injected pod runs before the sidecar.

use std::process::ExitCode;

use configurator_sidecar::{CopyPaths, make_copy};

use super::Exit;

/// Make the first copy of a read-only file or folder, so that a container can mount it. `run --copy` keeps it up to date
#[derive(clap::Args)]
#[command(after_help = "Example:\n  configurator copy /configurator-base/0=/configurator-copies/0")]
pub struct Args {
    /// What to copy, and where to. Whatever else a folder at COPY holds is removed
    #[arg(required = true, value_name = "BASE=COPY")]
    copies: Vec<CopyPaths>,
}

impl Args {
    pub fn run(self) -> Exit {
        for paths in &self.copies {
            make_copy(paths)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
