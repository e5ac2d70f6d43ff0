//! `configurator knobs`

use anyhow::Result;
use configurator_ctl as operator;

use super::flags::ViewFlags;

const AFTER_HELP: &str = "\
Examples:
  configurator knobs
  configurator knobs nginx -A -o json

A name that ends in .* stands for many parameters: for drain.* you can set drain.web-3, drain.web-4 and so on.
If RBAC allows you only some parameters, the column MAY-SET shows which.

Exit status:
  0  the list was printed, even if it is empty
  1  no pod has that service, or the cluster cannot be read
  2  the command line is wrong";

/// List the parameters that can be set, with their allowed values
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
        operator::knobs(&self.view.into(), self.service.as_deref()).await
    }
}
