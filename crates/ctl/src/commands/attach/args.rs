//! The command line of `attach`, and the flags that `set --attach` shares.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::lifetime;
use configurator_config::Recipe;
use configurator_util::text::quoted;

use crate::{
    cluster::ClusterOptions,
    commands::inject::{ConfigFlags, RunFrom, image_name, running::Wish},
    flags::{WaitFlags, with_kubectl_modes},
    targets::{TargetFlags, TargetWords},
};

const AFTER_HELP: &str = "\
Examples:
  configurator attach deployment/cache
  configurator attach statefulset/db --offer all
  configurator attach pod/api-0 --recipe zap --with port=9090
  configurator attach -l app=checkout --config app.yaml --dry-run

The agent is the sidecar, run as an ephemeral container. The app is not restarted. `set --attach` attaches and sets at once.
A pod that has a sidecar or an agent gets no second one, and an agent that has died gets a successor.
An idle agent leaves, but Kubernetes keeps its ended container in the pod's spec. New pods get no agent.

Exit status:
  0  at least one selected pod has an agent or a sidecar, and no agent failed to start
  1  it was refused, or an agent did not start; the last lines say why
  2  the command line is wrong";

/// Start an agent in running pods that have no sidecar, so that `get` and `set` reach them
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "configurator attach <KIND/NAME|-l SELECTOR|--pod POD|--all> [OPTIONS]")]
#[command(mut_arg("all", |all| all.help("Select every pod in the namespace whose image is known as the program's")))]
#[command(mut_arg("dry_run", with_kubectl_modes))]
pub struct Args {
    /// A workload, such as deployment/cache, or pods, such as pod/cache-0
    #[arg(value_name = "KIND/NAME")]
    words: Vec<String>,
    #[command(flatten)]
    pub target: TargetFlags,
    /// Check all that can be checked and show what each pod would get, but change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask before attaching to --all pods, or to those of several workloads
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub wait: WaitFlags,
    #[command(flatten)]
    pub agent: AgentFlags,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Agent")]
pub struct AgentFlags {
    #[command(flatten)]
    pub configs: ConfigFlags,
    /// The app's container [default: the one with the program's image, or else the pod's default]
    #[arg(short, long, value_name = "NAME")]
    pub container: Option<String>,
    /// Configurator's image [default: the installation's, or else this version's]
    #[arg(long, env = "CONFIGURATOR_IMAGE", hide_env_values = true, value_parser = image_name)]
    pub image: Option<String>,
    /// Run the agent from the app's image or from Configurator's [default: app, if the config needs the app's programs]
    #[arg(long, value_name = "IMAGE")]
    pub run_from: Option<RunFrom>,
    /// How long the agent stays while nothing is set or asked [default: 15m]
    #[arg(long, value_name = "DURATION", value_parser = lifetime::parse)]
    pub idle: Option<Duration>,
}

impl Args {
    pub(super) fn parse_words(&self) -> Result<TargetWords> {
        let mut words = TargetWords::default();
        for word in &self.words {
            if !word.contains('/') {
                bail!(
                    "{} is not KIND/NAME; write a target such as deployment/{word} or pod/{word}, and a recipe after --recipe",
                    quoted(word)
                );
            }
            words.add(word, "Write a workload as KIND/NAME")?;
        }
        self.target.check(&words)?;
        if !self.target.has_target(&words) {
            bail!("no pods are chosen; add deployment/NAME, --selector, --pod or --all");
        }
        Ok(words)
    }
}

impl AgentFlags {
    /// Whether any is on the command line. `--image` does not count, since it may come from the environment.
    pub fn are_given(&self) -> bool {
        self.name_config()
            || !self.configs.with.is_empty()
            || !self.configs.offer.is_empty()
            || self.container.is_some()
            || self.run_from.is_some()
            || self.idle.is_some()
    }

    fn name_config(&self) -> bool {
        !self.configs.recipe.is_empty() || !self.configs.config.is_empty()
    }

    /// `service` is that of `set`. It names the recipe, unless the flags name a config.
    pub(super) fn wish(&self, service: Option<&str>) -> Result<Wish> {
        let mut configs = self.configs.clone();
        if let Some(service) = service
            && !self.name_config()
            && Recipe::named(service).is_ok()
        {
            configs.recipe.push(service.to_owned());
        }
        Wish::read(&configs, self.container.clone())
    }
}
