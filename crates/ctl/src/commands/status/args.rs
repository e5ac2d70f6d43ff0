//! What `status` was asked to show.

use configurator_api::generic::PodSelector;
use configurator_cluster::index::Index;

use super::overview::Overview;
use crate::{
    commands::rollout::LiveRollouts,
    flags::OutputFlag,
    output::{data::DataFormat, format::Width},
    subject::Subject,
    targets::TargetFlags,
    view::ScopeFlags,
};

const AFTER_HELP: &str = "\
Examples:
  configurator status
  configurator status debug-checkout --watch
  configurator status nginx deployment/checkout
  configurator status --pod checkout-1
  configurator status -A -o json

Exit status:
  0  the status was printed, even if it shows failures
  1  there is no such Generic, rollout, service or pod, the cluster cannot be read, or --require-all is not met
  2  the command line is wrong";

/// Show which values are in effect on which pods, and why a change is not applied
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "configurator status [NAME...|[SERVICE] [PARAMETER]...] [KIND/NAME|-l SELECTOR|--pod POD] [OPTIONS]")]
pub struct Args {
    /// Show the details of these Generics or rollouts, or only this service or these parameters. Add a workload, such as deployment/web, to select its pods
    #[arg(value_name = "NAME")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub target: TargetFlags,
    /// Keep printing the status as it changes, until Ctrl-C
    #[arg(short, long)]
    pub watch: bool,
    /// Exit 1 if a selected pod does not report the service, for example because it has no sidecar
    #[arg(long, conflicts_with = "watch")]
    pub require_all: bool,
    #[command(flatten)]
    pub output: OutputFlag,
    #[command(flatten)]
    pub scope: ScopeFlags,
}

/// The command line, once the cluster has told what its words mean.
pub struct Query {
    pub subject: Subject,
    pub output: OutputFlag,
}

impl Query {
    pub fn data_format(&self) -> Option<DataFormat> {
        self.output.data_format()
    }

    pub fn width(&self) -> Width {
        self.output.width()
    }

    /// `None` for all.
    pub fn only_pods(&self) -> Option<&PodSelector> {
        let pods = self.subject.pods.as_ref();
        pods.filter(|pods| **pods != PodSelector::default())
    }

    /// The part of the cluster that was asked for.
    pub fn overview<'a>(&self, index: &'a Index, rollouts: &'a LiveRollouts) -> Overview<'a> {
        let mut overview = Overview::of(index, rollouts, self.only_pods());
        if self.subject.changes.is_empty() {
            overview.narrow_to_parameters(&self.subject);
        } else {
            overview.narrow_to_changes(&self.subject.changes);
        }
        overview
    }
}
