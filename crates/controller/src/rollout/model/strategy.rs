//! How a rollout proceeds: its steps, health and windows, checked and with their defaults.

use std::{fmt::Display, time::Duration};

use configurator_api::{
    Selector, rollout,
    rollout::{DEFAULT_BAKE, DEFAULT_DEADLINE, OnFailure, PodCount, RolloutSpec},
    window::Schedule,
};
use configurator_util::time::parse_duration;

use super::query::Query;

#[derive(Clone, Debug)]
pub struct Strategy {
    /// The last one reaches all pods.
    pub steps: Vec<Step>,
    pub max_unhealthy: PodCount,
    pub deadline: Duration,
    pub queries: Vec<Query>,
    pub on_failure: OnFailure,
    pub schedule: Schedule,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub reach: Reach,
    pub bake: Duration,
    pub approve: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    Count(PodCount),
    Matching(Selector),
    All,
}

/// What the CRD could not refuse.
#[derive(Clone, Debug, thiserror::Error)]
#[error("spec.{path}: {cause}")]
pub struct SpecError {
    path: String,
    cause: String,
}

impl SpecError {
    pub fn new(path: impl Into<String>, cause: impl Display) -> Self {
        Self {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

impl Strategy {
    pub fn new(spec: &RolloutSpec) -> Result<Self, SpecError> {
        let health = spec.health.clone().unwrap_or_default();
        let deadline = duration("health.deadline", &health.deadline, DEFAULT_DEADLINE)?;
        if deadline.is_zero() {
            return Err(SpecError::new("health.deadline", "it must be more than 0"));
        }
        let mut queries = Vec::new();
        for (index, query) in health.queries.iter().enumerate() {
            let path = format!("health.queries[{index}]");
            queries.push(Query::new(query).map_err(|error| SpecError::new(path, error))?);
        }
        Ok(Self {
            steps: steps(spec)?,
            max_unhealthy: health.max_unhealthy.unwrap_or(PodCount::Pods(0)),
            deadline,
            queries,
            on_failure: spec.on_failure.unwrap_or_default(),
            schedule: Schedule::new(&spec.windows)
                .map_err(|error| SpecError::new("windows", error))?,
        })
    }
}

fn steps(spec: &RolloutSpec) -> Result<Vec<Step>, SpecError> {
    if spec.steps.is_empty() {
        return Err(SpecError::new("steps", "it needs at least one"));
    }
    let bake = duration("bake", &spec.bake, DEFAULT_BAKE)?;
    let mut steps = Vec::new();
    for (index, step) in spec.steps.iter().enumerate() {
        let path = format!("steps[{index}]");
        steps.push(Step {
            reach: reach(&path, step)?,
            bake: duration(&format!("{path}.bake"), &step.bake, bake)?,
            approve: step.approve,
        });
    }
    steps.push(Step {
        reach: Reach::All,
        bake,
        approve: false,
    });
    Ok(steps)
}

fn reach(path: &str, step: &rollout::Step) -> Result<Reach, SpecError> {
    match (step.pods, &step.selector) {
        (Some(count), None) if !count.is_zero() => Ok(Reach::Count(count)),
        (None, Some(selector)) => match Selector::try_from(selector.clone()) {
            Ok(selector) => Ok(Reach::Matching(selector)),
            Err(error) => Err(SpecError::new(format!("{path}.selector"), error)),
        },
        _ => Err(SpecError::new(path, "it needs either pods or a selector")),
    }
}

fn duration(path: &str, text: &Option<String>, default: Duration) -> Result<Duration, SpecError> {
    match text {
        Some(text) => parse_duration(text).map_err(|error| SpecError::new(path, error)),
        None => Ok(default),
    }
}
