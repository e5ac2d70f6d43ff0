//! The command line of `unset`.

use super::target::UnsetTarget;
use crate::{
    cluster::ClusterOptions,
    flags::{ChangeFlags, WaitFlags},
};

const AFTER_HELP: &str = "\
Examples:
  configurator unset debug-checkout
  configurator unset nginx log_level
  configurator unset --service nginx --mine

It deletes Generics and rollouts. If you name parameters, it removes only those from each Generic that sets them.
It first lists what belongs to someone else, or to Flux or Argo CD, and on a terminal asks you to confirm.
If a Generic is already deleted, it waits for the pods that have not undone it yet.
Where an attached agent has died, it starts another, which takes the same rights as `attach`.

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
    pub mine: bool,
    #[command(flatten)]
    pub change: ChangeFlags,
    #[command(flatten)]
    pub wait: WaitFlags,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

impl Args {
    pub(super) fn target(&self) -> UnsetTarget {
        let names = self.names.clone();
        match self.service.clone() {
            Some(service) if names.is_empty() => UnsetTarget::Service(service),
            Some(service) => UnsetTarget::Parameters(service, names),
            None if names.is_empty() => UnsetTarget::All,
            None => UnsetTarget::Names(names),
        }
    }
}
