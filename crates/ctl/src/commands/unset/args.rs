//! The command line of `unset`.

use anyhow::{Result, bail};

use crate::{
    cluster::ClusterOptions,
    flags::{ChangeFlags, WaitFlags, with_kubectl_modes},
    subject::Words,
    targets::TargetFlags,
};

const AFTER_HELP: &str = "\
Examples:
  configurator unset debug-checkout
  configurator unset nginx log_level
  configurator unset log_level deployment/checkout --dry-run
  configurator unset --service nginx --mine

It deletes Generics and rollouts. If you name parameters, it removes only those from each Generic that sets them.
With a workload, -l or --pod it leaves each Generic that also reaches other pods, and fails if that is all there is.
It says so if another Generic keeps a value in effect.
It first lists what belongs to someone else, or to Flux or Argo CD, and on a terminal asks you to confirm.
If a Generic is already deleted, it waits for the pods that have not undone it yet.
Where an attached agent has died, it starts another, which takes the same rights as `attach`.

Exit status:
  0  every pod has undone the change
  1  there is no such Generic, you answered no, or the undo failed or timed out
  2  the command line is wrong";

/// Undo changes, and wait until each pod has undone them
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "\
configurator unset <NAME...|SERVICE PARAMETER...|--service SERVICE|--mine> [OPTIONS]
       configurator unset [SERVICE] [PARAMETER]... <KIND/NAME|-l SELECTOR|--pod POD|--all> [OPTIONS]")]
#[command(mut_arg("all", |all| all.help("Select every pod in the namespace. By itself, it undoes every change, whoever made it")))]
#[command(mut_arg("dry_run", with_kubectl_modes))]
pub struct Args {
    /// Generics or rollouts, as `status` lists them; or a service and its parameters. Add a workload, such as deployment/web, to select its pods
    #[arg(value_name = "NAME")]
    words: Vec<String>,
    #[command(flatten)]
    pub target: TargetFlags,
    /// Undo every change to this service, or only the parameters that you name
    #[arg(long)]
    pub service: Option<String>,
    /// Undo only your own changes. By itself, it undoes all of yours in the namespace
    #[arg(long)]
    pub mine: bool,
    /// Show what would be removed, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub change: ChangeFlags,
    #[command(flatten)]
    pub wait: WaitFlags,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

impl Args {
    pub(super) fn parse_words(&self) -> Result<Words> {
        let words = Words::parse_without_values(&self.words, &self.target)?;
        let is_chosen =
            self.service.is_some() || self.mine || self.target.has_target(&words.target);
        if words == Words::default() && !is_chosen {
            bail!(
                "say what to undo: a Generic's name, SERVICE PARAMETER, a target such as deployment/NAME, --service, --mine or --all"
            );
        }
        if self.service.is_some() && !words.changes.is_empty() {
            bail!("--service takes parameters, and no Generic or rollout");
        }
        Ok(words)
    }
}
