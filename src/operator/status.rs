//! `configurator status`

use anyhow::Result;
use configurator_ctl as operator;
use configurator_ctl::{StatusOptions, Width};

use super::flags::ScopeFlags;
use crate::common::object_name;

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
    name: Option<String>,
    /// Show only this pod
    #[arg(long, value_parser = object_name)]
    pod: Option<String>,
    /// Keep printing the status as it changes, until Ctrl-C
    #[arg(short, long)]
    watch: bool,
    /// Exit 1 if a selected pod does not report the service, for example because it has no sidecar
    #[arg(long, conflicts_with = "watch")]
    require_all: bool,
    /// json prints JSON; wide does not shorten values and lists of pods
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<OutputFormat>,
    #[command(flatten)]
    scope: ScopeFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OutputFormat {
    Json,
    Wide,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let options = StatusOptions {
            view: self
                .scope
                .into_view(self.output == Some(OutputFormat::Json)),
            name: self.name,
            pod: self.pod,
            width: match self.output {
                Some(OutputFormat::Wide) => Width::Wide,
                Some(OutputFormat::Json) | None => Width::Normal,
            },
            watch: self.watch,
            require_all: self.require_all,
        };
        operator::status(&options).await
    }
}
