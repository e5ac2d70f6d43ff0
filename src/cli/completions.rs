//! `configurator completions`

use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, Exit, common::print};

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(configurator completions bash)")]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Exit {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "configurator", &mut script);
        print(&String::from_utf8(script)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
