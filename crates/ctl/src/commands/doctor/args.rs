//! The command line of `doctor`.

use anyhow::{Result, anyhow};
use configurator_api::name::object_name;

use super::gather::Target;
use crate::{cluster::ClusterOptions, workload::is_pod_kind};

const AFTER_HELP: &str = "\
Examples:
  configurator doctor
  configurator doctor deployment/checkout -n shop
  configurator doctor checkout-5d9c7-x2x4q -o json

It changes nothing. Under each problem it prints the command that fixes it, or one that shows more.

Exit status:
  0  no problem was found; there may still be warnings, or checks that could not run
  1  there is a problem, there is no such pod or workload, or the cluster cannot be reached
  2  the command line is wrong";

/// Find out why the installation, or a pod's sidecar, does not work
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The pod or workload to check, such as deployment/checkout [default: check only the installation]
    #[arg(value_name = "POD|KIND/NAME", value_parser = target)]
    pub target: Option<Target>,
    /// Print JSON or YAML instead of text
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json", "yaml"])]
    pub output: Option<String>,
    #[command(flatten)]
    pub cluster: ClusterOptions,
}

fn target(text: &str) -> Result<Target> {
    let pod = match text.split_once('/') {
        None => text,
        Some((kind, name)) if is_pod_kind(kind) => name,
        Some(_) => {
            let hint = |error| anyhow!("{error}\nFor any other kind, name one of its pods.");
            return Ok(Target::Workload(text.parse().map_err(hint)?));
        }
    };
    Ok(Target::Pod(object_name(pod)?))
}
