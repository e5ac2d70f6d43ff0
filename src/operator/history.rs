//! `configurator history`

use anyhow::Result;
use configurator_ctl as operator;

use super::flags::ViewFlags;

const AFTER_HELP: &str = "\
Examples:
  configurator history
  configurator history nginx -o json

The history comes from the cluster's Events and from each pod's ConfigReport. The last lines say how far back it goes.

Exit status:
  0  the history was printed, even if it is empty
  1  there is no such service, or the cluster cannot be read
  2  the command line is wrong";

/// Show who changed what and when, including Generics that have been deleted
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Show only this service
    service: Option<String>,
    #[command(flatten)]
    view: ViewFlags,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        operator::history(&self.view.into(), self.service.as_deref()).await
    }
}
