//! `configurator k8s-sidecar`

mod environment;
#[cfg(test)]
mod tests;
mod variables;

use std::{path::PathBuf, process::ExitCode};

use anyhow::bail;
use configurator_cluster::{
    k8s,
    runtime::{Runtime, RuntimeConfig, StopSignals},
};
use configurator_sidecar::{k8s_sidecar, k8s_sidecar::settings::Mode, process::Spawner};
use tracing::{info, warn};

use self::environment::Environment;
use super::Exit;
use crate::pod::variable;

const AFTER_HELP: &str = "\
Example:
  LABEL=grafana_dashboard FOLDER=/tmp/dashboards RESOURCE=both configurator k8s-sidecar

It reads the same environment variables as kiwigrid/k8s-sidecar. LABEL and FOLDER are required.
docs/guides/k8s-sidecar.md lists them all.";

/// Copy labelled ConfigMaps and Secrets into a folder, as kiwigrid/k8s-sidecar does
#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP
)]
pub struct Args {
    /// Read the user name for basic authentication from this file; overrides REQ_USERNAME_FILE
    #[arg(long, value_name = "FILE")]
    req_username_file: Option<PathBuf>,
    /// Read the password from this file; overrides REQ_PASSWORD_FILE
    #[arg(long, value_name = "FILE")]
    req_password_file: Option<PathBuf>,
}

impl Args {
    pub async fn run(self) -> Exit {
        let environment = Environment::new(&variable);
        let mut settings = variables::settings(&environment)?;
        let credentials = &mut settings.http.credentials;
        credentials.user.file = self.req_username_file.or(credentials.user.file.take());
        credentials.password.file = self.req_password_file.or(credentials.password.file.take());
        let skips_tls_verify = environment.flag("SKIP_TLS_VERIFY");

        let runtime = Runtime::start(RuntimeConfig {
            logs: variables::logs(&environment),
            stop_signals: StopSignals::Standard,
            kubeconfig: None,
        })?;
        info!(version = env!("CARGO_PKG_VERSION"), "starting");
        for warning in environment.into_warnings() {
            warn!("{warning}");
        }

        let client = if skips_tls_verify {
            k8s::connect_daemon_unverified().await?
        } else {
            runtime.client().await?
        };
        let mode = settings.mode;
        let spawner = Spawner::start(false)?;
        let _descendants = spawner.adopt_descendants()?;
        tokio::select! {
            result = k8s_sidecar::run(settings, client, spawner) => result?,
            () = runtime.shutdown() => {
                // An init container that succeeds lets the app start.
                if mode == Mode::List {
                    bail!("stopped before the files were complete");
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
