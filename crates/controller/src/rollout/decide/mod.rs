//! Decides what a rollout does next. No I/O, clock or async.
//!
//! The status is the rollout's only memory, and its Generics follow from it. So a caller must keep to this order:
//!
//! 1. Unless the plan [only reports progress](Plan::only_reports_progress), list the Generics anew and decide again.
//!    A cache that lacks one cannot tell whether it was deleted or has only just been made.
//! 2. Write the status, on condition that the rollout has not changed. Do so before any [`Write`], even if the status
//!    is the same: that proves that the plan was not made from an old one.
//! 3. Make the writes in order, and stop at the first that fails.
//!
//! It may then die after any call, and read from caches of any age.

mod concern;
mod conflict;
mod expiry;
mod fleet;
mod generics;
mod health;
mod lifecycle;
mod losses;
mod pick;
mod queries;
mod standing;
mod step;
#[cfg(test)]
mod tests;

pub use concern::{concerns_rivals, is_concerned_by_pod, takes_steps};
use configurator_api::rollout::{OwnedGeneric, Phase, Reason, RolloutStatus};
use configurator_cluster::index::DepartedPods;
pub use generics::{MAX_NAMES_PER_GENERIC, Write};
use jiff::Timestamp;
pub use queries::{QueryRound, Readings};

use self::{fleet::Fleet, generics::Growth, standing::Standing};
use super::model::{CheckedRollout, Pod};

/// All that is known of a rollout's namespace now.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub rollout: &'a CheckedRollout,
    /// With `rollout` itself.
    pub rollouts: &'a [&'a CheckedRollout],
    /// Those of every rollout.
    pub generics: &'a [&'a OwnedGeneric],
    /// At least those that it selects or has picked, in the order of their names.
    pub pods: &'a [Pod<'a>],
    pub departed_pods: &'a DepartedPods,
    pub readings: Option<&'a Readings>,
    /// Why the API server refused the last [`Write`], if it did.
    pub refusal: Option<&'a str>,
    pub has_prometheus: bool,
    pub names_per_generic: usize,
    pub now: Timestamp,
}

#[derive(Debug)]
pub struct Plan {
    pub status: RolloutStatus,
    pub writes: Vec<Write>,
    /// What to ask Prometheus now.
    pub queries: Option<QueryRound>,
    /// When to decide again, if no input changes before.
    pub wake_at: Option<Timestamp>,
}

/// What a part of the decision has found, besides its changes to the status.
#[derive(Default)]
struct Outcome {
    /// `None` leaves the phase, the reason and the message as they are.
    standing: Option<Standing>,
    growth: Growth,
    queries: Option<QueryRound>,
    wake_at: Vec<Timestamp>,
}

impl From<Standing> for Outcome {
    fn from(standing: Standing) -> Self {
        Self {
            standing: Some(standing),
            ..Self::default()
        }
    }
}

pub fn decide(inputs: Inputs) -> Plan {
    let mut status = inputs.rollout.status.clone();
    lifecycle::notice_deleted_generics(&mut status, inputs);
    lifecycle::notice_edit(&mut status, inputs);
    lifecycle::handle_requests(&mut status, inputs);
    expiry::notice(&mut status, inputs);

    let fleet = Fleet::new(inputs, &status);
    let outcome = proceed(&mut status, &fleet);
    let writes = generics::reconcile(&mut status, &fleet, outcome.growth);

    standing::count_pods(&mut status, &fleet);
    if let Some(standing) = outcome.standing {
        let refusal = if writes.is_empty() {
            None
        } else {
            inputs.refusal
        };
        standing.write_to(&mut status, refusal);
    }
    standing::set_conditions(&mut status, inputs);

    let times_to_come = outcome
        .wake_at
        .into_iter()
        .chain(expiry::times(&fleet))
        .filter(|&time| time > inputs.now);
    Plan {
        status,
        writes,
        queries: outcome.queries,
        wake_at: times_to_come.min(),
    }
}

fn proceed(status: &mut RolloutStatus, fleet: &Fleet) -> Outcome {
    let rollout = fleet.inputs.rollout;
    if lifecycle::is_stable(status) {
        return Standing::of_stable(status, fleet).into();
    }
    if let Some(standing) = Standing::of_failure(status, fleet) {
        return standing.into();
    }
    match (&rollout.revision, &rollout.strategy) {
        (Ok(revision), Ok(strategy)) => step::run(status, fleet, revision, strategy),
        (Err(error), _) | (_, Err(error)) => {
            Standing::new(Phase::Held, Reason::InvalidSpec, error).into()
        }
    }
}

impl Plan {
    /// Whether it changes nothing but counts and words. Such a plan can wait, and needs no second look.
    pub fn only_reports_progress(&self, old: &RolloutStatus) -> bool {
        let new = &self.status;
        let old_with_new_progress = RolloutStatus {
            message: new.message.clone(),
            total_pods: new.total_pods,
            updated_pods: new.updated_pods,
            progress: new.progress.clone(),
            queries: new.queries.clone(),
            conditions: new.conditions.clone(),
            ..old.clone()
        };
        self.writes.is_empty() && old_with_new_progress == *new
    }
}
