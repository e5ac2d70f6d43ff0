//! `set`: checks a change against what the pods offer, writes it as a Generic, and waits until each has applied it.
//!
//! `extend` is a `set` of the expiry alone.

mod command;
mod error;
mod extend;
mod forecast;
mod preview;
mod request;
mod staged;
#[cfg(test)]
mod tests;
mod validate;
mod wait;
mod write;

pub use error::SetError;
pub use extend::{ExtendOptions, extend};
pub use request::SetOptions;
pub use staged::set_in_steps;

use self::{command::Set, error::Refusal};
use crate::consent::{Consent, Verdict};

pub async fn set(options: SetOptions) -> Result<(), SetError> {
    let mut command = Set::connect(options).await?;

    let mut consent = Consent::new(command.options.assume_yes);
    loop {
        command.check().await?;
        let preview = command.preview();
        if command.options.dry_run {
            preview.print()?;
            command.warn_of_unreported();
            command.write().await?;
            return Ok(());
        }
        match consent.review(&preview.notices)? {
            Verdict::Proceed => break,
            Verdict::LookAgain => command.connected.reload().await?,
            Verdict::Declined => return Err(Refusal::Declined.into()),
        }
    }

    command.wait_out_tie().await;
    let written = command.write().await?;
    let elapsed = command.wait_for_pods(&written).await?;
    command.conclude(&written, &elapsed)
}
