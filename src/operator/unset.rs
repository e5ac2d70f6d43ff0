//! `configurator unset`

use anyhow::Result;
use configurator_ctl as operator;
use configurator_ctl::{UnsetOptions, UnsetTarget};

use super::flags::{ChangeFlags, ClusterFlags, WaitFlags};

const AFTER_HELP: &str = "\
Examples:
  configurator unset debug-checkout
  configurator unset nginx log_level
  configurator unset --service nginx --mine

It deletes Generics and rollouts. If you name parameters, it removes only those from each Generic that sets them.
It first lists what belongs to someone else, or to Flux or Argo CD, and on a terminal asks you to confirm.
If a Generic is already deleted, it waits for the pods that have not undone it yet.

Exit status:
  0  every pod has undone the change
  1  there is no such Generic, you answered no, or the undo failed or timed out
  2  the command line is wrong";

/// Undo changes, and wait until each pod has undone them
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "configurator unset <NAME...|SERVICE PARAMETER...|--service SERVICE|--all|--mine> [OPTIONS]")]
#[command(group = clap::ArgGroup::new("generics").required(true).multiple(true))]
pub struct Args {
    /// Generics or rollouts, as `status` lists them; or a service, followed by its parameters
    #[arg(value_name = "NAME", group = "generics")]
    names: Vec<String>,
    /// Undo every change to this service in the namespace, or only the parameters that you name
    #[arg(long, group = "generics")]
    service: Option<String>,
    /// Undo every change in the namespace, whoever made it
    #[arg(long, group = "generics", conflicts_with_all = ["names", "service"])]
    all: bool,
    /// Undo only your own changes. By itself, it undoes all of yours in the namespace
    #[arg(long, group = "generics")]
    mine: bool,
    #[command(flatten)]
    change: ChangeFlags,
    #[command(flatten)]
    wait: WaitFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let target = match self.service {
            Some(service) if self.names.is_empty() => UnsetTarget::Service(service),
            Some(service) => UnsetTarget::Parameters(service, self.names),
            None if self.names.is_empty() => UnsetTarget::All,
            None => UnsetTarget::Names(self.names),
        };
        let options = UnsetOptions {
            cluster: self.cluster.into(),
            target,
            only_mine: self.mine,
            assume_yes: self.change.yes,
            width: self.change.width(),
            timeout: self.wait.timeout,
        };
        operator::unset(options).await
    }
}
