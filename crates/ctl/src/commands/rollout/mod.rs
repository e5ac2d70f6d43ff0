//! `rollout status`, `promote`, `abort` and `retry`, and what `set`, `unset` and `status` do about ConfigRollouts.
//!
//! The controller makes every decision. These commands write a spec or an annotation, and then follow the status.

mod ending;
mod follow;
mod live;
mod lookup;
mod request;
pub(super) mod show;
mod standing;
mod start;
#[cfg(test)]
mod tests;
mod timeline;

use std::time::Duration;

use anyhow::Result;
use configurator_api::rollout::Request;
use configurator_util::console::print;
pub use start::StepOptions;

use self::follow::{Follower, Goal};
pub(super) use self::{
    live::LiveRollouts,
    start::{NewRollout, follow_new},
};
use crate::{cluster::ClusterOptions, output::escape::escape_for_terminal};

pub struct RolloutOptions {
    pub cluster: ClusterOptions,
    pub name: String,
    /// How long to follow the rollout. `None` is for as long as it takes.
    pub timeout: Option<Duration>,
}

/// Shows a rollout, and follows it to its end.
pub async fn rollout_status(options: &RolloutOptions) -> Result<()> {
    let cluster = options.cluster.connect().await?;
    let rollout = lookup::find(&cluster, &options.name).await?;
    print(&format!("{}\n", show::plan(&rollout)))?;

    let follower = Follower {
        cluster: &cluster,
        options,
        uid: rollout.uid(),
        revision: None,
        goal: Goal::Complete,
    };
    follower.follow().await
}

/// Promotes, aborts or retries a rollout, and follows what comes of it.
pub async fn request_of_rollout(options: &RolloutOptions, request: Request) -> Result<()> {
    let cluster = options.cluster.connect().await?;
    let rollout = request::send(&cluster, &options.name, request).await?;
    let revision = rollout.revision();
    let (verb, goal) = match request {
        Request::Promote => ("promote", Goal::NextWait),
        Request::Abort => ("abort", Goal::RolledBack),
        Request::Retry => ("retry", Goal::NextWait),
    };
    let line = format!(
        "configrollout/{} asked to {verb} revision {revision}\n",
        options.name
    );
    print(&escape_for_terminal(&line))?;

    let follower = Follower {
        cluster: &cluster,
        options,
        uid: rollout.uid(),
        revision: Some(&revision),
        goal,
    };
    follower.follow().await
}
