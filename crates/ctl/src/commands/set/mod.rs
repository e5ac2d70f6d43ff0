//! `set`: checks a change against what the pods offer, writes it as a Generic, and waits until each has applied it.
//!
//! `extend` is a `set` of the expiry alone.

mod args;
mod attach;
mod command;
pub mod extend;
mod extend_rollout;
mod forecast;
mod manifest;
mod preview;
mod replaced;
mod request;
mod respell;
mod service;
mod staged;
mod terms;
#[cfg(test)]
mod tests;
mod validate;
mod wait;
mod write;
mod write_rollout;

use std::fmt::Display;

use anyhow::{Error, Result, anyhow};
pub use args::Args;
pub use wait::describe_unreported;

use self::{attach::Next, command::Set};
use crate::{
    consent::{Consent, Verdict},
    flags::or_usage_error,
};

pub async fn run(args: Args) -> Result<()> {
    let words = or_usage_error(args.parse_words());
    let mut command = Set::connect(args, words).await?;
    command.respell_values().await;
    if let Some(format) = command.args.change.data_format() {
        command.check_on_pods().await.map_err(refused)?;
        return Ok(format.print(&command.manifest())?);
    }
    if command.args.is_staged() {
        return staged::set_in_steps(command).await;
    }
    match command.attach_if_wanted().await? {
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
            Verdict::LookAgain => command.reload().await?,
            Verdict::Declined => return Err(refused("cancelled")),
        }
    }

    command.wait_out_tie().await;
    let mut written = command.write().await?;
    let elapsed = command.wait_for_pods(&mut written).await?;
    match command.conclude(&written, &elapsed) {
        Ok(()) => Ok(()),
        Err(error) => Err(command.explain_old_config(error).await),
    }
}

/// The error for a reason that was found before anything was written.
fn refused(reason: impl Display) -> Error {
    anyhow!("{reason}\nNothing was set.")
}
