//! `set`: checks a change against what the pods offer, writes it as a Generic, and waits until each has applied it.
//!
//! `extend` is a `set` of the expiry alone.

mod args;
mod attach;
mod command;
pub mod extend;
mod extend_rollout;
mod forecast;
mod preview;
mod replaced;
mod request;
mod staged;
mod terms;
#[cfg(test)]
mod tests;
mod validate;
mod wait;
mod words;
mod write;
mod write_rollout;

use std::fmt::Display;

use anyhow::{Error, Result, anyhow};
pub use args::Args;
use clap::error::ErrorKind;
pub use wait::describe_unreported;

use self::{attach::Next, command::Set};
use crate::consent::{Consent, Verdict};

pub async fn run(args: Args) -> Result<()> {
    let words = match args.parse_words() {
        Ok(words) => words,
        Err(error) => clap::Error::raw(ErrorKind::InvalidValue, format!("{error}\n")).exit(),
    };
    let reach = args.target.reach(&words.target);
    let mut command = Set::connect(args, &words).await?;
    if command.args.is_staged() {
        return staged::set_in_steps(command).await;
    }
    match command.attach_if_wanted(reach).await? {
        Next::Set => set_at_once(command).await,
        Next::End => Ok(()),
    }
}

async fn set_at_once(mut command: Set) -> Result<()> {
    let mut consent = Consent::new(command.args.change.yes);
    loop {
        command.check().await.map_err(refused)?;
        command.read_anew_for_dry_run().await;
        let preview = command.preview();
        if command.args.dry_run {
            preview.print()?;
            command.warn_of_service(true);
            command.warn_of_unreported();
            command.write().await?;
            return Ok(());
        }
        match consent.review(&preview.notices)? {
            Verdict::Proceed => break,
            Verdict::LookAgain => command.connected.reload().await?,
            Verdict::Declined => return Err(refused("cancelled")),
        }
    }

    command.wait_out_tie().await;
    let mut written = command.write().await?;
    let elapsed = command.wait_for_pods(&mut written).await?;
    command.conclude(&written, &elapsed)
}

/// The error for a reason that was found before anything was written.
fn refused(reason: impl Display) -> Error {
    anyhow!("{reason}\nNothing was set.")
}
