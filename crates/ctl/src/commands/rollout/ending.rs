//! The last words of a command that has followed a rollout: what came of it, and what to type next.

use anyhow::{Result, bail};
use configurator_api::rollout::{Reason, StoredRollout};
use configurator_util::{console::print, text::pod_count};

use super::standing::Standing;
use crate::{
    cluster::ClusterOptions,
    output::{escape::escape_for_terminal, progress::gave_up},
};

pub const ENABLE_ROLLOUTS: &str =
    "check that the controller runs with --rollouts (rollouts.enabled in the chart)";

pub struct Ending<'a> {
    pub rollout: &'a StoredRollout,
    /// For how long the command has followed it.
    pub elapsed: String,
    /// Why `rollout` may be out of date.
    pub stale_reason: Option<&'a str>,
    pub cluster: &'a ClusterOptions,
}

impl Ending<'_> {
    pub fn conclude(&self, is_success: bool) -> Result<()> {
        let (outcome, advice) = (self.outcome(), self.advice());
        if !is_success {
            bail!("{outcome}\n{advice}");
        }
        print(&escape_for_terminal(&format!("{outcome}\n{advice}\n")))?;
        Ok(())
    }

    fn outcome(&self) -> String {
        let name = self.rollout.name();
        let status = &self.rollout.status;
        let step = format!("step {} of {}", status.step, status.steps);
        let pods = pod_count(status.updated_pods);
        let gave_up = gave_up(&self.elapsed, self.stale_reason);
        let cause = match &status.failure {
            Some(failure) => failure.to_string(),
            None => status.message.clone(),
        };
        let cause = cause.trim_end();
        match Standing::of(self.rollout) {
            Standing::Unseen => {
                format!("{gave_up}: no controller has answered; {ENABLE_ROLLOUTS}.")
            }
            Standing::Moving => format!("{gave_up}. {name} is still running, at {step}."),
            Standing::AwaitingApproval => format!("{name} waits for approval after {step}."),
            Standing::AwaitingWindow => format!("{name} waits for a window: {cause}"),
            Standing::Blocked => {
                format!("{name} is held, and continues once this is fixed: {cause}")
            }
            Standing::HeldByFailure => {
                format!("{name} is held at {step}, with the change still on {pods}: {cause}")
            }
            Standing::Undoing => {
                format!("{name} is not yet undone on {pods}: {}", status.message)
            }
            Standing::RolledBack => format!("{name} is rolled back from {step}: {cause}"),
            Standing::Complete if status.updated_pods < status.total_pods => {
                let total = pod_count(status.total_pods);
                format!(
                    "{name} is complete, on {} of {total}: {cause}",
                    status.updated_pods
                )
            }
            Standing::Complete => match self.rollout.as_generic.expiry {
                Ok(Some(expiry)) => format!("{name} is complete on {pods}, until {expiry}."),
                Ok(None) | Err(_) => format!("{name} is complete on {pods}."),
            },
            Standing::Expired => format!("{name} was complete, and has expired."),
        }
    }

    fn advice(&self) -> String {
        let name = self.rollout.name();
        let command = |words: &[&str]| self.cluster.command_line(words);
        let [follow, promote, abort, retry] =
            ["status", "promote", "abort", "retry"].map(|verb| command(&["rollout", verb, name]));
        let renew = format!("To roll it out again: {}", command(&["extend", name, "1h"]));
        match Standing::of(self.rollout) {
            Standing::Unseen => {
                let way_back = way_back_without_controller(self.rollout, self.cluster);
                let next = way_back.unwrap_or_else(|| format!("To follow it: {follow}"));
                format!(
                    "The request is saved, and the controller will act on it when it runs.\n{next}"
                )
            }
            Standing::Moving | Standing::AwaitingWindow | Standing::Blocked => {
                format!("To follow it: {follow}\nTo roll back: {abort}")
            }
            Standing::AwaitingApproval | Standing::HeldByFailure => {
                format!("To continue: {promote}\nTo roll back: {abort}")
            }
            Standing::Undoing => format!("To see why: {}", command(&["status"])),
            Standing::Expired => renew,
            Standing::RolledBack if self.rollout.status.has_reason(Reason::Expired) => renew,
            Standing::RolledBack => format!("To try again: {retry}"),
            Standing::Complete => format!("To undo: {}", command(&["unset", name])),
        }
    }
}

/// Deleting the Generics of the attempt takes their pods back, and the controller later counts that as an abort.
pub fn way_back_without_controller(
    rollout: &StoredRollout,
    cluster: &ClusterOptions,
) -> Option<String> {
    let generics = rollout.status.generics.iter().map(String::as_str);
    let words: Vec<&str> = ["unset"].into_iter().chain(generics).collect();
    if words.len() == 1 {
        return None;
    }
    Some(format!(
        "To roll back without the controller: {}",
        cluster.command_line(&words)
    ))
}
