//! Decides what to do. Nothing here reads a clock, a file or the network.
//!
//! A service's loop is [`State::observe`], [`plan`], and, once the change has run, [`State::settle`].
//!
//! Each input has a version that is in effect and a latest one, and each difference between the two is a [`Cause`]. A
//! change tries some causes on top of what is in effect. If several fail together they are tried apart, and one that
//! fails alone is set back.

mod cause;
mod change;
mod commit;
mod draft;
mod folder;
mod hooks;
mod inputs;
mod observe;
mod outcome;
mod render;
mod settle;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod turn;

pub use cause::Cause;
use cause::Retry;
pub use change::{Change, Direction, Edit, Task};
use draft::Draft;
pub use inputs::{Inputs, Mode, Objects, Supply};
use jiff::Timestamp;
pub use outcome::{Failure, LooseEnd, Outcome, Stage};
use render::Rendering;
pub use render::{Artifact, Content};
pub use state::State;
pub use status::Status;
pub use turn::Turn;

use crate::time::after;

/// What a plan found, from which a [`Status`] can be told.
pub struct Survey {
    /// All that differs from what is in effect, whether or not its turn has come.
    pending: Vec<Cause>,
    /// The files, as what is in effect makes them.
    current: Rendering,
}

pub enum Next {
    Change(Box<Change>),
    /// Nothing to do before this time, unless an input changes.
    Rest(Option<Timestamp>),
}

pub fn plan(inputs: &Inputs, state: &State) -> (Next, Survey) {
    let base = Draft::in_effect(state);
    let current = Rendering::of(&base, inputs, state);
    let pending = cause::pending(inputs, state, &base, &current);
    let waiting = || pending.iter().filter_map(|cause| state.retry(cause, inputs)?.time());
    let expiries = state.generics.values().filter_map(|record| record.expiry.filter(|_| record.expired.is_none()));
    let next = match choose(&pending, inputs, state) {
        None => Next::Rest(waiting().chain(expiries).min()),
        Some(causes) => {
            let change = Change::new(causes, &pending, (&base, &current), inputs, state);
            let earliest = state.last_change.map(|time| after(time, inputs.service.debounce));
            match earliest.filter(|&time| time > inputs.now && change.is_debounced()) {
                Some(time) => Next::Rest(expiries.chain([time]).min()),
                None => Next::Change(Box::new(change)),
            }
        }
    };
    (next, Survey { pending, current })
}

/// The causes to try next, together. One that has failed is only ever tried alone.
fn choose(pending: &[Cause], inputs: &Inputs, state: &State) -> Option<Vec<Cause>> {
    let due = |cause: &&Cause| state.retry(cause, inputs).and_then(Retry::time).is_some_and(|time| time <= inputs.now);
    let retry = |back| pending.iter().filter(|cause| cause.goes_back() == back).find(due).map(|it| vec![it.clone()]);
    let suspects = state.suspects.iter().map(|group| group.iter().filter(|it| pending.contains(it)).cloned().collect());
    let fresh = || pending.iter().filter(|cause| state.setback(cause).is_none()).cloned().collect();
    let mut groups = suspects.chain(std::iter::once_with(fresh));
    retry(true).or_else(|| groups.find(|group: &Vec<_>| !group.is_empty())).or_else(|| retry(false))
}
