//! What `status` was asked to show.

use anyhow::{Result, bail};
use configurator_api::name::object_name;
use configurator_cluster::index::Index;
use configurator_util::text::suggest;

use super::overview::Overview;
use crate::{
    cluster::NamespaceScope, commands::rollout::LiveRollouts, not_found::no_generic,
    output::format::Width, view::ScopeFlags,
};

const AFTER_HELP: &str = "\
Examples:
  configurator status
  configurator status debug-checkout --watch
  configurator status --pod checkout-1
  configurator status -A -o json

Exit status:
  0  the status was printed, even if it shows failures
  1  there is no such Generic, rollout or pod, the cluster cannot be read, or --require-all is not met
  2  the command line is wrong";

/// Show which values are in effect on which pods, and why a change is not applied
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Show the details of this Generic or rollout
    pub name: Option<String>,
    /// Show only this pod
    #[arg(long, value_parser = object_name)]
    pub pod: Option<String>,
    /// Keep printing the status as it changes, until Ctrl-C
    #[arg(short, long)]
    pub watch: bool,
    /// Exit 1 if a selected pod does not report the service, for example because it has no sidecar
    #[arg(long, conflicts_with = "watch")]
    pub require_all: bool,
    /// json prints JSON; wide does not shorten values and lists of pods
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<OutputFormat>,
    #[command(flatten)]
    pub scope: ScopeFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OutputFormat {
    Json,
    Wide,
}

impl Args {
    pub(super) fn wants_json(&self) -> bool {
        self.output == Some(OutputFormat::Json)
    }

    pub(super) fn width(&self) -> Width {
        match self.output {
            Some(OutputFormat::Wide) => Width::Wide,
            Some(OutputFormat::Json) | None => Width::Normal,
        }
    }

    /// Fails unless the cluster has the pod and the Generic that were named.
    pub(super) fn require_subjects(
        &self,
        index: &Index,
        rollouts: &LiveRollouts,
        scope: &NamespaceScope,
    ) -> Result<()> {
        if let Some(name) = &self.pod {
            let pods = index.candidates(None);
            if !pods.iter().any(|pod| pod.name == name) {
                let hint = suggest(name, pods.iter().map(|pod| pod.name));
                bail!("no live pod {name} {scope}; {hint}");
            }
        }
        if let Some(name) = &self.name {
            let all = Overview::of(index, rollouts, None);
            if !all.names().any(|known| known == name) {
                return Err(no_generic(name, scope, all.names()));
            }
        }
        Ok(())
    }

    /// The part of the cluster that was asked for.
    pub(super) fn overview<'a>(
        &self,
        index: &'a Index,
        rollouts: &'a LiveRollouts,
    ) -> Overview<'a> {
        let mut overview = Overview::of(index, rollouts, self.pod.as_deref());
        if let Some(name) = &self.name {
            overview.narrow_to(name);
        }
        overview
    }
}
