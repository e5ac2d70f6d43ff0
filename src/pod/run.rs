//! `configurator run`

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use configurator_api::name;
use configurator_cluster::{
    k8s::ConnectError,
    runtime::{Runtime, RuntimeConfig, StopSignals},
};
use configurator_config as config;
use configurator_config::Role;
use configurator_sidecar as sidecar;
use configurator_sidecar::{
    Backend, Options, SyncTimeouts, failing_client,
    process::{Child, Spawner},
};
use configurator_util::time::parse_duration;
use kube::Client;
use tracing::info;

use super::{Exit, host_name, label, logs::LogFlags};

const AFTER_HELP: &str = "\
Examples:
  configurator run --config /etc/configurator --listen :9797
  configurator run --config app.yaml --generics ./generics --label app=web --state-dir ./state";

/// Run the sidecar (the default command)
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    mut_arg("config", |config| config.required(true)),
    after_help = AFTER_HELP
)]
pub struct Args {
    #[command(flatten)]
    sidecar: Sidecar,
    /// Let the pod start even if the config is missing or invalid, and load the config once it is valid
    #[arg(long)]
    wait_for_config: bool,
    /// Also append the log to this file
    #[arg(long = "log_file", value_name = "FILE")]
    log_file: Option<PathBuf>,
}

/// The flags that `run` and `exec` share.
#[derive(clap::Args)]
pub struct Sidecar {
    /// A config file, or a folder of them; can be repeated
    #[arg(long, value_name = "PATH")]
    pub config: Vec<PathBuf>,
    /// The pod's namespace [default: the service account's]
    #[arg(long, env = "POD_NAMESPACE", hide_env_values = true)]
    namespace: Option<String>,
    /// The pod's name [default: the host name]
    #[arg(long, env = "POD_NAME", hide_env_values = true, value_name = "NAME")]
    podname: Option<String>,
    /// Read the pod from this downward API volume, with the files labels, annotations and uid. The sidecar then needs no right on Pods
    #[arg(long, value_name = "DIR", conflicts_with = "generics")]
    pod_info: Option<PathBuf>,
    /// The kubeconfig file [default: KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Run without a cluster, and read Generics from the YAML files in this folder
    #[arg(
        long,
        value_name = "DIR",
        conflicts_with = "kubeconfig",
        requires = "config"
    )]
    generics: Option<PathBuf>,
    /// With --generics, act as a pod with this label; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label, requires = "generics")]
    label: Vec<(String, String)>,
    /// The folder for the journal, which records what to undo [default: /var/lib/configurator, or a folder in /dev/shm if that is not writable]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Keep COPY equal to the read-only file or folder BASE, so that an `edit` can change a file in COPY; can be repeated
    #[arg(long, value_name = "BASE=COPY", requires = "config")]
    copy: Vec<sidecar::CopyPaths>,
    /// Serve /metrics, /livez and /readyz at this address, such as :9797 or unix:PATH
    #[arg(long, value_name = "ADDR", requires = "config")]
    listen: Option<String>,
    /// How long to wait for the API server at start. After that, missing files are written with default values [default: 30s, or 4s if the server is unreachable]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    sync_timeout: Option<Duration>,
    #[command(flatten)]
    logging: LogFlags,
    /// Only `run` offers it: `exec` cannot start its child without knowing what the config gives it.
    #[arg(skip)]
    wait_for_config: bool,
}

impl Args {
    pub async fn run(mut self) -> Exit {
        self.sidecar.wait_for_config = self.wait_for_config;
        let mut config = self.sidecar.runtime_config(StopSignals::AnyImage);
        config.logs.file = self.log_file;
        let runtime = Runtime::start(config)?;
        let spawner = Spawner::start(false)?;
        let _descendants = spawner.adopt_descendants()?;
        self.sidecar
            .run(&runtime, spawner, None, runtime.shutdown())
            .await?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Sidecar {
    pub fn runtime_config(&self, stop_signals: StopSignals) -> RuntimeConfig {
        RuntimeConfig {
            logs: self.logging.config(),
            stop_signals,
            kubeconfig: self.kubeconfig.clone(),
        }
    }

    /// Runs the sidecar until `stop` ends. Under `exec`, `child` is the program that it supervises.
    pub async fn run(
        mut self,
        runtime: &Runtime,
        spawner: Spawner,
        child: Option<Child>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let role = match child {
            Some(_) => Role::Parent,
            None => Role::Sidecar,
        };
        let config = match config::load(&self.config, role) {
            Ok(config) => Some(config),
            // The sidecar reads the files again at once, and reports what is wrong with them.
            Err(_) if self.wait_for_config => None,
            Err(error) => return Err(error.into()),
        };
        let backend = self.backend(runtime).await?;
        let namespace = name::namespace(self.pod_namespace(&backend))?;
        let pod_name = self.pod_name();
        info!(
            version = env!("CARGO_PKG_VERSION"),
            pod = pod_name,
            namespace,
            "starting"
        );
        let options = Options {
            config_paths: self.config,
            namespace,
            pod_name,
            pod_info: self.pod_info,
            state_dir: self.state_dir,
            copies: self.copy,
            listen: self.listen,
            sync_timeouts: self
                .sync_timeout
                .map_or(SyncTimeouts::DEFAULT, SyncTimeouts::both),
            wait_for_config: self.wait_for_config,
            backend,
            spawner,
            child,
            agent: None,
        };
        sidecar::run(options, config, stop).await
    }

    async fn backend(&mut self, runtime: &Runtime) -> Result<Backend> {
        let Some(folder) = self.generics.clone() else {
            return Ok(Backend::Cluster(self.client(runtime).await?));
        };
        if !folder.exists() {
            bail!("--generics: there is no {}", folder.display());
        }
        let labels = self.label.iter().cloned().collect();
        Ok(Backend::Folder(folder, labels))
    }

    async fn client(&mut self, runtime: &Runtime) -> Result<Client, ConnectError> {
        match runtime.client().await {
            // A pod that mounts no token starts on defaults, as in an outage, but has no list to wait for.
            Err(error) if self.wait_for_config => {
                self.sync_timeout = Some(Duration::ZERO);
                Ok(failing_client(&error))
            }
            result => result,
        }
    }

    fn pod_namespace<'a>(&'a self, backend: &'a Backend) -> &'a str {
        match (self.namespace.as_deref(), backend) {
            (Some(namespace), _) if !namespace.is_empty() => namespace,
            (_, Backend::Cluster(client)) => client.default_namespace(),
            (_, Backend::Folder(..)) => "default",
        }
    }

    fn pod_name(&self) -> String {
        match &self.podname {
            Some(name) if !name.is_empty() => name.clone(),
            _ => host_name(),
        }
    }
}
