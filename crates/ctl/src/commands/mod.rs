//! One module for each command, with its flags and its `run`.

mod app_files;
mod attach;
pub mod complete;
mod doctor;
mod export;
mod get;
mod history;
pub mod inject;
mod knobs;
mod reapply;
mod rollout;
mod set;
mod status;
mod unset;

use anyhow::{Result, anyhow};

pub(crate) use self::rollout::LiveRollouts;
use crate::output::escape::escape_for_terminal;

#[derive(clap::Subcommand)]
pub enum Command {
    Get(get::Args),
    Set(Box<set::Args>),
    #[command(alias = "undo")]
    Unset(unset::Args),
    Reapply(reapply::Args),
    Extend(set::extend::Args),
    Export(export::Args),
    Attach(Box<attach::Args>),
    Rollout(rollout::Args),
    Status(status::Args),
    History(history::Args),
    Knobs(knobs::Args),
    Doctor(doctor::Args),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let result = match self {
            Self::Get(args) => get::run(args).await,
            Self::Set(args) => set::run(*args).await,
            Self::Unset(args) => unset::run(args).await,
            Self::Reapply(args) => reapply::run(args).await,
            Self::Extend(args) => set::extend::run(args).await,
            Self::Export(args) => export::run(args).await,
            Self::Attach(args) => attach::run(*args).await,
            Self::Rollout(args) => rollout::run(args).await,
            Self::Status(args) => status::run(args).await,
            Self::History(args) => history::run(args).await,
            Self::Knobs(args) => knobs::run(args).await,
            Self::Doctor(args) => doctor::run(args).await,
        };
        // An error may quote a report, into which a pod can write anything.
        result.map_err(|error| anyhow!(escape_for_terminal(&error.to_string())))
    }
}
