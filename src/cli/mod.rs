//! The command line: a file per subcommand, with flags in and wiring out.

mod common;
mod completions;
mod controller;
mod crd;
mod operator;
mod reloader;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// How a subcommand ends: with an exit code, or with an error that is printed and exits 1.
type Exit = Result<ExitCode, Box<dyn std::error::Error>>;

/// Change how a running process behaves by applying a Kubernetes object
#[derive(Parser)]
#[command(name = "configurator", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Operator(operator::Command),
    Controller(controller::Args),
    Reloader(Box<reloader::Args>),
    Crd(crd::Args),
    Completions(completions::Args),
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let exit = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let exit = runtime.block_on(command.run());
            // A name lookup that hangs must not hold up the exit.
            runtime.shutdown_background();
            exit
        }
        Err(error) => Err(error.into()),
    };
    exit.unwrap_or_else(|error| {
        common::complain(&format!("error: {error}"));
        ExitCode::FAILURE
    })
}

impl Command {
    async fn run(self) -> Exit {
        match self {
            Self::Operator(command) => command.run().await,
            Self::Controller(args) => args.run().await,
            Self::Reloader(args) => args.run().await,
            Self::Crd(args) => args.run(),
            Self::Completions(args) => args.run(),
        }
    }
}
