//! `configurator crd`

use std::process::ExitCode;

use super::{Exit, common::print};
use crate::api;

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
