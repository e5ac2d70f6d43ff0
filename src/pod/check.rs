//! `configurator check`

use std::{fmt, path::PathBuf, process::ExitCode, sync::Arc};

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
    #[arg(required = true)]
    config: Vec<PathBuf>,
}

impl Args {
    /// Fails only where loading does, which is all that keeps `run` or `exec` from starting with a config.
    pub fn run(self) -> Exit {
        let config = config::load_for_either_role(&self.config)?;
        for warning in &config.warnings {
            complain(&format!("warning: {warning}"));
        }
        for service in &config.services {
            let pod = Pod {
                name: host_name(),
                ..Pod::default()
            };
            let dry_run = DryRun::of(service, pod, Arc::default());
            let summary = ServiceSummary {
                service,
                process: dry_run.process.as_ref(),
            };
            print(&summary.to_string())?;
            // The sidecar starts all the same, and the pod may have a variable or a label that is lacking here.
            for failure in dry_run.failures {
                complain(&format!("warning: with its defaults, {failure}"));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

struct ServiceSummary<'a> {
    service: &'a Service,
    /// The one that matches on this machine.
    process: Option<&'a Process>,
}

impl ServiceSummary<'_> {
    /// `None` for a service that has no process.
    fn describe_process(&self) -> Option<String> {
        if self.service.has_child() {
            return Some("the child of `configurator exec`".to_owned());
        }
        match (&self.service.process, self.process) {
            (None, _) => None,
            (Some(_), None) => Some("none matches here".to_owned()),
            (Some(_), Some(process)) => {
                let pids: Vec<_> = process.pids.iter().map(i32::to_string).collect();
                Some(pids.join(", "))
            }
        }
    }
}

impl fmt::Display for ServiceSummary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "service {}", self.service.name)?;
        if let Some(process) = self.describe_process() {
            writeln!(f, "  process: {process}")?;
        }
        for parameter in &self.service.parameters {
            let schema = &parameter.schema;
            write!(f, "  parameter {}: {}", schema.name, schema.domain)?;
            if let Some(default) = &schema.default {
                write!(f, " (default {:?})", default.to_string())?;
            }
            writeln!(f)?;
        }
        for name in self.service.sources.keys() {
            writeln!(f, "  source {name}")?;
        }
        for entries in self.service.files_by_path() {
            writeln!(f, "  file {}", entries[0].path.display())?;
        }
        Ok(())
    }
}
