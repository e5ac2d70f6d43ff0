//! Rollouts as `status` and `rollout status` show them.

use configurator_api::{
    Selector,
    rollout::{DEFAULT_BAKE, Phase, PodCount, RolloutSpec, RolloutStatus, Step, StoredRollout},
};
use configurator_util::text::pod_count;
use jiff::Timestamp;
use serde::Serialize;

use super::ending::ENABLE_ROLLOUTS;
use crate::{
    clock,
    cluster::NamespaceScope,
    output::{field::field, format, format::Width, style::Cell, table::Table},
};

/// A controller that runs acts on a time that has come well within this.
const MAX_LATENESS_SECONDS: i64 = 30;

/// One rollout in `status -o json`.
#[derive(Serialize)]
pub struct RolloutOverview<'a> {
    #[serde(skip)]
    pub rollout: &'a StoredRollout,
    namespace: &'a str,
    name: &'a str,
    spec: Option<&'a RolloutSpec>,
    /// `None` until the controller has seen the spec, and every promote, abort and retry.
    status: Option<&'a RolloutStatus>,
}

impl<'a> From<&'a StoredRollout> for RolloutOverview<'a> {
    fn from(rollout: &'a StoredRollout) -> Self {
        Self {
            rollout,
            namespace: rollout.namespace(),
            name: rollout.name(),
            spec: rollout.spec.as_ref().ok(),
            status: rollout.current_status(),
        }
    }
}

pub fn table(rollouts: &[RolloutOverview], scope: &NamespaceScope, width: Width) -> Table<8> {
    let mut table = Table::new([
        "NAMESPACE",
        "ROLLOUT",
        "SERVICE",
        "SETS",
        "ON",
        "UPDATED",
        "PHASE",
        "WHY",
    ]);
    for &RolloutOverview {
        rollout, status, ..
    } in rollouts
    {
        let (phase, why) = phase_and_message(rollout, clock::now());
        table.push([
            Cell::new(rollout.namespace()),
            Cell::new(rollout.name()),
            Cell::new(service(rollout)),
            width.fit(assignments(rollout).join(","), 40),
            width.fit(pods(rollout), 30),
            Cell::new(status.map_or("-", |status| &status.progress)),
            Cell::state(phase),
            Cell::new(why),
        ]);
    }
    table.in_scope(scope)
}

/// What a rollout sets, where, and in which steps.
pub fn plan(rollout: &StoredRollout) -> String {
    let mut text = field("Rollout", rollout.name());
    text += &field("Namespace", rollout.namespace());
    text += &field("Service", service(rollout));
    text += &field("Sets", &assignments(rollout).join("\n"));
    text += &field("On", &pods(rollout));
    if let Ok(Some(expiry)) = rollout.as_generic.expiry {
        text += &field("Expires", &expiry.to_string());
    }
    if let Ok(spec) = &rollout.spec {
        text += &field("Steps", &steps(spec).join("\n"));
    }
    let author = &rollout.as_generic.author;
    if let Some(keeper) = author.keeper {
        text += &field("Managed by", &keeper.to_string());
    } else if let Some(user) = &author.user {
        text += &field("Set by", user);
    }
    if let Some(reason) = &author.reason
        && !author.is_edited
    {
        text += &field("Reason", reason);
    }
    text
}

/// The plan, and how far it has come.
pub fn details(rollout: &StoredRollout, now: Timestamp) -> String {
    let mut text = plan(rollout);
    text += &field("Revision", &rollout.revision());
    if let Some(stable) = &rollout.status.stable_revision {
        text += &field("Stable", stable);
    }
    let (phase, message) = phase_and_message(rollout, now);
    text += &field("Phase", &format!("{phase}; {message}"));
    let Some(status) = rollout.current_status() else {
        return text;
    };
    text += &field("Progress", &progress(status, now));
    for query in &status.queries {
        text += &field("Query", &format!("{}: {}", query.name, query.result));
    }
    if let Some(failure) = &status.failure {
        let ago = format::time_between(failure.time, now);
        text += &field(
            "Stopped",
            &format!("{ago} ago ({:.0}), {}", failure.time, failure.reason),
        );
    }
    text
}

/// `on 3 of 12 pods, the bake ends in 45s`
pub(super) fn progress(status: &RolloutStatus, now: Timestamp) -> String {
    let pods = format!(
        "on {} of {}",
        status.updated_pods,
        pod_count(status.total_pods)
    );
    let (event, time) = match (
        status.window_opens_at,
        status.deadline_at,
        status.bake_ends_at,
    ) {
        (Some(time), _, _) => ("the window opens", time),
        (None, _, Some(time)) => ("the bake ends", time),
        (None, Some(time), None) => ("the deadline is", time),
        (None, None, None) => return pods,
    };
    if time > now {
        return format!("{pods}, {event} in {}", format::time_between(now, time));
    }
    // A step with queries stays past its bake for as long as Prometheus has no data.
    let is_due_to_move = status.phase == Phase::Progressing && status.queries.is_empty();
    if is_due_to_move && now.as_second() - time.as_second() > MAX_LATENESS_SECONDS {
        let lateness = format::time_between(time, now);
        return format!("{pods}, overdue by {lateness}; is the controller running?");
    }
    pods
}

fn phase_and_message(rollout: &StoredRollout, now: Timestamp) -> (String, String) {
    // Pods keep to an expiry without the controller, whose status may be from before.
    if let Ok(Some(expiry)) = rollout.as_generic.expiry
        && expiry <= now
        && rollout.status.phase != Phase::RolledBack
    {
        return ("Expired".to_owned(), format!("it expired at {expiry}"));
    }
    match rollout.current_status() {
        Some(status) => (status.phase.to_string(), status.message.clone()),
        None => (
            "Waiting".to_owned(),
            format!("no controller has answered yet; {ENABLE_ROLLOUTS}"),
        ),
    }
}

fn service(rollout: &StoredRollout) -> &str {
    rollout.as_generic.service.as_deref().unwrap_or("-")
}

fn assignments(rollout: &StoredRollout) -> Vec<String> {
    let parameters = rollout.as_generic.parameters.iter().flatten();
    parameters
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

fn pods(rollout: &StoredRollout) -> String {
    Width::Wide.pod_selector(rollout.as_generic.selector.as_ref().ok())
}

/// `2. 10% of the pods, bake 5m, then approval`, and so on to the implied last step.
fn steps(spec: &RolloutSpec) -> Vec<String> {
    let default_bake = format!("{}s", DEFAULT_BAKE.as_secs());
    let implied_last = Step::default();
    let mut lines = Vec::new();
    for (number, step) in (1..).zip(spec.steps.iter().chain([&implied_last])) {
        let bake = step
            .bake
            .as_ref()
            .or(spec.bake.as_ref())
            .unwrap_or(&default_bake);
        let approval = if step.approve { ", then approval" } else { "" };
        lines.push(format!("{number}. {}, bake {bake}{approval}", reach(step)));
    }
    lines
}

fn reach(step: &Step) -> String {
    match (step.pods, &step.selector) {
        (Some(PodCount::Pods(count)), _) => pod_count(count as usize),
        (Some(share), _) => format!("{share} of the pods"),
        (None, Some(selector)) => match Selector::try_from(selector.clone()) {
            Ok(selector) => format!("the pods with {selector}"),
            Err(error) => error.to_string(),
        },
        (None, None) => "all pods".to_owned(),
    }
}
