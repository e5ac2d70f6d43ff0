//! What each step of a plan reads.

use crate::{applied::AppliedState, desired::DesiredState, inputs::Inputs};

#[derive(Clone, Copy)]
pub(super) struct PlanContext<'a> {
    pub inputs: &'a Inputs,
    pub desired: &'a DesiredState,
    pub applied: &'a AppliedState,
}
