//! `configurator controller`

use std::{path::PathBuf, process::ExitCode, time::Duration};

use configurator_api::name;
use configurator_cluster::runtime::{Runtime, RuntimeConfig, StopSignals};
use configurator_controller::{ControllerOptions, Prometheus, PrometheusOptions};
use configurator_util::time::parse_duration;

use super::{Exit, host_name, logs::LogFlags, variable};

const AFTER_HELP: &str = "\
Examples:
  configurator controller --listen :9090
  configurator controller --namespace shop
  configurator controller --rollouts --prometheus http://prometheus.monitoring:9090

Replicas elect a leader with a Lease. It is in the namespace POD_NAMESPACE, or else in that of the service account
or kubeconfig context.";

/// Run the controller, which writes each Generic's status for `kubectl get`, `kubectl wait` and Flux
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("verbosity", |flag| flag.help("Log verbosity: 2 also logs each write")))]
pub struct Args {
    /// Watch only this namespace [default: all]
    #[arg(long, value_parser = name::namespace)]
    namespace: Option<String>,
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Serve /metrics, /livez and /readyz on this address, such as :9090
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Delete expired Generics after this long, such as 24h. Only those that `set` created are deleted [default: never]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    delete_expired_after: Option<Duration>,
    /// Replace agents that die before an undo in this namespace; repeat it for several. This needs RBAC to add ephemeral containers there
    #[arg(long, value_name = "NAMESPACE", value_parser = name::namespace)]
    reattach_in: Vec<String>,
    /// Also run ConfigRollouts. This needs RBAC to write Generics
    #[arg(long)]
    rollouts: bool,
    /// The Prometheus server for the rollouts' health queries
    #[arg(long, value_name = "URL", requires = "rollouts")]
    prometheus: Option<String>,
    /// Send this header to Prometheus, such as X-Scope-OrgID=shop. May be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "prometheus")]
    prometheus_header: Vec<String>,
    /// Send a header whose value is in this file, which is read for each query. May be repeated
    #[arg(long, value_name = "NAME=FILE", requires = "prometheus")]
    prometheus_header_file: Vec<String>,
    /// Send the bearer token in this file, which is read for each query
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_token_file: Option<PathBuf>,
    #[command(flatten)]
    logging: LogFlags,
}

impl Args {
    pub async fn run(self) -> Exit {
        // Not by clap, whose error would repeat a password.
        let prometheus = self.prometheus.map(|url| PrometheusOptions {
            url,
            headers: self.prometheus_header,
            header_files: self.prometheus_header_file,
            token_file: self.prometheus_token_file,
        });
        let prometheus = prometheus.map(Prometheus::new).transpose()?;
        let runtime = Runtime::start(RuntimeConfig {
            logs: self.logging.config(),
            stop_signals: StopSignals::Standard,
            kubeconfig: self.kubeconfig,
        })?;
        let client = runtime.client().await?;
        let options = ControllerOptions {
            namespace: self.namespace,
            listen: self.listen,
            delete_expired_after: self.delete_expired_after,
            reattach_in: self.reattach_in,
            runs_rollouts: self.rollouts,
            prometheus,
            pod_name: variable("POD_NAME").unwrap_or_else(host_name),
            lease_namespace: variable("POD_NAMESPACE")
                .unwrap_or_else(|| client.default_namespace().to_owned()),
        };
        configurator_controller::run(client, options, runtime.shutdown()).await?;
        Ok(ExitCode::SUCCESS)
    }
}
