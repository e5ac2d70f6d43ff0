//! Follows a rollout's status for as long as a command waits for it.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::rollout::StoredRollout;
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
            Standing::Complete => self != Self::RolledBack,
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
            | Standing::Complete => true,
        }
    }
}

pub struct Follower<'a> {
    pub cluster: &'a Cluster,
    pub target: &'a Target,
    pub uid: &'a str,
    /// With one, an edit to another revision is an error. Without, the new revision is followed.
    pub revision: Option<&'a str>,
    pub goal: Goal,
}

impl Follower<'_> {
    pub async fn follow(&self) -> Result<()> {
        let Target { name, cluster, .. } = self.target;
        let mut rollouts = LiveRollouts::start(&self.cluster.client, &self.cluster.scope()).await;
        if let Some(cause) = rollouts.list_error() {
            bail!("cannot follow {name}, but the rollout continues: {cause}");
        }

        let mut timeline = Timeline::start(cluster);
        loop {
            let rollout = self.rollout_among(&rollouts)?;
            let standing = Standing::of(rollout);
            let stale_reason = rollouts.stale_reason();
            timeline.show(rollout, stale_reason)?;

            let is_late = self
                .target
                .timeout
                .is_some_and(|limit| timeline.elapsed() >= limit);
            if is_late || self.goal.ends_at(standing, timeline.unchanged_for()) {
                let ending = Ending {
                    rollout,
                    elapsed: timeline.finish(),
                    stale_reason,
                    cluster,
                };
                return ending.conclude(self.goal.is_met(standing));
            }
            tokio::select! {
                () = rollouts.advance() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    fn rollout_among<'r>(&self, rollouts: &'r LiveRollouts) -> Result<&'r StoredRollout> {
        let name = &self.target.name;
        let Some(rollout) = rollouts.all().find(|rollout| rollout.uid() == self.uid) else {
            bail!("someone else has deleted {name} meanwhile");
        };
        if self
            .revision
            .is_some_and(|revision| revision != rollout.revision())
        {
            bail!("someone else has changed {name} meanwhile");
        }
        Ok(rollout)
    }
}
