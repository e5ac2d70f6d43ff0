//! `rollout status`, `promote`, `abort` and `retry`, and what `set`, `unset` and `status` do about ConfigRollouts.
//!
//! The controller makes every decision. These commands write a spec or an annotation, and then follow the status.

mod args;
mod ending;
mod follow;
mod live;
mod lookup;
mod probe;
mod request;
pub(super) mod show;
mod standing;
#[cfg(test)]
mod tests;
mod timeline;

use anyhow::Result;
pub use args::Args;
use configurator_api::rollout::Request;
use configurator_util::console::print;

pub use self::live::LiveRollouts;
pub(super) use self::{args::Target, follow::follow_new, lookup::list, probe::require_controller};
use self::{
    args::Verb,
    follow::{Goal, follow},
};
use crate::output::escape::escape_for_terminal;

pub async fn run(args: Args) -> Result<()> {
    match &args.verb {
        Verb::Status(target) => status(target).await,
        Verb::Promote(target) => ask(target, Request::Promote).await,
        Verb::Abort(target) => ask(target, Request::Abort).await,
        Verb::Retry(target) => ask(target, Request::Retry).await,
    }
}

/// Shows a rollout, and follows it to its end.
async fn status(target: &Target) -> Result<()> {
    let cluster = target.cluster.connect().await?;
    let rollout = lookup::find(&cluster, &target.name).await?;
    print(&format!("{}\n", show::plan(&rollout)))?;

    follow(&cluster, target, rollout.uid(), None, Goal::Complete).await
}

/// Promotes, aborts or retries a rollout, and follows what comes of it.
async fn ask(target: &Target, request: Request) -> Result<()> {
    let cluster = target.cluster.connect().await?;
    let rollout = request::send(&cluster, &target.name, request).await?;
    let revision = rollout.revision();
    let (verb, goal) = match request {
        Request::Promote => ("promote", Goal::NextWait),
        Request::Abort => ("abort", Goal::RolledBack),
        Request::Retry => ("retry", Goal::NextWait),
    };
    let line = format!(
        "configrollout/{} asked to {verb} revision {revision}\n",
        target.name
    );
    print(&escape_for_terminal(&line))?;

    follow(&cluster, target, rollout.uid(), Some(&revision), goal).await
}
