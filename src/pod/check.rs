//! `configurator check`

use std::{path::PathBuf, process::ExitCode};

use configurator_config as config;
use configurator_config::{Pod, Process, Service};
use configurator_sidecar::DryRun;
use configurator_util::console::{complain, print};

use super::{Exit, host_name};

const AFTER_HELP: &str = "\
Example:
  configurator check config/nginx.yaml

Exit status:
  0  the sidecar would start with these configs
  1  it would not; the error says why
  2  the command line is wrong";

/// Validate configs, and list their parameters and the matching processes on this machine
#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP
)]
pub struct Args {
    /// Config files, or folders of them
    #[arg(required_unless_present = "flagged")]
    config: Vec<PathBuf>,
    /// The same, as `run` and `plan` take it; can be repeated
    #[arg(long = "config", value_name = "PATH")]
    flagged: Vec<PathBuf>,
}

impl Args {
    /// Fails only where loading does, which is all that keeps `run` or `exec` from starting with a config.
    pub fn run(self) -> Exit {
        let config = config::load_for_either_role(&[self.config, self.flagged].concat())?;
        for warning in &config.warnings {
            complain(&format!("warning: {warning}"));
        }
        let pod = Pod {
            name: host_name(),
            ..Pod::default()
        };
        let dry_runs = DryRun::of_each(&config.services, &pod, &[]);
        for (service, dry_run) in config.services.iter().zip(dry_runs) {
            print(&summary(service, dry_run.process.as_ref()))?;
            // The sidecar starts all the same, and the pod may have a variable or a label that is lacking here.
            for failure in dry_run.failures {
                complain(&format!("warning: with its defaults, {failure}"));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// `process` is the one that matches on this machine.
fn summary(service: &Service, process: Option<&Process>) -> String {
    let mut text = format!("service {}\n", service.name);
    if service.has_child() {
        text += "  process: the child of `configurator exec`\n";
    } else if let Some(process) = process {
        let pids: Vec<_> = process.pids.iter().map(i32::to_string).collect();
        text += &format!("  process: {}\n", pids.join(", "));
    } else if service.process.is_some() {
        text += "  process: none matches here\n";
    }
    for parameter in &service.parameters {
        let schema = &parameter.schema;
        text += &format!("  parameter {}: {}", schema.name, schema.domain);
        if let Some(default) = &schema.default {
            text += &format!(" (default {:?})", default.to_string());
        }
        if let Some(max_ttl) = schema.max_ttl {
            text += &format!(", for at most {max_ttl}");
        }
        text += "\n";
    }
    if let Some(settings) = service.settings.as_ref().filter(|it| !it.offer.is_empty()) {
        text += &format!(
            "  offer {}: of the settings that the running program lists\n",
            settings.offer.join(", ")
        );
    }
    for name in service.sources.keys() {
        text += &format!("  source {name}\n");
    }
    for entries in service.files_by_path() {
        text += &format!("  file {}\n", entries[0].path.display());
    }
    text
}
