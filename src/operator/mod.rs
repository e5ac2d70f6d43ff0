//! The flags of the operator's commands, such as `set`, `unset` and `status`.

mod doctor;
mod extend;
mod flags;
mod history;
mod knobs;
mod reapply;
mod rollout;
mod set;
mod set_words;
mod status;
mod unset;

use std::process::ExitCode;

use anyhow::{Result, bail};
use configurator_ctl::escape_for_terminal;

use crate::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    Set(Box<set::Args>),
    Unset(unset::Args),
    Reapply(reapply::Args),
    Extend(extend::Args),
    Rollout(rollout::Args),
    Status(status::Args),
    History(history::Args),
    Knobs(knobs::Args),
    Doctor(doctor::Args),
}

impl Command {
    pub async fn run(self) -> Exit {
        match self {
            Self::Set(args) => exit(args.run().await),
            Self::Unset(args) => exit(args.run().await),
            Self::Reapply(args) => exit(args.run().await),
            Self::Extend(args) => exit(args.run().await),
            Self::Rollout(args) => exit(args.run().await),
            Self::Status(args) => exit(args.run().await),
            Self::History(args) => exit(args.run().await),
            Self::Knobs(args) => exit(args.run().await),
            Self::Doctor(args) => exit(args.run().await),
        }
    }
}

fn exit(result: Result<()>) -> Exit {
    match result {
        Ok(()) => Ok(ExitCode::SUCCESS),
        // An error may quote a report, into which a pod can write anything.
        Err(error) => bail!(escape_for_terminal(&error.to_string())),
    }
}
