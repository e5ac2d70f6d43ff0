//! The command line of `get`.

use std::time::Duration;

use configurator_util::time::parse_duration;

use crate::{
    cluster::ClusterOptions, flags::OutputFlag, output::format::Width, targets::TargetFlags,
};

const AFTER_HELP: &str = "\
Examples:
  configurator get
  configurator get redis maxmemory deployment/cache
  configurator get envoy logger.http --pod edge-0 -o json

Without a workload, -l or --pod it shows every pod in the namespace.
The pods read their values anew. If you may not create Generics, you get their last readings, with their age.
A row that starts with ! differs from the other pods, or from what its Generic set.

Exit status:
  0  the values were printed, even if some are unknown or differ
  1  there is no such service, parameter or pod, or the cluster cannot be read
  2  the command line is wrong";

/// Show the values that the running programs have now
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP, override_usage = "configurator get [SERVICE] [PARAMETER]... [KIND/NAME|-l SELECTOR|--pod POD] [OPTIONS]")]
pub struct Args {
    /// A service, and then its parameters [default: all]. Add a workload, such as deployment/web, to select its pods
    #[arg(value_name = "NAME")]
    pub words: Vec<String>,
    #[command(flatten)]
    pub target: TargetFlags,
    #[command(flatten)]
    pub output: OutputFlag,
    /// How long to wait for a pod that does not answer
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = parse_duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

impl Args {
    pub(super) fn width(&self) -> Width {
        self.output.width()
    }
}
