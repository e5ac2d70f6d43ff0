//! `configurator copy`, which an injected pod runs before the sidecar.

use std::{path::PathBuf, process::ExitCode};

use anyhow::anyhow;
use configurator_sidecar::{CopyPaths, blank_file, file_error::explain, make_copy};

use super::Exit;

/// Make the first copy of a read-only file or folder, so that a container can mount it. `run --copy` keeps it up to date
#[derive(clap::Args)]
#[command(after_help = "Example:\n  configurator copy /configurator-base/0=/configurator-copies/0")]
pub struct Args {
    /// What to copy, and where to. Whatever else a folder at COPY holds is removed
    #[arg(required_unless_present = "blank", value_name = "BASE=COPY")]
    copies: Vec<CopyPaths>,
    /// Also make this empty file, for the sidecar to fill, unless it exists; can be repeated
    #[arg(long, value_name = "FILE")]
    blank: Vec<PathBuf>,
}

impl Args {
    pub fn run(self) -> Exit {
        for paths in &self.copies {
            make_copy(paths)?;
        }
        for path in &self.blank {
            blank_file::create(path)
                .map_err(|error| anyhow!("cannot create {}", explain(path, &error)))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
