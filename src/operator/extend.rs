//! `configurator extend`

use std::time::Duration;

use anyhow::Result;
use configurator_ctl as operator;
use configurator_ctl::ExtendOptions;

use super::flags::{ChangeFlags, ClusterFlags, WaitFlags, lifetime};

const AFTER_HELP: &str = "\
Example:
  configurator extend debug-checkout 1h

The time is added to the time that is left. If the Generic has expired, it is applied again for that long.
Its values, priority, author and reason stay the same.

Exit status:
  0  it is extended, and every pod has applied it
  1  it was not extended, or a pod has not applied it; the output says which
  2  the command line is wrong";

/// Make a Generic expire later
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The Generic, as `status` lists it
    name: String,
    /// How much longer, such as 30m or 1d
    #[arg(value_name = "DURATION", value_parser = lifetime)]
    extra_time: Duration,
    #[command(flatten)]
    change: ChangeFlags,
    #[command(flatten)]
    wait: WaitFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let options = ExtendOptions {
            cluster: self.cluster.into(),
            name: self.name,
            extra_time: self.extra_time,
            assume_yes: self.change.yes,
            width: self.change.width(),
            timeout: self.wait.timeout,
        };
        operator::extend(options).await
    }
}
