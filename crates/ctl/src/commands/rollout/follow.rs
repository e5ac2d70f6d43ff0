//! Follows a rollout's status for as long as a command waits for it.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::rollout::StoredRollout;
use configurator_util::console::print;
use tokio::time::sleep;

use super::{Target, ending::Ending, live::LiveRollouts, standing::Standing, timeline::Timeline};
use crate::cluster::Cluster;

/// How often the countdown is drawn again, and the time limits are looked at.
const TICK: Duration = Duration::from_millis(250);
/// Longer than a standby controller takes to replace a leader that has died.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(30);
const UNDO_PATIENCE: Duration = Duration::from_secs(60);

/// What makes a command succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Complete,
    /// Complete, or waiting for an approval or a window.
    NextWait,
    RolledBack,
}

impl Goal {
    fn is_met(self, standing: Standing) -> bool {
        match standing {
            Standing::Complete | Standing::Expired => self != Self::RolledBack,
            Standing::AwaitingApproval | Standing::AwaitingWindow => self == Self::NextWait,
            Standing::RolledBack => self == Self::RolledBack,
            _ => false,
        }
    }

    /// Whether to stop following a rollout that has had this standing for this long.
    pub(super) fn ends_at(self, standing: Standing, duration: Duration) -> bool {
        match standing {
            Standing::Moving => false,
            Standing::Unseen => duration >= CONTROLLER_PATIENCE,
            Standing::Undoing => duration >= UNDO_PATIENCE,
            Standing::AwaitingApproval | Standing::AwaitingWindow => self.is_met(standing),
            Standing::Blocked
            | Standing::HeldByFailure
            | Standing::RolledBack
            | Standing::Complete
            | Standing::Expired => true,
        }
    }
}

/// Follows the rollout `uid`. With a `revision`, an edit to another is an error. Without, the new one is followed.
pub async fn follow(
    cluster: &Cluster,
    target: &Target,
    uid: &str,
    revision: Option<&str>,
    goal: Goal,
) -> Result<()> {
    let name = &target.name;
    let mut rollouts = LiveRollouts::start(&cluster.client, &cluster.scope()).await;
    if let Some(cause) = rollouts.list_error() {
        bail!("cannot follow {name}, but the rollout continues: {cause}");
    }

    let mut timeline = Timeline::start(&target.cluster);
    loop {
        let Some(rollout) = rollouts.all().find(|rollout| rollout.uid() == uid) else {
            bail!("someone else has deleted {name} meanwhile");
        };
        if revision.is_some_and(|revision| revision != rollout.revision()) {
            bail!("someone else has changed {name} meanwhile");
        }
        let standing = Standing::of(rollout);
        let stale_reason = rollouts.stale_reason();
        timeline.show(rollout, stale_reason)?;

        let is_late = target
            .timeout
            .is_some_and(|limit| timeline.elapsed() >= limit);
        if is_late || goal.ends_at(standing, timeline.unchanged_for()) {
            let ending = Ending {
                rollout,
                elapsed: timeline.finish(),
                stale_reason,
                cluster: &target.cluster,
            };
            return ending.conclude(goal.is_met(standing));
        }
        tokio::select! {
            () = rollouts.advance() => {}
            () = sleep(TICK) => {}
        }
    }
}

/// Follows a rollout that this command has just written.
pub async fn follow_new(cluster: &Cluster, target: &Target, written: &StoredRollout) -> Result<()> {
    let is_over = matches!(
        Standing::of(written),
        Standing::Complete | Standing::RolledBack
    );
    if !is_over {
        let abort = target
            .cluster
            .command_line(&["rollout", "abort", &target.name]);
        print(&format!(
            "The rollout continues if you press Ctrl-C. To roll back: {abort}\n"
        ))?;
    }
    let revision = written.revision();
    follow(
        cluster,
        target,
        written.uid(),
        Some(&revision),
        Goal::Complete,
    )
    .await
}
