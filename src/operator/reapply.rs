//! `configurator reapply`

use anyhow::Result;
use configurator_ctl as operator;

use super::flags::{ClusterFlags, WaitFlags};

const AFTER_HELP: &str = "\
Example:
  configurator reapply debug-checkout

Use it when someone has changed a value by hand, or after you have fixed what made a change fail.

Exit status:
  0  every pod has applied it again
  1  it failed or timed out; the last lines say which
  2  the command line is wrong";

/// Apply a Generic again on each pod, including the pods where it failed
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The Generic, as `status` lists it
    name: String,
    #[command(flatten)]
    wait: WaitFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        operator::reapply(&self.cluster.into(), &self.name, self.wait.timeout).await
    }
}
