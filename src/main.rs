//! The `configurator` program: it parses the command line, and calls into `crates/`.
//!
//! The operator's commands have their flags in `crates/ctl`. Those in `pod` exist only on Linux.
//! See docs/reference/architecture.md.

mod completions;
#[cfg(test)]
mod example_tests;
mod help;
mod kubectl_habits;
mod leading_flags;
#[cfg(target_os = "linux")]
mod pod;
mod recipes;
#[cfg(test)]
mod reference;

use std::{ffi::OsString, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use configurator_util::console;

/// How a subcommand ends: with an exit code, or with an error that is printed and exits 1.
type Exit = anyhow::Result<ExitCode>;

const AFTER_HELP: &str = "\
Examples:
  configurator knobs
  configurator get nginx
  configurator set log_level=info deployment/checkout --for 15m
  configurator status
  configurator unset log_level deployment/checkout

Each command's --help has more examples.";

/// Change the settings of programs that run in Kubernetes, and undo them, without a restart
#[derive(Parser)]
#[command(name = "configurator", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Operator(configurator_ctl::Command),
    Inject(Box<configurator_ctl::InjectArgs>),
    Recipes(recipes::Args),
    #[cfg(target_os = "linux")]
    #[command(flatten)]
    Pod(pod::Command),
    /// Print the CustomResourceDefinitions
    #[command(after_help = "Example:\n  configurator crd | kubectl apply -f -")]
    Crd,
    Completions(completions::Args),
    /// Print the version
    #[command(after_help = "Example:\n  configurator version")]
    Version,
    #[command(skip)]
    Complete(completions::Callback),
}

fn main() -> ExitCode {
    let arguments = leading_flags::move_behind_subcommand(std::env::args_os().collect());
    #[cfg(target_os = "linux")]
    let arguments = pod::go_flags::translate(arguments);
    let command = match arguments.get(1) {
        Some(first) if first == completions::CALLBACK => {
            Command::Complete(Parser::parse_from(&arguments[1..]))
        }
        _ => parse(arguments).unwrap_or_else(|error| error.exit()),
    };
    match run_to_completion(command) {
        Ok(code) => code,
        Err(error) => {
            console::complain(&format!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn parse(arguments: Vec<OsString>) -> Result<Command, clap::Error> {
    let matches = help::cli().try_get_matches_from(&arguments);
    let mut matches = matches.map_err(|error| kubectl_habits::explain(error, &arguments))?;
    Ok(Cli::from_arg_matches_mut(&mut matches)?.command)
}

fn run_to_completion(command: Command) -> Exit {
    let tokio = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    // Boxed, since `block_on` would copy the large future down the stack, whose pages then stay resident.
    let exit = tokio.block_on(Box::pin(command.run()));
    // Dropping the runtime would wait for blocking tasks, which can hang, and panic any thread that still uses its timers.
    std::mem::forget(tokio);
    exit
}

impl Command {
    async fn run(self) -> Exit {
        match self {
            Self::Recipes(args) => args.run()?,
            Self::Inject(args) => args.run()?,
            Self::Operator(command) => command.run().await?,
            #[cfg(target_os = "linux")]
            Self::Pod(command) => return command.run().await,
            Self::Crd => console::print(configurator_api::CRDS)?,
            Self::Version => console::print(&Cli::command().render_version())?,
            Self::Completions(args) => args.run()?,
            Self::Complete(callback) => callback.run().await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
