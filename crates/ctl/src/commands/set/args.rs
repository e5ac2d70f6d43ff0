//! The command line of `set`.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::{name::object_name, rollout::Step};
use configurator_util::{
    text::quoted,
    time::{DurationError, parse_duration},
};

use super::terms::Lifetime;
use crate::{
    cluster::ClusterOptions,
    commands::attach::AgentFlags,
    flags::{ChangeFlags, with_kubectl_modes},
    subject::{Known, Words},
    targets::TargetFlags,
};

const PARAMETER_FORM: &str =
    "write a parameter as NAME=VALUE, such as log_level=debug or trace=true";

const AFTER_HELP: &str = "\
Examples:
  configurator set log_level=info deployment/checkout --for 15m
  configurator set nginx workers=8 -l app=checkout,zone=a --for 1d
  configurator set haproxy drain.app/web-3=true --all --reason 'bad disk'
  configurator set redis maxmemory=2gb --pod cache-0 --name more-memory
  configurator set redis maxmemory=64mb deployment/cache --for 15m --attach
  configurator set nginx workers=8 deployment/checkout --steps 1,10%,50% --bake 2m
  configurator set nginx workers=8 deployment/checkout --dry-run -o yaml

The service can be left out if only one service of those pods has the parameters.
The change is stored as a Generic, or with --steps as a ConfigRollout. `configurator unset` undoes it.
Nothing is written if a selected pod would reject a parameter or a value.
If the change replaces or overrides someone else's, it says so first, and on a terminal asks you to confirm.

Exit status:
  0  at least one pod is selected, and every one has applied the change
  1  the change was refused, failed or timed out; the last lines say why, and whether the Generic was written
  2  the command line is wrong";

/// Set parameters on running pods, and wait until each has applied them
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "configurator set [SERVICE] NAME=VALUE... <KIND/NAME|-l SELECTOR|--pod POD|--all> [OPTIONS]")]
#[command(
    mut_arg("dry_run", with_kubectl_modes),
    mut_arg("output", with_manifest_formats)
)]
pub struct Args {
    /// The parameters to set, after their service as `knobs` lists it. Add a workload, such as deployment/web, to select its pods
    #[arg(value_name = "NAME=VALUE", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    pub target: TargetFlags,
    /// Undo the change after this long, such as 15m or 1d, or `never` [default: keep an earlier expiry, or else use the maxTTL, or else never]
    #[arg(long = "for", alias = "ttl", value_name = "DURATION")]
    pub lifetime: Option<Lifetime>,
    /// The name of the Generic to create or replace [default: generated from the parameters and the pods]
    #[arg(long, value_parser = object_name)]
    pub name: Option<String>,
    /// If two Generics set the same parameter, the higher priority wins [default: 0, or -100 with --steps]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub priority: Option<i64>,
    /// Why you are making the change. `status` and `history` show it [default: keep an earlier reason]
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Fail if a selected pod does not report the service, for example because it has no sidecar [default: only warn]
    #[arg(long)]
    pub require_all: bool,
    /// First start an agent in each selected pod that has no sidecar, as `attach` does. The service names the recipe, or else the image does
    #[arg(long, conflicts_with = "steps")]
    pub attach: bool,
    /// Show which pods would change, from what to what, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub change: ChangeFlags,
    /// How long to wait for the pods [default: 1m, and no limit with --steps]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub staging: StepFlags,
    #[command(flatten)]
    pub agent: AgentFlags,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Staged rollout")]
pub struct StepFlags {
    /// Roll out in steps, such as 1,10%,50%, and then to all pods. Rolls back if a pod turns unhealthy
    #[arg(
        long,
        value_name = "PODS",
        value_delimiter = ',',
        conflicts_with = "pod"
    )]
    pub steps: Vec<Step>,
    /// How long the pods must stay healthy before the next step [default: 1m]
    #[arg(long, value_name = "DURATION", requires = "steps", value_parser = bake)]
    pub bake: Option<String>,
}

impl Args {
    /// Sorts the words that are not flags, and finds what is wrong with them whatever the cluster has.
    pub(super) fn parse_words(&self) -> Result<Words> {
        let words = Words::parse(&self.words, &self.target)?;
        if let Some((_kind, name)) = words.changes.first() {
            bail!("to replace {name}, choose its pods and add --name {name}");
        }
        if words.assignments.is_empty() {
            match words.names.iter().find_map(|name| name.strip_suffix('-')) {
                Some(name) => bail!("to undo a parameter, run `configurator unset SERVICE {name}`"),
                None => bail!("there is nothing to set; {PARAMETER_FORM}"),
            }
        }
        // Only the cluster can tell whether a bare word is a pod.
        if words.names.is_empty() || self.target.has_target(&words.target) {
            self.check_target(&words)?;
        }
        if self.change.data_format().is_some() {
            if !self.dry_run {
                bail!(
                    "-o json and -o yaml print the Generic in place of writing it; add --dry-run, or run `configurator export NAME` afterwards"
                );
            }
            if self.attach || self.is_staged() {
                bail!("-o json and -o yaml print a Generic, which cannot say --attach or --steps");
            }
        }
        if self.agent.are_given() && !self.attach {
            bail!(
                "--recipe, --with, --offer, --config, --container, --run-from and --idle are for an agent; add --attach"
            );
        }
        Ok(words)
    }

    /// For words whose bare pod names have been taken for pods. At most the service may be left.
    pub(super) fn check_names(&self, words: &Words, known: &Known) -> Result<()> {
        if let [_] = &words.names[..]
            && !self.target.has_target(&words.target)
            && let Some(hint) = known.workload_hint(&words.names)
        {
            bail!("no pods are chosen\n{hint}");
        }
        let hint = known.target_hint(&words.names);
        match (&words.names[..], hint) {
            ([] | [_], _) => self.check_target(words),
            ([_, stray, ..], Some(hint)) => bail!("{} fits nowhere\n{hint}", quoted(stray)),
            ([_, stray, ..], None) => bail!(
                "{} is neither a parameter nor a target; {PARAMETER_FORM}, and a workload as KIND/NAME",
                quoted(stray)
            ),
        }
    }

    fn check_target(&self, words: &Words) -> Result<()> {
        if !self.target.has_target(&words.target) {
            bail!("no pods are chosen; add deployment/NAME, pod/NAME, --selector or --all");
        }
        if self.is_staged() && !words.target.pods.is_empty() {
            bail!("--steps cannot be used with a pod, since a rollout picks its own pods");
        }
        Ok(())
    }

    pub(super) fn is_staged(&self) -> bool {
        !self.staging.steps.is_empty()
    }
}

fn with_manifest_formats(output: clap::Arg) -> clap::Arg {
    output
        .value_parser(["json", "yaml", "wide"])
        .help("With --dry-run, json and yaml print the Generic. wide does not shorten values and lists of pods")
}

/// Keeps the user's spelling, but for a bare `0`, which the CRD refuses.
fn bake(text: &str) -> Result<String, DurationError> {
    if parse_duration(text)?.is_zero() {
        return Ok("0s".to_owned());
    }
    Ok(text.trim().to_owned())
}
