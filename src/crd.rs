//! `configurator crd`

use std::process::ExitCode;

use configurator_api as api;

use crate::{Exit, common::print};

/// Print the CustomResourceDefinitions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  configurator crd | kubectl apply -f -")]
pub struct Args {}

impl Args {
    pub fn run(self) -> Exit {
        print(api::CRDS)?;
        Ok(ExitCode::SUCCESS)
    }
}
