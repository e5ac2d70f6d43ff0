//! `configurator plan`

use std::{path::PathBuf, process::ExitCode};

use configurator_config as config;
use configurator_config::Pod;
use configurator_sidecar::{Preview, local::read_generics};
use configurator_util::console::{complain, print};

use super::{Exit, host_name, label};

const AFTER_HELP: &str = "\
Example:
  configurator plan --config config/nginx.yaml --generics debug.yaml --label app=web

It needs no cluster, runs no command and writes no file.

Exit status:
  0  the plan was printed
  1  a Generic would be Rejected or Failed, or a file cannot be read or rendered
  2  the command line is wrong";

/// Show the file diffs and commands that Generics would cause, as a dry run
#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP
)]
pub struct Args {
    /// A config file, or a folder of them; can be repeated
    #[arg(long, value_name = "PATH", required = true)]
    config: Vec<PathBuf>,
    /// A file of Generics, or a folder of them
    #[arg(long, value_name = "PATH")]
    generics: PathBuf,
    /// Plan for a pod with this label; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// The pod's name [default: the host name]
    #[arg(long, value_name = "NAME")]
    podname: Option<String>,
}

impl Args {
    pub fn run(self) -> Exit {
        let config = config::load_for_either_role(&self.config)?;
        for warning in &config.warnings {
            complain(&format!("warning: {warning}"));
        }
        let generics = read_generics(&self.generics)?;
        let pod = Pod {
            name: self.podname.unwrap_or_else(host_name),
            namespace: "default".into(),
            labels: self.label.into_iter().collect(),
        };
        let preview = Preview::new(&config.services, &pod, &generics);
        print(&preview.to_string())?;
        Ok(if preview.has_failures() {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}
