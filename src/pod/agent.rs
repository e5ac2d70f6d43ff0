//! `configurator agent` and `agent-loader`, which run in the containers that `attach` adds.

use std::{path::PathBuf, process::ExitCode};

use configurator_cluster::runtime::{Runtime, RuntimeConfig, StopSignals};
use configurator_sidecar::{agent, agent::Surroundings, process::Spawner};

use super::{Exit, logs::LogFlags};

/// Run the sidecar as the ephemeral container that `attach` adds
#[derive(clap::Args)]
pub struct Args {
    /// The folder for the journal, which a later agent of the pod must see too
    #[arg(long, value_name = "DIR", default_value = "/dev/shm")]
    shared_memory: PathBuf,
    /// The file that tells Kubernetes how the agent has ended
    #[arg(long, value_name = "FILE", default_value = "/dev/termination-log")]
    termination_log: PathBuf,
    /// The kubeconfig file [default: the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    logging: LogFlags,
}

/// Hand this program to an agent that runs from the app's image
#[derive(clap::Args)]
pub struct LoaderArgs {
    /// The FIFO to make, from which the agent reads
    fifo: PathBuf,
    #[command(flatten)]
    logging: LogFlags,
}

impl Args {
    pub async fn run(self) -> Exit {
        let runtime = start_runtime(&self.logging)?;
        let spawner = Spawner::start(false)?;
        let _descendants = spawner.adopt_descendants()?;
        let surroundings = Surroundings {
            shared_memory: self.shared_memory,
            termination_log: self.termination_log,
            kubeconfig: self.kubeconfig,
        };
        Ok(agent::run(&surroundings, spawner, runtime.shutdown()).await)
    }
}

impl LoaderArgs {
    pub async fn run(self) -> Exit {
        let runtime = start_runtime(&self.logging)?;
        agent::program::serve(&self.fifo, runtime.shutdown()).await?;
        Ok(ExitCode::SUCCESS)
    }
}

fn start_runtime(logging: &LogFlags) -> anyhow::Result<Runtime> {
    Ok(Runtime::start(RuntimeConfig {
        logs: logging.config(),
        stop_signals: StopSignals::AnyImage,
        kubeconfig: None,
    })?)
}
