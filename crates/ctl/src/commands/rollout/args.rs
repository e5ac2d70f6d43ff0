//! The command line of `rollout`.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_util::time::parse_duration;

use crate::{cluster::ClusterOptions, subject::ChangeKind};

const AFTER_HELP: &str = "\
Examples:
  configurator rollout status checkout-tuning --timeout 30m
  configurator rollout promote checkout-tuning
  configurator rollout abort checkout-tuning

To start a rollout, use `configurator set --steps`. To list rollouts, use `configurator status`.
To remove a rollout and undo its values, use `configurator unset NAME`.";

const STATUS_HELP: &str = "\
Example:
  configurator rollout status checkout-tuning --timeout 30m

It changes nothing, and keeps waiting while the rollout waits for an approval or a maintenance window.

Exit status:
  0  the rollout is complete
  1  it is rolled back or held, or the command failed or timed out; the last lines say why, and what to do
  2  the command line is wrong";

const PROMOTE_HELP: &str = "\
Example:
  configurator rollout promote checkout-tuning

An approval does not shorten the bake time. After a failure, the step bakes again.

Exit status:
  0  the rollout is complete, or waits for an approval or a maintenance window
  1  there is nothing to promote, or the rollout failed or timed out; the last lines say why, and what to do
  2  the command line is wrong";

const ABORT_HELP: &str = "\
Example:
  configurator rollout abort checkout-tuning

To undo a rollout that is already complete, roll out the old values, or use `configurator unset NAME`.

Exit status:
  0  every pod has rolled back
  1  the rollout is already complete, or the rollback failed or timed out; the last lines say why, and what to do
  2  the command line is wrong";

const RETRY_HELP: &str = "\
Example:
  configurator rollout retry checkout-tuning

It uses the same values. To try other values, run `configurator set --steps` again.

Exit status:
  0  the rollout is complete, or waits for an approval or a maintenance window
  1  there is nothing to retry, or the rollout failed again or timed out; the last lines say why, and what to do
  2  the command line is wrong";

/// Follow, promote, abort or retry a staged rollout
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Follow a rollout until it is complete, rolled back or held
    #[command(after_help = STATUS_HELP)]
    Status(Target),
    /// Approve the current step, or go on despite unhealthy pods or a failure
    #[command(after_help = PROMOTE_HELP)]
    Promote(Target),
    /// Stop a rollout, and roll every pod back to the values that it had before
    #[command(after_help = ABORT_HELP)]
    Abort(Target),
    /// Start a failed or aborted rollout again at its first step
    #[command(after_help = RETRY_HELP)]
    Retry(Target),
}

#[derive(clap::Args)]
pub struct Target {
    /// The ConfigRollout, as `status` lists it
    #[arg(value_parser = rollout_name)]
    pub name: String,
    /// Stop waiting after this long. The rollout itself continues [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

/// `set --steps` prints it as `configrollout/NAME`.
fn rollout_name(word: &str) -> Result<String> {
    match word.split_once('/') {
        None => Ok(word.to_owned()),
        Some((kind, name)) if ChangeKind::called(kind) == Some(ChangeKind::ConfigRollout) => {
            Ok(name.to_owned())
        }
        Some(_) => {
            bail!("name a ConfigRollout; `configurator status KIND/NAME` lists those of a workload")
        }
    }
}
