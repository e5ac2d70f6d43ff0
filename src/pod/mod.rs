//! The subcommands that run in a pod, or try a config as a pod would. They exist only on Linux.

mod agent;
mod check;
mod controller;
mod copy;
mod exec;
pub mod go_flags;
mod in_root;
mod install;
mod jvm;
mod k8s_sidecar;
mod logs;
mod plan;
mod ready;
mod reloader;
mod request;
mod run;
mod seed;

use anyhow::{Context, Result};

use crate::{Cli, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    Run(Box<run::Args>),
    Exec(Box<exec::Args>),
    Check(check::Args),
    Plan(plan::Args),
    Controller(controller::Args),
    Reloader(Box<reloader::Args>),
    #[command(name = "k8s-sidecar")]
    K8sSidecar(k8s_sidecar::Args),
    #[command(hide = true)]
    Agent(agent::Args),
    #[command(hide = true)]
    AgentLoader(agent::LoaderArgs),
    #[command(hide = true)]
    Install(install::Args),
    #[command(hide = true)]
    Seed(seed::Args),
    #[command(hide = true)]
    Copy(copy::Args),
    #[command(hide = true)]
    Ready(ready::Args),
    #[command(hide = true)]
    Request(request::Args),
    InRoot(in_root::Args),
    Jvm(jvm::Args),
}

impl Command {
    pub async fn run(self) -> Exit {
        match self {
            Self::Run(args) => args.run().await,
            Self::Exec(args) => args.run().await,
            Self::Check(args) => args.run(),
            Self::Plan(args) => args.run(),
            Self::Controller(args) => args.run().await,
            Self::Reloader(args) => args.run().await,
            Self::K8sSidecar(args) => Box::pin(args.run()).await,
            Self::Agent(args) => Box::pin(args.run()).await,
            Self::AgentLoader(args) => args.run().await,
            Self::Install(args) => args.run(),
            Self::Seed(args) => args.run(),
            Self::Copy(args) => args.run(),
            Self::Ready(args) => args.run(),
            Self::Request(args) => args.run().await,
            Self::InRoot(args) => args.run(),
            Self::Jvm(args) => args.run(),
        }
    }
}

/// The host name, which in a pod is the pod's name.
fn host_name() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}

/// Parses the `key=value` of `--label`.
fn label(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as key=value")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// An environment variable. An empty one counts as not set.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
